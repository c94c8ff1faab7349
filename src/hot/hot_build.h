#pragma once

#include <string>
#include <vector>

#include "hot/hot_plan.h"
#include "install/inspection.h"
#include "util/timings.h"

namespace jaxstack {

// What a hot refresh did.
struct HotReport {
  Way way = Way::none;  // The slowest that any library took.
  std::string reason;
  Strings files = {};  // Those that the installed libraries have anew.
  bool is_optimized = false;

  // One line for the user.
  std::string describe() const;
};

std::string_view name_of(Way way);

// The second source of Artifacts: Bazel's last build, with the libraries that the edits since then
// reach. Whatever a step throws is a reason for Bazel to build, and none changes the environment or
// Bazel's outputs.
class HotBuild {
 public:
  HotBuild(const Runner& runner, const Workspace& workspace, const std::vector<BuildSpec>& specs,
           Timings& timings);

  // The Artifacts before any work, in the order of the specs: each library that the edits reach is
  // `unmade`.
  std::vector<Artifacts> outline() const;
  // A dry run prints the commands.
  void compile();
  // The Artifacts with each of those libraries that its wheel packs. Call it after `compile`.
  // `present` has what the environment holds of each wheel.
  std::vector<Artifacts> finish(const std::vector<InspectedWheel>& present);
  const HotReport& report() const { return report_; }
  // Starts the background work that makes the next edit quick.
  void look_ahead();

  // Why Bazel builds after a step has thrown this. Throws it again if the user must see it instead:
  // an interrupt, or a mistake in a source. Call it in the handler.
  static std::string reason_for_bazel(const std::exception& thrown);
  // Drops what is kept of these wheels' builds, which may be why a step has failed.
  static void forget(const Workspace& workspace, const std::vector<BuildSpec>& specs);

  // The same as `look_ahead`, after Bazel has built. Asks Bazel for its commands only the first
  // time.
  static void look_ahead(const Runner& runner, const Workspace& workspace,
                         const std::vector<BuildSpec>& specs);

 private:
  FinishedLibrary make(const PlannedLibrary& library, const std::string& built_digest,
                       const SearchPath& search_path, const std::string& installed_digest);

  const Runner& runner_;
  const Workspace& workspace_;
  Timings& timings_;
  HotPlan plan_;
  HotReport report_;
};

}  // namespace jaxstack
