#include "binary/linkage.h"

#include <bit>
#include <cstring>

namespace jaxstack {
namespace {

// The table is read whole, because jumping about in a compressed file is slow.
std::string dynamic_name(const ElfFile& elf, std::uint64_t index, std::size_t longest = 4096) {
  return std::string(elf.name_at(elf.dynamic_names(), index, longest));
}

template <typename T>
void add_entry(const ElfFile& elf, std::vector<T>& list, T entry) {
  if (list.size() == Linkage::kMaxEntries)
    throw elf.damaged("its dynamic tables are absurdly long");
  list.push_back(std::move(entry));
}

std::optional<std::uint64_t> table_offset(const ElfFile& elf, std::int64_t tag) {
  const std::optional<std::uint64_t> address = elf.dynamic_value(tag);
  if (!address) return std::nullopt;
  if (const auto offset = elf.offset_of(*address)) return offset;
  throw elf.damaged("a dynamic table lies outside it");
}

void read_version_needs(const ElfFile& elf, Linkage& linkage) {
  for (auto at = table_offset(elf, DT_VERNEED); at;) {
    const Elf64_Verneed library = elf.read<Elf64_Verneed>(*at, 1)[0];
    for (std::uint64_t entry = *at + library.vn_aux;;) {
      const Elf64_Vernaux need = elf.read<Elf64_Vernaux>(entry, 1)[0];
      add_entry(elf, linkage.version_needs,
                {dynamic_name(elf, library.vn_file), dynamic_name(elf, need.vna_name),
                 need.vna_flags, need.vna_other});
      if (need.vna_next == 0) break;
      entry += need.vna_next;
    }
    at = library.vn_next == 0 ? std::nullopt : std::optional(*at + library.vn_next);
  }
}

void read_versions(const ElfFile& elf, Linkage& linkage) {
  for (auto at = table_offset(elf, DT_VERDEF); at;) {
    const Elf64_Verdef version = elf.read<Elf64_Verdef>(*at, 1)[0];
    add_entry(elf, linkage.versions,
              dynamic_name(elf, elf.read<Elf64_Verdaux>(*at + version.vd_aux, 1)[0].vda_name));
    at = version.vd_next == 0 ? std::nullopt : std::optional(*at + version.vd_next);
  }
}

// From the GNU property note, whose properties are each a type, a size and padded data.
int read_isa_level(const ElfFile& elf) {
  const Elf64_Shdr* note = elf.find_section(".note.gnu.property");
  if (elf.header().e_machine != EM_X86_64 || note == nullptr || note->sh_type != SHT_NOTE) return 0;
  constexpr std::uint32_t kIsaNeeded = 0xc0008002;
  constexpr std::size_t kNoteHeaderWords = 4;
  const auto words = elf.items<std::uint32_t>(note);
  for (std::size_t at = kNoteHeaderWords; at + 2 < words.size();
       at += 2 + (std::size_t{words[at + 1]} + 7) / 8 * 2) {
    if (words[at] == kIsaNeeded) return static_cast<int>(std::bit_width(words[at + 2] & 0xfU));
  }
  return 0;
}

// The bit of a version's number that hides it from a link.
constexpr unsigned kHiddenVersion = 0x8000;

// Visits each named dynamic symbol, with the number of its version or 0, and that version if it is
// one that the file needs.
template <typename Visit>
void for_each_symbol(const ElfFile& elf, const Linkage& linkage, Visit visit) {
  // Only the section header knows how many symbols there are.
  const auto table = std::find_if(elf.sections().begin(), elf.sections().end(),
                                  [](const Elf64_Shdr& s) { return s.sh_type == SHT_DYNSYM; });
  if (table == elf.sections().end() || !linkage.is_dynamic) return;
  const auto symbols = elf.read<Elf64_Sym>(table->sh_offset, table->sh_size / sizeof(Elf64_Sym));
  const std::optional<std::uint64_t> versions_at = table_offset(elf, DT_VERSYM);
  const auto indices =
      elf.read<std::uint16_t>(versions_at.value_or(0), versions_at ? symbols.size() : 0);
  const std::string_view names = elf.dynamic_names();
  std::map<unsigned, const NeededVersion*> needs;
  for (const NeededVersion& need : linkage.version_needs) needs[need.number] = &need;
  for (std::size_t i = 0; i < symbols.size(); ++i) {
    if (symbols[i].st_name == 0) continue;
    const std::uint16_t number = indices.empty() ? std::uint16_t{0} : indices[i];
    const auto need = needs.find(number & ~kHiddenVersion);
    visit(symbols[i], elf.name_at(names, symbols[i].st_name, 64 << 10), number,
          need == needs.end() ? nullptr : need->second);
  }
}

}  // namespace

Linkage Linkage::read(const ElfFile& elf) {
  Linkage linkage;
  linkage.machine = elf.header().e_machine;
  linkage.isa_level = read_isa_level(elf);
  linkage.is_dynamic = !elf.dynamic().empty();
  if (!linkage.is_dynamic) return linkage;
  if (const Elf64_Phdr* segment = elf.find_segment(PT_INTERP)) {
    const auto path =
        elf.read<char>(segment->p_offset, std::min<std::uint64_t>(segment->p_filesz, 4096));
    linkage.interpreter.assign(path.begin(), std::find(path.begin(), path.end(), '\0'));
  }

  for (const Elf64_Dyn& entry : elf.dynamic()) {
    if (entry.d_tag == DT_NEEDED)
      add_entry(elf, linkage.needed, dynamic_name(elf, entry.d_un.d_val));
  }
  if (const auto index = elf.dynamic_value(DT_SONAME)) linkage.soname = dynamic_name(elf, *index);
  // The loader ignores DT_RPATH beside DT_RUNPATH.
  for (const std::int64_t tag : {DT_RPATH, DT_RUNPATH}) {
    if (const auto index = elf.dynamic_value(tag)) {
      linkage.search_path = {tag, dynamic_name(elf, *index, 1 << 20)};
    }
  }
  linkage.skips_system_folders = (elf.dynamic_value(DT_FLAGS_1).value_or(0) & DF_1_NODEFLIB) != 0;
  linkage.binds_now = elf.dynamic_value(DT_BIND_NOW) ||
                      (elf.dynamic_value(DT_FLAGS).value_or(0) & DF_BIND_NOW) != 0;
  const Elf64_Phdr* stack = elf.find_segment(PT_GNU_STACK);
  linkage.needs_executable_stack = stack != nullptr && (stack->p_flags & PF_X) != 0;
  read_version_needs(elf, linkage);
  read_versions(elf, linkage);
  return linkage;
}

void for_each_import(const ElfFile& elf, const Linkage& linkage,
                     const std::function<void(const Import&)>& visit) {
  for_each_symbol(elf, linkage, [&](const Elf64_Sym& symbol, auto name, auto, auto need) {
    if (symbol.st_shndx == SHN_UNDEF)
      visit({name, need, ELF64_ST_BIND(symbol.st_info) == STB_WEAK});
  });
}

void for_each_export(const ElfFile& elf, const Linkage& linkage,
                     const std::function<void(std::string_view, std::string_view)>& visit) {
  for_each_symbol(elf, linkage, [&](const Elf64_Sym& symbol, auto name, unsigned number, auto) {
    if (symbol.st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbol.st_info) == STB_LOCAL) return;
    // Definitions are numbered from 1, and the first stands for the file itself.
    const unsigned index = number & ~kHiddenVersion;
    const bool has_version = index > 1 && index <= linkage.versions.size();
    visit(name, has_version ? std::string_view(linkage.versions[index - 1]) : "");
  });
}

std::map<std::string, DynamicSymbol> read_dynamic_symbols(const ElfFile& library) {
  if (library.find_section(".dynsym") == nullptr)
    throw library.damaged("it has no dynamic symbols");
  std::map<std::string, DynamicSymbol> symbols;
  for_each_symbol(
      library, Linkage::read(library),
      [&](const Elf64_Sym& symbol, auto name, auto number, auto need) {
        symbols[std::string(name)] = {symbol, need == nullptr ? NeededVersion() : *need, number};
      });
  return symbols;
}

}  // namespace jaxstack
