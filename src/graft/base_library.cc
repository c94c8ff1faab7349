#include "graft/base_library.h"

#include <cstring>

#include "graft/merged_strings.h"
#include "util/hash.h"

namespace jaxstack {
namespace {

// DT_RELRSZ and DT_RELR, which older headers lack.
constexpr std::int64_t kPackedSizeTag = 35;
constexpr std::int64_t kPackedTag = 36;

std::string_view name_at(std::string_view names, std::size_t offset) {
  const std::string_view rest = names.substr(std::min(offset, names.size()));
  return rest.substr(0, rest.find('\0'));
}

template <typename Visit>
void visit_symbols(const MappedElf& elf, const char* table, const Visit& visit) {
  constexpr std::uint32_t kBetweenReleases = 50'000;
  const std::string_view names = elf.text(&elf.section(elf.find_section(table)->sh_link));
  const auto symbols = elf.items<Elf64_Sym>(elf.find_section(table));
  for (std::uint32_t i = 1; i < symbols.size(); ++i) {
    visit(i, symbols[i], crc64(name_at(names, symbols[i].st_name)));
    if (i % kBetweenReleases == 0) elf.file().release();
  }
}

bool comes_earlier(const Elf64_Rela& left, const Elf64_Rela& right) {
  return left.r_offset < right.r_offset;
}

}  // namespace

void BaseLibrary::refuse_ungraftable(const ElfFile& library) {
  if (library.header().e_machine != EM_X86_64) throw CannotGraft(refused::kOtherProcessor);
  if (library.find_section(".symtab") == nullptr || library.find_section(".dynsym") == nullptr)
    throw CannotGraft(refused::kNoSymbols);
}

void BaseLibrary::write_index(const fs::path& library, const fs::path& index) {
  const MappedElf elf(library);
  refuse_ungraftable(elf);

  std::array<std::vector<IndexRow>, 4> tables;
  std::vector<IndexRow>& files = tables[kFiles];
  visit_symbols(elf, ".symtab", [&](std::uint32_t i, const Elf64_Sym& symbol, auto key) {
    const int type = ELF64_ST_TYPE(symbol.st_info);
    const auto number = static_cast<std::uint32_t>(files.size());
    if (type == STT_FILE) files.push_back({key, i, number + 1});
    if (type == STT_FILE || type == STT_SECTION || symbol.st_shndx == SHN_UNDEF) return;
    tables[kNames].push_back({key, i, number});
    if (type != STT_TLS) tables[kAddresses].push_back({symbol.st_value, i, number});
  });
  visit_symbols(elf, ".dynsym", [&](std::uint32_t i, const Elf64_Sym&, auto key) {
    tables[kDynamic].push_back({key, i, 0});
  });
  RowTablesWriter writer(index);
  for (std::vector<IndexRow>& rows : tables) writer.add(rows);
  tables[kNames] = {};
  elf.file().release();
  std::vector<IndexRow> strings = index_strings({library, writer.draft()}, tables[kAddresses]);
  writer.add(strings);
  writer.finish();
}

BaseLibrary::BaseLibrary(const fs::path& library, const fs::path& index)
    : elf_(library),

      index_(index),
      symbols_(elf_.items<Elf64_Sym>(elf_.find_section(".symtab"))),
      names_(elf_.text(&elf_.section(elf_.find_section(".symtab")->sh_link))),
      dynamic_symbols_(elf_.items<Elf64_Sym>(elf_.find_section(".dynsym"))),
      relocations_(elf_.items<Elf64_Rela>(elf_.find_section(".rela.dyn"))) {
  if (file_count() == 0) throw CannotGraft(refused::kNoLocalSymbols);
  if (const Elf64_Shdr* section = elf_.find_section(".rela.dyn");
      section != nullptr &&
      (section->sh_type != SHT_RELA || elf_.dynamic_value(DT_RELASZ) != section->sh_size))
    throw CannotGraft(refused::kOddRelocations);
  // Version 1, with the encodings that every linker writes: four-byte distances.
  constexpr std::int32_t kKnownStart = 0x3b031b01;
  if (const Elf64_Phdr* segment = elf_.find_segment(PT_GNU_EH_FRAME))
    frame_index_ = elf_.items<std::int32_t>(segment->p_offset, segment->p_filesz / 4);
  if (frame_index_.size() < kFrameIndexHead || frame_index_[0] != kKnownStart ||
      static_cast<std::size_t>(frame_index_[2]) > (frame_index_.size() - kFrameIndexHead) / 2)
    throw CannotGraft(refused::kNoFrameIndex);
  frame_index_ =
      frame_index_.first(kFrameIndexHead + 2 * static_cast<std::size_t>(frame_index_[2]));
}

std::span<const Elf64_Sym> BaseLibrary::symbols_of_file(std::uint32_t number) const {
  std::size_t begin = 0;
  std::size_t end = elf_.find_section(".symtab")->sh_info;
  for (const IndexRow& row : index_.all(kFiles)) {
    if (row.detail == number) begin = row.index;
    if (row.detail == number + 1) end = row.index;
  }
  return symbols_.subspan(begin, std::clamp(end, begin + 1, symbols_.size()) - begin);
}

std::uint32_t BaseLibrary::file_at(std::uint64_t address) const {
  for (std::uint64_t reach = 256; reach < 16 * address; reach *= 16) {
    const IndexRows rows = symbols_at(address - std::min(reach, address), address + 1);
    if (!rows.empty()) return tells_origin(rows.back()) ? rows.back().detail : 0;
  }
  return 0;
}

std::string_view BaseLibrary::name_of(const Elf64_Sym& symbol) const {
  return name_at(names_, symbol.st_name);
}

std::uint32_t BaseLibrary::find_dynamic(std::string_view name) const {
  const IndexRows rows = index_.named(kDynamic, name);
  if (rows.size() > 1) throw ambiguous_symbol(name);
  return rows.empty() ? 0 : rows[0].index;
}

bool BaseLibrary::imports(std::string_view name) const {
  const std::uint32_t place = find_dynamic(name);
  return place != 0 && dynamic_symbols_[place].st_shndx == SHN_UNDEF;
}

std::string_view BaseLibrary::bytes_at(std::uint64_t address, std::uint64_t size) const {
  for (const Elf64_Phdr& segment : elf_.segments()) {
    const std::uint64_t into = address - segment.p_vaddr;
    if (segment.p_type == PT_LOAD && into < segment.p_filesz)
      return elf_.text(segment.p_offset + into, std::min(size, segment.p_filesz - into));
  }
  return {};
}

bool BaseLibrary::has_packed_relocations() const {
  return elf_.dynamic_value(kPackedTag).has_value();
}

void BaseLibrary::sort_relocations() const {
  sorted_ = {relocations_.begin(),
             std::is_sorted_until(relocations_.begin(), relocations_.end(), comes_earlier)};
  const auto rest = relocations_.subspan(sorted_.size());
  const auto calls = elf_.items<Elf64_Rela>(elf_.find_section(".rela.plt"));
  std::vector<Elf64_Rela>& others = others_.emplace(rest.begin(), rest.end());
  others.insert(others.end(), calls.begin(), calls.end());
  // An even word is an address. An odd one has a bit for each of the next 63 places. Each place
  // holds its own addend.
  const auto add_packed = [&](std::uint64_t place) {
    const std::string_view bytes = bytes_at(place, 8);
    std::int64_t addend = 0;
    if (!bytes.empty()) std::memcpy(&addend, bytes.data(), bytes.size());
    others.push_back({place, R_X86_64_RELATIVE, addend});
  };
  std::uint64_t next = 0;
  for (const std::uint64_t word : elf_.items<std::uint64_t>(
           elf_.offset_of(elf_.dynamic_value(kPackedTag).value_or(0)).value_or(0),
           elf_.dynamic_value(kPackedSizeTag).value_or(0) / 8)) {
    if (word % 2 == 0) {
      add_packed(word);
      next = word + 8;
      continue;
    }
    for (unsigned bit = 1; bit < 64; ++bit, next += 8) {
      if ((word >> bit) % 2 != 0) add_packed(next);
    }
  }
  std::sort(others.begin(), others.end(), comes_earlier);
}

std::vector<Elf64_Rela> BaseLibrary::relocations_between(std::uint64_t begin,
                                                         std::uint64_t end) const {
  if (!others_) sort_relocations();
  std::vector<Elf64_Rela> found;
  for (const std::span<const Elf64_Rela> all : {sorted_, std::span<const Elf64_Rela>(*others_)}) {
    const auto from = [&](std::uint64_t place) {
      return std::lower_bound(all.begin(), all.end(), Elf64_Rela{place, 0, 0}, comes_earlier);
    };
    const auto added = found.insert(found.end(), from(begin), from(std::max(begin, end)));
    std::inplace_merge(found.begin(), added, found.end(), comes_earlier);
  }
  return found;
}

std::vector<Elf64_Rela> BaseLibrary::initializers() const {
  const std::uint64_t start = elf_.dynamic_value(DT_INIT_ARRAY).value_or(0);
  const std::uint64_t size = elf_.dynamic_value(DT_INIT_ARRAYSZ).value_or(0);
  std::vector<Elf64_Rela> entries = relocations_between(start, start + size);
  if (entries.size() != size / 8) throw CannotGraft(refused::kOddInitializers);
  return entries;
}

std::optional<std::uint64_t> BaseLibrary::frame_of(std::uint64_t function) const {
  using Entry = std::array<std::int32_t, 2>;
  const Elf64_Phdr& segment = *elf_.find_segment(PT_GNU_EH_FRAME);
  const auto entries = elf_.items<Entry>(segment.p_offset + 4 * kFrameIndexHead,
                                         static_cast<std::size_t>(frame_index_[2]));
  const auto distance = static_cast<std::int64_t>(function - segment.p_vaddr);
  const auto found = std::partition_point(entries.begin(), entries.end(),
                                          [&](const Entry& entry) { return entry[0] < distance; });
  if (found == entries.end() || (*found)[0] != distance) return std::nullopt;
  return segment.p_vaddr + static_cast<std::uint64_t>(std::int64_t{(*found)[1]});
}

}  // namespace jaxstack
