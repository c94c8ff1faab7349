#pragma once

#include "workspace/workspace.h"

namespace jaxstack {

// Stores the flags as settings and sets up everything short of a build. Safe to run again.
void develop(const Runner& runner, const Workspace& workspace, const SettingValues& flags,
             bool replace_makefile);

}  // namespace jaxstack
