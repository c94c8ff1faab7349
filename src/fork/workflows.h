#pragma once

#include <vector>

#include "fork/fork.h"

namespace jaxstack {

// Writes the three workflows into .github/workflows, and returns their paths. Without `replace`, it
// refuses if one is there with other content.
std::vector<fs::path> write_workflows(const Fork& fork, const std::string& title_prefix,
                                      bool replace);

}  // namespace jaxstack
