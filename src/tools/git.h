#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "process/runner.h"
#include "util/scratch.h"

namespace jaxstack {

// A file's mode and blob, as "100644 <id>"; "" where there is no file.
using GitEntry = std::string;

struct GitStatus {
  std::string commit;  // Empty before the first one.
  std::string branch;  // Empty when detached.
  // What HEAD has for each file that may differ from it, untracked ones included.
  std::map<std::string, GitEntry> touched;
};

// The start of a commit's id; a tag stays whole.
std::string short_commit(const std::string& name);

// The merged tree, and the paths that conflict in it.
struct MergeResult {
  std::string tree;
  Strings conflicts;
};

// A commit, without what it changes.
struct LoggedCommit {
  std::string id;
  Strings parents;
  std::string author;  // The address and the time.
  std::string subject;
  bool is_left = false;  // With --left-right.

  bool is_merge() const { return parents.size() > 1; }
  // What a rebase or a cherry-pick keeps.
  std::string identity() const { return author + " " + subject; }
  // For people to read.
  std::string summary() const { return short_commit(id) + " " + subject; }
};

Strings ids_without_merges(const std::vector<LoggedCommit>& commits);

// A path in a tree. Both are empty where there is no such file.
struct FileVersion {
  std::string mode;
  std::string blob;

  bool is_submodule() const { return mode == "160000"; }
  GitEntry entry() const { return mode.empty() ? "" : mode + " " + blob; }
  bool operator==(const FileVersion&) const = default;
};

using FileVersions = std::map<std::string, FileVersion>;

// What happens to one file, as far as git can say without reading it.
struct ChangedFile {
  std::string path;
  FileVersion before, after;

  bool operator==(const ChangedFile&) const = default;
};

// In the order of their paths.
using ChangedFiles = std::vector<ChangedFile>;
using ChangesByCommit = std::unordered_map<std::string, ChangedFiles>;

Strings paths_of(const ChangedFiles& changes);

// Git, run in one folder. Paths are relative to that folder, and cover only what is below it.
class Git {
 public:
  Git(const Runner& runner, fs::path directory)
      : runner_(runner), directory_(std::move(directory)) {}

  // For work that makes objects in order to plan. In a dry run those go to a scratch folder, which
  // the result and its copies share, so that the repository stays as it is.
  Git for_planning() const;
  bool has_scratch_objects() const { return objects_ != nullptr; }
  // In another folder or worktree of the same repository.
  Git in(fs::path directory) const;

  // For a Runner, where the command is an effect.
  Command command(const Strings& arguments) const;
  Outcome query(const Strings& arguments, const Variables& env = {}) const;
  // The same, but a blobless clone does not ask its server for what it lacks.
  Outcome query_offline(const Strings& arguments) const;
  // Its stdout, given this on stdin, or an Error. `on_out` is as for Runner::query.
  std::string output(const Strings& arguments, const std::string& input = "",
                     const Variables& env = {}, const LineHandler& on_out = {}) const;
  // The same: trimmed, split into lines, or split as `-z` asks.
  std::string line(const Strings& arguments) const { return trim(output(arguments)); }
  Strings lines(const Strings& arguments) const { return split(output(arguments), "\n"); }
  Strings records(const Strings& arguments) const { return split(output(arguments), {"\0", 1}); }

  // The working tree, in git.cc.

  // The one that is checked out; "" when HEAD is detached.
  std::string branch() const { return trim(query({"symbolic-ref", "-q", "--short", "HEAD"}).out); }
  // The folder's path from the top, with its slash; "" at the top.
  std::string prefix() const { return line({"rev-parse", "--show-prefix"}); }
  // Whether the folder is in a repository that does not ignore it.
  bool tracks_folder() const;
  GitStatus status() const;
  // What the index has for the files whose presence or content `status` takes on trust: submodules,
  // and those marked as skipped or as unchanged.
  std::map<std::string, GitEntry> unwatched_entries() const;
  // Found without running git; it need not exist.
  fs::path index_file() const;
  // Hides a path that jaxstack made from `git status`, in this clone only.
  void exclude(const fs::path& path) const;
  // Makes the folder a repository whose first commit holds its files.
  void init_and_commit(const std::string& message) const;

  // Commits, trees and blobs, in git_objects.cc. None of these touches a file, the index or a ref.

  // The commit that a name stands for; "" if there is none here.
  std::string resolve(const std::string& name) const;
  // False too if a commit is not here.
  bool is_ancestor(const std::string& ancestor, const std::string& commit) const;
  // "" if they have no commit in common.
  std::string merge_base(const std::string& left, const std::string& right) const {
    return trim(query({"merge-base", left, right}).out);
  }
  std::string tree_of(const std::string& commit) const {
    return line({"rev-parse", commit + "^{tree}"});
  }
  // The commits that `git rev-list` lists for these arguments.
  std::vector<LoggedCommit> log(const Strings& range) const;
  // "1a2b3c4d5e6f Subject (Author)" for each of them.
  Strings describe(const Strings& range) const;

  // What a commit has at these paths, where it has a file.
  FileVersions files_at(const std::string& commit, const Strings& paths) const;
  // All of its files and submodules.
  FileVersions all_files(const std::string& commit) const;
  // By its id or its entry.
  std::string blob(const GitEntry& entry) const;
  // Hands over the content of each blob, in order, and holds one at a time. `take` must not throw.
  void read_blobs(const Strings& ids, const std::function<void(std::string&)>& take) const;

  // Between two commits or trees. A rename is a deletion and an addition.
  ChangedFiles changes(const std::string& before, const std::string& after) const;
  // Each item is a commit, or "COMMIT BASE" for what changed since another one.
  ChangesByCommit changes_of(const Strings& commits) const;
  // The new path for each old one.
  Variables renames(const std::string& before, const std::string& after) const;

  // Merges two commits into a tree, and commits nothing.
  MergeResult merge(const std::string& ours, const std::string& theirs) const;
  // Applies what changed from `before` to `after`.
  MergeResult transplant(const std::string& before, const std::string& after,
                         const std::string& onto) const;
  // The tree of `target` with these files; an empty version removes one.
  std::string with_files(const std::string& target, const FileVersions& files) const;
  // The tree of `target`, with these paths as they are in `source`.
  std::string with_paths(const std::string& target, const std::string& source,
                         const Strings& paths) const;

  // By the user, or where git knows nobody by jaxstack.
  std::string commit(const std::string& tree, const Strings& parents,
                     const std::string& message) const;
  // With the people and dates of another commit, and by default its message; so the same each time.
  std::string commit_like(const std::string& original, const std::string& tree,
                          const std::string& parent, const std::string& message = "") const;
  // By jaxstack at a fixed time, so also the same each time. It serves to give git a tree.
  std::string stand_in(const std::string& tree, const Strings& parents = {},
                       const std::string& message = "-",
                       const std::string& time = "1000000000") const;

 private:
  Command query_command(const Strings& arguments, const Variables& env) const;
  std::optional<fs::path> top_level() const;

  const Runner& runner_;
  fs::path directory_;
  std::shared_ptr<const ScratchFolder> objects_;
};

// An index of its own, for work that must neither change nor lock the user's.
class ScratchIndex {
 public:
  // With the files of a commit or a tree.
  ScratchIndex(Git git, const std::string& tree);
  // A copy of the user's.
  explicit ScratchIndex(Git git);

  // Runs git on this index, with `records` on stdin as `-z` wants them.
  std::string run(const Strings& arguments, const Strings& records = {}) const;
  // An empty version removes the file.
  void set(const FileVersions& files) const;
  // With --missing-ok, since a blobless clone would otherwise fetch what it lacks.
  std::string tree() const { return trim(run({"write-tree", "--missing-ok"})); }
  // In one step, and without a lock that a kill could leave behind.
  void replace_the_users() const;

 private:
  fs::path file() const { return folder_.path() / "index"; }

  Git git_;
  ScratchFolder folder_;
};

}  // namespace jaxstack
