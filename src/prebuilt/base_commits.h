#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "prebuilt/published.h"
#include "workspace/workspace.h"

namespace jaxstack {

// A commit of one source that published wheels may have been built from.
struct BaseCandidate {
  std::string upstream;
  std::string commit;  // The same with the patches that the stack carries.
  Strings wheels;      // Those that say so themselves.
};

// What the published wheels were built from, as far as is known.
struct BaseCommits {
  // By source, the likeliest first. There are several until a proof has been tried.
  std::map<std::string, std::vector<BaseCandidate>> sources;
  // False if a candidate could not be had, or if no proof has chosen among several.
  bool is_sure = true;

  // The first of each, by source.
  std::map<std::string, std::string> commits() const;
};

// The first wheel that records no commit, so that only a proof can tell; null if all record one.
const PublishedWheel* wheel_without_commit(const std::vector<PublishedWheel>& wheels);

// The commit of the workspace's own repository, which is fetched if need be. A name in
// `prebuilt.commit` goes on meaning what it did when it was first asked for.
std::string find_own_base(const Runner& runner, const Workspace& workspace,
                          const std::vector<PublishedWheel>& wheels);

// Those of every source, each kept alive in its checkout. Clones the checkouts that are missing.
BaseCommits find_base_commits(const Runner& runner, const Workspace& workspace,
                              const std::vector<PublishedWheel>& wheels);

// What was kept for these wheels and settings, if the checkouts still have it.
std::optional<BaseCommits> kept_base_commits(const Runner& runner, const Workspace& workspace,
                                             const std::vector<PublishedWheel>& wheels);
// The caller holds the workspace's lock.
void keep_base_commits(const Runner& runner, const Workspace& workspace,
                       const std::vector<PublishedWheel>& wheels, const BaseCommits& commits);
// What was last kept, for whichever wheels.
std::optional<BaseCommits> last_base_commits(const Workspace& workspace);

// The wheels on the first candidates.
PublishedBase base_of(const Workspace& workspace, std::vector<PublishedWheel> wheels,
                      const BaseCommits& commits);

}  // namespace jaxstack
