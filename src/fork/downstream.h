#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fork/upstream_files.h"

namespace jaxstack {

// How one hunk of a downstream commit stands upstream.
struct HunkState {
  std::string path;
  ComparedHunk hunk;
  Presence presence = Presence::unknown;
  bool has_added_lines = false;
  std::string taken_by = {};     // The last commit of upstream that makes this change.
  std::string reverted_by = {};  // A later one that undoes it.

  // Sure enough to leave the hunk out of a release. Where upstream's file is as before the hunk,
  // that outranks its history, unless the definition stands elsewhere.
  bool is_upstream() const {
    return presence == Presence::present ||
           (!taken_by.empty() && reverted_by.empty() &&
            (presence != Presence::absent || (hunk.is_definition && has_added_lines)));
  }
};

enum class Standing : std::uint8_t { downstream_only, partly_upstream, already_upstream };

// A commit that upstream's history lacks. A merge has no hunks, nor has one that is known to be
// upstream without reading it.
struct DownstreamCommit {
  LoggedCommit commit;
  std::vector<HunkState> hunks = {};
  std::string namesake = {};  // Upstream's commit with this author, time and subject.

  Standing standing() const;
  // The commit of upstream that corresponds to it; "" if none is known.
  std::string upstream_commit() const;
};

// Where to look for a hunk that upstream has taken and then changed again.
enum class Search : std::uint8_t { commits_of_the_same_files, commits_of_any_of_its_files };

// Holds each of `ours` against the files of `upstream`, and against `theirs`, which are the commits
// that only upstream has, newest first.
std::vector<DownstreamCommit> compare_with_upstream(const Git& git,
                                                    const std::vector<LoggedCommit>& ours,
                                                    const std::vector<LoggedCommit>& theirs,
                                                    const std::string& upstream, Search search);

}  // namespace jaxstack
