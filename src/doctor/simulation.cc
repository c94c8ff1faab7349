#include "doctor/simulation.h"

namespace jaxstack {
namespace {

Loader loader_of(const Runner& runner, const Inventory& inventory, DiskLibraries& disk) {
  LoaderSetup setup = system_loader_setup(runner, inventory.program);
  setup.library_path = inventory.library_path;
  return {setup, disk.lookup(), ElfFile(inventory.program).header().e_machine};
}

}  // namespace

LoadSimulation::LoadSimulation(const Runner& runner, const Inventory& inventory,
                               const std::vector<fs::path>& libraries)
    : loader_(loader_of(runner, inventory, disk_)) {
  // Python has just run, so nothing about its own libraries is news.
  loader_.start(inventory.program, split(inventory.preload, ": "));
  std::vector<fs::path> all;
  if (inventory.jaxlib) all = glob_paths(escape_pattern(inventory.jaxlib->folder) + "/*.so");
  all.insert(all.end(), libraries.begin(), libraries.end());
  for (const fs::path& library : all) {
    const LoadResult opened = loader_.open(library);
    result_.bindings.insert(result_.bindings.end(), opened.bindings.begin(), opened.bindings.end());
    result_.faults.insert(result_.faults.end(), opened.faults.begin(), opened.faults.end());
  }
}

fs::path LoadSimulation::loaded_as(const std::string& prefix) const {
  for (const Binding& binding : result_.bindings) {
    if (binding.name.starts_with(prefix)) return binding.found.path;
  }
  return {};
}

SearchPlaces LoadSimulation::places_of(const fs::path& user) const {
  for (const Binding& binding : result_.bindings) {
    if (binding.needed_by == user) return binding.places;
  }
  return nullptr;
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
    if (const std::string root = environment_variable(variable); !root.empty())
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
    if (!place.folder.empty()) by_reason.back().second.push_back(place.folder.lexically_normal());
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
