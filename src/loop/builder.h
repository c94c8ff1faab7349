#pragma once

#include <cstdint>
#include <vector>

#include "loop/plan.h"
#include "util/timings.h"

namespace jaxstack {

// Everything that goes into one wheel, as Bazel has just built it.
struct WheelInputs {
  BuiltFiles files;
  Inputs digests;
  bool digests_are_sha256 = true;
  std::int64_t built_at = 0;
};

// The entry of Inputs that stands for the packing command itself.
bool is_packing_command(const std::string& input);

// Has Bazel build wheels, or only what goes into them. The caller holds the workspace's lock.
class Builder {
 public:
  Builder(const Runner& runner, const Workspace& workspace, Timings& timings);

  // In the order of the plans. Wheels with the same options share one call.
  std::vector<WheelInputs> build_inputs(const std::vector<WheelPlan>& plans) const;

  // Puts the wheel into dist/ and returns its path; with `reuse`, one made from the same inputs
  // will do. Updates `inputs`, since a source may have changed again.
  fs::path pack(const WheelPlan& plan, WheelInputs& inputs, bool reuse) const;

 private:
  BuildEvents call(BazelCommand command, const std::string& output_groups) const;

  const Runner& runner_;
  const Workspace& workspace_;
  Timings& timings_;
};

// Removes the wheel's file from dist/ and returns its path, if jaxstack put one there.
std::optional<fs::path> remove_packed(const Runner& runner, const Workspace& workspace,
                                      const std::string& wheel);

}  // namespace jaxstack
