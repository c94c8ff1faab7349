#pragma once

#include <vector>

#include "install/inspection.h"

namespace jaxstack {

// Reads what `decide` needs to know about the inputs that differ from the receipt's: how the
// changed libraries are linked and, if more has changed, what the packaging generated. `all` has
// every wheel of the recipe.
void gather_evidence(InspectedWheel& wheel, Artifacts& artifacts,
                     const std::vector<InspectedWheel>& all, const fs::path& site_packages);

}  // namespace jaxstack
