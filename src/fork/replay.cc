#include "fork/replay.h"

#include <set>

namespace jaxstack {
namespace {

// Whether somebody resolved a conflict or edited something while merging.
bool has_own_changes(const Git& git, const LoggedCommit& merge) {
  if (merge.parents.size() != 2) return true;
  const MergeResult plain = git.merge(merge.parents[0], merge.parents[1]);
  return !plain.conflicts.empty() || plain.tree != git.tree_of(merge.id);
}

// The commit, and below it the files.
Strings conflict_evidence(const Git& git, const std::string& commit, const Strings& files) {
  Strings lines = git.describe({"-1", commit});
  for (const std::string& file : files) lines.push_back("  " + file);
  return lines;
}

std::string squashed_message(const Git& git, const Strings& range) {
  Strings arguments = {"log", "--no-merges", "--reverse", "--format=%B"};
  append(arguments, range);
  std::string message = trim(git.output(arguments)) + "\n";
  arguments[3] = "--format=Co-authored-by: %an <%ae>";
  const Strings authors = git.lines(arguments);
  for (const std::string& author : std::set(authors.begin(), authors.end())) {
    if (author != authors[0]) message += "\n" + author;
  }
  return trim(message);
}

}  // namespace

std::string trunk_before(const Git& git, const std::string& trunk, const std::string& head) {
  if (!git.is_ancestor(head, trunk)) return trunk;
  const std::string range = head + ".." + trunk;
  const Strings later = git.lines({"rev-list", "--ancestry-path", range});
  const std::set<std::string> descendants(later.begin(), later.end());
  for (const LoggedCommit& commit : git.log({"--first-parent", "--reverse", range})) {
    if (descendants.contains(commit.id)) return commit.parents[0] == head ? "" : commit.parents[0];
  }
  return "";
}

Replay replay_change(const Git& git, const std::string& head, const Strings& bases,
                     const std::string& onto) {
  Strings range = {head};
  for (const std::string& base : bases) range.push_back("^" + base);
  Strings listing = {"--topo-order", "--reverse"};
  append(listing, range);
  Replay replay = {onto};
  Strings merges;
  std::string first;
  for (const LoggedCommit& commit : git.log(listing)) {
    if (commit.parents.empty())
      return Replay::refused("It has a history of its own, with no start in the trunk.",
                             git.describe({"-1", commit.id}));
    if (commit.is_merge() && has_own_changes(git, commit)) merges.push_back(commit.id);
    if (!commit.is_merge() && first.empty()) first = commit.id;
    if (commit.is_merge() || !replay.problem.empty()) continue;
    const MergeResult picked = git.transplant(commit.parents[0], commit.id, replay.tip);
    if (!picked.conflicts.empty()) {
      replay.problem =
          "A commit conflicts with upstream, perhaps because it builds on a change that only the "
          "fork has.";
      replay.evidence = conflict_evidence(git, commit.id, picked.conflicts);
    } else if (picked.tree == git.tree_of(replay.tip)) {
      replay.notes.push_back("Left out, as it changes nothing upstream: " +
                             git.describe({"-1", commit.id})[0]);
    } else {
      replay.tip = git.commit_like(commit.id, picked.tree, replay.tip);
    }
  }
  if (merges.empty()) return replay;

  // What was done inside a merge is in none of those commits, so the change as a whole must decide.
  Strings starts = {"merge-base", head};
  append(starts, bases);
  const MergeResult whole = git.transplant(git.line(starts), head, onto);
  const std::string merge = git.describe({"-1", merges.back()})[0];
  if (!whole.conflicts.empty()) {
    return Replay::refused(
        "A merge commit holds changes of its own, which would be lost: they conflict with "
        "upstream.",
        conflict_evidence(git, merges.back(), whole.conflicts));
  }
  if (!replay.problem.empty()) {
    return {git.commit_like(first, whole.tree, onto, squashed_message(git, range)),
            {"Made one commit, as the change applies only with what was resolved in " + merge}};
  }
  if (whole.tree != git.tree_of(replay.tip)) {
    replay.tip = git.commit_like(merges.back(), whole.tree, replay.tip,
                                 "Keep the changes that were made while merging");
    replay.notes.push_back("Added a commit for what was changed inside " + merge);
  }
  return replay;
}

}  // namespace jaxstack
