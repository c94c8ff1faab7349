#pragma once

#include <map>
#include <string>

#include "hot/compiler.h"
#include "hot/steps.h"

namespace jaxstack {

// Bazel's link of one library, and the objects that are to stand in for some of its own.
struct LinkJob {
  BuildOutputs outputs;
  LinkStep step;
  ActionCommand action;
  // The commands of the archives that hold a replaced object.
  std::map<std::string, ActionCommand> archives = {};
  std::map<std::string, HotObject> replaced = {};  // By the path of Bazel's.
  fs::path folder = {};  // For what is kept of this library, on the environment's file system.

  // What its objects' compiles have beyond Bazel's flags.
  bool has_lines = false;
  bool is_optimized = true;
  bool merges_constants = false;  // Whether they have -fmerge-all-constants.

  fs::path library() const { return outputs.execution_root / step.output; }
  std::string name() const { return fs::path(step.output).filename(); }
};

}  // namespace jaxstack
