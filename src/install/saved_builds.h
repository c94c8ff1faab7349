#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "install/inspection.h"
#include "install/object_store.h"
#include "tools/python.h"

namespace jaxstack {

struct SavedWheel {
  Receipt receipt;
  // By path from site-packages, with RECORD and the installer's notes.
  std::map<std::string, SavedFile> files;
};

// The wheels that were installed at one time.
struct SavedBuild {
  std::string name;
  std::string saved_at;
  std::string python;
  std::map<std::string, SavedWheel> wheels;

  std::uint64_t size() const;
  // A line for each of its published wheels and hot libraries.
  Strings describe_hot() const;
  // The same for builds with the same files.
  std::string digest() const;
};

// Keeps builds in .jaxstack/saved, and each distinct file once. Those without a name of the user's
// are `previous`, `previous-2` and so on. Whoever changes it holds the workspace's lock.
class BuildStore {
 public:
  explicit BuildStore(const Workspace& workspace)
      : workspace_(workspace), folder_(workspace.state() / "saved") {}

  // The named ones, then the others from the newest.
  Strings names() const;
  SavedBuild load(const std::string& name) const;
  ObjectStore objects() const { return ObjectStore(folder_); }
  fs::path view(const SavedBuild& build) const { return folder_ / "views" / build.digest(); }
  Error damaged(const SavedBuild& build, const std::string& path) const;

  // Throws unless every wheel with a receipt is as that says. Needs the environment's lock.
  SavedBuild save(const Runner& runner, const Python& python, const std::string& name,
                  bool replace) const;
  // Before the environment changes: keeps the wheels that are intact as `previous`. That gives
  // their large files new signatures, which their receipts get in memory.
  void keep_previous(const Python& python, std::vector<InspectedWheel>& wheels) const;
  void remove(const Runner& runner, const std::string& name) const;
  // Drops the oldest unnamed builds past the limit, and the files that no build has.
  void prune() const;
  // Holds `prune` off, for a reader that cannot wait an hour for the workspace's lock.
  FileLock hold() const;

 private:
  std::vector<fs::path> unnamed() const;
  void evict(const SavedBuild& build, const std::set<std::string>& wanted) const;
  fs::path entry_of(const std::string& name) const;
  SavedWheel store_wheel(const Python& python, Receipt& receipt, bool is_named) const;

  const Workspace& workspace_;
  fs::path folder_;
};

}  // namespace jaxstack
