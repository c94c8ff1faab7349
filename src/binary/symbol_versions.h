#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "binary/elf_file.h"

namespace jaxstack {

// The version of a symbol that a library asks of another, such as GLIBC_2.14 of libc.so.6.
struct NeededVersion {
  std::string library;
  std::string name;
  std::uint16_t flags = 0;

  bool operator==(const NeededVersion&) const = default;
};

// By the number that a symbol has for it in .gnu.version.
using NeededVersions = std::map<std::uint16_t, NeededVersion>;

// The hash of the System V ABI, which the loader compares before a name.
std::uint32_t elf_hash(std::string_view name);

// Those of .gnu.version_r.
NeededVersions read_needed_versions(const ElfFile& library);

// The content of .gnu.version_r, and its number of libraries. `add_string` puts a name into the
// dynamic string table, and returns where.
std::pair<std::string, std::uint32_t> format_needed_versions(
    const NeededVersions& versions,
    const std::function<std::uint32_t(const std::string&)>& add_string);

// One entry of a library's dynamic symbol table.
struct DynamicSymbol {
  Elf64_Sym entry = {};
  NeededVersion version = {};  // Empty for a definition, and for a reference to any version.

  std::uint16_t version_number = 0;  // In its own library.

  bool is_defined() const { return entry.st_shndx != SHN_UNDEF; }
  bool is_strong() const { return ELF64_ST_BIND(entry.st_info) == STB_GLOBAL; }
};

// What a library exports and imports, by name.
std::map<std::string, DynamicSymbol> read_dynamic_symbols(const ElfFile& library);

}  // namespace jaxstack
