#include "graft/debug_sections.h"

#include <cstring>

#include "graft/refusal.h"

namespace jaxstack {
namespace {

// Adds one object's sections, as a linker would.
class DebugLinker {
 public:
  DebugLinker(Baseline& baseline, const GraftPlan& plan, const ObjectFile& object)
      : baseline_(baseline), object_(object), addresses_(object.sections().size()) {
    for (const ObjectSymbol& symbol : object.symbols()) {
      // A function that was not taken is some other object's, and has other lines.
      if (!symbol.is_global() || symbol.section == 0 || symbol.type == STT_FUNC) continue;
      if (const Elf64_Sym* kept = baseline.find_global(symbol.name))
        addresses_[symbol.section] = kept->st_value - symbol.value;
    }
    for (const Piece& piece : plan.pieces) {
      if (piece.object == &object && piece.kind != Piece::Kind::frame)
        addresses_[piece.section] = piece.address - piece.offset;
    }
  }

  void add_to(std::map<std::string, std::string>& sections) {
    std::map<std::uint32_t, std::size_t> starts;
    for (std::uint32_t i = 1; i < object_.sections().size(); ++i) {
      const std::string name(object_.section_name(i));
      if (!name.starts_with(".debug_")) continue;
      const Elf64_Shdr* own = baseline_.library().elf().find_section(name);
      if (((object_.section(i).sh_flags | (own == nullptr ? 0 : own->sh_flags)) & SHF_COMPRESSED) !=
          0)
        throw CannotGraft(refused::kCompressedLines);
      starts[i] = sections[name].size();
      addresses_[i] = starts[i] + (own == nullptr ? 0 : own->sh_size);
      sections[name] += object_.content(i, 0, object_.section(i).sh_size);
    }
    for (const auto& [index, start] : starts) {
      const std::string name(object_.section_name(index));
      for (const Elf64_Rela& field : object_.relocations(index)) {
        const auto type = ELF64_R_TYPE(field.r_info);
        const std::size_t width = type == R_X86_64_64 || type == R_X86_64_DTPOFF64 ? 8 : 4;
        if ((width == 4 && type != R_X86_64_32 && type != R_X86_64_DTPOFF32) ||
            field.r_offset + width > object_.section(index).sh_size)
          throw CannotGraft(refused::kOddLines, object_.source_name());
        // In these two, a pair of zeros would end the list.
        const std::uint64_t value =
            value_of(field).value_or(name == ".debug_ranges" || name == ".debug_loc" ? 1 : 0);
        std::memcpy(sections[name].data() + start + field.r_offset, &value, width);
      }
    }
  }

 private:
  // Nothing for what is not in the library.
  std::optional<std::uint64_t> value_of(const Elf64_Rela& field) const {
    const ObjectSymbol& symbol = object_.symbol_of(field);
    const std::optional<std::uint64_t> section = addresses_[symbol.section];
    if (!section) return std::nullopt;
    return *section + symbol.value + static_cast<std::uint64_t>(field.r_addend);
  }

  Baseline& baseline_;
  const ObjectFile& object_;
  std::vector<std::optional<std::uint64_t>> addresses_;  // By section.
};

}  // namespace

std::map<std::string, std::string> link_debug_sections(Baseline& baseline, const GraftPlan& plan) {
  std::map<std::string, std::string> sections;
  for (const ReplacedObject& each : baseline.replaced())
    DebugLinker(baseline, plan, *each.new_object).add_to(sections);
  return sections;
}

}  // namespace jaxstack
