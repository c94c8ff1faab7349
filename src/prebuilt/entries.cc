#include "prebuilt/entries.h"

#include "host/rocm.h"
#include "util/shell.h"
#include "wheel/version.h"
#include "wheel/wheel_file.h"
#include "workspace/facts.h"

namespace jaxstack {

PublishedEntries PublishedEntries::of(const Workspace& workspace) {
  const Strings& items = workspace.settings.prebuilt.wheels;
  const auto wrong = [&](const std::string& problem, const std::string& hint) {
    return usage_error(fmt::format("{}: `prebuilt.wheels` {}",
                                   workspace.settings.values.at("prebuilt.wheels").origin, problem),
                       hint);
  };
  PublishedEntries entries;
  for (const std::string& item : items) {
    if (item.starts_with('-'))
      throw wrong("cannot hold the option " + item, "give it in the installer's own settings");
    if (!workspace.recipe.builds(distribution_named_by(item))) entries.others.push_back(item);
  }
  Strings wanted;
  for (const WheelRecipe& wheel : workspace.recipe.wheels) {
    wanted.push_back(wheel.distribution);
    for (const std::string& item : items) {
      if (!matches_any({wheel.distribution}, distribution_named_by(item))) continue;
      if (entries.has(wheel))
        throw wrong(fmt::format("names the wheel `{}` twice", wheel.name), "keep one of them");
      entries.wheels.push_back({&wheel, item});
    }
  }
  if (entries.wheels.empty())
    throw wrong("names none of the recipe's wheels",
                "add a requirement or a wheel file of " + join(wanted, " or "));
  return entries;
}

bool PublishedEntries::has(const WheelRecipe& wheel) const {
  return std::any_of(wheels.begin(), wheels.end(),
                     [&](const PublishedEntry& entry) { return entry.recipe == &wheel; });
}

std::string entry_signature(const Workspace& workspace, const std::string& entry) {
  return is_wheel_path(entry) ? relative_inside(entry, workspace.root) + " " + file_signature(entry)
                              : entry;
}

Configuration prebuilt_configuration(const Workspace& workspace, const Python& python) {
  const Settings& settings = workspace.settings;
  Configuration configuration;
  auto& values = configuration.values;
  Strings entries;
  for (const std::string& entry : settings.prebuilt.wheels)
    entries.push_back(entry_signature(workspace, entry));
  values["prebuilt.wheels"] = shell_join(entries);
  values["prebuilt.commit"] = settings.prebuilt.commit;
  values[Configuration::kPythonVersion] = python.version;
  values[Configuration::kProfile] = settings.profile;
  for (const WheelRecipe& wheel : workspace.recipe.wheels)
    values[Configuration::kRecipe] += shell_join(wheel.payload) + "\n";
  for (const auto& [name, source] : settings.sources) {
    if (!source.path.empty()) values["sources." + name + ".path"] = source.path;
  }
  if (const fs::path& database = settings.prebuilt.compile_commands; !database.empty()) {
    values["prebuilt.compile_commands"] =
        relative_inside(database, workspace.root) + " " + file_signature(database);
  } else {
    for (const char* key :
         {"bazel.options", "bazel.plugin_options", "bazel.jaxlib_options", "build_py.arguments"})
      values[key] = shell_join(value_of<Strings>(settings.values, key));
  }
  std::erase_if(values, [](const auto& entry) { return entry.second.empty(); });
  return configuration;
}

std::string release_version(const std::string& typed) {
  std::string version = release_named(typed);
  if (version.empty())
    throw usage_error(fmt::format("--prebuilt cannot be `{}`", typed),
                      "give a version, such as 0.11.0 or 0.11.1.dev20260801");
  return version;
}

Strings release_requirements(const Workspace& workspace, const std::string& version) {
  const Settings& settings = workspace.settings;
  const PrebuiltRecipe& prebuilt = workspace.recipe.prebuilt;
  if (!prebuilt.wheels.contains(settings.backend)) {
    throw usage_error(
        fmt::format("the recipe does not say which wheels make a release for {}", settings.backend),
        "name them with `jaxstack config --set prebuilt.wheels=LIST`");
  }
  Facts facts(workspace, {});
  return expand_all(prebuilt.wheels.at(settings.backend), [&](const std::string& name) {
    if (name == "version") return version;
    if (name == "release")
      return version.substr(0, std::min(version.find(".post"), version.find('+')));
    // The ROCm of this machine need not be one that the release was made for.
    const std::string& rocm = settings.container.rocm_version;
    const std::string value = name != "rocm_namespace" ? facts.get(name)
                              : rocm.empty()           ? ""
                                                       : rocm_namespace(rocm);
    return value.empty() && prebuilt.defaults.contains(name) ? prebuilt.defaults.at(name) : value;
  });
}

}  // namespace jaxstack
