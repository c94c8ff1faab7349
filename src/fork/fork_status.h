#pragma once

#include "fork/downstream.h"
#include "fork/fork.h"

namespace jaxstack {

// A change of the fork that upstream lacks.
struct RemainingHunk {
  std::string path;
  std::string header;
  std::string text;
};

// A commit that only the trunk has.
struct TrunkCommit {
  std::string commit;
  std::string subject;
  Standing standing = Standing::downstream_only;
  std::string upstream_commit = {};           // The one that corresponds to it, if any.
  std::string reverted_by = {};               // Upstream's, if it took a hunk and undid that.
  std::vector<RemainingHunk> remaining = {};  // Only of one that is partly upstream.
};

// How two histories differ.
struct Divergence {
  std::size_t behind = 0;
  std::size_t ahead = 0;
  std::vector<TrunkCommit> commits = {};  // Newest first, and without merges.
  Strings conflicts = {};                 // The files in which they do not merge.
};

Divergence compare_histories(const Git& git, const std::string& trunk, const std::string& upstream);

struct ForkStatus {
  std::string trunk_commit;
  std::string against_name;
  std::string against_commit;
  Divergence divergence;
};

// How the trunk stands to `against`, or without one to upstream or else the mirror. The answer for
// a pair of commits is kept.
ForkStatus fork_status(const Fork& fork, const std::string& against);

}  // namespace jaxstack
