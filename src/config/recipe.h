#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "process/runner.h"
#include "util/text.h"

namespace jaxstack {

// Gives the value of a `{name}` in a recipe.
using PlaceholderLookup = std::function<std::string(const std::string& name)>;

// Those that every template may use.
Strings placeholder_names();

// The names in braces. `{{` is a brace, and values are never scanned again.
Strings placeholders_in(const std::string& text);
std::string expand(const std::string& text, const PlaceholderLookup& lookup);

// An item in which a placeholder is empty is left out.
Strings expand_all(const Strings& items, const PlaceholderLookup& lookup);

inline constexpr int kRecipeVersion = 1;

struct Profile {
  Strings options;
  Strings debug_flags;         // For the compiler: on `debug.paths`, or without any everywhere.
  Strings whole_tree_options;  // Only without `debug.paths`.
};

using Profiles = std::map<std::string, Profile>;

struct SourceRecipe {
  std::string name;
  std::string repository;  // The Bazel repository that a checkout replaces; none for tests.
  std::string follows;     // The source whose settings are this one's defaults.
  std::string url;
  std::string ref;
  std::string folder;       // Where a clone goes.
  bool is_default = false;  // Whether that clone is made unasked.
  Strings pin_files;
  Strings ignore;
};

// Where a published wheel says which commit of a source it was built from.
struct CommitRecord {
  std::string file;  // A pattern for its path in the wheel.
  std::string name;  // The variable or key that starts the line.
};

struct WheelRecipe {
  std::string name;
  std::string distribution;  // A pattern for the normalized name.
  std::string group;
  Strings backends;      // Empty: all.
  std::string built_in;  // The source in whose checkout it is built, if not the workspace.
  std::string target;    // Empty if build.py names it, or if the wheel is only ever published.
  std::optional<Strings> run_arguments;  // Present if the target is a program that packs.
  Strings build_py;
  Strings payload;  // Patterns for paths in the wheel.
  bool is_default = true;
  bool records_commits = false;
  bool per_python = true;
  Strings not_for_build_py;  // Those of the user's arguments that its build.py does not take.
  std::map<std::string, CommitRecord> commits;  // By source.
};

// What a [when.NAME] table adds to a wheel's build.
struct Additions {
  Strings build_py;
  Strings startup_options;
  Strings options;
  Strings tools;
  Strings extras;
  Strings warnings;
  std::string same_version_as;
};

struct Conditional {
  std::string group;                       // Empty: every wheel.
  std::map<std::string, Strings> is;       // Patterns, by placeholder.
  std::map<std::string, std::string> has;  // Text, by file in the Bazel workspace.
  std::map<std::string, std::string> lacks;
  Additions additions;
};

// A checkout that is installed with `pip install -e`.
struct EditableRecipe {
  std::string source;
  std::string module;
  Strings inputs;  // The files whose change calls for installing it again.
};

struct SuiteRecipe {
  std::string name;
  std::string source = {};  // Whose checkout it is in, if not the workspace.
  std::string path = "tests";
  std::string skip_list = {};  // These two from the workspace's root.
  std::string multi_gpu_list = {};
};

// What releases and images need. Patterns for files start at the workspace's root.
struct DistRecipe {
  Strings exclude;                 // Libraries that may stay external, besides the GPU vendors'.
  Strings builders;                // Dockerfiles for the builder; the first that exists is used.
  Strings dockerfiles;             // For runtime images.
  std::string registry;            // What goes before the names of the stack's published images.
  std::string keep_tag_with = {};  // A checkout that has this file releases its wheels' own tags.
  Strings from_index = {};         // What the checkout's Dockerfiles may install from an index.
};

// Where one maker publishes a built-in stack's versions.
struct ReleaseLine {
  std::string backend;  // The one that it is for; empty for all the others.
  std::string url;
  std::string prefix;  // What goes before a version in the name of its branch or tag.
  std::map<std::string, std::string> sources;  // URLs by source, cloned at the same name.
};

// Which published wheels make a release.
struct PrebuiltRecipe {
  std::map<std::string, Strings> wheels;        // Requirements, by backend.
  std::map<std::string, std::string> defaults;  // For the placeholders that no setting gives.
};

// How to tell a checkout of a built-in stack that builds no wheels any more.
struct RetiredRecipe {
  Strings markers;                         // In place of the recipe's own.
  std::map<std::string, std::string> has;  // Text in any letter case, by file.
  std::string advice;
};

// How one kind of stack is built; docs/recipes.md describes the file.
struct Recipe {
  std::string name;
  Strings markers;
  std::string url;
  std::vector<ReleaseLine> releases;
  PrebuiltRecipe prebuilt;
  RetiredRecipe retired;
  std::string version_file;
  std::string newest;  // The newest version that the recipe knows; empty if it names none.
  Strings backends;
  Strings ignore;
  Strings requirements;
  Strings released_requirements;
  EditableRecipe editable;
  std::string bazel_workspace;
  Strings bazel_options;
  Strings build_py_arguments;
  Variables env;
  std::vector<SourceRecipe> sources;
  std::vector<WheelRecipe> wheels;
  std::vector<Conditional> conditionals;
  Profiles profiles;  // With the built-in ones.
  std::vector<SuiteRecipe> suites;
  Strings test_requirements;
  DistRecipe dist;
  std::string makefile_path;
  std::string makefile_text;

  // Without `needs_targets`, a wheel need not say how it is built.
  static Recipe parse(std::string_view text, const std::string& file_name,
                      bool needs_targets = true);
  // By name.
  static std::map<std::string, Recipe> built_in();

  // Drops the wheels of other backends.
  void choose_backend(const std::string& backend);

  Strings source_names() const;
  const SourceRecipe& source(const std::string& wanted) const;
  // The named wheels in the recipe's order, or without names the default ones.
  std::vector<const WheelRecipe*> select(const Strings& names) const;
  // Whether one of the wheels is this distribution.
  bool builds(const std::string& normalized_name) const;
};

}  // namespace jaxstack
