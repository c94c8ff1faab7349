#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bazel/artifacts.h"
#include "bazel/overrides.h"
#include "workspace/facts.h"

namespace jaxstack {

// What the recipe and the settings ask of one wheel's build.
struct Choices {
  Variant variant;
  Configuration configuration;
  Additions additions;  // Expanded, with the unconditional parts and the user's options too.
  std::vector<Override> overrides = {};
  std::vector<TypedOverride> typed_overrides = {};
  DependencySystems systems = {};
  bool is_second_group =
      false;  // Whether another group's wheels come first in its Bazel workspace.
  bool writes_lock_file = false;  // Whether Bazel would update MODULE.bazel.lock.
  bool uses_cache = false;        // Whether Bazel has a disk cache or a remote one.
  bool is_cold = false;           // Whether its output base is empty. Known just before a build.
};

// How to call Bazel for one wheel, or for any other target with that wheel's options.
struct BuildSpec {
  const WheelRecipe* wheel = nullptr;
  Choices choices;
  BazelCommand bazel = {};  // Without a verb or a target.
  bool has_own_server = false;
  Strings test_options = {};  // What a build must repeat of the last test, to keep its analysis.

  std::string target = {};                    // The wheel's.
  std::optional<Strings> run_arguments = {};  // Present if that is a program that packs.
  fs::path output = {};                       // Where such a program leaves the wheel.
  Stamps stamps = {};
  // Set where Bazel's command is unknown: build.py itself, which makes the whole wheel.
  std::optional<Command> plain = {};
  bool is_unasked = false;  // Plain only because a dry run may not ask build.py.

  // A call that shares every object with the wheel's build.
  BazelCommand command(const std::string& verb, const Strings& targets) const;
  // The call that makes the whole wheel.
  BazelCommand packing_command() const;
};

// Turns the recipe and the settings into commands.
class Planner {
 public:
  Planner(const Workspace& workspace, Facts& facts, Variant variant)
      : workspace_(workspace), facts_(facts), variant_(std::move(variant)) {}

  // Starts no process of its own, so that `status` can afford it.
  Choices choose(const WheelRecipe& wheel) const;
  // Asks build.py, but not Bazel.
  BuildSpec plan(const Runner& runner, const WheelRecipe& wheel, const fs::path& bazel) const;

 private:
  bool holds(const Conditional& conditional, const WheelRecipe& wheel) const;
  Additions from_recipe(const WheelRecipe& wheel) const;
  bool is_second_group(const WheelRecipe& wheel) const;
  void adapt_to_rc_files(const WheelRecipe& wheel, Choices& choices) const;
  void ask_checkout(const Runner& runner, BuildSpec& spec) const;

  const Workspace& workspace_;
  Facts& facts_;
  Variant variant_;
};

// The profile and the debug paths that the settings give.
Variant variant_of(const Settings& settings);

}  // namespace jaxstack
