#pragma once

#include <optional>
#include <string>

#include "workspace/workspace.h"

namespace jaxstack {

// What the environment of a step holds, by normalized name. A checkout that is imported in place is
// in neither map.
struct StepPackages {
  std::map<std::string, std::string> published;  // The versions of what came from an index.
  std::map<std::string, std::string> built;

  // "" if there is no such package.
  std::string version_of(const std::string& name) const {
    return built.contains(name)       ? built.at(name)
           : published.contains(name) ? published.at(name)
                                      : "";
  }
};

// The Python environment of a bisection's steps.
//
// An installer keeps whatever meets a requirement, and removes nothing that is no longer asked for,
// so an environment that is only updated depends on the steps before. This one is kept from one
// step to the next only if a new one would be made from the same requirements, and nothing else has
// written to it. Otherwise it is removed, and the step's refresh makes it anew.
class StepEnvironment {
 public:
  explicit StepEnvironment(fs::path prefix) : prefix_(std::move(prefix)) {}

  // Before the refresh. `extras` are the requirements that `finish` will install.
  void begin(const Workspace& step, const Strings& wheels, const Strings& extras);
  // After it. What the built wheels require is known only now; if that has changed, this removes
  // the environment and returns true, and the refresh must be repeated.
  bool discard_if_wheels_need_others(const Runner& runner, const Workspace& step);
  // Installs the extras, and notes what the environment then holds.
  void finish(const Runner& runner, const Workspace& step);

 private:
  fs::path prefix_;
  Strings extras_;
  std::string asked_;
  std::optional<Strings> wheels_need_;  // Empty while the environment is new.
  std::string contents_;
};

StepPackages read_step_packages(const Runner& runner, const Workspace& step);

// Whether a release has taken the place of the checkout that should be imported.
bool has_lost_editable(const Runner& runner, const Workspace& step);

}  // namespace jaxstack
