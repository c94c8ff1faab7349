#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "workspace/workspace.h"

namespace jaxstack {

enum class Goal : std::uint8_t {
  refresh,  // Bring the environment up to date with the least work.
  full,     // Pack and install the whole wheels.
  install,  // The same, but a wheel in dist/ that has the same inputs is not packed again.
  build,    // Only put the wheels into dist/.
};

enum class Action : std::uint8_t { unchanged, patched, installed, built };

std::string_view name_of(Action action);

struct WheelOutcome {
  std::string wheel;
  Action action = Action::unchanged;
  std::string reason = {};  // Why the whole wheel was needed.
  Strings libraries = {};   // Those replaced, from site-packages.
  fs::path file = {};       // The wheel, if one was used.
};

struct RefreshReport {
  std::vector<WheelOutcome> wheels;
  std::map<std::string, double> seconds;  // By phase.
};

// The edit loop. The environment is not touched until everything has been built.
RefreshReport refresh(const Runner& runner, const Workspace& workspace, const Strings& wheels,
                      Goal goal);

}  // namespace jaxstack
