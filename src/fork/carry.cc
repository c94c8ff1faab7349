#include "fork/carry.h"

#include <set>

#include "fork/carry_step.h"
#include "fork/carry_worktree.h"

namespace jaxstack {
namespace {

constexpr int kCarryVersion = 1;
// Keeps the commits of a stopped carry from git's garbage collection.
constexpr const char* kCarryRef = "refs/jaxstack/carry";

// A branch is taken as the fork has it, unless the local one is ahead: a stale one would lose
// fixes.
std::string resolve_release(const Fork& fork, const std::string& name) {
  const Git& git = fork.history().git();
  const std::string& remote = fork.options().remote;
  const std::string branch = name.starts_with(remote + "/") ? name.substr(remote.size() + 1) : name;
  std::string commit = git.resolve(name);
  const bool is_ref =
      !name.starts_with('-') && git.query({"check-ref-format", "refs/heads/" + branch}).ok();
  const bool is_fixed =
      !commit.empty() && branch == name && git.resolve("refs/heads/" + name).empty();
  if (is_ref && !is_fixed && git.query({"config", "remote." + remote + ".url"}).ok()) {
    std::map<std::string, std::string> tips = fork.fetch({branch, "refs/tags/" + name});
    std::string pushed =
        git.resolve(tips[branch].empty() ? tips["refs/tags/" + name] : tips[branch]);
    if (!pushed.empty() && (commit.empty() || branch != name || git.is_ancestor(commit, pushed)))
      return pushed;
    if (!pushed.empty() && !git.is_ancestor(pushed, commit)) {
      throw usage_error(
          fmt::format("{0} and {1}/{0} each have commits that the other lacks", name, remote),
          fmt::format("name {1}/{0}, or refs/heads/{0} for your own", name, remote));
    }
  }
  if (commit.empty() && is_ref) commit = fork.fetch_upstream_tag(name);
  if (!commit.empty()) return commit;
  throw usage_error(fmt::format("there is no branch, tag or commit `{}`", name),
                    "check the name; for one of upstream's tags, pass --upstream URL");
}

Carry plan_carry(const Fork& fork, const CarryRequest& request) {
  const History& history = fork.history();
  Carry carry = {request.old_name,
                 resolve_release(fork, request.old_name),
                 request.new_name,
                 resolve_release(fork, request.new_name),
                 request.branch,
                 request.from.empty() ? "" : resolve_release(fork, request.from),
                 ""};
  carry.tip = carry.new_commit;
  fork.check_branch_name(carry.branch);
  // `a` and `a/b` cannot both be branches either.
  for (const std::string& ref :
       history.lines({"for-each-ref", "--format=%(refname:strip=2)", "refs/heads"})) {
    if (ref == carry.branch || ref.starts_with(carry.branch + "/") ||
        carry.branch.starts_with(ref + "/"))
      throw usage_error(fmt::format("the branch {} exists", ref), "name a new one with --branch");
  }
  if (!history.git().query({"merge-base", carry.old_commit, carry.new_commit}).ok())
    throw usage_error(
        fmt::format("{} and {} have no commit in common", carry.old_name, carry.new_name),
        "check the names, or deepen a shallow clone");
  if (!carry.from.empty() && !history.includes(carry.old_commit, carry.from))
    throw usage_error(
        fmt::format("--from: `{}` is not in the history of {}", request.from, carry.old_name),
        "name the release that it was cut from");
  const Strings earlier = carry.from.empty()
                              ? Strings()
                              : history.lines({"rev-list", carry.from, "^" + carry.new_commit});
  const std::set<std::string> left_out(earlier.begin(), earlier.end());
  for (const LoggedCommit& commit :
       history.log({"--topo-order", "--reverse", carry.old_commit, "^" + carry.new_commit})) {
    carry.commits.push_back({commit.id, commit.subject});
    if (left_out.contains(commit.id))
      carry.commits.back() = {commit.id, commit.subject, "skipped",
                              "it is part of " + request.from};
  }
  return carry;
}

// The one carry that a repository may have under way.
class CarryInProgress {
 public:
  explicit CarryInProgress(const Fork& fork)
      : fork_(fork),
        history_(fork.history()),
        worktree_(fork),
        file_(fork.git_folder() / "jaxstack/carry.json"),
        lock_(fork.runner().lock(fork.git_folder() / "jaxstack/carry.lock")) {}

  std::optional<Carry> load() const { return load_state_as<Carry>(file_, kCarryVersion); }

  Carry required() const {
    if (std::optional<Carry> carry = load()) return *carry;
    throw usage_error("no carry has stopped here", "start one with `jaxstack fork carry OLD NEW`");
  }

  // Settles the commit at which it stopped. If its worktree is gone, the conflict is shown again.
  void take_resolution(Carry& carry, bool skip) const {
    warn_of_later_commits(carry);
    if (carry.conflicts.empty() || (!skip && !worktree_.exists())) return;
    CarriedCommit& stopped = carry.commits.at(carry.stopped_at());
    stopped.reason = "it conflicted in " + summarize(carry.conflicts);
    stopped.outcome = skip ? "skipped" : "resolved";
    if (!skip) {
      const std::string tree = worktree_.resolution(carry.tip, carry.conflicts);
      if (tree == history_.tree_of(carry.tip))
        throw Error(fmt::format("the resolution leaves nothing of {:.12} {}", stopped.commit,
                                stopped.subject),
                    "if that is meant, run `jaxstack fork carry --skip`");
      carry.tip = stopped.carried_as = commit_carried(history_, stopped.commit, tree, carry.tip);
    }
    carry.conflicts.clear();
    save(carry);
  }

  Carry advance(Carry carry) const {
    const CarrySteps steps(history_, carry);
    carry.conflicts.clear();
    carry.worktree.clear();
    for (CarriedCommit& commit : carry.commits) {
      if (commit.outcome != "pending" && commit.outcome != "conflict") continue;
      const CarryStep step = steps.step(commit.commit, carry.tip);
      commit = step.result;
      if (!commit.carried_as.empty()) carry.tip = commit.carried_as;
      if (step.conflicts.empty()) continue;
      commit.reason = "it conflicts in " + summarize(step.conflicts);
      if (fork_.runner().dry_run()) continue;
      // Saved first without the conflict, so that a half-made worktree never counts as resolved.
      save(carry);
      worktree_.show_conflict(carry.tip, step.to_pick);
      carry.conflicts = step.conflicts;
      carry.worktree = worktree_.path();
      save(carry);
      return carry;
    }
    if (fork_.runner().dry_run()) return carry;
    const std::string ref = "refs/heads/" + carry.branch;
    // The empty value makes git refuse a branch that has appeared meanwhile.
    if (history_.git().resolve(ref) != carry.tip)
      history_.run({"update-ref", "-m", "jaxstack fork carry", ref, carry.tip, ""});
    forget();
    return carry;
  }

  void forget() const {
    fork_.runner().perform([this] {
      fs::remove(file_);
      history_.run({"update-ref", "-d", kCarryRef});
      worktree_.remove();
    });
  }

 private:
  // Resolving may take days, in which more fixes land.
  void warn_of_later_commits(const Carry& carry) const {
    try {
      if (history_.includes(carry.old_commit, resolve_release(fork_, carry.old_name))) return;
      Console::warn(
          carry.old_name + " has new commits since this carry began, which it does not include",
          fmt::format("afterwards, run `jaxstack fork carry {} {} --from {:.12}`", carry.old_name,
                      carry.branch, carry.old_commit));
    } catch (const Error& error) {
      if (error.status() == Exit::interrupted) throw;
      Console::warn(
          fmt::format("cannot tell whether {} has new commits: {}", carry.old_name, error.what()));
    }
  }

  void save(const Carry& carry) const {
    fork_.runner().perform([&] {
      history_.run(
          {"update-ref", kCarryRef, history_.stand_in(carry.tip, {carry.tip, carry.old_commit})});
      save_state(file_, kCarryVersion, carry);
    });
  }

  const Fork& fork_;
  const History& history_;
  CarryWorktree worktree_;
  fs::path file_;
  std::optional<FileLock> lock_;
};

}  // namespace

std::size_t Carry::stopped_at() const {
  const auto stopped = std::find_if(commits.begin(), commits.end(), [](const CarriedCommit& each) {
    return each.outcome == "conflict";
  });
  return static_cast<std::size_t>(stopped - commits.begin());
}

Carry start_carry(const Fork& fork, const CarryRequest& request) {
  CarryRequest named = request;
  if (named.branch.empty())
    named.branch =
        join(split(fs::path(request.new_name).filename().string(), "~^:@{} "), "-") + "-carried";
  const CarryInProgress progress(fork);
  std::optional<Carry> stopped = progress.load();
  if (!stopped) return progress.advance(plan_carry(fork, named));
  if (stopped->old_name != named.old_name || stopped->new_name != named.new_name ||
      stopped->branch != named.branch) {
    throw usage_error(fmt::format("the carry of {} to {} has stopped at a conflict",
                                  stopped->old_name, stopped->new_name),
                      "go on with `jaxstack fork carry --continue`, or forget it with --abort");
  }
  progress.take_resolution(*stopped, false);
  return progress.advance(*stopped);
}

Carry continue_carry(const Fork& fork, bool skip) {
  const CarryInProgress progress(fork);
  Carry carry = progress.required();
  progress.take_resolution(carry, skip);
  return progress.advance(carry);
}

Carry abort_carry(const Fork& fork) {
  const CarryInProgress progress(fork);
  Carry carry = progress.required();
  progress.forget();
  return carry;
}

}  // namespace jaxstack
