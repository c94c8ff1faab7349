#include "doctor/checks.h"

namespace jaxstack {
namespace {

using Numbers = std::vector<int>;

// "name==1.2", or the name alone if no version is known.
std::string pinned(const std::string& name, const std::string& version) {
  return version.empty() ? name : fmt::format("{}=={}", name, version);
}

// From jaxlib 0.9.1 on, ROCm's kernels may have another version.
bool is_exempt(const Inventory& inventory, const PluginPackage& plugin) {
  return plugin.vendor == kAmd && version_numbers(inventory.wanted_release()) >= Numbers{0, 9, 1};
}

// Whether CUDA comes from NVIDIA's wheels, and not from a toolkit.
bool has_nvidia_wheels(const Inventory& inventory) {
  return std::any_of(inventory.distributions.begin(), inventory.distributions.end(),
                     [](const auto& entry) {
                       return matches_any({"nvidia-cudnn-*", "nvidia-cuda-runtime*"}, entry.first);
                     });
}

// Installs both halves of that plugin, in the version that suits jaxlib.
PackageChange whole_plugin(const Inventory& inventory, PluginPackage plugin) {
  const bool stays =
      is_exempt(inventory, plugin) || release_of(plugin.version) == inventory.wanted_release();
  PackageChange change;
  for (const bool is_pjrt : {false, true}) {
    plugin.is_pjrt = is_pjrt;
    // With the plugin, NVIDIA's wheels must follow.
    const bool has_wheels =
        !is_pjrt && !stays && plugin.vendor == kNvidia && has_nvidia_wheels(inventory);
    change.install.push_back(pinned(plugin.distribution() + (has_wheels ? "[with-cuda]" : ""),
                                    stays ? plugin.version : inventory.wanted_release()));
  }
  return change;
}

void check_jaxlib(const Inventory& inventory, Findings& findings) {
  if (!inventory.has_wrong_jaxlib()) return;
  const Package& jax = *inventory.jax;
  const Package& jaxlib = *inventory.jaxlib;
  const std::string minimum = python_constant(jax.folder / "version.py", "_minimum_jaxlib_version");
  findings.push_back({Severity::fault,
                      "jaxlib-version",
                      version_numbers(jaxlib.version) < version_numbers(minimum)
                          ? fmt::format("jaxlib {} is too old for jax {}, which needs {} or later",
                                        jaxlib.version, jax.version, minimum)
                          : fmt::format("jaxlib {} is newer than jax {}, which refuses it",
                                        jaxlib.version, jax.version),
                      {jax.describe(), jaxlib.describe()},
                      "",
                      {.install = {pinned("jaxlib", inventory.wanted_release())}}});
}

// A script of the user's with the name of a package.
bool check_shadows(const Inventory& inventory, Findings& findings) {
  bool found = false;
  for (const auto& [module, origin] : inventory.origins) {
    if (fs::path(origin).filename() != module + ".py") continue;
    found = true;
    findings.push_back(
        {Severity::fault,
         "shadowed",
         fmt::format("`import {}` finds a file of that name in place of the package", module),
         {"it loads " + origin},
         "rename " + origin});
  }
  return found;
}

// The kernel packages that an importer's source names. Forks change these lists, so they are read.
Strings named_kernel_packages(const fs::path& source, const std::string& backend) {
  Strings names;
  for (const std::string& word : split(read_text(source), "\"'")) {
    if (matches_any({"jax_" + backend + "[0-9]*_plugin", "!*[ {]*"}, word) &&
        !contains(names, word))
      names.push_back(word);
  }
  return names;
}

// Some releases also list what is installed, or derive the name from their own.
bool overlooks(const fs::path& source, const Strings& named, const PluginPackage& kernels) {
  if (named.empty() || contains(named, kernels.module)) return false;
  const std::string text = read_text(source);
  return kernels.vendor != kAmd ||
         !(contains(text, "iter_modules(") || contains(text, "jax_rocm{"));
}

void check_kernels(const Inventory& inventory, const PluginPackage& kernels, Findings& findings) {
  const Package& jaxlib = *inventory.jaxlib;
  const fs::path source = jaxlib.folder / "plugin_support.py";
  if (const Strings named = named_kernel_packages(source, kernels.vendor.backend);
      overlooks(source, named, kernels)) {
    findings.push_back(
        {Severity::fault,
         "plugin-namespace",
         fmt::format("jaxlib {} never looks for {}, so its kernels are not used", jaxlib.version,
                     kernels.module),
         {fmt::format("{} names only {}", source.string(), join(named, ", ")), kernels.describe()},
         fmt::format("install a jax and jaxlib that know {}, or the plugin that is named {}",
                     kernels.module, named[0])});
  }
  const std::string wanted = inventory.wanted_release();
  if (is_exempt(inventory, kernels) || kernels.version.empty() ||
      release_of(kernels.version) == wanted)
    return;
  findings.push_back({Severity::fault,
                      "plugin-version",
                      fmt::format("jaxlib {} passes over {} {}: their versions must be equal",
                                  inventory.has_wrong_jaxlib() ? wanted : jaxlib.version,
                                  kernels.distribution(), kernels.version),
                      {jaxlib.describe(), kernels.describe()},
                      "",
                      whole_plugin(inventory, kernels)});
}

void check_pair(const Inventory& inventory, const PluginPackage& pjrt, const PluginPackage& kernels,
                Findings& findings) {
  const Strings evidence = {pjrt.describe(), kernels.describe()};
  PackageChange change = whole_plugin(inventory, kernels);
  const fs::path source = pjrt.folder / "__init__.py";
  if (pjrt.generation != kernels.generation) {
    change.uninstall = {pjrt.distribution()};
    findings.push_back({Severity::fault, "plugin-namespace",
                        fmt::format("{} and {} are halves of different plugins",
                                    pjrt.distribution(), kernels.distribution()),
                        evidence, "", change});
  } else if (const Strings named = named_kernel_packages(source, pjrt.vendor.backend);
             overlooks(source, named, kernels)) {
    findings.push_back({Severity::fault,
                        "plugin-namespace",
                        fmt::format("{} never looks for {}, so no custom call is registered",
                                    pjrt.distribution(), kernels.module),
                        {fmt::format("{} names only {}", source.string(), join(named, ", "))},
                        "install a later release of both, or add the name to that list"});
  } else if (pjrt.version != kernels.version) {
    // Two builds of one release, as on either side of midnight, mostly work together.
    findings.push_back(
        {release_of(pjrt.version) == release_of(kernels.version) ? Severity::warning
                                                                 : Severity::fault,
         "pjrt-version",
         fmt::format("{} is {}, but {} was built for {}; JAX does not check this",
                     pjrt.distribution(), pjrt.version, kernels.distribution(), kernels.version),
         evidence, "", change});
  }
}

// Keeps the kernels that suit jaxlib. Of several, CUDA's older serve more GPUs and drivers.
PackageChange keep_one_plugin(const Inventory& inventory, const std::string& backend) {
  std::vector<PluginPackage> plugins = inventory.plugins;
  std::erase_if(plugins, [&](const PluginPackage& p) { return !p.vendor.has_backend(backend); });
  const auto rank = [&](const PluginPackage& plugin) {
    const int generation =
        plugin.generation == "60" ? 6 : std::stoi(plugin.generation.substr(0, 4));
    return std::tuple(!plugin.is_pjrt, release_of(plugin.version) == inventory.wanted_release(),
                      plugin.vendor == kAmd ? generation : -generation);
  };
  const PluginPackage kept = *std::max_element(
      plugins.begin(), plugins.end(),
      [&](const PluginPackage& a, const PluginPackage& b) { return rank(a) < rank(b); });
  PackageChange change = whole_plugin(inventory, kept);
  for (const PluginPackage& plugin : plugins) {
    if (plugin.generation != kept.generation) change.uninstall.push_back(plugin.distribution());
  }
  return change;
}

void check_backend(const Inventory& inventory, const std::string& backend, Findings& findings) {
  std::vector<PluginPackage> pjrts;
  std::vector<PluginPackage> kernels;
  Strings evidence;
  for (const PluginPackage& plugin : inventory.plugins) {
    if (!plugin.vendor.has_backend(backend)) continue;
    (plugin.is_pjrt ? pjrts : kernels).push_back(plugin);
    evidence.push_back(plugin.describe());
    if (!plugin.is_pjrt && inventory.jaxlib) check_kernels(inventory, plugin, findings);
  }
  if (pjrts.size() > 1 || kernels.size() > 1) {
    findings.push_back(
        {Severity::fault, "two-plugins",
         fmt::format("two {} plugins are installed, and JAX mixes them: it loads every PJRT half "
                     "but only the first kernels",
                     backend),
         evidence, "", keep_one_plugin(inventory, backend)});
  } else if (pjrts.empty() || kernels.empty()) {
    PluginPackage absent = pjrts.empty() ? kernels[0] : pjrts[0];
    absent.is_pjrt = !absent.is_pjrt;
    findings.push_back(
        {Severity::fault, "half-plugin",
         fmt::format("{} is not installed, so {}", absent.distribution(),
                     absent.is_pjrt ? fmt::format("there is no `{}` backend", backend)
                                    : "linear algebra and other custom calls fail"),
         evidence, "", whole_plugin(inventory, absent)});
  } else {
    check_pair(inventory, pjrts[0], kernels[0], findings);
  }
}

}  // namespace

void check_versions(const Inventory& inventory, Findings& findings) {
  if (check_shadows(inventory, findings)) return;
  if (inventory.jax && inventory.jaxlib) {
    check_jaxlib(inventory, findings);
  } else {
    const std::string absent = inventory.jax ? "jaxlib" : "jax";
    // Its metadata may be all that is left of it, and pip would then do nothing.
    PackageChange change;
    (inventory.distributions.contains(absent) ? change.reinstall : change.install)
        .push_back(pinned(absent, inventory.wanted_release()));
    findings.push_back(
        {Severity::fault,
         "not-installed",
         fmt::format("{} is not installed for {}", absent, inventory.python.string()),
         {"it looked in " + join(inventory.sites, ", "), "--python names another Python"},
         "",
         change});
  }
  for (const std::string& backend : inventory.backends())
    check_backend(inventory, backend, findings);
  if (inventory.backends().size() > 1) {
    Strings evidence;
    for (const PluginPackage& plugin : inventory.plugins) evidence.push_back(plugin.describe());
    findings.push_back({Severity::warning, "two-plugins",
                        "plugins for both ROCm and CUDA are installed, with the same priority",
                        evidence,
                        "uninstall one, or choose with JAX_PLATFORMS=rocm or JAX_PLATFORMS=cuda"});
  }
}

}  // namespace jaxstack
