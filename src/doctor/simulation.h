#pragma once

#include <string>
#include <vector>

#include "doctor/inventory.h"
#include "host/system_loader.h"

namespace jaxstack {

// What the loader would do in a process of this Python that imports JAX and starts its plugins.
// `libraries` are the plugins' and any others to be opened.
class LoadSimulation {
 public:
  LoadSimulation(const Runner& runner, const Inventory& inventory,
                 const std::vector<fs::path>& libraries);
  LoadSimulation(const LoadSimulation&) = delete;
  LoadSimulation& operator=(const LoadSimulation&) = delete;

  const LoadResult& result() const { return result_; }
  // The file that a library whose name starts so was found as; empty if none was.
  fs::path loaded_as(const std::string& prefix) const;
  // Every file that `user` could open by this name, in order.
  std::vector<LoadedLibrary> copies(const std::string& name, const SearchPlaces& places) const {
    return loader_.copies(name, places);
  }
  // Where `user` looks for its dependencies; null if it does not load.
  SearchPlaces places_of(const fs::path& user) const { return loader_.places_of(user); }
  // Whether that file defines the symbol, which is NAME or NAME@VERSION.
  bool defines(const fs::path& library, const std::string& symbol) {
    return symbols_.defines(library, symbol);
  }
  // The libraries that were opened by their path.
  const std::vector<fs::path>& opened() const { return opened_; }
  // Null if the file is absent or damaged.
  const Linkage* linkage_of(const fs::path& library);

 private:
  void keep(const LoadResult& result);
  void open(const fs::path& library);
  std::map<std::string, LoadResult> preload_nvidia_wheels(const Inventory& inventory,
                                                          const PluginPackage& pjrt);
  void open_cuda_libraries(const PluginPackage& pjrt, const fs::path& caller,
                           const std::map<std::string, LoadResult>& preloads);

  DiskLibraries disk_;
  SymbolIndex symbols_;
  std::vector<fs::path> opened_;
  Loader loader_;
  LoadResult result_;
};

// Those that a CUDA plugin of that generation opens by name, and without which it does not start.
Strings cuda_libraries(const std::string& generation);

// Files that match this pattern in the places where GPU libraries get installed.
std::vector<fs::path> search_machine(const Inventory& inventory, const std::string& pattern);

// "LD_LIBRARY_PATH: /a, /b", for each reason to look somewhere.
Strings describe_places(const SearchPlaces& places);

}  // namespace jaxstack
