#pragma once

#include "workspace/workspace.h"

namespace jaxstack {

// Stores the flags as settings and sets up everything short of a build. Safe to run again. Returns
// false if a checkout has yet to be moved by hand.
bool develop(const Runner& runner, const Workspace& workspace, const SettingValues& flags,
             bool replace_makefile);

// After published wheels: the names of the wheels that a refresh must build for every edit to
// count.
Strings leave_prebuilt(const Runner& runner, const Workspace& workspace);

}  // namespace jaxstack
