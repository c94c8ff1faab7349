#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "binary/elf_file.h"

namespace jaxstack {

// The version of a symbol that a file asks of a library, such as GLIBC_2.14 of libc.so.6.
struct NeededVersion {
  std::string library;
  std::string name;
  std::uint16_t flags = 0;   // With VER_FLG_WEAK, the loader goes on without it.
  std::uint16_t number = 0;  // By which that file's symbols name it.
};

// What an ELF file asks of the dynamic loader and of the CPU, and what it offers.
struct Linkage {
  // The most entries that one of its lists may have. glibc has fewer than a hundred versions.
  static constexpr std::size_t kMaxEntries = 4096;

  std::uint16_t machine = EM_NONE;
  bool is_dynamic = false;
  std::string interpreter;  // Only programs have one.
  std::string soname;
  Strings needed;
  SearchPath search_path;
  bool skips_system_folders = false;  // Linked with `-z nodefaultlib`.
  bool binds_now = false;             // Linked with `-z now`.
  bool needs_executable_stack = false;
  std::vector<NeededVersion> version_needs;
  Strings versions;   // Those that it defines.
  int isa_level = 0;  // 2 for x86-64-v2; 0 if it is not marked.

  static Linkage read(const ElfFile& elf);
};

// A symbol that another file must define.
struct Import {
  std::string_view name;
  const NeededVersion* version = nullptr;
  bool weak = false;
};

// Visits each undefined dynamic symbol. An Import is valid only during its visit.
void for_each_import(const ElfFile& elf, const Linkage& linkage,
                     const std::function<void(const Import&)>& visit);

// Visits the name of each defined dynamic symbol, with its version or "".
void for_each_export(const ElfFile& elf, const Linkage& linkage,
                     const std::function<void(std::string_view, std::string_view)>& visit);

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
