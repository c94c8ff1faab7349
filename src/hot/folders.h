#pragma once

#include <string>

#include "workspace/workspace.h"

namespace jaxstack {

// Where the hot path keeps things. All of it can be made again.
class HotFolders {
 public:
  explicit HotFolders(const Workspace& workspace);

  // Background work marks this one as in use.
  const fs::path& root() const { return root_; }
  fs::path wheel(const std::string& name) const { return root_ / "wheels" / name; }
  fs::path objects() const { return root_ / "objects"; }
  fs::path headers() const { return root_ / "headers"; }
  fs::path specimens() const { return root_ / "specimens"; }
  // In the environment, so that a library can be renamed into its place.
  fs::path library(const fs::path& built) const;

  // Removes what a killed refresh has left, and the objects and libraries used longest ago.
  // The caller holds the workspace's lock.
  void prune() const;
  // Waits for background work, removes everything, and returns how many bytes that was.
  std::uint64_t remove(const Runner& runner) const;

 private:
  fs::path root_;
  fs::path libraries_;
};

}  // namespace jaxstack
