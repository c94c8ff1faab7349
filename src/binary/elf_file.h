#pragma once

#include <elf.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "util/byte_source.h"
#include "util/text.h"

namespace jaxstack {

// Where the loader looks for a library's dependencies.
struct SearchPath {
  std::int64_t tag = DT_NULL;  // DT_RUNPATH, the older DT_RPATH, or DT_NULL for none.
  std::string value = {};

  bool operator==(const SearchPath&) const = default;
};

// The one reader of ELF: a 64-bit little-endian library, program or object. It reads on demand, and
// checks every offset. Only one thread may use it at a time, unless its bytes are in memory.
class ElfFile {
 public:
  // The most that one table may take in memory. XLA's largest, its symbol names, is a tenth of it.
  static constexpr std::uint64_t kMaxTableBytes = std::uint64_t{1} << 30;

  // Throws if the headers are damaged.
  explicit ElfFile(const fs::path& path) : ElfFile(std::make_unique<FileBytes>(path)) {}
  // The bytes must outlive it.
  explicit ElfFile(const ByteSource& bytes);
  static bool is_elf(const fs::path& path);
  static bool is_elf(const ByteSource& bytes);

  std::uint64_t size() const { return size_; }
  const Elf64_Ehdr& header() const { return header_; }
  const std::vector<Elf64_Phdr>& segments() const { return segments_; }
  std::span<const Elf64_Shdr> sections() const { return sections_; }
  // Up to, and without, the terminating entry.
  const std::vector<Elf64_Dyn>& dynamic() const { return dynamic_; }

  // The first of that type; null if there is none.
  const Elf64_Phdr* find_segment(std::uint32_t type) const;
  const Elf64_Shdr& section(std::uint64_t index) const;
  std::string_view section_name(std::uint64_t index) const;
  // Null if there is none.
  const Elf64_Shdr* find_section(std::string_view name) const;
  // Where the byte that is loaded at this address lies in the file.
  std::optional<std::uint64_t> offset_of(std::uint64_t address) const;
  // The value of the dynamic entry with this tag.
  std::optional<std::uint64_t> dynamic_value(std::int64_t tag) const;
  // The whole dynamic string table.
  std::string_view dynamic_names() const { return text(strings_offset(), strings_size()); }
  // The strings of the entries with this tag, such as DT_NEEDED.
  Strings dynamic_strings(std::int64_t tag) const;
  // DT_RUNPATH, or without one DT_RPATH.
  SearchPath search_path() const;

  // Where the dynamic string table is in the file, and its size.
  std::uint64_t strings_offset() const;
  std::uint64_t strings_size() const { return dynamic_value(DT_STRSZ).value_or(0); }

  // The name at that index of a string table, which must end within `longest` bytes.
  std::string_view name_at(std::string_view names, std::uint64_t index,
                           std::size_t longest = std::string_view::npos) const;
  // Its .comment, which names compilers and the linker.
  std::string_view comment() const { return text(find_section(".comment")); }
  // Throws unless the range lies inside the file.
  void check_range(std::uint64_t offset, std::uint64_t size) const;
  // The Error to throw, which names the file.
  Error damaged(const std::string& problem) const;

  // A copy of `count` items at an offset. Throws unless they lie inside the file.
  template <typename T>
  std::vector<T> read(std::uint64_t offset, std::uint64_t count) const {
    check_table(offset, count, sizeof(T));
    std::vector<T> items(count);
    bytes_->read_at(offset, items.data(), count * sizeof(T));
    return items;
  }

  // The same where they lie in memory, or else read once and kept for as long as this lives.
  template <typename T>
  std::span<const T> items(std::uint64_t offset, std::uint64_t count) const {
    return {reinterpret_cast<const T*>(view(offset, count, sizeof(T), alignof(T))), count};
  }
  // Those of a section; none for null.
  template <typename T>
  std::span<const T> items(const Elf64_Shdr* table) const {
    return table == nullptr ? std::span<const T>()
                            : items<T>(table->sh_offset, table->sh_size / sizeof(T));
  }
  std::string_view text(std::uint64_t offset, std::uint64_t size) const {
    return {view(offset, size, 1, 1), size};
  }
  std::string_view text(const Elf64_Shdr* table) const {
    return table == nullptr ? "" : text(table->sh_offset, table->sh_size);
  }

 protected:
  explicit ElfFile(std::unique_ptr<ByteSource> bytes) : ElfFile(*bytes) {
    owned_ = std::move(bytes);
  }
  const ByteSource& source() const { return *bytes_; }

 private:
  void check_table(std::uint64_t offset, std::uint64_t count, std::size_t each) const;
  const char* view(std::uint64_t offset, std::uint64_t count, std::size_t each,
                   std::size_t alignment) const;
  std::string dynamic_string(std::uint64_t index) const;

  std::unique_ptr<ByteSource> owned_;
  const ByteSource* bytes_;
  std::uint64_t size_;
  std::string_view in_memory_;
  mutable std::map<std::pair<std::uint64_t, std::uint64_t>, std::vector<char>> kept_;
  Elf64_Ehdr header_{};
  std::vector<Elf64_Phdr> segments_;
  std::span<const Elf64_Shdr> sections_;
  std::uint32_t names_section_ = 0;
  std::vector<Elf64_Dyn> dynamic_;
};

// One whose tables are used where they lie. The file must not shrink meanwhile.
class MappedElf : public ElfFile {
 public:
  explicit MappedElf(const fs::path& path) : ElfFile(std::make_unique<MappedFile>(path)) {}
  const MappedFile& file() const { return static_cast<const MappedFile&>(source()); }
};

// Whether two libraries have the same sections, code, data and dependencies, and so differ at
// most in their search path and in what moved to make room for it.
bool same_apart_from_search_path(const ElfFile& left, const ElfFile& right);

}  // namespace jaxstack
