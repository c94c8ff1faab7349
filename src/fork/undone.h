#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fork/upstream_files.h"

namespace jaxstack {

// How much of a change another one takes back.
enum class Undoing : std::uint8_t { none, part, whole };

// What a merge does to one file of the trunk.
class MergedFile {
 public:
  MergedFile(const ChangedFile& change, const std::string& before, const std::string& after);

  // A hunk is undone if lines that it removed come back, or lines that it added go and fewer take
  // their place. One that is only rewritten is not, nor is a function that moves.
  Undoing undoing_of(const ComparedHunk& hunk) const;

 private:
  bool is_changed_at(const ComparedHunk& hunk, const std::string& line, bool is_put_back) const;

  ChangedFile change_;
  FileText before_, after_;
  std::vector<ComparedHunk> hunks_;
};

// A commit of the fork whose change a merge takes back.
struct UndoneCommit {
  LoggedCommit commit;
  Strings files;
  bool is_whole = false;
};

// Those of the trunk's own commits that the merge undoes, newest first. git merges so without a
// conflict where upstream made the same change, was merged, and has taken it back since.
std::vector<UndoneCommit> find_undone_commits(const Git& git, const std::string& trunk,
                                              const std::string& upstream,
                                              const MergeResult& merged);

}  // namespace jaxstack
