#pragma once

#include <string>

#include "install/saved_builds.h"

namespace jaxstack {

// Puts a saved build into the environment, with its receipts. Nothing changes unless all of it is
// sound. Returns how many files were written; a dry run prints the changes instead.
std::size_t switch_build(const Runner& runner, const Workspace& workspace, const std::string& name);

// Has every start of the environment's Python honour `use_saved_build`, and keep caches apart for
// each build.
void install_start_hook(const fs::path& site_packages);

// Makes the command import a saved build in place of the environment's, which stays as it is.
void use_saved_build(const Runner& runner, const Workspace& workspace, const SavedBuild& build,
                     Command& command);

}  // namespace jaxstack
