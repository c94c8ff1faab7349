#include "loop/develop.h"

#include "loop/prepare.h"

namespace jaxstack {

void develop(const Runner& runner, const Workspace& workspace, const SettingValues& flags) {
  const auto lock = workspace.lock(runner);
  // First, so that a flag that cannot work is not stored.
  prepare(runner, workspace, workspace.recipe.select({}), true);
  workspace.store(runner, flags);
}

}  // namespace jaxstack
