#include "prebuilt/library_graft.h"

#include <set>
#include <unordered_map>
#include <vector>

#include "graft/graft.h"
#include "graft/proved_baseline.h"
#include "host/system_loader.h"
#include "hot/compile_job.h"
#include "prebuilt/published.h"
#include "prebuilt/source_text.h"
#include "prebuilt/witnesses.h"
#include "process/runner.h"
#include "util/hash.h"

namespace jaxstack {
namespace {

// Extracts into `folder` the objects that define these names in the static libraries that the job's
// compiler links by itself, such as a static libc++.
std::vector<fs::path> extract_runtime_members(const Runner& runner, const CompileJob& job,
                                              const Strings& names, const fs::path& folder) {
  std::set<std::string> open(names.begin(), names.end());
  std::set<fs::path> members;
  if (!runner.variables().find_program("nm") || !runner.variables().find_program("ar")) return {};
  for (const std::string name :
       {"libc++.a", "libc++abi.a", "libstdc++.a", "libc_nonshared.a", "libgcc.a"}) {
    if (open.empty()) break;
    const fs::path archive =
        job.execution_root / trim(runner.query(job.command({"-print-file-name=" + name})).out);
    if (!fs::is_regular_file(archive)) continue;
    // The index comes first, with a line "SYMBOL in MEMBER" for each definition.
    const Command index = {
        {"nm", "--print-armap", "--undefined-only", archive}, {}, {{"LC_ALL", "C"}}};
    for (const std::string& line : split(runner.query(index).out, "\n")) {
      const Strings words = split(line, " ");
      if (words.size() != 3 || words[1] != "in" || open.erase(words[0]) == 0) continue;
      const fs::path file = folder / (sha256(file_signature(archive)).substr(0, 12) + "-" +
                                      fs::path(words[2]).stem().string() + ".o");
      if (members.insert(file).second && !fs::exists(file)) {
        write_file(file, runner.query_or_throw({{"ar", "p", archive, words[2]}},
                                               "cannot read " + archive.string()));
      }
    }
  }
  return {members.begin(), members.end()};
}

// Each wrong guess costs a compile.
constexpr std::size_t kMostGuesses = 6;

bool defines(const LibrarySource& source, const std::string& name) {
  const SourceObject* object = source.edited != nullptr ? source.edited : source.twin;
  const std::vector<ObjectSymbol>& symbols = object->object->symbols();
  return std::any_of(symbols.begin(), symbols.end(), [&](const ObjectSymbol& symbol) {
    return symbol.is_global() && symbol.is_defined && symbol.name == name;
  });
}

// For each missing name, the sources that may define it, the likeliest first.
std::vector<std::vector<fs::path>> guess_definers(const LibrarySources& sources,
                                                  const LibrarySources::Found& taken,
                                                  const MissingDefinitions& missing,
                                                  const std::vector<fs::path>& earlier) {
  constexpr int kBesideItsHeader = 3;
  constexpr int kKnown = 100;
  std::set<fs::path> headers;
  std::set<fs::path> known;
  for (const LibrarySource* source : taken) {
    const std::vector<fs::path>& reads =
        (source->edited != nullptr ? source->edited : source->twin)->reads;
    headers.insert(reads.begin(), reads.end());
    known.insert(source->file);
  }
  std::vector<Strings> identifiers;
  identifiers.reserve(missing.names.size());
  for (const std::string& name : missing.names) identifiers.push_back(identifiers_of(name));
  std::vector<std::multimap<int, fs::path, std::greater<>>> ranked(identifiers.size());
  for (const fs::path& file : sources.candidates({headers.begin(), headers.end()})) {
    if (known.contains(file)) continue;
    const std::string text = read_file_if_present(file).value_or("");
    const fs::path header = fs::path(file).replace_extension(".h");
    const std::string declared = headers.contains(header) ? read_file(header) : "";
    for (std::size_t i = 0; i < identifiers.size(); ++i) {
      int score = likelihood_of_definition(text, identifiers[i]);
      // A macro may hide the definition.
      if (!identifiers[i].empty() && has_word(declared, identifiers[i].back()))
        score += kBesideItsHeader;
      if (score > 2 && std::find(earlier.begin(), earlier.end(), file) != earlier.end())
        score += kKnown;
      if (i == 0 && contains(missing.sources, file.filename().string())) score += kKnown;
      if (score > 0) ranked[i].emplace(score, file);
    }
  }
  std::vector<std::vector<fs::path>> guesses(ranked.size());
  for (std::size_t i = 0; i < ranked.size(); ++i) {
    for (const auto& entry : ranked[i]) {
      if (guesses[i].size() < kMostGuesses) guesses[i].push_back(entry.second);
    }
  }
  return guesses;
}

// Finds the sources that define what a graft lacks, by compiling the likeliest. `taken` are those
// that it has, and `earlier` those that helped last time. Gives at least one, or throws
// `needs_own_build`.
LibrarySources::Found find_helpers(LibrarySources& sources, const LibrarySources::Found& taken,
                                   const MissingDefinitions& missing,
                                   const std::vector<fs::path>& earlier) {
  LibrarySources::Found helpers;
  const auto try_files = [&](const std::vector<fs::path>& files) {
    for (const LibrarySource* source : sources.proved_or_added(files)) {
      if (std::find(taken.begin(), taken.end(), source) == taken.end() &&
          std::any_of(missing.names.begin(), missing.names.end(),
                      [&](const std::string& name) { return defines(*source, name); }))
        helpers.push_back(source);
    }
    return !helpers.empty();
  };
  Strings standard = missing.names;
  std::erase_if(standard, [](const std::string& name) {
    return name.starts_with("_Z") &&
           !matches_any({"std::*", "__*", "* std::*", "operator *"}, spell_symbol(name));
  });
  if (try_files(extract_runtime_members(sources.context().runner, taken.at(0)->job, standard,
                                        sources.library().folder().path() / "members")))
    return helpers;
  const auto guesses = guess_definers(sources, taken, missing, earlier);
  for (std::size_t round = 0; round < kMostGuesses; ++round) {
    std::set<fs::path> files;
    for (const std::vector<fs::path>& each : guesses) {
      if (round < each.size()) files.insert(each[round]);
    }
    if (try_files({files.begin(), files.end()})) return helpers;
  }
  const bool is_listed = sources.context().commands.is_listed();
  throw needs_own_build(
      fmt::format("the edit needs {}, which {} lacks and no source at hand defines",
                  describe_symbol(missing.names.at(0)), sources.library().name()),
      is_listed ? "define it, or add its source to the compilation database" : "define it");
}

using OfferedVersions = std::unordered_map<std::string, NeededVersion>;

// Of several versions, a link takes the newest.
void add_exports(const Binding& binding, OfferedVersions& offered) {
  const auto numbers = [](std::string_view version) {
    return version_numbers(version.substr(version.rfind('_') + 1));
  };
  for_each_export(ElfFile(binding.found.path), binding.found.file->linkage,
                  [&](std::string_view name, std::string_view version) {
                    if (version.ends_with("_PRIVATE")) return;
                    const NeededVersion found = {binding.name, std::string(version)};
                    NeededVersion& known =
                        offered.try_emplace(std::string(name), found).first->second;
                    if (known.library == found.library && numbers(version) > numbers(known.name))
                      known = found;
                  });
}

OfferedVersions offered_to(const Runner& runner, const fs::path& python,
                           const fs::path& installed) {
  DiskLibraries disk;
  LoaderSetup setup = system_loader_setup(runner, python);
  setup.library_path = runner.variables().get("LD_LIBRARY_PATH");
  OfferedVersions offered;
  // A ROCm that is missing here is a fault of the load, but leaves the other bindings.
  for (const Binding& binding : Loader(setup, disk.lookup(), EM_X86_64).open(installed).bindings)
    add_exports(binding, offered);
  // The library need not name what the interpreter has loaded for all.
  for (const Binding& binding :
       Loader(setup, disk.lookup(), EM_X86_64).open(fs::canonical(python)).bindings) {
    if (matches_any({"lib[cm].so*", "ld-linux*"}, binding.name)) add_exports(binding, offered);
  }
  return offered;
}

// Looks in the libraries that this machine's loader gives an installed library under that Python.
// Reads none of them until it is asked.
ImportFinder import_finder(const Runner& runner, const fs::path& python,
                           const fs::path& installed) {
  return [&runner, python, installed, offered = std::optional<OfferedVersions>()](
             const std::string& name) mutable -> std::optional<DynamicSymbol> {
    // The interpreter offers these to every library.
    if (matches_any({"Py[A-Z_]*", "_Py[A-Z_]*"}, name)) return DynamicSymbol();
    if (!offered) offered = offered_to(runner, python, installed);
    const auto found = offered->find(name);
    if (found == offered->end()) return std::nullopt;
    return DynamicSymbol{{}, found->second.name.empty() ? NeededVersion() : found->second};
  };
}

constexpr int kLastGraftVersion = 1;

// What was last made of a library.
struct LastGraft {
  std::string key;
  std::string digest;
  std::vector<fs::path> helpers;
  std::vector<fs::path> witnesses;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LastGraft, key, digest, helpers, witnesses)

std::string key_of_objects(const LibrarySources::Found& taken) {
  std::set<std::string> parts;
  for (const LibrarySource* source : taken) {
    parts.insert(fmt::format("{} {}", source->proof ? source->twin->digest : "",
                             source->edited != nullptr ? source->edited->digest : ""));
  }
  return sha256(JAXSTACK_VERSION + to_line(parts));
}

// Adds helpers to `taken` until nothing is missing.
std::vector<ByteEdit> graft_with_helpers(LibrarySources& sources, LibrarySources::Found& taken,
                                         const std::vector<fs::path>& earlier) {
  const GraftContext& context = sources.context();
  PublishedLibrary& library = sources.library();
  const ImportFinder find_import =
      import_finder(context.runner, context.python, context.site_packages / library.path());
  const auto most = static_cast<std::size_t>(context.workspace.settings.hot.max_files);
  for (const std::size_t edits = taken.size();;) {
    std::vector<ProvedSource> proved;
    for (const LibrarySource* source : taken) {
      proved.push_back({source->proof ? source->twin->object.get() : nullptr,
                        source->proof ? &*source->proof : nullptr,
                        source->edited != nullptr ? source->edited->object.get() : nullptr});
    }
    try {
      ProvedBaseline baseline(library.base(), std::move(proved),
                              [&](const std::string& name) { return find_import(name); });
      return graft(baseline,
                   {library.base().elf().search_path(), context.workspace.settings.hot.debug,
                    contains(taken.at(0)->job.action.arguments, "-fmerge-all-constants")});
    } catch (const MissingDefinitions& missing) {
      if (taken.size() >= edits + most) {
        throw needs_own_build(
            fmt::format("the edit calls code from more than {} files that {} lacks, such as {}",
                        most, library.name(), describe_symbol(missing.names.at(0))),
            "raise `hot.max_files`");
      }
      const LibrarySources::Found helpers = find_helpers(sources, taken, missing, earlier);
      taken.insert(taken.end(), helpers.begin(), helpers.end());
    }
  }
}

LibraryGraft described(const LibrarySources& sources, const LibrarySources::Found& taken,
                       std::optional<FinishedLibrary> finished) {
  LibraryGraft result = {std::move(finished), {}};
  const fs::path root = fs::weakly_canonical(sources.context().workspace.root);
  for (const LibrarySource* source : taken) {
    result.sources.push_back(source->file);
    if (!result.finished || source->edited == nullptr ||
        (!source->proof && !sources.originals().contains(source->file)))
      continue;
    Strings& files = result.finished->note.files;
    if (const std::string shown = relative_inside(source->file, root); !contains(files, shown))
      files.push_back(shown);
  }
  return result;
}

LibraryGraft make_library_graft(LibrarySources& sources, const std::vector<fs::path>& changed,
                                const std::string& installed) {
  LibrarySources::Found taken = sources.proved(changed);
  refuse_unseen_includers(sources, taken);
  if (std::none_of(taken.begin(), taken.end(), [](const auto* each) { return each->edited; }))
    return described(sources, taken, std::nullopt);
  const PublishedLibrary& library = sources.library();
  const fs::path record = library.folder().path() / "last.json";
  const LastGraft last = load_state_as<LastGraft>(record, kLastGraftVersion).value_or(LastGraft());
  const HotSettings& settings = sources.context().workspace.settings.hot;
  const HotLibrary note = {true, {}, settings.optimize || !settings.debug};
  const std::size_t edits = taken.size();
  const std::string key = key_of_objects(taken);
  if (last.digest == installed && last.key.starts_with(key) &&
      std::all_of(last.helpers.begin(), last.helpers.end(),
                  [](auto& file) { return fs::exists(file); })) {
    LibrarySources::Found all = sources.proved_or_added(last.helpers);
    all.insert(all.begin(), taken.begin(), taken.end());
    if (last.key == key + key_of_objects(all))
      return described(sources, all, FinishedLibrary{{}, installed, note});
  }

  const std::vector<ByteEdit> bytes = graft_with_helpers(sources, taken, last.helpers);
  LastGraft made = {
      key + key_of_objects(taken), "", {}, prove_new_reliance(sources, taken, last.witnesses)};
  for (std::size_t i = edits; i < taken.size(); ++i) made.helpers.push_back(taken[i]->file);
  const FileLock lock = library.folder().lock();
  const fs::path result = library.folder().new_name();
  made.digest = library.folder().write(bytes, result);
  save_state(record, kLastGraftVersion, made);
  return described(sources, taken, FinishedLibrary{result, made.digest, note});
}

}  // namespace

LibraryGraft graft_library(LibrarySources& sources, const std::vector<fs::path>& changed,
                           const std::string& installed) {
  try {
    return make_library_graft(sources, changed, installed);
  } catch (const CannotGraft& refusal) {
    throw needs_own_build(fmt::format("in {}, {}", sources.library().name(), refusal.what()));
  }
}

}  // namespace jaxstack
