#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/recipe.h"
#include "config/settings.h"
#include "util/json.h"
#include "util/lock.h"

namespace jaxstack {

// A folder with jaxstack.toml, and the whole configuration of a command in it. It never changes:
// other settings make another one.
struct Workspace {
  const fs::path root;
  const Recipe recipe;
  const Settings settings;

  // The nearest one at or above `start`. A stack.toml alone, or a checkout of a built-in
  // stack, also makes one.
  static Workspace find(const fs::path& start, const SettingValues& flags = {},
                        const Inherited& variables = Inherited::of_process());
  // The same one, with these flags over its own.
  Workspace with(SettingValues flags) const;
  static std::optional<fs::path> find_root(const fs::path& start);

  fs::path settings_file() const { return root / "jaxstack.toml"; }
  fs::path state() const { return settings.place.state(root); }
  // For files that hold secrets while a command runs. Taking the lock empties it.
  fs::path private_folder() const { return state() / "private"; }
  fs::path dist() const { return (settings.place.is_release() ? state() : root) / "dist"; }
  fs::path wheelhouse() const { return root / "wheelhouse"; }
  fs::path bazel_workspace() const { return resolve_path(root, recipe.bazel_workspace); }

  // Empty if the wheel is built in a source that has no checkout.
  fs::path bazel_workspace(const WheelRecipe& wheel) const;

  // Taken by everything that changes the workspace or its environment. A dry run takes none.
  std::optional<FileLock> lock(const Runner& runner) const;
  // Answers that are slow to get. Keeping new ones needs the lock, and a dry run keeps none.
  AnswerCache cache(const Runner& runner) const {
    return {state() / "cache", runner.obtain(false, [] { return true; })};
  }
  AnswerCache read_only_cache() const { return {state() / "cache", false}; }

  // Keeps what has been detected, so that another terminal builds the same. Needs the lock.
  void keep_detected(const Runner& runner, const SettingValues& values) const;
  // Keeps a copy of a file of the user's that is about to be replaced, and returns where.
  fs::path rescue(const File& file, const std::string& sha256, const std::string& name) const;

  // Writes the values into jaxstack.toml, which it creates if need be. The caller holds the lock.
  void store(const Runner& runner, const SettingValues& values) const;
};

// Throws, with the recipe's advice, if the checkout is of a branch that builds no wheels any more.
void refuse_retired(const Workspace& workspace);
void refuse_retired(const fs::path& checkout, const Recipe& recipe);

// Creates the folder with a .gitignore that hides it from git.
void make_ignored_folder(const fs::path& folder);

}  // namespace jaxstack
