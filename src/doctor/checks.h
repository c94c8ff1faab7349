#pragma once

#include "doctor/finding.h"
#include "doctor/machine.h"
#include "doctor/simulation.h"
#include "tools/jax_backend.h"
#include "workspace/workspace.h"

namespace jaxstack {

// The checks of `doctor`, other than the machine's. Each adds its findings, and changes nothing.

// Holds jax, jaxlib and the plugins against the rules that the installed JAX applies on import.
void check_versions(const Inventory& inventory, Findings& findings);

// Holds what jax, jaxlib and the plugins require, directly or not, against what is installed.
// Returns them all. What an earlier finding replaces is not asked for its requirements.
std::vector<const InstalledDistribution*> check_requirements(const Inventory& inventory,
                                                             Findings& findings);

// Holds the code of these distributions against their RECORD, and against what others claim.
// Unless `thorough`, a file that has its size and is no newer than RECORD is taken to be right.
void check_installed_files(const Inventory& inventory,
                           const std::vector<const InstalledDistribution*>& distributions,
                           bool thorough, Findings& findings, Strings& unchecked);

// Explains each library that would not load, and each that hides the intended copy.
void check_libraries(const Inventory& inventory, LoadSimulation& simulation, Findings& findings);

// The ROCm that the plugin would run on: its version, and what XLA compiles with. Returns a
// description of it, or "" if there is none.
std::string check_rocm(const Inventory& inventory, const fs::path& hip_library,
                       const Machine& machine, Findings& findings);

// False, with a finding, if the GPUs or the driver need the plugin of another CUDA.
bool check_cuda_generation(const Inventory& inventory, LoadSimulation& simulation,
                           const Machine& machine, Findings& findings);

// The driver, the toolkit's libraries and ptxas, against the plugin and the GPUs.
void check_cuda(const Runner& runner, const Inventory& inventory, LoadSimulation& simulation,
                const Machine& machine, Findings& findings);

// Explains a real start of JAX that failed, or that fell back to the CPU.
void check_start_up(const Inventory& inventory, const Machine& machine, const JaxBackend& backend,
                    Findings& findings);

// Rehearses the start of a build, and changes nothing. `inventory` is of the workspace's Python.
void check_build(const Workspace& workspace, const std::optional<Inventory>& inventory,
                 Findings& findings);

// The libraries that the workspace has installed.
std::vector<fs::path> built_libraries(const Workspace& workspace);

}  // namespace jaxstack
