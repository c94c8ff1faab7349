#include "testing/devices.h"

#include "host/gpus.h"
#include "host/memory.h"
#include "tools/python.h"

namespace jaxstack {
namespace {

// A plugin without a GPU, or a GPU without a plugin, is how a suite comes to pass on the CPU.
std::string likely_backend(const Runner& runner, const Command& python) {
  const Json packages =
      run_python_script(python.argv[0], "inventory.py", {}, python.env).answer["packages"];
  if (!packages.contains("jax")) return "cpu";
  std::string chosen = "cpu";
  for (const GpuVendor& vendor : kGpuVendors) {
    const char* backend = vendor.backend;
    const bool has_plugin = contains(packages.dump(), fmt::format("\"jax_plugins.xla_{}", backend));
    const Gpus gpus = job_gpus(runner.variables(), vendor, machine_gpus(runner, vendor));
    if (has_plugin && !gpus.empty()) return backend;
    if (has_plugin || (!gpus.empty() && !gpus[0].integrated)) chosen = backend;
  }
  return chosen;
}

// JAX's tests mostly compile, so a GPU serves many.
int room_on(const Inherited& variables, const Gpu& gpu) {
  constexpr std::uint64_t kBytesPerWorker = std::uint64_t{2} << 30;
  constexpr std::uint64_t kMost = 16;
  constexpr int kIfUnknown = 4;
  const std::string preallocates = lower(variables.get("XLA_PYTHON_CLIENT_PREALLOCATE"));
  if (gpu.is_exclusive) return 1;
  if (!preallocates.empty() && preallocates != "false" && preallocates != "0") {
    const std::string share =
        variables.get("XLA_CLIENT_MEM_FRACTION") + variables.get("XLA_PYTHON_CLIENT_MEM_FRACTION");
    const double fraction = std::strtod(share.c_str(), nullptr);
    return fraction > 0 ? static_cast<int>(std::clamp(0.9 / fraction, 1.0, double{kMost})) : 1;
  }
  if (gpu.free_memory == 0) return kIfUnknown;
  return static_cast<int>(std::clamp<std::uint64_t>(gpu.free_memory / kBytesPerWorker, 1, kMost));
}

}  // namespace

Devices Devices::arrange(const DeviceRequest& request, Gpus gpus, int cores, std::uint64_t memory,
                         const Inherited& variables) {
  if (request.gpu_count > 0 && std::ssize(gpus) > request.gpu_count)
    gpus.resize(static_cast<std::size_t>(request.gpu_count));
  Devices devices = {request.backend, gpus, {}, {"CPU", {}}};
  const std::uint64_t bytes_per_worker = std::uint64_t{gpus.empty() ? 1U : 3U} << 30U;
  const int affordable = static_cast<int>(
      std::clamp<std::uint64_t>(memory / bytes_per_worker, 1, static_cast<std::uint64_t>(cores)));
  if (gpus.empty()) {
    devices.workers.resize(static_cast<std::size_t>(request.jobs > 0 ? request.jobs : affordable),
                           devices.everything);
    return devices;
  }
  const int count = static_cast<int>(gpus.size());
  const int most = request.jobs > 0              ? request.jobs
                   : request.workers_per_gpu > 0 ? request.workers_per_gpu * count
                                                 : std::max(affordable, count);
  const bool is_given = request.jobs > 0 || request.workers_per_gpu > 0;
  for (int round = 0; round < most; ++round) {
    for (const Gpu& gpu : gpus) {
      if (std::ssize(devices.workers) == most || (!is_given && round >= room_on(variables, gpu)))
        continue;
      devices.workers.push_back(
          {fmt::format("GPU {}", gpu.index), pinned_to(variables, request.backend, {gpu})});
    }
  }
  devices.everything = {"all GPUs", pinned_to(variables, request.backend, gpus)};
  return devices;
}

Devices Devices::find(const Runner& runner, const Command& python, DeviceRequest request) {
  if (request.backend.empty()) request.backend = likely_backend(runner, python);
  const GpuVendor* vendor = vendor_of_backend(request.backend);
  Gpus gpus = vendor == nullptr
                  ? Gpus()
                  : job_gpus(runner.variables(), *vendor, machine_gpus(runner, *vendor));
  if (gpus.empty() && request.backend != "cpu") {
    throw Error(fmt::format("the tests are for {}, but this job sees no such GPU", request.backend),
                kGpuHint);
  }
  if (vendor != nullptr && *vendor == kNvidia) read_nvidia_capacity(runner, gpus);
  return arrange(request, gpus, affordable_cores(), memory_limit(), runner.variables());
}

}  // namespace jaxstack
