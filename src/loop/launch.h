#pragma once

#include "workspace/workspace.h"

namespace jaxstack {

// The command in the environment, with whatever the installed profiles need preloaded.
Command in_environment(const Runner& runner, const Workspace& workspace, const Strings& argv);

struct DebugRequest {
  Strings argv;
  Strings breakpoints;
  Strings commands;    // For the debugger, after the program has stopped.
  bool batch = false;  // Leave after those.
};

// The same under gdb or lldb, which is told where each source is.
Command under_debugger(const Runner& runner, const Workspace& workspace,
                       const DebugRequest& request);

}  // namespace jaxstack
