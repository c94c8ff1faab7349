#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "wheel/contents.h"
#include "wheel/verdict.h"

namespace jaxstack {

// What is in a wheel, and what is wrong with it.
struct WheelAudit {
  WheelContents contents;
  std::optional<Verdict> verdict;
  Strings problems;
  Strings warnings = {};  // These do not fail the audit.

  // The tag that it earns; for a wheel that is not for Linux, the one that it has.
  std::string platform() const;
  // Those of all its binaries together.
  std::set<std::string> gpu_targets() const;
};

// Audits each wheel or `.dist-info` folder, and all of them as a set to be installed together.
// `excludes` are patterns for libraries that may stay external besides the GPU vendors'.
std::vector<WheelAudit> audit_wheels(const std::vector<fs::path>& files, const Strings& excludes);

// `excludes`, and patterns for the libraries in those of the wheels that this one requires.
Strings with_companion_libraries(Strings excludes, const WheelContents& wheel,
                                 const std::vector<const WheelContents*>& wheels);

}  // namespace jaxstack
