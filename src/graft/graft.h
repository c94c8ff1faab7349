#pragma once

#include <vector>

#include "binary/byte_edit.h"
#include "graft/baseline.h"

namespace jaxstack {

// The edits, in the order of the file, that turn the baseline's library into one that does what a
// link with the replaced objects would, and has this search path. Throws CannotGraft otherwise.
std::vector<ByteEdit> graft(Baseline& baseline, const SearchPath& search_path);

}  // namespace jaxstack
