// A linker keeps one copy of each string literal, and programs compare those addresses: a header's
// `inline constexpr const char*` must be the same pointer in every object. So a graft must use the
// library's copy of a string where there is one.
//
// Strings have no symbols. But a copy matters only if some code or pointer takes its address, so
// the index lists each such address under the text that stands there. Other constants may read as
// the same short text. Where they do, the old object's own reference to the string settles which
// is the copy. Failing that, the copy is what most references lead to, or the graft is refused.

#include "graft/merged_strings.h"

#include <algorithm>
#include <cstring>

#include "graft/refusal.h"
#include "util/hash.h"

namespace jaxstack {
namespace {

// Longer strings are told apart by comparing them.
constexpr std::size_t kKeyBytes = 256;

std::uint64_t key_of_string(std::string_view text) {
  text = text.substr(0, kKeyBytes);
  return crc64(text.substr(0, text.find('\0')));
}

std::int32_t field_in(std::string_view bytes) {
  std::int32_t field = 0;
  if (bytes.size() >= sizeof field) std::memcpy(&field, bytes.data(), sizeof field);
  return field;
}

// With repeats, and perhaps a few that are none, since no instruction is decoded.
std::vector<std::uint32_t> taken_addresses(const BaseLibrary& library, const Elf64_Shdr& within) {
  std::vector<std::uint32_t> taken;
  const auto note = [&](std::uint64_t address) {
    if (address - within.sh_addr < within.sh_size)
      taken.push_back(static_cast<std::uint32_t>(address));
  };
  constexpr std::size_t kLeaBytes = 6;
  constexpr std::size_t kBetweenReleases = 16 << 20;
  for (const Elf64_Shdr& section : library.elf().sections()) {
    if ((section.sh_flags & SHF_EXECINSTR) == 0) continue;
    const std::string_view code = library.elf().text(&section);
    std::size_t released = 0;
    for (std::size_t at = code.find('\x8d'); at < code.size() && at + kLeaBytes <= code.size();
         at = code.find('\x8d', at + 1)) {
      if ((code[at + 1] & 0xc7) == 0x05)
        note(section.sh_addr + at + kLeaBytes +
             static_cast<std::uint64_t>(std::int64_t{field_in(code.substr(at + 2))}));
      if (at - released < kBetweenReleases) continue;
      library.file().release();
      released = at;
    }
  }
  for (const Elf64_Rela& pointer : library.relocations_between(0, ~std::uint64_t{0})) {
    if (pointer.r_info == R_X86_64_RELATIVE) note(static_cast<std::uint64_t>(pointer.r_addend));
  }
  return taken;
}

// Where the library has a function or variable of an old object, if it has that very one.
std::optional<std::uint64_t> address_of_old(Baseline& baseline, std::uint32_t number,
                                            const ObjectSymbol& symbol) {
  if (!symbol.is_global()) return baseline.find_local(number, symbol);
  if (!baseline.may_be_from(number, symbol)) return std::nullopt;
  return baseline.find_global(symbol.name)->st_value;
}

// Where a field in the library leads, without its addend.
std::uint64_t read_back(const BaseLibrary& library, const Elf64_Rela& field, std::uint64_t place) {
  std::int64_t value = static_cast<std::int64_t>(place) + field_in(library.bytes_at(place, 4));
  if (ELF64_R_TYPE(field.r_info) == R_X86_64_64) {
    const std::vector<Elf64_Rela> pointers = library.relocations_between(place, place + 1);
    value = pointers.empty() ? 0 : pointers[0].r_addend;
  }
  return static_cast<std::uint64_t>(value - field.r_addend);
}

// The one of these to which an old object's reference to the string leads.
std::optional<std::uint64_t> used_before(Baseline& baseline, const MergedString& string,
                                         const std::vector<IndexRow>& candidates) {
  for (const ReplacedObject& each : baseline.replaced()) {
    if (each.old_object == nullptr) continue;
    const ObjectFile& object = *each.old_object;
    for (const ObjectSymbol& user : object.symbols()) {
      if (user.section == 0 || (user.type != STT_FUNC && user.type != STT_OBJECT)) continue;
      for (const Elf64_Rela& field : object.relocations(user.section)) {
        if (field.r_offset - user.value >= user.size) continue;
        const std::optional<MergedString> old = MergedString::of(object, field);
        if (!old || old->bytes != string.bytes || old->alignment != string.alignment) continue;
        const std::optional<std::uint64_t> user_address =
            address_of_old(baseline, each.number, user);
        if (!user_address) break;
        const std::uint64_t address =
            read_back(baseline.library(), field, *user_address + field.r_offset - user.value) -
            object.symbol_of(field).value + old->start;
        if (std::any_of(candidates.begin(), candidates.end(),
                        [&](const IndexRow& row) { return row.index == address; }))
          return address;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<MergedString> MergedString::of(const ObjectFile& object,
                                             const Elf64_Rela& relocation) {
  const ObjectSymbol& symbol = object.symbol_of(relocation);
  const Elf64_Shdr& section = object.section(symbol.section);
  constexpr std::uint64_t kFlags = SHF_ALLOC | SHF_MERGE | SHF_STRINGS;
  if (symbol.is_global() || (section.sh_flags & kFlags) != kFlags) return std::nullopt;
  // A section symbol's addend chooses the string.
  const std::uint64_t offset =
      symbol.value +
      (symbol.type == STT_SECTION ? static_cast<std::uint64_t>(relocation.r_addend) : 0);
  if (offset >= section.sh_size) return std::nullopt;
  const std::string_view all = object.text(&section);
  const std::uint64_t unit = std::max<std::uint64_t>(section.sh_entsize, 1);
  const auto ends_one = [&](std::uint64_t at) {
    return all.substr(at, unit).find_first_not_of('\0') == std::string_view::npos;
  };
  std::uint64_t start = offset - offset % unit;
  std::uint64_t last = start;
  while (start > 0 && !ends_one(start - unit)) start -= unit;
  while (last + unit < all.size() && !ends_one(last)) last += unit;
  return MergedString{all.substr(start, last + unit - start), start,
                      std::max<std::uint64_t>(section.sh_addralign, 1)};
}

// A row has the address, and twice the number of references, plus one if a symbol covers it.
std::vector<IndexRow> index_strings(const BaseLibrary& library, IndexRows symbols) {
  std::vector<IndexRow> rows;
  const Elf64_Shdr* constants = library.elf().find_section(".rodata");
  if (constants == nullptr) return rows;
  std::vector<std::uint32_t> taken = taken_addresses(library, *constants);
  std::sort(taken.begin(), taken.end());
  auto next = symbols.begin();
  std::uint64_t named_end = 0;
  for (const std::uint32_t address : taken) {
    for (; next != symbols.end() && next->key <= address; ++next) {
      if (next->key >= constants->sh_addr &&
          !library.name_of(library.symbol(*next)).starts_with(".L"))
        named_end = std::max(named_end, next->key + library.symbol(*next).st_size);
    }
    if (rows.empty() || rows.back().index != address)
      rows.push_back({key_of_string(library.bytes_at(address, kKeyBytes)), address,
                      address < named_end ? 1U : 0U});
    rows.back().detail += 2;
  }
  return rows;
}

std::optional<std::uint64_t> find_merged(Baseline& baseline, const MergedString& string,
                                         bool may_be_named) {
  const BaseLibrary& library = baseline.library();
  std::vector<IndexRow> found;
  for (const IndexRow& row : library.strings(key_of_string(string.bytes))) {
    if ((may_be_named || row.detail % 2 == 0) && row.index % string.alignment == 0 &&
        library.bytes_at(row.index, string.bytes.size()) == string.bytes)
      found.push_back(row);
  }
  if (found.size() > 1) {
    if (const auto address = used_before(baseline, string, found)) return address;
    // Unaligned strings follow each other closely, unlike the small numbers of a table.
    std::erase_if(found, [&](const IndexRow& row) {
      return string.alignment == 1 && string.bytes.size() <= 4 &&
             library.bytes_at(row.index + string.bytes.size(), 2) == std::string_view("\0\0", 2);
    });
  }
  std::uint64_t references = 0;
  for (const IndexRow& row : found) references += row.detail / 2;
  for (const IndexRow& row : found) {
    if (2 * std::uint64_t{row.detail / 2} > references) return row.index;
  }
  if (found.empty()) return std::nullopt;
  constexpr std::size_t kMostShown = 40;
  throw CannotGraft(refused::kAmbiguousString,
                    string.bytes.substr(0, std::min(string.bytes.find('\0'), kMostShown)));
}

}  // namespace jaxstack
