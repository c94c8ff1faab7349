#pragma once

#include <map>
#include <string>
#include <vector>

#include "binary/loader.h"
#include "process/runner.h"

namespace jaxstack {

// Asks the loader that `program` names for its own folders and cache, which are compiled into it.
LoaderSetup system_loader_setup(const Runner& runner, const fs::path& program);

// The libraries on this machine's disks, each read once.
class DiskLibraries {
 public:
  // Null if there is no file to read. What it returns lives as long as this does.
  const LibraryFile* find(const fs::path& path);
  // `find`, in the form that a Loader takes.
  LibraryLookup lookup() {
    return [this](const fs::path& path) { return find(path); };
  }

 private:
  std::map<std::string, LibraryFile> by_identity_;
};

// The dynamic symbols of libraries on disk, each read once.
class SymbolIndex {
 public:
  // `symbol` is NAME or NAME@VERSION. False for a file that cannot be read.
  bool defines(const fs::path& library, const std::string& symbol);
  // For a Loader. It gives one fault for each library that a missing symbol's version names, and
  // one for those without a version.
  SymbolCheck check();

 private:
  struct Symbols {
    // Hashes, in order: of each name, and of each name with "@" and its version or nothing.
    std::vector<std::size_t> exports;
    std::vector<std::pair<std::string, std::string>> imports;  // Each with its version's library.

    bool has(const std::string& symbol) const;
  };

  const Symbols& symbols_of(const fs::path& library);

  std::map<std::string, Symbols> by_path_;
};

}  // namespace jaxstack
