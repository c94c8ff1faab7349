#include "patch/survey.h"

#include <algorithm>
#include <utility>

#include "util/error.h"

namespace jaxstack {
namespace {

// The changes to one file, under any of its names, make one part.
std::vector<PatchPart> split_by_file(const Patch& patch) {
  std::vector<PatchPart> parts;
  for (const FilePatch& file : patch.files) {
    const auto same = std::find_if(parts.rbegin(), parts.rend(), [&](const auto& part) {
      const Strings paths = part.patch.paths();
      return contains(paths, file.old_path) || contains(paths, file.new_path);
    });
    (same == parts.rend() ? parts.emplace_back() : *same).patch.files.push_back(file);
  }
  return parts;
}

}  // namespace

bool take_out_patch(const Patch& patch, FileTree& tree, std::size_t fuzz,
                    const Committed* committed) {
  if (patch.files.empty()) return false;
  const Strings paths = patch.paths();
  FileTree own;
  for (const std::string& path : paths) {
    if (tree.contains(path)) own[path] = tree.at(path);
  }
  Application undone = revert_patch(patch, own, fuzz, committed);
  if (!undone.tree) return false;
  // Some patches fit both ways, such as one that appends to a file.
  const Application done = apply_patch(patch, std::move(own), fuzz);
  if (done.tree && !undone.strain.no_worse_than(done.strain)) return false;
  for (const std::string& path : paths) tree.erase(path);
  tree.merge(*undone.tree);
  return true;
}

PatchSurvey::PatchSurvey(std::vector<ListedPatch> entries, FileTree files,
                         std::optional<FileTree> committed, std::size_t fuzz)
    : entries_(std::move(entries)),
      files_(std::move(files)),
      committed_(std::move(committed)),
      fuzz_(fuzz) {
  for (ListedPatch& entry : entries_) entry.parts = split_by_file(entry.patch);
  if (committed_) find_in_history(*committed_);
  drop_renamed_copies();
  find_in_files(files_);
  with_missing_ = files_;
  for (ListedPatch& entry : entries_) judge(entry);
}

bool PatchSurvey::take_out(const PatchPart& part, FileTree& tree) const {
  if (!committed_) return take_out_patch(part.patch, tree, fuzz_);
  const Committed committed = {*committed_, part.in_history};
  return take_out_patch(part.patch, tree, fuzz_, &committed);
}

// From the last, here and below, since a patch may change lines that an earlier one added.
void PatchSurvey::find_in_history(FileTree committed) {
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    const bool is_whole = take_out_patch(entry->patch, committed, fuzz_);
    if (!is_whole && apply_patch(entry->patch, committed, fuzz_).tree) continue;
    for (auto part = entry->parts.rbegin(); part != entry->parts.rend(); ++part)
      part->in_history = is_whole || take_out_patch(part->patch, committed, fuzz_);
  }
}

// Returns the files as they are before each patch.
std::vector<FileTree> PatchSurvey::find_in_files(FileTree tree) {
  std::vector<FileTree> stages;
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    for (auto part = entry->parts.rbegin(); part != entry->parts.rend(); ++part)
      part->present = take_out(*part, tree);
    stages.push_back(tree);
  }
  return stages;
}

// A rename that was cut short leaves both names. The old one counts as gone if reverting would
// bring back exactly what it holds.
void PatchSurvey::drop_renamed_copies() {
  for (ListedPatch& entry : entries_) {
    for (const FilePatch& file : entry.patch.files) {
      if (!file.renames || !files_.contains(file.old_path)) continue;
      FileTree without = files_;
      without.erase(file.old_path);
      for (const FileTree& stage : find_in_files(without)) {
        const auto restored = stage.find(file.old_path);
        if (restored == stage.end() || restored->second != files_.at(file.old_path)) continue;
        files_.erase(file.old_path);
        entry.is_partial = true;
        break;
      }
    }
  }
}

void PatchSurvey::judge(ListedPatch& entry) {
  if (entry.state != PatchState::missing) return;
  Patch absent;
  bool is_begun = entry.is_partial;  // Some of it is there, uncommitted.
  for (const PatchPart& part : entry.parts) {
    is_begun = is_begun || (part.present && !part.in_history);
    if (!part.present)
      absent.files.insert(absent.files.end(), part.patch.files.begin(), part.patch.files.end());
  }
  if (absent.files.empty() && !entry.is_partial) {
    entry.state = is_begun ? PatchState::applied : PatchState::in_history;
    return;
  }
  // Of a patch that is partly in the commit, nobody knows whether the rest is still right.
  Application next = apply_patch(is_begun ? absent : entry.patch, with_missing_, fuzz_);
  entry.state = next.tree ? PatchState::missing : PatchState::conflicting;
  entry.conflict = next.conflict;
  entry.is_partial = is_begun && next.tree;
  if (next.tree) with_missing_ = std::move(*next.tree);
}

FileTree PatchSurvey::without_applied(const std::string& source) const {
  FileTree tree = files_;
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    if (entry->state != PatchState::applied && !entry->is_partial) continue;
    for (auto part = entry->parts.rbegin(); part != entry->parts.rend(); ++part) {
      if (!part->present || take_out(*part, tree)) continue;
      throw Error(fmt::format("{} cannot be taken out of {}: {}", entry->name, source,
                              join(part->patch.paths(), ", ")),
                  "a later change builds on it; nothing was changed");
    }
  }
  return tree;
}

}  // namespace jaxstack
