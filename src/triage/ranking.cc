// A culprit often touches none of the guilty pass's files. So suspicion starts at the files of each
// curing pass and flag, and spreads to what they include. It is shared out among all who include a
// file, so that a helper of one pass counts for much, and a header of everyone's for nothing.

#include "triage/ranking.h"

#include <cmath>

namespace jaxstack {
namespace {

using Suspicion = std::pair<double, std::string>;

std::map<std::string, Suspicion> suspicion_of_files(const Clues& clues, const SourceFacts& facts) {
  std::map<std::string, int> includers;
  for (const auto& entry : facts.includes) {
    for (const std::string& included : entry.second) ++includers[included];
  }
  std::map<std::string, Suspicion> weights;
  const std::function<void(const std::string&, double, const std::string&, const std::string&)>
      spread = [&](const std::string& file, double weight, const std::string& reason,
                   const std::string& name) {
        if (weight < 0.3 || weight <= weights[file].first) return;
        weights[file] = {weight, reason};
        if (!facts.includes.contains(file)) return;
        for (const std::string& included : facts.includes.at(file))
          spread(included,
                 weight * 0.9 / std::pow(includers[included], 0.3) /
                     (includers[included] > 50 ? 4 : 1),
                 "a helper of " + name, name);
      };
  for (const auto& [name, files] : facts.files_of) {
    const bool is_pass = contains(clues.passes, name);
    if (!is_pass && !contains(clues.curing_flags, name)) continue;
    for (const std::string& file : files) {
      // A file that includes everything, as a whole compiler does, is little concerned with one
      // flag.
      const auto included = facts.includes.find(file);
      const std::size_t breadth =
          included == facts.includes.end() ? 1 : included->second.size() / 16 + 1;
      spread(file, is_pass ? 10 : 7 / std::sqrt(files.size()) / static_cast<double>(breadth),
             (is_pass ? "the pass " : "a reader of ") + name, name);
    }
  }
  return weights;
}

bool can_reach(const std::string& file, const Clues& clues) {
  return !matches_any({"*_test.*", "*/tests/*", "tests/*", "docs/*", "*.md", ".github/*", "*BUILD*",
                       "*/tpu/*", "*benchmark*", "*/tools/*", clues.is_gpu ? "*/cpu/*" : "*/gpu/*"},
                      file);
}

bool is_of_layer(const RankedCommit& commit, const std::string& file, Layer layer) {
  if (commit.source == "jax")
    return layer == Layer::stablehlo ? file.starts_with("jax/")
                                     : layer == Layer::runtime && file.starts_with("jaxlib/");
  return matches_any(
      layer == Layer::llvm  ? Strings{"third_party/llvm/*", "*codegen*", "*llvm*", "*emitter*"}
      : layer == Layer::hlo ? Strings{"*/transforms/*", "*_compiler.cc"}
      : layer == Layer::runtime
          ? Strings{"*/runtime/*", "xla/pjrt/*", "xla/python/*", "xla/stream_executor/*"}
          : Strings{"xla/hlo/translate/*", "xla/mlir_hlo/*"},
      file);
}

// "exp" names "exponential", and "dot" names "dot_general".
bool names_operation(const std::string& text, const std::string& operation) {
  return std::ranges::any_of(split(lower(text), " /_.,:;()[]`'\"-"), [&](const std::string& word) {
    return word.size() >= 3 && word != "add" && operation.starts_with(word);
  });
}

}  // namespace

std::vector<RankedCommit> rank_commits(std::vector<RankedCommit> commits, const Clues& clues,
                                       const SourceFacts& facts) {
  std::map<std::string, Suspicion> weights = suspicion_of_files(clues, facts);
  for (RankedCommit& commit : commits) {
    std::erase_if(commit.files, [&](const std::string& file) { return !can_reach(file, clues); });
    if (commit.files.empty()) continue;
    // A sweep over many files says little about each.
    const double focus = 1 / (1 + std::log10(commit.files.size()));
    Suspicion by_file;
    Suspicion by_layer;
    for (const std::string& file : commit.files) {
      const auto& [weight, reason] = weights[commit.source == "xla" ? stem_of(file) : ""];
      by_file = std::max(by_file, {weight * focus, fmt::format("changes {}, {}", file, reason)});
      if (clues.layer && is_of_layer(commit, file, *clues.layer))
        by_layer = {focus, "changes " + file};
    }
    std::vector<Suspicion> signs = {by_file, by_layer};
    for (const std::string& flag : commit.defaults) {
      const Strings readers = facts.files_of.contains(flag) ? facts.files_of.at(flag) : Strings();
      const bool is_near =
          std::ranges::any_of(readers, [&](const auto& file) { return weights[file].first > 2; });
      if (contains(clues.curing_flags, flag) || contains(clues.changed_defaults, flag))
        signs.emplace_back(contains(clues.curing_flags, flag) ? 30
                           : is_near                          ? 10
                                                              : 2,
                           "changes the default of " + flag);
    }
    // Among many operations, one name means nothing.
    for (const std::string& operation :
         clues.operations.size() > 6 ? Strings() : clues.operations) {
      if (by_file.first + by_layer.first > 0 &&
          names_operation(commit.subject + " " + join(commit.files, " "), operation))
        signs.emplace_back(6 * focus / std::sqrt(clues.operations.size()),
                           "names the operation " + operation);
    }
    for (const Suspicion& sign : signs) commit.score += sign.first;
    commit.reason = std::ranges::max(signs).second;
  }
  std::erase_if(commits, [](const RankedCommit& commit) { return commit.score == 0; });
  std::ranges::stable_sort(commits, std::greater(), &RankedCommit::score);
  return commits;
}

}  // namespace jaxstack
