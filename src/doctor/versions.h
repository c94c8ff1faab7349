#pragma once

#include "doctor/finding.h"
#include "doctor/inventory.h"

namespace jaxstack {

// Holds jax, jaxlib and the plugins against the rules that the installed JAX applies on import.
void check_versions(const Inventory& inventory, Findings& findings);

}  // namespace jaxstack
