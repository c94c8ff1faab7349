#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "binary/elf_file.h"

namespace jaxstack {

// New bytes at an offset, which may lie past the end of the file.
struct ByteEdit {
  std::uint64_t offset = 0;
  std::string bytes;
  // If not zero, this many bytes of the original at `copy_from` come before `bytes`.
  std::uint64_t copy_size = 0;
  std::uint64_t copy_from = 0;
};

// The edits, in the order of the file, that give a library this search path. A path that fits
// is overwritten; a longer one goes into a new segment at the end, and no code or data moves.
std::vector<ByteEdit> plan_search_path(const ElfFile& library, const SearchPath& wanted);

// Writes the edited file into the empty `target` and returns its SHA-256, in constant memory.
std::string copy_with_edits(const File& source, const std::vector<ByteEdit>& edits,
                            const File& target);

}  // namespace jaxstack
