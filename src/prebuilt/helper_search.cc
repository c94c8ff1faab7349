#include "prebuilt/helper_search.h"

#include <set>
#include <vector>

#include "hot/compile_job.h"
#include "prebuilt/refusal.h"
#include "prebuilt/source_text.h"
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

}  // namespace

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

}  // namespace jaxstack
