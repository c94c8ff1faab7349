#pragma once

#include <cstdint>
#include <vector>

#include "binary/byte_edit.h"
#include "binary/elf_file.h"

namespace jaxstack {

// The edits, in the order of the file, that give a library this search path. A path that fits
// is overwritten; a longer one goes into a new segment at the end, and no code or data moves.
std::vector<ByteEdit> plan_search_path(const ElfFile& library, const SearchPath& wanted);

}  // namespace jaxstack
