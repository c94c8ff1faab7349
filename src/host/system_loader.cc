#include "host/system_loader.h"

#include <unistd.h>

namespace jaxstack {
namespace {

// The folders of the first line like "search path=A:B\t\t(REASON)".
Strings traced_folders(const std::string& trace, const std::string& reason) {
  constexpr std::string_view kStart = "search path=";
  for (const std::string& line : split(trace, "\n")) {
    if (!contains(line, kStart) || !line.ends_with("(" + reason + ")")) continue;
    const std::size_t start = line.find(kStart) + kStart.size();
    return split(line.substr(start, line.find('\t', start) - start), ":");
  }
  return {};
}

std::multimap<std::string, fs::path> read_loader_cache(const Runner& runner,
                                                       const Strings& subfolders) {
  std::multimap<std::string, fs::path> cache;
  const auto ldconfig =
      find_program("ldconfig", "/sbin:/usr/sbin:" + runner.variables().get("PATH"));
  if (!ldconfig) return cache;
  // Lines are "\tNAME (FLAGS) => PATH", in the order of preference.
  for (const std::string& line : split(runner.query({{*ldconfig, "-p"}}).out, "\n")) {
    const std::size_t arrow = line.find(") => ");
    if (arrow == std::string::npos) continue;
    const fs::path path = line.substr(arrow + 5);
    const std::string level = "glibc-hwcaps/" + path.parent_path().filename().string();
    if (path.parent_path().string().ends_with(level) && !contains(subfolders, level)) continue;
    cache.emplace(trim(line.substr(0, line.find(" ("))), path);
  }
  return cache;
}

std::size_t hash_of(std::string_view name) { return std::hash<std::string_view>()(name); }

std::size_t hash_of(std::size_t name, std::string_view version) {
  return (name * 31) + hash_of(version);
}

}  // namespace

LoaderSetup system_loader_setup(const Runner& runner, const fs::path& program) {
  // The loader traces a search that is sure to fail, and stops before the program starts.
  const std::string trace = runner
                                .query({{program},
                                        {},
                                        {{"LD_TRACE_LOADED_OBJECTS", "1"},
                                         {"LD_DEBUG", "libs"},
                                         {"LD_DEBUG_OUTPUT", ""},
                                         {"LD_PRELOAD", "libjaxstack-absent.so"},
                                         {"LD_LIBRARY_PATH", "/@/$LIB/@/$PLATFORM/@"}}})
                                .err;
  LoaderSetup setup;
  setup.is_folder = [](const fs::path& folder) { return access(folder.c_str(), X_OK) == 0; };
  if (const Strings probed = traced_folders(trace, "LD_LIBRARY_PATH"); !probed.empty()) {
    const std::string& base = probed.back();
    const Strings parts = split(replace_all(base, "/@/", "@"), "@/");
    setup.platform = parts.back();
    setup.lib = join({parts.begin(), parts.end() - 1}, "/");
    setup.subfolders.clear();
    for (const std::string& folder : probed) {
      setup.subfolders.push_back(folder.substr(std::min(base.size() + 1, folder.size())));
    }
  }
  // Each system folder comes last of its own subfolders.
  const Strings system = traced_folders(trace, "system search path");
  for (std::size_t i = setup.subfolders.size(); i <= system.size(); i += setup.subfolders.size()) {
    setup.system_folders.push_back(system[i - 1]);
  }
  // conda's and Nix's loaders may have no cache at all.
  if (contains(trace, "search cache=")) setup.cache = read_loader_cache(runner, setup.subfolders);
  return setup;
}

const LibraryFile* DiskLibraries::find(const fs::path& path) {
  struct stat info {};
  if (stat(path.c_str(), &info) != 0 || access(path.c_str(), R_OK) != 0) return nullptr;
  const auto [entry, is_unread] =
      by_identity_.try_emplace(fmt::format("{}:{}", info.st_dev, info.st_ino));
  LibraryFile& file = entry->second;
  if (!is_unread) return &file;
  file.identity = entry->first;
  try {
    if (!S_ISREG(info.st_mode)) throw Error(path.string() + " is not a file");
    const FileBytes bytes(path);
    std::string ident(std::min<std::uint64_t>(bytes.size(), EI_CLASS + 1), '\0');
    bytes.read_at(0, ident.data(), ident.size());
    // The loader passes over a 32-bit library, as over one for another machine.
    if (ident != ELFMAG "\1") file.linkage = Linkage::read(ElfFile(bytes));
  } catch (const Error& error) {
    file.damage = error.what();
  }
  return &file;
}

bool SymbolIndex::Symbols::has(const std::string& symbol) const {
  const auto is_exported = [&](std::size_t hash) {
    return std::binary_search(exports.begin(), exports.end(), hash);
  };
  const std::size_t at = symbol.find('@');
  const std::size_t name = hash_of(std::string_view(symbol).substr(0, at));
  if (at == std::string::npos) return is_exported(name);
  // A definition without a version serves any.
  return is_exported(hash_of(name, symbol.substr(at + 1))) || is_exported(hash_of(name, ""));
}

const SymbolIndex::Symbols& SymbolIndex::symbols_of(const fs::path& library) {
  const auto [entry, is_unread] = by_path_.try_emplace(library.string());
  Symbols& symbols = entry->second;
  if (!is_unread) return symbols;
  try {
    const ElfFile elf(library);
    const Linkage linkage = Linkage::read(elf);
    for_each_export(elf, linkage, [&](std::string_view name, std::string_view version) {
      const std::size_t hash = hash_of(name);
      symbols.exports.insert(symbols.exports.end(), {hash, hash_of(hash, version)});
    });
    for_each_import(elf, linkage, [&](const Import& import) {
      if (import.weak) return;
      if (import.version == nullptr) {
        symbols.imports.emplace_back(import.name, "");
      } else {
        symbols.imports.emplace_back(fmt::format("{}@{}", import.name, import.version->name),
                                     import.version->library);
      }
    });
  } catch (const Error&) {
    symbols = {};
  }
  std::sort(symbols.exports.begin(), symbols.exports.end());
  return symbols;
}

bool SymbolIndex::defines(const fs::path& library, const std::string& symbol) {
  return symbols_of(library).has(symbol);
}

SymbolCheck SymbolIndex::check() {
  return [this](const LoadedLibrary& user, const std::vector<LoadedLibrary>& scope) {
    std::vector<const Symbols*> tables;
    for (const LoadedLibrary& library : scope) {
      tables.push_back(&symbols_of(library.path));
      // Without its section headers, a library may define anything.
      if (tables.back()->exports.empty() && tables.back()->imports.empty() &&
          ElfFile(library.path).sections().empty())
        return std::vector<LoadFault>();
    }
    std::map<std::string, Strings> missing;
    for (const auto& import : symbols_of(user.path).imports) {
      const auto has = [&](const Symbols* table) { return table->has(import.first); };
      if (std::none_of(tables.begin(), tables.end(), has))
        missing[import.second].push_back(import.first);
    }
    std::vector<LoadFault> faults;
    faults.reserve(missing.size());
    for (const auto& [library, symbols] : missing)
      faults.push_back({LoadFault::Kind::symbol, library, user.path, nullptr, {}, {}, symbols});
    return faults;
  };
}

}  // namespace jaxstack
