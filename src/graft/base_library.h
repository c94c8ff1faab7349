#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "binary/elf_file.h"
#include "graft/refusal.h"
#include "graft/row_tables.h"

namespace jaxstack {

// The library that a graft starts from, with an index of its symbols, so that a graft takes time by
// the size of its own objects.
class BaseLibrary {
 public:
  // Throws CannotGraft if the file is of a kind that takes no graft.
  static void refuse_ungraftable(const ElfFile& library);
  static void write_index(const fs::path& library, const fs::path& index);
  BaseLibrary(const fs::path& library, const fs::path& index);

  const ElfFile& elf() const { return elf_; }
  const MappedFile& file() const { return elf_.file(); }

  // Its definitions in .symtab. A row's detail is the number of the file symbol that it stands
  // under, from one.
  IndexRows symbols(std::string_view name) const { return index_.named(kNames, name); }
  // The same by address, from `begin` up to `end`.
  IndexRows symbols_at(std::uint64_t begin, std::uint64_t end) const {
    return index_.between(kAddresses, begin, end);
  }
  // Its file symbols, each with its own number.
  IndexRows file_symbols(std::string_view name) const { return index_.named(kFiles, name); }
  std::size_t file_count() const { return index_.all(kFiles).size(); }
  // The file symbol of that number, and those that stand under it.
  std::span<const Elf64_Sym> symbols_of_file(std::uint32_t number) const;
  // lld and mold list what they have made local under the file that it came from. Other linkers put
  // that after the last file's symbols, where all put the exports.
  bool tells_origin(const IndexRow& row) const { return row.detail != file_count(); }
  // The number of the file that has the function or variable there; zero if that is not known.
  std::uint32_t file_at(std::uint64_t address) const;
  const Elf64_Sym& symbol(const IndexRow& row) const { return symbols_[row.index]; }
  std::string_view name_of(const Elf64_Sym& symbol) const;

  // What `index_strings` has under that key.
  IndexRows strings(std::uint64_t key) const { return index_.between(kStrings, key, key + 1); }

  std::span<const Elf64_Sym> dynamic_symbols() const { return dynamic_symbols_; }
  // The name's place in .dynsym, as an export or an import; zero if it has none.
  std::uint32_t find_dynamic(std::string_view name) const;
  bool imports(std::string_view name) const;
  bool exports(std::string_view name) const { return find_dynamic(name) != 0 && !imports(name); }

  // The file name of the source that has the function or variable there; "" if that is not known.
  std::string_view source_at(std::uint64_t address) const {
    const std::uint32_t number = file_at(address);
    return number == 0 ? "" : name_of(symbols_of_file(number)[0]);
  }
  // What is loaded there, before relocation. Shorter where the file has no more.
  std::string_view bytes_at(std::uint64_t address, std::uint64_t size) const;
  // Those of .rela.dyn.
  std::span<const Elf64_Rela> relocations() const { return relocations_; }
  // What the loader writes from `begin` up to `end`, packed relocations included, in order.
  std::vector<Elf64_Rela> relocations_between(std::uint64_t begin, std::uint64_t end) const;
  bool has_packed_relocations() const;
  // What the loader calls, in order.
  std::vector<Elf64_Rela> initializers() const;

  // .eh_frame_hdr: a head, and for each function its distance from there and that of its frame.
  static constexpr std::size_t kFrameIndexHead = 3;
  std::span<const std::int32_t> frame_index() const { return frame_index_; }
  // Where the frame of the function at that address is, if it has one.
  std::optional<std::uint64_t> frame_of(std::uint64_t function) const;

 private:
  enum : std::uint8_t { kNames, kAddresses, kDynamic, kFiles, kStrings };

  void sort_relocations() const;

  MappedElf elf_;
  RowTables index_;
  std::span<const Elf64_Sym> symbols_;
  std::string_view names_;
  std::span<const Elf64_Sym> dynamic_symbols_;
  std::span<const Elf64_Rela> relocations_;
  std::span<const std::int32_t> frame_index_;
  // Linkers sort the relative relocations, which are most. The others are sorted when first needed.
  mutable std::span<const Elf64_Rela> sorted_;
  mutable std::optional<std::vector<Elf64_Rela>> others_;
};

inline CannotGraft ambiguous_symbol(std::string_view name) {
  return CannotGraft(refused::kAmbiguousSymbol, describe_symbol(name));
}

}  // namespace jaxstack
