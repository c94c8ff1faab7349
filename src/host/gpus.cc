#include "host/gpus.h"

#include <unistd.h>

#include <fstream>
#include <map>
#include <set>

namespace jaxstack {
namespace {

// KFD gives newer APUs no CPU cores, so the architecture is what tells them apart. The MI300A
// shares gfx942 with discrete parts, and is worth building for.
bool is_integrated(const std::string& name, std::uint64_t cpu_cores) {
  const Strings apus = {"gfx902",       "gfx909",  "gfx90c", "gfx1013",
                        "gfx103[3567]", "gfx1103", "gfx115?"};
  return matches_any(apus, name) || (cpu_cores > 0 && name != "gfx942");
}

Strings distinct_targets(const Gpus& gpus) {
  std::set<std::string> targets;
  for (const Gpu& gpu : gpus) targets.insert(gpu.target);
  return {targets.begin(), targets.end()};
}

// KFD's files of `key value` lines.
std::map<std::string, std::uint64_t> read_properties(const fs::path& path) {
  std::ifstream file(path);
  std::map<std::string, std::uint64_t> properties;
  for (std::string key, value; file >> key >> value;)
    properties[key] = std::strtoull(value.c_str(), nullptr, 10);
  return properties;
}

// An entry is a place in the list so far, or the start of a UUID.
void narrow(Visibility& visibility, const std::string& name, const std::string& value) {
  visibility.settings.push_back(fmt::format("{}={}", name, value));
  const Gpus before = std::exchange(visibility.gpus, {});
  std::set<std::size_t> taken;
  for (const std::string& piece : split(value, ",")) {
    const std::string entry = lower(trim(piece));
    std::size_t at = 0;
    while (at < before.size() && entry != std::to_string(at) &&
           !(entry.size() > 4 && lower(before[at].uuid).starts_with(entry))) {
      ++at;
    }
    // A slice of an NVIDIA GPU is known only by this name.
    if (entry.starts_with("mig-") && !before.empty()) {
      visibility.gpus.push_back(
          {before[0].index, before[0].target, trim(piece), {}, false, trim(piece)});
    } else if (at == before.size() || !taken.insert(at).second) {
      visibility.ignored.push_back(fmt::format("`{}` in {}", piece, name));
      return;
    } else {
      visibility.gpus.push_back(before[at]);
      if (entry != std::to_string(at)) visibility.gpus.back().named_as = trim(piece);
    }
  }
}

}  // namespace

Gpus amd_gpus(const fs::path& system_root) {
  std::map<std::vector<int>, fs::path> nodes;
  for (const fs::path& node : list_directory(system_root / "sys/class/kfd/kfd/topology/nodes")) {
    nodes[version_numbers(node.filename().string())] = node;
  }
  Gpus gpus;
  for (const auto& [number, node] : nodes) {
    // A container may not read the nodes of devices that it was not given.
    auto properties = read_properties(node / "properties");
    if (properties["simd_count"] == 0 || properties["gfx_target_version"] == 0) continue;
    const std::string name = gfx_name(static_cast<int>(properties["gfx_target_version"]));
    gpus.push_back(
        {static_cast<int>(gpus.size()), name,
         properties["unique_id"] == 0 ? "" : fmt::format("GPU-{:016x}", properties["unique_id"]),
         system_root / fmt::format("dev/dri/renderD{}", properties["drm_render_minor"]),
         is_integrated(name, properties["cpu_cores_count"])});
    gpus.back().free_memory = read_properties(node / "mem_banks/0/properties")["size_in_bytes"];
  }
  return gpus;
}

Gpus openable_gpus(const Gpus& amd) {
  Gpus gpus;
  for (const Gpu& gpu : amd) {
    if (access(gpu.device.c_str(), R_OK | W_OK) != 0) continue;
    gpus.push_back(gpu);
    gpus.back().index = static_cast<int>(gpus.size()) - 1;
  }
  return gpus;
}

Gpus nvidia_gpus(const Runner& runner) {
  Gpus gpus;
  if (!runner.variables().find_program("nvidia-smi")) return gpus;
  const Outcome outcome =
      runner.query({{"nvidia-smi", "--query-gpu=compute_cap,uuid", "--format=csv,noheader"}});
  for (const std::string& line : split(outcome.ok() ? outcome.out : "", "\r\n")) {
    const Strings fields = split(line, ", ");
    const std::vector<int> numbers = version_numbers(trim(line));
    if (numbers.size() != 2) continue;
    gpus.push_back({static_cast<int>(gpus.size()), fmt::format("sm_{}{}", numbers[0], numbers[1]),
                    fields.size() > 1 ? fields[1] : ""});
  }
  return gpus;
}

void read_nvidia_capacity(const Runner& runner, Gpus& gpus) {
  const Outcome outcome = runner.query(
      {{"nvidia-smi", "--query-gpu=uuid,memory.free,compute_mode", "--format=csv,noheader"}});
  for (const std::string& line : split(outcome.ok() ? outcome.out : "", "\r\n")) {
    // "GPU-..., 81079 MiB, Default", or "[N/A]" where the memory is the host's.
    const Strings fields = split(line, ",");
    for (Gpu& gpu : gpus) {
      if (fields.size() != 3 || fields[0] != gpu.uuid) continue;
      gpu.free_memory = std::strtoull(fields[1].c_str(), nullptr, 10) << 20U;
      gpu.is_exclusive = contains(fields[2], "Exclusive");
    }
  }
}

std::string gfx_name(int target_version) {
  return fmt::format("gfx{}{:x}{:x}", target_version / 10000, target_version / 100 % 100,
                     target_version % 100);
}

Strings detect_gfx_targets(const fs::path& system_root) {
  const Gpus all = amd_gpus(system_root);
  Gpus discrete = all;
  std::erase_if(discrete, [](const Gpu& gpu) { return gpu.integrated; });
  return distinct_targets(discrete.empty() ? all : discrete);
}

Strings detect_cuda_capabilities(const Runner& runner) {
  return distinct_targets(nvidia_gpus(runner));
}

Strings detect_targets(const Runner& runner, const GpuVendor& vendor) {
  return vendor == kAmd ? detect_gfx_targets() : detect_cuda_capabilities(runner);
}

Visibility visible_gpus(const GpuVendor& vendor, const Gpus& all, const Variables& environment) {
  Visibility visibility = {all, {}, {}};
  Strings names = {vendor.visible_devices};
  if (vendor == kAmd) {
    // HIP chooses among what ROCr leaves, and reads CUDA's variable only in place of its own.
    names.emplace_back(environment.contains("HIP_VISIBLE_DEVICES") ? "HIP_VISIBLE_DEVICES"
                                                                   : kNvidia.visible_devices);
  }
  for (const std::string& name : names) {
    if (environment.contains(name)) narrow(visibility, name, environment.at(name));
  }
  return visibility;
}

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
