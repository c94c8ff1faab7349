#include "fork/undone.h"

#include <set>

namespace jaxstack {
namespace {

bool has_whole_line(const std::string& lines, const std::string& line) {
  return !line.empty() && (lines.starts_with(line) || contains(lines, "\n" + line));
}

// Those of `lines` that `others` lacks, but for blank ones and brackets.
Strings telling_lines(const std::string& lines, const std::string& others) {
  const Strings listed = split(others, "\n");
  const std::set<std::string> known(listed.begin(), listed.end());
  Strings found;
  for (const std::string& line : split(lines, "\n")) {
    if (is_telling_line(line) && !known.contains(line)) found.push_back(line + "\n");
  }
  return found;
}

// The trunk's commits that upstream lacks, and those that upstream has merged from the trunk's own
// line.
std::vector<LoggedCommit> commits_of_the_fork(const Git& git, const std::string& trunk,
                                              const std::string& upstream) {
  std::vector<LoggedCommit> commits = git.log({"--no-merges", trunk, "^" + upstream});
  std::set<std::string> known;
  for (const LoggedCommit& commit : commits) known.insert(commit.id);
  for (LoggedCommit& commit : git.log({"--no-merges", "--first-parent",
                                       "--exclude-first-parent-only", trunk, "^" + upstream})) {
    if (!known.contains(commit.id)) commits.push_back(std::move(commit));
  }
  return commits;
}

// By the trunk's paths. A file that is renamed has its new content under its old name.
ChangedFiles changes_of_merge(const Git& git, const std::string& trunk, const MergeResult& merged) {
  ChangedFiles changes = git.changes(trunk, merged.tree);
  const Variables new_names = git.renames(trunk, merged.tree);
  for (ChangedFile& change : changes) {
    if (new_names.contains(change.path))
      change.after = find_by_path(changes, new_names.at(change.path))->after;
  }
  std::erase_if(changes, [&](const ChangedFile& change) {
    return change.before == change.after || contains(merged.conflicts, change.path);
  });
  return changes;
}

MergedFile read_merged_file(const Git& git, const ChangedFile& change) {
  const auto content = [&](const FileVersion& version) {
    return version.blob.empty() || version.is_submodule() ? "" : git.blob(version.blob);
  };
  return {change, content(change.before), content(change.after)};
}

// Finds what the merge does to a file that an older commit names, which may have moved since.
class MergedPaths {
 public:
  MergedPaths(const Git& git, const std::string& trunk, const MergeResult& merged)
      : changes_(changes_of_merge(git, trunk, merged)), in_trunk_(git.all_files(trunk)) {
    for (const ChangedFile& change : changes_) {
      if (!change.before.blob.empty())
        by_name_[fs::path(change.path).filename()].push_back(&change);
    }
  }

  const ChangedFile* find(const ChangedFile& old) const {
    if (const ChangedFile* same = find_by_path(changes_, old.path)) return same;
    if (in_trunk_.contains(old.path) || old.after.blob.empty()) return nullptr;
    const auto named = by_name_.find(fs::path(old.path).filename());
    return named != by_name_.end() && named->second.size() == 1 ? named->second[0] : nullptr;
  }

 private:
  ChangedFiles changes_;
  FileVersions in_trunk_;
  std::map<std::string, std::vector<const ChangedFile*>> by_name_;
};

}  // namespace

MergedFile::MergedFile(const ChangedFile& change, const std::string& before,
                       const std::string& after)
    : change_(change),
      before_(change.path, before),
      after_(change.path, after),
      hunks_(diff_file(change, before, after)) {}

// Whether the merge adds or takes away that line of the hunk, and at the hunk's place.
bool MergedFile::is_changed_at(const ComparedHunk& hunk, const std::string& line,
                               bool is_put_back) const {
  const int with = (is_put_back ? after_ : before_).count(hunk, line);
  if (with <= (is_put_back ? before_ : after_).count(hunk, line)) return false;
  return std::any_of(hunks_.begin(), hunks_.end(), [&](const ComparedHunk& other) {
    if (!has_whole_line(is_put_back ? other.added : other.removed, line)) return false;
    const auto lines_in = [](const std::string& text) { return std::ranges::count(text, '\n'); };
    if (!is_put_back && lines_in(other.added) >= lines_in(other.removed)) return false;
    return with == 1 || has_whole_line(other.before, hunk.leading) ||
           has_whole_line(other.before, hunk.trailing);
  });
}

Undoing MergedFile::undoing_of(const ComparedHunk& hunk) const {
  const auto whole_if = [](bool holds) { return holds ? Undoing::whole : Undoing::none; };
  const auto& [path, from, to] = change_;
  if (hunk.kind == ComparedHunk::Kind::mode)
    return whole_if(from.mode == hunk.added && to.mode == hunk.before);
  if (hunk.kind == ComparedHunk::Kind::whole_file) {
    return whole_if(hunk.deletes_file() ? from.blob.empty()
                                        : from.blob == hunk.added && to.blob == hunk.before);
  }
  const int had = before_.count(hunk, hunk.after);
  const int has = after_.count(hunk, hunk.after);
  // At an edge of the file, a hunk's context alone says nothing of what stands beside it.
  const bool is_enclosed = !hunk.added.empty() || (!hunk.leading.empty() && !hunk.trailing.empty());
  if (hunk.is_definition && after_.has(hunk, hunk.added)) return Undoing::none;
  if (is_enclosed && had > 0 && has >= had) return Undoing::none;
  if (has < had && after_.count(hunk, hunk.before) > before_.count(hunk, hunk.before))
    return Undoing::whole;

  const Strings removed = telling_lines(hunk.removed, hunk.added);
  const Strings added = telling_lines(hunk.added, hunk.removed);
  const auto back = std::ranges::count_if(
      removed, [&](const std::string& line) { return is_changed_at(hunk, line, true); });
  const auto gone = std::ranges::count_if(added, [&](const std::string& line) {
    return back > 0 ? !after_.has(hunk, line) : is_changed_at(hunk, line, false);
  });
  if (back + gone == 0) return Undoing::none;
  return back == std::ssize(removed) && gone == std::ssize(added) ? Undoing::whole : Undoing::part;
}

std::vector<UndoneCommit> find_undone_commits(const Git& git, const std::string& trunk,
                                              const std::string& upstream,
                                              const MergeResult& merged) {
  const std::vector<LoggedCommit> commits = commits_of_the_fork(git, trunk, upstream);
  const Strings ids = ids_without_merges(commits);
  const ChangesByCommit changes = read_changed_files(git, ids);
  const MergedPaths paths(git, trunk, merged);
  const CommitDiffs diffs = read_commit_diffs(
      git, ids, changes, [&](const ChangedFile& change) { return paths.find(change) != nullptr; });
  std::map<std::string, MergedFile> files;
  std::vector<UndoneCommit> undone;
  for (const LoggedCommit& commit : commits) {
    const ChangedFiles& own = changes.at(commit.id);
    const std::vector<FileDiff>& touched = diffs.at(commit.id).files;
    UndoneCommit found = {commit, {}, touched.size() == own.size()};
    for (const FileDiff& diff : touched) {
      const ChangedFile& change = *paths.find(*find_by_path(own, diff.path));
      if (!files.contains(change.path)) files.emplace(change.path, read_merged_file(git, change));
      for (const ComparedHunk& hunk : diff.hunks) {
        const Undoing undoing = files.at(change.path).undoing_of(hunk);
        found.is_whole = found.is_whole && undoing == Undoing::whole;
        if (undoing != Undoing::none && !contains(found.files, change.path))
          found.files.push_back(change.path);
      }
    }
    if (!found.files.empty()) undone.push_back(std::move(found));
  }
  return undone;
}

}  // namespace jaxstack
