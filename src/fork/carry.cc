#include "fork/carry.h"

#include <set>

#include "fork/carry_step.h"
#include "util/shell.h"

namespace jaxstack {
namespace {

constexpr int kCarryVersion = 1;
// Keeps the commits of a stopped carry from git's garbage collection.
constexpr const char* kCarryRef = "refs/jaxstack/carry";

// A branch is taken as the fork has it, unless the local one is ahead: a stale one would lose
// fixes.
std::string resolve_release(const Fork& fork, const std::string& name) {
  const Git& git = fork.git();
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
  const Git& git = fork.git();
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
       git.lines({"for-each-ref", "--format=%(refname:strip=2)", "refs/heads"})) {
    if (ref == carry.branch || ref.starts_with(carry.branch + "/") ||
        carry.branch.starts_with(ref + "/"))
      throw usage_error(fmt::format("the branch {} exists", ref), "name a new one with --branch");
  }
  if (git.merge_base(carry.old_commit, carry.new_commit).empty())
    throw usage_error(
        fmt::format("{} and {} have no commit in common", carry.old_name, carry.new_name),
        "check the names, or deepen a shallow clone");
  if (!carry.from.empty() && !git.is_ancestor(carry.from, carry.old_commit))
    throw usage_error(
        fmt::format("--from: `{}` is not in the history of {}", request.from, carry.old_name),
        "name the release that it was cut from");
  const Strings earlier =
      carry.from.empty() ? Strings() : git.lines({"rev-list", carry.from, "^" + carry.new_commit});
  const std::set<std::string> left_out(earlier.begin(), earlier.end());
  for (const LoggedCommit& commit :
       git.log({"--topo-order", "--reverse", carry.old_commit, "^" + carry.new_commit})) {
    carry.commits.push_back({commit.id, commit.subject});
    if (left_out.contains(commit.id))
      carry.commits.back() = {commit.id, commit.subject, CarryOutcome::skipped,
                              "it is part of " + request.from};
  }
  return carry;
}

// Where the user resolves a conflict, away from their own working tree.
class CarryWorktree {
 public:
  explicit CarryWorktree(const Fork& fork)
      : fork_(fork), path_(fork.git_folder() / "jaxstack/carry") {}

  const fs::path& path() const { return path_; }
  bool exists() const { return fs::exists(path_ / ".git"); }

  // Checks out `tip` and leaves the conflict of picking `commit`, in place of what was there.
  void show_conflict(const std::string& tip, const std::string& commit) const {
    const Git own(fork_.runner(), path_);
    // The user's shell or editor may be in the folder, so it stays from one conflict to the next.
    const bool is_reused = exists() && own.query({"reset", "--quiet", "--hard", tip}).ok() &&
                           own.query({"clean", "--quiet", "--force", "-d"}).ok();
    if (!is_reused) {
      fs::remove_all(path_);
      fork_.git().output({"-c", "core.hooksPath=/dev/null", "worktree", "add", "--quiet", "--force",
                          "--force", "--detach", path_, tip});
    }
    const Outcome picked =
        own.query({"-c", "rerere.enabled=false", "cherry-pick", "--no-commit", commit});
    if (picked.status > 1)
      throw Error("git cannot apply the commit: " + trim(picked.err), "mend that, and go on");
  }

  // The tree that the user has staged. Throws unless that is all of their work, and resolved.
  std::string resolution(const std::string& tip, const Strings& conflicts) const {
    const Git own = fork_.git().in(path_);
    const std::string git = shell_join({"git", "-C", path_});
    Strings unstaged;
    for (const std::string& line :
         own.lines({"--no-optional-locks", "status", "--porcelain", "--untracked-files=normal"})) {
      if (line[1] != ' ') unstaged.push_back(line.substr(3));
    }
    if (!unstaged.empty())
      throw Error("these are not resolved and staged: " + summarize(unstaged, 10),
                  fmt::format("edit them in {}, then run `{} add -A`", path_.string(), git));
    Strings check = {"--literal-pathspecs", "diff", "--cached", "--no-color",
                     "--no-ext-diff",       "-U0",  tip,        "--"};
    append(check, conflicts);
    if (const std::string added = own.output(check);
        contains(added, "\n+<<<<<<< ") || contains(added, "\n+>>>>>>> "))
      throw Error("conflict markers are left in " + summarize(conflicts, 10),
                  fmt::format("remove them in {}, then run `{} add -A`", path_.string(), git));
    return ScratchIndex(own).tree();
  }

  void remove() const {
    fork_.runner().clean_up(
        fork_.git().command({"worktree", "remove", "--force", "--force", path_}));
  }

 private:
  const Fork& fork_;
  fs::path path_;
};

// The one carry that a repository may have under way.
class CarryInProgress {
 public:
  explicit CarryInProgress(const Fork& fork)
      : fork_(fork),
        git_(fork.git()),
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
    stopped.outcome = skip ? CarryOutcome::skipped : CarryOutcome::resolved;
    if (!skip) {
      const std::string tree = worktree_.resolution(carry.tip, carry.conflicts);
      if (tree == git_.tree_of(carry.tip))
        throw Error(fmt::format("the resolution leaves nothing of {:.12} {}", stopped.commit,
                                stopped.subject),
                    "if that is meant, run `jaxstack fork carry --skip`");
      carry.tip = stopped.carried_as = commit_carried(git_, stopped.commit, tree, carry.tip);
    }
    carry.conflicts.clear();
    save(carry);
  }

  Carry advance(Carry carry) const {
    const CarrySteps steps(git_, carry);
    carry.conflicts.clear();
    carry.worktree.clear();
    for (CarriedCommit& commit : carry.commits) {
      if (commit.outcome != CarryOutcome::pending && commit.outcome != CarryOutcome::conflict)
        continue;
      const CarryStep step = steps.step(commit.commit, carry.tip);
      commit = step.result;
      if (!commit.carried_as.empty()) carry.tip = commit.carried_as;
      if (step.conflicts.empty()) continue;
      fork_.runner().perform([&] { stop_at(step, carry); });
      if (!carry.conflicts.empty()) return carry;
    }
    const std::string ref = "refs/heads/" + carry.branch;
    // The empty value makes git refuse a branch that has appeared meanwhile.
    if (git_.resolve(ref) != carry.tip)
      fork_.runner().perform([&] {
        git_.output({"update-ref", "-m", "jaxstack fork carry", ref, carry.tip, ""});
      });
    forget();
    return carry;
  }

  void forget() const {
    fork_.runner().perform([this] {
      fs::remove(file_);
      git_.output({"update-ref", "-d", kCarryRef});
      worktree_.remove();
    });
  }

 private:
  void stop_at(const CarryStep& step, Carry& carry) const {
    // Saved first without the conflict, so that a half-made worktree never counts as resolved.
    save(carry);
    worktree_.show_conflict(carry.tip, step.to_pick);
    carry.conflicts = step.conflicts;
    carry.worktree = worktree_.path();
    save(carry);
  }

  // Resolving may take days, in which more fixes land.
  void warn_of_later_commits(const Carry& carry) const {
    try {
      if (git_.is_ancestor(resolve_release(fork_, carry.old_name), carry.old_commit)) return;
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
      git_.output(
          {"update-ref", kCarryRef, git_.stand_in(carry.tip, {carry.tip, carry.old_commit})});
      save_state(file_, kCarryVersion, carry);
    });
  }

  const Fork& fork_;
  const Git& git_;
  CarryWorktree worktree_;
  fs::path file_;
  std::optional<FileLock> lock_;
};

}  // namespace

std::size_t Carry::stopped_at() const {
  const auto stopped = std::ranges::find(commits, CarryOutcome::conflict, &CarriedCommit::outcome);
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
