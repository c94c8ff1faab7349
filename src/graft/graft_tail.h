#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "binary/byte_edit.h"
#include "binary/elf_file.h"

namespace jaxstack {

// What a graft appends to a library: its room, its content, and the headers that describe it.
//
// The headers and the start of the code have places that depend only on the library and roughly on
// the length of the new names. So the library's own bytes change in the same way from one edit of
// a file to the next, and need not be hashed again.
class GraftTail {
 public:
  // A range that has been given room.
  struct Room {
    std::uint64_t address = 0;
    std::uint64_t size = 0;
  };

  // `names` are appended to the strings of .symtab. The first segment is open, for code.
  GraftTail(const ElfFile& library, std::string names, bool has_thread_locals);

  // Where the first of `names` is in that table.
  std::uint64_t names_index() const { return names_index_; }

  // Ends the open segment, and opens one with these PF_ flags. There are three in all.
  void open_segment(std::uint32_t flags);
  Room reserve(std::uint64_t size, std::uint64_t alignment = 8);
  // The same without room in the file, at the end of the last segment.
  Room reserve_zeros(std::uint64_t size, std::uint64_t alignment);
  std::uint64_t next_address() const { return address_; }

  // Fills a room, first with `copy_size` bytes of the library from the offset `copy_from`.
  void write(std::uint64_t address, std::string bytes, std::uint64_t copy_size = 0,
             std::uint64_t copy_from = 0);
  // Says that a section of the library, if it has it, is now there.
  void move_section(std::string_view name, Room room, std::optional<std::uint32_t> info = {});
  void move_segment(std::uint32_t type, Room room, std::optional<std::uint64_t> alignment = {});
  // Returns its index. There are at most four.
  std::uint16_t add_section(const std::string& name, std::uint32_t type, std::uint64_t flags,
                            Room room);

  // All edits past the library's end, after that of its header, with these local symbols added.
  // `unloaded` is appended to the sections of those names.
  std::vector<ByteEdit> finish(const std::vector<Elf64_Sym>& symbols,
                               std::map<std::string, std::string> unloaded);

 private:
  std::uint64_t offset_of(std::uint64_t address) const { return address - start_ + start_offset_; }
  void close_segment();
  std::uint64_t extend_unloaded(const std::string& name, std::string bytes, std::uint64_t offset);

  const ElfFile& library_;
  std::vector<Elf64_Shdr> sections_;
  std::vector<Elf64_Phdr> segments_;
  std::vector<Elf64_Phdr> added_;
  std::string section_names_;
  std::vector<ByteEdit> edits_;
  std::uint64_t names_index_ = 0;
  std::uint64_t sections_offset_ = 0;
  std::uint64_t start_ = 0;
  std::uint64_t start_offset_ = 0;
  std::uint64_t address_ = 0;
  std::uint64_t file_end_ = 0;  // As an address.
};

}  // namespace jaxstack
