#pragma once

#include "loop/any_target.h"
#include "loop/build.h"

namespace jaxstack {

// What to run under a debugger, and what to tell that.
struct DebugRequest {
  std::string debugger;
  Strings argv;
  Strings breakpoints;
  Strings commands;    // For the debugger, after the program has stopped.
  bool batch = false;  // Leave after those.
};

// The command under gdb or lldb, which is told where each source of the workspace is.
Command under_debugger(const Runner& runner, const Workspace* workspace, const ReadyBuild& build,
                       const DebugRequest& request);
// The same for a target that Bazel has built to run, in place of the request's command.
Command target_under_debugger(const Runner& runner, const Workspace& workspace,
                              const DebugRequest& request, const TargetOutcome& target);

}  // namespace jaxstack
