#pragma once

#include <functional>

#include "update/plan_move.h"

namespace jaxstack {

// Brings the checkouts with these names, or all, and their submodules to their pins and patches,
// and then the environment to its requirements. A refusal comes before any new move. `report` gets
// each move when it is done.
void update(const Runner& runner, const Workspace& workspace, const Strings& sources,
            MoveOptions options, const std::function<void(const CheckoutMove&)>& report);

}  // namespace jaxstack
