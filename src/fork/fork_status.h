#pragma once

#include <string>

#include "fork/fork.h"

namespace jaxstack {

// How the trunk stands to `against`, or without one to upstream or else the mirror, in the form
// that docs/fork.md describes. The answer for a pair of commits is kept.
Json fork_status(const Fork& fork, const std::string& against);

}  // namespace jaxstack
