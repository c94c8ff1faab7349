// Carrying puts a fork's commits from one release, OLD, onto the next, NEW. Upstream has meanwhile
// taken some of them: whole, in part, squashed or reworded, and perhaps only to rewrite or revert
// them later. A rebase drops exact copies alone and stops at the rest, and a person who then skips
// what looks taken may lose a fix. The aim is to lose none, and to ask as seldom as that allows.
//
// Each commit, oldest first, is applied to the new branch by git's three-way merge. Where that is
// clean it decides: lines that NEW already has merge away, and what remains is committed. So a fix
// that upstream took and reverted comes back, and a half-taken one leaves its other half. A merge
// commit counts as the difference between it and the plain merge of its parents.
//
// A file that conflicts is left out of the commit on one of two grounds, and on no other:
//
//   1. It is settled: merging all of OLD into NEW leaves NEW's file as it is. Then OLD has nothing
//      to give there, whatever its single commits did, as with a draft that upstream took squashed.
//   2. Upstream has every hunk that the commit makes in it, and the conflict is not one with an
//      earlier carried commit, which this one might be undoing. Upstream has a hunk if its file
//      shows it at that place, or if one of its commits made the same edit there and no later one
//      undid it (downstream.h). Only white space that can have no meaning may differ (spacing.h).
//
// Any other conflict goes to the user. One clean merge is overruled: that of a commit which only
// adds lines, all of which upstream has taken and now keeps elsewhere, so they would stand twice.
//
// A change is thus left out only where a merge or a hunk shows that NEW has it or has gone on from
// it. In doubt a hunk counts as the fork's own, which costs a conflict and never a fix.

#include "fork/carry_step.h"

namespace jaxstack {
namespace {

bool all_hunks(const DownstreamCommit& commit, const std::function<bool(const HunkState&)>& holds) {
  return !commit.hunks.empty() && std::all_of(commit.hunks.begin(), commit.hunks.end(), holds);
}

// Whether upstream has all that the commit does to this file.
bool upstream_has_file(const DownstreamCommit& commit, const std::string& path) {
  bool has_any = false;
  for (const HunkState& state : commit.hunks) {
    if (state.path == path && !state.is_upstream()) return false;
    has_any = has_any || state.path == path;
  }
  return has_any;
}

// Such a commit applies cleanly, but would add its lines a second time.
bool is_elsewhere_upstream(const DownstreamCommit& commit) {
  const bool has_moved =
      std::any_of(commit.hunks.begin(), commit.hunks.end(),
                  [](const HunkState& state) { return state.presence != Presence::present; });
  return has_moved && all_hunks(commit, [](const HunkState& state) {
           return state.is_upstream() && state.has_added_lines && state.hunk.removed.empty();
         });
}

// The lines that it changes. A mode or a whole file counts as one.
std::ptrdiff_t size_of(const ComparedHunk& hunk) {
  const std::string lines = hunk.removed + hunk.added;
  return std::max<std::ptrdiff_t>(1, std::count(lines.begin(), lines.end(), '\n'));
}

bool is_smaller(const CommitDiff& carried, const DownstreamCommit& original) {
  std::ptrdiff_t lost = 0;
  for (const HunkState& state : original.hunks) lost += size_of(state.hunk);
  for (const FileDiff& file : carried.files) {
    for (const ComparedHunk& hunk : file.hunks) lost -= size_of(hunk);
  }
  return lost > 0;
}

std::string reason_to_drop(const DownstreamCommit& commit, const std::string& upstream) {
  const std::string twin = short_commit(commit.upstream_commit());
  if (commit.hunks.empty()) return "it changes nothing";
  if (!all_hunks(commit, std::mem_fn(&HunkState::is_upstream)))
    return fmt::format("nothing of it remains: {} has these files as later commits leave them",
                       upstream);
  if (twin.empty()) return upstream + " has all of its changes";
  const bool is_as_it_was =
      all_hunks(commit, [](const HunkState& state) { return state.presence == Presence::present; });
  return fmt::format("upstream has it as {}{}", twin,
                     is_as_it_was ? "" : ", and has changed that code since");
}

std::string remark_on_carrying(const DownstreamCommit& ours) {
  if (ours.commit.is_merge()) return "what was changed while merging";
  for (auto state = ours.hunks.rbegin(); state != ours.hunks.rend(); ++state) {
    if (!state->reverted_by.empty())
      return "upstream reverted it in " + short_commit(state->reverted_by);
  }
  if (ours.namesake.empty() || all_hunks(ours, std::mem_fn(&HunkState::is_upstream))) return "";
  return "upstream has another version of it as " + short_commit(ours.namesake);
}

}  // namespace

CarriedCommit account_for(const DownstreamCommit& ours, const CommitDiff& remains,
                          const std::string& upstream) {
  const LoggedCommit& commit = ours.commit;
  const auto account = [&](CarryOutcome outcome, const std::string& reason) {
    return CarriedCommit{commit.id, commit.subject, outcome, reason, "", ours.upstream_commit()};
  };
  if (remains.files.empty() && commit.is_merge())
    return account(CarryOutcome::merge, "it adds nothing to the commits that it merges");
  if (remains.files.empty() || is_elsewhere_upstream(ours))
    return account(CarryOutcome::dropped, reason_to_drop(ours, upstream));
  if (is_smaller(remains, ours))
    return account(CarryOutcome::partly_carried, upstream + " has the rest");
  return account(CarryOutcome::carried, remark_on_carrying(ours));
}

std::string commit_carried(const Git& git, const std::string& original, const std::string& tree,
                           const std::string& parent) {
  const std::string message = git.line({"log", "-1", "--format=%B", original});
  // As `git cherry-pick -x` writes it: directly below other trailers.
  const bool has_trailers = !git.line({"log", "-1", "--format=%(trailers)", original}).empty();
  return git.commit_like(original, tree, parent,
                         fmt::format("{}\n{}(cherry picked from commit {})", message,
                                     has_trailers ? "" : "\n", original));
}

CarrySteps::CarrySteps(const Git& git, const Carry& carry) : git_(git), carry_(carry) {
  for (DownstreamCommit& each :
       compare_with_upstream(git, git.log({carry.old_commit, "^" + carry.new_commit}),
                             git.log({"--topo-order", carry.new_commit, "^" + carry.old_commit}),
                             carry.new_commit, Search::commits_of_any_of_its_files)) {
    commits_.emplace(std::string(each.commit.id), std::move(each));
  }
  const MergeResult whole = carry.from.empty()
                                ? git.merge(carry.new_commit, carry.old_commit)
                                : git.transplant(carry.from, carry.old_commit, carry.new_commit);
  unsettled_.insert(whole.conflicts.begin(), whole.conflicts.end());
  unsettled_.insert(".");
  for (std::string& path : paths_of(git.changes(carry.new_commit, whole.tree)))
    unsettled_.insert(std::move(path));
}

// A tree that differs from the merge's by what somebody did while merging.
std::string CarrySteps::base_of_merge(const LoggedCommit& merge) const {
  std::string plain = merge.parents[0];
  Strings conflicts;
  std::string side = merge.parents[0];
  for (std::size_t i = 1; i < merge.parents.size(); ++i) {
    const MergeResult merged = git_.merge(plain, merge.parents[i]);
    plain = git_.stand_in(merged.tree, {plain, merge.parents[i]});
    append(conflicts, merged.conflicts);
    // After a sync, the fork's part of a file is what differs from upstream's side.
    if (git_.is_ancestor(merge.parents[i], carry_.new_commit)) side = merge.parents[i];
  }
  return git_.with_paths(plain, side, conflicts);
}

CarryStep CarrySteps::step(const std::string& id, const std::string& tip) const {
  const DownstreamCommit& ours = commits_.at(id);
  const LoggedCommit& commit = ours.commit;
  std::string before = commit.is_merge() ? base_of_merge(commit)
                       : commit.parents.empty()
                           ? git_.line({"hash-object", "-w", "-t", "tree", "/dev/null"})
                           : commit.parents[0];
  MergeResult picked = git_.transplant(before, id, tip);

  // A conflict needs nobody where upstream has the change, or where nothing of it is left in OLD.
  Strings taken;
  Strings settled;
  std::optional<MergeResult> on_new;
  // If the branch has changed the file, this commit may be undoing that, whatever upstream has.
  const auto conflicts_with_the_branch = [&](const std::string& path) {
    if (git_.files_at(tip, {path}) == git_.files_at(carry_.new_commit, {path})) return false;
    if (!on_new) on_new = git_.transplant(before, id, carry_.new_commit);
    return !contains(on_new->conflicts, path);
  };
  for (const std::string& path : picked.conflicts) {
    if (is_settled(path)) settled.push_back(path);
    if (is_settled(path) || (upstream_has_file(ours, path) && !conflicts_with_the_branch(path)))
      taken.push_back(path);
  }
  if (!taken.empty()) {
    before = git_.with_paths(before, id, taken);
    picked = git_.transplant(before, id, tip);
  }
  if (!picked.conflicts.empty()) {
    return {{id, commit.subject, CarryOutcome::conflict,
             "it conflicts in " + summarize(picked.conflicts), "", ours.upstream_commit()},
            picked.conflicts,
            git_.commit_like(id, git_.tree_of(id), git_.stand_in(before))};
  }
  // What earlier commits did to such a file is undone with it.
  if (!settled.empty()) picked.tree = git_.with_paths(picked.tree, carry_.new_commit, settled);

  if (picked.tree == git_.tree_of(tip)) return {account_for(ours, {}, carry_.new_name)};
  const std::string copy = commit_carried(git_, id, picked.tree, tip);
  CarriedCommit result =
      account_for(ours, read_commit_diffs(git_, {copy}).at(copy), carry_.new_name);
  if (result.outcome != CarryOutcome::dropped) result.carried_as = copy;
  return {result};
}

}  // namespace jaxstack
