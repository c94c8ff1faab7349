#pragma once

#include "doctor/finding.h"
#include "doctor/machine.h"
#include "doctor/simulation.h"
#include "tools/jax_backend.h"
#include "workspace/workspace.h"

namespace jaxstack {

// The checks of `doctor`, other than the machine's. Each adds its findings, and changes nothing.

struct RocmInstall {
  fs::path root;
  std::string version;

  std::string describe() const { return fmt::format("ROCm {} in {}", version, root.string()); }
};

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

// Holds the FFI handlers of the packages that require JAX against jaxlib. Unless `thorough`, large
// libraries are passed over.
void check_ffi_packages(const Inventory& inventory, bool thorough, Findings& findings);

// Explains each library that would not load, and each that hides the intended copy.
// `rocm` is the one that is installed, if there is one.
void check_libraries(const Inventory& inventory, LoadSimulation& simulation,
                     const std::optional<RocmInstall>& rocm, Findings& findings);

// The ROCm that the plugin would run on: its version, what XLA compiles with, and how the plugin
// looks for GPUs. Returns it, if there is one.
std::optional<RocmInstall> check_rocm(const Inventory& inventory, const fs::path& hip_library,
                                      const Machine& machine, Findings& findings);

// For libraries of ROCm that are nowhere on this machine.
std::string cure_for_missing_rocm(const Inventory& inventory,
                                  const std::optional<RocmInstall>& rocm);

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
