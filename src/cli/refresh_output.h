#pragma once

#include "cli/command.h"
#include "loop/build.h"

namespace jaxstack {

// A line per wheel, then the time per phase, on stderr.
void show_refresh(const Runner& runner, const Workspace& workspace, const RefreshReport& report);

Json refresh_json(const RefreshReport& report);

// The saved build, the installed one or a refresh, as the flags say.
Build chosen_build(const Invocation& call, const Workspace& workspace, Goal goal);

}  // namespace jaxstack
