#include "graft/graft_tail.h"

#include <bit>

#include "binary/search_path_edit.h"
#include "graft/refusal.h"

namespace jaxstack {
namespace {

constexpr std::uint64_t kPage = 4096;
constexpr std::size_t kAddedSegments = 3;
// Four that are loaded, and those of DWARF.
constexpr std::size_t kAddedSections = 24;

std::size_t index_of_section(const ElfFile& library, const Elf64_Shdr* section) {
  return static_cast<std::size_t>(section - library.sections().data());
}

}  // namespace

GraftTail::GraftTail(const ElfFile& library, std::string names, bool has_thread_locals)
    : library_(library), sections_(library.sections()), segments_(library.segments()) {
  const Elf64_Shdr& section_names = sections_.at(library.header().e_shstrndx);
  section_names_ = bytes_of(library.read<char>(section_names.sh_offset, section_names.sh_size));
  // XLA's are 100 MB. They stand last, so their section can grow over the old section headers.
  Elf64_Shdr& strings = sections_.at(library.find_section(".symtab")->sh_link);
  if (&strings == &section_names) throw CannotGraft(refused::kSharedNames);
  names_index_ = library.size() - strings.sh_offset;
  strings.sh_size = names_index_ + names.size();
  sections_offset_ = round_up(library.size() + std::bit_ceil(names.size() + kPage), 8);
  edits_.push_back({library.size(), std::move(names)});

  Elf64_Phdr first = segment_at_end(
      library, sections_offset_ + (sections_.size() + kAddedSections) * sizeof(Elf64_Shdr));
  first.p_flags = PF_R | PF_X;
  first.p_align = kPage;
  added_.push_back(first);
  start_ = address_ = first.p_vaddr;
  start_offset_ = first.p_offset;
  if (has_thread_locals && library.find_segment(PT_TLS) == nullptr)
    segments_.push_back({PT_TLS, PF_R, 0, 0, 0, 0, 0, 1});
  move_segment(PT_PHDR, reserve((segments_.size() + kAddedSegments) * sizeof(Elf64_Phdr)));
}

void GraftTail::close_segment() {
  added_.back().p_filesz = std::max(file_end_, added_.back().p_vaddr) - added_.back().p_vaddr;
  added_.back().p_memsz = address_ - added_.back().p_vaddr;
}

void GraftTail::open_segment(std::uint32_t flags) {
  close_segment();
  address_ = round_up(address_, kPage);
  added_.push_back({PT_LOAD, flags, offset_of(address_), address_, address_, 0, 0, kPage});
}

GraftTail::Room GraftTail::reserve_zeros(std::uint64_t size, std::uint64_t alignment) {
  if (alignment > kPage) throw CannotGraft(refused::kOverAligned);
  address_ = round_up(address_, alignment) + size;
  return {address_ - size, size};
}

GraftTail::Room GraftTail::reserve(std::uint64_t size, std::uint64_t alignment) {
  const Room room = reserve_zeros(size, alignment);
  file_end_ = address_;
  return room;
}

void GraftTail::write(std::uint64_t address, std::string bytes, std::uint64_t copy_size,
                      std::uint64_t copy_from) {
  if (!bytes.empty() || copy_size != 0)
    edits_.push_back({offset_of(address), std::move(bytes), copy_size, copy_from});
}

void GraftTail::move_section(std::string_view name, Room room, std::optional<std::uint32_t> info) {
  const Elf64_Shdr* old = library_.find_section(name);
  if (old == nullptr) return;
  Elf64_Shdr& section = sections_[index_of_section(library_, old)];
  section.sh_addr = room.address;
  section.sh_offset = offset_of(room.address);
  section.sh_size = room.size;
  section.sh_info = info.value_or(section.sh_info);
}

void GraftTail::move_segment(std::uint32_t type, Room room,
                             std::optional<std::uint64_t> alignment) {
  for (Elf64_Phdr& segment : segments_) {
    if (segment.p_type != type) continue;
    segment.p_vaddr = segment.p_paddr = room.address;
    segment.p_offset = offset_of(room.address);
    segment.p_filesz = segment.p_memsz = room.size;
    segment.p_align = alignment.value_or(segment.p_align);
  }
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
  Elf64_Shdr& section = sections_.at(old != nullptr ? index_of_section(library_, old)
                                                    : add_section(name, SHT_PROGBITS, 0, {}));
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
                                        std::map<std::string, std::string> unloaded) {
  close_segment();
  std::uint64_t end = round_up(offset_of(file_end_), kPage);
  for (auto& [name, bytes] : unloaded) {
    if (!bytes.empty()) end = extend_unloaded(name, std::move(bytes), end);
  }
  // A debugger that trusted these would not look at what was added.
  for (const char* index : {".gdb_index", ".debug_names"}) {
    if (const Elf64_Shdr* old = library_.find_section(index); old != nullptr && !unloaded.empty())
      sections_[index_of_section(library_, old)] = {};
  }
  // Local symbols come first.
  Elf64_Shdr& table = sections_[index_of_section(library_, library_.find_section(".symtab"))];
  const std::uint64_t locals = std::uint64_t{table.sh_info} * sizeof(Elf64_Sym);
  const std::uint64_t added = symbols.size() * sizeof(Elf64_Sym);
  const std::uint64_t at = round_up(end, kPage);
  edits_.push_back({at, bytes_of(symbols), locals, table.sh_offset});
  edits_.push_back(
      {at + locals + added, section_names_, table.sh_size - locals, table.sh_offset + locals});
  table.sh_offset = at;
  table.sh_size += added;
  table.sh_info += static_cast<std::uint32_t>(symbols.size());
  Elf64_Ehdr header = library_.header();
  sections_[header.e_shstrndx].sh_offset = at + table.sh_size;
  sections_[header.e_shstrndx].sh_size = section_names_.size();

  const auto last_load =
      std::find_if(segments_.rbegin(), segments_.rend(),
                   [](const Elf64_Phdr& each) { return each.p_type == PT_LOAD; });
  segments_.insert(last_load.base(), added_.begin(), added_.end());
  header.e_phoff = start_offset_;
  header.e_phnum = static_cast<std::uint16_t>(segments_.size());
  header.e_shoff = sections_offset_;
  header.e_shnum = static_cast<std::uint16_t>(sections_.size());
  edits_.push_back({0, bytes_of<Elf64_Ehdr>({header})});
  edits_.push_back({header.e_phoff, bytes_of(segments_)});
  edits_.push_back({header.e_shoff, bytes_of(sections_)});
  return std::move(edits_);
}

}  // namespace jaxstack
