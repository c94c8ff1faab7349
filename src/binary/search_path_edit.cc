#include "binary/search_path_edit.h"

#include <future>
#include <span>

#include "util/hash.h"
#include "util/interrupt.h"

namespace jaxstack {
namespace {

template <typename T>
std::string bytes_of(const std::vector<T>& items) {
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)};
}

std::uint64_t round_up(std::uint64_t value, std::uint64_t step) {
  return (value + step - 1) / step * step;
}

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

// A loadable segment after everything else, so far without a size.
Elf64_Phdr segment_at_end(const ElfFile& library) {
  std::uint64_t alignment = 4096;
  std::uint64_t memory_end = 0;
  for (const Elf64_Phdr& segment : library.segments()) {
    if (segment.p_type != PT_LOAD) continue;
    alignment = std::max(alignment, segment.p_align);
    memory_end = std::max(memory_end, segment.p_vaddr + segment.p_memsz);
  }
  constexpr std::uint64_t kLargestGap = 64 << 20;
  if (alignment > kLargestGap) throw library.damaged("its alignment is absurd");
  std::uint64_t offset = round_up(library.size(), alignment);
  const std::uint64_t address = std::max(offset, round_up(memory_end, alignment));
  // Some unwinders look for the program headers at base + e_phoff, so keep the two equal.
  if (address - offset <= kLargestGap) offset = address;
  return {PT_LOAD, PF_R | PF_W, offset, address, address, 0, 0, alignment};
}

// The new segment holds the program headers, the dynamic table and the string table.
std::vector<ByteEdit> plan_new_segment(const ElfFile& library, const SearchPath& wanted) {
  const std::uint64_t old_size = library.strings_size();
  library.check_range(library.strings_offset(), old_size);
  std::vector<Elf64_Dyn> entries = dynamic_with(library, wanted.tag, old_size);
  std::vector<Elf64_Phdr> segments = library.segments();
  Elf64_Phdr added = segment_at_end(library);

  struct Part {
    std::uint64_t offset, address, size;
  };
  const auto reserve = [&added](std::uint64_t size) {
    const Part part = {added.p_offset + added.p_filesz, added.p_vaddr + added.p_filesz, size};
    added.p_memsz = added.p_filesz += size;
    return part;
  };
  const Part headers = reserve((segments.size() + 1) * sizeof(Elf64_Phdr));
  const Part table = reserve(entries.size() * sizeof(Elf64_Dyn));
  const Part strings = reserve(old_size + wanted.value.size() + 1);

  for (Elf64_Dyn& entry : entries) {
    if (entry.d_tag == DT_STRTAB) entry.d_un.d_ptr = strings.address;
    if (entry.d_tag == DT_STRSZ) entry.d_un.d_val = strings.size;
  }
  for (Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_PHDR && segment.p_type != PT_DYNAMIC) continue;
    const Part& part = segment.p_type == PT_PHDR ? headers : table;
    segment.p_offset = part.offset;
    segment.p_vaddr = segment.p_paddr = part.address;
    segment.p_filesz = segment.p_memsz = part.size;
  }
  const auto last_load = std::find_if(segments.rbegin(), segments.rend(),
                                      [](const Elf64_Phdr& s) { return s.p_type == PT_LOAD; });
  segments.insert(last_load.base(), added);

  std::vector<Elf64_Shdr> sections = library.sections();
  for (Elf64_Shdr& section : sections) {
    const bool is_strings =
        section.sh_type == SHT_STRTAB && section.sh_offset == library.strings_offset();
    if (!is_strings && section.sh_type != SHT_DYNAMIC) continue;
    const Part& part = is_strings ? strings : table;
    section.sh_offset = part.offset;
    section.sh_addr = part.address;
    section.sh_size = part.size;
  }

  Elf64_Ehdr header = library.header();
  header.e_phoff = headers.offset;
  ++header.e_phnum;
  std::vector<ByteEdit> edits = {{0, bytes_of(std::vector{header})}};
  if (!sections.empty()) edits.push_back({header.e_shoff, bytes_of(sections)});
  edits.push_back({headers.offset, bytes_of(segments) + bytes_of(entries)});
  edits.push_back({strings.offset, wanted.value + '\0', old_size, library.strings_offset()});
  return edits;
}

using Output = std::function<void(std::uint64_t offset, std::string_view bytes)>;

// Hands over `size` bytes of the source from `from`, as if they were at `to`. Past the end of
// the source they are zero.
void emit_range(const File& source, std::uint64_t from, std::uint64_t to, std::uint64_t size,
                const Output& output) {
  constexpr std::uint64_t kPiece = sizeof(ReadBuffer);
  const std::uint64_t end = source.size();
  const auto buffer = std::make_unique_for_overwrite<ReadBuffer>();
  auto& piece = buffer->bytes;
  for (std::uint64_t done = 0; done < size; done += kPiece) {
    throw_if_interrupted();
    const std::uint64_t count = std::min(kPiece, size - done);
    const std::uint64_t present = std::min(count, end - std::min(end, from + done));
    source.read_at(from + done, piece.data(), present);
    std::fill(piece.data() + present, piece.data() + count, '\0');
    output(to + done, {piece.data(), count});
  }
}

std::uint64_t emit_edit(const File& source, const ByteEdit& edit, const Output& output) {
  emit_range(source, edit.copy_from, edit.offset, edit.copy_size, output);
  output(edit.offset + edit.copy_size, edit.bytes);
  return edit.offset + edit.copy_size + edit.bytes.size();
}

std::string hash_with_edits(const File& source, const std::vector<ByteEdit>& edits) {
  Sha256 hash;
  const Output output = [&](std::uint64_t, std::string_view bytes) { hash.update(bytes); };
  std::uint64_t at = 0;
  for (const ByteEdit& edit : edits) {
    if (edit.offset < at) throw Error(source.path().string() + " has tables that overlap");
    emit_range(source, at, at, edit.offset - at, output);
    at = emit_edit(source, edit, output);
  }
  if (at < source.size()) emit_range(source, at, at, source.size() - at, output);
  return hash.finish();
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
  std::sort(edits.begin(), edits.end(),
            [](const ByteEdit& a, const ByteEdit& b) { return a.offset < b.offset; });
  return edits;
}

std::string copy_with_edits(const File& source, const std::vector<ByteEdit>& edits,
                            const File& target) {
  // Hashing reads the source too, so it need not wait for the copy.
  auto digest = std::async(std::launch::async, [&] { return hash_with_edits(source, edits); });
  target.copy_from(source);
  for (const ByteEdit& edit : edits) {
    emit_edit(source, edit, [&](std::uint64_t offset, std::string_view bytes) {
      target.write_at(offset, bytes);
    });
  }
  return digest.get();
}

}  // namespace jaxstack
