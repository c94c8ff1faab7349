#pragma once

#include <optional>
#include <string>

#include "bazel/last_build.h"
#include "hot/edits.h"
#include "hot/routes.h"
#include "hot/way.h"

namespace jaxstack {

// Where the paths in Bazel's actions lead.
struct SourceRoots {
  BuildOutputs outputs;
  fs::path workspace;
  fs::path output_base;
};

// What the rules that fetched an output base's repositories have read, which no action shows.
struct RepositoryInputs {
  Strings variables;
  Strings paths;       // Of files and folders, from the root of a repository or of the machine.
  std::string digest;  // Changes when any repository is fetched with another result.

  static RepositoryInputs read(const fs::path& output_base);
  bool may_hold(const fs::path& file) const;
};

void to_json(Json& json, const Readers& readers);
void from_json(const Json& json, Readers& readers);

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
