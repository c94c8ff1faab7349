#pragma once

#include "bazel/build_events.h"
#include "bazel/build_reads.h"
#include "bazel/build_spec.h"
#include "bazel/last_build.h"

namespace jaxstack {

// What Bazel's server keeps an eye on, by real path.
struct WatchedByBazel {
  Strings files;
  Strings folders;
  Strings variables;

  // From the answer of `bazel dump --skyframe=deps`. A line that is not understood is passed over.
  static WatchedByBazel parse(std::string_view dump);
};

// Learns what a build that has just ended has read, for each wheel that it was for. The caller
// holds the workspace's lock.
class ReadsLearner {
 public:
  ReadsLearner(const Runner& runner, const Workspace& workspace, const BuildEvents& events)
      : runner_(runner), workspace_(workspace), events_(events) {}

  // `states` are those of the wheel's sources when the build started.
  BuildReads learn(const BuildSpec& spec, const SourceStates& states,
                   const std::optional<LastBuild>& last);

 private:
  bool reads_the_same(const BuildSpec& spec, const SourceStates& states, const LastBuild& last,
                      const BuildReads& before) const;
  BuildReads ask_bazel(const BuildSpec& spec, const BuildReads& earlier);
  void add_headers(BuildReads& reads, const BuildReads& earlier, std::int64_t since) const;

  const Runner& runner_;
  const Workspace& workspace_;
  const BuildEvents& events_;

  std::optional<WatchedByBazel> watched_;
};

}  // namespace jaxstack
