#include "fork/fork_status.h"

#include <future>

namespace jaxstack {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RemainingHunk, path, header, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrunkCommit, commit, subject, standing, upstream_commit,
                                   reverted_by, remaining)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Divergence, behind, ahead, commits, conflicts)

Divergence compare_histories(const Git& git, const std::string& trunk,
                             const std::string& upstream) {
  auto merged = std::async(std::launch::async, [&] { return git.merge(trunk, upstream); });
  std::vector<LoggedCommit> ours;
  std::vector<LoggedCommit> theirs;
  for (LoggedCommit& commit :
       git.log({"--topo-order", "--left-right", fmt::format("{}...{}", trunk, upstream)}))
    (commit.is_left ? ours : theirs).push_back(std::move(commit));
  Divergence divergence = {theirs.size(), ours.size()};
  for (const DownstreamCommit& each :
       compare_with_upstream(git, ours, theirs, upstream, Search::commits_of_the_same_files)) {
    if (each.commit.is_merge()) continue;
    TrunkCommit& commit = divergence.commits.emplace_back(
        TrunkCommit{each.commit.id, each.commit.subject, each.standing(), each.upstream_commit()});
    for (const HunkState& state : each.hunks) {
      if (state.is_upstream()) continue;
      if (!state.reverted_by.empty()) commit.reverted_by = state.reverted_by;
      if (commit.standing == Standing::partly_upstream)
        commit.remaining.push_back({state.path, state.hunk.describe(), state.hunk.text()});
    }
  }
  divergence.conflicts = merged.get().conflicts;
  return divergence;
}

ForkStatus fork_status(const Fork& fork, const std::string& against) {
  const ForkOptions& options = fork.options();
  const Git& git = fork.git();
  const std::string name = against.empty() ? options.mirror : against;
  const bool is_branch = name.find_first_of("^~:") == std::string::npos;
  std::map<std::string, std::string> tips =
      fork.fetch({options.trunk, is_branch ? name : options.trunk});
  // A branch that was never pushed, a tag or a commit will do too.
  for (const std::string& each : {options.trunk, name}) {
    if (tips[each].empty()) tips[each] = git.resolve(each);
  }
  const std::string source = against.empty() ? fork.upstream_source(false) : "";
  const std::string trunk = fork.required(tips[options.trunk], options.trunk, "--trunk");
  const std::string upstream =
      source.empty() ? fork.required(tips[name], name, against.empty() ? "--mirror" : "--against")
                     : fork.fetch_upstream(source);
  const fs::path folder = fork.git_folder() / "jaxstack";
  const std::optional<FileLock> lock = fork.runner().lock(folder / "lock");
  constexpr int kAnswerFormat = 4;
  const Json answer =
      AnswerCache(folder, lock.has_value()).get("status", {trunk, upstream, kAnswerFormat}, [&] {
        return compare_histories(git, trunk, upstream);
      });
  return {trunk, source.empty() ? name : "upstream's " + fork.upstream_branch(), upstream,
          answer.get<Divergence>()};
}

}  // namespace jaxstack
