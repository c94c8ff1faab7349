#pragma once

#include <string>
#include <vector>

#include "patch/survey.h"
#include "sources/pin.h"
#include "workspace/workspace.h"

namespace jaxstack {

// As `patches status` prints it.
std::string_view name_of(PatchState state);

// The pin's patches: each `missing`, or else `skipped`, or `conflicting` if it cannot be read.
std::vector<ListedPatch> read_listed_patches(const Workspace& workspace, const SourceRecipe& source,
                                             Pin pin, const FileReader& read = {});

// The patches that the live pin of one source lists, held against a checkout of it. Bazel applies
// them to the pinned commit, but not to a checkout that overrides it.
class PatchSeries {
 public:
  PatchSeries(const Runner& runner, const Workspace& workspace, const SourceRecipe& source,
              fs::path checkout);

  // One for each source with a checkout and a pin; with names, for exactly those.
  static std::vector<PatchSeries> of(const Runner& runner, const Workspace& workspace,
                                     const Strings& names = {});

  const SourceRecipe& source() const { return *source_; }
  const fs::path& checkout() const { return checkout_; }
  const std::vector<ListedPatch>& patches() const { return patches_; }
  std::size_t fuzz() const { return fuzz_; }
  // Whether the pin has `patch_cmds` that the user has not passed over. They are never run here.
  bool lacks_commands() const { return lacks_commands_; }
  Strings names_in(PatchState state) const;

  // The files with the missing patches put in, or the applied ones taken out.
  FileTree with_missing() const { return survey_.with_missing(); }
  FileTree without_applied() const { return survey_.without_applied(source_->name); }
  // Makes the checkout's files so; on a failure, puts back those already written.
  void write(const FileTree& wanted) const;
  void undo_write(const FileTree& written) const;

  // The files that the patches and `more` touch, as a commit has them.
  FileTree files_at(const std::string& commit, const Strings& more = {}) const;
  // Which patches these files contain.
  std::vector<bool> present_in(FileTree tree) const;

 private:
  Strings paths() const;
  bool reuses_names(const FileTree& wanted) const;

  const Runner* runner_;
  const SourceRecipe* source_;
  fs::path checkout_;
  std::size_t fuzz_ = 0;
  bool lacks_commands_ = false;
  std::vector<ListedPatch> patches_;
  FileTree files_;
  PatchSurvey survey_;
};

// Finishes what a killed write has left in the sources' checkouts. The caller holds the workspace's
// lock.
void finish_patching(const Runner& runner, const Workspace& workspace);

// Writes every checkout, or none.
void write_all(const std::vector<PatchSeries>& all, const std::vector<FileTree>& wanted);

// Warns of each patch that a build from the checkout would lack.
void warn_of_absent_patches(const PatchSeries& series);
// The part of that which is about `patch_cmds`.
void warn_of_patch_commands(const PatchSeries& series);

}  // namespace jaxstack
