#include "fork/sync.h"

#include "util/shell.h"

namespace jaxstack {
namespace {

constexpr const char* kSyncTrailer = "Made-by: jaxstack fork sync";

void update_mirror(const Fork& fork, const std::string& mirror, const std::string& upstream) {
  const std::string& name = fork.options().mirror;
  if (!mirror.empty() && !fork.history().includes(upstream, mirror)) {
    throw Error(
        fmt::format(
            "{} has commits that upstream's {} has not, so nothing was changed:\n  {}", name,
            fork.upstream_branch(),
            join(fork.history().describe({"--max-count=30", mirror, "^" + upstream}), "\n  ")),
        fmt::format("move them to {} or a branch of their own, then reset {} to upstream's",
                    fork.options().trunk, name));
  }
  fork.push({{name, mirror, upstream}});
}

// A merge of ours that somebody amended is theirs: its tree is no longer what merging gives.
bool has_work_of_people(const History& history, const std::string& branch, const std::string& trunk,
                        const std::string& upstream) {
  for (const std::string& line :
       history.lines({"rev-list", "--parents", branch, "^" + trunk, "^" + upstream})) {
    const Strings ids = split(line, " ");
    if (ids.size() != 3 ||
        !contains(history.run({"log", "-1", "--format=%B", ids[0]}), kSyncTrailer) ||
        history.merge(ids[1], ids[2]).tree != history.tree_of(ids[0])) {
      return true;
    }
  }
  return false;
}

// Returns the conflicts, and leaves `tip` as it is if there are any.
Strings merge_into(const History& history, std::string& tip, const std::string& other,
                   const std::string& message) {
  if (history.includes(tip, other)) return {};
  const MergeResult merged = history.merge(tip, other);
  if (merged.conflicts.empty())
    tip = history.commit(merged.tree, {tip, other}, fmt::format("{}\n\n{}", message, kSyncTrailer));
  return merged.conflicts;
}

std::map<std::string, Strings> blame_conflicts(const History& history, const Strings& files,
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
  for (const std::string& entry : split(history.run(arguments), "\x01")) {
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
  const History& history = fork.history();
  if (branch == options.trunk || branch == options.mirror || options.trunk == options.mirror) {
    throw usage_error("the trunk, the mirror and the sync branch must be three branches",
                      "check --trunk, --mirror and --branch");
  }
  const std::optional<GitHub> github =
      options.uses_github ? std::optional(fork.github()) : std::nullopt;
  std::map<std::string, std::string> tips = fork.fetch({options.trunk, options.mirror, branch});
  const std::string trunk = fork.required(tips[options.trunk], options.trunk, "--trunk");
  const std::string upstream = fork.fetch_upstream(fork.upstream_source(true));
  if (!history.git().query({"merge-base", trunk, upstream}).ok())
    throw usage_error(options.trunk + " and upstream have no commit in common", "check --upstream");
  update_mirror(fork, tips[options.mirror], upstream);

  SyncResult result;
  result.new_commits = std::stoul(history.line({"rev-list", "--count", upstream, "^" + trunk}));
  if (result.new_commits == 0) return result;
  const std::string old = tips[branch];
  const bool keeps_old =
      !old.empty() && ((history.includes(old, trunk) && history.includes(old, upstream)) ||
                       has_work_of_people(history, old, trunk, upstream));
  result.commit = keeps_old ? old : trunk;
  Strings conflicts =
      merge_into(history, result.commit, upstream,
                 fmt::format("Merge upstream's {} into {}", fork.upstream_branch(), options.trunk));
  // A pull request needs commits, so it is given upstream's own, and shows the conflict itself.
  if (!conflicts.empty() && !keeps_old) result.commit = upstream;
  if (keeps_old)
    append(conflicts, merge_into(history, result.commit, trunk,
                                 fmt::format("Merge {} into {}", options.trunk, branch)));
  result.conflicts = blame_conflicts(history, conflicts, {trunk, result.commit, "^" + upstream});
  result.undone = find_undone_commits(
      history, trunk, upstream,
      conflicts.empty()
          ? MergeResult{result.commit, {}}
          : history.merge(trunk,
                          history.includes(result.commit, upstream) ? result.commit : upstream));
  if (!conflicts.empty()) {
    const std::string remote = options.remote + "/";
    result.resolution = {shell_join({"git", "fetch", options.remote}),
                         shell_join({"git", "switch", "--detach", remote + branch})};
    for (const auto& [name, commit] :
         {std::pair{options.mirror, upstream}, {options.trunk, trunk}}) {
      if (!history.includes(result.commit, commit))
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

}  // namespace jaxstack
