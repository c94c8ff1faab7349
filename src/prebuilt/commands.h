#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "bazel/build_spec.h"
#include "hot/compile_job.h"

namespace jaxstack {

// How the sources of the published wheels were compiled.
class CompileCommands {
 public:
  // By a source's real path. One with no command is missing; one that the build compiles in
  // several ways has several.
  using Jobs = std::map<fs::path, std::vector<CompileJob>>;

  virtual ~CompileCommands() = default;

  // The commands of these sources for one wheel, at the release's own optimisation, with all that
  // they read on disk. A source may be another repository's, or a generated one. Answers are kept,
  // so that asking again starts no process. Throws `needs_own_build` for device code.
  virtual Jobs jobs_for(const WheelRecipe& wheel, const std::vector<fs::path>& sources) = 0;
  // Whether the build itself provides this file, by a pin or from pinned files. Its path is real.
  virtual bool provides(const fs::path& file) const = 0;
  // Whether the wheel's build compiles this source. It may take long to tell.
  virtual bool builds(const WheelRecipe& wheel, const fs::path& source) = 0;
  // Whether the commands come from a list, which may lack some of the build's.
  virtual bool is_listed() const = 0;
  // The sources in that list.
  virtual std::vector<fs::path> listed_sources() = 0;
};

// The job for a command that has `-c SOURCE`, with the release's own flags. Throws
// `needs_own_build` if it makes more than a host's object.
CompileJob release_job(ActionCommand action, const fs::path& directory);
// Adds a job, unless one of these compiles alike.
void add_distinct(std::vector<CompileJob>& jobs, CompileJob job);

// Plans a wheel's build. It is called only when Bazel must be asked.
using SpecMaker = std::function<BuildSpec(const WheelRecipe&)>;

// Those of `prebuilt.compile_commands`, or else Bazel's. `present` has the sources' states. Starts
// no process. The caller holds the workspace's lock.
std::unique_ptr<CompileCommands> compile_commands_of(const Runner& runner,
                                                     const Workspace& workspace,
                                                     const SourceStates& present, SpecMaker plan);

}  // namespace jaxstack
