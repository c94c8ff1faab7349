#include "fork/change_start.h"

#include <set>

#include "fork/commit_diff.h"
#include "fork/replay.h"

namespace jaxstack {
namespace {

// Where the trunk has been. A rebase leaves no trace in git's history, so these come from
// elsewhere.
struct EarlierTrunks {
  Strings tips;
  // Whether GitHub has listed every forced push.
  bool is_complete = false;
  // The commits that the trunk had then, but that cannot be fetched any more.
  Strings lost = {};
};

std::string tracking_ref(const Fork& fork, const std::string& branch) {
  return fmt::format("refs/remotes/{}/{}", fork.options().remote, branch);
}

Strings reflog_of(const Git& git, const std::string& ref, const std::string& format) {
  return split(
      git.query({"reflog", "show", "--no-show-signature", "--format=" + format, ref, "--"}).out,
      "\n");
}

void add_from_github(const Fork& fork, const std::string& branch, EarlierTrunks& trunks) {
  constexpr std::size_t kPage = 100;
  const Json pushes = fork.github().get_if_served(
      fmt::format("activity?activity_type=force_push&per_page={}&ref={}", kPage,
                  percent_encode("refs/heads/" + branch)));
  trunks.is_complete = trunks.is_complete && pushes.is_array() && pushes.size() < kPage;
  for (const Json& push : pushes) {
    const std::string before = push.value("before", "");
    (fork.fetch_commit(before) ? trunks.tips : trunks.lost).push_back(before);
  }
}

// From this clone's reflogs, and from GitHub if it may be asked.
EarlierTrunks read_earlier_trunks(const Fork& fork, const Variables& tips) {
  const Git& git = fork.git();
  EarlierTrunks trunks = {{}, fork.options().uses_github};
  for (const auto& [branch, tip] : tips) {
    trunks.tips.push_back(tip);
    for (const std::string& ref : {tracking_ref(fork, branch), Fork::private_ref(branch)}) {
      const Strings logged = reflog_of(git, ref, "%H");
      append(trunks.tips, logged);
      // One past the oldest entry is what that entry replaced.
      append(trunks.tips,
             {git.resolve(ref), git.resolve(fmt::format("{}@{{{}}}", ref, logged.size()))});
    }
    if (fork.options().uses_github) add_from_github(fork, branch, trunks);
  }
  std::erase(trunks.tips, "");
  trunks.is_complete = trunks.is_complete && trunks.lost.empty();
  return trunks;
}

// Whether this clone had the commit on that branch while it saw the trunk that it was made on: it
// was made here, or came with the clone.
bool clone_saw_it_start(const Fork& fork, const std::string& branch, const std::string& commit) {
  const Git& git = fork.git();
  bool has_it = false;
  for (const std::string& ref : {"refs/heads/" + branch, tracking_ref(fork, branch)}) {
    for (const std::string& action : reflog_of(git, ref, "%gs")) {
      if (matches_any({"fetch*", "pull*", "*FETCH_HEAD*"}, action)) return false;
    }
    has_it = has_it || git.is_ancestor(commit, ref);
  }
  return has_it;
}

using Commits = std::vector<LoggedCommit>;

// Oldest first.
Commits commits_beyond(const Git& git, const Strings& heads, const Strings& bases,
                       const char* merges = "--no-merges") {
  Strings range = {"--topo-order", "--reverse", merges};
  append(range, heads);
  for (const std::string& base : bases) range.push_back("^" + base);
  return git.log(range);
}

// Whether one of its merges joins two lines that the bases both lack.
bool has_two_lines(const Git& git, const std::string& head, const Strings& bases) {
  const Commits commits = commits_beyond(git, {head}, bases, "--no-max-parents");
  std::set<std::string> ids;
  for (const LoggedCommit& commit : commits) ids.insert(commit.id);
  return std::any_of(commits.begin(), commits.end(), [&](const LoggedCommit& commit) {
    return std::count_if(commit.parents.begin(), commit.parents.end(),
                         [&](const std::string& parent) { return ids.contains(parent); }) > 1;
  });
}

// What a trunk has done since a branch left it, to know the branch's commits in another form.
class TrunkChanges {
 public:
  // `changes` are those of the trunk's commits and of the branch's.
  TrunkChanges(const Git& git, const Commits& commits, const ChangesByCommit& changes)
      : git_(git), changes_(changes), namesakes_(commits, changes) {
    for (const auto& [id, diff] : read_commit_diffs(git, ids_without_merges(commits), changes)) {
      if (!diff.files.empty()) fingerprints_.insert(diff.fingerprint());
      for (const std::string& line : changed_lines(diff)) lines_.insert(line);
    }
  }

  bool has_commit_of(const CommitDiff& diff) const {
    return fingerprints_.contains(diff.fingerprint());
  }

  // Whether a commit of the trunk is this one, rebased, or has at least half of its lines.
  bool resembles(const LoggedCommit& commit, const CommitDiff& diff) const {
    if (has_namesake(commit) || has_commit_of(diff)) return true;
    const Strings own = changed_lines(diff);
    const auto shared = std::count_if(
        own.begin(), own.end(), [&](const std::string& line) { return lines_.contains(line); });
    return shared > 0 && 2 * shared >= std::ssize(own);
  }

  // The lengths of the runs, from the first commit on, each of which is one commit of the trunk.
  std::vector<std::size_t> runs_of(const Commits& commits, CommitDiffs& diffs) const {
    std::vector<std::size_t> runs;
    for (std::size_t start = 0; start < commits.size(); start += runs.back()) {
      const std::size_t length = run_from(commits, start, diffs[commits[start].id]);
      if (length == 0) break;
      runs.push_back(length);
    }
    return runs;
  }

 private:
  static Strings changed_lines(const CommitDiff& diff) {
    Strings lines;
    for (const FileDiff& file : diff.files) {
      for (const ComparedHunk& hunk : file.hunks) {
        for (const auto& [sign, text] : {std::pair('-', &hunk.removed), {'+', &hunk.added}}) {
          for (const std::string& line : split(*text, "\n")) {
            if (is_telling_line(line)) lines.push_back(file.path + '\n' + sign + line);
          }
        }
      }
    }
    return lines;
  }

  bool has_namesake(const LoggedCommit& commit) const {
    return !namesakes_.find(commit, changes_.at(commit.id)).empty();
  }

  std::size_t run_from(const Commits& commits, std::size_t start, const CommitDiff& first) const {
    if (has_commit_of(first)) return 1;
    constexpr std::size_t kLongestSquash = 200;
    const std::size_t end =
        commits[start].parents.empty() ? start : std::min(commits.size(), start + kLongestSquash);
    Strings pairs;
    for (std::size_t i = start + 1; i < end; ++i)
      pairs.push_back(commits[i].id + " " + commits[start].parents[0]);
    CommitDiffs sums = read_commit_diffs(git_, pairs);
    for (std::size_t i = start + 1; i < end; ++i) {
      if (has_commit_of(sums[commits[i].id])) return i - start + 1;
    }
    return has_namesake(commits[start]) ? 1 : 0;
  }

  const Git& git_;
  const ChangesByCommit& changes_;
  Namesakes namesakes_;
  std::set<std::string> fingerprints_, lines_;
};

// How some commits of a branch show in a trunk, at any of its tips.
struct Overlap {
  std::vector<bool> resembles;
  std::vector<std::size_t> runs;
  std::size_t in_runs = 0;
  bool has_whole = false;  // Whether one of its commits makes the change `whole`.

  Overlap(const Git& git, const Commits& commits, const Strings& tips, const std::string& mirror,
          const CommitDiff& whole = {}) {
    Strings bases = commits[0].parents;
    bases.push_back(mirror);
    Commits of_trunk = commits_beyond(git, tips, bases);
    Strings ids = ids_without_merges(of_trunk);
    append(ids, ids_without_merges(commits));
    const ChangesByCommit files = read_changed_files(git, ids);
    std::set<std::string> paths;
    for (const LoggedCommit& commit : commits) {
      for (const ChangedFile& file : files.at(commit.id)) paths.insert(file.path);
    }
    // Each rebase has made another copy of the trunk, and few of its commits matter.
    std::erase_if(of_trunk, [&](const LoggedCommit& commit) {
      const ChangedFiles& own = files.at(commit.id);
      return !own.empty() && std::none_of(own.begin(), own.end(), [&](const ChangedFile& file) {
        return paths.contains(file.path);
      });
    });
    const TrunkChanges changes(git, of_trunk, files);
    has_whole = changes.has_commit_of(whole);
    CommitDiffs diffs = read_commit_diffs(git, ids_without_merges(commits), files);
    for (const LoggedCommit& commit : commits)
      resembles.push_back(changes.resembles(commit, diffs[commit.id]));
    runs = changes.runs_of(commits, diffs);
    for (const std::size_t length : runs) in_runs += length;
    std::fill_n(resembles.begin(), in_runs, true);
  }

  std::size_t count() const {
    return static_cast<std::size_t>(std::count(resembles.begin(), resembles.end(), true));
  }
};

class StartFinder {
 public:
  StartFinder(const Fork& fork, const BranchOnTrunk& branch)
      : fork_(fork),
        git_(fork.git()),
        branch_(branch),
        earlier_(read_earlier_trunks(fork, branch.trunk_tips)) {}

  ChangeStart find() {
    start_.bases = {branch_.trunk, branch_.mirror};
    own_ = commits_beyond(git_, {branch_.head}, start_.bases);
    if (own_.empty()) return start_;
    Strings tips = rewritten_trunks();
    append(start_.bases, tips);
    tips.push_back(branch_.trunk);
    const Commits rest = commits_beyond(git_, {branch_.head}, start_.bases);
    if (rest.empty()) return refuse("The trunk has had every commit of this branch.");
    const Strings kept = ids_without_merges(rest);
    for (const LoggedCommit& commit : std::exchange(own_, rest)) {
      if (!contains(kept, commit.id)) leave_out(commit, "had");
    }
    const bool was_rewritten = !start_.notes.empty() || !earlier_.lost.empty();
    if (was_rewritten && !is_start_proved()) return refuse(kRewritten);
    if (has_two_lines(git_, branch_.head, start_.bases)) return of_two_lines(tips, was_rewritten);
    const Overlap now(git_, own_, tips, branch_.mirror);
    return now.resembles.back() ? after_a_merge(now) : without(now);
  }

 private:
  static constexpr const char* kRewritten =
      "The trunk was rebased or squashed under this branch, and nothing shows which of its commits "
      "the trunk had.";

  std::set<std::string> known_tips() const {
    std::set<std::string> tips(earlier_.tips.begin(), earlier_.tips.end());
    if (!branch_.pull_base.empty()) tips.insert(branch_.pull_base);
    return tips;
  }

  // The earlier tips that the trunk no longer has.
  Strings rewritten_trunks() const {
    const std::set<std::string> tips = known_tips();
    Strings range = {tips.begin(), tips.end()};
    range.push_back("^" + branch_.trunk);
    Strings rewritten;
    for (const std::string& tip :
         split(git_.output({"rev-list", "--stdin"}, join(range, "\n") + "\n"), "\n")) {
      if (!tips.contains(tip)) continue;
      // What a merge of this very branch brought is the branch's own.
      const std::string before = trunk_before(git_, tip, branch_.head);
      if (!before.empty() || branch_.pull_base.empty())
        rewritten.push_back(before.empty() ? tip : before);
    }
    return rewritten;
  }

  // Whether the trunk was seen, while the branch existed, with the commit that `own_` starts from
  // and with nothing of `own_`.
  bool has_witness() const {
    const std::string start = first_parent();
    const bool saw_it = clone_saw_it_start(fork_, branch_.name, own_[0].id);
    std::map<long, std::string> by_distance;
    for (const std::string& tip : known_tips()) {
      if (!git_.is_ancestor(start, tip)) continue;
      // From the very commit, the trunk may have gone on along the branch after it was seen.
      const bool is_beside = tip != start && !git_.is_ancestor(start, branch_.trunk);
      if (tip == branch_.pull_base) {
        by_distance[-1] = tip;
      } else if (saw_it || is_beside) {
        by_distance[std::stol(git_.line({"rev-list", "--count", tip, "^" + start}))] = tip;
      }
    }
    // Later ones have all that the nearest has.
    while (by_distance.size() > 2) by_distance.erase(std::prev(by_distance.end()));
    return std::any_of(by_distance.begin(), by_distance.end(), [&](const auto& entry) {
      return Overlap(git_, own_, {entry.second}, branch_.mirror).count() == 0;
    });
  }

  // Whether the trunk never had a commit of `own_` that it has since dropped.
  bool is_start_proved() const { return earlier_.is_complete || has_witness(); }

  // The branch goes on after what the trunk has, as one does that is stacked on another.
  ChangeStart without(const Overlap& overlap) {
    if (overlap.count() == 0) return start_;
    if (!is_start_proved()) return refuse(kRewritten);
    if (overlap.count() > overlap.in_runs || overlap.in_runs == own_.size())
      return refuse("The trunk has changes that are much like some commits of this branch.");
    const std::string& last = own_[overlap.in_runs - 1].id;
    for (std::size_t i = 0; i < overlap.in_runs; ++i) {
      if (!git_.is_ancestor(own_[i].id, last)) return refuse(kRewritten);
      leave_out(own_[i], "has");
    }
    start_.bases.push_back(last);
    return start_;
  }

  // Either line may be the trunk as nobody saw it, or a branch that the trunk has since taken.
  ChangeStart of_two_lines(const Strings& tips, bool was_rewritten) const {
    if (was_rewritten && !earlier_.is_complete) return refuse(kRewritten);
    CommitDiff whole;
    if (branch_.is_merged && !was_rewritten) {
      const std::string base = git_.line({"merge-base", branch_.head, branch_.trunk});
      whole = read_commit_diffs(git_, {branch_.head + " " + base})[branch_.head];
    }
    const Overlap now(git_, own_, tips, branch_.mirror, whole);
    if (now.count() == 0 || now.has_whole) return start_;
    return refuse("This branch has merged in commits that the trunk has in another form.");
  }

  // The trunk has taken the branch by a squash or a rebase, so it has every commit in some form.
  ChangeStart after_a_merge(const Overlap& now) {
    if (!branch_.pull_base.empty()) {
      const Overlap before(git_, own_, {branch_.pull_base}, branch_.mirror);
      if (before.count() > 0) return without(before);
      if (now.runs.empty() && branch_.is_merged) return start_;
    }
    const bool is_squashed = now.runs == std::vector{own_.size()};
    const bool is_rebased = now.runs.size() == own_.size();
    // A rebase onto a later upstream leaves none of the trunk's own commits in the branch.
    const bool starts_on_the_trunk = !git_.is_ancestor(first_parent(), branch_.mirror);
    if ((is_squashed && starts_on_the_trunk) || ((is_squashed || is_rebased) && has_witness()))
      return start_;
    return refuse(
        "The trunk has the commits of this branch, and nothing shows which came with it.");
  }

  std::string first_parent() const {
    return own_[0].parents.empty() ? branch_.mirror : own_[0].parents[0];
  }

  void leave_out(const LoggedCommit& commit, const char* verb) {
    start_.notes.push_back(fmt::format("Left out, as the trunk {} it: {}", verb, commit.summary()));
  }

  ChangeStart refuse(const std::string& problem) const {
    ChangeStart refusal = {{}, {}, problem + " Its commits, oldest first:"};
    for (const LoggedCommit& commit : own_) refusal.evidence.push_back(commit.summary());
    return refusal;
  }

  const Fork& fork_;
  const Git& git_;
  const BranchOnTrunk& branch_;
  EarlierTrunks earlier_;
  ChangeStart start_;
  Commits own_;
};

}  // namespace

ChangeStart find_change_start(const Fork& fork, const BranchOnTrunk& branch) {
  return StartFinder(fork, branch).find();
}

}  // namespace jaxstack
