#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "binary/object_file.h"

namespace jaxstack {

// The .eh_frame of an object, by which exceptions and debuggers unwind its functions.
struct ObjectFrames {
  // A function's entry has the function's address at this offset.
  static constexpr std::uint64_t kFunctionField = 8;

  // An entry, with its relocations.
  struct Frame {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    std::uint64_t common = 0;    // Where its shared entry is.
    std::uint64_t function = 0;  // From the start of that function's section.
    std::vector<Elf64_Rela> relocations = {};
  };

  explicit ObjectFrames(const ObjectFile& object);

  // Those of the functions in a section.
  std::vector<const Frame*> of(std::uint32_t code) const;

  std::uint32_t section = 0;
  std::map<std::uint64_t, Frame> by_offset;
  std::multimap<std::uint32_t, std::uint64_t> offsets;  // By the section of their function.
};

}  // namespace jaxstack
