#pragma once

#include "workspace/workspace.h"

namespace jaxstack {

// A profile's options, with debug information everywhere unless it is `limited` to some paths.
Strings profile_options(const Profile& profile, bool limited);

// Debug information for the files below these paths.
Strings debug_path_options(const Profile& profile, const Strings& paths,
                           const Workspace& workspace);

// Replaces a repository, whether the Bazel workspace uses WORKSPACE or bzlmod.
Strings override_options(const std::string& repository, const fs::path& checkout,
                         const fs::path& bazel_workspace);

// Jobs and remote services, which change how fast things are built and not what.
Strings resource_options(const Settings& settings);

}  // namespace jaxstack
