#include "config/settings.h"

#include "process/runner.h"
#include "util/hints.h"
#include "util/shell.h"

namespace jaxstack {
namespace {

// A container has its own programs, so a path to one of the host's is passed over there.
bool is_of_host(const std::string& key, const Setting& setting) {
  static const Strings keys = {"bazel.path", "compiler.clang", "debug.debugger",
                               "python.executable", "rocm.path"};
  if (!contains(keys, key)) return false;
  const fs::path path = std::get<std::string>(setting.value);
  return path.is_absolute() && file_signature(path).empty();
}

// So that neither side can write into the other's environment or Bazel's outputs.
void keep_apart_from_host(const HostOrContainer& place, const fs::path& root,
                          SettingValues& values) {
  if (Setting& venv = values.at("python.venv"); !venv.origin.is_for_this_command()) {
    venv = {(place.state(root) / "venv").string(), {Origin::Kind::container}};
  }
  Strings& options = std::get<Strings>(values.at("bazel.startup_options").value);
  for (auto option = options.begin(); option != options.end();) {
    const bool moves_outputs =
        option->starts_with("--output_base") || option->starts_with("--output_user_root");
    const bool takes_next = !contains(*option, "=") && option + 1 != options.end();
    option = moves_outputs ? options.erase(option, option + (takes_next ? 2 : 1)) : option + 1;
  }
}

// The NAME of each key of the form "group.NAME.x".
std::map<std::string, Origin> names_in(const SettingValues& values, const std::string& group) {
  std::map<std::string, Origin> origins;
  for (const auto& [key, setting] : values) {
    if (key.starts_with(group + ".")) origins.emplace(split(key, ".")[1], setting.origin);
  }
  return origins;
}

Settings typed(const SettingValues& values) {
  const auto text = [&](const std::string& key) { return value_of<std::string>(values, key); };
  const auto list = [&](const std::string& key) { return value_of<Strings>(values, key); };
  Settings settings;
  settings.backend = text("backend");
  settings.profile = text("profile");
  settings.python_executable = text("python.executable");
  settings.venv = text("python.venv");
  settings.installer = text("python.installer");
  settings.editable = value_of<bool>(values, "python.editable");
  settings.bazel = text("bazel.path");
  settings.check_bazel_version = value_of<bool>(values, "bazel.check_version");
  settings.startup_options = list("bazel.startup_options");
  settings.bazel_options = list("bazel.options");
  settings.group_options = {{"plugin", list("bazel.plugin_options")},
                            {"jaxlib", list("bazel.jaxlib_options")}};
  settings.jobs = value_of<std::int64_t>(values, "bazel.jobs");
  settings.slow_seconds = value_of<std::int64_t>(values, "bazel.slow_seconds");
  settings.remote_cache = text("bazel.remote_cache");
  settings.remote_executor = text("bazel.remote_executor");
  settings.build_py_arguments = list("build_py.arguments");
  settings.cpu_features = text("compiler.cpu_features");

  settings.cuda_version = text("cuda.version");
  settings.debug_paths = list("debug.paths");
  settings.prefix_map = value_of<bool>(values, "debug.prefix_map");
  settings.debugger = text("debug.debugger");
  for (const std::string& name : keys_of(names_in(values, "sources"))) {
    const std::string prefix = "sources." + name + ".";
    settings.sources[name] = {text(prefix + "path"), text(prefix + "url"), text(prefix + "ref"),
                              list(prefix + "skip_patches")};
  }
  for (const std::string& pair : list("bazel.env")) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos || equals == 0) {
      throw usage_error(
          fmt::format("{}: `bazel.env` cannot hold \"{}\"", values.at("bazel.env").origin, pair),
          "write each as NAME=VALUE");
    }
    settings.bazel_env[pair.substr(0, equals)] = pair.substr(equals + 1);
  }
  settings.container = {text("container.engine"),        text("container.image"),
                        text("container.builder_image"), text("container.base_image"),
                        trim(text("rocm.version")),      list("container.options"),
                        list("container.build_options")};
  settings.saved_megabytes = value_of<std::int64_t>(values, "saved.megabytes");
  settings.hot = {value_of<bool>(values, "hot.enabled"),
                  value_of<bool>(values, "hot.optimize"),
                  value_of<bool>(values, "hot.debug"),
                  list("hot.debug_files"),
                  value_of<std::int64_t>(values, "hot.max_files"),
                  value_of<std::int64_t>(values, "hot.header_megabytes")};
  settings.prebuilt = {list("prebuilt.wheels"), trim(text("prebuilt.commit")),
                       text("prebuilt.compile_commands")};
  settings.values = values;
  return settings;
}

void check_choices(const Settings& settings, const Recipe& recipe) {
  const auto origin = [&](const std::string& key) { return settings.values.at(key).origin; };
  if (!settings.profiles.contains(settings.profile)) {
    const Strings known = keys_of(settings.profiles);
    throw usage_error(
        fmt::format("{}: there is no profile `{}`", origin("profile"), settings.profile),
        fmt::format("{}The profiles are: {}", did_you_mean(settings.profile, known),
                    join(known, ", ")));
  }
  if (!contains(recipe.backends, settings.backend)) {
    throw usage_error(
        fmt::format("{}: {} has no backend `{}`", origin("backend"), recipe.name, settings.backend),
        "choose one of: " + join(recipe.backends, ", "));
  }
  if (settings.venv.empty())
    throw usage_error(origin("python.venv").text() + ": `python.venv` is empty", "name a folder");
}

void learn_secret_settings(const fs::path& root, const SettingValues& values) {
  for (const auto& [key, setting] : values) {
    int number = 0;
    for (const Secret& secret : secrets_of(key, setting)) {
      const std::string expression = fmt::format("$(jaxstack -C {} config --secret {}:{})",
                                                 shell_quote(root.string()), key, ++number);
      learn_secret(secret, key, setting.origin.is_for_this_command() ? "" : expression);
    }
  }
}

}  // namespace

std::vector<Secret> secrets_of(const std::string& key, const Setting& setting) {
  if (const auto* text = std::get_if<std::string>(&setting.value)) return find_secrets({*text});
  const auto* list = std::get_if<Strings>(&setting.value);
  if (list == nullptr) return {};
  return key == "bazel.env" ? find_secret_variables(*list) : find_secrets(*list);
}

SettingLayers::SettingLayers(const fs::path& root, SettingValues flags, Inherited variables)
    : root_(root),
      flags_(std::move(flags)),
      variables_(std::move(variables)),
      place_(HostOrContainer::of(variables_)),
      workspace_(read_settings_file(root / "jaxstack.toml")),
      user_(read_settings_file(user_config_folder() / "config.toml")),
      detected_(read_settings_file(detected_settings_path(place_.state(root)))) {}

Setting SettingLayers::lookup(const std::string& key, const std::string& otherwise) const {
  if (flags_.contains(key)) return flags_.at(key);
  const std::string variable = variable_for(key);
  SettingValues given;
  if (const std::string text = variables_.get(variable); !text.empty()) {
    given[key] = parse_setting(key, text, {Origin::Kind::variable, variable}, fs::current_path());
  }
  for (const SettingValues* layer : {&std::as_const(given), &workspace_, &user_}) {
    const auto found = layer->find(key);
    if (found != layer->end() && (place_.is_host() || !is_of_host(key, found->second)))
      return found->second;
  }
  if (detected_.contains(key)) return {detected_.at(key).value, {Origin::Kind::detected}};
  return parse_setting(key, otherwise, {}, root_);
}

std::string SettingLayers::stack() const {
  return std::get<std::string>(lookup("stack", "").value);
}

bool SettingLayers::mention_prebuilt() const {
  return !std::get<Strings>(lookup("prebuilt.wheels", "").value).empty() ||
         !std::get<std::string>(lookup("prebuilt.compile_commands", "").value).empty();
}

void SettingLayers::check_source_names(const Strings& known) const {
  // The user's own file serves several stacks, so it may name sources that this one lacks.
  for (const SettingValues* layer : {&flags_, &workspace_}) {
    for (const auto& [name, origin] : names_in(*layer, "sources")) {
      if (contains(known, name)) continue;
      throw usage_error(fmt::format("{}: the recipe has no source `{}`", origin, name),
                        known.empty() ? "remove that setting"
                                      : fmt::format("{}It has: {}", did_you_mean(name, known),
                                                    join(known, ", ")));
    }
  }
}

void SettingLayers::add_sources(const Recipe& recipe, SettingValues& values) const {
  for (const SourceRecipe& source : recipe.sources) {
    const auto add = [&](const std::string& field, std::string otherwise) {
      const auto leader = values.find(fmt::format("sources.{}.{}", source.follows, field));
      if (otherwise.empty() && leader != values.end())
        otherwise = std::get<std::string>(leader->second.value);
      const std::string key = fmt::format("sources.{}.{}", source.name, field);
      values[key] = lookup(key, otherwise);
    };
    add("path", source.follows == recipe.name ? "." : source.is_default ? source.folder : "");
    add("url", source.url);
    add("ref", source.ref);
    const std::string skipped = "sources." + source.name + ".skip_patches";
    values[skipped] = lookup(skipped, "");
  }
}

Profiles SettingLayers::add_profiles(const Recipe& recipe, SettingValues& values) const {
  Profiles profiles = recipe.profiles;
  for (const SettingValues* layer : {&flags_, &workspace_, &user_}) {
    for (const std::string& name : keys_of(names_in(*layer, "profiles"))) {
      const auto add = [&](const std::string& field) {
        const std::string key = fmt::format("profiles.{}.{}", name, field);
        values[key] = lookup(key, "");
        return value_of<Strings>(values, key);
      };
      profiles[name] = {add("options"), add("debug_flags"), {}};
    }
  }
  return profiles;
}

Settings SettingLayers::resolve(const Recipe& recipe, const std::string& stack) const {
  check_source_names(recipe.source_names());
  SettingValues values;
  for (const SettingSpec& spec : setting_specs()) {
    const std::string key(spec.key);
    if (!contains(key, "*")) values[key] = lookup(key, std::string(spec.otherwise));
  }
  values["stack"] = lookup("stack", stack);
  values["backend"] = lookup("backend", recipe.backends.at(0));
  if (!place_.is_host()) keep_apart_from_host(place_, root_, values);
  add_sources(recipe, values);
  Profiles profiles = add_profiles(recipe, values);

  learn_secret_settings(root_, values);
  Settings settings = typed(values);
  settings.profiles = std::move(profiles);
  settings.flags = flags_;
  settings.variables = variables_;
  settings.place = place_;
  settings.profile_from_flag = flags_.contains("profile");
  check_choices(settings, recipe);
  return settings;
}

}  // namespace jaxstack
