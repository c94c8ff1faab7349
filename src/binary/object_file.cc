#include "binary/object_file.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace jaxstack {
namespace {

constexpr const char* kBadIndex = "an index leads out of its table";

}  // namespace

ObjectFile::ObjectFile(const fs::path& path)
    : MappedElf(path), relocation_sections_(sections().size()) {
  if (header().e_type != ET_REL || sections().empty()) throw damaged("it is no object file");
  const Elf64_Shdr* table = nullptr;
  std::span<const std::uint32_t> large_indexes;
  for (std::uint32_t i = 0; i < sections().size(); ++i) {
    const Elf64_Shdr& each = sections()[i];
    if (each.sh_type == SHT_SYMTAB) table = &each;
    if (each.sh_type == SHT_SYMTAB_SHNDX) large_indexes = items<std::uint32_t>(&each);
    if (each.sh_type != SHT_RELA) continue;
    if (each.sh_info >= sections().size()) throw damaged(kBadIndex);
    relocation_sections_[each.sh_info] = i;
  }
  if (table != nullptr) read_symbols(*table, large_indexes);
}

void ObjectFile::read_symbols(const Elf64_Shdr& table,
                              std::span<const std::uint32_t> large_indexes) {
  const auto entries = items<Elf64_Sym>(&table);
  const std::string_view names = text(&section(table.sh_link));
  symbols_.reserve(entries.size());
  int sources = 0;
  for (const Elf64_Sym& entry : entries) {
    std::uint32_t index = entry.st_shndx < SHN_LORESERVE ? entry.st_shndx : 0;
    if (entry.st_shndx == SHN_XINDEX) {
      if (symbols_.size() >= large_indexes.size()) throw damaged(kBadIndex);
      index = large_indexes[symbols_.size()];
    }
    if (index >= sections().size()) throw damaged(kBadIndex);
    symbols_.push_back({name_at(names, entry.st_name), entry.st_value, entry.st_size, index,
                        static_cast<std::uint8_t>(ELF64_ST_BIND(entry.st_info)),
                        static_cast<std::uint8_t>(ELF64_ST_TYPE(entry.st_info)),
                        static_cast<std::uint8_t>(ELF64_ST_VISIBILITY(entry.st_other)),
                        entry.st_shndx != SHN_UNDEF});
    if (symbols_.back().type == STT_FILE) source_name_ = ++sources == 1 ? symbols_.back().name : "";
  }
}

const ObjectSymbol& ObjectFile::symbol_of(const Elf64_Rela& relocation) const {
  if (ELF64_R_SYM(relocation.r_info) >= symbols_.size()) throw damaged(kBadIndex);
  return symbols_[ELF64_R_SYM(relocation.r_info)];
}

std::string ObjectFile::content(std::uint32_t index, std::uint64_t offset,
                                std::uint64_t size) const {
  constexpr std::uint64_t kMostZeros = std::uint64_t{1} << 30;
  const Elf64_Shdr& header = section(index);
  if (offset > header.sh_size || size > header.sh_size - offset || size > kMostZeros)
    throw damaged(kBadIndex);
  return header.sh_type == SHT_NOBITS ? std::string(size, '\0')
                                      : std::string(text(header.sh_offset + offset, size));
}

std::span<const Elf64_Rela> ObjectFile::relocations(std::uint32_t index) const {
  if (relocation_sections_.at(index) == 0) return {};
  return items<Elf64_Rela>(&section(relocation_sections_[index]));
}

bool ObjectFile::is_mutable(std::uint32_t index) const {
  return (section(index).sh_flags & SHF_WRITE) != 0 &&
         !section_name(index).starts_with(".data.rel.ro");
}

std::string_view ObjectFile::group_name(std::uint32_t index) const {
  if ((section(index).sh_flags & SHF_GROUP) == 0) return "";
  for (const Elf64_Shdr& group : sections()) {
    if (group.sh_type != SHT_GROUP || group.sh_size < 4 || group.sh_info >= symbols_.size())
      continue;
    const auto members = items<std::uint32_t>(&group).subspan(1);
    if (std::find(members.begin(), members.end(), index) != members.end())
      return symbols_[group.sh_info].name;
  }
  throw damaged(kBadIndex);
}

std::string spell_symbol(std::string_view name) {
  std::string text(name);
  if (name.starts_with("_Z")) {
    const std::unique_ptr<char, void (*)(void*)> spelt(
        abi::__cxa_demangle(text.c_str(), nullptr, nullptr, nullptr), std::free);
    if (spelt) text = spelt.get();
  }
  return text;
}

std::string describe_symbol(std::string_view name) {
  constexpr std::size_t kLongest = 80;
  const std::string text = spell_symbol(name);
  return "`" + (text.size() > kLongest ? text.substr(0, kLongest) + "..." : text) + "`";
}

}  // namespace jaxstack
