#pragma once

#include <cstdint>
#include <future>
#include <vector>

#include "sources/touched.h"
#include "tools/bazel.h"
#include "workspace/workspace.h"

namespace jaxstack {

// The file system's own clock, which may tick slowly, or be a server's.
std::int64_t file_system_time(const Workspace& workspace);

// A write in the tick of that reading does not count as later, so the tick must be over before the
// sources are read. Bazel takes longer than that to reach them.
void wait_for_next_tick();

// The workspace's sources, and the other folders of the user's that Bazel has as repositories.
std::vector<Source> watched_sources(std::vector<Source> sources,
                                    const std::vector<BazelCommand>& commands);

// Watches the sources while some Bazel commands run. A note on disk says so until the watch has
// found them untouched, so that the next one knows of a build that was disturbed, failed or killed.
// The caller holds the workspace's lock.
class SourceWatch {
 public:
  // First deletes the outputs that such a build, or one that nobody watched, may have spoilt, and
  // the objects that have read these headers of the system before they changed. Each command knows
  // its output base; one without targets stands for a build whose command is unknown.
  SourceWatch(const Runner& runner, const Workspace& workspace, std::vector<BazelCommand> commands,
              const Strings& changed_headers = {});
  SourceWatch(const SourceWatch&) = delete;
  SourceWatch& operator=(const SourceWatch&) = delete;
  // Finishes the watch of a build that has failed.
  ~SourceWatch();

  // The sources as they were at the start, read while Bazel works.
  const SourceStates& states() const { return states_.get(); }
  std::int64_t started() const { return started_; }
  // After a call that took outputs from a cache: deletes those that have come back as they were
  // before, here and in a disk cache. Returns whether the call must be made again.
  bool delete_returned_outputs(const BazelCommand& command);

  // What has been touched since. `also` has files that are known to have been.
  Touched finish(const std::vector<fs::path>& also = {});
  // Ends the watch without looking, for a build that ran no action and gave a known result.
  void dismiss();

 private:
  // `is_guarded` says that they cannot be in a cache.
  void delete_outputs(const std::vector<fs::path>& outputs, const BazelCommand& next,
                      std::string_view reason, bool is_guarded);
  // One for each output base.
  void note(std::int64_t ended, const std::vector<fs::path>& touched) const;

  const Runner& runner_;
  const Workspace& workspace_;
  std::vector<BazelCommand> commands_;
  std::vector<Source> sources_;
  std::int64_t started_ = 0;
  std::shared_future<SourceStates> states_;
  std::map<fs::path, std::string> doubted_;  // Deleted outputs that a cache may hold, with digests.
  bool is_finished_ = false;
};

}  // namespace jaxstack
