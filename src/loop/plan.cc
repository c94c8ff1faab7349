#include "loop/plan.h"

#include "util/hash.h"
#include "util/shell.h"

namespace jaxstack {

PlaceholderLookup Planner::placeholders(const fs::path& output) const {
  return [this, output](const std::string& name) -> std::string {
    if (name == "workspace") return workspace_.root;
    if (name == "python") return python_.executable;
    if (name == "python_version") return python_.version;
    return output;
  };
}

Strings Planner::override_options() const {
  Strings options;
  for (const SourceRecipe& source : workspace_.recipe.sources) {
    const fs::path& path = workspace_.settings.source_paths.at(source.name);
    if (path.empty()) continue;
    options.push_back(fmt::format("--override_repository={}={}", source.repository, path.string()));
  }
  return options;
}

Strings Planner::profile_options() const {
  // Each profile gets its own output folder, so returning to one recompiles nothing.
  Strings options;
  if (profile_ != "release") options.push_back("--platform_suffix=" + profile_);
  append(options, workspace_.settings.profiles.at(profile_).options);
  return options;
}

Strings Planner::requirements() const {
  return expand_all(workspace_.recipe.requirements, placeholders());
}

Configuration Planner::configuration(const WheelRecipe& wheel) const {
  const Settings& settings = workspace_.settings;
  Strings from_recipe = expand_all(workspace_.recipe.bazel_options, placeholders());
  append(from_recipe, {workspace_.recipe.bazel_workspace, wheel.target});
  append(from_recipe, expand_all(wheel.run_arguments.value_or(Strings()), placeholders("OUTPUT")));
  append(from_recipe, wheel.payload);
  Configuration configuration = {
      {"the profile", profile_ + ": " + shell_join(profile_options())},
      {"the recipe's command", shell_join(from_recipe)},
      {"Python's version", python_.version},
      {"bazel.startup_options", shell_join(settings.startup_options)},
      {"bazel.options", shell_join(settings.bazel_options)},
  };
  for (const auto& [name, path] : settings.source_paths) {
    configuration["sources." + name + ".path"] = path;
  }
  // Bazel reads these, and git does not see them.
  for (const std::string name : {"~/.bazelrc", ".bazelrc.user"}) {
    const auto content = read_file_if_present(resolve_path(workspace_.bazel_workspace(), name));
    if (content) configuration[name] = sha256(*content);
  }
  // A later release may add names; one that is not set must not look like a change.
  std::erase_if(configuration, [](const auto& entry) { return entry.second.empty(); });
  return configuration;
}

WheelPlan Planner::plan(const WheelRecipe& wheel, const fs::path& bazel) const {
  const Settings& settings = workspace_.settings;
  WheelPlan plan = {&wheel, configuration(wheel), {}, workspace_.state() / "output" / wheel.name};
  BazelCommand& command = plan.command;
  command.program = bazel;
  command.workspace = workspace_.bazel_workspace();
  command.startup_options = settings.startup_options;
  command.options = expand_all(workspace_.recipe.bazel_options, placeholders());
  append(command.options, override_options());
  append(command.options, profile_options());
  if (settings.jobs > 0) command.options.push_back(fmt::format("--jobs={}", settings.jobs));
  append(command.options, settings.bazel_options);
  command.targets = {wheel.target};
  if (wheel.run_arguments) {
    command.verb = "run";
    command.run_arguments = expand_all(*wheel.run_arguments, placeholders(plan.output));
  }
  return plan;
}

}  // namespace jaxstack
