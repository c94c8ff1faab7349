#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/gpu_vendor.h"
#include "process/runner.h"
#include "wheel/installed.h"

namespace jaxstack {

// An importable package, where Python would find it.
struct Package {
  std::string module;
  fs::path folder;
  std::string version;

  // "jax 0.8.0 in FOLDER".
  std::string describe() const;
};

// One half of a GPU plugin.
struct PluginPackage : Package {
  GpuVendor vendor;
  std::string generation;  // What follows the backend in its name: "60", "7", "12".
  bool is_pjrt = false;    // Else it holds the kernels.

  // "jax-rocm7-pjrt".
  std::string distribution() const;
  // The shared libraries in its folder.
  std::vector<fs::path> libraries() const;
};

// What JAX would find in one Python environment.
struct Inventory {
  fs::path python;   // As it was named.
  fs::path program;  // The file that runs.
  std::string python_version;
  Strings prefixes;
  Strings sites;
  fs::path include;
  std::string library_path;
  std::string preload;
  Inherited variables = Inherited::of_process();  // With which that Python was asked.
  std::optional<Package> jax;
  std::optional<Package> jaxlib;
  std::vector<PluginPackage> plugins;
  std::map<std::string, InstalledDistribution>
      distributions;                              // Of each name, the first on its path.
  std::map<std::string, Strings> other_versions;  // Those whose metadata lies beside that one's.
  std::map<std::string, std::string> origins;  // The file of JAX's modules and their chief needs.
  Strings extensions;                          // The libraries that `import jax` loads, in order.
  std::string abi;                             // "cp312" or "cp313t".
  std::string architecture;
  std::string libc;  // "glibc 2.36".

  // Asks that Python. Throws if it does not run.
  static Inventory of(const fs::path& python);

  // All of the above, by distribution.
  std::map<std::string, Package> packages() const;
  // Those that have a plugin, in the order of the plugins.
  std::vector<GpuVendor> vendors() const;
  // The names of their backends.
  Strings backends() const;
  // The release of JAX that cures aim at: jaxlib's if jax accepts it, else jax's.
  std::string wanted_release() const;
  // Whether jax would refuse this jaxlib.
  bool has_wrong_jaxlib() const;
  // The distribution whose RECORD has this file; null if there is none.
  const InstalledDistribution* owner_of(const fs::path& file) const;
};

// The part of a version that JAX compares.
std::string release_of(const std::string& version);

// The text in quotes of a line `name = "..."` in a Python file; "" if there is none.
std::string python_constant(const fs::path& file, const std::string& name);

}  // namespace jaxstack
