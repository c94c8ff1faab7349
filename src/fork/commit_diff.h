#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "fork/changed_files.h"

namespace jaxstack {

// One change to a file. The lines that are compared are as a SpacingReader leaves them, unless
// nothing else differs, and each ends in a line feed, so that a run of them can be found in a text.
struct DiffHunk {
  // For the last two, `before` is the old blob or mode and `added` the new one.
  enum class Kind : std::uint8_t { lines, spacing, whole_file, mode };

  Kind kind = Kind::lines;
  std::string header = {};  // "@@ -1,3 +1,3 @@ def f():"
  std::string text = {};    // As in the patch.
  std::string before = {};  // These two with their context.
  std::string after = {};
  std::string removed = {};
  std::string added = {};
  std::string leading = {};  // The context at either end.
  std::string trailing = {};
  std::string new_mode = {};  // Of a file that it makes.
  // The indentation of the first line that it changes, and the lines above that open its blocks.
  std::size_t indent = 0;
  Strings scope = {};
  // Whether it only adds a function or a class, which means the same anywhere in its scope.
  bool is_definition = false;
  std::string regions = {};  // For one in C++, the namespaces and `#if` lines above it.

  bool deletes_file() const;
  // Whether both replace the same lines with the same, wherever that is.
  bool same_edit(const DiffHunk& other) const;
  bool undoes(const DiffHunk& other) const;
  // Whether the context says that they are at one place.
  bool same_place(const DiffHunk& other) const;
};

// What a commit changes in one file.
struct FileDiff {
  std::string path;
  std::string blob;  // Its new id; "" if it was deleted.
  std::vector<DiffHunk> hunks;

  // Whether it deletes a file that the hunk made, or brings back one that it deleted or replaced.
  bool undoes_as_a_whole(const DiffHunk& hunk) const;
};

// What a commit changes.
struct CommitDiff {
  std::vector<FileDiff> files;

  // The same for two commits that make the same change at other places in the same files.
  std::string fingerprint() const;
};

using CommitDiffs = std::map<std::string, CommitDiff>;

// Each item is a commit, or "COMMIT BASE" for what changed since another one.
CommitDiffs read_commit_diffs(const History& history, const Strings& commits);

// Chooses among the files of a commit.
using FileFilter = std::function<bool(const ChangedFile&)>;

// The same for commits whose files are known. It is quickest with the newest commit first.
CommitDiffs read_commit_diffs(const History& history, const Strings& commits,
                              const ChangesByCommit& changes, const FileFilter& is_wanted = {});

// The hunks of one change, given both contents.
std::vector<DiffHunk> diff_file(const ChangedFile& change, std::string_view before,
                                std::string_view after);

// The lines that enclose one of that indentation at the end of `above`, the innermost first.
Strings enclosing_lines(std::string_view above, std::size_t indent);

// False for a blank line or a bracket, which could be anybody's.
bool is_telling_line(std::string_view line);

}  // namespace jaxstack
