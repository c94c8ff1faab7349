#pragma once

#include "triage/ranking.h"
#include "triage/verdicts.h"

namespace jaxstack {

// Where the history of jax and XLA is. An empty path is cloned into the user's cache.
struct Clones {
  fs::path jax, xla;
  int reverts = 3;  // How many suspects to try that on.
};

struct CommitSearch {
  std::map<std::string, std::pair<std::string, std::string>> ranges;  // By source: good and bad.
  std::size_t commits = 0;
  std::vector<RankedCommit> suspects;  // The likeliest first, and a confirmed one before all.
  Strings bisect;  // The commands that would settle it; none if one is confirmed.
};

// Ranks the commits between two releases, and runs the reverts of the first few that can be grafted
// onto the bad one. The clones get no change but fetched commits.
CommitSearch search_commits(Verdicts& verdicts, const Subject& good, const Subject& bad,
                            const JaxRelease& release, Clones clones, const Clues& clues);

}  // namespace jaxstack
