#include "fork/fork_status.h"

#include <future>
#include <set>

#include "fork/commit_diff.h"
#include "host/memory.h"
#include "util/lock.h"
#include "util/parallel.h"

namespace jaxstack {
namespace {

using CommitDiffs = std::map<std::string, CommitDiff>;

// git works on one core, so the commits are shared out. Each share unpacks the same deltas again,
// so there are no more than there are free cores.
std::string diff_commits(const History& history, const Strings& commits, const Strings& options,
                         int cores) {
  const std::size_t count = std::clamp<std::size_t>(
      commits.size() / 200, 1, static_cast<std::size_t>(std::clamp(cores, 1, 8)));
  Strings arguments = {"diff-tree", "--stdin", "-r", "--root", "--no-renames"};
  append(arguments, options);
  Strings outputs(count);
  in_parallel(commits.empty() ? 0 : count, count, [&](std::size_t part, std::size_t) {
    const auto edge = [&](std::size_t i) {
      return commits.begin() + static_cast<std::ptrdiff_t>(commits.size() * i / count);
    };
    outputs[part] = history.run(arguments, join({edge(part), edge(part + 1)}, "\n") + "\n");
  });
  return join(outputs, "");
}

CommitDiffs read_diffs(const History& history, const Strings& commits, int cores) {
  return parse_commit_diffs(diff_commits(
      history, commits,
      {"--patch", "--unified=1", "--full-index", "--no-prefix", "--no-ext-diff", "--no-textconv"},
      cores));
}

// What upstream has at the paths that the commits touch.
class UpstreamFiles {
 public:
  UpstreamFiles(const History& history, const std::string& commit, const CommitDiffs& diffs) {
    for (const auto& entry : diffs) {
      for (const FileDiff& file : entry.second.files) files_[file.path];
    }
    std::string wanted;
    std::vector<Entry*> order;
    for (const std::string& line : history.lines({"ls-tree", "-r", "--full-tree", commit})) {
      const auto found = files_.find(line.substr(line.find('\t') + 1));
      if (found == files_.end()) continue;
      const Strings fields = split(line, " \t");
      found->second = {fields[0], fields[2], ""};
      if (fields[1] != "blob") continue;
      wanted += fields[2] + "\n";
      order.push_back(&found->second);
    }
    const std::string blobs =
        order.empty() ? "" : history.run({"cat-file", "--batch=%(objectsize)"}, wanted);
    std::size_t at = 0;
    for (Entry* entry : order) {
      const std::size_t start = blobs.find('\n', at) + 1;
      const std::size_t size = std::stoul(blobs.substr(at, start - at));
      entry->content = searchable(std::string_view(blobs).substr(start, size));
      at = start + size + 1;
    }
  }

  std::string classify(const CommitDiff& diff) const {
    std::set<bool> found;
    for (const FileDiff& file : diff.files) {
      const Entry& theirs = files_.at(file.path);
      const bool is_deleted =
          !file.blob.empty() && file.blob.find_first_not_of('0') == std::string::npos;
      if (!file.mode.empty()) found.insert(file.mode == theirs.mode);
      if (file.blob.empty()) continue;
      if (is_deleted || theirs.blob.empty() || theirs.blob == file.blob || file.hunks.empty()) {
        found.insert(is_deleted ? theirs.blob.empty() : theirs.blob == file.blob);
        continue;
      }
      for (const DiffHunk& hunk : file.hunks) found.insert(has_hunk(theirs.content, hunk));
    }
    return found.size() == 2       ? "partly_upstream"
           : found.contains(false) ? "downstream_only"
                                   : "already_upstream";
  }

 private:
  struct Entry {
    std::string mode, blob, content;
  };
  std::map<std::string, Entry> files_;
};

// Upstream may have taken a change and then changed it again, which its files alone do not show.
std::set<std::string> fingerprints_upstream(const History& history, const std::string& listing,
                                            const std::set<std::string>& file_lists) {
  Strings candidates;
  for (const std::string& entry : split(listing, "\x01")) {
    const std::size_t end = entry.find('\n');
    if (file_lists.contains(join(split(entry.substr(end), "\n"), "\n") + "\n"))
      candidates.push_back(entry.substr(0, end));
  }
  std::set<std::string> fingerprints;
  for (const auto& entry : read_diffs(history, candidates, usable_cores()))
    fingerprints.insert(entry.second.fingerprint());
  return fingerprints;
}

Json compare_histories(const History& history, const std::string& trunk,
                       const std::string& upstream) {
  auto merged = std::async(std::launch::async, [&] { return history.merge(trunk, upstream); });
  Strings ours;
  Strings theirs;
  Variables subjects;
  std::map<char, int> counts;
  for (const std::string& line :
       history.lines({"rev-list", "--left-right", "--no-commit-header", "--format=%m%H%x09%P%x09%s",
                      fmt::format("{}...{}", trunk, upstream)})) {
    ++counts[line[0]];
    const std::size_t first = line.find('\t');
    const std::size_t second = line.find('\t', first + 1);
    if (line.find(' ') < second) continue;  // A merge.
    (line[0] == '<' ? ours : theirs).push_back(line.substr(1, first - 1));
    if (line[0] == '<') subjects[ours.back()] = line.substr(second + 1);
  }
  const int cores_each = (usable_cores() - 1) / 2;
  auto listing = std::async(std::launch::async, [&] {
    return diff_commits(history, ours.empty() ? Strings() : theirs,
                        {"--name-only", "--format=%x01%H"}, cores_each);
  });
  CommitDiffs diffs = read_diffs(history, ours, cores_each);
  const UpstreamFiles files(history, upstream, diffs);
  Variables states;
  std::set<std::string> file_lists;
  for (const std::string& commit : ours) {
    states[commit] = files.classify(diffs[commit]);
    if (states[commit] != "already_upstream") file_lists.insert(diffs[commit].file_list());
  }
  const std::set<std::string> taken = fingerprints_upstream(history, listing.get(), file_lists);
  Json status = {{"behind", counts['>']},
                 {"ahead", counts['<']},
                 {"conflicts", merged.get().conflicts},
                 {"downstream_only", Json::array()},
                 {"already_upstream", Json::array()},
                 {"partly_upstream", Json::array()}};
  for (const std::string& commit : ours) {
    status[taken.contains(diffs[commit].fingerprint()) ? "already_upstream" : states[commit]]
        .push_back({{"commit", commit}, {"subject", subjects[commit]}});
  }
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
  Json status = AnswerCache(folder, true).get("status", {trunk, upstream, JAXSTACK_VERSION}, [&] {
    return compare_histories(fork.history(), trunk, upstream);
  });
  status["trunk"] = {{"name", options.trunk}, {"commit", trunk}};
  status["against"] = {{"name", source.empty() ? name : "upstream's " + fork.upstream_branch()},
                       {"commit", upstream}};
  return status;
}

}  // namespace jaxstack
