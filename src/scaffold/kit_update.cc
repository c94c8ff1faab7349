#include "scaffold/kit_update.h"

#include "scaffold/project_upgrades.h"
#include "tools/git.h"
#include "util/embedded.h"
#include "util/json.h"
#include "util/scratch.h"
#include "util/user_file.h"

namespace jaxstack {
namespace {

constexpr int kOriginalKitVersion = 1;
constexpr const char* kKitFolder = "third_party/jaxkit/";

fs::path original_kit_file(const fs::path& project) {
  return project / kKitFolder / "original.json";
}

std::string package_of(const fs::path& project) {
  const std::vector<fs::path> found = glob_paths(escape_pattern(project) + "/python/*/_ffi.py");
  return found.empty() ? "" : found[0].parent_path().filename().string();
}

// The files at or below `prefix` in the commit that `new` made, if the project still has that.
ProjectFiles created_files(const Runner& runner, const fs::path& project,
                           const std::string& prefix) {
  const Git git(runner, project);
  ProjectFiles files;
  const Strings first = split(git.query({"log", "--max-parents=0", "--format=%H %s"}).out, "\n");
  const auto made = std::find_if(first.begin(), first.end(), [](const std::string& line) {
    return contains(line, " Create ");
  });
  if (made == first.end()) return files;
  const std::string commit = made->substr(0, made->find(' '));
  const std::string names = git.query({"ls-tree", "-rz", "--name-only", commit, prefix}).out;
  for (const std::string& path : split(names, {"\0", 1}))
    files[path] = git.query({"cat-file", "blob", fmt::format("{}:./{}", commit, path)}).out;
  return files;
}

ProjectFiles original_kit(const Runner& runner, const fs::path& project) {
  const auto note = load_state(original_kit_file(project), kOriginalKitVersion);
  return note ? note->value("files", ProjectFiles()) : created_files(runner, project, kKitFolder);
}

KitChange merge(const Runner& runner, const fs::path& scratch, const std::string& path,
                const std::string& yours, const std::string& original, const std::string& latest) {
  write_file(scratch / "yours", yours);
  write_file(scratch / "original", original);
  write_file(scratch / "kit", latest);
  const Outcome merged =
      runner.query({{"git", "merge-file", "-p", "yours", "original", "kit"}, scratch});
  // Its status is the number of conflicts, up to 127.
  if (merged.status > 127) throw Error(fmt::format("cannot merge {}: {}", path, trim(merged.err)));
  return {path, merged.ok() ? KitChange::Kind::merged : KitChange::Kind::conflict, merged.out};
}

std::vector<KitChange> plan_update(const Runner& runner, const fs::path& project,
                                   const ProjectFiles& originals, const ProjectFiles& latest) {
  const ScratchFolder scratch;
  std::vector<KitChange> changes;
  for (const std::string& path : differing_keys(originals, latest)) {
    const std::optional<std::string> present = read_file_if_present(project / path);
    const std::string original = originals.contains(path) ? originals.at(path) : "";
    const std::string yours = plain_text(present.value_or(""));
    if (!latest.contains(path)) {
      if (present && yours == original) changes.push_back({path, KitChange::Kind::removed});
    } else if (!present) {
      // What the user has deleted stays so.
      if (!originals.contains(path))
        changes.push_back({path, KitChange::Kind::added, latest.at(path)});
    } else if (yours == original) {
      changes.push_back({path, KitChange::Kind::replaced, latest.at(path)});
    } else if (contains(yours, "\n>>>>>>> kit\n")) {
      changes.push_back({path, KitChange::Kind::conflict, yours});
    } else if (yours != latest.at(path)) {
      changes.push_back(merge(runner, scratch.path(), path, yours, original, latest.at(path)));
    }
  }
  return changes;
}

}  // namespace

ProjectFiles kit_files(const std::string& package) {
  ProjectFiles files;
  for (const auto& [path, content] : embedded_folder("kit")) files[kKitFolder + path] = content;
  if (package.empty()) return files;
  for (const auto& [path, content] : embedded_folder("templates/project/python/myproject/_jaxkit"))
    files[fmt::format("python/{}/_jaxkit/{}", package, path)] = content;
  return files;
}

void note_original_kit(const fs::path& project, const ProjectFiles& files) {
  update_file(original_kit_file(project), state_text(kOriginalKitVersion, {{"files", files}}));
}

std::vector<KitChange> update_kit(const Runner& runner, const fs::path& project) {
  if (!fs::is_directory(project / kKitFolder)) {
    throw usage_error(fmt::format("{} has no {}", project.string(), kKitFolder),
                      "run this in a project that `jaxstack new` has made");
  }
  const ProjectFiles originals = original_kit(runner, project);
  const std::string package = package_of(project);
  ProjectFiles latest = kit_files(package);
  if (!fs::exists(project / "MODULE.bazel")) {
    // A project with a WORKSPACE keeps its own rules, since the kit's need Bazel's modules.
    const auto is_bazel = [](const auto& file) {
      return matches_any({"*.bzl", "*.bazel", "*/WORKSPACE"}, file.first);
    };
    std::erase_if(latest, is_bazel);
    std::copy_if(originals.begin(), originals.end(), std::inserter(latest, latest.end()), is_bazel);
  }
  std::vector<KitChange> changes = plan_update(runner, project, originals, latest);
  const ProjectUpgrades own = plan_project_upgrades(project, package, [&](const std::string& path) {
    return created_files(runner, project, path)[path];
  });
  changes.insert(changes.end(), own.changes.begin(), own.changes.end());
  for (const std::string& step : own.left) runner.console().note(step);
  runner.perform([&] {
    for (const KitChange& change : changes) {
      if (change.kind == KitChange::Kind::removed) {
        fs::remove(project / change.path);
      } else {
        write_user_file(project / change.path, change.content);
      }
    }
    note_original_kit(project, latest);
  });
  return changes;
}

}  // namespace jaxstack
