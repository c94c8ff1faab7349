#include "graft/graft_tail.h"

#include <bit>
#include <cstring>

#include "graft/refusal.h"

namespace jaxstack {
namespace {

constexpr std::size_t kAddedSegments = 3;
// Four that are loaded, and those of DWARF.
constexpr std::size_t kAddedSections = 24;

// The new section headers follow the new names, with slack so that their place seldom changes.
std::uint64_t place_of_sections(const ElfFile& library, const std::string& names) {
  return round_up(library.size() + std::bit_ceil(names.size() + GraftTail::kPage), 8);
}

bool lacks_thread_block(const ElfFile& library, bool has_thread_locals) {
  return has_thread_locals && library.find_segment(PT_TLS) == nullptr;
}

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

GraftTail::GraftTail(const ElfFile& library, std::string names, bool has_thread_locals)
    : SegmentAppender(library,
                      place_of_sections(library, names) +
                          (library.sections().size() + kAddedSections) * sizeof(Elf64_Shdr),
                      PF_R | PF_X,
                      kAddedSegments + (lacks_thread_block(library, has_thread_locals) ? 1 : 0)),
      section_names_(library.text(&library.section(library.header().e_shstrndx))),
      sections_offset_(place_of_sections(library, names)) {
  added_[0].p_align = kPage;
  if (lacks_thread_block(library, has_thread_locals))
    segments_.push_back({PT_TLS, PF_R, 0, 0, 0, 0, 0, 1});
  // XLA's are 100 MB. They stand last, so their section can grow over the old section headers.
  const std::uint32_t link = library.find_section(".symtab")->sh_link;
  if (link == library.header().e_shstrndx) throw CannotGraft(refused::kSharedNames);
  Elf64_Shdr& strings = sections_.at(link);
  names_index_ = library.size() - strings.sh_offset;
  strings.sh_size = names_index_ + names.size();
  edits_.push_back({library.size(), std::move(names)});
}

std::uint16_t GraftTail::add_section(const std::string& name, std::uint32_t type,
                                     std::uint64_t flags, Room room) {
  sections_.push_back({static_cast<std::uint32_t>(section_names_.size()), type, SHF_ALLOC | flags,
                       room.address, offset_of(room.address), room.size, 0, 0, 1, 0});
  section_names_ += name + '\0';
  return static_cast<std::uint16_t>(sections_.size() - 1);
}

// Returns the offset of its end.
std::uint64_t GraftTail::extend_unloaded(const std::string& name, std::string bytes,
                                         std::uint64_t offset) {
  const Elf64_Shdr* old = library_.find_section(name);
  Elf64_Shdr& section =
      old != nullptr ? header_of(old) : sections_.at(add_section(name, SHT_PROGBITS, 0, {}));
  if (sections_.size() > library_.sections().size() + kAddedSections)
    throw CannotGraft(refused::kTooManySections);
  const std::uint64_t size = section.sh_size + bytes.size();
  edits_.push_back({offset, std::move(bytes), section.sh_size, section.sh_offset});
  section.sh_flags = section.sh_entsize = 0;
  section.sh_offset = offset;
  section.sh_size = size;
  return offset + size;
}

std::vector<ByteEdit> GraftTail::finish(const std::vector<Elf64_Sym>& symbols,
                                        std::map<std::string, std::string>&& unloaded) {
  std::uint64_t end = round_up(offset_of(file_end_), kPage);
  for (auto& [name, bytes] : unloaded) {
    if (!bytes.empty()) end = extend_unloaded(name, std::move(bytes), end);
  }
  // A debugger that trusted these would not look at what was added.
  for (const char* index : {".gdb_index", ".debug_names"}) {
    if (const Elf64_Shdr* old = library_.find_section(index); old != nullptr && !unloaded.empty())
      header_of(old) = {};
  }
  // Local symbols come first.
  Elf64_Shdr& table = header_of(library_.find_section(".symtab"));
  const std::uint64_t locals = std::uint64_t{table.sh_info} * sizeof(Elf64_Sym);
  const std::uint64_t added = symbols.size() * sizeof(Elf64_Sym);
  const std::uint64_t at = round_up(end, kPage);
  edits_.push_back({at, bytes_of(symbols), locals, table.sh_offset});
  edits_.push_back(
      {at + locals + added, section_names_, table.sh_size - locals, table.sh_offset + locals});
  table.sh_offset = at;
  table.sh_size += added;
  table.sh_info += static_cast<std::uint32_t>(symbols.size());
  Elf64_Shdr& names = sections_[library_.header().e_shstrndx];
  names.sh_offset = at + table.sh_size;
  names.sh_size = section_names_.size();
  return SegmentAppender::finish(sections_offset_);
}

std::map<std::string, std::string> link_debug_sections(Baseline& baseline, const GraftPlan& plan) {
  std::map<std::string, std::string> sections;
  for (const ReplacedObject& each : baseline.replaced())
    DebugLinker(baseline, plan, *each.new_object).add_to(sections);
  return sections;
}

}  // namespace jaxstack
