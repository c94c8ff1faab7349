#include "update/plan_move.h"

#include <set>
#include <string>

#include "sources/checkout_files.h"
#include "sources/pin_descent.h"
#include "tools/clone.h"
#include "tools/git.h"
#include "update/patch_swap.h"
#include "util/shell.h"

namespace jaxstack {
namespace {

// The commits that the user has on top of a pin.
struct OwnCommits {
  Strings ids;       // The oldest first.
  std::string base;  // The parent of that one; empty if it has none.
  bool has_merge = false;
};

// Those of HEAD that none of the pins has, and that were made in this checkout or are on no remote
// branch.
OwnCommits find_own_commits(const Git& git, const Strings& pins) {
  Strings range = {"--topo-order", "--reverse", "HEAD", "--not"};
  append(range, pins);
  const std::vector<LoggedCommit> ahead = git.log(range);
  range.emplace_back("--remotes");
  std::set<std::string> mine = commits_made_here(git);
  for (const LoggedCommit& unpushed : git.log(range)) mine.insert(unpushed.id);
  OwnCommits own;
  for (const LoggedCommit& commit : ahead) {
    // Whatever lies on top of the user's commit is a part of that work.
    if (own.ids.empty() && !mine.contains(commit.id)) continue;
    if (own.ids.empty() && !commit.parents.empty()) own.base = commit.parents[0];
    own.has_merge = own.has_merge || commit.is_merge();
    own.ids.push_back(commit.id);
  }
  return own;
}

// Makes no branch. Returns the last copy, or "" with the files that conflict.
std::string copy_commits(const Git& git, const Strings& ids, const std::string& onto,
                         Strings& conflicts) {
  std::string tip = onto;
  for (const std::string& id : ids) {
    const MergeResult picked = git.transplant(id + "^", id, tip);
    conflicts = picked.conflicts;
    if (!conflicts.empty()) return "";
    // As with git, one that upstream has taken is dropped, and one that was always empty is not.
    if (picked.tree != git.tree_of(tip) || git.tree_of(id) == git.tree_of(id + "^"))
      tip = git.commit_like(id, picked.tree, tip);
  }
  return tip;
}

class MovePlanner {
 public:
  MovePlanner(const Runner& runner, const Workspace& workspace, const PinnedCheckout& checkout,
              MoveOptions options)
      : runner_(runner),
        workspace_(workspace),
        checkout_(checkout),
        options_(options),
        git_(Git(runner, checkout.path).for_planning()),
        pins_(earlier_pins(runner, workspace, checkout)),
        present_(present_pin(workspace, checkout)),
        move_{checkout.name, checkout.path, "", git_.resolve("HEAD"), "", git_.branch()} {}

  CheckoutMove plan() {
    refuse_unfinished_work();
    if (!fetch_pin()) return move_;
    choose_commit();
    if (move_.to != move_.from) {
      if (trim(git_.query({"config", "--type=bool", "core.sparseCheckout"}).out) == "true")
        throw refusal("is a sparse checkout", git_line({"checkout", "--detach", move_.to}));
      move_index(ScratchIndex(git_), move_);
      move_.submodules = submodule_changes(git_, move_);
      refuse_submodules_in_the_way();
    }
    choose_files();
    return move_;
  }

 private:
  std::string git_line(const Strings& arguments) const {
    return fmt::format("`git -C {} {}`",
                       shell_quote(relative_inside(checkout_.path, fs::current_path())),
                       shell_join(arguments));
  }

  Error refusal(const std::string& problem, const std::string& command,
                bool would_rebase_help = false) const {
    return Error(fmt::format("{} {}; nothing was changed", move_.source, problem),
                 fmt::format("run {}{}, then `jaxstack update`",
                             would_rebase_help ? "`jaxstack update --rebase`, or " : "", command));
  }

  void refuse_unfinished_work() const {
    for (const char* name : {"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG",
                             "rebase-merge", "rebase-apply"}) {
      if (fs::exists(git_.index_file().parent_path() / name)) {
        throw refusal("is in the middle of a merge, a rebase or a bisection",
                      git_line({"status"}) + " and finish that");
      }
    }
    if (move_.from.empty()) throw refusal("has no commit", git_line({"pull"}));
  }

  void refuse_submodules_in_the_way() const {
    for (const auto& [path, commits] : move_.submodules) {
      if (commits.first.empty() || !commits.second.empty() ||
          !fs::exists(checkout_.path / path / ".git") ||
          git_.output({"--literal-pathspecs", "ls-tree", move_.to, "--", path}).empty())
        continue;
      throw refusal(fmt::format("has the submodule {} where the pin has files", path),
                    git_line({"submodule", "deinit", "--", path}));
    }
  }

  // False in a dry run that would have to.
  bool fetch_pin() {
    // The pin's own fork may be the only one that has the commit.
    const std::string id = fetch_commit(runner_, move_.source, checkout_.path, checkout_.pin.commit,
                                        {checkout_.pin.url});
    move_.pin = id.empty() ? checkout_.pin.commit : id;
    return !id.empty();
  }

  void choose_commit() {
    Strings pins = {move_.pin};
    for (const PatchedPin& pin : pins_) pins.push_back(pin.commit);
    if (const std::string last = git_.resolve(kLastPinRef); !last.empty()) pins.push_back(last);
    // After a switch to an older branch, the checkout descends from the pin and is still wrong.
    const auto is_later_base = [&](const std::string& pin) {
      return !git_.is_ancestor(pin, move_.pin) && git_.is_ancestor(pin, move_.from);
    };
    move_.to = move_.from;
    if (git_.is_ancestor(move_.pin, move_.from) &&
        std::none_of(pins.begin(), pins.end(), is_later_base) &&
        !((options_.back || checkout_.is_submodule()) &&
          checkout_.find_drift(runner_, workspace_) == Drift::ahead))
      return;
    move_.to = move_.pin;
    const OwnCommits own = find_own_commits(git_, pins);
    if (own.ids.empty()) return;
    const std::string by_hand =
        git_line({"rebase", "--autostash", "--onto", short_commit(move_.pin),
                  own.base.empty() ? "--root" : short_commit(own.base)});
    const bool is_plain = !own.has_merge && !own.base.empty();
    if (!options_.rebase || !is_plain) {
      throw refusal(
          fmt::format(
              "has commits of yours{}: {}", own.has_merge ? ", with a merge" : "",
              summarize(git_.describe({"-4", own.ids.back(), "--not", own.ids.front() + "^@"}))),
          by_hand, is_plain);
    }
    Strings conflicts;
    move_.to = copy_commits(git_, own.ids, move_.pin, conflicts);
    if (move_.to.empty())
      throw refusal("has commits that conflict with the pin in " + summarize(conflicts), by_hand);
    move_.rebased = own.ids;
  }

  // The tree of the new commit with the user's uncommitted edits.
  std::string carry_edits(const std::string& from, const std::string& edited, const std::string& to,
                          const Strings& moved) const {
    if (move_.to == move_.from) return edited;
    const std::set<std::string> is_moved(moved.begin(), moved.end());
    Strings both = paths_of(file_changes(git_, from, edited));
    std::erase_if(both, [&](const std::string& path) { return !is_moved.contains(path); });
    const MergeResult merged = git_.transplant(from, edited, to);
    if ((options_.rebase || both.empty()) && merged.conflicts.empty()) return merged.tree;
    const Strings& files = merged.conflicts.empty() ? both : merged.conflicts;
    throw refusal("has edits of yours in files that the move changes: " + summarize(files),
                  stash_line(files), merged.conflicts.empty());
  }

  std::string stash_line(const Strings& files) const {
    Strings arguments = {"stash", "push", "--all", "--"};
    append(arguments, files);
    return git_line(arguments);
  }

  // The trees of both commits without the submodules in which they differ, so that only files do.
  std::pair<std::string, std::string> file_trees() const {
    FileVersions leaving;
    FileVersions coming;
    for (const auto& [path, commits] : move_.submodules) {
      if (!commits.first.empty()) leaving[path] = {};
      if (!commits.second.empty()) coming[path] = {};
    }
    return {git_.with_files(move_.from, leaving), git_.with_files(move_.to, coming)};
  }

  void choose_files() {
    pins_.insert(pins_.begin(), present_);
    const Strings patched = patched_paths(pins_);
    const auto files = [&](const std::string& tree) {
      return read_committed_files(git_, tree, patched);
    };
    const auto [from, to] = file_trees();
    const Strings moved = paths_of(file_changes(git_, from, to));
    Strings paths = patched;
    append(paths, moved);
    move_.before = tree_from_disk(git_, checkout_.path, from, paths);

    const FileTree on_disk = files(move_.before);
    const Repatched off = take_patches_off(pins_, on_disk, files(move_.from));
    const std::string carried =
        carry_edits(from, tree_with_change(git_, move_.before, on_disk, off.files), to, moved);
    const FileTree unpatched = files(carried);
    const FileTree committed = files(move_.to);
    const Repatched on = put_patches_on(present_, unpatched, committed);
    if (on.conflicting.size() > put_patches_on(present_, committed, committed).conflicting.size()) {
      throw refusal("has edits of yours that conflict with " + summarize(on.conflicting),
                    stash_line(differing_keys(unpatched, committed)));
    }
    move_.after = tree_with_change(git_, carried, unpatched, on.files);
    if (move_.changes_nothing()) return;
    if (const Strings obstacles = obstacles_to(git_, move_); !obstacles.empty()) {
      throw Error(
          fmt::format(
              "{} has files where a folder and a file trade places: {}; nothing was changed",
              move_.source, summarize(obstacles)),
          "move them out of the checkout, then run `jaxstack update`");
    }
    move_.patches_off = off.names;
    move_.patches_on = on.names;
  }

  const Runner& runner_;
  const Workspace& workspace_;
  const PinnedCheckout& checkout_;
  MoveOptions options_;
  Git git_;
  std::vector<PatchedPin> pins_;
  PatchedPin present_;
  CheckoutMove move_;
};

}  // namespace

CheckoutMove plan_move(const Runner& runner, const Workspace& workspace,
                       const PinnedCheckout& checkout, MoveOptions options) {
  return MovePlanner(runner, workspace, checkout, options).plan();
}

}  // namespace jaxstack
