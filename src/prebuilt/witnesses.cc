// A twin's proof speaks only for what the unedited file uses. An edit may use a type or a constant
// of which the headers here have another version than the release had, and no compiler would tell.
//
// Some headers need no proof: those of a commit that the wheel itself records, those that Bazel
// makes from that commit's pins, and the standard ones, whose binary interface is stable or is part
// of their symbols' names. For the others, the words that an edit brings into its files are clues.
// Each clue that such a header declares needs a witness: another source of the library that has the
// word, reads that header, and passes the proof. If no source has the word, nothing in the library
// can be at odds with it, and the words of its definition become clues in its place.
//
// Text can hide a use, so the objects are asked as well. A new reference into the library needs a
// proved source that refers to something of the same header.

#include "prebuilt/witnesses.h"

#include <set>
#include <unordered_map>

#include "graft/reference_scan.h"
#include "prebuilt/file_kinds.h"
#include "prebuilt/published.h"
#include "prebuilt/source_text.h"

namespace jaxstack {
namespace {

using WordSet = std::set<std::string, std::less<>>;
using Headers = std::set<fs::path>;

const SourceObject& object_of(const LibrarySource& source) {
  return source.edited != nullptr ? *source.edited : *source.twin;
}

std::string own_identifier(std::string_view symbol) {
  const Strings parts = identifiers_of(symbol);
  return parts.empty() ? "" : parts.back();
}

// The words that the changes bring into each grafted source.
class ClueFinder {
 public:
  explicit ClueFinder(const LibrarySources& sources) : sources_(sources) {
    for (const auto& [file, original] : sources.originals()) {
      const std::string before = original.value_or("");
      const std::string after = read_file_if_present(file).value_or("");
      std::unordered_map<std::string_view, std::pair<int, int>> counts;
      for (const std::string_view token : tokens_of(before)) ++counts[token].first;
      for (const std::string_view token : tokens_of(after)) ++counts[token].second;
      for (const auto& [word, count] : counts) {
        if (!is_identifier(word)) continue;
        if (count.second > count.first) used_.emplace(word);
        if (count.first == 0) new_words_[file].emplace(word);
      }
    }
  }

  std::map<const LibrarySource*, WordSet> find(const LibrarySources::Found& grafted) {
    std::map<const LibrarySource*, WordSet> clues;
    // A helper's function may call another helper's.
    for (std::size_t before = 0; std::exchange(before, used_.size()) != used_.size();) {
      for (const LibrarySource* source : grafted) clues[source].merge(clues_of(*source));
    }
    return clues;
  }

 private:
  // Those that the linker dropped, which no proof has seen.
  static WordSet dropped_functions(const LibrarySource& source) {
    WordSet words;
    for (const ObjectSymbol& symbol : source.twin->object->symbols()) {
      if (symbol.type == STT_FUNC && symbol.is_strong() && symbol.section != 0 &&
          !source.proof->addresses[symbol.section])
        words.insert(own_identifier(symbol.name));
    }
    return words;
  }

  // With the words of the source's unproved functions that the changes now use.
  WordSet clues_of(const LibrarySource& source) {
    WordSet clues;
    if (object_of(source).reads.empty()) return clues;
    for (const auto& [file, words] : new_words_) {
      if (object_of(source).has_read(file)) clues.insert(words.begin(), words.end());
    }
    const std::string text = sources_.base_text(source.file);
    const Tokens tokens = tokens_of(text);
    const WordSet dropped = source.proof ? dropped_functions(source) : WordSet();
    std::unordered_map<std::string_view, int> counts;
    for (const std::string_view token : tokens) ++counts[token];
    for (const std::string_view word : declared_words(tokens)) {
      // What has only its definition leaves no trace in an object.
      if (!used_.contains(word) || (source.proof && counts.at(word) > 1 && !dropped.contains(word)))
        continue;
      for (const std::string_view inner : words_defining(tokens, word, true))
        used_.insert(*clues.emplace(inner).first);
    }
    return clues;
  }

  const LibrarySources& sources_;
  WordSet used_;  // Those that a changed file has more often than it had.
  std::map<fs::path, WordSet> new_words_;
};

// Finds the witnesses for one grafted source.
class WitnessSearch {
 public:
  // `known` are tried first, and get the witnesses that are found.
  WitnessSearch(LibrarySources& sources, const LibrarySource& source, std::set<fs::path>& known)
      : sources_(sources), source_(source), known_(known) {
    for (const fs::path& header : object_of(source).reads) {
      names_read_.insert(header.filename());
      if (is_vouched_for(header)) continue;
      const std::string text = read_file(header);
      for (const std::string_view word : declared_words(tokens_of(text)))
        declarers_[std::string(word)].insert(header);
    }
  }

  std::set<fs::path> run(WordSet open) {
    constexpr int kMostSteps = 3;
    WordSet asked;
    for (int step = 0; step < kMostSteps && !open.empty(); ++step) {
      std::erase_if(open, [&](const std::string& word) {
        return !declarers_.contains(word) || !asked.insert(word).second;
      });
      if (!open.empty()) hear({known_.begin(), known_.end()}, open);
      if (!open.empty()) hear(candidates(), open);
      open = words_behind(open);
    }
    if (source_.edited != nullptr) check_references();
    return std::move(witnesses_);
  }

 private:
  // Another source of the library, with the open clues that it has.
  struct Holder {
    WordSet clues;
    double cost = 1;
  };
  using Holders = std::map<fs::path, Holder>;

  bool is_vouched_for(const fs::path& header) const {
    const GraftContext& context = sources_.context();
    if (sources_.originals().contains(header) || is_compiled_source(header.native())) return true;
    if (context.commands.provides(header) || is_standard_header(header)) return true;
    // A database may also name headers that are in a checkout's folder and not in its commit.
    return sources_.library().wheel().records_base && !context.commands.is_listed() &&
           std::any_of(context.base.sources.begin(), context.base.sources.end(),
                       [&](const auto& each) {
                         return !relative_inside(header, fs::weakly_canonical(each.source.path))
                                     .starts_with('/');
                       });
  }

  const std::vector<fs::path>& candidates() {
    if (!candidates_) candidates_ = sources_.candidates(object_of(source_).reads);
    return *candidates_;
  }

  bool may_witness(const fs::path& file) const {
    return file != source_.file && sources_.library().holds(file.filename());
  }

  // A header that the edited source does not read may bring MLIR, and table generators to build.
  Holders holders_of(const WordSet& open, const std::vector<fs::path>& files) const {
    constexpr double kBytesPerHeader = 50'000;
    constexpr double kForNamesake = 5;
    constexpr double kMostForBazel = 12;
    Holders holders;
    for (const fs::path& file : files) {
      if (!may_witness(file)) continue;
      const std::string text = sources_.base_text(file);
      if (std::none_of(open.begin(), open.end(),
                       [&](const auto& word) { return has_word(text, word); }))
        continue;
      Holder holder = {{}, 1 + static_cast<double>(text.size()) / kBytesPerHeader};
      if (sources_.has_namesakes(file)) holder.cost += kForNamesake;
      for (const std::string_view token : tokens_of(text)) {
        if (open.contains(token)) holder.clues.emplace(token);
        if (contains(token, ".") && !names_read_.contains(token)) ++holder.cost;
      }
      if (holder.cost <= kMostForBazel || known_.contains(file) ||
          sources_.context().commands.is_listed())
        holders[file] = std::move(holder);
    }
    return holders;
  }

  // Few and cheap files that have all of the clues between them.
  static std::vector<fs::path> choose_cover(WordSet open, const Holders& holders) {
    for (std::vector<fs::path> cover;;) {
      std::pair<double, const fs::path*> best = {0, nullptr};
      for (const auto& [file, holder] : holders) {
        const auto count = static_cast<double>(
            std::count_if(holder.clues.begin(), holder.clues.end(),
                          [&](const std::string& word) { return open.contains(word); }));
        if (count / holder.cost > best.first) best = {count / holder.cost, &file};
      }
      if (best.second == nullptr) return cover;
      for (const std::string& word : holders.at(cover.emplace_back(*best.second)).clues)
        open.erase(word);
    }
  }

  // Notes it as a witness if it has read one of these.
  bool admit(const LibrarySource& witness, const Headers& headers) {
    const auto has_read = [&](const fs::path& header) { return witness.twin->has_read(header); };
    if (std::none_of(headers.begin(), headers.end(), has_read)) return false;
    known_.insert(*witnesses_.insert(witness.file).first);
    return true;
  }

  // Takes the clues for which one of these files is a witness out of `open`. A file may have the
  // word in another sense, so there is a second round.
  void hear(const std::vector<fs::path>& files, WordSet& open) {
    Holders holders = holders_of(open, files);
    for (int round = 0; round < 2; ++round) {
      const std::vector<fs::path> cover = choose_cover(open, holders);
      for (const fs::path& file : cover) {
        const WordSet& clues = holders.at(file).clues;
        if (known_.contains(file)) continue;
        sources_.context().runner.console().note(
            fmt::format("Proving {} too, for its use of {}", file.filename().string(),
                        summarize({clues.begin(), clues.end()})));
      }
      for (const LibrarySource* witness : sources_.proved(cover)) {
        for (const std::string& word : holders.at(witness->file).clues) {
          if (open.contains(word) && admit(*witness, declarers_.at(word))) open.erase(word);
        }
      }
      for (const fs::path& file : cover) holders.erase(file);
    }
  }

  WordSet words_behind(const WordSet& unheard) const {
    WordSet words;
    for (const std::string& word : unheard) {
      // A word that several headers declare is most likely a local variable's in the edit.
      if (declarers_.at(word).size() > 2) continue;
      for (const fs::path& header : declarers_.at(word)) {
        const std::string text = read_file(header);
        for (const std::string_view inner : words_defining(tokens_of(text), word, false))
          words.emplace(inner);
      }
    }
    return words;
  }

  // The headers in doubt whose declarations a proved source defines or refers to.
  Headers headers_used_by(const LibrarySource& source) const {
    Headers headers;
    for (const auto& global : source.proof->globals) {
      const auto found = declarers_.find(own_identifier(global.first));
      if (found != declarers_.end()) headers.insert(found->second.begin(), found->second.end());
    }
    return headers;
  }

  // Tries the known sources, and then the one that the library says defines the symbol.
  bool find_user(const IndexRow& definition, const Headers& headers) {
    const BaseLibrary& library = sources_.library().base();
    const auto is_user = [&](const fs::path& file) {
      for (const LibrarySource* witness :
           may_witness(file) ? sources_.proved({file}) : LibrarySources::Found()) {
        for (const fs::path& header : headers_used_by(*witness)) {
          if (headers.contains(header) && admit(*witness, {header})) return true;
        }
      }
      return false;
    };
    const std::vector<fs::path> known(known_.begin(), known_.end());
    if (std::any_of(known.begin(), known.end(), is_user)) return true;
    const std::string_view definer = library.name_of(library.symbols_of_file(definition.detail)[0]);
    return std::any_of(candidates().begin(), candidates().end(), [&](const fs::path& file) {
      // Where the linker does not tell, the source beside the header is the likeliest.
      const bool is_beside = headers.contains(fs::path(file).replace_extension(".h"));
      return (file.filename().native() == definer || is_beside) && is_user(file);
    });
  }

  void check_references() {
    Headers used = source_.proof ? headers_used_by(source_) : Headers();
    for (const ObjectSymbol& symbol : source_.edited->object->symbols()) {
      if (symbol.is_defined || !symbol.is_global()) continue;
      const IndexRows rows = sources_.library().base().symbols(symbol.name);
      const auto declared = declarers_.find(own_identifier(symbol.name));
      // Abseil's names hold its version, so that another one's are not found at all.
      if (rows.empty() || declared == declarers_.end() || contains(symbol.name, "lts_20")) continue;
      const Headers& headers = declared->second;
      if (std::any_of(headers.begin(), headers.end(),
                      [&](auto& header) { return used.contains(header); }))
        continue;
      if (!find_user(rows[0], headers)) {
        throw needs_own_build(
            fmt::format("the edit of {} newly uses {}, and no other source proves that {} is the "
                        "header that {} was built with",
                        source_.name(), describe_symbol(symbol.name), headers.begin()->string(),
                        sources_.library().name()),
            "give a command for a source of the library that uses it");
      }
      used.insert(headers.begin(), headers.end());
    }
  }

  LibrarySources& sources_;
  const LibrarySource& source_;
  std::set<fs::path>& known_;
  std::unordered_map<std::string, Headers> declarers_;  // The headers in doubt, by word.
  WordSet names_read_;
  std::optional<std::vector<fs::path>> candidates_;
  std::set<fs::path> witnesses_;
};

// The library's own symbols for what these twins have of a header's declarations, by address.
std::map<std::uint64_t, const Elf64_Sym*> symbols_declared(const BaseLibrary& library,
                                                           const fs::path& header,
                                                           const std::string& text,
                                                           const LibrarySources::Found& proved) {
  const Tokens declared = declared_words(tokens_of(text));
  const std::set<std::string_view> words(declared.begin(), declared.end());
  std::map<std::uint64_t, const Elf64_Sym*> symbols;
  for (const LibrarySource* source : proved) {
    if (!source->twin->has_read(header)) continue;
    for (const ObjectSymbol& symbol : source->twin->object->symbols()) {
      if (!symbol.is_global() || !symbol.is_defined || symbol.type == STT_TLS) continue;
      const Strings parts = identifiers_of(symbol.name);
      if (parts.empty() || !std::all_of(parts.begin(), parts.end(), [&](const std::string& part) {
            return words.contains(part);
          }))
        continue;
      if (const IndexRows rows = library.symbols(symbol.name); rows.size() == 1)
        symbols[library.symbol(rows[0]).st_value] = &library.symbol(rows[0]);
    }
  }
  return symbols;
}

}  // namespace

std::vector<fs::path> prove_new_reliance(LibrarySources& sources,
                                         const LibrarySources::Found& grafted,
                                         const std::vector<fs::path>& earlier) {
  std::set<fs::path> known;
  std::copy_if(earlier.begin(), earlier.end(), std::inserter(known, known.end()),
               [](const fs::path& file) { return fs::exists(file); });
  for (const LibrarySource* source : grafted) known.insert(source->file);
  std::map<const LibrarySource*, WordSet> clues = ClueFinder(sources).find(grafted);
  std::set<fs::path> witnesses;
  for (const LibrarySource* source : grafted) {
    if (!clues[source].empty())
      witnesses.merge(WitnessSearch(sources, *source, known).run(std::move(clues[source])));
  }
  return {witnesses.begin(), witnesses.end()};
}

void refuse_unseen_includers(LibrarySources& sources, const LibrarySources::Found& proved) {
  const BaseLibrary& library = sources.library().base();
  std::set<std::string, std::less<>> known;
  for (const auto& entry : sources.originals()) {
    const fs::path& header = entry.first;
    if (!entry.second || !is_header_file(header.native())) continue;
    const auto symbols = symbols_declared(library, header, *entry.second, proved);
    if (symbols.empty()) continue;
    if (known.empty()) {
      for (const fs::path& file : sources.candidates({})) known.insert(file.filename());
      for (const LibrarySource* source : proved) known.insert(source->name());
    }
    const auto check = [&](std::uint64_t from, std::uint64_t to) {
      const std::string_view user = library.source_at(from);
      if (!is_compiled_source(user) || known.contains(user)) return;
      throw needs_own_build(
          fmt::format("{} declares {}, which {} uses in {}, and that source is not at hand",
                      header.filename().string(), describe_symbol(library.name_of(*symbols.at(to))),
                      user, sources.library().name()));
    };
    AddressRanges targets;
    for (const auto& symbol : symbols) {
      // The linker may have taken an inline function from such a source.
      check(symbol.first, symbol.first);
      targets[symbol.first] = symbol.first + 1;
    }
    scan_references(library, targets, check);
  }
}

}  // namespace jaxstack
