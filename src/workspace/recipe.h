#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "util/process.h"

namespace jaxstack {

inline constexpr int kRecipeVersion = 1;

struct Profile {
  Strings options;
};

using Profiles = std::map<std::string, Profile>;

struct SourceRecipe {
  std::string name;
  std::string repository;  // The Bazel repository that a checkout replaces.
  Strings ignore;
};

struct WheelRecipe {
  std::string name;
  std::string distribution;  // A pattern for the normalized name.
  std::string target;
  std::optional<Strings> run_arguments;  // Present if the target is a program that packs.
  Strings payload;                       // Patterns for paths in the wheel.
  bool is_default = true;
};

// How one kind of stack is built; docs/recipes.md describes the file.
struct Recipe {
  std::string name;
  Strings ignore;
  Strings requirements;
  std::string bazel_workspace;
  Strings bazel_options;
  std::vector<SourceRecipe> sources;
  std::vector<WheelRecipe> wheels;
  Profiles profiles;  // With the built-in ones.

  static Recipe parse(std::string_view text, const std::string& file_name);

  Strings source_names() const;
  // The named wheels in the recipe's order, or without names the default ones.
  std::vector<const WheelRecipe*> select(const Strings& names) const;
  // Whether one of the wheels is this distribution.
  bool builds(const std::string& normalized_name) const;
};

}  // namespace jaxstack
