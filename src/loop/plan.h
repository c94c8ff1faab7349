#pragma once

#include <string>
#include <vector>

#include "loop/receipt.h"
#include "tools/bazel.h"
#include "tools/python.h"
#include "workspace/placeholders.h"

namespace jaxstack {

// How one wheel is built.
struct WheelPlan {
  const WheelRecipe* wheel = nullptr;
  Configuration configuration;
  BazelCommand command;  // Makes the whole wheel.
  fs::path output;       // Where a packing program leaves it.
};

// Turns the recipe and the settings into commands.
class Planner {
 public:
  Planner(const Workspace& workspace, Python python, std::string profile)
      : workspace_(workspace), python_(std::move(python)), profile_(std::move(profile)) {}

  // Starts no process, so that `status` can afford it.
  Configuration configuration(const WheelRecipe& wheel) const;
  WheelPlan plan(const WheelRecipe& wheel, const fs::path& bazel) const;
  Strings requirements() const;

 private:
  PlaceholderLookup placeholders(const fs::path& output = {}) const;
  Strings override_options() const;
  Strings profile_options() const;

  const Workspace& workspace_;
  Python python_;
  std::string profile_;
};

}  // namespace jaxstack
