#include "graft/graft_tables.h"

namespace jaxstack {
namespace {

// By their numbers.
using NeededVersions = std::map<std::uint16_t, NeededVersion>;

// The highest number that the library's own or needed versions have.
std::uint16_t last_version_number(const ElfFile& library, const NeededVersions& needed) {
  const auto defined = static_cast<std::uint16_t>(library.dynamic_value(DT_VERDEFNUM).value_or(1));
  return needed.empty() ? defined : std::max(defined, needed.rbegin()->first);
}

// The hash of the System V ABI, which the loader compares before a name.
std::uint32_t elf_hash(std::string_view name) {
  std::uint32_t hash = 0;
  for (const char letter : name) {
    hash = (hash << 4) + static_cast<unsigned char>(letter);
    hash = (hash ^ ((hash & 0xf0000000) >> 24)) & 0x0fffffff;
  }
  return hash;
}

// The content of .gnu.version_r, and its number of libraries. `add_string` puts a name into the
// dynamic string table, and returns where.
std::pair<std::string, std::uint32_t> format_needed_versions(
    const NeededVersions& versions,
    const std::function<std::uint32_t(const std::string&)>& add_string) {
  std::map<std::string, std::vector<Elf64_Vernaux>> by_library;
  for (const auto& [number, version] : versions) {
    by_library[version.library].push_back({elf_hash(version.name), version.flags, number,
                                           add_string(version.name), sizeof(Elf64_Vernaux)});
  }
  std::string table;
  std::uint32_t count = 0;
  for (auto& [library, names] : by_library) {
    names.back().vna_next = 0;
    const auto size =
        static_cast<std::uint32_t>(sizeof(Elf64_Verneed) + names.size() * sizeof(Elf64_Vernaux));
    table += bytes_of<Elf64_Verneed>(
        {{VER_NEED_CURRENT, static_cast<std::uint16_t>(names.size()), add_string(library),
          sizeof(Elf64_Verneed), ++count == by_library.size() ? 0 : size}});
    table += bytes_of(names);
  }
  return {table, count};
}

}  // namespace

std::int32_t distance_between(std::uint64_t from, std::uint64_t to) {
  const auto distance = static_cast<std::int64_t>(to - from);
  if (distance != static_cast<std::int32_t>(distance)) throw CannotGraft(refused::kTooLarge);
  return static_cast<std::int32_t>(distance);
}

GraftTables::GraftTables(const BaseLibrary& base, const GraftPlan& plan,
                         const SearchPath& search_path, std::size_t relocations, GraftTail& tail)
    : base_(base), plan_(plan), tail_(tail), dynamic_(base.elf().dynamic()) {
  if (search_path != base.elf().search_path()) {
    std::erase_if(dynamic_, [](const Elf64_Dyn& entry) {
      return entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH;
    });
    if (search_path.tag != DT_NULL) set(search_path.tag, add_string(search_path.value));
  }
  if (!plan.imports.empty() || !plan.exports.empty()) add_symbols();
  if (!plan.exports.empty()) replace_hash_table();
  if (!strings_.empty()) {
    set(DT_STRSZ, base.elf().strings_size() + strings_.size());
    copy_and_extend(".dynstr", DT_STRTAB, strings_);
  }
  relocations_ = tail.reserve((base.relocations().size() + relocations) * sizeof(Elf64_Rela));

  const auto frames = std::count_if(plan.pieces.begin(), plan.pieces.end(), [](const Piece& piece) {
    return piece.common_frame != nullptr;
  });
  frame_index_ =
      tail.reserve(base_.frame_index().size_bytes() + 8 * static_cast<std::size_t>(frames));
}

std::uint32_t GraftTables::add_string(const std::string& text) {
  const std::uint64_t index = base_.elf().strings_size() + strings_.size();
  strings_ += text + '\0';
  return static_cast<std::uint32_t>(index);
}

void GraftTables::set(std::int64_t tag, std::uint64_t value) {
  const auto entry = std::find_if(dynamic_.begin(), dynamic_.end(),
                                  [&](const Elf64_Dyn& each) { return each.d_tag == tag; });
  (entry == dynamic_.end() ? dynamic_.emplace_back() : *entry) = {tag, {value}};
}

void GraftTables::copy_and_extend(std::string_view section, std::int64_t tag, std::string added) {
  const Elf64_Shdr* old = base_.elf().find_section(section);
  if (old == nullptr) throw CannotGraft(refused::kLacksTable, section);
  const GraftTail::Room room = tail_.reserve(old->sh_size + added.size());
  tail_.write(room.address, std::move(added), old->sh_size, old->sh_offset);
  tail_.move_section(section, room);
  set(tag, room.address);
}

// GNU's table needs the symbols in the order of their hashes, and theirs must stay. That of System
// V takes any order.
void GraftTables::replace_hash_table() {
  const std::string_view names = base_.elf().dynamic_names();
  const std::span<const Elf64_Sym> old = base_.dynamic_symbols();
  const auto count = static_cast<std::uint32_t>(old.size() + symbols_.size());
  // The numbers of buckets and of symbols, each bucket's first symbol, and each symbol's next.
  std::vector<std::uint32_t> table(2 + 2 * std::size_t{count});
  table[0] = table[1] = count;
  const auto add = [&](std::size_t number, std::string_view name) {
    table[2 + count + number] =
        std::exchange(table[2 + elf_hash(name) % count], static_cast<std::uint32_t>(number));
  };
  for (std::size_t i = 1; i < old.size(); ++i) {
    std::string_view rest = names.substr(old[i].st_name);
    if (old[i].st_shndx != SHN_UNDEF) add(i, take_until(rest, '\0'));
  }
  for (std::size_t i = 0; i < plan_.exports.size(); ++i)
    add(old.size() + i, plan_.exports[i].symbol->name);
  const GraftTail::Room room = tail_.reserve(4 * table.size());
  tail_.write(room.address, bytes_of(table));
  tail_.move_section(".hash", room);
  std::erase_if(dynamic_, [](const Elf64_Dyn& entry) { return entry.d_tag == DT_GNU_HASH; });
  set(DT_HASH, room.address);
}

// A reference without its version would get glibc's oldest, such as the `pthread_cond_wait` of
// 2002.
void GraftTables::add_symbols() {
  NeededVersions versions;
  for (const NeededVersion& need : Linkage::read(base_.elf()).version_needs)
    versions[need.number] = need;
  const std::size_t old_versions = versions.size();
  std::vector<std::uint16_t> numbers;
  for (const GraftPlan::Export& each : plan_.exports) {
    const ObjectSymbol& symbol = *each.symbol;
    symbols_.push_back({add_string(std::string(symbol.name)),
                        static_cast<unsigned char>(ELF64_ST_INFO(symbol.binding, symbol.type)),
                        symbol.visibility, SHN_UNDEF, 0, symbol.size});
    numbers.push_back(std::max<std::uint16_t>(each.version_number, VER_NDX_GLOBAL));
  }
  for (const auto& [name, import] : plan_.imports) {
    symbols_.push_back({add_string(name), import.entry.st_info, STV_DEFAULT, SHN_UNDEF, 0, 0});
    const NeededVersion& wanted = import.version;
    auto known = std::find_if(versions.begin(), versions.end(), [&](const auto& each) {
      return each.second.library == wanted.library && each.second.name == wanted.name;
    });
    if (known == versions.end() && !wanted.name.empty())
      known = versions.emplace(last_version_number(base_.elf(), versions) + 1, wanted).first;
    numbers.push_back(known == versions.end() ? VER_NDX_GLOBAL : known->first);
  }
  symbols_room_ =
      tail_.reserve(base_.dynamic_symbols().size_bytes() + symbols_.size() * sizeof(Elf64_Sym));
  tail_.move_section(".dynsym", symbols_room_);
  set(DT_SYMTAB, symbols_room_.address);
  if (base_.elf().dynamic_value(DT_VERSYM)) {
    copy_and_extend(".gnu.version", DT_VERSYM, bytes_of(numbers));
  } else if (!versions.empty()) {
    numbers.insert(numbers.begin(), base_.dynamic_symbols().size(), VER_NDX_GLOBAL);
    const GraftTail::Room room = tail_.reserve(2 * numbers.size());
    tail_.write(room.address, bytes_of(numbers));
    set(DT_VERSYM, room.address);
  }
  if (versions.size() == old_versions) return;
  const auto [table, libraries] = format_needed_versions(
      versions, [this](const std::string& text) { return add_string(text); });
  const GraftTail::Room room = tail_.reserve(table.size());
  tail_.write(room.address, table);
  tail_.move_section(".gnu.version_r", room, libraries);
  set(DT_VERNEED, room.address);
  set(DT_VERNEEDNUM, libraries);
}

void GraftTables::set_initializers(GraftTail::Room room) {
  set(DT_INIT_ARRAY, room.address);
  set(DT_INIT_ARRAYSZ, room.size);
  tail_.move_section(".init_array", room);
}

// The library's own go on, but for those inside a variable that has a new value.
void GraftTables::write_relocations() {
  std::map<std::uint64_t, std::uint64_t> ends;
  for (const Piece& piece : plan_.pieces) {
    if (piece.kind == Piece::Kind::value) ends[piece.address + piece.size] = piece.address;
  }
  const Elf64_Shdr* table = base_.elf().find_section(".rela.dyn");
  const std::span<const Elf64_Rela> old = base_.relocations();
  const std::uint64_t relative = base_.elf().dynamic_value(DT_RELACOUNT).value_or(0);
  std::uint64_t kept_relative = relative;
  std::uint64_t at = relocations_.address;
  std::size_t run = 0;
  const auto copy_up_to = [&](std::size_t end, std::string added) {
    const std::uint64_t size = (end - run) * sizeof(Elf64_Rela);

    const std::uint64_t address = std::exchange(at, at + size + added.size());
    tail_.write(address, std::move(added), size,
                size == 0 ? 0 : table->sh_offset + run * sizeof(Elf64_Rela));
    run = end + 1;
  };
  for (std::size_t i = 0; i < old.size() && !ends.empty(); ++i) {
    const auto value = ends.upper_bound(old[i].r_offset);
    if (value == ends.end() || old[i].r_offset < value->second) continue;
    copy_up_to(i, "");
    kept_relative -= i < relative ? 1 : 0;
  }
  copy_up_to(old.size(), bytes_of(added_));
  tail_.move_section(table, {relocations_.address, at - relocations_.address});
  set(DT_RELA, relocations_.address);
  set(DT_RELASZ, at - relocations_.address);
  set(DT_RELAENT, sizeof(Elf64_Rela));
  if (relative != 0) set(DT_RELACOUNT, kept_relative);
}

// Its entries are sorted by function, and count from its own start.
void GraftTables::write_frame_index() {
  const std::uint64_t start = frame_index_.address;
  const std::int32_t shift =
      distance_between(start, base_.elf().find_segment(PT_GNU_EH_FRAME)->p_vaddr);
  std::vector<std::int32_t> index;
  index.reserve(frame_index_.size / 4);
  for (const std::int32_t distance : base_.frame_index())
    index.push_back(static_cast<std::int32_t>(std::int64_t{distance} + shift));
  std::multimap<std::uint64_t, std::uint64_t> frames;
  for (const Piece& piece : plan_.pieces) {
    if (piece.common_frame == nullptr) continue;
    const auto function = std::find_if(piece.references.begin(), piece.references.end(),
                                       [](const Reference& each) { return each.offset == 8; });
    frames.emplace(function->target.piece->address + function->target.offset +
                       static_cast<std::uint64_t>(function->addend),
                   piece.address);
  }
  for (const auto& [function, frame] : frames)
    index.insert(index.end(), {distance_between(start, function), distance_between(start, frame)});
  index[0] = base_.frame_index()[0];
  index[2] = static_cast<std::int32_t>((index.size() - BaseLibrary::kFrameIndexHead) / 2);
  tail_.write(start, bytes_of(index));
  tail_.move_section(".eh_frame_hdr", frame_index_);
  tail_.move_segment(PT_GNU_EH_FRAME, frame_index_);
}

void GraftTables::reserve_dynamic_table() {
  constexpr std::size_t kMostAdded = 7;
  dynamic_room_ = tail_.reserve((dynamic_.size() + kMostAdded) * sizeof(Elf64_Dyn));
}

void GraftTables::write(const std::map<Piece::Kind, std::uint16_t>& sections) {
  for (std::size_t i = 0; i < plan_.exports.size(); ++i) {
    const Target& target = plan_.exports[i].target;
    symbols_[i].st_shndx = sections.at(target.piece->kind);
    symbols_[i].st_value = target.piece->address + target.offset;
  }
  if (!symbols_.empty())
    tail_.write(symbols_room_.address, bytes_of(symbols_), base_.dynamic_symbols().size_bytes(),
                base_.elf().find_section(".dynsym")->sh_offset);
  write_relocations();
  write_frame_index();
  dynamic_.push_back({DT_NULL, {0}});
  const GraftTail::Room room = {dynamic_room_.address, dynamic_.size() * sizeof(Elf64_Dyn)};
  tail_.write(room.address, bytes_of(dynamic_));
  tail_.move_section(".dynamic", room);
  tail_.move_segment(PT_DYNAMIC, room);
}

}  // namespace jaxstack
