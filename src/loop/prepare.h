#pragma once

#include <vector>

#include "loop/plan.h"
#include "workspace/environment.h"

namespace jaxstack {

// A workspace that is ready to build.
struct Prepared {
  Python python;
  std::vector<WheelPlan> plans;
};

// Checks what can be checked quickly, sets up what is missing, and plans the wheels. With
// `thorough`, it also asks the installer about requirements that were installed before.
// The caller holds the workspace's lock.
Prepared prepare(const Runner& runner, const Workspace& workspace,
                 const std::vector<const WheelRecipe*>& wheels, bool thorough = false);

}  // namespace jaxstack
