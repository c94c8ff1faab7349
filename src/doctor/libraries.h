#pragma once

#include "doctor/finding.h"
#include "doctor/simulation.h"

namespace jaxstack {

// Explains each library that would not load, and each that hides the intended copy.
void check_libraries(const Inventory& inventory, LoadSimulation& simulation, Findings& findings);

}  // namespace jaxstack
