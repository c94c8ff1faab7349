#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "patch/apply.h"
#include "util/file.h"

namespace jaxstack {

// How a patch stands in a checkout; docs/patches.md describes each.
enum class PatchState : std::uint8_t { applied, in_history, missing, conflicting, skipped };

// One file's share of a patch.
struct PatchPart {
  Patch patch;
  bool in_history = false;
  bool present = false;
};

// A patch of a series, and what is known of it.
struct ListedPatch {
  std::string name;  // Of its file.
  Patch patch = {};
  fs::path file = {};
  PatchState state = PatchState::missing;
  std::string conflict = {};  // Where it does not apply, or why it cannot be read.
  bool is_partial = false;    // It is missing, but some files have it.
  std::vector<PatchPart> parts = {};
};

// Whether the files contain the patch. If so, it is taken out of them.
bool take_out_patch(const Patch& patch, FileTree& tree, std::size_t fuzz,
                    const Committed* committed = nullptr);

// How a series of patches stands in some files. Each file is judged by itself, so whatever a killed
// `apply` or `revert` has left, either one can go on from there.
class PatchSurvey {
 public:
  PatchSurvey() = default;
  // Judges the entries that are `missing`. `committed` is the same files as their commit has them.
  PatchSurvey(std::vector<ListedPatch> entries, FileTree files, std::optional<FileTree> committed,
              std::size_t fuzz);

  const std::vector<ListedPatch>& entries() const { return entries_; }
  // The files with the missing patches put in.
  const FileTree& with_missing() const { return with_missing_; }
  // The files with the applied and partial patches taken out. Throws if one cannot be.
  FileTree without_applied(const std::string& source) const;

 private:
  void find_in_history(FileTree committed);
  std::vector<FileTree> find_in_files(FileTree tree);
  void drop_renamed_copies();
  void judge(ListedPatch& entry);
  bool take_out(const PatchPart& part, FileTree& tree) const;

  std::vector<ListedPatch> entries_;
  FileTree files_;
  std::optional<FileTree> committed_;
  std::size_t fuzz_ = 0;
  FileTree with_missing_;
};

}  // namespace jaxstack
