#pragma once

#include "workspace/workspace.h"

namespace jaxstack {

// Runs the command, or a shell, in the workspace's development container, and returns its status.
// With `once`, in a container that is gone afterwards.
int run_in_development(const Runner& runner, const Workspace& workspace, const Strings& argv,
                       bool once);

// Removes the lasting containers. Their caches and environments stay.
void remove_development(const Runner& runner, const Workspace& workspace);

}  // namespace jaxstack
