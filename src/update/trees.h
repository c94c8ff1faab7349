#pragma once

#include <string>

#include "patch/apply.h"
#include "tools/history.h"
#include "util/scratch.h"

namespace jaxstack {

// A submodule's commit before and after, by its path; "" where the path is no submodule.
using SubmoduleChanges = std::map<std::string, std::pair<std::string, std::string>>;

// Makes git trees for a checkout in an index of its own, and changes nothing that the user sees.
class Trees {
 public:
  Trees(const Runner& runner, const fs::path& checkout)
      : history_(runner, checkout), checkout_(checkout) {}

  const History& history() const { return history_; }
  // The paths whose entries differ, but for submodules.
  Strings differences(const std::string& before, const std::string& after) const;
  SubmoduleChanges submodule_changes(const std::string& before, const std::string& after) const;
  // The paths that `after` has, among those differences.
  Strings written_paths(const std::string& before, const std::string& after) const;

  // The trees of both commits without the submodules in which they differ, so that only files do.
  std::pair<std::string, std::string> file_trees(const std::string& before,
                                                 const std::string& after) const;
  // The tree with these paths as they are on disk.
  std::string with_disk(const std::string& tree, const Strings& paths) const;
  // The tree with the change from `before` to `after`.
  std::string with_change(const std::string& tree, const FileTree& before,
                          const FileTree& after) const;
  // Writes these files of the tree below `folder`, as a checkout would.
  void check_out(const std::string& tree, const Strings& paths, const fs::path& folder) const;

  // Writes to `copy` the user's index, moved between two commits with what is staged. Throws if
  // something is staged that the move changes.
  void move_index(const std::string& from, const std::string& to, const fs::path& copy) const;

 private:
  std::string run(const Strings& arguments, const Strings& records = {}) const;

  History history_;
  fs::path checkout_;
  ScratchFolder scratch_;
};

}  // namespace jaxstack
