#pragma once

#include "workspace/workspace.h"

namespace jaxstack {

// Clones each source that has a place but no checkout, with its patches, and checks the others.
// The caller holds the workspace's lock.
void ensure_checkouts(const Runner& runner, const Workspace& workspace);

// Clones a built-in stack into an empty folder.
void clone_stack(const Runner& runner, const fs::path& folder, const std::string& stack,
                 const std::string& ref);

}  // namespace jaxstack
