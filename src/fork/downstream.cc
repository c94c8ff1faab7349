#include "fork/downstream.h"

#include <set>
#include <unordered_set>

#include "host/memory.h"
#include "util/parallel.h"

namespace jaxstack {
namespace {

// A namesake's context may differ, but it may also make an edit at other places, or at fewer.
bool namesake_has(const FileDiff& theirs, const DownstreamCommit& ours, const HunkState& state,
                  const FileText& text) {
  const ComparedHunk& hunk = state.hunk;
  const auto is_same = [&](const ComparedHunk& other) { return hunk.same_edit(other); };
  const auto is_at_its_place = [&](const ComparedHunk& other) {
    if (!is_same(other)) return false;
    if (hunk.is_definition && other.is_definition && hunk.scope == other.scope &&
        hunk.regions == other.regions)
      return true;
    return state.presence != Presence::absent && !text.is_elsewhere(hunk, other.scope) &&
           (hunk.same_place(other) || !hunk.removed.empty());
  };
  return std::ranges::any_of(theirs.hunks, is_at_its_place) &&
         std::ranges::count_if(theirs.hunks, is_same) >=
             std::ranges::count_if(ours.hunks, [&](const HunkState& each) {
               return each.path == theirs.path && is_same(each.hunk);
             });
}

// Goes through upstream's commits oldest first, so that the last word on a hunk stands.
void apply_evidence(DownstreamCommit& ours, const std::string& commit, const CommitDiff& diff,
                    const UpstreamFiles& files) {
  for (HunkState& state : ours.hunks) {
    const FileDiff* file = find_by_path(diff.files, state.path);
    if (file == nullptr) continue;
    const ComparedHunk& hunk = state.hunk;
    bool takes =
        commit == ours.namesake && namesake_has(*file, ours, state, files.text_of(state.path));
    bool undoes = file->undoes_as_a_whole(hunk);
    for (const ComparedHunk& other : file->hunks) {
      takes = takes || (hunk.same_edit(other) && files.is_one_place(state.path, hunk, other));
      undoes |= other.undoes(hunk) && hunk.same_place(other);
    }
    if (takes) state.taken_by = commit;
    if (takes || (undoes && !state.taken_by.empty())) state.reverted_by = takes ? "" : commit;
  }
}

bool is_in_the_files(const DownstreamCommit& ours) {
  return std::all_of(ours.hunks.begin(), ours.hunks.end(),
                     [](const HunkState& state) { return state.presence == Presence::present; });
}

// A place that is as it was needs no search, unless the hunk was taken or its lines went elsewhere.
bool needs_a_search(const DownstreamCommit& ours) {
  return std::any_of(ours.hunks.begin(), ours.hunks.end(), [](const HunkState& state) {
    if (state.presence == Presence::absent) return state.has_added_lines || !state.taken_by.empty();
    return !state.is_upstream();
  });
}

std::string file_list(const ChangedFiles& changes) {
  std::string list;
  for (const ChangedFile& change : changes) (list += change.path) += '\0';
  return list;
}

Strings search_keys(const ChangedFiles& changes, Search search) {
  return search == Search::commits_of_the_same_files ? Strings{file_list(changes)}
                                                     : paths_of(changes);
}

std::string blobs_of(const ChangedFiles& changes, FileVersion ChangedFile::*side) {
  std::string blobs;
  for (const ChangedFile& change : changes) (blobs += (change.*side).blob) += ' ';
  return blobs;
}

class UpstreamComparison {
 public:
  UpstreamComparison(const Git& git, const std::vector<LoggedCommit>& ours,
                     const std::vector<LoggedCommit>& theirs, Search search)
      : git_(git), theirs_(theirs), search_(search) {
    for (const LoggedCommit& commit : ours) commits_.push_back({commit});
    Strings ids = ids_without_merges(ours);
    append(ids, ids_without_merges(theirs));
    changes_ = read_changed_files(git, ids);
  }

  std::vector<DownstreamCommit> with(const std::string& upstream) {
    const Namesakes namesakes(theirs_, changes_);
    for (DownstreamCommit& ours : commits_) {
      const ChangedFiles& own = changes_[ours.commit.id];
      if (!own.empty()) ours.namesake = namesakes.find(ours.commit, own);
    }
    const UpstreamFiles files = hold_against_files(upstream);
    // Most duplicates are explained by their namesake.
    Strings unexplained;
    for (const DownstreamCommit& commit : commits_) {
      if (!commit.namesake.empty() && !is_in_the_files(commit))
        unexplained.push_back(commit.namesake);
    }
    read_evidence(unexplained);
    for (DownstreamCommit& commit : commits_) {
      if (evidence_.contains(commit.namesake))
        apply_evidence(commit, commit.namesake, evidence_.at(commit.namesake), files);
    }
    search_history(files);
    doubt_deletions(upstream);
    return std::move(commits_);
  }

 private:
  // A commit need not be read if its namesake has the same blobs, and nothing looks like a revert.
  Strings commits_to_read() {
    std::unordered_set<std::string> twinned_lists;
    for (const DownstreamCommit& ours : commits_) {
      if (!ours.namesake.empty()) twinned_lists.insert(file_list(changes_[ours.commit.id]));
    }
    std::unordered_set<std::string> reverted_lists;
    std::unordered_set<std::string> undone;
    for (const LoggedCommit& commit : theirs_) {
      const ChangedFiles& changes = changes_[commit.id];
      const std::string list = file_list(changes);
      if (!twinned_lists.contains(list)) continue;
      const std::string subject = lower(commit.subject);
      if (contains(subject, "revert") || contains(subject, "roll")) reverted_lists.insert(list);
      undone.insert(blobs_of(changes, &ChangedFile::after) +
                    blobs_of(changes, &ChangedFile::before));
    }
    Strings ids;
    for (const DownstreamCommit& ours : commits_) {
      const ChangedFiles& own = changes_[ours.commit.id];
      const bool is_known = search_ == Search::commits_of_the_same_files &&
                            !ours.namesake.empty() && own == changes_[ours.namesake] &&
                            !reverted_lists.contains(file_list(own)) &&
                            !undone.contains(blobs_of(own, &ChangedFile::before) +
                                             blobs_of(own, &ChangedFile::after));
      if (!is_known && !ours.commit.is_merge()) ids.push_back(ours.commit.id);
    }
    return ids;
  }

  void read_evidence(Strings ids) {
    std::erase_if(ids, [&](const std::string& id) { return evidence_.contains(id); });
    evidence_.merge(read_commit_diffs(git_, ids, changes_, [&](const ChangedFile& change) {
      return paths_.contains(change.path);
    }));
  }

  UpstreamFiles hold_against_files(const std::string& upstream) {
    const Strings ids = commits_to_read();
    for (const std::string& id : ids) {
      for (const ChangedFile& change : changes_[id]) paths_.insert(change.path);
    }
    auto reading =
        std::async(std::launch::async, [&] { return UpstreamFiles(git_, upstream, paths_); });
    CommitDiffs diffs = read_commit_diffs(git_, ids, changes_);
    UpstreamFiles files = reading.get();
    in_parallel(
        commits_.size(), static_cast<std::size_t>(usable_cores()), [&](std::size_t i, std::size_t) {
          const auto diff = diffs.find(commits_[i].commit.id);
          if (diff == diffs.end()) return;
          for (FileDiff& file : diff->second.files) {
            for (ComparedHunk& hunk : file.hunks) {
              const Presence presence = files.presence_of(file, hunk);
              const bool has_lines =
                  presence == Presence::present || files.text_of(file.path).has(hunk, hunk.added);
              commits_[i].hunks.push_back({file.path, std::move(hunk), presence, has_lines});
            }
          }
        });
    doubt_look_alikes(files);
    return files;
  }

  // A hunk may make its place like another, which is then all that upstream has.
  void doubt_look_alikes(const UpstreamFiles& files) {
    std::vector<std::vector<HunkState*>> groups;
    Strings blobs;
    for (DownstreamCommit& ours : commits_) {
      if (search_ == Search::commits_of_the_same_files && !ours.namesake.empty()) continue;
      for (HunkState& state : ours.hunks) {
        if (state.presence != Presence::present || state.hunk.after.empty()) continue;
        const std::string& blob = find_by_path(changes_[ours.commit.id], state.path)->after.blob;
        if (blobs.empty() || blobs.back() != blob) {
          blobs.push_back(blob);
          groups.emplace_back();
        }
        groups.back().push_back(&state);
      }
    }
    auto group = groups.begin();
    git_.read_blobs(blobs, [&](const std::string& content) {
      const FileText ours(group->front()->path, content);
      for (HunkState* state : *group++) {
        const ComparedHunk& hunk = state->hunk;
        const int places = ours.count(hunk, hunk.after);
        if (places > 1 && files.text_of(state->path).count(hunk, hunk.after) < places)
          state->presence = Presence::unknown;
      }
    });
  }

  // A file that upstream has renamed is gone from its path, and lives on.
  void doubt_deletions(const std::string& upstream) {
    std::vector<HunkState*> deletions;
    for (DownstreamCommit& ours : commits_) {
      const auto is_new = [](const ChangedFile& change) { return change.before.blob.empty(); };
      // The commit may make that rename itself.
      if (std::ranges::any_of(changes_[ours.commit.id], is_new)) continue;
      for (HunkState& state : ours.hunks) {
        if (state.hunk.deletes_file() && state.is_upstream()) deletions.push_back(&state);
      }
    }
    if (deletions.empty()) return;
    const std::string base = git_.merge_base(commits_.front().commit.id, upstream);
    if (base.empty()) return;
    Strings renamed;
    for (const auto& [before, after] : git_.renames(base, upstream))
      append(renamed, {before, after});
    for (HunkState* state : deletions) {
      if (!contains(renamed, state->path)) continue;
      state->presence = Presence::absent;
      state->taken_by.clear();
    }
  }

  void search_history(const UpstreamFiles& files) {
    // By search key, or by namesake.
    std::unordered_map<std::string, std::vector<DownstreamCommit*>> open;
    for (DownstreamCommit& commit : commits_) {
      if (search_ == Search::commits_of_the_same_files && !needs_a_search(commit)) continue;
      for (const std::string& key : search_keys(changes_[commit.commit.id], search_))
        open[key].push_back(&commit);
      if (!commit.namesake.empty()) open[commit.namesake].push_back(&commit);
      for (HunkState& state : commit.hunks) state.taken_by.clear();
    }
    Strings candidates;
    std::map<std::string, std::set<DownstreamCommit*>> concerned;
    for (const std::string& id : ids_without_merges(theirs_)) {
      Strings keys = search_keys(changes_[id], search_);
      keys.push_back(id);
      for (const std::string& key : keys) {
        if (open.contains(key)) concerned[id].insert(open.at(key).begin(), open.at(key).end());
      }
      if (concerned.contains(id)) candidates.push_back(id);
    }
    read_evidence(candidates);
    for (auto id = candidates.rbegin(); id != candidates.rend(); ++id) {
      for (DownstreamCommit* commit : concerned.at(*id))
        apply_evidence(*commit, *id, evidence_[*id], files);
    }
  }

  const Git& git_;
  const std::vector<LoggedCommit>& theirs_;
  Search search_;
  std::vector<DownstreamCommit> commits_;
  ChangesByCommit changes_;
  std::set<std::string> paths_;  // Those of our commits that are read.
  CommitDiffs evidence_;
};

}  // namespace

Standing DownstreamCommit::standing() const {
  const auto found = static_cast<std::size_t>(
      std::count_if(hunks.begin(), hunks.end(), std::mem_fn(&HunkState::is_upstream)));
  if (found == hunks.size()) return Standing::already_upstream;
  const bool is_reverted = std::all_of(hunks.begin(), hunks.end(), [](const HunkState& state) {
    return !state.reverted_by.empty();
  });
  const bool has_likeness = std::any_of(hunks.begin(), hunks.end(), [](const HunkState& state) {
    return state.presence == Presence::likely;
  });
  // A namesake without these hunks is a version that changed in review.
  return found > 0 || has_likeness || (!namesake.empty() && !is_reverted)
             ? Standing::partly_upstream
             : Standing::downstream_only;
}

std::string DownstreamCommit::upstream_commit() const {
  if (!namesake.empty()) return namesake;
  for (const HunkState& state : hunks) {
    if (!state.taken_by.empty()) return state.taken_by;
  }
  return "";
}

std::vector<DownstreamCommit> compare_with_upstream(const Git& git,
                                                    const std::vector<LoggedCommit>& ours,
                                                    const std::vector<LoggedCommit>& theirs,
                                                    const std::string& upstream, Search search) {
  if (ours.empty()) return {};
  return UpstreamComparison(git, ours, theirs, search).with(upstream);
}

}  // namespace jaxstack
