#include "binary/search_path_edit.h"

#include "binary/segment_appender.h"

namespace jaxstack {
namespace {

bool is_search_path(const Elf64_Dyn& entry) {
  return entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH;
}

// Linkers let a name share the tail of a longer string: `lib` may live inside `/opt/rocm/lib`.
bool tail_is_shared(const ElfFile& library, std::uint64_t begin, std::uint64_t end) {
  const auto inside = [&](std::uint64_t index) { return index >= begin && index < end; };
  for (const Elf64_Dyn& entry : library.dynamic()) {
    const bool names = entry.d_tag == DT_NEEDED || entry.d_tag == DT_SONAME;
    if (names && inside(entry.d_un.d_val)) return true;
  }
  for (const Elf64_Shdr& section : library.sections()) {
    if (section.sh_type != SHT_DYNSYM) continue;
    constexpr std::uint64_t kBatch = 16384;
    const std::uint64_t count = section.sh_size / sizeof(Elf64_Sym);
    for (std::uint64_t first = 0; first < count; first += kBatch) {
      for (const Elf64_Sym& symbol : library.read<Elf64_Sym>(
               section.sh_offset + first * sizeof(Elf64_Sym), std::min(kBatch, count - first))) {
        if (inside(symbol.st_name)) return true;
      }
    }
    return false;
  }
  return true;  // Without section headers there is no telling.
}

// The dynamic table with the search path at this index of the string table, terminated.
std::vector<Elf64_Dyn> dynamic_with(const ElfFile& library, std::int64_t tag, std::uint64_t index) {
  std::vector<Elf64_Dyn> entries = library.dynamic();
  const auto old = std::find_if(entries.begin(), entries.end(), is_search_path);
  // patchelf also puts a new entry first.
  const std::ptrdiff_t position = old == entries.end() ? 0 : old - entries.begin();
  std::erase_if(entries, is_search_path);
  if (tag != DT_NULL) entries.insert(entries.begin() + position, {tag, {index}});
  entries.resize(std::max(entries.size(), library.dynamic().size()) + 1);
  return entries;
}

// The new segment holds the program headers, the dynamic table and the string table.
std::vector<ByteEdit> plan_new_segment(const ElfFile& library, const SearchPath& wanted) {
  const std::uint64_t old_size = library.strings_size();
  library.check_range(library.strings_offset(), old_size);
  std::vector<Elf64_Dyn> entries = dynamic_with(library, wanted.tag, old_size);
  SegmentAppender tail(library, library.size(), PF_R | PF_W, 1);
  const SegmentAppender::Room table = tail.reserve(entries.size() * sizeof(Elf64_Dyn));
  const SegmentAppender::Room strings = tail.reserve(old_size + wanted.value.size() + 1);

  for (Elf64_Dyn& entry : entries) {
    if (entry.d_tag == DT_STRTAB) entry.d_un.d_ptr = strings.address;
    if (entry.d_tag == DT_STRSZ) entry.d_un.d_val = strings.size;
  }
  tail.write(table.address, bytes_of(entries));
  tail.write(strings.address, wanted.value + '\0', old_size, library.strings_offset());
  tail.move_segment(PT_DYNAMIC, table);
  for (const Elf64_Shdr& section : library.sections()) {
    if (section.sh_type == SHT_DYNAMIC) tail.move_section(&section, table);
    if (section.sh_type == SHT_STRTAB && section.sh_offset == library.strings_offset())
      tail.move_section(&section, strings);
  }
  return tail.finish(library.header().e_shoff);
}

}  // namespace

std::vector<ByteEdit> plan_search_path(const ElfFile& library, const SearchPath& wanted) {
  const SearchPath present = library.search_path();
  if (present == wanted) return {};
  const std::uint64_t index = present.tag == DT_NULL ? 0 : *library.dynamic_value(present.tag);
  const bool fits = present.tag != DT_NULL && wanted.value.size() <= present.value.size() &&
                    !tail_is_shared(library, index, index + wanted.value.size() + 1);
  if (wanted.tag != DT_NULL && !fits) return plan_new_segment(library, wanted);

  std::vector<ByteEdit> edits = {{library.find_segment(PT_DYNAMIC)->p_offset,
                                  bytes_of(dynamic_with(library, wanted.tag, index))}};
  if (wanted.tag != DT_NULL)
    edits.push_back({library.strings_offset() + index, wanted.value + '\0'});
  return in_file_order(std::move(edits));
}

}  // namespace jaxstack
