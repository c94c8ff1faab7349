#include "graft/replacement.h"

#include <set>

namespace jaxstack {
namespace {

constexpr std::uint64_t kJumpBytes = 5;

// Any other may be reached without a symbol, as the tables of sanitizers and registries are.
void refuse_special_sections(const ObjectFile& object) {
  static const Strings plain = {".text", ".rodata",          ".data", ".bss", ".tdata",
                                ".tbss", ".gcc_except_table"};
  // .sframe repeats .eh_frame for profilers, which then lose the stack in new code.
  static const Strings tables = {".eh_frame", ".init_array", ".note.gnu.property", ".sframe"};
  for (std::uint32_t i = 1; i < object.sections().size(); ++i) {
    const Elf64_Shdr& section = object.section(i);
    if ((section.sh_flags & SHF_ALLOC) == 0 || section.sh_size == 0) continue;
    const std::string_view name = object.section_name(i);
    if (!contains(plain, name.substr(0, name.find('.', 1))) && !contains(tables, name))
      throw CannotGraft(refused::kSpecialSection, object.source_name(), name);
  }
}

// A variable's pointers by their place in it; each with what it points to.
std::map<std::uint64_t, const Elf64_Rela*> pointers_in(const Definition& variable) {
  std::map<std::uint64_t, const Elf64_Rela*> pointers;
  for (const Elf64_Rela& relocation : variable.object->relocations(variable.symbol->section)) {
    if (relocation.r_offset - variable.symbol->value < variable.symbol->size)
      pointers[relocation.r_offset - variable.symbol->value] = &relocation;
  }
  return pointers;
}

std::string initial_bytes(const Definition& variable) {
  return variable.object->content(variable.symbol->section, variable.symbol->value,
                                  variable.symbol->size);
}

// The one that the linker takes.
const Definition& strongest(const std::vector<Definition>& definitions) {
  const auto strong = std::find_if(definitions.begin(), definitions.end(),
                                   [](const Definition& each) { return each.symbol->is_strong(); });
  return strong == definitions.end() ? definitions.front() : *strong;
}

// Whether two variables start with the same bytes, and the same pointers to global names.
bool have_same_value(const Definition& left, const Definition& right) {
  const auto same_pointer = [&](const auto& first, const auto& second) {
    const ObjectSymbol& one = left.object->symbol_of(*first.second);
    const ObjectSymbol& other = right.object->symbol_of(*second.second);
    return first.first == second.first && one.is_global() && other.is_global() &&
           one.name == other.name && first.second->r_addend == second.second->r_addend &&
           ELF64_R_TYPE(first.second->r_info) == ELF64_R_TYPE(second.second->r_info);
  };
  const auto first = pointers_in(left);
  const auto second = pointers_in(right);
  return left.symbol->size == right.symbol->size && initial_bytes(left) == initial_bytes(right) &&
         std::equal(first.begin(), first.end(), second.begin(), second.end(), same_pointer);
}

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

void require_known_parts(const ObjectFile& object) {
  // LLVM's table of taken addresses and its call graph serve only options that rule out a graft.
  constexpr std::uint32_t kTakenAddresses = 0x6fff4c03;
  constexpr std::uint32_t kCallGraph = 0x6fff4c09;
  constexpr std::uint32_t kLinkerOptions = 0x6fff4c01;
  constexpr std::uint32_t kSimpleFrames = 0x6ffffff4;
  static const std::set<std::uint32_t> types = {
      SHT_PROGBITS,    SHT_SYMTAB,     SHT_STRTAB,   SHT_RELA,         SHT_NOTE,
      SHT_NOBITS,      SHT_INIT_ARRAY, SHT_GROUP,    SHT_SYMTAB_SHNDX, SHT_X86_64_UNWIND,
      kTakenAddresses, kCallGraph,     kSimpleFrames};
  constexpr std::uint64_t kRetained = 0x200000;
  constexpr std::uint64_t kFlags = SHF_WRITE | SHF_ALLOC | SHF_EXECINSTR | SHF_MERGE | SHF_STRINGS |
                                   SHF_GROUP | SHF_TLS | kRetained;
  for (std::uint32_t i = 1; i < object.sections().size(); ++i) {
    const Elf64_Shdr& section = object.section(i);
    const bool is_loaded = (section.sh_flags & SHF_ALLOC) != 0;
    if (section.sh_type == SHT_REL && object.section(section.sh_info).sh_type == kCallGraph)
      continue;
    // Members of libc++ have an empty list, which asks nothing of a link.
    if (section.sh_type == kLinkerOptions && section.sh_size == 0) continue;
    // Only a request for an executable stack is code without being loaded.
    if (!types.contains(section.sh_type) ||
        (section.sh_flags & (is_loaded ? ~kFlags : std::uint64_t{SHF_EXECINSTR})) != 0)
      throw CannotGraft(refused::kUnknownSection, object.source_name(), object.section_name(i));
  }
  for (const ObjectSymbol& symbol : object.symbols()) {
    if (symbol.binding > STB_WEAK && symbol.binding != STB_GNU_UNIQUE)
      throw CannotGraft(refused::kUnknownBinding, describe_symbol(symbol.name));
  }
}

bool has_device_code(const ObjectFile& object) {
  for (std::uint32_t i = 1; i < object.sections().size(); ++i) {
    if (object.section_name(i).ends_with("_fatbin")) return true;
  }
  return false;
}

Replacement::Replacement(Baseline& baseline) : baseline_(baseline), library_(baseline.library()) {
  const auto read = [](const ObjectFile& object, std::uint32_t number, Definitions& definitions,
                       auto& references) {
    require_known_parts(object);
    refuse_special_sections(object);
    for (const ObjectSymbol& symbol : object.symbols()) {
      if (symbol.type == STT_GNU_IFUNC)
        throw CannotGraft(refused::kIndirect, describe_symbol(symbol.name));
      if (!symbol.is_global()) continue;
      if (!symbol.is_defined) {
        if (symbol.is_strong() || !references.contains(symbol.name))
          references[symbol.name] = &symbol;
      } else if (symbol.section == 0 || contains(symbol.name, "@") ||
                 (symbol.type != STT_FUNC && symbol.type != STT_OBJECT && symbol.type != STT_TLS)) {
        throw CannotGraft(refused::kNotPlain, describe_symbol(symbol.name));
      } else {
        definitions[symbol.name].push_back({&object, &symbol, number});
      }
    }
  };
  for (const ReplacedObject& each : baseline.replaced()) {
    if (each.old_object != nullptr) read(*each.old_object, each.number, old_, old_references_);
    read(*each.new_object, each.number, new_, new_references_);
  }
  for (const auto& [name, definitions] : new_) {
    const auto is_strong = [](const Definition& each) { return each.symbol->is_strong(); };
    if (std::count_if(definitions.begin(), definitions.end(), is_strong) > 1)
      throw CannotGraft(refused::kDefinedTwice, describe_symbol(name));
    const Definition& now = strongest(definitions);
    // Unlike those of inline functions, such copies may differ.
    if (!now.symbol->is_strong() &&
        (now.object->section(now.symbol->section).sh_flags & SHF_GROUP) == 0 &&
        (definitions.size() > 1 || baseline.others_of(name).define))
      throw CannotGraft(refused::kSeveralWeak, describe_symbol(name));
    if (old_.contains(name)) {
      replace(strongest(old_.at(name)), now);
    } else {
      add_new(now);
    }
  }
  remove_gone();
  baseline.check_link(*this);
}

const Definition* Replacement::new_definition(std::string_view name) const {
  const auto found = new_.find(name);
  return found == new_.end() ? nullptr : &strongest(found->second);
}

std::optional<Definition> Replacement::definition_of(std::string_view name) const {
  if (new_.contains(name) && !baseline_.others_of(name).define_strongly)
    return *new_definition(name);
  return baseline_.other_definition(name);
}

const Elf64_Sym* Replacement::kept_definition(std::string_view name) const {
  return old_.contains(name) || baseline_.others_of(name).define ? baseline_.find_global(name)
                                                                 : nullptr;
}

std::vector<std::string_view> Replacement::dropped_references() const {
  std::vector<std::string_view> names;
  for (const auto& [name, symbol] : old_references_) {
    if (symbol->is_strong() && !new_references_.contains(name) && !old_.contains(name))
      names.push_back(name);
  }
  return names;
}

// The old definition that the library may hold; null if it surely holds none of them.
const Definition* Replacement::kept_copy(std::string_view name) const {
  if (baseline_.others_of(name).define_strongly) return nullptr;
  for (const Definition& old : old_.at(name)) {
    if (baseline_.may_be_from(old.number, *old.symbol)) return &old;
  }
  return nullptr;
}

void Replacement::add_new(const Definition& now) {
  const ObjectSymbol& symbol = *now.symbol;
  const Baseline::Others others = baseline_.others_of(symbol.name);
  if (others.define && symbol.is_strong())
    throw CannotGraft(refused::kDefinedTwice, describe_symbol(symbol.name));
  if (others.define) return;
  const bool is_copy =
      !symbol.is_strong() && (now.object->section(symbol.section).sh_flags & SHF_GROUP) != 0;
  const bool is_shared = !is_copy || now.object->is_mutable(symbol.section);
  // The library can have it only from an archive that Bazel did not make, or as a static.
  if (others.refer || (is_shared && (baseline_.find_global(symbol.name) != nullptr ||
                                     library_.imports(symbol.name))))
    throw CannotGraft(refused::kNameTaken, describe_symbol(symbol.name));
  if (symbol.visibility == STV_DEFAULT || symbol.visibility == STV_PROTECTED)
    new_exports_[std::string(symbol.name)] = !is_copy || symbol.type == STT_TLS
                                                 ? Question::definition
                                             : symbol.type == STT_FUNC ? Question::inline_function
                                                                       : Question::inline_variable;
}

void Replacement::replace(const Definition& old, const Definition& now) {
  const ObjectSymbol& symbol = *now.symbol;
  if (old.symbol->is_strong() != symbol.is_strong() || old.symbol->type != symbol.type ||
      old.symbol->visibility != symbol.visibility)
    throw CannotGraft(refused::kOtherLinkage, describe_symbol(symbol.name));
  if (symbol.type != STT_FUNC) {
    // Every copy of a variable must fit into the one that was kept.
    const Elf64_Sym* kept = baseline_.find_global(symbol.name);
    if (kept != nullptr && kept->st_size != symbol.size)
      throw CannotGraft(refused::kOtherSize, describe_symbol(symbol.name));
    const std::uint64_t alignment = now.object->section(symbol.section).sh_addralign;
    if (kept != nullptr && alignment > old.object->section(old.symbol->section).sh_addralign &&
        (symbol.type == STT_TLS || kept->st_value % alignment != 0))
      throw CannotGraft(refused::kOtherAlignment, describe_symbol(symbol.name));
  }
  const Definition* kept = kept_copy(symbol.name);
  if (kept == nullptr) return;
  if (symbol.type == STT_FUNC) return add_jump(now);
  add_value(*kept, now);
}

void Replacement::remove_gone() {
  std::vector<Definition> kept;
  for (const auto& entry : old_) {
    if (new_.contains(entry.first) || baseline_.others_of(entry.first).define) continue;
    if (const Definition* copy = kept_copy(entry.first)) kept.push_back(*copy);
  }
  const std::map<std::string_view, Strings> users = baseline_.users_of(kept);
  for (const auto& [name, definitions] : old_) {
    if (new_.contains(name)) continue;
    const ObjectSymbol& symbol = *strongest(definitions).symbol;
    const Baseline::Others others = baseline_.others_of(name);
    const auto used = users.find(name);
    // Whoever uses an inline function or its like has a copy of it.
    const bool has_other_copy =
        others.define || (used != users.end() && !used->second.empty() && !symbol.is_strong());
    if (has_other_copy && !symbol.is_strong()) {
      if (symbol.type != STT_FUNC || kept_copy(name) == nullptr) continue;
      // The old copy may have inlined what has changed, so another object's takes its place.
      const std::optional<Definition> other = baseline_.other_definition(name);
      if (!other) throw MissingDefinitions({std::string(name)}, users.at(name));
      add_jump(*other);
    } else if (has_other_copy || others.refer || used != users.end() ||
               new_references_.contains(name) || library_.exports(name)) {
      throw CannotGraft(refused::kGone, describe_symbol(name));
    }
  }
}

// Names that the old code had for one thing must still stand for one.
void Replacement::claim(std::uint64_t address, const Definition& definition) {
  const Definition& first = claimed_.try_emplace(address, definition).first->second;
  if (first.object != definition.object || first.symbol->section != definition.symbol->section ||
      first.symbol->value != definition.symbol->value)
    throw CannotGraft(refused::kFolded, describe_symbol(definition.symbol->name),
                      describe_symbol(first.symbol->name));
}

void Replacement::add_jump(const Definition& target) {
  const std::string_view name = target.symbol->name;
  const Elf64_Sym& kept = *baseline_.find_global(name);
  const Elf64_Shdr& section = library_.elf().section(kept.st_shndx);
  if (kept.st_size == 0 || kept.st_value + kJumpBytes > section.sh_addr + section.sh_size ||
      !library_.symbols_at(kept.st_value + 1, kept.st_value + kJumpBytes).empty())
    throw CannotGraft(refused::kTooShort, describe_symbol(name));
  claim(kept.st_value, target);
  jumps_[kept.st_value] = target;
}

void Replacement::add_value(const Definition& old, const Definition& now) {
  const ObjectSymbol& symbol = *now.symbol;
  const Elf64_Sym& kept = *baseline_.find_global(symbol.name);
  const bool was_mutable = old.object->is_mutable(old.symbol->section);
  if (now.object->is_mutable(symbol.section) && !was_mutable)
    throw CannotGraft(refused::kNoLongerConstant, describe_symbol(symbol.name));
  if (symbol.type != STT_TLS && symbol.size != 0) claim(kept.st_value, now);
  if (have_same_value(old, now)) return;
  if (symbol.type == STT_TLS) {
    thread_values_[kept.st_value] = now;
    return;
  }
  const std::uint64_t flags = old.object->section(old.symbol->section).sh_flags;
  const auto pointers = pointers_in(now);
  const auto is_overwritten = [&](const auto& pointer) { return pointers.contains(pointer.first); };
  const auto old_pointers = pointers_in(old);
  const bool takes_no_room = library_.elf().section(kept.st_shndx).sh_type == SHT_NOBITS;
  if ((flags & SHF_MERGE) != 0 || (!pointers.empty() && (flags & SHF_WRITE) == 0) ||
      (takes_no_room && initial_bytes(now).find_first_not_of('\0') != std::string::npos) ||
      (library_.has_packed_relocations() &&
       !std::all_of(old_pointers.begin(), old_pointers.end(), is_overwritten)))
    throw CannotGraft(refused::kOtherValue, describe_symbol(symbol.name));
  values_[kept.st_value] = now;
}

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
