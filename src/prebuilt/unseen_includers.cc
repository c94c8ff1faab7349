#include "prebuilt/unseen_includers.h"

#include <set>

#include "graft/reference_scan.h"
#include "prebuilt/file_kinds.h"
#include "prebuilt/refusal.h"
#include "prebuilt/source_text.h"

namespace jaxstack {
namespace {

// The library's own symbols for what these twins have of a header's declarations, by address.
std::map<std::uint64_t, const Elf64_Sym*> symbols_declared(const BaseLibrary& library,
                                                           const fs::path& header,
                                                           const std::string& text,
                                                           const LibrarySources::Found& proved) {
  const Tokens declared = declared_words(tokens_of(text));
  const std::set<std::string_view> words(declared.begin(), declared.end());
  std::map<std::uint64_t, const Elf64_Sym*> symbols;
  for (const LibrarySource* source : proved) {
    if (!source->twin->has_read(header)) continue;
    for (const ObjectSymbol& symbol : source->twin->object->symbols()) {
      if (!symbol.is_global() || !symbol.is_defined || symbol.type == STT_TLS) continue;
      const Strings parts = identifiers_of(symbol.name);
      if (parts.empty() || !std::all_of(parts.begin(), parts.end(), [&](const std::string& part) {
            return words.contains(part);
          }))
        continue;
      if (const IndexRows rows = library.symbols(symbol.name); rows.size() == 1)
        symbols[library.symbol(rows[0]).st_value] = &library.symbol(rows[0]);
    }
  }
  return symbols;
}

}  // namespace

void refuse_unseen_includers(LibrarySources& sources, const LibrarySources::Found& proved) {
  const BaseLibrary& library = sources.library().base();
  std::set<std::string, std::less<>> known;
  for (const auto& entry : sources.originals()) {
    const fs::path& header = entry.first;
    if (!entry.second || !is_header_file(header.native())) continue;
    const auto symbols = symbols_declared(library, header, *entry.second, proved);
    if (symbols.empty()) continue;
    if (known.empty()) {
      for (const fs::path& file : sources.candidates({})) known.insert(file.filename());
      for (const LibrarySource* source : proved) known.insert(source->name());
    }
    const auto check = [&](std::uint64_t from, std::uint64_t to) {
      const std::uint32_t file = library.file_at(from);
      const std::string_view user =
          file == 0 ? "" : library.name_of(library.symbols_of_file(file)[0]);
      if (!is_compiled_source(user) || known.contains(user)) return;
      throw needs_own_build(
          fmt::format("{} declares {}, which {} uses in {}, and that source is not at hand",
                      header.filename().string(), describe_symbol(library.name_of(*symbols.at(to))),
                      user, sources.library().name()));
    };
    AddressRanges targets;
    for (const auto& symbol : symbols) {
      // The linker may have taken an inline function from such a source.
      check(symbol.first, symbol.first);
      targets[symbol.first] = symbol.first + 1;
    }
    scan_references(library, targets, check);
  }
}

}  // namespace jaxstack
