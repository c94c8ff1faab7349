#pragma once

#include <string>
#include <vector>

#include "sources/source_state.h"
#include "util/json.h"
#include "wheel/audit.h"
#include "workspace/workspace.h"

namespace jaxstack {

// The format of a wheelhouse's manifest.json.
inline constexpr int kManifestVersion = 1;

// Keeps other releases and image builds out. It is not the workspace's lock, which the builder
// takes.
std::optional<FileLock> lock_wheelhouse(const Runner& runner, const Workspace& workspace);

// Audits the wheels in a folder as one release, and throws if anything is wrong with them.
std::vector<WheelAudit> audit_release(const Workspace& workspace, const fs::path& folder,
                                      const Strings& excludes);

// For the manifest: each source's commit, uncommitted files and patches, be it a checkout or a pin.
Json describe_sources(const Runner& runner, const Workspace& workspace, const SourceStates& states);
// For the manifest: each wheel's name, digest and what its audit found.
Json describe_wheels(const std::vector<WheelAudit>& audits);

// Swaps the staged folder in for `folder` in one step. Files of the user's stay. Wheels that the
// last manifest does not list, or that no new one supersedes, go to `rescue`.
void replace_wheelhouse(const fs::path& staged, const fs::path& folder, const fs::path& rescue);

// The manifest of a folder; without one, an empty object. Throws if the wheels are not its own.
Json checked_manifest(const fs::path& folder);

// The folder's .whl files, in order.
std::vector<fs::path> wheels_in(const fs::path& folder);

}  // namespace jaxstack
