#include "dist/wheelhouse.h"

#include <fcntl.h>

#include "bazel/dist_folder.h"
#include "sources/patches.h"
#include "util/hash.h"
#include "wheel/archive.h"

namespace jaxstack {

// These member names are the stored format: add to them, and never rename one.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ReleasedSource, name, pinned, commit, branch,
                                                uncommitted, patches)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WheelComparison, sha256, identical, differing_files,
                                   differing_inputs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ReleasedWheel, file, sha256, size, distribution,
                                                version, platform, gpu_targets)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Manifest, stack, backend, built_at, builder,
                                                rocm_version, python_versions, excluded_libraries,
                                                sources, wheels)

namespace {

constexpr int kManifestVersion = 1;

// The SHA-256 of each wheel, by file name.
std::map<std::string, std::string> listed_hashes(const Manifest& manifest) {
  std::map<std::string, std::string> hashes;
  for (const ReleasedWheel& wheel : manifest.wheels) hashes[wheel.file] = wheel.sha256;
  return hashes;
}

std::optional<Manifest> load_manifest(const fs::path& folder) {
  return load_state_as<Manifest>(folder / "manifest.json", kManifestVersion);
}

ReleasedSource describe_pin(const SourceRecipe& source, const Pin& pin) {
  if (!pin.unreadable_patches.empty())
    Console::warn(pin.unreadable_patches, "the manifest leaves those patches out");
  ReleasedSource described = {source.name, true, pin.commit};
  for (const fs::path& file : pin.patches) described.patches[file.filename()] = "applied";
  return described;
}

// RECORD differs whenever another file does.
Variables member_checksums(const fs::path& wheel) {
  Variables checksums;
  const Archive archive(wheel);
  for (const Member& member : archive.members()) {
    if (!member.name.ends_with(".dist-info/RECORD"))
      checksums[member.name] = fmt::format("{} {} {}", member.crc, member.size, member.mode & 0100);
  }
  return checksums;
}

// Nothing says that such files were the same in both builds.
bool has_uncommitted_files(const Manifest& manifest) {
  return std::any_of(manifest.sources.begin(), manifest.sources.end(),
                     [](const ReleasedSource& source) { return !source.uncommitted.empty(); });
}

}  // namespace

Variables Manifest::commits() const {
  Variables by_source;
  for (const ReleasedSource& source : sources) by_source[source.name] = source.commit;
  return by_source;
}

Json Manifest::stored() const {
  Json json = *this;
  json["version"] = kManifestVersion;
  // No later build reads these, and null stands for none.
  for (std::size_t i = 0; i < wheels.size(); ++i) {
    const std::optional<WheelComparison>& compared = wheels[i].compared;
    json["wheels"][i]["compared"] = compared ? Json(*compared) : Json();
  }
  return json;
}

void Manifest::save(const fs::path& folder) const {
  save_state(folder / "manifest.json", kManifestVersion, stored());
}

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

std::vector<ReleasedSource> describe_sources(const Runner& runner, const Workspace& workspace,
                                             const SourceStates& states) {
  std::map<std::string, Variables> patches;
  for (const PatchSeries& series : PatchSeries::of(runner, workspace)) {
    for (const ListedPatch& patch : series.patches())
      patches[series.source().name][patch.name] = name_of(patch.state);
  }
  std::vector<ReleasedSource> sources;
  for (const SourceState& state : states)
    sources.push_back({state.name, false, state.commit, state.branch, keys_of(state.changes),
                       patches[state.name]});
  for (const SourceRecipe& source : workspace.recipe.sources) {
    if (!workspace.settings.sources.at(source.name).path.empty()) continue;
    const std::optional<Pin> pin = live_pin(workspace, source);
    if (pin || !source.pin_files.empty())
      sources.push_back(describe_pin(source, pin.value_or(Pin())));
  }
  return sources;
}

std::vector<ReleasedWheel> describe_wheels(const std::vector<WheelAudit>& audits) {
  std::vector<ReleasedWheel> wheels;
  for (const WheelAudit& audit : audits) {
    const File file = File::open(audit.contents.file);
    wheels.push_back({file.path().filename(), sha256_of(file), file.size(),
                      audit.contents.info.distribution, audit.contents.info.version,
                      audit.contents.name.platforms.back(), audit.gpu_targets()});
  }
  return wheels;
}

void replace_wheelhouse(const fs::path& staged, const fs::path& folder, const fs::path& rescue) {
  const std::map<std::string, std::string> ours =
      listed_hashes(load_manifest(folder).value_or(Manifest()));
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

std::optional<Manifest> checked_manifest(const fs::path& folder) {
  if (wheels_in(folder).empty())
    throw Error(fmt::format("there are no wheels in {}", folder.string()),
                "run `jaxstack dist wheels` first");
  std::optional<Manifest> manifest = load_manifest(folder);
  if (!manifest) return manifest;
  std::map<std::string, std::string> present;
  for (const fs::path& wheel : wheels_in(folder))
    present[wheel.filename()] = sha256_of(File::open(wheel));
  const Strings different = differing_keys(listed_hashes(*manifest), present);
  if (different.empty()) return manifest;
  throw Error(
      fmt::format("{} is not as its manifest says: {}", folder.string(), summarize(different)),
      "run `jaxstack dist wheels` again, or remove manifest.json to use these wheels as they are");
}

void compare_with_earlier_build(const Runner& runner, const fs::path& folder,
                                const fs::path& earlier, bool is_asked, Manifest& manifest) {
  const std::optional<Manifest> found = load_manifest(earlier);
  const Manifest other = found.value_or(Manifest());
  const bool is_same_commit = other.commits() == manifest.commits();
  Strings inputs;
  if (!is_same_commit) inputs.emplace_back("commits");
  if (has_uncommitted_files(other) || has_uncommitted_files(manifest))
    inputs.emplace_back("uncommitted");
  if (other.builder != manifest.builder) inputs.emplace_back("builder");
  if (other.backend != manifest.backend) inputs.emplace_back("backend");
  if (!found || other.rocm_version != manifest.rocm_version) inputs.emplace_back("rocm_version");
  for (ReleasedWheel& wheel : manifest.wheels) {
    const std::string& name = wheel.file;
    if (!is_asked && !is_same_commit) continue;
    if (!fs::exists(earlier / name)) {
      if (is_asked)
        Console::warn(fmt::format("{} has no {} to compare with", earlier.string(), name));
      continue;
    }
    const std::string digest = sha256_of(File::open(earlier / name));
    const bool is_identical = wheel.sha256 == digest;
    Strings files;
    try {
      if (!is_identical)
        files = differing_keys(member_checksums(earlier / name), member_checksums(folder / name));
    } catch (const Error& error) {
      // Hours of building are not thrown away for a damaged old wheel.
      Console::warn(error.what(), "it is not compared");
      continue;
    }
    wheel.compared = {digest, is_identical, files, inputs};
    runner.console().note(
        fmt::format("{} {}", name,
                    is_identical ? "is identical to the earlier build"
                                 : "differs from the earlier build in " +
                                       (files.empty() ? "how it is packed" : summarize(files))));
  }
}

}  // namespace jaxstack
