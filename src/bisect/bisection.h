#pragma once

#include <string>

#include "workspace/workspace.h"

namespace jaxstack {

struct BisectRequest {
  std::string good;
  std::string bad;
  Strings argv;
  int repeat = 1;
  double timeout = 0;
  bool restart = false;
};

// Finds the first bad commit, and returns the result as docs/bisect.md describes it; null in a dry
// run. The same request goes on where an interrupted one stopped.
Json bisect(const Runner& runner, const Workspace& workspace, const BisectRequest& request);

}  // namespace jaxstack
