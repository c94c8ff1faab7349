#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "hot/hot_build.h"
#include "install/change_set.h"
#include "loop/imports.h"
#include "workspace/workspace.h"

namespace jaxstack {

// What a command of the edit loop is to bring about.
enum class Goal : std::uint8_t {
  refresh,  // Bring the environment up to date with the least work.
  hot,      // The same without Bazel, where the hot path can prove that right.
  full,     // Pack and install the whole wheels.
  install,  // The same, but a wheel in dist/ that has the same inputs is not packed again.
  build,    // Only put the wheels into dist/.
};

// What happened to one wheel.
enum class Action : std::uint8_t { unchanged, patched, installed, built };

// As it is printed.
std::string_view name_of(Action action);

struct WheelOutcome {
  std::string wheel;
  Action action = Action::unchanged;
  Reason reason = {};          // Why the whole wheel was needed.
  Strings replaced = {};       // From site-packages.
  fs::path file = {};          // The wheel, if one was used.
  std::string published = {};  // Its distribution and version, if it was not built here.

  // "jaxlib: up to date".
  std::string describe(const Workspace& workspace) const;
};

struct RefreshReport {
  std::vector<WheelOutcome> wheels;
  std::map<std::string, double> seconds;  // By phase.
  std::optional<HotReport> hot = {};
};

// `hot` if the settings ask for that, and otherwise `refresh`.
inline Goal usual_goal(const Workspace& workspace) {
  return workspace.settings.hot.enabled ? Goal::hot : Goal::refresh;
}

// The edit loop, for the named wheels or else the default ones. The environment is not touched
// until everything has been built. Warns if a program that starts so would import another copy. A
// dry run prints the commands and the changes, and reports nothing.
RefreshReport refresh(const Runner& runner, const Workspace& workspace, const Strings& wheels,
                      Goal goal, const ProgramStarts& starts = usual_starts());

}  // namespace jaxstack
