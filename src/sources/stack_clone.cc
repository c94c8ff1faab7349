#include "sources/stack_clone.h"

#include <algorithm>

#include "sources/pin.h"
#include "sources/pin_url.h"
#include "tools/clone.h"
#include "tools/git.h"

namespace jaxstack {
namespace {

constexpr const char* kReleaseFlag = "--ref";

// "0.11.1" or "0.9.0.1-rc1". A commit has no dot.
bool is_version_number(const std::string& text) { return matches_any({"[0-9]*.[0-9]*"}, text); }

// The backend's own line, else the one for all others; null if there is neither.
const ReleaseLine* release_line_for(const Recipe& recipe, const std::string& backend) {
  for (const std::string& wanted : {backend, std::string()}) {
    for (const ReleaseLine& line : recipe.releases) {
      if (line.backend == wanted) return &line;
    }
  }
  return nullptr;
}

void check_release_exists(const Runner& runner, const StackOrigin& origin) {
  const Strings names = remote_refs(runner, origin.url);
  if (contains(names, origin.ref)) return;
  const std::string& prefix = origin.line.prefix;
  // Newest first, and without the work branches that are named after a release.
  std::map<std::vector<int>, std::string, std::greater<>> by_number;
  for (const std::string& name : names) {
    if (!name.starts_with(prefix)) continue;
    const std::string version = name.substr(prefix.size());
    if (is_version_number(version) && version.find_first_not_of("0123456789.") == std::string::npos)
      by_number[version_numbers(version)] = version;
  }
  Strings versions;
  for (const auto& entry : by_number) versions.push_back(entry.second);
  throw usage_error(fmt::format("{} has no branch or tag `{}`", origin.url, origin.ref),
                    versions.empty()
                        ? "it has no release; name a branch, tag or commit with --ref"
                        : "give --ref one of its versions: " + summarize(versions, 20));
}

// A folder of that name which is the user's own is never taken into a build unasked.
bool is_ours_to_fill(const Runner& runner, const fs::path& folder) {
  return is_free_for_clone(folder) || is_our_clone(runner, folder);
}

}  // namespace

StackOrigin stack_origin(const Recipe& recipe, const std::string& backend,
                         const std::string& typed) {
  const std::string ref = trim(typed);
  const std::string folded = lower(ref);
  for (const ReleaseLine& line : recipe.releases) {
    if (folded.starts_with(line.prefix) && is_version_number(ref.substr(line.prefix.size())))
      return {line.url, line.prefix + ref.substr(line.prefix.size()), line};
  }
  const std::string version = ref.substr(folded.starts_with('v') ? 1 : 0);
  const ReleaseLine* line = release_line_for(recipe, backend);
  if (line == nullptr || !is_version_number(version) || contains(version, "/"))
    return {recipe.url, ref};
  return {line->url, line->prefix + version, *line};
}

Workspace planned_workspace(const fs::path& folder, const std::string& stack,
                            const SettingValues& flags) {
  const std::map<std::string, Recipe> recipes = Recipe::built_in();
  if (!recipes.contains(stack)) {
    throw usage_error(fmt::format("there is no built-in stack `{}`", stack),
                      "choose one of: " + join(keys_of(recipes), ", "));
  }
  const Recipe& recipe = recipes.at(stack);
  return {folder, recipe, SettingLayers(folder, flags).resolve(recipe, stack)};
}

void clone_origin(const Runner& runner, const Workspace& planned, const StackOrigin& origin) {
  const Recipe& recipe = planned.recipe;
  const ReleaseLine* line = release_line_for(recipe, planned.settings.backend);
  if (origin.ref.empty() && line != nullptr && line->url != origin.url) {
    runner.console().note(fmt::format(
        "This clones {}. The releases for {} are the branches {}VERSION of {}; for one of those, "
        "add --ref VERSION.",
        origin.url, line->backend, line->prefix, line->url));
  }
  if (!origin.line.prefix.empty()) runner.perform([&] { check_release_exists(runner, origin); });
  clone_all(runner, {{recipe.name, origin.url, origin.ref, planned.root, kReleaseFlag,
                      [&](const fs::path& checkout) { refuse_retired(checkout, recipe); }}});
}

void clone_near_release(const Runner& runner, const Workspace& planned,
                        const std::string& version) {
  const Recipe& recipe = planned.recipe;
  StackOrigin origin = stack_origin(recipe, "", dotted(version_numbers(version)));
  if (contains(version, "dev") ||
      !runner.obtain(true, [&] { return contains(remote_refs(runner, origin.url), origin.ref); }))
    origin.ref.clear();
  clone_all(runner, {{recipe.name, origin.url, origin.ref, planned.root, "--prebuilt",
                      [&](const fs::path& checkout) { refuse_retired(checkout, recipe); }, true}});
}

bool is_checked_out(const Runner& runner, const fs::path& checkout, const std::string& ref) {
  if (ref.starts_with('-')) return false;
  const Git git(runner, checkout);
  const std::string head = git.resolve("HEAD");
  return !head.empty() && (git.resolve(ref) == head || git.resolve("origin/" + ref) == head);
}

SettingValues settings_of_release(const Runner& runner, const Workspace& workspace,
                                  const StackOrigin& origin, const SettingValues& flags) {
  const SettingValues stored = read_settings_file(workspace.settings_file());
  SettingValues implied;
  const auto imply = [&](const std::string& key, const std::string& value) {
    if (!flags.contains(key) && !stored.contains(key))
      implied[key] = parse_setting(key, value, Origin::flag(kReleaseFlag), workspace.root);
  };
  if (!origin.line.backend.empty()) imply("backend", origin.line.backend);
  for (const auto& [name, url] : origin.line.sources) {
    const std::string prefix = "sources." + name + ".";
    const fs::path usual = workspace.root / workspace.recipe.source(name).folder;
    if (stored.contains(prefix + "path")) continue;
    const bool is_elsewhere =
        workspace.settings.values.at(prefix + "path").origin.kind != Origin::Kind::built_in &&
        workspace.settings.sources.at(name).path != usual;
    imply(prefix + "url", url);
    // A ref would have a mistyped path cloned into.
    if (is_elsewhere || !is_ours_to_fill(runner, usual)) continue;
    imply(prefix + "path", usual);
    imply(prefix + "ref", origin.ref);
  }
  return implied;
}

SettingValues settings_of_pinned_forks(const Runner& runner, const Workspace& workspace) {
  const std::string& backend = workspace.settings.backend;
  const ReleaseLine* line = release_line_for(workspace.recipe, backend);
  const SettingValues stored = read_settings_file(workspace.settings_file());
  // With neither a flag nor a new file, the backend is what it was at the last `develop`.
  const bool is_first =
      stored.contains("backend")
          ? value_of<std::string>(stored, "backend") != backend
          : !fs::exists(workspace.settings_file()) ||
                workspace.settings.values.at("backend").origin.is_for_this_command();
  SettingValues implied;
  if (line == nullptr || !is_first) return implied;
  for (const auto& [name, url] : line->sources) {
    const SourceRecipe& source = workspace.recipe.source(name);
    const std::string key = "sources." + name + ".path";
    const fs::path usual = workspace.root / source.folder;
    if (workspace.settings.values.at(key).origin.kind != Origin::Kind::built_in ||
        !is_ours_to_fill(runner, usual) ||
        !same_repository(live_pin(workspace, source).value_or(Pin()).url, url))
      continue;
    runner.console().note(
        fmt::format("This checkout pins {}, so it gets a clone of that to edit; `jaxstack develop "
                    "--source {}=` "
                    "builds Bazel's own copy instead.",
                    url, name));
    implied[key] = parse_setting(key, usual, Origin::flag("--backend"), workspace.root);
  }
  return implied;
}

SettingValues settings_of_pinned_sources(const Runner& runner, const Workspace& workspace) {
  SettingValues implied;
  for (const SourceRecipe& source : workspace.recipe.sources) {
    const std::string key = "sources." + source.name + ".path";
    const fs::path usual = workspace.root / source.folder;
    if (source.pin_files.empty() || source.is_default ||
        !workspace.settings.values.at(key).origin.is_default())
      continue;
    if (is_ours_to_fill(runner, usual)) {
      implied[key] = parse_setting(key, usual, Origin::flag("--prebuilt"), workspace.root);
    } else {
      Console::warn(
          fmt::format("{} is your own, so it is not taken as the source `{}`", usual.string(),
                      source.name),
          fmt::format("run `jaxstack develop --source {}=DIR` to have edits there grafted",
                      source.name));
    }
  }
  return implied;
}

void show_release_clones(const Runner& runner, const Workspace& planned,
                         const StackOrigin& origin) {
  for (const std::string& name : keys_of(origin.line.sources)) {
    const SourceSettings& source = planned.settings.sources.at(name);
    const bool has_ref = planned.settings.values.at("sources." + name + ".ref").origin.kind !=
                         Origin::Kind::built_in;
    if (has_ref && !source.path.empty() && is_free_for_clone(source.path))
      clone_all(runner, {{name, source.url, source.ref, source.path, kReleaseFlag}});
  }
}

}  // namespace jaxstack
