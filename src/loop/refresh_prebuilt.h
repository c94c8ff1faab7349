#pragma once

#include "loop/refresh.h"

namespace jaxstack {

// What `refresh` does in a prebuilt workspace: the published wheels, or the named ones of them,
// with every change since their base grafted on. Throws rather than build, or leave a change out.
RefreshReport refresh_prebuilt(const Runner& runner, const Workspace& workspace,
                               const Strings& wheels, Goal goal, const ProgramStarts& starts);

}  // namespace jaxstack
