#pragma once

#include <string>
#include <vector>

#include "host/gpus.h"

namespace jaxstack {

// The cure for a GPU that tests cannot use.
inline constexpr const char* kGpuHint =
    "`jaxstack doctor` finds the cause; to test on the CPU, pass --backend cpu";

// Where one worker runs.
struct WorkerSpec {
  std::string device;  // "GPU 3" or "CPU".
  Variables env;
};

// What the flags ask of the devices.
struct DeviceRequest {
  std::string backend;  // Empty: a GPU's, if the machine or the environment suggests one.
  int jobs = 0;         // 0: by the devices.
  int workers_per_gpu = 0;
  int gpu_count = 0;  // The most to use; 0 for all.
};

// The devices of a run, and the workers on them.
struct Devices {
  std::string backend = "cpu";
  Gpus gpus;
  std::vector<WorkerSpec> workers;
  WorkerSpec everything;  // For the tests that need all GPUs.

  // As many workers as the cores, that many bytes of memory and the GPUs' memory allow.
  static Devices arrange(const DeviceRequest& request, Gpus gpus, int cores, std::uint64_t memory,
                         const Inherited& variables = Inherited(Variables()));
  // The same for the GPUs that this job's variables leave.
  static Devices find(const Runner& runner, const Command& python, DeviceRequest request);
};

}  // namespace jaxstack
