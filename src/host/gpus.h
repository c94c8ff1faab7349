#pragma once

#include <string>
#include <vector>

#include "host/gpu_vendor.h"
#include "process/runner.h"

namespace jaxstack {

// One GPU of this machine.
struct Gpu {
  int index = 0;         // Among its vendor's GPUs, before any variable hides one.
  std::string target;    // "gfx942" or "sm_90".
  std::string uuid;      // "GPU-..."; empty if it has none.
  fs::path device = {};  // AMD: its render node.
  bool integrated = false;
  std::string named_as = {};      // Where a variable names it by its UUID, that entry.
  std::uint64_t free_memory = 0;  // In bytes; 0 if unknown.
  bool is_exclusive = false;      // Whether it serves one process at a time.
};

using Gpus = std::vector<Gpu>;

// Those that the kernel driver shows to this process.
Gpus amd_gpus(const fs::path& system_root = "/");
// Those of them whose render node this user can open, which are the ones that ROCm numbers.
Gpus openable_gpus(const Gpus& amd);
// Those that nvidia-smi lists, in the order of the PCI bus.
Gpus nvidia_gpus(const Runner& runner);
// Fills in what nvidia-smi says of their memory and their compute mode, if it does.
void read_nvidia_capacity(const Runner& runner, Gpus& gpus);

// "gfx90a" for KFD's 90010.
std::string gfx_name(int target_version);

// The architectures of the discrete AMD GPUs, or without any those of the integrated ones.
Strings detect_gfx_targets(const fs::path& system_root = "/");
// "sm_90" for each kind of NVIDIA GPU present.
Strings detect_cuda_capabilities(const Runner& runner);
// Whichever of those two is for this vendor.
Strings detect_targets(const Runner& runner, const GpuVendor& vendor);

// What the *_VISIBLE_DEVICES variables leave.
struct Visibility {
  Gpus gpus;
  Strings settings;  // The variables that count, as NAME=value.
  Strings ignored;   // For each that has one, the entry that names no GPU and so ends its list.
};

// Applies the variables to `all` as the vendor's runtime does.
Visibility visible_gpus(const GpuVendor& vendor, const Gpus& all, const Variables& environment);

// The vendor's GPUs that this user can open.
Gpus machine_gpus(const Runner& runner, const GpuVendor& vendor);
// Those of them that this job's variables leave, and an integrated one only for want of others.
Gpus job_gpus(const Inherited& variables, const GpuVendor& vendor, const Gpus& all);
// The variables under which a process sees only these.
Variables pinned_to(const Inherited& variables, const std::string& backend, const Gpus& gpus);

}  // namespace jaxstack
