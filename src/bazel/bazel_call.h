#pragma once

#include <string>

#include "bazel/build_events.h"
#include "tools/bazel.h"
#include "workspace/workspace.h"

namespace jaxstack {

// The events hold every variable of the shell, so they are private, and go as soon as they are
// read.
inline fs::path events_file_of(const Workspace& workspace) {
  return workspace.private_folder() / "build-events.json";
}

// The options that have Bazel write its events into this file.
Strings event_options(const fs::path& events_file);

// Runs the command, shows Bazel's messages, and returns what it reported. A failure is an Error.
BuildEvents run_bazel(const Runner& runner, const Workspace& workspace, BazelCommand command);

// The same without reading the events, so that a dry run can print it.
void call_with_events(const Runner& runner, const Workspace& workspace, BazelCommand command);

// Why the command failed, and the cure, by the events that it has left.
Error failure_of_build(const Workspace& workspace, const BazelCommand& command,
                       const BazelEnd& end);

// Writes the answer of an `aquery` with the command's options, which keeps Bazel's analysis.
void write_actions(const Runner& runner, BazelCommand command, const Strings& arguments,
                   const fs::path& file);

// The same answer as a text, which passes through `scratch_file`. A dry run gets none.
std::string query_actions(const Runner& runner, BazelCommand command, const Strings& arguments,
                          const fs::path& scratch_file);

}  // namespace jaxstack
