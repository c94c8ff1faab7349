#pragma once

#include <map>
#include <string>

#include "fork/fork.h"
#include "fork/undone.h"

namespace jaxstack {

// What a sync merged, or what stands in its way.
struct SyncResult {
  std::size_t new_commits = 0;  // Upstream's that the trunk lacks.
  std::string commit;           // Of the sync branch.
  // The downstream commits that touch each file in conflict.
  std::map<std::string, Strings> conflicts;
  std::vector<UndoneCommit> undone;
  Strings resolution;        // The commands.
  std::string pull_request;  // Its URL.
  int pull_number = 0;
  std::string pull_node_id;
  bool is_new = false;  // Whether this run pushed the commit.

  // As lines for people to read.
  Strings describe_conflicts() const;
  Strings describe_undone() const;
};

// Brings the mirror up to upstream, merges it with the trunk on `branch`, and keeps one pull
// request for that.
SyncResult sync_fork(const Fork& fork, const std::string& branch);

// The names of a commit's checks.
struct Checks {
  Strings passed, pending, failed;

  // By GitHub's word for how it ended, which is null until it has.
  void add(const std::string& name, const Json& outcome);
  // Whether to merge now, after waiting for `waited` of at most `seconds`. `is_new` is whether the
  // wait began with the commit's push. Throws if waiting is no use.
  bool allow_merging(bool is_new, long waited, long seconds, const std::string& trunk) const;
};

// Has GitHub merge the sync's pull request when its required checks pass. Where none is required,
// it waits up to `seconds` for those that there are, and merges it itself. Throws if the pull
// request is neither merged nor going to be.
void merge_when_checked(const Fork& fork, const SyncResult& sync, long seconds);

}  // namespace jaxstack
