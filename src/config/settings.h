#pragma once

#include <map>
#include <string>

#include "config/host_or_container.h"
#include "config/recipe.h"
#include "config/setting_values.h"
#include "host/gpu_vendor.h"
#include "util/secrets.h"

namespace jaxstack {

struct SourceSettings {
  fs::path path;  // Empty where Bazel's own copy is built.
  std::string url;
  std::string ref;
  Strings skip_patches;
};

struct ContainerSettings {
  std::string engine;
  std::string image;
  std::string builder_image;
  std::string base_image;
  std::string rocm_version;
  Strings options;
  Strings build_options;
};

struct HotSettings {
  bool enabled = false;
  bool optimize = true;
  bool debug = false;
  Strings debug_files;
  std::int64_t max_files = 0;
  std::int64_t header_megabytes = 0;
};

struct PrebuiltSettings {
  Strings wheels;  // Requirements and wheel files.
  std::string commit;
  fs::path compile_commands;

  // Whether the workspace starts from published wheels, and not from a build.
  bool is_on() const { return !wheels.empty(); }
  bool needs_no_bazel() const { return is_on() && !compile_commands.empty(); }
};

// The user's settings after every layer; docs/settings.md describes each. Those that can be
// detected are read through Facts.
struct Settings {
  std::string backend;
  std::string profile;
  bool profile_from_flag = false;
  Profiles profiles;
  std::string python_executable;
  fs::path venv;
  std::string installer;
  bool editable = true;
  std::string bazel;
  bool check_bazel_version = true;
  Strings startup_options;
  Strings bazel_options;
  std::map<std::string, Strings> group_options;
  std::int64_t jobs = 0;
  std::int64_t slow_seconds = 0;
  std::string remote_cache;
  std::string remote_executor;
  Strings build_py_arguments;
  std::string cpu_features;  // May be "auto", which Facts settles.
  std::string cuda_version;
  Strings debug_paths;
  bool prefix_map = false;
  std::string debugger;
  std::map<std::string, SourceSettings> sources;
  std::int64_t saved_megabytes = 0;
  HotSettings hot;
  PrebuiltSettings prebuilt;
  Variables bazel_env;
  ContainerSettings container;

  SettingValues values;  // All of them by key, with origins.
  // What they were made from, beside the files.
  SettingValues flags;
  Inherited variables = Inherited(Variables());
  HostOrContainer place;

  // Whose GPUs the backend is for; null for the CPU.
  const GpuVendor* gpu_vendor() const { return vendor_of_backend(backend); }
  bool builds_for(const GpuVendor& vendor) const { return vendor.has_backend(backend); }
};

// The secrets in one setting's value, in order.
std::vector<Secret> secrets_of(const std::string& key, const Setting& setting);

// Where detected values are kept.
inline fs::path detected_settings_path(const fs::path& state) { return state / "detected.toml"; }

// The layers that give values, before the recipe says which sources there are.
class SettingLayers {
 public:
  SettingLayers(const fs::path& root, SettingValues flags,
                Inherited variables = Inherited::of_process());

  // A built-in recipe's name, or a path; "" if none is set.
  std::string stack() const;
  // Whether `prebuilt.wheels` or `prebuilt.compile_commands` is set.
  bool mention_prebuilt() const;
  Settings resolve(const Recipe& recipe, const std::string& stack) const;

 private:
  Setting lookup(const std::string& key, const std::string& otherwise) const;
  void check_source_names(const Strings& known) const;
  void add_sources(const Recipe& recipe, SettingValues& values) const;
  Profiles add_profiles(const Recipe& recipe, SettingValues& values) const;

  fs::path root_;
  SettingValues flags_;
  Inherited variables_;
  HostOrContainer place_;
  SettingValues workspace_;
  SettingValues user_;
  SettingValues detected_;
};

}  // namespace jaxstack
