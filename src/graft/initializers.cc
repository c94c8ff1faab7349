#include "graft/initializers.h"

#include <set>

namespace jaxstack {
namespace {

// An object's entry, and the inline variable that it is for, if any.
struct InitializerEntry {
  Elf64_Rela relocation;
  std::string_view variable;
};

std::vector<InitializerEntry> initializers_of(const ObjectFile& object) {
  std::vector<InitializerEntry> entries;
  for (std::uint32_t i = 1; i < object.sections().size(); ++i) {
    if (object.section(i).sh_type != SHT_INIT_ARRAY) continue;
    for (const Elf64_Rela& relocation : object.relocations(i))
      entries.push_back({relocation, object.group_name(i)});
  }
  return entries;
}

// Its address, unless the linker dropped it.
std::optional<std::uint64_t> find_initializer(Baseline& baseline, const ReplacedObject& replaced,
                                              const Elf64_Rela& entry) {
  const ObjectSymbol& target = replaced.old_object->symbol_of(entry);
  for (const ObjectSymbol& symbol : replaced.old_object->symbols()) {
    if (symbol.type == STT_FUNC && !symbol.is_global() && symbol.section == target.section &&
        symbol.value == target.value + static_cast<std::uint64_t>(entry.r_addend))
      return baseline.find_local(replaced.number, symbol);
  }
  throw CannotGraft(refused::kGlobalInitializer, describe_symbol(target.name));
}

// Where each old initialiser of an object is. `added` loses the inline variables for which the
// library runs another object's.
std::vector<std::uint64_t> kept_initializers(Baseline& baseline, const ReplacedObject& replaced,
                                             std::multiset<std::string_view>& added) {
  std::vector<std::uint64_t> addresses;
  if (replaced.old_object == nullptr) return addresses;
  for (const InitializerEntry& old : initializers_of(*replaced.old_object)) {
    const auto kept = find_initializer(baseline, replaced, old.relocation);
    if (!kept && old.variable.empty())
      throw CannotGraft(refused::kInitializerNotFound, replaced.new_object->source_name());
    // Other objects have lost their copies of it to this one.
    if (kept && !old.variable.empty() && !added.contains(old.variable))
      throw CannotGraft(refused::kInitializerLost, describe_symbol(old.variable));
    if (kept) {
      addresses.push_back(*kept);
    } else {
      added.erase(old.variable);
    }
  }
  return addresses;
}

// Linkers list initialisers in the order of the file symbols, after those that have a priority.
// Returns the first entry that is of a later file than this one.
std::size_t place_of_first(const BaseLibrary& library, const std::vector<Elf64_Rela>& entries,
                           std::uint32_t file_number) {
  std::size_t place = entries.size();
  for (std::uint32_t later = ~std::uint32_t{0}; place > 0; --place) {
    const auto address = static_cast<std::uint64_t>(entries[place - 1].r_addend);
    const IndexRows rows = library.symbols_at(address, address + 1);
    if (rows.empty() || !library.tells_origin(rows[0])) continue;
    if (rows[0].detail > later || rows[0].detail < file_number) break;
    later = rows[0].detail;
  }
  return place;
}

}  // namespace

std::optional<std::vector<Initializer>> replace_initializers(Baseline& baseline) {
  // By the address of each old initialiser: the object whose new ones take its place.
  std::map<std::uint64_t, const ReplacedObject*> owners;
  std::multimap<std::uint32_t, const ReplacedObject*> newcomers;  // By their file's number.
  for (const ReplacedObject& replaced : baseline.replaced()) {
    std::multiset<std::string_view> added;
    for (const InitializerEntry& entry : initializers_of(*replaced.new_object))
      added.insert(entry.variable);
    const std::vector<std::uint64_t> kept = kept_initializers(baseline, replaced, added);
    for (const std::uint64_t address : kept) owners[address] = &replaced;
    if (kept.empty() && !added.empty())
      newcomers.emplace(baseline.file_number(replaced.number), &replaced);
  }
  if (owners.empty() && newcomers.empty()) return std::nullopt;

  const std::vector<Elf64_Rela> entries = baseline.library().initializers();
  std::multimap<std::size_t, const ReplacedObject*> before;  // By the entry that follows.
  for (const auto& [number, replaced] : newcomers)
    before.emplace(place_of_first(baseline.library(), entries, number), replaced);
  std::vector<Initializer> list;
  std::set<const ReplacedObject*> placed;
  const auto place = [&](const ReplacedObject* replaced) {
    if (!placed.insert(replaced).second) return;
    for (const InitializerEntry& added : initializers_of(*replaced->new_object))
      list.push_back({replaced->new_object, added.relocation});
  };
  for (std::size_t i = 0; i <= entries.size(); ++i) {
    for (auto [each, end] = before.equal_range(i); each != end; ++each) place(each->second);
    if (i == entries.size()) break;
    const auto owner = entries[i].r_info == R_X86_64_RELATIVE
                           ? owners.find(static_cast<std::uint64_t>(entries[i].r_addend))
                           : owners.end();
    if (owner == owners.end()) {
      list.push_back({nullptr, entries[i]});
    } else {
      place(owner->second);
    }
  }
  for (const auto& owner : owners) {
    if (!placed.contains(owner.second))
      throw CannotGraft(refused::kInitializerUnlisted, owner.second->new_object->source_name());
  }
  return list;
}

}  // namespace jaxstack
