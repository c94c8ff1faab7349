#include "binary/segment_appender.h"

namespace jaxstack {
namespace {

// A loadable segment after everything else in a file of that size, so far without a size.
Elf64_Phdr segment_at_end(const ElfFile& library, std::uint64_t file_size, std::uint32_t flags) {
  std::uint64_t alignment = SegmentAppender::kPage;
  std::uint64_t memory_end = 0;
  for (const Elf64_Phdr& segment : library.segments()) {
    if (segment.p_type != PT_LOAD) continue;
    alignment = std::max(alignment, segment.p_align);
    memory_end = std::max(memory_end, segment.p_vaddr + segment.p_memsz);
  }
  constexpr std::uint64_t kLargestGap = 64 << 20;
  if (alignment > kLargestGap) throw library.damaged("its alignment is absurd");
  std::uint64_t offset = round_up(file_size, alignment);
  const std::uint64_t address = std::max(offset, round_up(memory_end, alignment));
  // Some unwinders look for the program headers at base + e_phoff, so keep the two equal.
  if (address - offset <= kLargestGap) offset = address;
  return {PT_LOAD, flags, offset, address, address, 0, 0, alignment};
}

}  // namespace

SegmentAppender::SegmentAppender(const ElfFile& library, std::uint64_t file_size,
                                 std::uint32_t flags, std::size_t added)
    : library_(library),
      sections_(library.sections().begin(), library.sections().end()),
      segments_(library.segments()),
      added_{segment_at_end(library, file_size, flags)},
      address_(added_[0].p_vaddr) {
  move_segment(PT_PHDR, reserve((segments_.size() + added) * sizeof(Elf64_Phdr)));
}

void SegmentAppender::close_segment() {
  added_.back().p_filesz = std::max(file_end_, added_.back().p_vaddr) - added_.back().p_vaddr;
  added_.back().p_memsz = address_ - added_.back().p_vaddr;
}

void SegmentAppender::open_segment(std::uint32_t flags) {
  close_segment();
  address_ = round_up(address_, kPage);
  added_.push_back({PT_LOAD, flags, offset_of(address_), address_, address_, 0, 0, kPage});
}

SegmentAppender::Room SegmentAppender::reserve_zeros(std::uint64_t size, std::uint64_t alignment) {
  address_ = round_up(address_, alignment) + size;
  return {address_ - size, size};
}

SegmentAppender::Room SegmentAppender::reserve(std::uint64_t size, std::uint64_t alignment) {
  const Room room = reserve_zeros(size, alignment);
  file_end_ = address_;
  return room;
}

void SegmentAppender::write(std::uint64_t address, std::string bytes, std::uint64_t copy_size,
                            std::uint64_t copy_from) {
  if (!bytes.empty() || copy_size != 0)
    edits_.push_back({offset_of(address), std::move(bytes), copy_size, copy_from});
}

void SegmentAppender::move_section(const Elf64_Shdr* old, Room room,
                                   std::optional<std::uint32_t> info) {
  if (old == nullptr) return;
  Elf64_Shdr& section = header_of(old);
  section.sh_addr = room.address;
  section.sh_offset = offset_of(room.address);
  section.sh_size = room.size;
  section.sh_info = info.value_or(section.sh_info);
}

void SegmentAppender::move_segment(std::uint32_t type, Room room,
                                   std::optional<std::uint64_t> alignment) {
  for (Elf64_Phdr& segment : segments_) {
    if (segment.p_type != type) continue;
    segment.p_vaddr = segment.p_paddr = room.address;
    segment.p_offset = offset_of(room.address);
    segment.p_filesz = segment.p_memsz = room.size;
    segment.p_align = alignment.value_or(segment.p_align);
  }
}

std::vector<ByteEdit> SegmentAppender::finish(std::uint64_t sections_offset) {
  close_segment();
  const auto last_load =
      std::find_if(segments_.rbegin(), segments_.rend(),
                   [](const Elf64_Phdr& each) { return each.p_type == PT_LOAD; });
  segments_.insert(last_load.base(), added_.begin(), added_.end());
  Elf64_Ehdr header = library_.header();
  header.e_phoff = added_[0].p_offset;
  header.e_phnum = static_cast<std::uint16_t>(segments_.size());
  header.e_shoff = sections_offset;
  header.e_shnum = static_cast<std::uint16_t>(sections_.size());
  edits_.push_back({0, bytes_of<Elf64_Ehdr>({header})});
  edits_.push_back({header.e_phoff, bytes_of(segments_)});
  if (!sections_.empty()) edits_.push_back({header.e_shoff, bytes_of(sections_)});
  return in_file_order(std::move(edits_));
}

}  // namespace jaxstack
