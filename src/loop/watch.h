#pragma once

#include "workspace/workspace.h"

namespace jaxstack {

// The first argument with which a watch starts jaxstack for each run. A time follows it.
inline constexpr const char* kWatchedFlag = "--internal-watched";

// How this process was started, so that a watch can start it again.
struct Restart {
  Strings arguments = {};
  fs::path folder = {};
  std::int64_t saved_at = -1;  // For a run of a watch: when the last file was saved, if any was.

  // Takes a watch's own arguments off the line.
  static Restart of(Strings arguments);
  bool is_watched() const { return saved_at >= 0; }
  // The compile starts at once, but the user's command only when no further save has followed.
  void wait_for_quiet() const;
};

// Runs jaxstack with those arguments now and after each save, until an interrupt. It watches the
// workspace's sources and what their build has read, or without one the current folder. It also
// watches the files and folders that are among `words`.
Exit watch(const Runner& runner, const Workspace* workspace, const Strings& words,
           const Restart& restart);

}  // namespace jaxstack
