#include "doctor/simulation.h"

namespace jaxstack {
namespace {

Loader loader_of(const Runner& runner, const Inventory& inventory, DiskLibraries& disk) {
  LoaderSetup setup = system_loader_setup(runner, inventory.program);
  setup.library_path = inventory.library_path;
  return {setup, disk.lookup(), ElfFile(inventory.program).header().e_machine};
}

// Those that `import jax` names come first, since the first copy of a library serves all.
std::vector<fs::path> libraries_of_jaxlib(const Inventory& inventory) {
  std::vector<fs::path> all(inventory.extensions.begin(), inventory.extensions.end());
  if (!inventory.jaxlib) return all;
  const std::string folder = escape_pattern(inventory.jaxlib->folder);
  for (const char* pattern :
       {"/cpu_feature_guard*.so", "/_jax.*so", "/xla_extension*.so", "/*.so"}) {
    for (const fs::path& path : glob_paths(folder + pattern)) all.push_back(path);
  }
  return all;
}

}  // namespace

Strings cuda_libraries(const std::string& generation) {
  if (generation == "12") {
    return {"libcudart.so.12", "libcudnn.so.9",     "libcufft.so.11",   "libcupti.so.12",
            "libcublas.so.12", "libcusparse.so.12", "libcusolver.so.11"};
  }
  if (generation != "13") return {};
  return {"libcudart.so.13", "libcudnn.so.9",     "libcufft.so.12",   "libcupti.so.13",
          "libcublas.so.13", "libcusparse.so.12", "libcusolver.so.12"};
}

LoadSimulation::LoadSimulation(const Runner& runner, const Inventory& inventory,
                               const std::vector<fs::path>& libraries)
    : loader_(loader_of(runner, inventory, disk_)) {
  // Python has just run, so nothing about its own libraries is news.
  loader_.start(inventory.program, split(inventory.preload, ": "));
  for (const fs::path& library : libraries_of_jaxlib(inventory)) open(library);
  // jaxlib imports a plugin's kernels before JAX looks for its backend.
  for (const PluginPackage& plugin : inventory.plugins) {
    for (const fs::path& library : plugin.is_pjrt ? std::vector<fs::path>() : plugin.libraries())
      open(library);
  }
  for (const PluginPackage& pjrt : inventory.plugins) {
    if (!pjrt.is_pjrt || pjrt.vendor != kNvidia) continue;
    const auto preloads = preload_nvidia_wheels(inventory, pjrt);
    fs::path caller = pjrt.folder / "xla_cuda_plugin.so";
    if (fs::exists(caller)) open(caller);
    for (const PluginPackage& kernels : inventory.plugins) {
      // This module checks their versions, and so is the first to open them.
      const fs::path versions = kernels.folder / "_versions.so";
      if (kernels.generation == pjrt.generation && places_of(versions)) caller = versions;
    }
    open_cuda_libraries(pjrt, caller, preloads);
  }
  for (const fs::path& library : libraries) open(library);
}

void LoadSimulation::keep(const LoadResult& result) {
  result_.bindings.insert(result_.bindings.end(), result.bindings.begin(), result.bindings.end());
  result_.faults.insert(result_.faults.end(), result.faults.begin(), result.faults.end());
}

void LoadSimulation::open(const fs::path& library) {
  if (std::find(opened_.begin(), opened_.end(), library) != opened_.end()) return;
  opened_.push_back(library);
  // A helper beside a module may count on that module's symbols.
  const Linkage* linkage = linkage_of(library);
  const bool is_helper =
      library.filename().string().starts_with("lib") && linkage != nullptr && !linkage->binds_now;
  keep(loader_.open(library, is_helper ? SymbolCheck() : symbols_.check()));
}

// The plugin's __init__.py has a line `_load("PACKAGE", ["LIBRARY", ...])` for each wheel. It
// passes over a failure, so the results are returned, by name, and not kept.
std::map<std::string, LoadResult> LoadSimulation::preload_nvidia_wheels(const Inventory& inventory,
                                                                        const PluginPackage& pjrt) {
  std::map<std::string, LoadResult> results;
  for (const std::string& line : read_lines(pjrt.folder / "__init__.py")) {
    const Strings words = split(line, " ()[],\"'");
    if (words.size() < 3 || words[0] != "_load") continue;
    const auto site =
        std::find_if(inventory.sites.begin(), inventory.sites.end(),
                     [&](const fs::path& s) { return fs::exists(s / "nvidia" / words[1]); });
    for (std::size_t i = 2; site != inventory.sites.end() && i < words.size(); ++i) {
      const fs::path library = fs::path(*site) / "nvidia" / words[1] / "lib" / words[i];
      if (!fs::exists(library)) continue;
      const LoadResult& result = results[words[i]] = loader_.open(library, symbols_.check());
      if (result.faults.empty()) keep(result);
    }
  }
  return results;
}

void LoadSimulation::open_cuda_libraries(const PluginPackage& pjrt, const fs::path& caller,
                                         const std::map<std::string, LoadResult>& preloads) {
  for (const std::string& name : cuda_libraries(pjrt.generation)) {
    const LoadResult result = loader_.open_by_name(name, caller, symbols_.check());
    // A wheel's library that does not load is the cause, whichever copy is then tried.
    const bool is_from_wheel = result.faults.empty() && !result.bindings.empty() &&
                               contains(result.bindings[0].found.path.string(), "/nvidia/");
    const auto preload = preloads.find(name);
    const bool has_failed = preload != preloads.end() && !preload->second.faults.empty();
    keep(has_failed && !is_from_wheel ? preload->second : result);
  }
  // cuDNN opens its own parts by name in turn.
  const fs::path cudnn = loaded_as("libcudnn.so.");
  if (cudnn.empty()) return;
  for (const fs::path& part :
       glob_paths(escape_pattern(cudnn.parent_path()) + "/libcudnn_*.so.9")) {
    const std::string name = part.filename();
    if (matches_any({"*_graph.*", "*_ops.*", "*_heuristic.*", "*_engines_*compiled.*"}, name))
      keep(loader_.open_by_name(name, cudnn, symbols_.check()));
  }
}

fs::path LoadSimulation::loaded_as(const std::string& prefix) const {
  for (const Binding& binding : result_.bindings) {
    if (binding.name.starts_with(prefix)) return binding.found.path;
  }
  return {};
}

const Linkage* LoadSimulation::linkage_of(const fs::path& library) {
  const LibraryFile* file = disk_.find(library);
  return file == nullptr || !file->damage.empty() ? nullptr : &file->linkage;
}

std::vector<fs::path> search_machine(const Inventory& inventory, const std::string& pattern) {
  Strings folders;
  Strings roots = inventory.prefixes;
  for (const char* variable :
       {"ROCM_PATH", "ROCM_HOME", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    if (const std::string root = inventory.variables.get(variable); !root.empty())
      roots.push_back(root);
  }
  for (const std::string& site : inventory.sites) {
    for (const char* below : {"/*/lib", "/nvidia/*/lib", "/_rocm_sdk_*/lib/*/lib"})
      folders.push_back(escape_pattern(site) + below);
  }
  for (std::string& root : roots) root = escape_pattern(root);
  append(roots, {"/opt/*", "/opt/rocm*/core*", "/usr/local", "/usr/local/cuda*", "/usr"});
  for (const std::string& root : roots) {
    for (const char* below : {"/lib", "/lib64", "/lib/*-linux-gnu", "/lib/rocm_sysdeps/lib",
                              "/lib/llvm/lib", "/extras/CUPTI/lib64"}) {
      folders.push_back(root + below);
    }
  }
  std::vector<fs::path> found;
  for (const std::string& folder : folders) {
    for (const fs::path& path : glob_paths(fmt::format("{}/{}", folder, pattern))) {
      if (!file_signature(path).empty()) found.push_back(path);
    }
  }
  return found;
}

Strings describe_places(const SearchPlaces& places) {
  std::vector<std::pair<std::string, Strings>> by_reason;
  for (const SearchPlace& place : *places) {
    if (by_reason.empty() || by_reason.back().first != place.reason)
      by_reason.emplace_back(place.reason, Strings());
    const std::string folder = place.folder.lexically_normal();
    if (!folder.empty() && !contains(by_reason.back().second, folder))
      by_reason.back().second.push_back(folder);
  }
  Strings lines;
  for (auto& [reason, folders] : by_reason) {
    // Published plugins name a hundred folders, of which the last is the usual one.
    const std::size_t count = folders.size();
    if (count > 6) {
      const std::string last = folders.back();
      std::erase_if(folders,
                    [&](const std::string& f) { return f != last && file_signature(f).empty(); });
      if (folders.size() < count)
        folders.push_back(fmt::format("and {} folders that do not exist", count - folders.size()));
    }
    lines.push_back(
        fmt::format("looked in {}{}{}", reason, folders.empty() ? "" : ": ", join(folders, ", ")));
  }
  return lines;
}

}  // namespace jaxstack
