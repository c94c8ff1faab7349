#include "hot/link_baseline.h"

#include <array>
#include <set>

#include "binary/elf_file.h"
#include "graft/proof.h"
#include "graft/refusal.h"
#include "graft/replacement.h"
#include "hot/replayed_link.h"
#include "hot/steps.h"
#include "util/hash.h"
#include "util/interrupt.h"

namespace jaxstack {
namespace {

// The number in the name is the format's version.
fs::path link_index_path(const LinkJob& job) {
  return job.folder / fmt::format("index-2-{}", job.outputs.finished);
}

std::optional<Mention> mention_in(const ObjectSymbol& symbol) {
  if (symbol.type == STT_FILE) return Mention::source;
  if (!symbol.is_named()) return std::nullopt;
  if (!symbol.is_global()) {
    const bool is_unique = symbol.name.starts_with("_Z") || symbol.name.starts_with("GCC_except");
    return is_unique ? std::nullopt : std::optional(Mention::local);
  }
  if (symbol.is_defined) return symbol.is_strong() ? Mention::definition : Mention::weak_definition;
  return symbol.is_strong() ? Mention::reference : Mention::weak_reference;
}

std::vector<IndexRow> read_mentions(const LinkJob& job) {
  // Untouched pages cost nothing, while growing would hold the rows twice.
  constexpr std::size_t kRowsPerObject = 2000;
  std::vector<IndexRow> mentions;
  mentions.reserve(std::min<std::size_t>(job.step.objects.size(), 10'000) * kRowsPerObject);
  for (std::uint32_t i = 0; i < job.step.objects.size(); ++i) {
    throw_if_interrupted();
    const std::string& path = job.step.objects[i];
    job.outputs.require_unchanged(path);
    if (!ElfFile::is_elf(job.outputs.execution_root / path))
      throw CannotGraft(refused::kNotElf, fs::path(path).filename().string());
    const ObjectFile object(job.outputs.execution_root / path);
    if (job.outputs.is_newer(object.file().info())) throw NeedsBazel(refused::kBuildRunning);
    for (const ObjectSymbol& symbol : object.symbols()) {
      if (const auto mention = mention_in(symbol))
        mentions.push_back({crc64(symbol.name), i, static_cast<std::uint32_t>(*mention)});
    }
  }
  return mentions;
}

// The object that the linker takes for a name with these mentions, if any defines it.
std::optional<std::uint32_t> first_definer(IndexRows mentions) {
  for (const Mention wanted : {Mention::definition, Mention::weak_definition}) {
    for (const IndexRow& row : mentions) {
      if (mention_of(row) == wanted) return row.index;
    }
  }
  return std::nullopt;
}

// `mentions` are sorted.
std::vector<IndexRow> needs_in(IndexRows mentions) {
  std::vector<IndexRow> needs;
  for (auto begin = mentions.begin(), end = begin; begin != mentions.end(); begin = end) {
    end =
        std::find_if(begin, mentions.end(), [&](const auto& row) { return row.key != begin->key; });
    const std::optional<std::uint32_t> definer = first_definer({begin, end});
    for (auto row = begin; definer && row != end; ++row) {
      if (mention_of(*row) == Mention::reference) needs.push_back({row->index, *definer, 0});
    }
  }
  return needs;
}

// The number of the file symbol above a local that this function refers to, or zero.
// The linked bytes hold the distance to it, so they tell apart the locals of files of one name.
std::uint32_t file_of_targets(const BaseLibrary& library, const ObjectFile& object,
                              const ObjectSymbol& user, std::uint64_t address) {
  for (const Elf64_Rela& relocation : object.relocations(user.section)) {
    const ObjectSymbol& target = object.symbol_of(relocation);
    const auto type = ELF64_R_TYPE(relocation.r_info);
    if ((type != R_X86_64_PC32 && type != R_X86_64_PLT32) || target.is_global() ||
        target.section == 0 || (object.section(target.section).sh_flags & SHF_MERGE) != 0)
      continue;
    const std::uint64_t place = address - user.value + relocation.r_offset;
    std::int32_t distance = 0;
    library.bytes_at(place, sizeof distance)
        .copy(reinterpret_cast<char*>(&distance), sizeof distance);
    const std::uint64_t start =
        place + static_cast<std::uint64_t>(distance - relocation.r_addend) - target.value;
    for (const ObjectSymbol& local : object.symbols()) {
      if (local.section != target.section || local.is_global() || local.size == 0) continue;
      for (const IndexRow& row : library.symbols(local.name)) {
        if (library.symbol(row).st_value == start + local.value) return row.detail;
      }
    }
  }
  return 0;
}

}  // namespace

bool LinkIndex::exists(const LinkJob& job) { return fs::exists(link_index_path(job)); }

void LinkIndex::ensure(const LinkJob& job) {
  if (exists(job)) return;
  for (const fs::path& earlier : glob_paths(escape_pattern(job.folder) + "/index-*"))
    fs::remove(earlier);
  RowTablesWriter writer(link_index_path(job));
  std::vector<IndexRow> mentions = read_mentions(job);
  writer.add(mentions);
  std::vector<IndexRow> needs = needs_in(mentions);
  writer.add(needs);
  writer.finish();
}

LinkIndex::LinkIndex(const LinkJob& job) : tables_(link_index_path(job)) {}

void LinkBaseline::refuse_ungraftable(const LinkJob& job) {
  BaseLibrary::refuse_ungraftable(ElfFile(job.library()));
  if (const auto option = LinkOptions(job.action.arguments).unknown())
    throw CannotGraft(refused::kLinkOption, *option);
  // A linker takes any other text for a script.
  const Strings& arguments = job.action.arguments;
  for (const std::string& input : job.step.other_inputs) {
    const auto named = std::find(arguments.begin(), arguments.end(), input);
    if (named == arguments.begin() || named == arguments.end() ||
        named[-1].ends_with("-version-script"))
      continue;
    const MappedFile file(job.outputs.execution_root / input);
    if (!file.bytes().starts_with(ELFMAG) && !file.bytes().starts_with("!<"))
      throw CannotGraft(refused::kLinkScript, fs::path(input).filename().string());
  }
}

LinkBaseline::LinkBaseline(const Runner& runner, const LinkJob& job, const fs::path& symbols)
    : runner_(runner),
      job_(job),
      options_(job.action.arguments),
      library_(job.library(), symbols),
      index_(job) {
  job.outputs.require_unchanged(job.step.output);
  for (std::uint32_t i = 0; i < job.step.objects.size(); ++i) {
    if (const auto found = job.replaced.find(job.step.objects[i]); found != job.replaced.end())
      replaced_.push_back({i, &object(i), &new_objects_.emplace_back(found->second.file)});
  }
}

const ObjectFile& LinkBaseline::object(std::uint32_t number) {
  std::unique_ptr<ObjectFile>& object = objects_[number];
  if (object) return *object;
  const std::string& path = job_.step.objects.at(number);
  job_.outputs.require_unchanged(path);
  object = std::make_unique<ObjectFile>(job_.outputs.execution_root / path);
  job_.outputs.require_unchanged(path);
  return *object;
}

bool LinkBaseline::is_replaced(std::uint32_t number) const {
  return std::any_of(replaced_.begin(), replaced_.end(),
                     [&](const ReplacedObject& object) { return object.number == number; });
}

const Elf64_Sym* LinkBaseline::find_global(std::string_view name) {
  if (const std::uint32_t place = library_.find_dynamic(name); place != 0)
    return library_.imports(name) ? nullptr : &library_.dynamic_symbols()[place];
  const IndexRows rows = library_.symbols(name);
  if (rows.empty()) return nullptr;
  // The linker makes local what it does not export, so it may look like a static of that name.
  const Elf64_Sym& symbol = library_.symbol(rows[0]);
  if (rows.size() > 1 || (ELF64_ST_VISIBILITY(symbol.st_other) != STV_HIDDEN &&
                          count_mentions(name, Mention::local) != 0))
    throw ambiguous_symbol(name);
  return &symbol;
}

std::ptrdiff_t LinkBaseline::count_mentions(std::string_view name, Mention kind) const {
  const IndexRows rows = index_.mentions(name);
  return std::count_if(rows.begin(), rows.end(),
                       [&](const IndexRow& row) { return mention_of(row) == kind; });
}

const LinkBaseline::Group& LinkBaseline::group_of(std::uint32_t object) {
  const auto [found, is_new] = groups_.try_emplace(object);
  Group& group = found->second;
  const ObjectFile& file = this->object(object);
  if (!is_new || file.source_name().empty()) return group;
  const IndexRows candidates = library_.file_symbols(file.source_name());
  const auto is_candidate = [&](std::uint32_t number) {
    return std::ranges::any_of(candidates,
                               [&](const IndexRow& row) { return row.detail == number; });
  };
  std::vector<std::pair<const ObjectSymbol*, std::uint64_t>> placed;
  for (const ObjectSymbol& symbol : file.symbols()) {
    if (!symbol.is_strong() || !symbol.is_defined) continue;
    const IndexRows rows = library_.symbols(symbol.name);
    if (rows.size() != 1 || count_mentions(symbol.name, Mention::local) != 0 ||
        count_mentions(symbol.name, Mention::definition) != 1)
      continue;
    if (library_.tells_origin(rows[0]) && is_candidate(rows[0].detail))
      return group = {rows[0].detail, true, true};
    if (symbol.type == STT_FUNC) placed.emplace_back(&symbol, library_.symbol(rows[0]).st_value);
  }
  if (candidates.empty()) return group = {0, true, false};
  if (candidates.size() == 1 && count_mentions(file.source_name(), Mention::source) == 1)
    return group = {candidates[0].detail, true, false};
  for (const auto& [symbol, address] : placed) {
    if (const std::uint32_t number = file_of_targets(library_, file, *symbol, address);
        is_candidate(number))
      return group = {number, true, false};
  }
  return group;
}

std::optional<std::uint64_t> LinkBaseline::find_local(std::uint32_t object,
                                                      const ObjectSymbol& symbol) {
  const IndexRows rows = library_.symbols(symbol.name);
  if (rows.empty()) return std::nullopt;
  const Group& group = group_of(object);
  if (!group.is_known) throw ambiguous_symbol(this->object(object).source_name());
  std::optional<std::uint64_t> found;
  for (const IndexRow& row : rows) {
    if (group.number == 0 || row.detail != group.number) continue;
    if (std::exchange(found, library_.symbol(row).st_value)) throw ambiguous_symbol(symbol.name);
  }
  return found;
}

bool LinkBaseline::may_be_from(std::uint32_t object, const ObjectSymbol& symbol) {
  const Elf64_Sym* kept = find_global(symbol.name);
  if (kept == nullptr) return false;
  if (symbol.is_strong()) return true;
  if (kept->st_size != symbol.size) return false;
  const IndexRows rows = library_.symbols(symbol.name);
  const Group& group = group_of(object);
  return !group.has_globals || rows.size() != 1 || rows[0].detail == group.number ||
         !library_.tells_origin(rows[0]);
}

std::uint32_t LinkBaseline::file_number(std::uint32_t object) {
  const std::uint32_t number = group_of(object).number;
  if (number == 0) throw CannotGraft(refused::kNoPlaceInLink, this->object(object).source_name());
  return number;
}

Baseline::Others LinkBaseline::others_of(std::string_view name) {
  Others others;
  for (const IndexRow& row : index_.mentions(name)) {
    if (is_replaced(row.index)) continue;
    const Mention mention = mention_of(row);
    others.refer |= mention == Mention::reference || mention == Mention::weak_reference;
    others.define |= mention == Mention::definition || mention == Mention::weak_definition;
    others.define_strongly |= mention == Mention::definition;
  }
  return others;
}

std::optional<std::uint32_t> LinkBaseline::definer_of(std::string_view name) const {
  std::vector<IndexRow> staying;
  for (const IndexRow& row : index_.mentions(name)) {
    if (!is_replaced(row.index)) staying.push_back(row);
  }
  return first_definer(staying);
}

std::optional<Definition> LinkBaseline::other_definition(std::string_view name) {
  const std::optional<std::uint32_t> number = definer_of(name);
  if (!number) return std::nullopt;
  for (const ObjectSymbol& symbol : object(*number).symbols()) {
    if (symbol.is_global() && symbol.section != 0 && symbol.type != STT_GNU_IFUNC &&
        symbol.name == name)
      return Definition{&object(*number), &symbol, *number};
  }
  throw CannotGraft(refused::kNotPlain, describe_symbol(name));
}

// `others_of` knows all users, but for the members of an archive that Bazel did not make.
std::map<std::string_view, Strings> LinkBaseline::users_of(const std::vector<Definition>& gone) {
  std::map<std::string_view, Strings> users;
  for (const Definition& each : gone) {
    if (job_.step.has_foreign_archives) users[each.symbol->name];
  }
  return users;
}

void LinkBaseline::check_link(const Replacement& replacement) {
  check_dropped_references(replacement);
  check_linked_objects(replacement);
  if (job_.is_optimized) check_new_copies();
}

// Of the copies of an inline function, a link keeps the first. That may now be a new object's,
// which matters if two sources have given one name to different things.
void LinkBaseline::check_new_copies() {
  for (const ReplacedObject& each : replaced_) {
    for (const ObjectSymbol& symbol : each.new_object->symbols()) {
      if (symbol.section == 0 || !symbol.is_global() || symbol.is_strong()) continue;
      const IndexRows rows = index_.mentions(symbol.name);
      const auto had_it = [&](const IndexRow& row) {
        return row.index == each.number && mention_of(row) == Mention::weak_definition;
      };
      const std::optional<std::uint32_t> first = definer_of(symbol.name);
      if (!first || std::any_of(rows.begin(), rows.end(), had_it) ||
          (*first < each.number && !job_.step.are_lazy.at(*first)) ||
          is_wholly_standard(symbol.name))
        continue;
      const Definition other = other_definition(symbol.name).value();
      if (other.symbol->is_strong()) continue;
      if (other.object->content(other.symbol->section, other.symbol->value, other.symbol->size) !=
          each.new_object->content(symbol.section, symbol.value, symbol.size))
        throw CannotGraft(refused::kOtherCopy, describe_symbol(symbol.name));
    }
  }
}

// The library would go on importing what nothing may define, or holding an archive's member.
void LinkBaseline::check_dropped_references(const Replacement& replacement) {
  const Elf64_Shdr* numbers = library_.elf().find_section(".gnu.version");
  for (const std::string_view name : replacement.dropped_references()) {
    if (const Others others = others_of(name); others.define || others.refer) continue;
    const bool is_provided =
        !library_.imports(name)
            ? !job_.step.has_foreign_archives
            : numbers != nullptr &&
                  library_.elf().read<std::uint16_t>(
                      numbers->sh_offset + 2 * std::uint64_t{library_.find_dynamic(name)}, 1)[0] >
                      VER_NDX_GLOBAL;
    if (!is_provided) throw CannotGraft(refused::kNoLongerUsed, describe_symbol(name));
  }
}

// The objects that define what one refers to, in the order of its symbols: after the replacement,
// or without one before it.
std::vector<std::uint32_t> LinkBaseline::needs_of(const ObjectFile& object,
                                                  const Replacement* replacement) const {
  std::vector<std::uint32_t> needs;
  for (const ObjectSymbol& symbol : object.symbols()) {
    if (symbol.is_defined || !symbol.is_strong()) continue;
    const Definition* now =
        replacement == nullptr ? nullptr : replacement->new_definition(symbol.name);
    const std::optional<std::uint32_t> definer = now != nullptr ? now->number
                                                 : replacement != nullptr
                                                     ? definer_of(symbol.name)
                                                     : first_definer(index_.mentions(symbol.name));
    if (definer && std::find(needs.begin(), needs.end(), *definer) == needs.end())
      needs.push_back(*definer);
  }
  return needs;
}

// A linker takes an archive's member, with its initialisers and exports, only if it is needed. It
// takes the member where it stands if that is known by then, and otherwise when it comes to a user.
void LinkBaseline::check_linked_objects(const Replacement& replacement) const {
  const std::vector<bool>& are_lazy = job_.step.are_lazy;
  std::map<std::uint32_t, std::vector<std::uint32_t>> new_needs;
  for (const ReplacedObject& object : replaced_)
    new_needs[object.number] = needs_of(*object.new_object, &replacement);
  const auto linked = [&](bool is_after, bool in_place) {
    std::vector<bool> is_linked(are_lazy.size());
    std::vector<std::uint32_t> waiting;
    for (std::uint32_t i = 0; i < are_lazy.size(); ++i) {
      if (!are_lazy[i]) waiting.push_back(i);
    }
    while (!waiting.empty()) {
      const std::uint32_t object = waiting.back();
      waiting.pop_back();
      if (is_linked.at(object)) continue;
      is_linked[object] = true;
      const auto need = [&](std::uint32_t other) {
        if (!in_place || other > object) waiting.push_back(other);
      };
      if (is_after && new_needs.contains(object)) {
        for (const std::uint32_t other : new_needs[object]) need(other);
      } else {
        for (const IndexRow& row : index_.needs_of(object)) need(row.index);
      }
    }
    return is_linked;
  };
  const std::vector<bool> before = linked(false, false);
  const std::vector<bool> after = linked(true, false);
  for (std::uint32_t i = 0; i < before.size(); ++i) {
    if (before[i] == after[i] && (before[i] || !is_replaced(i))) continue;
    throw CannotGraft(after[i]    ? refused::kNeededNow
                      : before[i] ? refused::kNoLongerNeeded
                                  : refused::kMayBeLeftOut,
                      fs::path(job_.step.objects[i]).filename().string());
  }
  const std::vector<bool> in_place = linked(false, true);
  if (in_place != linked(true, true)) throw CannotGraft(refused::kOtherOrder);
  for (const ReplacedObject& object : replaced_) {
    std::array<std::vector<std::uint32_t>, 2> late = {needs_of(*object.old_object, nullptr),
                                                      new_needs[object.number]};
    for (auto& needs : late)
      std::erase_if(needs, [&](std::uint32_t other) { return in_place[other]; });
    if (late[0] == late[1]) continue;

    // The order of an object's symbols is the one thing that a precompiled header may change.
    if (late[1].size() > 1) throw NeedsBazel(refused::kOtherOrder);
    throw CannotGraft(refused::kOtherOrder);
  }
}

std::map<std::string, DynamicSymbol> LinkBaseline::ask_link(const Questions& questions) {
  std::map<std::string, DynamicSymbol> answers = probe_link(runner_, job_, questions);
  require_provided(runner_, job_, answers);
  // The probe is in no archive, which that option would hide.
  for (const auto& [name, answer] : answers) {
    if (answer.is_defined() && options_.has("exclude-libs=*"))
      throw CannotGraft(refused::kMayBeExport, describe_symbol(name));
  }
  return answers;
}

bool LinkBaseline::drops_unused_code() const {
  return options_.has("gc-sections") && !options_.has("no-gc-sections");
}

bool LinkBaseline::binds_functions() const {
  return options_.has("Bsymbolic") || options_.has("Bsymbolic-functions");
}

}  // namespace jaxstack
