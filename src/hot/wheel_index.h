#pragma once

#include <optional>
#include <string>

#include "bazel/last_build.h"
#include "hot/dependents.h"
#include "hot/edits.h"

namespace jaxstack {

// What the hot path keeps of one wheel's build: its steps, which come from `aquery` and outlast
// builds that change only code, and who read which file in the last build.
class WheelIndex {
 public:
  WheelIndex(fs::path folder, const BuildSpec& spec, const LastBuild& build);

  // Has the next index of that folder made from nothing. Never throws.
  static void forget(const fs::path& folder);

  // When the build started from which the steps are; nothing if there are none.
  std::optional<std::int64_t> steps_since() const;
  // Whether the steps would have to be asked for again. The sources must have no edit that would
  // change them.
  bool needs_query(const PresentSources& sources) const;
  bool is_ready() const {
    return header_.value("finished", std::int64_t{0}) == roots_.outputs.finished;
  }
  // Makes it ready. The caller holds the workspace's lock.
  void update(const Runner& runner, const Workspace& workspace, const PresentSources& sources);

  // These need it ready.
  std::optional<Readers> readers_of(const fs::path& file) const;

  RepositoryInputs repository_inputs() const;
  std::vector<StepId> wheel_links() const { return header_.at("links"); }
  fs::path steps_file() const { return folder_ / "steps"; }

 private:
  std::string steps_key(const RepositoryInputs& repositories) const;
  Routes query(const Runner& runner, const Workspace& workspace) const;
  bool still_hold(const Routes& routes) const;

  fs::path folder_;
  const BuildSpec* spec_;
  const LastBuild* build_;
  SourceRoots roots_;
  Json header_;  // Written last, so that it vouches for the other files.
};

}  // namespace jaxstack
