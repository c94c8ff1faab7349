#include "binary/elf_file.h"

#include <unistd.h>

#include <array>
#include <cstring>

#include "util/interrupt.h"

namespace jaxstack {
namespace {

bool supported(const unsigned char* ident) {
  return std::memcmp(ident, ELFMAG, SELFMAG) == 0 && ident[EI_CLASS] == ELFCLASS64 &&
         ident[EI_DATA] == ELFDATA2LSB;
}

std::multimap<std::string, Elf64_Shdr> sections_by_name(const ElfFile& elf) {
  std::multimap<std::string, Elf64_Shdr> sections;
  for (std::size_t i = 0; i < elf.sections().size(); ++i)
    sections.emplace(elf.section_name(i), elf.section(i));
  return sections;
}

bool same_section(const ElfFile& left, const Elf64_Shdr& a, const ElfFile& right,
                  const Elf64_Shdr& b) {
  if (a.sh_type != b.sh_type) return false;
  if (a.sh_type == SHT_DYNAMIC || a.sh_type == SHT_STRTAB) return true;
  if (a.sh_size != b.sh_size) return false;
  // Symbols hold section numbers, which change when sections move.
  if (a.sh_type == SHT_NOBITS || a.sh_type == SHT_SYMTAB || a.sh_type == SHT_DYNSYM) return true;
  constexpr std::uint64_t kPiece = 256 << 10;
  for (std::uint64_t done = 0; done < a.sh_size; done += kPiece) {
    throw_if_interrupted();
    const std::uint64_t count = std::min(kPiece, a.sh_size - done);
    if (left.read<unsigned char>(a.sh_offset + done, count) !=
        right.read<unsigned char>(b.sh_offset + done, count)) {
      return false;
    }
  }
  return true;
}

}  // namespace

ElfFile::ElfFile(const ByteSource& bytes)
    : bytes_(&bytes), size_(bytes.size()), in_memory_(bytes.bytes()) {
  header_ = read<Elf64_Ehdr>(0, 1)[0];
  if (!supported(header_.e_ident)) throw damaged("it is not 64-bit little-endian ELF");
  if ((header_.e_phnum != 0 && header_.e_phentsize != sizeof(Elf64_Phdr)) ||
      (header_.e_shnum != 0 && header_.e_shentsize != sizeof(Elf64_Shdr))) {
    throw damaged("its headers have the wrong size");
  }
  segments_ = read<Elf64_Phdr>(header_.e_phoff, header_.e_phnum);
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == PT_LOAD && segment.p_filesz != 0) {
      check_range(segment.p_offset, segment.p_filesz);
    }
  }
  if (const Elf64_Phdr* segment = find_segment(PT_DYNAMIC)) {
    for (const Elf64_Dyn& entry :
         read<Elf64_Dyn>(segment->p_offset, segment->p_filesz / sizeof(Elf64_Dyn))) {
      if (entry.d_tag == DT_NULL) break;
      dynamic_.push_back(entry);
    }
  }
  // An object's numbers that do not fit into the header stand in its first section's.
  const bool has_many = header_.e_type == ET_REL && header_.e_shnum == 0 && header_.e_shoff != 0;
  sections_ =
      items<Elf64_Shdr>(header_.e_shoff, has_many ? read<Elf64_Shdr>(header_.e_shoff, 1)[0].sh_size
                                                  : header_.e_shnum);
  names_section_ = header_.e_shstrndx == SHN_XINDEX && !sections_.empty() ? sections_[0].sh_link
                                                                          : header_.e_shstrndx;
}

bool ElfFile::is_elf(const fs::path& path) {
  std::array<unsigned char, EI_NIDENT> ident{};
  return pread(File::open(path).descriptor(), ident.data(), ident.size(), 0) == EI_NIDENT &&
         supported(ident.data());
}

bool ElfFile::is_elf(const ByteSource& bytes) {
  std::array<unsigned char, EI_DATA + 1> ident{};
  if (bytes.size() < ident.size()) return false;
  bytes.read_at(0, ident.data(), ident.size());
  return supported(ident.data());
}

const Elf64_Phdr* ElfFile::find_segment(std::uint32_t type) const {
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == type) return &segment;
  }
  return nullptr;
}

const Elf64_Shdr& ElfFile::section(std::uint64_t index) const {
  if (index >= sections_.size()) throw damaged("a section is missing");
  return sections_[index];
}

std::string_view ElfFile::section_name(std::uint64_t index) const {
  return name_at(text(&section(names_section_)), section(index).sh_name);
}

const Elf64_Shdr* ElfFile::find_section(std::string_view name) const {
  if (names_section_ >= sections_.size()) return nullptr;
  const std::string_view names = text(&sections_[names_section_]);
  const std::string wanted = std::string(name) + '\0';
  for (const Elf64_Shdr& section : sections_) {
    if (section.sh_name < names.size() && names.substr(section.sh_name).starts_with(wanted)) {
      return &section;
    }
  }
  return nullptr;
}

std::optional<std::uint64_t> ElfFile::offset_of(std::uint64_t address) const {
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == PT_LOAD && address >= segment.p_vaddr &&
        address - segment.p_vaddr < segment.p_filesz) {
      return segment.p_offset + (address - segment.p_vaddr);
    }
  }
  return std::nullopt;
}

std::optional<std::uint64_t> ElfFile::dynamic_value(std::int64_t tag) const {
  for (const Elf64_Dyn& entry : dynamic_) {
    if (entry.d_tag == tag) return entry.d_un.d_val;
  }
  return std::nullopt;
}

Strings ElfFile::dynamic_strings(std::int64_t tag) const {
  Strings strings;
  for (const Elf64_Dyn& entry : dynamic_) {
    if (entry.d_tag == tag) strings.push_back(dynamic_string(entry.d_un.d_val));
  }
  return strings;
}

SearchPath ElfFile::search_path() const {
  // The loader ignores DT_RPATH beside DT_RUNPATH.
  for (const std::int64_t tag : {DT_RUNPATH, DT_RPATH}) {
    if (const Strings values = dynamic_strings(tag); !values.empty()) return {tag, values.back()};
  }
  return {};
}

std::uint64_t ElfFile::strings_offset() const {
  const std::optional<std::uint64_t> address = dynamic_value(DT_STRTAB);
  if (const auto offset = address ? offset_of(*address) : std::nullopt) return *offset;
  throw damaged("it has no dynamic string table");
}

void ElfFile::check_range(std::uint64_t offset, std::uint64_t size) const {
  if (offset > size_ || size > size_ - offset) throw damaged("it is shorter than its headers say");
}

Error ElfFile::damaged(const std::string& problem) const {
  return Error(fmt::format("{} is not a usable {}: {}", bytes_->name(),
                           header_.e_type == ET_REL ? "object" : "library", problem),
               "build or download it again");
}

void ElfFile::check_table(std::uint64_t offset, std::uint64_t count, std::size_t each) const {
  if (count > (in_memory_.empty() ? kMaxTableBytes : size_) / each)
    throw damaged("a table is absurdly large");
  check_range(offset, count * each);
}

const char* ElfFile::view(std::uint64_t offset, std::uint64_t count, std::size_t each,
                          std::size_t alignment) const {
  check_table(offset, count, each);
  if (!in_memory_.empty() && offset % alignment == 0) return in_memory_.data() + offset;
  const std::pair range(offset, count * each);
  if (!kept_.contains(range)) kept_.emplace(range, read<char>(offset, range.second));
  return kept_.at(range).data();
}

std::string_view ElfFile::name_at(std::string_view names, std::uint64_t index,
                                  std::size_t longest) const {
  const std::string_view rest = names.substr(std::min(index, names.size()), longest);
  const std::size_t end = rest.find('\0');
  if (end == std::string_view::npos) throw damaged("a name runs past its table");
  return rest.substr(0, end);
}

// Without reading the whole table, which may be many megabytes.
std::string ElfFile::dynamic_string(std::uint64_t index) const {
  const std::uint64_t table = strings_offset();
  const std::uint64_t table_size = strings_size();
  check_range(table, table_size);
  constexpr std::uint64_t kPiece = 256;
  constexpr std::size_t kLongest = 1 << 20;
  std::string text;
  for (; index < table_size && text.size() < kLongest; index += kPiece) {
    const std::vector<char> piece = read<char>(table + index, std::min(kPiece, table_size - index));
    const auto end = std::find(piece.begin(), piece.end(), '\0');
    text.append(piece.begin(), end);
    if (end != piece.end()) return text;
  }
  throw damaged("a name runs past its table");
}

bool same_apart_from_search_path(const ElfFile& left, const ElfFile& right) {
  for (const std::int64_t tag : {DT_NEEDED, DT_SONAME}) {
    if (left.dynamic_strings(tag) != right.dynamic_strings(tag)) return false;
  }
  for (const std::int64_t tag : {DT_FLAGS, DT_FLAGS_1}) {
    if (left.dynamic_value(tag) != right.dynamic_value(tag)) return false;
  }
  const auto ours = sections_by_name(left);
  const auto theirs = sections_by_name(right);
  return !ours.empty() && std::equal(ours.begin(), ours.end(), theirs.begin(), theirs.end(),
                                     [&](const auto& a, const auto& b) {
                                       return a.first == b.first &&
                                              same_section(left, a.second, right, b.second);
                                     });
}

}  // namespace jaxstack
