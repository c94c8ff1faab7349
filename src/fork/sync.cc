#include "fork/sync.h"

#include "util/interrupt.h"
#include "util/shell.h"

namespace jaxstack {
namespace {

constexpr const char* kSyncTrailer = "Made-by: jaxstack fork sync";

void update_mirror(const Fork& fork, const std::string& mirror, const std::string& upstream) {
  const std::string& name = fork.options().mirror;
  if (!mirror.empty() && !fork.git().is_ancestor(mirror, upstream)) {
    throw Error(
        fmt::format("{} has commits that upstream's {} has not, so nothing was changed:\n  {}",
                    name, fork.upstream_branch(),
                    join(fork.git().describe({"--max-count=30", mirror, "^" + upstream}), "\n  ")),
        fmt::format("move them to {} or a branch of their own, then reset {} to upstream's",
                    fork.options().trunk, name));
  }
  fork.push({{name, mirror, upstream}});
}

// A merge of ours that somebody amended is theirs: its tree is no longer what merging gives.
bool has_work_of_people(const Git& git, const std::string& branch, const std::string& trunk,
                        const std::string& upstream) {
  const auto is_by_people = [&](const LoggedCommit& commit) {
    return commit.parents.size() != 2 ||
           !contains(git.output({"log", "-1", "--format=%B", commit.id}), kSyncTrailer) ||
           git.merge(commit.parents[0], commit.parents[1]).tree != git.tree_of(commit.id);
  };
  return std::ranges::any_of(git.log({branch, "^" + trunk, "^" + upstream}), is_by_people);
}

// Returns the conflicts, and leaves `tip` as it is if there are any.
Strings merge_into(const Git& git, std::string& tip, const std::string& other,
                   const std::string& message) {
  if (git.is_ancestor(other, tip)) return {};
  const MergeResult merged = git.merge(tip, other);
  if (merged.conflicts.empty())
    tip = git.commit(merged.tree, {tip, other}, fmt::format("{}\n\n{}", message, kSyncTrailer));
  return merged.conflicts;
}

std::map<std::string, Strings> blame_conflicts(const Git& git, const Strings& files,
                                               const Strings& downstream) {
  std::map<std::string, Strings> commits;
  for (const std::string& file : files) commits[file];
  if (files.empty()) return commits;
  Strings arguments = {"log",
                       "--no-merges",
                       "--no-renames",
                       "--name-only",
                       "-z",
                       "--abbrev=12",
                       "--format=%x01%h %s (%an)"};
  append(arguments, downstream);
  for (const std::string& entry : split(git.output(arguments), "\x01")) {
    const Strings fields = split(entry, {"\0\n", 2});
    for (std::size_t i = 1; i < fields.size(); ++i) {
      if (commits.contains(fields[i])) commits[fields[i]].push_back(fields[0]);
    }
  }
  return commits;
}

std::string sync_body(const Fork& fork, const SyncResult& result, const std::string& upstream) {
  std::string body = fmt::format(
      "This brings {} commits from upstream, up to {}.\n\n**Merge it with a merge commit.** After "
      "a squash or a rebase, git no longer knows that the "
      "trunk has these commits.\n\nEach sync updates this pull request, and keeps the commits that "
      "people have pushed to its branch.",
      result.new_commits, upstream);
  if (!result.undone.empty()) {
    body += fmt::format(
        "\n\n## Commits of the fork that this undoes{}To keep one, cherry-pick it onto this "
        "branch.",
        markdown_block(result.describe_undone()));
  }
  if (result.conflicts.empty()) return body;
  return fmt::format(
      "{}\n\n## Conflicts\n\nThese files conflict. Under each are the downstream commits that "
      "touch it.{}To resolve them in a clone whose remote is `{}`:{}",
      body, markdown_block(result.describe_conflicts()), fork.options().remote,
      markdown_block(result.resolution));
}

const char* sync_title(const SyncResult& result) {
  if (!result.conflicts.empty()) return "Sync with upstream (conflicts)";
  return result.undone.empty() ? "Sync with upstream"
                               : "Sync with upstream (undoes commits of the fork)";
}

Checks read_checks(const GitHub& github, const std::string& commit) {
  Checks checks;
  const auto sort_in = [&](const std::string& name, const Json& outcome) {
    checks.add(name, outcome);
    return false;
  };
  const std::string below = "commits/" + commit;
  github.find(
      below + "/check-runs",
      [&](const Json& run) {
        return sort_in(run.value("name", ""), run.value("conclusion", Json()));
      },
      "check_runs");
  github.find(
      below + "/status",
      [&](const Json& each) { return sort_in(each.value("context", ""), each.at("state")); },
      "statuses");
  if (checks.passed.empty() || !checks.pending.empty()) return checks;
  // A job that waits for another has no run yet. Other apps' suites may stay queued for ever.
  github.find(
      below + "/check-suites",
      [&](const Json& suite) {
        const Json app = suite.value("app", Json());
        return app.is_object() && app.value("slug", "") == "github-actions" &&
               suite.value("status", "") != "completed" && sort_in("a workflow", nullptr);
      },
      "check_suites");
  return checks;
}

}  // namespace

Strings SyncResult::describe_undone() const {
  Strings lines;
  for (const UndoneCommit& each : undone) {
    lines.push_back(fmt::format("{} ({}, in {})", each.commit.summary(),
                                each.is_whole ? "wholly" : "partly", summarize(each.files)));
  }
  return lines;
}

Strings SyncResult::describe_conflicts() const {
  constexpr std::size_t kMostCommits = 5;
  Strings lines;
  for (const auto& [file, commits] : conflicts) {
    lines.push_back(file);
    for (std::size_t i = 0; i < std::min(commits.size(), kMostCommits); ++i)
      lines.push_back("  " + commits[i]);
    if (commits.size() > kMostCommits)
      lines.push_back(fmt::format("  and {} more", commits.size() - kMostCommits));
  }
  return lines;
}

SyncResult sync_fork(const Fork& fork, const std::string& branch) {
  const ForkOptions& options = fork.options();
  const Git& git = fork.git();
  if (branch == options.trunk || branch == options.mirror || options.trunk == options.mirror) {
    throw usage_error("the trunk, the mirror and the sync branch must be three branches",
                      "check --trunk, --mirror and --branch");
  }
  const std::optional<GitHub> github =
      options.uses_github ? std::optional(fork.github()) : std::nullopt;
  std::map<std::string, std::string> tips = fork.fetch({options.trunk, options.mirror, branch});
  const std::string trunk = fork.required(tips[options.trunk], options.trunk, "--trunk");
  const std::string upstream = fork.fetch_upstream(fork.upstream_source(true));
  if (git.merge_base(trunk, upstream).empty())
    throw usage_error(options.trunk + " and upstream have no commit in common", "check --upstream");
  update_mirror(fork, tips[options.mirror], upstream);

  SyncResult result;
  result.new_commits = std::stoul(git.line({"rev-list", "--count", upstream, "^" + trunk}));
  if (result.new_commits == 0) return result;
  const std::string old = tips[branch];
  const bool keeps_old =
      !old.empty() && ((git.is_ancestor(trunk, old) && git.is_ancestor(upstream, old)) ||
                       has_work_of_people(git, old, trunk, upstream));
  result.commit = keeps_old ? old : trunk;
  Strings conflicts =
      merge_into(git, result.commit, upstream,
                 fmt::format("Merge upstream's {} into {}", fork.upstream_branch(), options.trunk));
  // A pull request needs commits, so it is given upstream's own, and shows the conflict itself.
  if (!conflicts.empty() && !keeps_old) result.commit = upstream;
  if (keeps_old)
    append(conflicts, merge_into(git, result.commit, trunk,
                                 fmt::format("Merge {} into {}", options.trunk, branch)));
  result.conflicts = blame_conflicts(git, conflicts, {trunk, result.commit, "^" + upstream});
  result.undone = find_undone_commits(
      git, trunk, upstream,
      conflicts.empty()
          ? MergeResult{result.commit, {}}
          : git.merge(trunk, git.is_ancestor(upstream, result.commit) ? result.commit : upstream));
  if (!conflicts.empty()) {
    const std::string remote = options.remote + "/";
    result.resolution = {shell_join({"git", "fetch", options.remote}),
                         shell_join({"git", "switch", "--detach", remote + branch})};
    for (const auto& [name, commit] :
         {std::pair{options.mirror, upstream}, {options.trunk, trunk}}) {
      if (!git.is_ancestor(commit, result.commit))
        result.resolution.push_back(shell_join({"git", "merge", remote + name}) +
                                    "  # then resolve, and commit");
    }
    result.resolution.push_back(
        shell_join({"git", "push", options.remote, "HEAD:refs/heads/" + branch}));
  }
  fork.push({{branch, old, result.commit}});
  if (!github) return result;
  const Json pull = github->ensure_pull_request(branch, options.trunk, sync_title(result),
                                                sync_body(fork, result, upstream));
  if (pull.is_null()) return result;
  result.pull_request = pull.value("html_url", "");
  result.pull_number = pull.value("number", 0);
  result.pull_node_id = pull.value("node_id", "");
  result.is_new = result.commit != old;
  return result;
}

void Checks::add(const std::string& name, const Json& outcome) {
  if (outcome == "success") {
    passed.push_back(name);
  } else if (outcome.is_null() || outcome == "pending") {
    pending.push_back(name);
  } else if (outcome != "neutral" && outcome != "skipped") {
    failed.push_back(name);
  }
}

bool Checks::allow_merging(bool is_new, long waited, long seconds, const std::string& trunk) const {
  if (!failed.empty())
    throw Error("the pull request stays open, since these checks failed: " + summarize(failed),
                "mend that on its branch; the next sync keeps your commits");
  // A quick check may pass before a slow one has registered.
  constexpr long kSecondsToRegister = 60;
  if (!passed.empty() && pending.empty() && (!is_new || waited >= kSecondsToRegister)) return true;
  if (waited < seconds) return false;
  throw Error(
      "the pull request stays open: no required check holds it, and " +
          (pending.empty() ? "its checks may not have started"
                           : "these are still running: " + summarize(pending)),
      fmt::format("make the test a required check of {}, so that GitHub waits for it; or pass "
                  "--wait SECONDS, or run the command again later",
                  trunk));
}

void merge_when_checked(const Fork& fork, const SyncResult& sync, long seconds) {
  const GitHub github = fork.github();
  const std::string refusal = github.enable_auto_merge(sync.pull_node_id, sync.commit);
  if (refusal.empty()) return;
  // Both mean that GitHub would merge it now, and not that anything has been checked.
  if (!contains(refusal, "clean status") && !contains(refusal, "unstable status")) {
    throw Error("the pull request is open, but auto-merge is not on: " + refusal,
                "allow auto-merge and merge commits in the repository's settings, and make a "
                "check required");
  }
  for (long waited = 0; !read_checks(github, sync.commit)
                             .allow_merging(sync.is_new, waited, seconds, fork.options().trunk);) {
    const long pause = std::min(seconds - waited, std::clamp(waited, 1L, 30L));
    pause_for(pause);
    waited += pause;
  }
  github.change("PUT", fmt::format("pulls/{}/merge", sync.pull_number),
                {{"merge_method", "merge"}, {"sha", sync.commit}});
}

}  // namespace jaxstack
