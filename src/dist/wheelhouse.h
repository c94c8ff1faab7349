#pragma once

#include <string>
#include <vector>

#include "sources/source_state.h"
#include "util/json.h"
#include "wheel/audit.h"
#include "workspace/workspace.h"

namespace jaxstack {

// What a release has of one source, be it a checkout or a pin.
struct ReleasedSource {
  std::string name;
  bool pinned = false;
  std::string commit;
  std::string branch = {};
  Strings uncommitted = {};
  std::map<std::string, std::string> patches = {};  // The state of each.
};

// How a wheel differs from the one of its name in another build.
struct WheelComparison {
  std::string sha256;  // The other's.
  bool identical = false;
  Strings differing_files;
  Strings differing_inputs;  // What may explain that.
};

struct ReleasedWheel {
  std::string file;
  std::string sha256;
  std::uint64_t size = 0;
  std::string distribution = {};
  std::string version = {};
  std::string platform = {};
  std::set<std::string> gpu_targets = {};
  std::optional<WheelComparison> compared = {};
};

// What a wheelhouse's manifest.json says.
struct Manifest {
  std::string stack;
  std::string backend;
  std::string built_at;
  std::map<std::string, std::string> builder;  // Its "image" and its "id".
  std::string rocm_version;
  Strings python_versions;
  Strings excluded_libraries = {"*"};  // Without a manifest, any library may stay external.
  std::vector<ReleasedSource> sources;
  std::vector<ReleasedWheel> wheels;

  // The commit of each source.
  Variables commits() const;
  // What the file holds.
  Json stored() const;
  void save(const fs::path& folder) const;
};

// Keeps other releases and image builds out. It is not the workspace's lock, which the builder
// takes.
std::optional<FileLock> lock_wheelhouse(const Runner& runner, const Workspace& workspace);

// Audits the wheels in a folder as one release, and throws if anything is wrong with them.
std::vector<WheelAudit> audit_release(const Workspace& workspace, const fs::path& folder,
                                      const Strings& excludes);

std::vector<ReleasedSource> describe_sources(const Runner& runner, const Workspace& workspace,
                                             const SourceStates& states);
std::vector<ReleasedWheel> describe_wheels(const std::vector<WheelAudit>& audits);

// Swaps the staged folder in for `folder` in one step. Files of the user's stay. Wheels that the
// last manifest does not list, or that no new one supersedes, go to `rescue`.
void replace_wheelhouse(const fs::path& staged, const fs::path& folder, const fs::path& rescue);

// The manifest of a folder; nothing if it has none. Throws if the wheels are not its own.
std::optional<Manifest> checked_manifest(const fs::path& folder);

// The folder's .whl files, in order.
std::vector<fs::path> wheels_in(const fs::path& folder);

// Gives each wheel of the manifest its `compared`: how it differs from the wheel of that name in
// `earlier`. Unless `is_asked`, there is none where `earlier` was built from other commits.
void compare_with_earlier_build(const Runner& runner, const fs::path& folder,
                                const fs::path& earlier, bool is_asked, Manifest& manifest);

}  // namespace jaxstack
