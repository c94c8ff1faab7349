#pragma once

#include <optional>
#include <string>
#include <vector>

#include "loop/inspect.h"

namespace jaxstack {

struct WheelStatus {
  const WheelRecipe* wheel = nullptr;
  State state = State::current;
  Strings reasons;
  // The files that differ from what was built, by source.
  std::map<std::string, Strings> changed;
  std::optional<Receipt> receipt;
};

// The default wheels and any other that has a receipt. Runs no Bazel and changes nothing, so a
// changed source counts as stale until `refresh` has asked Bazel.
std::vector<WheelStatus> read_status(const Runner& runner, const Workspace& workspace);

}  // namespace jaxstack
