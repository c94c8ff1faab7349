#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "binary/linkage.h"

namespace jaxstack {

// A file that the loader may try.
struct LibraryFile {
  std::string identity;  // The same for each name of one file.
  Linkage linkage = {};
  std::string damage = {};  // Why it cannot be loaded.
};

// Null where there is no file. What it returns outlives the Loader.
using LibraryLookup = std::function<const LibraryFile*(const fs::path&)>;

// What decides a search besides the libraries themselves.
struct LoaderSetup {
  std::string library_path;                    // LD_LIBRARY_PATH.
  Strings subfolders = {""};                   // Tried in each folder, in order: the hwcaps.
  std::multimap<std::string, fs::path> cache;  // ld.so.cache, by name.
  Strings system_folders;
  std::string lib;       // The value of $LIB.
  std::string platform;  // The value of $PLATFORM.
  // Spares trying the subfolders of the many folders that do not exist.
  std::function<bool(const fs::path&)> is_folder = [](const fs::path&) { return true; };
};

// A folder that the loader looks in, and why.
struct SearchPlace {
  fs::path folder;     // Empty for the cache.
  std::string reason;  // "LD_LIBRARY_PATH", "RUNPATH of libx.so".
};

// Shared, because a RUNPATH may have hundreds of entries.
using SearchPlaces = std::shared_ptr<const std::vector<SearchPlace>>;

// A library in the simulated process.
struct LoadedLibrary {
  fs::path path;
  const LibraryFile* file = nullptr;
  std::string found_through;  // The reason of its place; empty if it was loaded by path.
  Strings names;
  std::optional<std::size_t> loaded_for;  // The index of the library that needed it first.
};

// One reason why loading fails.
struct LoadFault {
  enum class Kind : std::uint8_t { missing, damaged, version, symbol };

  Kind kind;
  std::string name;  // As `needed_by` asks for it.
  fs::path needed_by;
  SearchPlaces places;       // Where it is looked for.
  LoadedLibrary found = {};  // Unless it is missing.
  Strings versions = {};     // Those that `found` lacks.
  Strings symbols = {};      // Those that `needed_by` finds nowhere. `name` may be empty then.
};

// A name that was settled by one file, with the places where its search would have gone on.
struct Binding {
  std::string name;
  fs::path needed_by;
  LoadedLibrary found;
  SearchPlaces places;
};

// What one load bound, and what it could not.
struct LoadResult {
  std::vector<Binding> bindings;
  std::vector<LoadFault> faults;
};

// The faults of a newly loaded library that looks for its symbols in these.
using SymbolCheck = std::function<std::vector<LoadFault>(const LoadedLibrary& user,
                                                         const std::vector<LoadedLibrary>& scope)>;

// Follows glibc's rules for one process, and loads nothing. See ld.so(8).
class Loader {
 public:
  Loader(LoaderSetup setup, LibraryLookup lookup, std::uint16_t machine)
      : setup_(std::move(setup)), lookup_(std::move(lookup)), machine_(machine) {}

  // Starts the process. `preloads` are the entries of LD_PRELOAD.
  LoadResult start(const fs::path& program, const Strings& preloads);
  // As dlopen does: after a fault the process is as it was. Unlike it, this finds every fault.
  LoadResult open(const fs::path& library, const SymbolCheck& check = {});
  // The same for a name without a folder, which the loaded library `caller` opens.
  LoadResult open_by_name(const std::string& name, const fs::path& caller,
                          const SymbolCheck& check = {});
  // Where that library looks for others; null if it is not loaded.
  SearchPlaces places_of(const fs::path& library) const;

  // Every file of that name in those places, in order.
  std::vector<LoadedLibrary> copies(const std::string& name, const SearchPlaces& places,
                                    bool first_only = false) const;

 private:
  SearchPlaces places_for(std::size_t index) const;
  void add_places(std::vector<SearchPlace>& places, const std::string& list, const fs::path& owner,
                  const std::string& reason) const;
  std::string expand(std::string text, const fs::path& owner) const;
  std::optional<std::size_t> find_loaded(const std::string& name) const;
  std::optional<std::size_t> resolve(const std::string& name, std::size_t needed_by,
                                     const SearchPlaces& places, LoadResult& result);
  void load_dependencies(std::size_t first, LoadResult& result);
  std::optional<std::size_t> index_of(const fs::path& library) const;
  void finish_opening(std::size_t first, const SymbolCheck& check, LoadResult& result);

  LoaderSetup setup_;
  LibraryLookup lookup_;
  std::uint16_t machine_;
  bool started_ = false;
  std::size_t global_ = 0;  // How many came with the program, and so offer their symbols to all.
  std::vector<LoadedLibrary> loaded_;
};

}  // namespace jaxstack
