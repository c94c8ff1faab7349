#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/build_failure.h"
#include "util/file.h"

namespace jaxstack {

// A repository that the recipe knows as a source.
struct FailedSource {
  std::string name;
  std::string pin_file;  // Empty if it has no pin.
  std::string commit;
};

// What the cure of a failed build depends on.
struct FailureSetting {
  fs::path workspace;
  fs::path output_base;                  // Empty if unknown.
  std::vector<fs::path> checkouts = {};  // Other folders whose files the user may edit.
  std::optional<FailedSource> source = {};
};

// The failure in words, with its cure.
Error explain_failure(const BuildFailure& failure, const FailureSetting& setting);

}  // namespace jaxstack
