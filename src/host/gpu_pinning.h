#pragma once

#include "host/gpus.h"

namespace jaxstack {

// The vendor's GPUs that this user can open.
Gpus machine_gpus(const Runner& runner, const GpuVendor& vendor);
// Those of them that this job's variables leave, and an integrated one only for want of others.
Gpus job_gpus(const Inherited& variables, const GpuVendor& vendor, const Gpus& all);
// The variables under which a process sees only these.
Variables pinned_to(const Inherited& variables, const std::string& backend, const Gpus& gpus);

}  // namespace jaxstack
