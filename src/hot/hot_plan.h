#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bazel/build_reads.h"
#include "hot/compiler.h"
#include "hot/folders.h"
#include "hot/link_job.h"
#include "hot/wheel_index.h"

namespace jaxstack {

// One library that takes some of those objects.
struct PlannedLibrary {
  LinkJob job;
  std::vector<const PlannedCompile*> compiles;
};

// What the edits since Bazel's last build ask for, worked out without building anything. Throws
// NeedsBazel unless every edit is accounted for. The caller holds the workspace's lock.
class HotPlan {
 public:
  // One of the wheels that are refreshed.
  struct Wheel {
    const BuildSpec* spec = nullptr;
    LastBuild build;
    std::optional<WheelIndex> index = {};
    std::vector<Edit> edits = {};
    BuildReads reads = {};  // As they were before any compile.
    std::map<std::string, const PlannedLibrary*> libraries = {};  // By input.
  };

  // Without `may_query`, it does without Bazel's server or gives up.
  HotPlan(const Runner& runner, const Workspace& workspace, const std::vector<BuildSpec>& specs,
          bool may_query);

  const std::deque<Wheel>& wheels() const { return wheels_; }
  const PresentSources& sources() const { return *sources_; }
  // By the file system's clock, before the sources were read.
  std::int64_t started() const { return started_; }
  const std::map<fs::path, PlannedCompile>& compiles() const { return compiles_; }
  std::map<fs::path, PlannedLibrary>& libraries() { return libraries_; }
  const std::map<fs::path, PlannedLibrary>& libraries() const { return libraries_; }

  // Plans for the sources that git shows as changed or as lately committed, as if they were edited.
  void add_likely_edits();

 private:
  void load_builds(const std::vector<BuildSpec>& specs);
  void read_edits();
  void check_variables(const Wheel& wheel) const;
  void check_other_reads(Wheel& wheel) const;
  bool add_edit(Wheel& wheel, const fs::path& file);
  void add_compile(Wheel& wheel, StepId id, const fs::path& edited);
  void add_library(Wheel& wheel, const Steps& steps, StepId id, const PlannedCompile& compile);
  ActionCommand command_of(const Wheel& wheel, const Steps& steps, StepId id) const;
  std::string shown(const fs::path& file) const;

  const Runner& runner_;
  const Workspace& workspace_;
  HotFolders folders_;
  std::int64_t started_ = 0;
  std::deque<Wheel> wheels_;
  std::optional<PresentSources> sources_;
  std::map<fs::path, PlannedCompile> compiles_;   // By Bazel's object.
  std::map<fs::path, PlannedLibrary> libraries_;  // By Bazel's library.
  std::map<std::pair<const Wheel*, StepId>, PlannedLibrary*> by_step_;
};

}  // namespace jaxstack
