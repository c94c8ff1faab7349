#include "binary/symbol_versions.h"

#include "binary/byte_edit.h"

namespace jaxstack {
namespace {

std::uint64_t offset_of_table(const ElfFile& library, std::int64_t tag) {
  const auto offset = library.offset_of(library.dynamic_value(tag).value_or(~std::uint64_t{0}));
  if (!offset) throw library.damaged("a dynamic table is not loaded");
  return *offset;
}

}  // namespace

std::uint32_t elf_hash(std::string_view name) {
  std::uint32_t hash = 0;
  for (const char letter : name) {
    hash = (hash << 4) + static_cast<unsigned char>(letter);
    hash = (hash ^ ((hash & 0xf0000000) >> 24)) & 0x0fffffff;
  }
  return hash;
}

NeededVersions read_needed_versions(const ElfFile& library) {
  NeededVersions versions;
  if (!library.dynamic_value(DT_VERNEED)) return versions;
  for (std::uint64_t at = offset_of_table(library, DT_VERNEED), step = 1; step != 0; at += step) {
    const Elf64_Verneed need = library.read<Elf64_Verneed>(at, 1)[0];
    for (std::uint64_t i = 0, place = at + need.vn_aux; i < need.vn_cnt; ++i) {
      const Elf64_Vernaux version = library.read<Elf64_Vernaux>(place, 1)[0];
      versions[version.vna_other] = {library.dynamic_string(need.vn_file),
                                     library.dynamic_string(version.vna_name), version.vna_flags};
      place += version.vna_next;
    }
    step = need.vn_next;
  }
  return versions;
}

std::pair<std::string, std::uint32_t> format_needed_versions(
    const NeededVersions& versions,
    const std::function<std::uint32_t(const std::string&)>& add_string) {
  std::map<std::string, std::vector<Elf64_Vernaux>> by_library;
  for (const auto& [number, version] : versions) {
    by_library[version.library].push_back({elf_hash(version.name), version.flags, number,
                                           add_string(version.name), sizeof(Elf64_Vernaux)});
  }
  std::string table;
  std::uint32_t count = 0;
  for (auto& [library, names] : by_library) {
    names.back().vna_next = 0;
    const auto size =
        static_cast<std::uint32_t>(sizeof(Elf64_Verneed) + names.size() * sizeof(Elf64_Vernaux));
    table += bytes_of<Elf64_Verneed>(
        {{VER_NEED_CURRENT, static_cast<std::uint16_t>(names.size()), add_string(library),
          sizeof(Elf64_Verneed), ++count == by_library.size() ? 0 : size}});
    table += bytes_of(names);
  }
  return {table, count};
}

std::map<std::string, DynamicSymbol> read_dynamic_symbols(const ElfFile& library) {
  std::map<std::string, DynamicSymbol> symbols;
  const Elf64_Shdr* table = library.find_section(".dynsym");
  if (table == nullptr) throw library.damaged("it has no dynamic symbols");
  const auto entries =
      library.read<Elf64_Sym>(table->sh_offset, table->sh_size / sizeof(Elf64_Sym));
  std::vector<std::uint16_t> numbers(entries.size());
  if (library.dynamic_value(DT_VERSYM))
    numbers = library.read<std::uint16_t>(offset_of_table(library, DT_VERSYM), entries.size());
  NeededVersions versions = read_needed_versions(library);
  std::vector<char> names = library.read<char>(library.strings_offset(), library.strings_size());
  names.push_back('\0');
  for (std::size_t i = 1; i < entries.size(); ++i) {
    if (entries[i].st_name >= names.size()) throw library.damaged("a name lies outside its table");
    symbols[&names[entries[i].st_name]] = {entries[i], versions[numbers[i] & 0x7fff], numbers[i]};
  }
  return symbols;
}

}  // namespace jaxstack
