#include "host/gpu_pinning.h"

namespace jaxstack {

Variables pinned_to(const Inherited& variables, const std::string& backend, const Gpus& gpus) {
  Strings names;
  Strings indices;
  for (const Gpu& gpu : gpus) {
    indices.push_back(std::to_string(names.size()));
    names.push_back(gpu.named_as.empty() ? std::to_string(gpu.index) : gpu.named_as);
  }
  Variables env = {{"CUDA_VISIBLE_DEVICES", join(names, ",")},
                   {"ROCR_VISIBLE_DEVICES", ""},
                   {"HIP_VISIBLE_DEVICES", ""}};
  // HIP numbers from 0 among the GPUs that ROCr leaves, and also reads CUDA's variable.
  if (kAmd.has_backend(backend)) {
    env = {{"ROCR_VISIBLE_DEVICES", join(names, ",")},
           {"HIP_VISIBLE_DEVICES", join(indices, ",")},
           {"CUDA_VISIBLE_DEVICES", join(indices, ",")}};
  }
  // CUDA numbers GPUs fastest first, and nvidia-smi by bus. Numbers of the user's are CUDA's own.
  if (!kAmd.has_backend(backend) && variables.get("CUDA_VISIBLE_DEVICES").empty())
    env["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
  // Otherwise the first worker takes three quarters of the GPU's memory.
  if (variables.get("XLA_PYTHON_CLIENT_PREALLOCATE").empty())
    env["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false";
  return env;
}

Gpus machine_gpus(const Runner& runner, const GpuVendor& vendor) {
  Gpus all = vendor == kAmd ? openable_gpus(amd_gpus()) : nvidia_gpus(runner);
  if (vendor == kAmd && all.empty() && fs::exists("/dev/dxg")) all = {Gpu()};
  return all;
}

Gpus job_gpus(const Inherited& variables, const GpuVendor& vendor, const Gpus& all) {
  Gpus visible = visible_gpus(vendor, all, variables.all()).gpus;
  const auto is_integrated = [](const Gpu& gpu) { return gpu.integrated; };
  if (!std::all_of(visible.begin(), visible.end(), is_integrated))
    std::erase_if(visible, is_integrated);
  return visible;
}

}  // namespace jaxstack
