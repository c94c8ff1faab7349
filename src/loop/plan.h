#pragma once

#include <optional>
#include <string>
#include <vector>

#include "loop/receipt.h"
#include "tools/bazel.h"
#include "workspace/facts.h"

namespace jaxstack {

// What the recipe and the settings ask of one wheel's build.
struct Choices {
  Configuration configuration;
  Additions additions;  // Expanded, with the unconditional parts and the user's options too.
  std::map<std::string, fs::path> overrides;  // By source.
  std::string output_suffix;                  // Of Bazel's output folder.
};

// How one wheel is built.
struct WheelPlan {
  const WheelRecipe* wheel = nullptr;
  Choices choices;
  BazelCommand command;  // Makes the whole wheel.
  // Set where Bazel's command is unknown: build.py itself, which makes the whole wheel.
  std::optional<Command> plain;
  fs::path output;  // Where a packing program leaves it.
  Inputs stamps;    // What goes into the wheel without Bazel's knowledge.
};

// Turns the recipe and the settings into commands.
class Planner {
 public:
  Planner(const Workspace& workspace, Facts& facts, Variant variant)
      : workspace_(workspace), facts_(facts), variant_(std::move(variant)) {}

  // Starts no process of its own, so that `status` can afford it.
  Choices choose(const WheelRecipe& wheel) const;
  WheelPlan plan(const Runner& runner, const WheelRecipe& wheel, const fs::path& bazel) const;

 private:
  bool holds(const Conditional& conditional, const WheelRecipe& wheel) const;
  Additions from_recipe(const WheelRecipe& wheel) const;
  std::string output_suffix(const WheelRecipe& wheel) const;
  void ask_checkout(const Runner& runner, WheelPlan& plan) const;

  const Workspace& workspace_;
  Facts& facts_;
  Variant variant_;
};

// The profile and the debug paths that the settings give.
Variant variant_of(const Settings& settings);

}  // namespace jaxstack
