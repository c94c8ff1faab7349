#pragma once

#include <string>

#include "process/runner.h"

namespace jaxstack {

// What came up when JAX was really started, in a child.
struct JaxBackend {
  std::string name;  // "cpu" or a GPU vendor's backend; empty if none did.
  Strings devices;
  std::string error;            // Why JAX did not start or compute, a crash included.
  Strings messages;             // What it only logged.
  Strings files = {};           // Those that its errors passed through, the innermost first.
  Strings broken_kernels = {};  // Why modules of a plugin do not import.
  std::string unfinished = {};  // Why there is no full answer within $JAXSTACK_BACKEND_SECONDS.

  static JaxBackend start(const fs::path& python, Variables env = {});
};

}  // namespace jaxstack
