// A model of glibc's dynamic loader, which says why a library would not load without loading it.
//
// The real loader stops at the first fault, names neither where it looked nor the copy that was
// hidden, and may crash on the very file in question. `ldd` starts from nothing, while a plugin is
// opened in a Python that has libraries loaded already. So this keeps the list of one process's
// libraries, and extends it by the rules of ld.so(8):
//
//   - A name that a loaded library has as its soname, or was asked for by, is that library.
//   - Any other is sought in the RPATH of its user and of those that brought the user in, unless
//     the user has a RUNPATH; then in LD_LIBRARY_PATH, that RUNPATH, the cache and the system's
//     folders. Each folder's hwcaps subfolders come first.
//   - A file for another machine is passed over. A damaged one ends the search.
//   - Dependencies are loaded breadth first, and two names of one file give one library.
//   - A version must be defined by the library that was found for it. A symbol may come from the
//     program's libraries, or from the opened one and what that needs.
//   - A failed dlopen leaves the process as it was.
//
// Only these rules are written down here, and they are old. What differs between systems, such as
// the folders, the cache, $LIB and the hwcaps, is asked of the real loader (system_loader.cc).
// Files come through a lookup, so the disk and a wheel's members are judged alike. loader_test.cc
// holds the model against the real loader on generated trees of libraries.

#include "binary/loader.h"

#include <numeric>

#include "util/interrupt.h"

namespace jaxstack {
namespace {

// The versions that `user` needs of the library `name` and that `library` does not define.
Strings missing_versions(const Linkage& user, const std::string& name, const Linkage& library) {
  Strings lacking;
  // A library without any versions only earns a warning.
  if (library.versions.empty()) return lacking;
  for (const NeededVersion& need : user.version_needs) {
    if (need.library == name && (need.flags & VER_FLG_WEAK) == 0 &&
        !contains(library.versions, need.name)) {
      lacking.push_back(need.name);
    }
  }
  return lacking;
}

}  // namespace

LoadResult Loader::start(const fs::path& program, const Strings& preloads) {
  LoadResult result;
  const LibraryFile* file = lookup_(program);
  if (file == nullptr) return result;
  started_ = true;
  loaded_.push_back({program, file, "", {}, std::nullopt});
  // The kernel has already loaded the loader, and a preload that fails is only a warning.
  LoadResult ignored;
  resolve(file->linkage.interpreter, 0, places_for(0), ignored);
  for (const std::string& name : preloads) {
    if (const auto index = resolve(name, 0, places_for(0), ignored)) {
      loaded_[*index].found_through = "LD_PRELOAD";
    }
  }
  load_dependencies(0, result);
  global_ = loaded_.size();
  return result;
}

LoadResult Loader::open(const fs::path& library, const SymbolCheck& check) {
  LoadResult result;
  const LibraryFile* file = lookup_(library);
  const LoadedLibrary opened = {library, file, "", {}, std::nullopt};
  if (file == nullptr || !file->damage.empty() || file->linkage.machine != machine_) {
    const auto kind = file == nullptr ? LoadFault::Kind::missing : LoadFault::Kind::damaged;
    result.faults.push_back({kind, library.filename(), library,
                             std::make_shared<const std::vector<SearchPlace>>(), opened});
    return result;
  }
  if (index_of(library)) return result;
  loaded_.push_back(opened);
  finish_opening(loaded_.size() - 1, check, result);
  return result;
}

LoadResult Loader::open_by_name(const std::string& name, const fs::path& caller,
                                const SymbolCheck& check) {
  LoadResult result;
  const std::optional<std::size_t> from = index_of(caller);
  if (!from) return result;
  const std::size_t first = loaded_.size();
  const SearchPlaces places = places_for(*from);
  if (const std::optional<std::size_t> found = resolve(name, *from, places, result))
    result.bindings.push_back({name, caller, loaded_[*found], places});
  if (loaded_.size() > first) finish_opening(first, check, result);
  return result;
}

std::optional<std::size_t> Loader::index_of(const fs::path& library) const {
  const LibraryFile* file = lookup_(library);
  for (std::size_t i = 0; file != nullptr && i < loaded_.size(); ++i) {
    if (loaded_[i].file->identity == file->identity) return i;
  }
  return std::nullopt;
}

SearchPlaces Loader::places_of(const fs::path& library) const {
  const std::optional<std::size_t> index = index_of(library);
  return index ? places_for(*index) : nullptr;
}

void Loader::finish_opening(std::size_t first, const SymbolCheck& check, LoadResult& result) {
  load_dependencies(first, result);
  if (check && result.faults.empty()) {
    // The program's libraries, then the opened one and all that it needs.
    std::vector<std::size_t> indices(global_);
    std::iota(indices.begin(), indices.end(), 0);
    indices.push_back(first);
    std::vector<LoadedLibrary> scope;
    for (std::size_t at = 0; at < indices.size(); ++at) {
      scope.push_back(loaded_[indices[at]]);
      for (const std::string& name : scope.back().file->linkage.needed) {
        const std::optional<std::size_t> needed = find_loaded(name);
        if (needed && std::find(indices.begin(), indices.end(), *needed) == indices.end())
          indices.push_back(*needed);
      }
    }
    for (std::size_t index = first; index < loaded_.size(); ++index) {
      for (LoadFault& fault : check(loaded_[index], scope)) {
        fault.places = places_for(index);
        result.faults.push_back(std::move(fault));
      }
    }
  }
  if (!result.faults.empty()) loaded_.resize(first);
}

std::vector<LoadedLibrary> Loader::copies(const std::string& name, const SearchPlaces& places,
                                          bool first_only) const {
  std::vector<LoadedLibrary> found;
  const auto consider = [&](const fs::path& path, const std::string& reason) {
    const LibraryFile* file = first_only && !found.empty() ? nullptr : lookup_(path);
    // A library for another machine is passed over, but a damaged one ends the search.
    if (file != nullptr && (!file->damage.empty() || file->linkage.machine == machine_)) {
      found.push_back({path, file, reason, {name}, std::nullopt});
    }
  };
  if (contains(name, "/")) {
    consider(name, "");
    return found;
  }
  const bool has_system = !places->empty() && !places->back().folder.empty();
  for (const SearchPlace& place : *places) {
    if (!place.folder.empty()) {
      if (!setup_.is_folder(place.folder)) continue;
      for (const std::string& sub : setup_.subfolders)
        consider(place.folder / sub / name, place.reason);
      continue;
    }
    for (auto [entry, end] = setup_.cache.equal_range(name); entry != end; ++entry) {
      const bool is_system = contains(setup_.system_folders, entry->second.parent_path().string());
      if (has_system || !is_system) consider(entry->second, place.reason);
    }
  }
  return found;
}

SearchPlaces Loader::places_for(std::size_t index) const {
  std::vector<SearchPlace> places;
  const auto add_own = [&](const LoadedLibrary& library, std::int64_t tag) {
    const SearchPath& path = library.file->linkage.search_path;
    if (path.tag != tag) return;
    add_places(places, path.value, library.path,
               fmt::format("{} of {}", tag == DT_RPATH ? "RPATH" : "RUNPATH",
                           library.path.filename().string()));
  };
  const LoadedLibrary& library = loaded_[index];
  // An RPATH is inherited, from the program too, unless the library has a RUNPATH.
  if (library.file->linkage.search_path.tag != DT_RUNPATH) {
    std::size_t top = index;
    for (std::optional<std::size_t> at = index; at; at = loaded_[*at].loaded_for) {
      add_own(loaded_[top = *at], DT_RPATH);
    }
    if (started_ && top != 0) add_own(loaded_[0], DT_RPATH);
  }
  add_places(places, replace_all(setup_.library_path, ";", ":"), loaded_[0].path,
             "LD_LIBRARY_PATH");
  add_own(library, DT_RUNPATH);
  places.push_back({"", "ld.so.cache"});
  for (const std::string& folder : setup_.system_folders) {
    if (!library.file->linkage.skips_system_folders)
      places.push_back({folder, "the system's folders"});
  }
  return std::make_shared<const std::vector<SearchPlace>>(std::move(places));
}

void Loader::add_places(std::vector<SearchPlace>& places, const std::string& list,
                        const fs::path& owner, const std::string& reason) const {
  if (list.empty()) return;
  for (std::size_t start = 0; start <= list.size();) {
    const std::size_t end = std::min(list.find(':', start), list.size());
    // An empty entry is the current folder.
    places.push_back({end == start ? "." : expand(list.substr(start, end - start), owner), reason});
    start = end + 1;
  }
}

std::string Loader::expand(std::string text, const fs::path& owner) const {
  if (!contains(text, "$")) return text;
  const std::map<std::string, std::string> tokens = {
      {"LIB", setup_.lib}, {"PLATFORM", setup_.platform}, {"ORIGIN", owner.parent_path()}};
  for (const auto& [token, value] : tokens) {
    for (const std::string& form : {fmt::format("${{{}}}", token), fmt::format("${}", token)})
      text = replace_all(text, form, value);
  }
  return text;
}

std::optional<std::size_t> Loader::find_loaded(const std::string& name) const {
  for (std::size_t i = 0; i < loaded_.size(); ++i) {
    if (loaded_[i].file->linkage.soname == name || contains(loaded_[i].names, name)) return i;
  }
  return std::nullopt;
}

std::optional<std::size_t> Loader::resolve(const std::string& name, std::size_t needed_by,
                                           const SearchPlaces& places, LoadResult& result) {
  if (name.empty()) return std::nullopt;
  if (const std::optional<std::size_t> index = find_loaded(name)) return index;
  const fs::path user = loaded_[needed_by].path;
  const std::vector<LoadedLibrary> found = copies(expand(name, user), places, true);
  if (found.empty()) {
    result.faults.push_back({LoadFault::Kind::missing, name, user, places});
    return std::nullopt;
  }
  if (!found[0].file->damage.empty()) {
    result.faults.push_back({LoadFault::Kind::damaged, name, user, places, found[0]});
    return std::nullopt;
  }
  for (std::size_t i = 0; i < loaded_.size(); ++i) {
    if (loaded_[i].file->identity != found[0].file->identity) continue;
    loaded_[i].names.push_back(name);
    return i;
  }
  loaded_.push_back(found[0]);
  loaded_.back().loaded_for = needed_by;
  return loaded_.size() - 1;
}

void Loader::load_dependencies(std::size_t first, LoadResult& result) {
  // Breadth first: the list grows while it is walked.
  for (std::size_t index = first; index < loaded_.size(); ++index) {
    throw_if_interrupted();
    const Linkage& linkage = loaded_[index].file->linkage;
    const SearchPlaces places = places_for(index);
    for (const std::string& name : linkage.needed) {
      const std::optional<std::size_t> found = resolve(name, index, places, result);
      if (!found) continue;
      result.bindings.push_back({name, loaded_[index].path, loaded_[*found], places});
      Strings lacking = missing_versions(linkage, name, loaded_[*found].file->linkage);
      if (lacking.empty()) continue;
      result.faults.push_back({LoadFault::Kind::version, name, loaded_[index].path, places,
                               loaded_[*found], std::move(lacking)});
    }
  }
}

}  // namespace jaxstack
