#pragma once

#include <string>
#include <vector>

#include "workspace/workspace.h"

namespace jaxstack {

// Something that would stop Bazel from building a source at its pin.
struct PinObstacle {
  std::string kind;  // "fetch", "checksum", "prefix" or "patch".
  std::string problem;
  std::string cure;
};

struct PinTrial {
  std::vector<PinObstacle> obstacles;
  std::string untried = {};  // Why the pin could not be tried; empty if it was.
};

// Does what Bazel would do with the live pin, in a scratch folder: fetches it, checks it, and
// applies every listed patch. A pin that has passed is not tried again until it or a patch changes.
PinTrial try_pin(const Runner& runner, const Workspace& workspace, const SourceRecipe& source);

}  // namespace jaxstack
