#include "fork/fork_status.h"

#include <future>

#include "fork/downstream.h"
#include "util/lock.h"

namespace jaxstack {
namespace {

// Part of the key of a kept answer.
constexpr int kStatusFormat = 3;

Json remaining_hunks(const DownstreamCommit& commit) {
  Json files = Json::array();
  for (const HunkState& state : commit.hunks) {
    if (state.is_upstream()) continue;
    if (files.empty() || files.back().at("path") != state.path)
      files.push_back({{"path", state.path}, {"hunks", Json::array()}});
    files.back().at("hunks").push_back({{"header", state.hunk.header}, {"text", state.hunk.text}});
  }
  return files;
}

Json compare_histories(const History& history, const std::string& trunk,
                       const std::string& upstream) {
  auto merged = std::async(std::launch::async, [&] { return history.merge(trunk, upstream); });
  std::vector<LoggedCommit> ours;
  std::vector<LoggedCommit> theirs;
  for (LoggedCommit& commit :
       history.log({"--topo-order", "--left-right", fmt::format("{}...{}", trunk, upstream)}))
    (commit.is_left ? ours : theirs).push_back(std::move(commit));
  Json status = {{"behind", theirs.size()},
                 {"ahead", ours.size()},
                 {"downstream_only", Json::array()},
                 {"already_upstream", Json::array()},
                 {"partly_upstream", Json::array()}};
  for (const DownstreamCommit& each :
       compare_with_upstream(history, ours, theirs, upstream, Search::commits_of_the_same_files)) {
    if (each.commit.is_merge()) continue;
    Json item = {{"commit", each.commit.id}, {"subject", each.commit.subject}};
    if (const std::string twin = each.upstream_commit(); !twin.empty())
      item["upstream_commit"] = twin;
    const Standing standing = each.standing();
    for (const HunkState& state : each.hunks) {
      if (!state.is_upstream() && !state.reverted_by.empty())
        item["reverted_by"] = state.reverted_by;
    }
    if (standing == Standing::partly_upstream) item["remaining"] = remaining_hunks(each);
    status[standing == Standing::downstream_only   ? "downstream_only"
           : standing == Standing::partly_upstream ? "partly_upstream"
                                                   : "already_upstream"]
        .push_back(std::move(item));
  }
  status["conflicts"] = merged.get().conflicts;
  return status;
}

}  // namespace

Json fork_status(const Fork& fork, const std::string& against) {
  const ForkOptions& options = fork.options();
  const Git& git = fork.history().git();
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
  fs::create_directories(folder);
  const FileLock lock(folder / "lock", fork.runner().console());
  Json status = AnswerCache(folder, true)
                    .get("status", {trunk, upstream, JAXSTACK_VERSION, kStatusFormat},
                         [&] { return compare_histories(fork.history(), trunk, upstream); });
  status["trunk"] = {{"name", options.trunk}, {"commit", trunk}};
  status["against"] = {{"name", source.empty() ? name : "upstream's " + fork.upstream_branch()},
                       {"commit", upstream}};
  return status;
}

}  // namespace jaxstack
