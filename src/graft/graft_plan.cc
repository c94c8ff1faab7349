#include "graft/graft_plan.h"

#include <unordered_map>

#include "graft/frames.h"
#include "graft/merged_strings.h"

namespace jaxstack {
namespace {

// One object from which pieces are taken.
struct Donor {
  const ObjectFile* object = nullptr;
  std::uint32_t number = 0;
  bool is_new = false;
  std::vector<const ObjectSymbol*> owners;  // By section: a named symbol in it, global if one is.
  std::vector<Piece*> pieces;               // By section.
  std::optional<ObjectFrames> frames;
  std::map<std::uint64_t, const Piece*> common_frames;  // Those that have been taken.
};

class GraftPlanner {
 public:
  GraftPlanner(Baseline& baseline, const Replacement& replacement, bool merges_constants)
      : baseline_(baseline),
        library_(baseline.library()),
        replacement_(replacement),
        binds_functions_(baseline.binds_functions()),
        merges_constants_(merges_constants) {}

  GraftPlan plan() {
    for (const ReplacedObject& each : baseline_.replaced())
      donor_of(*each.new_object, each.number).is_new = true;
    // Without this, a link would also find a missing symbol in code that nothing calls.
    if (!baseline_.drops_unused_code()) take_all_code();
    for (const auto& [address, function] : replacement_.jumps())
      plan_.jumps[address] = take(function);
    add_values(Piece::Kind::value, replacement_.values());
    add_values(Piece::Kind::thread_value, replacement_.thread_values());
    add_initializers();
    while (!waiting_.empty()) {
      Piece& piece = *waiting_.back();
      waiting_.pop_back();
      follow(piece, piece.object->relocations(piece.section));
      take_frames(piece);
    }
    resolve_externals();
    return std::move(plan_);
  }

 private:
  // A name that no object defines. Its references wait for the probe.
  struct External {
    const ObjectSymbol* symbol = nullptr;
    std::vector<std::pair<std::vector<Reference>*, std::size_t>> references;
  };

  Donor& donor_of(const ObjectFile& object, std::uint32_t number) {
    Donor& donor = donors_[&object];
    if (donor.object != nullptr) return donor;
    require_known_parts(object);
    donor.object = &object;
    donor.number = number;
    donor.owners.resize(object.sections().size());
    donor.pieces.resize(object.sections().size());
    for (const ObjectSymbol& symbol : object.symbols()) {
      const ObjectSymbol*& owner = donor.owners[symbol.section];
      if (symbol.is_named() && (owner == nullptr || (symbol.is_global() && !owner->is_global())))
        owner = &symbol;
    }
    donor.frames.emplace(object);
    return donor;
  }

  Piece& add(Piece piece) {
    return *waiting_.emplace_back(&plan_.pieces.emplace_back(std::move(piece)));
  }

  void add_values(Piece::Kind kind, const std::map<std::uint64_t, Definition>& values) {
    for (const auto& [address, variable] : values) {
      const ObjectSymbol& symbol = *variable.symbol;
      add({kind, variable.object, symbol.section, symbol.value, symbol.size, address});
    }
  }

  const Piece& take(Donor& donor, std::uint32_t index) {
    if (donor.pieces[index] != nullptr) return *donor.pieces[index];
    const Elf64_Shdr& section = donor.object->section(index);
    const std::string_view name = donor.owners[index] != nullptr ? donor.owners[index]->name : "";
    // The linker defines the bounds of a section whose name could be a variable's.
    if (!donor.object->section_name(index).starts_with('.') &&
        (section.sh_flags & SHF_EXECINSTR) == 0)
      throw CannotGraft(refused::kOwnSection, describe_symbol(name));
    const Piece::Kind kind = (section.sh_flags & SHF_TLS) != 0         ? Piece::Kind::thread_data
                             : (section.sh_flags & SHF_EXECINSTR) != 0 ? Piece::Kind::code
                             : (section.sh_flags & SHF_WRITE) == 0     ? Piece::Kind::constant
                             : section.sh_type == SHT_NOBITS           ? Piece::Kind::zeros
                                                                       : Piece::Kind::data;
    return *(donor.pieces[index] = &add({kind, donor.object, index, 0, section.sh_size}));
  }

  Target take(const Definition& definition) {
    return {&take(donor_of(*definition.object, definition.number), definition.symbol->section),
            definition.symbol->value};
  }

  void take_all_code() {
    for (const ReplacedObject& each : baseline_.replaced()) {
      for (const ObjectSymbol& symbol : each.new_object->symbols()) {
        if (symbol.type == STT_FUNC && symbol.section != 0 && symbol.is_strong())
          take({each.new_object, &symbol, each.number});
      }
    }
  }

  void take_frames(const Piece& function) {
    if (function.kind != Piece::Kind::code) return;
    Donor& donor = donors_.at(function.object);
    const auto take_frame = [&](const ObjectFrames::Frame& frame) -> Piece& {
      Piece& piece = plan_.pieces.emplace_back(
          Piece{Piece::Kind::frame, donor.object, donor.frames->section, frame.offset, frame.size});
      follow(piece, frame.relocations);
      return piece;
    };
    for (const ObjectFrames::Frame* frame : donor.frames->of(function.section)) {
      const Piece*& common = donor.common_frames[frame->common];
      if (common == nullptr) common = &take_frame(donor.frames->by_offset.at(frame->common));
      take_frame(*frame).common_frame = common;
    }
  }

  void follow(Piece& piece, std::span<const Elf64_Rela> relocations) {
    for (const Elf64_Rela& relocation : relocations) {
      if (relocation.r_offset - piece.offset < piece.size &&
          ELF64_R_TYPE(relocation.r_info) != R_X86_64_NONE)
        add_reference(piece.references, donors_.at(piece.object), relocation,
                      relocation.r_offset - piece.offset);
    }
  }

  void add_reference(std::vector<Reference>& references, Donor& donor, const Elf64_Rela& relocation,
                     std::uint64_t offset) {
    const ObjectSymbol& symbol = donor.object->symbol_of(relocation);
    const std::optional<MergedString> string = MergedString::of(*donor.object, relocation);
    const std::optional<Target> target = string ? string_target(donor, symbol, *string)
                                         : symbol.is_global() ? global_target(symbol)
                                                              : local_target(donor, symbol);
    if (!target) {
      External& external = externals_[symbol.name];
      if (external.symbol == nullptr || symbol.is_strong()) external.symbol = &symbol;
      external.references.emplace_back(&references, references.size());
    }
    references.push_back({offset, static_cast<std::uint32_t>(ELF64_R_TYPE(relocation.r_info)),
                          target.value_or(Target()), relocation.r_addend});
  }

  void add_initializers() {
    const auto list = replace_initializers(baseline_);
    if (!list) return;
    std::vector<Reference>& entries = plan_.initializers.emplace();
    for (const auto& [object, relocation] : *list) {
      if (object != nullptr) {
        add_reference(entries, donors_.at(object), relocation, 0);
      } else {
        const auto dynamic = static_cast<std::uint32_t>(ELF64_R_SYM(relocation.r_info));
        entries.push_back({0, R_X86_64_64, {nullptr, 0, dynamic}, relocation.r_addend});
      }
    }
  }

  Target string_target(Donor& donor, const ObjectSymbol& symbol, const MergedString& string) {
    const auto [entry, is_new] = strings_.try_emplace({string.bytes, string.alignment});
    if (is_new) {
      const std::optional<std::uint64_t> kept = find_merged(baseline_, string, merges_constants_);
      entry->second =
          kept ? Target{nullptr, *kept} : Target{&take(donor, symbol.section), string.start};
    }
    return {entry->second.piece, entry->second.offset + symbol.value - string.start};
  }

  // A library that was loaded earlier may define what this one exports, and then its own wins.
  Target kept_target(std::string_view name, const Elf64_Sym& kept) const {
    const int type = ELF64_ST_TYPE(kept.st_info);
    if (type == STT_GNU_IFUNC || kept.st_shndx == SHN_ABS)
      throw CannotGraft(refused::kNotPlain, describe_symbol(name));
    const bool is_bound =
        ELF64_ST_VISIBILITY(kept.st_other) != STV_DEFAULT || (binds_functions_ && type == STT_FUNC);
    return {nullptr, kept.st_value, is_bound ? 0 : library_.find_dynamic(name)};
  }

  // Nothing if no object defines it. Addresses stay the library's, so that they compare as before.
  std::optional<Target> global_target(const ObjectSymbol& symbol) {
    const std::string_view name = symbol.name;
    if (const auto known = globals_.find(name); known != globals_.end()) return known->second;
    if (const Elf64_Sym* kept = replacement_.kept_definition(name))
      return globals_[name] = kept_target(name, *kept);
    const std::optional<Definition> definition = replacement_.definition_of(name);
    if (!definition) return std::nullopt;
    Donor& donor = donor_of(*definition->object, definition->number);
    // A weak reference does not bring an archive's member in.
    if (!donor.is_new && !symbol.is_defined && !symbol.is_strong())
      throw CannotGraft(refused::kWeakReference, describe_symbol(name));
    const std::uint32_t section = definition->symbol->section;
    const ObjectSymbol* owner = donor.owners[section];
    // Two names of one variable, of which only one was kept.
    if (definition->symbol->type != STT_FUNC && owner != definition->symbol &&
        replacement_.kept_definition(owner->name) != nullptr)
      throw CannotGraft(refused::kSharesPlace, describe_symbol(name), describe_symbol(owner->name));
    if (!replacement_.new_exports().contains(std::string(name)))
      return globals_[name] = take(*definition);
    maybe_exported_[name] = take(*definition);
    return std::nullopt;
  }

  // Where the library has the owner of a section that must not be there twice; nothing if the
  // section is to be taken.
  std::optional<std::uint64_t> kept_owner(const Donor& donor, std::uint32_t index) {
    const ObjectSymbol* owner = donor.owners[index];
    const Elf64_Shdr& section = donor.object->section(index);
    if (owner == nullptr || donor.pieces[index] != nullptr || (section.sh_flags & SHF_MERGE) != 0)
      return std::nullopt;
    if (!donor.is_new && !owner->is_global()) return baseline_.find_local(donor.number, *owner);
    if (owner->type == STT_FUNC || !owner->is_global()) return std::nullopt;
    const Elf64_Sym* kept = replacement_.kept_definition(owner->name);
    if (kept == nullptr) return std::nullopt;
    if (donor.is_new && section.sh_size != owner->size)
      throw CannotGraft(refused::kSharesSection, describe_symbol(owner->name));
    return kept->st_value;
  }

  Target local_target(Donor& donor, const ObjectSymbol& symbol) {
    if (symbol.section == 0) throw CannotGraft(refused::kNoSection, describe_symbol(symbol.name));
    // A stripped object's statics have no names, and must not be there twice either.
    if (!donor.is_new && donor.object->source_name().empty() &&
        donor.object->is_mutable(symbol.section)) {
      if (const auto kept = baseline_.find_local(donor.number, symbol)) return {nullptr, *kept};
    }
    if (const std::optional<std::uint64_t> kept = kept_owner(donor, symbol.section))
      return {nullptr, *kept - donor.owners[symbol.section]->value + symbol.value};
    return {&take(donor, symbol.section), symbol.value};
  }

  // Nothing if only the linker can tell.
  std::optional<Target> known_external(const ObjectSymbol& symbol) const {
    const std::string_view name = symbol.name;
    const bool is_hidden = symbol.visibility != STV_DEFAULT;
    if (library_.imports(name) && !is_hidden)
      return Target{nullptr, 0, library_.find_dynamic(name)};
    if (!is_hidden && !replacement_.was_referenced(name)) return std::nullopt;
    if (const Elf64_Sym* kept = baseline_.find_global(name)) return kept_target(name, *kept);
    if (is_hidden && symbol.is_strong()) throw MissingDefinitions({std::string(name)});
    return is_hidden ? std::optional(Target{.is_null = true}) : std::nullopt;
  }

  Target next_dynamic_symbol() const {
    return {nullptr, 0,
            static_cast<std::uint32_t>(library_.dynamic_symbols().size() + plan_.exports.size() +
                                       plan_.imports.size())};
  }

  // Any other export may decide whether the libraries that depend on this one link at all.
  void add_export(const std::string& name, const DynamicSymbol& answer, Question question) {
    const auto taken = maybe_exported_.find(name);
    if (question == Question::definition || taken == maybe_exported_.end() ||
        library_.imports(name))
      throw CannotGraft(refused::kNewExport, describe_symbol(name));
    const ObjectSymbol& symbol = *replacement_.new_definition(name)->symbol;
    const Target own = taken->second;
    if (symbol.visibility == STV_DEFAULT && (!binds_functions_ || symbol.type != STT_FUNC))
      taken->second = next_dynamic_symbol();
    plan_.exports.push_back({&symbol, own, answer.version_number});
  }

  void resolve_externals() {
    Questions questions = replacement_.new_exports();
    for (const auto& [name, external] : externals_) {
      if (maybe_exported_.contains(name) || known_external(*external.symbol)) continue;
      questions[std::string(name)] = external.symbol->type == STT_TLS
                                         ? Question::thread_local_reference
                                     : external.symbol->is_strong() ? Question::reference
                                                                    : Question::weak_reference;
    }
    const std::map<std::string, DynamicSymbol> answers = baseline_.ask_link(questions);
    for (const auto& [name, answer] : answers) {
      if (answer.is_defined() && !library_.exports(name))
        add_export(name, answer, questions.at(name));
    }
    Strings missing;
    for (const auto& [name, external] : externals_) {
      std::optional<Target> target = maybe_exported_.contains(name)
                                         ? maybe_exported_.at(name)
                                         : known_external(*external.symbol);
      if (const auto answer = answers.find(std::string(name));
          !target && answer != answers.end() && !answer->second.is_defined()) {
        target = next_dynamic_symbol();
        plan_.imports.emplace_back(*answer);
      } else if (!target) {
        const Elf64_Sym* kept = baseline_.find_global(name);
        if (kept == nullptr) {
          missing.emplace_back(name);
          continue;
        }
        target = kept_target(name, *kept);
      }
      for (const auto& [references, index] : external.references)
        (*references)[index].target = *target;
    }
    if (!missing.empty()) throw MissingDefinitions(std::move(missing));
  }

  Baseline& baseline_;
  const BaseLibrary& library_;
  const Replacement& replacement_;
  bool binds_functions_;
  bool merges_constants_;
  GraftPlan plan_;
  std::map<const ObjectFile*, Donor> donors_;
  std::vector<Piece*> waiting_;
  std::unordered_map<std::string_view, Target> globals_;
  std::map<std::string_view, External> externals_;
  // What has been taken, and is bound as the link would export it or not.
  std::map<std::string_view, Target> maybe_exported_;
  std::map<std::pair<std::string_view, std::uint64_t>, Target> strings_;  // Also by alignment.
};

}  // namespace

GraftPlan plan_graft(Baseline& baseline, const Replacement& replacement, bool merges_constants) {
  return GraftPlanner(baseline, replacement, merges_constants).plan();
}

}  // namespace jaxstack
