#pragma once

#include <string>
#include <string_view>

#include "process/runner.h"

namespace jaxstack {

// Where the paths in Bazel's and the compilers' messages start.
struct MessageRoots {
  fs::path workspace;
  fs::path output_base;  // Empty if unknown.
  fs::path current_folder;
};

// The text with each `FILE:LINE` as an editor in the current folder would open it, so that
// "external/xla+/xla/a.cc:7" leads into the checkout of XLA.
std::string with_real_locations(std::string_view text, const MessageRoots& roots);

// Runs Bazel and relays its messages: all of them on a terminal, with thinned progress in a log,
// and under -q only after a failure. `said` gets the end of them.
int run_relayed(const Runner& runner, Command command, const MessageRoots& roots,
                std::string& said);

}  // namespace jaxstack
