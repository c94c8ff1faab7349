#pragma once

#include "triage/dumps.h"

namespace jaxstack {

// What the trials have learnt, for telling which commits are likely.
struct Clues {
  std::optional<Layer> layer;
  Strings passes = {};  // Whose absence cures the fault.
  Strings curing_flags = {};
  Strings changed_defaults = {};  // Flags.
  Strings operations = {};        // Of the reproducer, such as "dot_general".
  bool is_gpu = false;
};

struct RankedCommit {
  std::string source;  // "jax" or "xla".
  std::string id, subject;
  Strings files = {};
  Strings defaults = {};  // The flags whose default it changes.
  double score = 0;
  std::string reason = {};  // The weightiest.
  std::string revert = {};  // What came of running its revert.
  bool is_confirmed = false;
};

// What the sources at the bad release say. All files are named without their extension.
struct SourceFacts {
  std::map<std::string, Strings> files_of;  // For each pass and flag: what defines or reads it.
  std::map<std::string, Strings> includes;
};

// "xla/a" for "xla/a.cc" and "xla/a.h".
inline std::string stem_of(const std::string& file) { return file.substr(0, file.rfind('.')); }

// Those with any sign of guilt, the likeliest first.
std::vector<RankedCommit> rank_commits(std::vector<RankedCommit> commits, const Clues& clues,
                                       const SourceFacts& facts);

}  // namespace jaxstack
