#pragma once

#include <map>
#include <string>

#include "graft/baseline.h"
#include "graft/graft_plan.h"

namespace jaxstack {

// The debug information of the new objects, for a plan that has its addresses: by section, what is
// to follow the library's own content of that section.
std::map<std::string, std::string> link_debug_sections(Baseline& baseline, const GraftPlan& plan);

}  // namespace jaxstack
