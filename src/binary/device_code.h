#pragma once

#include <set>
#include <string>

#include "binary/elf_file.h"

namespace jaxstack {

// The GPUs that a library holds code for. From HIP bundles: "gfx942", "gfx90a:xnack-",
// "gfx11-generic", "amdgcnspirv". From CUDA fat binaries: "sm_90a", and for PTX "compute_90".
std::set<std::string> gpu_targets(const ElfFile& library);

// The major version of the newest PTX in its CUDA fat binaries; 0 if it has none.
int newest_ptx_major(const ElfFile& library);

// Whether code for the target runs on this GPU: "gfx1101", or "sm_86" for capability 8.6.
bool runs_on(const std::string& target, const std::string& gpu);

}  // namespace jaxstack
