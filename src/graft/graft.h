#pragma once

#include <vector>

#include "binary/byte_edit.h"
#include "graft/baseline.h"

namespace jaxstack {

struct GraftOptions {
  SearchPath search_path;         // The result's.
  bool has_lines = false;         // Whether it gets the new objects' debug information.
  bool merges_constants = false;  // Whether its sources are compiled with -fmerge-all-constants.
};

// The edits, in the order of the file, that turn the baseline's library into one that does what a
// link with the replaced objects would. Throws CannotGraft otherwise.
std::vector<ByteEdit> graft(Baseline& baseline, const GraftOptions& options);

}  // namespace jaxstack
