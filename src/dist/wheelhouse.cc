#include "dist/wheelhouse.h"

#include <fcntl.h>

#include "bazel/dist_folder.h"
#include "sources/patches.h"
#include "util/hash.h"

namespace jaxstack {
namespace {

// The SHA-256 of each wheel, by file name.
std::map<std::string, std::string> listed_hashes(const Json& manifest) {
  std::map<std::string, std::string> hashes;
  for (const Json& wheel : manifest.value("wheels", Json::array()))
    hashes[wheel.value("file", "")] = wheel.value("sha256", "");
  return hashes;
}

Json load_manifest(const fs::path& folder) {
  return load_state(folder / "manifest.json", kManifestVersion).value_or(Json::object());
}

Json describe_pin(const SourceRecipe& source, const Pin& pin) {
  if (!pin.unreadable_patches.empty())
    Console::warn(pin.unreadable_patches, "the manifest leaves those patches out");
  Json patches = Json::object();
  for (const fs::path& file : pin.patches) patches[file.filename().string()] = "applied";
  return {{"name", source.name},          {"pinned", true},
          {"commit", pin.commit},         {"branch", ""},
          {"uncommitted", Json::array()}, {"patches", patches}};
}

}  // namespace

std::vector<fs::path> wheels_in(const fs::path& folder) {
  return glob_paths(escape_pattern(folder) + "/*.whl");
}

std::optional<FileLock> lock_wheelhouse(const Runner& runner, const Workspace& workspace) {
  std::optional<FileLock> lock = runner.lock(workspace.state() / "release.lock");
  runner.write_file(workspace.state() / ".gitignore", "*\n");
  return lock;
}

std::vector<WheelAudit> audit_release(const Workspace& workspace, const fs::path& folder,
                                      const Strings& excludes) {
  Strings allowed = workspace.recipe.dist.exclude;
  append(allowed, excludes);
  std::vector<WheelAudit> audits = audit_wheels(wheels_in(folder), allowed);
  Strings problems;
  for (const WheelAudit& audit : audits) {
    for (const std::string& problem : audit.problems)
      problems.push_back(fmt::format("{}: {}", audit.contents.file.filename().string(), problem));
  }
  if (problems.empty()) return audits;
  throw Error("these wheels do not make a release:\n  " + join(problems, "\n  "),
              "mend that, then run `jaxstack dist wheels`");
}

Json describe_sources(const Runner& runner, const Workspace& workspace,
                      const SourceStates& states) {
  std::map<std::string, Json> patches;
  for (const PatchSeries& series : PatchSeries::of(runner, workspace)) {
    for (const ListedPatch& patch : series.patches())
      patches[series.source().name][patch.name] = name_of(patch.state);
  }
  Json sources = Json::array();
  for (const SourceState& state : states) {
    sources.push_back(
        {{"name", state.name},
         {"pinned", false},
         {"commit", state.commit},
         {"branch", state.branch},
         {"uncommitted", keys_of(state.changes)},
         {"patches", patches.contains(state.name) ? patches.at(state.name) : Json::object()}});
  }
  for (const SourceRecipe& source : workspace.recipe.sources) {
    if (!workspace.settings.sources.at(source.name).path.empty()) continue;
    const std::optional<Pin> pin = live_pin(workspace, source);
    if (pin || !source.pin_files.empty())
      sources.push_back(describe_pin(source, pin.value_or(Pin())));
  }
  return sources;
}

Json describe_wheels(const std::vector<WheelAudit>& audits) {
  Json wheels = Json::array();
  for (const WheelAudit& audit : audits) {
    const File file = File::open(audit.contents.file);
    wheels.push_back({{"file", file.path().filename()},
                      {"sha256", sha256_of(file)},
                      {"size", file.size()},
                      {"distribution", audit.contents.info.distribution},
                      {"version", audit.contents.info.version},
                      {"platform", audit.contents.name.platforms.back()},
                      {"gpu_targets", audit.gpu_targets()}});
  }
  return wheels;
}

void replace_wheelhouse(const fs::path& staged, const fs::path& folder, const fs::path& rescue) {
  const std::map<std::string, std::string> ours = listed_hashes(load_manifest(folder));
  const std::vector<fs::path> fresh = wheels_in(staged);
  for (const fs::path& entry : list_directory(folder)) {
    const std::string name = entry.filename();
    if (name == "manifest.json" && !ours.empty()) continue;
    const bool is_wheel = entry.extension() == ".whl" && fs::is_regular_file(entry);
    const std::string digest =
        is_wheel || name == "manifest.json" ? sha256_of(File::open(entry)) : "";
    const bool is_ours = ours.contains(name) && ours.at(name) == digest;
    const auto replaces_it = [&](const fs::path& wheel) {
      return supersedes(wheel.filename(), name);
    };
    if (is_ours && std::ranges::any_of(fresh, replaces_it)) continue;
    // Copied, so that the old folder is whole until the swap.
    const fs::path kept = digest.empty() ? staged : rescue / digest.substr(0, 12);
    fs::create_directories(kept);
    fs::copy(entry, kept / name,
             fs::copy_options::recursive | fs::copy_options::copy_symlinks |
                 fs::copy_options::skip_existing);
    if (!digest.empty())
      Console::warn(fmt::format(
          "{} {}; it is now in {}", entry.string(),
          is_ours ? "has no successor in this release" : "was not made by `dist wheels`",
          kept.string()));
  }
  if (renameat2(AT_FDCWD, staged.c_str(), AT_FDCWD, folder.c_str(), RENAME_EXCHANGE) == 0) return;
  // There is none yet, or the file system, such as NFS, cannot exchange.
  if (fs::exists(folder)) fs::rename(folder, staged.string() + ".old");
  fs::rename(staged, folder);
}

Json checked_manifest(const fs::path& folder) {
  if (wheels_in(folder).empty())
    throw Error(fmt::format("there are no wheels in {}", folder.string()),
                "run `jaxstack dist wheels` first");
  Json manifest = load_manifest(folder);
  if (manifest.empty()) return manifest;
  std::map<std::string, std::string> present;
  for (const fs::path& wheel : wheels_in(folder))
    present[wheel.filename()] = sha256_of(File::open(wheel));
  const Strings different = differing_keys(listed_hashes(manifest), present);
  if (different.empty()) return manifest;
  throw Error(
      fmt::format("{} is not as its manifest says: {}", folder.string(), summarize(different)),
      "run `jaxstack dist wheels` again, or remove manifest.json to use these wheels as they are");
}

}  // namespace jaxstack
