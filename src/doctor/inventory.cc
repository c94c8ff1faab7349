#include "doctor/inventory.h"

#include <regex>

#include "tools/python.h"

namespace jaxstack {
namespace {

// JAX compares what version.py says, which an editable install may have changed since.
Package describe_package(const std::string& module, const fs::path& folder,
                         const std::string& installed) {
  std::string version = python_constant(folder / "version.py", "_release_version");
  if (version.empty()) version = python_constant(folder / "version.py", "_version");
  if (version.empty() || version_numbers(version) == version_numbers(installed)) {
    version = installed.empty() ? version : installed;
  }
  return {module, folder, version};
}

void add_distributions(const fs::path& site, Inventory& inventory) {
  for (const fs::path& info : list_directory(site)) {
    // pip leaves `~ame` behind when it is interrupted.
    if (!matches_any({"*.dist-info", "*.egg-info", "!~*"}, info.filename())) continue;
    const InstalledDistribution found(info);
    const InstalledDistribution& first =
        inventory.distributions.try_emplace(found.name(), found).first->second;
    if (first.site() == found.site() && first.version() != found.version())
      inventory.other_versions[found.name()].push_back(found.version());
  }
}

}  // namespace

std::string Package::describe() const {
  return fmt::format("{} {} in {}", module, version, folder.string());
}

std::string PluginPackage::distribution() const {
  return fmt::format("jax-{}{}-{}", vendor.backend, generation, is_pjrt ? "pjrt" : "plugin");
}

std::vector<fs::path> PluginPackage::libraries() const {
  return glob_paths(escape_pattern(folder) + "/*.so");
}

Inventory Inventory::of(const fs::path& python) {
  const ScriptResult result = run_python_script(python, "inventory.py", {"imports"});
  if (result.answer.is_null()) {
    throw Error(fmt::format("{} does not run as Python 3.8 or later: {}", python.string(),
                            result.failure()),
                "mend that Python, or name another with --python");
  }
  const Json& answer = result.answer;
  Inventory found;
  found.python = python;
  found.program = answer.at("program").get<std::string>();
  found.include = answer.at("include").get<std::string>();
  answer.at("version").get_to(found.python_version);
  answer.at("prefixes").get_to(found.prefixes);
  answer.at("sites").get_to(found.sites);
  answer.at("library_path").get_to(found.library_path);
  answer.at("preload").get_to(found.preload);
  answer.at("origins").get_to(found.origins);
  answer.at("extensions").get_to(found.extensions);
  answer.at("abi").get_to(found.abi);
  answer.at("architecture").get_to(found.architecture);
  answer.at("libc").get_to(found.libc);
  for (const std::string& site : found.sites) add_distributions(site, found);
  const auto installed = [&](const std::string& name) {
    return found.distributions.contains(name) ? found.distributions.at(name).version() : "";
  };
  static const std::regex plugin_name(R"((?:jax_plugins\.xla|jax)_([a-z]+)(\d+)(_plugin)?)");
  for (const auto& [module, folder] :
       answer.at("packages").get<std::map<std::string, std::string>>()) {
    if (module == "jax") found.jax = describe_package(module, folder, installed(module));
    if (module == "jaxlib") found.jaxlib = describe_package(module, folder, installed(module));
    std::smatch parts;
    if (!std::regex_match(module, parts, plugin_name)) continue;
    const GpuVendor* vendor = vendor_of_backend(parts.str(1));
    if (vendor == nullptr) continue;
    PluginPackage plugin = {{}, *vendor, parts.str(2), !parts[3].matched};
    static_cast<Package&>(plugin) =
        describe_package(module, folder, installed(plugin.distribution()));
    found.plugins.push_back(plugin);
  }
  return found;
}

std::map<std::string, Package> Inventory::packages() const {
  std::map<std::string, Package> all;
  if (jax) all["jax"] = *jax;
  if (jaxlib) all["jaxlib"] = *jaxlib;
  for (const PluginPackage& plugin : plugins)
    all[plugin.distribution()] = static_cast<const Package&>(plugin);
  return all;
}

std::vector<GpuVendor> Inventory::vendors() const {
  std::vector<GpuVendor> found;
  for (const PluginPackage& plugin : plugins) {
    if (std::find(found.begin(), found.end(), plugin.vendor) == found.end())
      found.push_back(plugin.vendor);
  }
  return found;
}

Strings Inventory::backends() const {
  Strings names;
  for (const GpuVendor& vendor : vendors()) names.emplace_back(vendor.backend);
  return names;
}

bool Inventory::has_wrong_jaxlib() const {
  if (!jax || !jaxlib || jax->version.empty()) return false;
  const std::vector<int> found = version_numbers(jaxlib->version);
  const std::string minimum =
      python_constant(jax->folder / "version.py", "_minimum_jaxlib_version");
  return !found.empty() &&
         (found < version_numbers(minimum) || found > version_numbers(jax->version));
}

std::string Inventory::wanted_release() const {
  if (jaxlib && !has_wrong_jaxlib()) return release_of(jaxlib->version);
  if (jax) return release_of(jax->version);
  return plugins.empty() ? "" : release_of(plugins[0].version);
}

const InstalledDistribution* Inventory::owner_of(const fs::path& file) const {
  for (const auto& [name, distribution] : distributions) {
    const std::string path = relative_inside(file.lexically_normal(), distribution.site());
    if (path.starts_with('/')) continue;
    const Record& record = distribution.record();
    const auto is_it = [&](const RecordEntry& entry) { return entry.path == path; };
    if (std::any_of(record.begin(), record.end(), is_it)) return &distribution;
  }
  return nullptr;
}

std::string release_of(const std::string& version) { return dotted(version_numbers(version)); }

std::string python_constant(const fs::path& file, const std::string& name) {
  for (const std::string& line : read_lines(file)) {
    const Strings parts = split(line, "\"'");
    const Strings words = split(line, " \t:=");
    if (line.starts_with(name) && words[0] == name && parts.size() > 1) return parts[1];
  }
  return "";
}

}  // namespace jaxstack
