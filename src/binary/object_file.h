#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "binary/elf_file.h"

namespace jaxstack {

struct ObjectSymbol {
  std::string_view name;
  std::uint64_t value = 0;  // From the start of its section.
  std::uint64_t size = 0;
  std::uint32_t section = 0;  // Zero if it is in none.
  std::uint8_t binding = STB_LOCAL;
  std::uint8_t type = STT_NOTYPE;
  std::uint8_t visibility = STV_DEFAULT;
  bool is_defined = false;

  bool is_global() const { return binding != STB_LOCAL; }
  // Whether a second definition would be an error, or a reference must be met.
  bool is_strong() const { return binding == STB_GLOBAL; }
  // Whether it is a function or variable whose name the linker passes on.
  bool is_named() const {
    return type != STT_SECTION && type != STT_FILE && !name.empty() && !name.starts_with(".L");
  }
};

// What a compiler gives the linker, with its symbols and relocations by section.
class ObjectFile : public MappedElf {
 public:
  // Throws if it is something else, or damaged.
  explicit ObjectFile(const fs::path& path);

  // The name of its source; "" if it has none, or several.
  std::string_view source_name() const { return source_name_; }
  const std::vector<ObjectSymbol>& symbols() const { return symbols_; }
  const ObjectSymbol& symbol_of(const Elf64_Rela& relocation) const;

  // `size` bytes of a section, also of one that takes no room in the file.
  std::string content(std::uint32_t index, std::uint64_t offset, std::uint64_t size) const;
  std::span<const Elf64_Rela> relocations(std::uint32_t index) const;
  // Whether the program may write there once it has been loaded.
  bool is_mutable(std::uint32_t index) const;
  // The name by which the linker keeps one copy of the section; "" if it is in no group.
  std::string_view group_name(std::uint32_t index) const;

 private:
  void read_symbols(const Elf64_Shdr& table, std::span<const std::uint32_t> large_indexes);

  std::vector<std::uint32_t> relocation_sections_;
  std::vector<ObjectSymbol> symbols_;
  std::string_view source_name_;
};

// A symbol as its source spells it.
std::string spell_symbol(std::string_view name);
// The same in backquotes, and cut to a length that fits a message.
std::string describe_symbol(std::string_view name);

}  // namespace jaxstack
