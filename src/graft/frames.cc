#include "graft/frames.h"

#include "graft/refusal.h"

namespace jaxstack {

ObjectFrames::ObjectFrames(const ObjectFile& object) {
  for (std::uint32_t i = 1; i < object.sections().size(); ++i) {
    if (object.section_name(i) == ".eh_frame" && std::exchange(section, i) != 0)
      throw CannotGraft(refused::kTwoFrameSections, object.source_name());
  }
  if (section == 0) return;
  const std::string bytes = object.content(section, 0, object.section(section).sh_size);
  for (std::uint64_t at = 0; at + 8 <= bytes.size();) {
    std::array<std::uint32_t, 2> head{};  // Its length, and how far back its shared entry is.
    bytes.copy(reinterpret_cast<char*>(head.data()), 8, at);
    by_offset[at] = {at, std::uint64_t{head[0]} + 4, head[1] == 0 ? at : at + 4 - head[1]};
    at += std::uint64_t{head[0]} + 4;
  }
  for (const Elf64_Rela& relocation : object.relocations(section)) {
    if (by_offset.empty()) break;
    Frame& frame = std::prev(by_offset.upper_bound(relocation.r_offset))->second;
    frame.relocations.push_back(relocation);
    if (frame.common == frame.offset || relocation.r_offset != frame.offset + kFunctionField)
      continue;
    const ObjectSymbol& function = object.symbol_of(relocation);
    if (function.is_global() || ELF64_R_TYPE(relocation.r_info) != R_X86_64_PC32 ||
        !by_offset.contains(frame.common))
      throw CannotGraft(refused::kOddFrames, object.source_name());
    frame.function = function.value + static_cast<std::uint64_t>(relocation.r_addend);
    offsets.emplace(function.section, frame.offset);
  }
}

std::vector<const ObjectFrames::Frame*> ObjectFrames::of(std::uint32_t code) const {
  std::vector<const Frame*> frames;
  for (auto [entry, end] = offsets.equal_range(code); entry != end; ++entry)
    frames.push_back(&by_offset.at(entry->second));
  return frames;
}

}  // namespace jaxstack
