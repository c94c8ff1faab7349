#pragma once

#include "binary/byte_edit.h"
#include "binary/elf_file.h"

namespace jaxstack {

// Gives a library new loadable segments at its end, so that no code or data moves. A table that
// must grow gets a copy there, and the headers are pointed at that. So do the program headers
// themselves.
class SegmentAppender {
 public:
  static constexpr std::uint64_t kPage = 4096;

  // A range that has been given room.
  struct Room {
    std::uint64_t address = 0;
    std::uint64_t size = 0;
  };

  // Opens the first segment, with these PF_ flags and past `file_size`. It starts with the program
  // headers, which have room for `added` more.
  SegmentAppender(const ElfFile& library, std::uint64_t file_size, std::uint32_t flags,
                  std::size_t added);

  // Ends the open segment, and opens the next.
  void open_segment(std::uint32_t flags);
  // The alignment is at most a page.
  Room reserve(std::uint64_t size, std::uint64_t alignment = 8);
  // The same without room in the file, at the end of the last segment.
  Room reserve_zeros(std::uint64_t size, std::uint64_t alignment);
  std::uint64_t next_address() const { return address_; }
  // Fills a room, first with `copy_size` bytes of the library from the offset `copy_from`.
  void write(std::uint64_t address, std::string bytes, std::uint64_t copy_size = 0,
             std::uint64_t copy_from = 0);
  // Says that a section of the library, unless it is null, is now there.
  void move_section(const Elf64_Shdr* old, Room room, std::optional<std::uint32_t> info = {});
  void move_section(std::string_view name, Room room, std::optional<std::uint32_t> info = {}) {
    move_section(library_.find_section(name), room, info);
  }
  void move_segment(std::uint32_t type, Room room, std::optional<std::uint64_t> alignment = {});
  // All edits in the order of the file, with the section headers at that offset.
  std::vector<ByteEdit> finish(std::uint64_t sections_offset);

 protected:
  std::uint64_t offset_of(std::uint64_t address) const {
    return address - added_[0].p_vaddr + added_[0].p_offset;
  }
  // The new header of one of the library's own sections.
  Elf64_Shdr& header_of(const Elf64_Shdr* old) {
    return sections_[static_cast<std::size_t>(old - library_.sections().data())];
  }

  const ElfFile& library_;
  std::vector<Elf64_Shdr> sections_;
  std::vector<Elf64_Phdr> segments_;
  std::vector<Elf64_Phdr> added_;
  std::vector<ByteEdit> edits_;
  std::uint64_t file_end_ = 0;  // As an address.

 private:
  void close_segment();

  std::uint64_t address_ = 0;
};

}  // namespace jaxstack
