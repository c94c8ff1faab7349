#pragma once

#include <string>

#include "install/saved_builds.h"

namespace jaxstack {

// Puts a saved build into the environment, with its receipts. Nothing changes unless all of it is
// sound. Returns how many files were written; a dry run prints the changes instead.
std::size_t switch_build(const Runner& runner, const Workspace& workspace, const std::string& name);

// Has every start of the environment's Python honour `link_saved_build`, and keep caches apart for
// each build.
void install_start_hook(const fs::path& site_packages);

// A folder of the saved build's files, which a Python imports in place of the environment's if
// JAXSTACK_SAVED_BUILD names it. It stays for as long as this process, or one that it starts,
// lives.
fs::path link_saved_build(const Runner& runner, const Workspace& workspace,
                          const SavedBuild& build);

}  // namespace jaxstack
