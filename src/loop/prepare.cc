#include "loop/prepare.h"

#include "util/shell.h"

namespace jaxstack {
namespace {

void check_sources(const Workspace& workspace) {
  for (const auto& [name, path] : workspace.settings.source_paths) {
    if (path.empty()) continue;
    const Strings markers = {"WORKSPACE", "WORKSPACE.bazel", "MODULE.bazel", "REPO.bazel"};
    if (std::any_of(markers.begin(), markers.end(), [&, &path = path](const std::string& marker) {
          return fs::exists(path / marker);
        })) {
      continue;
    }
    throw usage_error(
        fmt::format("{}: source `{}` is at {}, which {}",
                    workspace.settings.values.at("sources." + name + ".path").origin, name,
                    path.string(),
                    fs::exists(path) ? "has no WORKSPACE or MODULE.bazel" : "does not exist"),
        fmt::format("run `jaxstack develop --source {}=DIR`; an empty DIR uses Bazel's own copy",
                    name));
  }
}

void check_bazel_version(const Runner& runner, const fs::path& bazel, const fs::path& directory) {
  const std::string wanted = wanted_bazel_version(directory);
  const std::string found = bazel_version(runner, bazel, directory);
  if (wanted.empty() || version_numbers(wanted) == version_numbers(found)) return;
  const std::string problem = fmt::format("{} is Bazel {}, but {} asks for {}", bazel.string(),
                                          found, (directory / ".bazelversion").string(), wanted);
  if (version_numbers(wanted)[0] != version_numbers(found)[0]) {
    throw usage_error(problem,
                      "install Bazelisk, set `bazel.path` to that version, or try this one with "
                      "`jaxstack config --set bazel.check_version=false`");
  }
  Console::warn(problem);
}

fs::path find_bazel(const Runner& runner, const Workspace& workspace) {
  const std::string& name = workspace.settings.bazel;
  std::optional<fs::path> bazel = find_program(name);
  if (!bazel && name == "bazel") bazel = find_program("bazelisk");
  const fs::path directory = workspace.bazel_workspace();
  if (!bazel) {
    const std::string wanted = wanted_bazel_version(directory);
    throw usage_error(
        fmt::format("cannot find Bazel as `{}`", name),
        fmt::format("install Bazelisk or {}, or run `jaxstack config --set bazel.path=PATH`",
                    trim("Bazel " + wanted)));
  }
  if (workspace.settings.check_bazel_version) {
    // Asking takes a third as long as a build with nothing to do.
    const Json key = {*bazel, file_signature(*bazel), wanted_bazel_version(directory)};
    workspace.cache(!runner.dry_run()).get("bazel-version", key, [&] {
      check_bazel_version(runner, *bazel, directory);
      return true;
    });
  }
  return *bazel;
}

}  // namespace

Prepared prepare(const Runner& runner, const Workspace& workspace,
                 const std::vector<const WheelRecipe*>& wheels, bool thorough) {
  if (!fs::is_directory(workspace.bazel_workspace())) {
    throw usage_error(workspace.bazel_workspace().string() + " does not exist",
                      "check `bazel.workspace` in the recipe");
  }
  check_sources(workspace);
  const fs::path bazel = find_bazel(runner, workspace);
  const Environment environment(runner, workspace);
  Prepared prepared = {environment.ensure(), {}};
  const Planner planner(workspace, prepared.python, workspace.settings.profile);
  environment.require("recipe", planner.requirements(), thorough);
  for (const WheelRecipe* wheel : wheels) prepared.plans.push_back(planner.plan(*wheel, bazel));
  return prepared;
}

}  // namespace jaxstack
