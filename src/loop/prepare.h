#pragma once

#include <vector>

#include "bazel/build_spec.h"
#include "bazel/find_bazel.h"
#include "install/environment.h"

namespace jaxstack {

using Wheels = std::vector<const WheelRecipe*>;

// Throws unless the recipe says how the wheel is built.
void require_target(const WheelRecipe& wheel);

// The steps that make a workspace ready to build. The caller holds the workspace's lock.
class Preparation {
 public:
  // Makes the environment if it is missing.
  Preparation(const Runner& runner, const Workspace& workspace);
  Preparation(const Preparation&) = delete;
  Preparation& operator=(const Preparation&) = delete;

  const Python& python() const { return python_; }
  Facts& facts() { return facts_; }

  // Refuses, before anything long starts, what is sure to fail.
  void check(const Wheels& wheels) const;
  // Clones and installs what is missing. With `again`, also asks the installer about requirements
  // that were installed before.
  void set_up(bool again);
  // Keeps what has been detected so far.
  void keep_detected();
  // Starts no Bazel.
  std::vector<BuildSpec> specs(const Wheels& wheels) const;
  // The same, ready to be built. Says which setting is about to recompile everything.
  std::vector<BuildSpec> specs_to_build(const Wheels& wheels);

 private:
  const Runner& runner_;
  const Workspace& workspace_;
  Python python_;
  Facts facts_;
  Planner planner_;
  SettingValues kept_;
};

}  // namespace jaxstack
