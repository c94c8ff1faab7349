#include "workspace/settings.h"

#include "util/process.h"

namespace jaxstack {
namespace {

fs::path user_settings_path() {
  const std::string home = environment_variable("XDG_CONFIG_HOME");
  return resolve_path("/", home.empty() ? "~/.config" : home) / "jaxstack/config.toml";
}

// The NAME of each key of the form "group.NAME.x".
std::map<std::string, std::string> names_in(const SettingValues& values, const std::string& group) {
  std::map<std::string, std::string> origins;
  for (const auto& [key, setting] : values) {
    if (key.starts_with(group + ".")) origins.emplace(split(key, ".")[1], setting.origin);
  }
  return origins;
}

template <typename T>
const T& get(const SettingValues& values, const std::string& key) {
  return std::get<T>(values.at(key).value);
}

Settings typed(const SettingValues& values) {
  Settings settings;
  settings.profile = get<std::string>(values, "profile");
  settings.python_executable = get<std::string>(values, "python.executable");
  settings.venv = get<std::string>(values, "python.venv");
  settings.installer = get<std::string>(values, "python.installer");
  settings.bazel = get<std::string>(values, "bazel.path");
  settings.check_bazel_version = get<bool>(values, "bazel.check_version");
  settings.startup_options = get<Strings>(values, "bazel.startup_options");
  settings.bazel_options = get<Strings>(values, "bazel.options");
  settings.jobs = get<std::int64_t>(values, "bazel.jobs");
  for (const std::string& name : keys_of(names_in(values, "sources"))) {
    settings.source_paths[name] = get<std::string>(values, "sources." + name + ".path");
  }
  settings.values = values;
  return settings;
}

}  // namespace

SettingLayers::SettingLayers(const fs::path& root, SettingValues flags)
    : root_(root),
      flags_(std::move(flags)),
      workspace_(read_settings_file(root / "jaxstack.toml")),
      user_(read_settings_file(user_settings_path())) {}

Setting SettingLayers::lookup(const std::string& key, const std::string& otherwise) const {
  if (flags_.contains(key)) return flags_.at(key);
  const std::string variable = variable_for(key);
  if (const std::string text = environment_variable(variable); !text.empty()) {
    return parse_setting(key, text, variable, fs::current_path());
  }
  if (workspace_.contains(key)) return workspace_.at(key);
  if (user_.contains(key)) return user_.at(key);
  return parse_setting(key, otherwise, "default", root_);
}

std::string SettingLayers::stack() const {
  return std::get<std::string>(lookup("stack", "stack.toml").value);
}

Settings SettingLayers::resolve(const Recipe& recipe) const {
  const Strings sources = recipe.source_names();
  // The user's own file serves several stacks, so it may name sources that this one lacks.
  for (const SettingValues* layer : {&flags_, &workspace_}) {
    for (const auto& [name, origin] : names_in(*layer, "sources")) {
      if (contains(sources, name)) continue;
      throw usage_error(fmt::format("{}: the recipe has no source `{}`", origin, name),
                        sources.empty()
                            ? "remove that setting"
                            : fmt::format("did you mean `{}`?", nearest(name, sources)));
    }
  }
  Strings own_profiles;
  for (const SettingValues* layer : {&flags_, &workspace_, &user_}) {
    append(own_profiles, keys_of(names_in(*layer, "profiles")));
  }

  SettingValues values;
  for (const SettingSpec& spec : setting_specs()) {
    const Strings names = spec.key.starts_with("sources.")    ? sources
                          : spec.key.starts_with("profiles.") ? own_profiles
                                                              : Strings{""};
    for (const std::string& name : names) {
      const std::string key = replace_all(std::string(spec.key), "*", name);
      values[key] = lookup(key, std::string(spec.otherwise));
    }
  }

  Settings settings = typed(values);
  settings.profile_from_flag = flags_.contains("profile");
  settings.profiles = recipe.profiles;
  for (const std::string& name : own_profiles) {
    settings.profiles[name].options = get<Strings>(values, "profiles." + name + ".options");
  }
  if (!settings.profiles.contains(settings.profile)) {
    const Strings known = keys_of(settings.profiles);
    throw usage_error(
        fmt::format("{}: there is no profile `{}`", values.at("profile").origin, settings.profile),
        fmt::format("did you mean `{}`? The profiles are: {}", nearest(settings.profile, known),
                    join(known, ", ")));
  }
  if (settings.venv.empty()) {
    throw usage_error(values.at("python.venv").origin + ": `python.venv` is empty",
                      "name a folder");
  }
  return settings;
}

}  // namespace jaxstack
