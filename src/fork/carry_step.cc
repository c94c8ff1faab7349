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
std::ptrdiff_t size_of(const DiffHunk& hunk) {
  const std::string lines = hunk.removed + hunk.added;
  return std::max<std::ptrdiff_t>(1, std::count(lines.begin(), lines.end(), '\n'));
}

bool is_smaller(const CommitDiff& carried, const DownstreamCommit& original) {
  std::ptrdiff_t lost = 0;
  for (const HunkState& state : original.hunks) lost += size_of(state.hunk);
  for (const FileDiff& file : carried.files) {
    for (const DiffHunk& hunk : file.hunks) lost -= size_of(hunk);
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

}  // namespace

std::string commit_carried(const History& history, const std::string& original,
                           const std::string& tree, const std::string& parent) {
  const std::string message = history.line({"log", "-1", "--format=%B", original});
  // As `git cherry-pick -x` writes it: directly below other trailers.
  const bool has_trailers = !history.line({"log", "-1", "--format=%(trailers)", original}).empty();
  return history.commit_like(original, tree, parent,
                             fmt::format("{}\n{}(cherry picked from commit {})", message,
                                         has_trailers ? "" : "\n", original));
}

CarrySteps::CarrySteps(const History& history, const Carry& carry)
    : history_(history), carry_(carry) {
  for (DownstreamCommit& each : compare_with_upstream(
           history, history.log({carry.old_commit, "^" + carry.new_commit}),
           history.log({"--topo-order", carry.new_commit, "^" + carry.old_commit}),
           carry.new_commit, Search::commits_of_any_of_its_files)) {
    commits_.emplace(std::string(each.commit.id), std::move(each));
  }
  const MergeResult whole =
      carry.from.empty() ? history.merge(carry.new_commit, carry.old_commit)
                         : history.transplant(carry.from, carry.old_commit, carry.new_commit);
  unsettled_.insert(whole.conflicts.begin(), whole.conflicts.end());
  unsettled_.insert(".");
  for (std::string& path : history.differing_paths(carry.new_commit, whole.tree))
    unsettled_.insert(std::move(path));
}

// A tree that differs from the merge's by what somebody did while merging.
std::string CarrySteps::base_of_merge(const LoggedCommit& merge) const {
  std::string plain = merge.parents[0];
  Strings conflicts;
  std::string side = merge.parents[0];
  for (std::size_t i = 1; i < merge.parents.size(); ++i) {
    const MergeResult merged = history_.merge(plain, merge.parents[i]);
    plain = history_.stand_in(merged.tree, {plain, merge.parents[i]});
    append(conflicts, merged.conflicts);
    // After a sync, the fork's part of a file is what differs from upstream's side.
    if (history_.includes(carry_.new_commit, merge.parents[i])) side = merge.parents[i];
  }
  return history_.with_paths(plain, side, conflicts);
}

CarryStep CarrySteps::step(const std::string& id, const std::string& tip) const {
  const DownstreamCommit& ours = commits_.at(id);
  const LoggedCommit& commit = ours.commit;
  CarryStep step = {{id, commit.subject, "dropped", "", "", ours.upstream_commit()}};
  CarriedCommit& result = step.result;
  std::string before = commit.is_merge() ? base_of_merge(commit)
                       : commit.parents.empty()
                           ? history_.line({"hash-object", "-w", "-t", "tree", "/dev/null"})
                           : commit.parents[0];
  MergeResult picked = history_.transplant(before, id, tip);

  // A conflict needs nobody where upstream has the change, or where nothing of it is left in OLD.
  Strings taken;
  Strings settled;
  std::optional<MergeResult> on_new;
  // If the branch has changed the file, this commit may be undoing that, whatever upstream has.
  const auto conflicts_with_the_branch = [&](const std::string& path) {
    const Git& git = history_.git();
    if (git.entries(tip, {path}) == git.entries(carry_.new_commit, {path})) return false;
    if (!on_new) on_new = history_.transplant(before, id, carry_.new_commit);
    return !contains(on_new->conflicts, path);
  };
  for (const std::string& path : picked.conflicts) {
    if (is_settled(path)) settled.push_back(path);
    if (is_settled(path) || (upstream_has_file(ours, path) && !conflicts_with_the_branch(path)))
      taken.push_back(path);
  }
  if (!taken.empty()) {
    before = history_.with_paths(before, id, taken);
    picked = history_.transplant(before, id, tip);
  }
  if (!picked.conflicts.empty()) {
    result.outcome = "conflict";
    step.conflicts = picked.conflicts;
    step.to_pick = history_.commit_like(id, history_.tree_of(id), history_.stand_in(before));
    return step;
  }
  // What earlier commits did to such a file is undone with it.
  if (!settled.empty()) picked.tree = history_.with_paths(picked.tree, carry_.new_commit, settled);

  const bool changes_nothing = picked.tree == history_.tree_of(tip);
  if (changes_nothing && commit.is_merge()) {
    result.outcome = "merge";
    result.reason = "it adds nothing to the commits that it merges";
  } else if (changes_nothing || is_elsewhere_upstream(ours)) {
    result.reason = reason_to_drop(ours, carry_.new_name);
  } else {
    result.carried_as = commit_carried(history_, id, picked.tree, tip);
    result.outcome = "carried";
    if (!ours.namesake.empty() && !all_hunks(ours, std::mem_fn(&HunkState::is_upstream)))
      result.reason = "upstream has another version of it as " + short_commit(ours.namesake);
    for (const HunkState& state : ours.hunks) {
      if (!state.reverted_by.empty())
        result.reason = "upstream reverted it in " + short_commit(state.reverted_by);
    }
    if (commit.is_merge()) result.reason = "what was changed while merging";
    if (is_smaller(read_commit_diffs(history_, {result.carried_as}).at(result.carried_as), ours)) {
      result.outcome = "partly_carried";
      result.reason = carry_.new_name + " has the rest";
    }
  }
  return step;
}

}  // namespace jaxstack
