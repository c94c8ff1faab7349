#pragma once

#include <map>
#include <string>

#include "workspace/recipe.h"
#include "workspace/setting_values.h"

namespace jaxstack {

// The user's settings after every layer; docs/settings.md describes each.
struct Settings {
  std::string profile;
  bool profile_from_flag = false;
  std::string python_executable;
  fs::path venv;
  std::string installer;
  std::string bazel;
  bool check_bazel_version = true;
  Strings startup_options;
  Strings bazel_options;
  std::int64_t jobs = 0;
  std::map<std::string, fs::path> source_paths;  // Empty where Bazel's own copy is built.
  Profiles profiles;

  SettingValues values;  // The same by key, with origins.
};

// The layers that give values, before the recipe says which sources there are.
class SettingLayers {
 public:
  SettingLayers(const fs::path& root, SettingValues flags);

  // A built-in recipe's name, or a path.
  std::string stack() const;
  Settings resolve(const Recipe& recipe) const;

 private:
  Setting lookup(const std::string& key, const std::string& otherwise) const;

  fs::path root_;
  SettingValues flags_;
  SettingValues workspace_;
  SettingValues user_;
};

}  // namespace jaxstack
