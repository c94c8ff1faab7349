// A twin's proof speaks only for what the unedited file uses. An edit may use a type or a constant
// of which the headers here have another version than the release had, and no compiler would tell.
//
// Some headers need no proof: those of a commit that the wheel itself records, those that Bazel
// makes from that commit's pins, and the standard ones, whose binary interface is stable or is part
// of their symbols' names. For the others, the words that an edit brings into its files are clues.
// Each clue that such a header mentions needs a witness: another source of the library that has the
// word, reads that header, and passes the proof. A clue with no witness is passed on to the name of
// its header, and from there to the headers that this one includes.

#include "prebuilt/witnesses.h"

#include <set>
#include <unordered_map>

#include "prebuilt/file_kinds.h"
#include "prebuilt/refusal.h"
#include "prebuilt/source_text.h"

namespace jaxstack {
namespace {

using Words = std::set<std::string, std::less<>>;
using Tokens = std::vector<std::string_view>;

// The words in the braces that follow a word before any semicolon, as a function's body does.
Words words_in_body(const Tokens& tokens, std::string_view word) {
  Words words;
  for (auto at = tokens.begin(); (at = std::find(at, tokens.end(), word)) != tokens.end();) {
    const auto start = at++;
    at = std::find_if(at, tokens.end(), [](auto token) { return token == "{" || token == ";"; });
    if (at == tokens.end() || *at == ";") continue;
    for (int depth = 1; depth > 0 && ++at != tokens.end();)
      depth += *at == "{" ? 1 : *at == "}" ? -1 : 0;
    for (auto token = start; token != at; ++token) words.emplace(*token);
  }
  return words;
}

// The functions of a twin that the linker dropped, which no proof has seen.
Words dropped_functions(const LibrarySource& source) {
  Words words;
  for (const ObjectSymbol& symbol : source.twin->object->symbols()) {
    if (symbol.type != STT_FUNC || !symbol.is_strong() || symbol.section == 0 ||
        source.proof->addresses[symbol.section])
      continue;
    if (const Strings parts = identifiers_of(symbol.name); !parts.empty())
      words.insert(parts.back());
  }
  return words;
}

class WitnessSearch {
 public:
  WitnessSearch(LibrarySources& sources, const LibrarySources::Found& grafted,
                const std::vector<fs::path>& earlier)
      : sources_(sources), grafted_(grafted), earlier_(earlier) {}

  std::vector<fs::path> run() {
    Words used = words_used_more();
    std::map<const LibrarySource*, Words> clues;
    // A helper's function may call another helper's.
    for (std::size_t before = 0; std::exchange(before, used.size()) != used.size();) {
      for (const LibrarySource* source : grafted_) clues[source].merge(clues_of(*source, used));
    }
    for (const LibrarySource* source : grafted_) check(*source, std::move(clues[source]));
    return {witnesses_.begin(), witnesses_.end()};
  }

 private:
  static const SourceObject& object_of(const LibrarySource& source) {
    return source.edited != nullptr ? *source.edited : *source.twin;
  }

  // Notes those that a changed file did not have at all.
  Words words_used_more() {
    Words words;
    for (const auto& [file, original] : sources_.originals()) {
      const std::string before = original.value_or("");
      const std::string after = read_file_if_present(file).value_or("");
      std::unordered_map<std::string_view, std::pair<int, int>> counts;
      for (const std::string_view token : tokens_of(before)) ++counts[token].first;
      for (const std::string_view token : tokens_of(after)) ++counts[token].second;
      for (const auto& [word, count] : counts) {
        if (count.second > count.first) words.emplace(word);
        if (count.first == 0) new_words_[file].emplace(word);
      }
    }
    return words;
  }

  // Adds to `used` what the source's unproved functions use, if they are in it themselves.
  Words clues_of(const LibrarySource& source, Words& used) {
    Words clues;
    for (const auto& [file, words] : new_words_) {
      if (object_of(source).has_read(file)) clues.insert(words.begin(), words.end());
    }
    const std::string text = sources_.base_text(source.file);
    const Tokens tokens = tokens_of(text);
    Words unproved = source.proof ? dropped_functions(source) : Words();
    std::unordered_map<std::string_view, int> counts;
    for (const std::string_view token : tokens) ++counts[token];
    for (const std::string& word : Words(used)) {
      const auto count = counts.find(word);
      // What has only its definition leaves no trace in an object.
      if (count == counts.end() || (source.proof && count->second > 1 && !unproved.contains(word)))
        continue;
      const Words body = words_in_body(tokens, word);
      clues.insert(body.begin(), body.end());
      used.insert(body.begin(), body.end());
    }
    for (const char* sign : {"{", "}", ";"}) clues.erase(sign);
    return clues;
  }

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

  // Each doubtful header that the source reads, under its own name and each word in it.
  void index_headers(const LibrarySource& source) {
    headers_by_word_.clear();
    includes_.clear();
    names_read_.clear();
    for (const fs::path& header : object_of(source).reads) {
      names_read_.insert(header.filename());
      if (is_vouched_for(header)) continue;
      const std::string text = read_file(header);
      headers_by_word_[header.filename()].insert(&header);
      for (const std::string_view token : tokens_of(text)) {
        if (contains(token, ".")) {
          includes_[&header].emplace(token);
        } else {
          headers_by_word_[std::string(token)].insert(&header);
        }
      }
    }
  }

  // Another source of the library, with the open clues that it has.
  struct Holder {
    Words clues;
    double cost = 1;
  };
  using Holders = std::map<fs::path, Holder>;

  // A header that the edited source does not read may bring MLIR, and table generators to build.
  Holders holders_of(const Words& open, const std::vector<fs::path>& files) const {
    constexpr double kBytesPerHeader = 50'000;
    Holders holders;
    for (const fs::path& file : files) {
      if (!sources_.library().holds(file.filename())) continue;
      const std::string text = sources_.base_text(file);
      if (std::none_of(open.begin(), open.end(),
                       [&](const auto& word) { return has_word(text, word); }))
        continue;
      Holder& holder = holders[file];
      holder.cost += static_cast<double>(text.size()) / kBytesPerHeader;
      for (const std::string_view token : tokens_of(text)) {
        if (open.contains(token)) holder.clues.emplace(token);
        if (contains(token, ".") && !names_read_.contains(token)) ++holder.cost;
      }
    }
    return holders;
  }

  // Few and cheap files that have all of the clues between them.
  static std::vector<fs::path> choose_cover(Words open, const Holders& holders) {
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

  // Takes the clues for which one of these files is a witness out of `open`.
  void hear(const LibrarySource& source, std::vector<fs::path> files, Words& open) {
    constexpr int kMostRounds = 4;
    std::erase(files, source.file);
    Holders holders = holders_of(open, files);
    for (int round = 0; round < kMostRounds; ++round) {
      const std::vector<fs::path> cover = choose_cover(open, holders);
      for (const LibrarySource* witness : sources_.proved(cover)) {
        for (const std::string& word : holders.at(witness->file).clues) {
          const std::set<const fs::path*>& headers = headers_by_word_.at(word);
          if (std::none_of(headers.begin(), headers.end(), [&](const fs::path* header) {
                return witness->twin->has_read(*header);
              }))
            continue;
          open.erase(word);
          witnesses_.insert(witness->file);
        }
      }
      for (const fs::path& file : cover) holders.erase(file);
    }
  }

  void check(const LibrarySource& source, Words open) {
    if (open.empty()) return;
    index_headers(source);
    std::set<fs::path> unheard;
    for (Words asked; true;) {
      std::erase_if(open, [&](const std::string& word) {
        return !headers_by_word_.contains(word) || !asked.insert(word).second;
      });
      std::vector<fs::path> known = earlier_;
      for (const LibrarySource* other : grafted_) known.push_back(other->file);
      if (!open.empty()) hear(source, known, open);
      if (!open.empty()) hear(source, sources_.candidates(object_of(source).reads), open);
      if (open.empty()) break;
      Words next;
      for (const std::string& word : open) {
        for (const fs::path* header : headers_by_word_.at(word)) {
          if (word != header->filename()) {
            next.insert(header->filename());
            continue;
          }
          unheard.insert(*header);
          next.insert(includes_[header].begin(), includes_[header].end());
        }
      }
      open = std::move(next);
    }
    refuse_calls_through(source, unheard);
  }

  // If nothing of the library is known to use a header, only its own declarations can be at odds.
  void refuse_calls_through(const LibrarySource& source, const std::set<fs::path>& unheard) const {
    if (unheard.empty() || source.edited == nullptr) return;
    for (const ObjectSymbol& symbol : source.edited->object->symbols()) {
      if (symbol.is_defined || !symbol.is_global() ||
          (source.proof && source.proof->globals.contains(symbol.name)) ||
          sources_.library().base().symbols(symbol.name).empty())
        continue;
      const Strings parts = identifiers_of(symbol.name);
      const auto declared = headers_by_word_.find(parts.empty() ? "" : parts.back());
      if (declared == headers_by_word_.end() ||
          !std::all_of(declared->second.begin(), declared->second.end(),
                       [&](const fs::path* header) { return unheard.contains(*header); }))
        continue;
      throw needs_own_build(
          fmt::format("the edit of {} newly uses {}, and no other source proves that {} is the "
                      "header that {} was built with",
                      source.name(), describe_symbol(symbol.name),
                      (*declared->second.begin())->string(), sources_.library().name()),
          "give a command for a source of the library that uses it");
    }
  }

  LibrarySources& sources_;
  const LibrarySources::Found& grafted_;
  const std::vector<fs::path>& earlier_;
  std::map<fs::path, Words> new_words_;
  std::set<fs::path> witnesses_;
  // Of the source that is being checked.
  std::unordered_map<std::string, std::set<const fs::path*>> headers_by_word_;
  std::map<const fs::path*, Words> includes_;
  Words names_read_;
};

}  // namespace

std::vector<fs::path> prove_new_reliance(LibrarySources& sources,
                                         const LibrarySources::Found& grafted,
                                         const std::vector<fs::path>& earlier) {
  return WitnessSearch(sources, grafted, earlier).run();
}

}  // namespace jaxstack
