#include "fork/replay.h"

#include <set>

namespace jaxstack {
namespace {

// Whether somebody resolved a conflict or edited something while merging.
bool has_own_changes(const History& history, const Strings& ids) {
  if (ids.size() != 3) return true;
  const MergeResult plain = history.merge(ids[1], ids[2]);
  return !plain.conflicts.empty() || plain.tree != history.tree_of(ids[0]);
}

std::string squashed_message(const History& history, const Strings& range) {
  Strings arguments = {"log", "--no-merges", "--reverse", "--format=%B"};
  append(arguments, range);
  std::string message = trim(history.run(arguments)) + "\n";
  arguments[3] = "--format=Co-authored-by: %an <%ae>";
  const Strings authors = history.lines(arguments);
  for (const std::string& author : std::set(authors.begin(), authors.end())) {
    if (author != authors[0]) message += "\n" + author;
  }
  return trim(message);
}

}  // namespace

std::string trunk_before(const History& history, const std::string& trunk,
                         const std::string& head) {
  if (!history.includes(trunk, head)) return trunk;
  const std::string range = head + ".." + trunk;
  const Strings later = history.lines({"rev-list", "--ancestry-path", range});
  const std::set<std::string> descendants(later.begin(), later.end());
  for (const std::string& line :
       history.lines({"rev-list", "--first-parent", "--parents", "--reverse", range})) {
    const Strings ids = split(line, " ");
    if (descendants.contains(ids[0])) return ids[1] == head ? "" : ids[1];
  }
  return "";
}

Replay replay_change(const History& history, const std::string& head, const Strings& bases,
                     const std::string& onto) {
  Strings range = {head};
  for (const std::string& base : bases) range.push_back("^" + base);
  Strings listing = {"rev-list", "--topo-order", "--reverse", "--parents"};
  append(listing, range);
  Replay replay = {onto, 0, {}, "", {}};
  Strings merges;
  std::string first;
  for (const std::string& line : history.lines(listing)) {
    const Strings ids = split(line, " ");
    if (ids.size() == 1)
      return {"",
              0,
              {},
              "It has a history of its own, with no start in the trunk.",
              history.describe({"-1", ids[0]})};
    if (ids.size() > 2 && has_own_changes(history, ids)) merges.push_back(ids[0]);
    if (ids.size() == 2 && first.empty()) first = ids[0];
    if (ids.size() > 2 || !replay.problem.empty()) continue;
    const MergeResult picked = history.transplant(ids[1], ids[0], replay.tip);
    if (!picked.conflicts.empty()) {
      replay.problem =
          "A commit conflicts with upstream, perhaps because it builds on a change that only the "
          "fork has.";
      replay.evidence = history.describe({"-1", ids[0]});
      for (const std::string& file : picked.conflicts) replay.evidence.push_back("  " + file);
    } else if (picked.tree == history.tree_of(replay.tip)) {
      replay.notes.push_back("Left out, as it changes nothing upstream: " +
                             history.describe({"-1", ids[0]})[0]);
    } else {
      replay.tip = history.commit_like(ids[0], picked.tree, replay.tip);
      ++replay.commits;
    }
  }
  if (merges.empty()) return replay;

  // What was done inside a merge is in none of those commits, so the change as a whole must decide.
  Strings starts = {"merge-base", head};
  append(starts, bases);
  const MergeResult whole = history.transplant(history.line(starts), head, onto);
  const std::string merge = history.describe({"-1", merges.back()})[0];
  if (!whole.conflicts.empty()) {
    Replay lost = {"",
                   0,
                   {},
                   "A merge commit holds changes of its own, which would be lost: they conflict "
                   "with upstream.",
                   {merge}};
    for (const std::string& file : whole.conflicts) lost.evidence.push_back("  " + file);
    return lost;
  }
  if (!replay.problem.empty()) {
    return {history.commit_like(first, whole.tree, onto, squashed_message(history, range)),
            1,
            {"Made one commit, as the change applies only with what was resolved in " + merge},
            "",
            {}};
  }
  if (whole.tree != history.tree_of(replay.tip)) {
    replay.tip = history.commit_like(merges.back(), whole.tree, replay.tip,
                                     "Keep the changes that were made while merging");
    ++replay.commits;
    replay.notes.push_back("Added a commit for what was changed inside " + merge);
  }
  return replay;
}

}  // namespace jaxstack
