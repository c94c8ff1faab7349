#include "sources/pin.h"

#include "sources/pin_file.h"
#include "sources/pin_override.h"
#include "sources/pin_url.h"
#include "workspace/facts.h"

namespace jaxstack {
namespace {

// Judged without detecting anything, and by files that may be a commit's.
bool applies_as_read(const Conditional& conditional, const Workspace& workspace,
                     const FileReader& read) {
  Facts facts(workspace, {});
  const auto mentions = [&](const auto& entry) {
    return contains(read(workspace.bazel_workspace() / entry.first).value_or(""), entry.second);
  };
  const auto matches = [&](const auto& entry) {
    return matches_any(entry.second, facts.get(entry.first));
  };
  return std::all_of(conditional.is.begin(), conditional.is.end(), matches) &&
         std::all_of(conditional.has.begin(), conditional.has.end(), mentions) &&
         std::none_of(conditional.lacks.begin(), conditional.lacks.end(), mentions);
}

// The options of the first wheel's build, as far as they are known without running build.py.
BazelCommand configured_command(const Workspace& workspace, const FileReader& read) {
  const Settings& settings = workspace.settings;
  const Recipe& recipe = workspace.recipe;
  const std::string group = recipe.wheels.empty() ? "" : recipe.wheels[0].group;
  BazelCommand command;
  command.workspace = workspace.bazel_workspace();
  command.options = recipe.bazel_options;
  for (const Conditional& conditional : recipe.conditionals) {
    const Additions& more = conditional.additions;
    if ((more.options.empty() && more.startup_options.empty()) ||
        (!conditional.group.empty() && conditional.group != group) ||
        !applies_as_read(conditional, workspace, read))
      continue;
    append(command.startup_options, more.startup_options);
    append(command.options, more.options);
  }
  append(command.startup_options,
         option_values(settings.build_py_arguments, "bazel_startup_options"));
  append(command.startup_options, settings.startup_options);
  append(command.options, option_values(settings.build_py_arguments, "bazel_options"));
  if (settings.profiles.contains(settings.profile))
    append(command.options, settings.profiles.at(settings.profile).options);
  append(command.options, settings.bazel_options);
  if (settings.group_options.contains(group))
    append(command.options, settings.group_options.at(group));
  // It holds the options of build.py's last run, and is written again before a build.
  if (!recipe.wheels.empty() && !recipe.wheels[0].build_py.empty())
    command.rc_files[".jax_configure.bazelrc"] = "";
  return command;
}

// Empty where the repository does not come from a module, though an extension may bring it.
std::optional<ModuleDeclaration> live_module(const Workspace& workspace, const SourceRecipe& source,
                                             const FileReader& read) {
  if (source.repository.empty() || !read(workspace.bazel_workspace() / "MODULE.bazel"))
    return std::nullopt;
  const DependencySystems systems =
      dependency_systems(configured_command(workspace, read), "", read);
  if (!systems.modules) return std::nullopt;
  ModuleDeclaration found = find_module(workspace.bazel_workspace(), source.repository, read);
  // Without a bazel_dep, an override serves other modules, and yields to the stack's own rule.
  if (found.is_dependency || (found.pin && !systems.workspace && source.pin_files.empty()))
    return found;
  return std::nullopt;
}

// Under an override Bazel applies no patch, so a list that cannot be read must not stop a build.
template <typename Listing>
void read_patch_list(const Listing& listing, const fs::path& bazel_workspace,
                     const fs::path& package, Pin& pin) {
  pin.patch_strip = listing.patch_strip();
  pin.uses_gnu_patch = listing.uses_gnu_patch();
  pin.has_patch_commands = listing.has_patch_commands();
  try {
    pin.patch_labels = listing.patch_labels();
    for (const std::string& label : pin.patch_labels)
      pin.patches.push_back(file_of_label(label, bazel_workspace, package));
  } catch (const Error& error) {
    pin.unreadable_patches = error.what();
  }
}

std::optional<Pin> pin_of_module(const Workspace& workspace, const ModuleDeclaration& declaration) {
  if (!declaration.pin) return std::nullopt;
  const ModuleOverride& found = *declaration.pin;
  Pin pin = {declaration.module, found.file_name(), found.commit(),
             found.repository(), found.archive(),   found.file_name()};
  read_patch_list(found, workspace.bazel_workspace(), workspace.bazel_workspace(), pin);
  pin.fetch = found.fetch();
  return pin;
}

std::optional<Pin> pin_of_rule(const Workspace& workspace, const SourceRecipe& source,
                               const FileReader& read) {
  Pin pin;
  std::string whole;
  for (const std::string& name : source.pin_files) {
    const fs::path path = workspace.bazel_workspace() / name;
    const std::optional<std::string> text = read(path);
    if (!text) continue;
    const PinFile file(*text, path);
    whole += std::string(without_bom(*text)) + "\n";
    if (pin.patch_list.empty()) {
      pin.file = pin.patch_list = path;
      read_patch_list(file, workspace.bazel_workspace(), path.parent_path(), pin);
    }
    if (pin.commit.empty() && !file.commit().empty()) {
      pin.commit = file.commit();
      pin.file = path;
    }
    if (pin.archive.empty()) pin.archive = file.url(source.repository);
  }
  pin.url = repository_of(pin.archive);
  pin.fetch = PinFile(whole, pin.file).fetch(source.repository, pin.commit);
  return pin.file.empty() ? std::nullopt : std::optional(pin);
}

}  // namespace

FileReader reader_of_commit(const Git& git, const fs::path& root, const std::string& commit) {
  return [git, root, commit](const fs::path& path) -> std::optional<std::string> {
    const std::string below = relative_inside(path, root);
    if (below.starts_with('/') || path.filename() == ".bazelrc.user")
      return read_file_if_present(path);
    const Outcome outcome = git.query({"cat-file", "blob", commit + ":./" + below});
    return outcome.ok() ? std::optional(outcome.out) : std::nullopt;
  };
}

std::optional<Pin> live_pin(const Workspace& workspace, const SourceRecipe& source,
                            const FileReader& read) {
  const std::optional<ModuleDeclaration> declaration = live_module(workspace, source, read);
  return declaration ? pin_of_module(workspace, *declaration)
                     : pin_of_rule(workspace, source, read);
}

std::optional<Pin> dormant_pin(const Workspace& workspace, const SourceRecipe& source) {
  if (source.pin_files.empty() || !fs::exists(workspace.bazel_workspace() / "MODULE.bazel"))
    return std::nullopt;
  const bool is_module = !overridden_module(workspace, source).empty();
  try {
    return is_module ? pin_of_rule(workspace, source, read_file_if_present)
                     : pin_of_module(workspace,
                                     find_module(workspace.bazel_workspace(), source.repository));
  } catch (const Error&) {
    return std::nullopt;  // Bazel does not mind what is wrong with a file that it does not read.
  }
}

std::vector<fs::path> distribution_folders(const Workspace& workspace) {
  const BazelCommand command = configured_command(workspace, read_file_if_present);
  std::vector<fs::path> folders;
  for (const std::string& value : option_values(effective_options(command), "distdir"))
    folders.push_back(resolve_path(command.workspace,
                                   replace_all(value, "%workspace%", command.workspace.string())));
  return folders;
}

std::string pinned_commit(const Workspace& workspace, const SourceRecipe& source,
                          const FileReader& read) {
  return live_pin(workspace, source, read).value_or(Pin()).commit;
}

std::string overridden_module(const Workspace& workspace, const SourceRecipe& source) {
  return live_module(workspace, source, read_file_if_present).value_or(ModuleDeclaration()).module;
}

std::string pin_disagreement(const Workspace& workspace, const SourceRecipe& source) {
  const Pin dormant = dormant_pin(workspace, source).value_or(Pin());
  if (dormant.commit.empty()) return "";
  const Pin live = live_pin(workspace, source).value_or(Pin());
  if (live.commit.empty() || live.commit == dormant.commit) return "";
  const auto target = [&](const Pin& pin) {
    const bool says_fork = !pin.url.empty() && !same_repository(live.url, dormant.url);
    return pin.commit + (says_fork ? " of " + pin.url : "");
  };
  return fmt::format(
      "{} pins {} to {}, and Bazel follows that; {} is dormant, and disagrees: it "
      "names {}",
      relative_inside(live.file, workspace.root), source.name, target(live),
      relative_inside(dormant.file, workspace.root), target(dormant));
}

std::string pin_disagreement_hint(const SourceRecipe& source) {
  return fmt::format(
      "if the dormant commit is the one that was meant, run `jaxstack pin {} COMMIT`", source.name);
}

void warn_of_dormant_pins(const Runner& runner, const Workspace& workspace, bool again) {
  for (const SourceRecipe& source : workspace.recipe.sources) {
    if (source.pin_files.empty()) continue;
    const std::string text = pin_disagreement(workspace, source);
    bool is_new = false;
    workspace.cache(runner).get("dormant-pin-" + source.name, text, [&] {
      // A dry run cannot note that it has told.
      runner.perform([&] { is_new = true; });
      return true;
    });
    if (!text.empty() && (is_new || again)) Console::warn(text, pin_disagreement_hint(source));
  }
}

}  // namespace jaxstack
