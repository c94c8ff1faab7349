#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "util/error.h"
#include "util/text.h"

namespace jaxstack {

// How a call of Bazel ended, as seen from outside.
struct BazelEnd {
  int status = 0;
  bool kernel_killed = false;  // Whether any process of this machine was killed for memory.
  std::string messages = {};   // The end of what its client printed.
};

// What stopped Bazel, by its own account.
struct BuildFailure {
  enum class Kind : std::uint8_t {
    unknown,
    interrupted,
    command_line,
    full_disk,
    java_heap,
    no_memory,  // The kernel killed a process, or refused it memory.
    killed,     // By something else.
    process_limit,
    server_crash,
    remote_service,
    checksum,
    patch,
    fetch,
    analysis,
    compile,
    link,
    action  // One that neither compiles nor links.
  };

  Kind kind = Kind::unknown;
  int status = 0;
  std::string reason = {};      // The one line that says most.
  std::string errors = {};      // All from Bazel's first error on, without colours.
  std::string repository = {};  // That of the fetch or the action, by Bazel's name; "" is the main.
  std::string step = {};        // "Compiling a.cc [for tool]"; empty if no action failed.
  std::string file = {};        // The one that `reason` names, from the execution root.

  // `events` is what --build_event_json_file holds, which may be cut short or empty.
  static BuildFailure read(const BazelEnd& end, std::string_view events);

  // The first line of `errors` that has one of these; "" if none has. The lines of source that a
  // compiler quotes do not count.
  std::string line_with(const Strings& phrases) const;
};

}  // namespace jaxstack
