#include "graft/reference_scan.h"

#include <cstring>

#include "util/interrupt.h"

namespace jaxstack {
namespace {

// The two bytes before a distance are the least that tells what it is.
constexpr std::size_t kOpcodeBytes = 2;
// An operand counts from the end of its instruction, which may have an immediate after it.
constexpr std::uint64_t kMostImmediateBytes = 4;

bool is_branch(const char* field) {
  return field[-1] == '\xe8' || field[-1] == '\xe9' ||
         (field[-2] == '\x0f' && (field[-1] & 0xf0) == 0x80);
}

bool is_relative_operand(const char* field) { return (field[-1] & 0xc7) == 0x05; }

std::uint32_t distance_at(const char* field) {
  std::uint32_t distance = 0;
  std::memcpy(&distance, field, sizeof distance);
  return distance;
}

// Whether any field that starts in a block leads into a range. Addresses have 32 bits, as distances
// do, and nothing branches, so that the compiler can take several fields at once.
constexpr std::size_t kBlockBytes = 64;
bool may_lead_into(const char* block, std::uint32_t address, std::uint32_t begin,
                   std::uint32_t size) {
  std::uint32_t hits = 0;
  for (std::uint32_t shift = 0; shift < 4; ++shift) {
    for (std::uint32_t i = 0; i < kBlockBytes / 4; ++i) {
      hits |= static_cast<std::uint32_t>(distance_at(block + shift + std::size_t{4} * i) + 4 * i +
                                             (address + shift + 4 - begin) <
                                         size);
    }
  }
  return hits != 0;
}

// A few ranges that cover the targets, and the operands that fall just short of them.
std::vector<std::pair<std::uint64_t, std::uint64_t>> cover(const AddressRanges& targets) {
  constexpr std::uint64_t kLargestGap = 4 << 20;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> spans;
  for (const auto& [begin, end] : targets) {
    if (spans.empty() || begin > spans.back().second + kLargestGap)
      spans.emplace_back(begin - kMostImmediateBytes, end);
    spans.back().second = end;
  }
  return spans;
}

}  // namespace

std::optional<std::uint64_t> range_of(const AddressRanges& ranges, std::uint64_t address) {
  auto after = ranges.upper_bound(address);
  if (after == ranges.begin() || address >= (--after)->second) return std::nullopt;
  return after->first;
}

void scan_code(std::string_view code, std::uint64_t address, const ReferenceVisitor& visit) {
  for (std::size_t at = kOpcodeBytes; at + 4 <= code.size(); ++at) {
    const char* field = code.data() + at;
    const std::uint64_t to = static_cast<std::uint32_t>(address + at + 4 + distance_at(field));
    if (is_branch(field)) visit(address + at, to);
    if (!is_relative_operand(field)) continue;
    for (const std::uint64_t immediate : {0U, 1U, 2U, 4U}) visit(address + at, to + immediate);
  }
}

void scan_references(const BaseLibrary& library, const AddressRanges& targets,
                     const ReferenceVisitor& visit) {
  if (targets.empty()) return;
  const ReferenceVisitor visit_target = [&](std::uint64_t from, std::uint64_t to) {
    if (range_of(targets, to)) visit(from, to);
  };
  const auto spans = cover(targets);
  for (const Elf64_Shdr& section : library.elf().sections()) {
    if ((section.sh_flags & SHF_EXECINSTR) == 0) continue;
    // Two bytes early, for a branch at its very start.
    const std::string_view code =
        library.file().text(section.sh_offset - kOpcodeBytes, section.sh_size + kOpcodeBytes);
    const std::uint64_t address = section.sh_addr - kOpcodeBytes;
    constexpr std::size_t kBetweenReleases = 16 << 20;
    for (std::size_t at = 0; at < code.size(); at += kBlockBytes) {
      const std::string_view block = code.substr(at, kOpcodeBytes + kBlockBytes + 3);
      const auto may_reach = [&](const auto& span) {
        return block.size() < kOpcodeBytes + kBlockBytes + 3 ||
               may_lead_into(block.data() + kOpcodeBytes,
                             static_cast<std::uint32_t>(address + at + kOpcodeBytes),
                             static_cast<std::uint32_t>(span.first),
                             static_cast<std::uint32_t>(span.second - span.first));
      };
      if (std::any_of(spans.begin(), spans.end(), may_reach))
        scan_code(block, address + at, visit_target);
      if (at % kBetweenReleases != 0) continue;
      throw_if_interrupted();
      library.file().release();
    }
  }
  for (const Elf64_Rela& pointer : library.relocations_between(0, ~std::uint64_t{0})) {
    if (pointer.r_info == R_X86_64_RELATIVE)
      visit_target(pointer.r_offset, static_cast<std::uint64_t>(pointer.r_addend));
  }
}

}  // namespace jaxstack
