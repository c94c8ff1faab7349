#include "graft/proved_baseline.h"

#include <set>

#include "graft/replacement.h"

namespace jaxstack {
namespace {

bool is_mangled(std::string_view name) { return name.starts_with("_Z"); }

}  // namespace

ProvedBaseline::ProvedBaseline(const BaseLibrary& library, std::vector<ProvedSource> sources,
                               ImportFinder find_import)
    : library_(library), sources_(std::move(sources)), find_import_(std::move(find_import)) {
  for (std::uint32_t i = 0; i < sources_.size(); ++i) {
    const ProvedSource& source = sources_[i];
    if (source.edited != nullptr) replaced_.push_back({i, source.twin, source.edited});
    if (source.twin == nullptr) continue;
    for (const ObjectSymbol& symbol : source.twin->symbols()) {
      if (symbol.is_global() && symbol.section != 0 && symbol.type != STT_GNU_IFUNC)
        (source.edited != nullptr ? of_twins_ : of_helpers_)
            .emplace(symbol.name, Definition{source.twin, &symbol, i});
    }
  }
}

const Elf64_Sym* ProvedBaseline::find_global(std::string_view name) {
  if (const std::uint32_t place = library_.find_dynamic(name); place != 0)
    return library_.imports(name) ? nullptr : &library_.dynamic_symbols()[place];
  for (const ProvedSource& source : sources_) {
    if (source.proof == nullptr) continue;
    if (const auto proved = source.proof->globals.find(name); proved != source.proof->globals.end())
      return proved->second;
  }
  const Elf64_Sym* found = nullptr;
  for (const IndexRow& row : library_.symbols(name)) {
    const Elf64_Sym& symbol = library_.symbol(row);
    // A name of C that a version script hid looks like a static, until its source is proved.
    if (!is_mangled(name) && library_.tells_origin(row) &&
        ELF64_ST_VISIBILITY(symbol.st_other) == STV_DEFAULT)
      continue;
    if (std::exchange(found, &symbol) != nullptr) throw ambiguous_symbol(name);
  }
  return found;
}

std::optional<std::uint64_t> ProvedBaseline::find_local(std::uint32_t object,
                                                        const ObjectSymbol& symbol) {
  const std::optional<std::uint64_t> section = sources_.at(object).proof->addresses[symbol.section];
  return section ? std::optional(*section + symbol.value) : std::nullopt;
}

bool ProvedBaseline::may_be_from(std::uint32_t object, const ObjectSymbol& symbol) {
  const Elf64_Sym* kept = find_global(symbol.name);
  if (kept == nullptr || kept->st_size != symbol.size) return false;
  const IndexRows rows = library_.symbols(symbol.name);
  return std::any_of(rows.begin(), rows.end(), [&](const IndexRow& row) {
    return row.detail == file_number(object) || !library_.tells_origin(row);
  });
}

// What is new to the library comes after all else.
std::uint32_t ProvedBaseline::file_number(std::uint32_t object) {
  const Proof* proof = sources_.at(object).proof;
  return proof == nullptr ? ~std::uint32_t{0} : proof->file_number;
}

bool ProvedBaseline::is_from_replaced(std::string_view name) {
  const auto [begin, end] = of_twins_.equal_range(name);
  return std::any_of(begin, end, [&](const auto& entry) {
    return may_be_from(entry.second.number, *entry.second.symbol);
  });
}

Baseline::Others ProvedBaseline::others_of(std::string_view name) {
  const std::optional<Definition> lent = other_definition(name);
  return {lent || (find_global(name) != nullptr && !is_from_replaced(name)),
          lent && lent->symbol->is_strong()};
}

std::optional<Definition> ProvedBaseline::other_definition(std::string_view name) {
  std::optional<Definition> best;
  const auto rank = [](const Definition& each) {
    return std::pair(!each.symbol->is_strong(), each.number);
  };
  for (auto [entry, end] = of_helpers_.equal_range(name); entry != end; ++entry) {
    if (!best || rank(entry->second) < rank(*best)) best = entry->second;
  }
  return best;
}

// The code and data of the replaced objects in the library, which a graft leaves unused.
AddressRanges ProvedBaseline::replaced_ranges() {
  AddressRanges ranges;
  for (const ReplacedObject& each : replaced_) {
    if (each.old_object == nullptr) continue;
    const auto& addresses = sources_[each.number].proof->addresses;
    for (std::uint32_t i = 1; i < addresses.size(); ++i) {
      const Elf64_Shdr& section = each.old_object->section(i);
      if (addresses[i] && section.sh_size != 0 && (section.sh_flags & SHF_TLS) == 0)
        ranges[*addresses[i]] = *addresses[i] + section.sh_size;
    }
  }
  for (const auto& [name, definition] : of_twins_) {
    if (definition.symbol->type == STT_TLS || !may_be_from(definition.number, *definition.symbol))
      continue;
    const Elf64_Sym& kept = *find_global(name);
    if (!range_of(ranges, kept.st_value)) ranges[kept.st_value] = kept.st_value + kept.st_size;
  }
  return ranges;
}

std::map<std::string_view, Strings> ProvedBaseline::users_of(const std::vector<Definition>& gone) {
  std::map<std::string_view, Strings> users;
  std::map<std::string_view, const Definition*> by_name;
  std::multimap<std::uint64_t, std::string_view> by_address;
  AddressRanges targets;
  for (const Definition& each : gone) {
    const std::string_view name = each.symbol->name;
    if (!each.symbol->is_strong() && is_wholly_standard(name)) continue;
    by_name[name] = &each;
    const Elf64_Sym& kept = *find_global(name);
    // No search would find the users of these.
    if (library_.exports(name) || each.symbol->type == STT_TLS) users[name];
    if (each.symbol->type == STT_TLS) continue;
    by_address.emplace(kept.st_value, name);
    targets[kept.st_value] = kept.st_value + (each.symbol->type == STT_FUNC ? 1 : kept.st_size + 1);
  }
  const AddressRanges own = targets.empty() ? AddressRanges() : replaced_ranges();
  scan_references(library_, targets, [&](std::uint64_t from, std::uint64_t to) {
    if (range_of(own, from)) return;
    const std::string source(library_.source_at(from));
    for (auto [entry, end] = by_address.equal_range(*range_of(targets, to)); entry != end;
         ++entry) {
      Strings& sources = users[entry->second];
      if (!source.empty() && !contains(sources, source)) sources.push_back(source);
    }
  });
  // Whoever uses a definition uses what that refers to.
  std::vector<std::string_view> waiting;
  waiting.reserve(users.size());
  for (const auto& entry : users) waiting.push_back(entry.first);
  while (!waiting.empty()) {
    const Definition& used = *by_name.at(waiting.back());
    waiting.pop_back();
    for (const Elf64_Rela& relocation : used.object->relocations(used.symbol->section)) {
      const std::string_view name = used.object->symbol_of(relocation).name;
      if (!used.symbol->is_strong() && by_name.contains(name) &&
          users.emplace(name, users.at(used.symbol->name)).second)
        waiting.push_back(name);
    }
  }
  return users;
}

// A linker may give equal functions or constants one place.
void ProvedBaseline::check_unfolded(std::uint64_t address, const Definition& definition) const {
  for (const IndexRow& row : library_.symbols_at(address, address + 1)) {
    const Elf64_Sym& other = library_.symbol(row);
    const std::string_view name = library_.name_of(other);
    const bool is_ours = std::any_of(replaced_.begin(), replaced_.end(), [&](const auto& each) {
      return each.old_object != nullptr && sources_[each.number].proof->file_number == row.detail;
    });
    if (other.st_size != 0 && !of_twins_.contains(name) && !is_ours)
      throw CannotGraft(refused::kFolded, describe_symbol(definition.symbol->name),
                        describe_symbol(name));
  }
}

// Whether a file has an initialiser that calls into the rest of the library, as one that registers
// something does. One that only sets up the file's own statics cannot be missed.
bool ProvedBaseline::initializer_calls_out(std::uint32_t file) const {
  bool calls_out = false;
  for (const Elf64_Sym& symbol : library_.symbols_of_file(file)) {
    if (!matches_any({"_GLOBAL__sub_I_*"}, std::string(library_.name_of(symbol)))) continue;
    scan_code(library_.bytes_at(symbol.st_value - 1, symbol.st_size + 1), symbol.st_value - 1,
              [&](std::uint64_t, std::uint64_t to) {
                for (const IndexRow& row : library_.symbols_at(to, to + 1)) {
                  calls_out =
                      calls_out || (row.detail != file &&
                                    library_.name_of(library_.symbol(row)) != "__dso_handle");
                }
              });
  }
  return calls_out;
}

// A link takes a member of an archive, with its initialiser, only while something needs it.
void ProvedBaseline::check_dropped_files(const Replacement& replacement) {
  const auto file_of = [&](std::string_view name) {
    const IndexRows rows = library_.symbols(name);
    return rows.size() == 1 && library_.tells_origin(rows[0]) ? rows[0].detail : 0;
  };
  std::set<std::uint32_t> files;
  for (const std::string_view name : replacement.dropped_references()) files.insert(file_of(name));
  files.erase(0);
  if (files.empty()) return;
  for (const auto& entry : replacement.new_references()) files.erase(file_of(entry.first));
  std::erase_if(files, [&](std::uint32_t file) { return !initializer_calls_out(file); });
  AddressRanges targets;
  for (const std::uint32_t file : files) {
    for (const Elf64_Sym& symbol : library_.symbols_of_file(file)) {
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) targets[symbol.st_value] = symbol.st_value + 1;
    }
  }
  const AddressRanges own = targets.empty() ? AddressRanges() : replaced_ranges();
  const Elf64_Shdr* list = library_.elf().find_section(".init_array");
  scan_references(library_, targets, [&](std::uint64_t from, std::uint64_t to) {
    if (!range_of(own, from) && library_.file_at(from) != library_.file_at(to) &&
        (list == nullptr || from - list->sh_addr >= list->sh_size))
      files.erase(library_.file_at(to));
  });
  if (files.empty()) return;
  throw CannotGraft(refused::kFileUnused,
                    library_.name_of(library_.symbols_of_file(*files.begin())[0]));
}

void ProvedBaseline::check_link(const Replacement& replacement) {
  for (const auto& [address, target] : replacement.jumps()) check_unfolded(address, target);
  for (const auto& [address, variable] : replacement.values()) check_unfolded(address, variable);
  for (const auto& [name, symbol] : replacement.new_references()) {
    if (!replacement.was_referenced(name) &&
        !library_.symbols("__wrap_" + std::string(name)).empty())
      throw CannotGraft(refused::kWrapped, describe_symbol(name));
  }
  check_dropped_files(replacement);
}

// Whether the link had a list of its exports, and that list has nothing of the name's namespace.
// lld tells the first by making local what would otherwise be exported.
bool ProvedBaseline::surely_hides(std::string_view name) const {
  const auto outermost = [](std::string_view symbol) {
    const std::string spelt = spell_symbol(symbol);
    const std::string head = spelt.substr(0, spelt.find_first_of(":<("));
    return head.substr(head.rfind(' ') + 1);
  };
  const std::string scope = outermost(name);
  const std::string_view names = library_.elf().dynamic_names();
  for (const Elf64_Sym& symbol : library_.dynamic_symbols()) {
    std::string_view rest = names.substr(symbol.st_name);
    const std::string_view exported = take_until(rest, '\0');
    if (symbol.st_shndx != SHN_UNDEF && is_mangled(exported) && contains(exported, scope) &&
        outermost(exported) == scope)
      return false;
  }
  const IndexRows all = contains(library_.elf().comment(), "LLD")
                            ? library_.symbols_at(0, ~std::uint64_t{0})
                            : IndexRows();
  return std::any_of(all.begin(), all.end(), [&](const IndexRow& row) {
    const Elf64_Sym& symbol = library_.symbol(row);
    const std::string_view local = library_.name_of(symbol);
    return ELF64_ST_BIND(symbol.st_info) == STB_LOCAL && symbol.st_other == STV_DEFAULT &&
           local.starts_with("_ZNSt") && !contains(local, ".") && is_wholly_standard(local);
  });
}

std::map<std::string, DynamicSymbol> ProvedBaseline::ask_link(const Questions& questions) {
  std::map<std::string, DynamicSymbol> answers;
  for (const auto& [name, question] : questions) {
    // A private copy of a function does what any other would. A variable may be a type's id.
    if (question == Question::inline_variable && !is_wholly_standard(name) && !surely_hides(name))
      throw CannotGraft(refused::kMayBeShared, describe_symbol(name));
    if (question == Question::inline_function || question == Question::inline_variable) continue;
    if (question == Question::definition) {
      // Python and ctypes look up only names of C. No other published library uses a new name.
      if (!is_mangled(name)) throw CannotGraft(refused::kMayBeExport, describe_symbol(name));
      continue;
    }
    if (!library_.symbols(name).empty()) continue;
    const bool is_weak = question == Question::weak_reference;
    std::optional<DynamicSymbol> import = find_import_(name);
    if (!import && !is_weak) continue;
    DynamicSymbol& answer = answers[name] = import.value_or(DynamicSymbol());
    answer.entry = {};
    answer.entry.st_info = static_cast<unsigned char>(
        ELF64_ST_INFO(is_weak ? STB_WEAK : STB_GLOBAL,
                      question == Question::thread_local_reference ? STT_TLS : STT_NOTYPE));
  }
  return answers;
}

bool ProvedBaseline::binds_functions() const {
  return std::any_of(sources_.begin(), sources_.end(), [](const ProvedSource& source) {
    return source.proof != nullptr && source.proof->binds_functions;
  });
}

}  // namespace jaxstack
