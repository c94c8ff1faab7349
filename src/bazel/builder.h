#pragma once

#include <functional>
#include <vector>

#include "bazel/artifacts.h"
#include "bazel/build_spec.h"
#include "util/timings.h"

namespace jaxstack {

// A wheel that has just been packed, in Bazel's or the packing program's folder.
struct PackedWheel {
  fs::path file;
  Artifacts artifacts;  // It may have been built again, from later sources.
};

// Has Bazel build wheels, or only what goes into them. The caller holds the workspace's lock.
class Builder {
 public:
  // Says whether an earlier build has proved that these sources give these digests.
  using IsProved = std::function<bool(const BuildSpec&, const Artifacts&)>;

  Builder(const Runner& runner, const Workspace& workspace, Timings& timings)
      : runner_(runner), workspace_(workspace), timings_(timings) {}

  // In the order of the specs. Wheels with the same options share one call.
  std::vector<Artifacts> build(const std::vector<BuildSpec>& specs,
                               const IsProved& is_proved = {}) const;
  // Makes the whole wheel of which these were the artifacts.
  PackedWheel pack(const BuildSpec& spec, const Artifacts& artifacts) const;

  // For a dry run: print what `build` and `pack` would run, and give what is known without that.
  std::vector<Artifacts> rehearse_build(const std::vector<BuildSpec>& specs) const;
  void rehearse_pack(const BuildSpec& spec) const;

  // Analyses the targets with the spec's options, builds nothing, and returns the execution root.
  fs::path analyse(const BuildSpec& spec, const Strings& targets) const;

 private:
  // One go at the builds, with what was touched meanwhile.
  struct Round;

  Round build_once(const std::vector<BuildSpec>& specs, const IsProved& is_proved) const;
  BuildEvents call(const BazelCommand& command, const std::string& output_groups) const;

  const Runner& runner_;
  const Workspace& workspace_;
  Timings& timings_;
};

}  // namespace jaxstack
