#pragma once

#include <optional>
#include <vector>

#include "doctor/finding.h"
#include "doctor/inventory.h"
#include "workspace/workspace.h"

namespace jaxstack {

// Rehearses the start of a build, and changes nothing. `inventory` is of the workspace's Python.
void check_build(const Workspace& workspace, const std::optional<Inventory>& inventory,
                 Findings& findings);

// The libraries that the workspace has installed.
std::vector<fs::path> built_libraries(const Workspace& workspace);

}  // namespace jaxstack
