#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "patch/patch_file.h"
#include "tools/git.h"

namespace jaxstack {

// As Git::changes_of, on several cores.
ChangesByCommit read_changed_files(const Git& git, const Strings& commits);

// The one for that path among some that are sorted by theirs, or null.
template <typename Item>
const Item* find_by_path(const std::vector<Item>& items, const std::string& path) {
  const auto found = std::partition_point(items.begin(), items.end(),
                                          [&](const Item& item) { return item.path < path; });
  return found != items.end() && found->path == path ? &*found : nullptr;
}

// Knows the commits of one line when they turn up in another, rebased or cherry-picked.
class Namesakes {
 public:
  // `changes` has those of the commits, merges apart, and outlives this.
  Namesakes(const std::vector<LoggedCommit>& commits, const ChangesByCommit& changes);

  // One with its author, time and subject, and one of its files if it has any; or "".
  std::string find(const LoggedCommit& commit, const ChangedFiles& changes) const;

 private:
  const ChangesByCommit& changes_;
  std::unordered_multimap<std::string, std::string> by_identity_;
};

// A Hunk, with what it takes to know it again in another history. The lines that are compared are
// as a SpacingReader leaves them, unless nothing else differs, and each ends in a line feed, so
// that a run of them can be found in a text.
struct ComparedHunk : Hunk {
  // The last two have no lines: `before` is the old blob or mode, and `added` the new one.
  enum class Kind : std::uint8_t { lines, spacing, whole_file, mode };

  Kind kind = Kind::lines;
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

  // Its header, or words such as "deleted" for one without lines.
  std::string describe() const;
  bool deletes_file() const;
  // Whether both replace the same lines with the same, wherever that is.
  bool same_edit(const ComparedHunk& other) const;
  bool undoes(const ComparedHunk& other) const;
  // Whether the context says that they are at one place.
  bool same_place(const ComparedHunk& other) const;
};

// What a commit changes in one file.
struct FileDiff {
  std::string path;
  std::string blob;  // Its new id; "" if it was deleted.
  std::vector<ComparedHunk> hunks;

  // Whether it deletes a file that the hunk made, or brings back one that it deleted or replaced.
  bool undoes_as_a_whole(const ComparedHunk& hunk) const;
};

// What a commit changes.
struct CommitDiff {
  std::vector<FileDiff> files;

  // The same for two commits that make the same change at other places in the same files.
  std::string fingerprint() const;
};

using CommitDiffs = std::map<std::string, CommitDiff>;

// Each item is a commit, or "COMMIT BASE" for what changed since another one.
CommitDiffs read_commit_diffs(const Git& git, const Strings& commits);

// Chooses among the files of a commit.
using FileFilter = std::function<bool(const ChangedFile&)>;

// The same for commits whose files are known. It is quickest with the newest commit first.
CommitDiffs read_commit_diffs(const Git& git, const Strings& commits,
                              const ChangesByCommit& changes, const FileFilter& is_wanted = {});

// The hunks of one change, given both contents.
std::vector<ComparedHunk> diff_file(const ChangedFile& change, std::string_view before,
                                    std::string_view after);

// The lines that enclose one of that indentation at the end of `above`, the innermost first.
Strings enclosing_lines(std::string_view above, std::size_t indent);

// False for a blank line or a bracket, which could be anybody's.
bool is_telling_line(std::string_view line);

}  // namespace jaxstack
