#include "binary/object_file.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace jaxstack {

ObjectFile::ObjectFile(const fs::path& path) : file_(path) {
  const Elf64_Ehdr& header = file_.items<Elf64_Ehdr>(0, 1)[0];
  if (!file_.bytes().starts_with(ELFMAG "\2\1") || header.e_type != ET_REL) throw damaged();
  // Numbers that do not fit into the header stand in the first section's.
  const Elf64_Shdr& first = file_.items<Elf64_Shdr>(header.e_shoff, 1)[0];
  sections_ =
      file_.items<Elf64_Shdr>(header.e_shoff, header.e_shnum == 0 ? first.sh_size : header.e_shnum);
  names_section_ = header.e_shstrndx == SHN_XINDEX ? first.sh_link : header.e_shstrndx;
  relocation_sections_.resize(sections_.size());
  const Elf64_Shdr* table = nullptr;
  std::span<const std::uint32_t> large_indexes;
  for (std::uint32_t i = 0; i < sections_.size(); ++i) {
    const Elf64_Shdr& each = sections_[i];
    if (each.sh_type == SHT_SYMTAB) table = &each;
    if (each.sh_type == SHT_SYMTAB_SHNDX)
      large_indexes = file_.items<std::uint32_t>(each.sh_offset, each.sh_size / 4);
    if (each.sh_type != SHT_RELA) continue;
    if (each.sh_info >= sections_.size()) throw damaged();
    relocation_sections_[each.sh_info] = i;
  }
  if (table != nullptr) read_symbols(*table, large_indexes);
}

void ObjectFile::read_symbols(const Elf64_Shdr& table,
                              std::span<const std::uint32_t> large_indexes) {
  const auto entries = file_.items<Elf64_Sym>(table.sh_offset, table.sh_size / sizeof(Elf64_Sym));
  symbols_.reserve(entries.size());
  int sources = 0;
  for (const Elf64_Sym& entry : entries) {
    std::uint32_t index = entry.st_shndx < SHN_LORESERVE ? entry.st_shndx : 0;
    if (entry.st_shndx == SHN_XINDEX) {
      if (symbols_.size() >= large_indexes.size()) throw damaged();
      index = large_indexes[symbols_.size()];
    }
    if (index >= sections_.size()) throw damaged();
    symbols_.push_back({string_at(table.sh_link, entry.st_name), entry.st_value, entry.st_size,
                        index, static_cast<std::uint8_t>(ELF64_ST_BIND(entry.st_info)),
                        static_cast<std::uint8_t>(ELF64_ST_TYPE(entry.st_info)),
                        static_cast<std::uint8_t>(ELF64_ST_VISIBILITY(entry.st_other)),
                        entry.st_shndx != SHN_UNDEF});
    if (symbols_.back().type == STT_FILE) source_name_ = ++sources == 1 ? symbols_.back().name : "";
  }
}

std::string_view ObjectFile::string_at(std::uint32_t table, std::uint32_t offset) const {
  const std::string_view all = file_.text(section(table).sh_offset, section(table).sh_size);
  const std::size_t end = all.find('\0', offset);
  if (end == std::string_view::npos) throw damaged();
  return all.substr(offset, end - offset);
}

const ObjectSymbol& ObjectFile::symbol_of(const Elf64_Rela& relocation) const {
  if (ELF64_R_SYM(relocation.r_info) >= symbols_.size()) throw damaged();
  return symbols_[ELF64_R_SYM(relocation.r_info)];
}

const Elf64_Shdr& ObjectFile::section(std::uint64_t index) const {
  if (index >= sections_.size()) throw damaged();
  return sections_[index];
}

std::string_view ObjectFile::section_name(std::uint32_t index) const {
  return string_at(names_section_, section(index).sh_name);
}

std::string ObjectFile::content(std::uint32_t index, std::uint64_t offset,
                                std::uint64_t size) const {
  constexpr std::uint64_t kMostZeros = std::uint64_t{1} << 30;
  const Elf64_Shdr& header = section(index);
  if (offset > header.sh_size || size > header.sh_size - offset || size > kMostZeros)
    throw damaged();
  return header.sh_type == SHT_NOBITS ? std::string(size, '\0')
                                      : std::string(file_.text(header.sh_offset + offset, size));
}

std::span<const Elf64_Rela> ObjectFile::relocations(std::uint32_t index) const {
  if (relocation_sections_.at(index) == 0) return {};
  const Elf64_Shdr& table = sections_[relocation_sections_[index]];
  return file_.items<Elf64_Rela>(table.sh_offset, table.sh_size / sizeof(Elf64_Rela));
}

bool ObjectFile::is_mutable(std::uint32_t index) const {
  return (section(index).sh_flags & SHF_WRITE) != 0 &&
         !section_name(index).starts_with(".data.rel.ro");
}

std::string_view ObjectFile::group_name(std::uint32_t index) const {
  if ((section(index).sh_flags & SHF_GROUP) == 0) return "";
  for (const Elf64_Shdr& group : sections_) {
    if (group.sh_type != SHT_GROUP || group.sh_size < 4 || group.sh_info >= symbols_.size())
      continue;
    const auto members = file_.items<std::uint32_t>(group.sh_offset, group.sh_size / 4).subspan(1);
    if (std::find(members.begin(), members.end(), index) != members.end())
      return symbols_[group.sh_info].name;
  }
  throw damaged();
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
