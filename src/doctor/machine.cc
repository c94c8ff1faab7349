#include "doctor/machine.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include <fstream>

#include "binary/device_code.h"

namespace jaxstack {
namespace {

constexpr const char* kAmdInContainer = "in a container, pass --device=/dev/kfd --device=/dev/dri";

// Joining the device's group helps only if that group may use it, and the user is not in it yet.
std::string cure_for_permission(const struct stat& device) {
  if (device.st_gid == 0 || (device.st_mode & 0060) != 0060)
    return "give it to the group `render` with mode 660, by a udev rule, and join that group";
  if (group_member(device.st_gid) != 0 || getegid() == device.st_gid)
    return "this user is in its group, so something else withholds it; in a batch job, ask for a "
           "GPU";
  return fmt::format(
      "run `sudo usermod -aG {0} $USER` and log in again; in a container, pass --group-add {0}",
      device.st_gid);
}

// False, with a finding, if this user may not open the device.
bool check_access(const fs::path& device, Findings& findings) {
  struct stat info {};
  if (stat(device.c_str(), &info) != 0) {
    findings.push_back({Severity::fault,
                        "gpu-device",
                        "an AMD GPU is present, but its device is not",
                        {device.string() + " does not exist"},
                        kAmdInContainer});
    return false;
  }
  if (access(device.c_str(), R_OK | W_OK) == 0) return true;
  findings.push_back({Severity::fault,
                      "gpu-permission",
                      fmt::format("this user may not open {}", device.string()),
                      {fmt::format("it has mode {:o} and group {}, and this is user {}",
                                   info.st_mode & 0777, info.st_gid, getuid())},
                      cure_for_permission(info)});
  return false;
}

// ROCm counts only the GPUs whose render node it can open.
Gpus usable_amd_gpus(const Machine& machine, Findings& findings) {
  if (!check_access(machine.root / "dev/kfd", findings)) return {};
  Gpus usable = openable_gpus(machine.amd);
  if (usable.empty()) check_access(machine.amd[0].device, findings);
  const std::vector<int> pretended = version_numbers(machine.variable("HSA_OVERRIDE_GFX_VERSION"));
  for (Gpu& gpu : usable) {
    if (pretended.size() == 3)
      gpu.target = fmt::format("gfx{}{:x}{:x}", pretended[0], pretended[1], pretended[2]);
  }
  return usable;
}

// A driver that is loaded is not to be installed again.
Finding explain_no_gpu(const Machine& machine, const GpuVendor& vendor) {
  const std::string cause =
      fmt::format("no {} GPU was found, so JAX will use the CPU", vendor.name);
  const auto finding = [&](const std::string& evidence, const std::string& cure) {
    return Finding{Severity::fault, "no-gpu", cause, {evidence}, cure};
  };
  if (vendor == kAmd && fs::exists(machine.root / "sys/class/kfd")) {
    return finding("no readable node of /sys/class/kfd/kfd/topology is a GPU",
                   std::string("the amdgpu driver is loaded, and `sudo dmesg | grep -i kfd` says "
                               "why it took no GPU; ") +
                       kAmdInContainer);
  }
  if (vendor == kAmd) {
    return finding("/sys/class/kfd does not exist, so the amdgpu driver is not loaded",
                   std::string("install and load the amdgpu driver; ") + kAmdInContainer);
  }
  if (fs::exists(machine.root / "proc/driver/nvidia/version")) {
    return finding("NVIDIA's driver is loaded, but nvidia-smi is absent, fails or lists none",
                   "run nvidia-smi for its reason; in a container, pass --gpus all, and in a batch "
                   "job, ask for a GPU");
  }
  return finding(
      "nvidia-smi is absent, fails or lists none",
      fs::exists(machine.root / "dev/dxg")
          ? "install NVIDIA's driver in Windows, not in WSL, and put /usr/lib/wsl/lib on PATH"
          : "install NVIDIA's driver; in a container, pass --gpus all");
}

void check_shared_memory(const Machine& machine, std::size_t gpus, Findings& findings) {
  struct statvfs disk {};
  if (gpus < 2 || statvfs((machine.root / "dev/shm").c_str(), &disk) != 0) return;
  const std::uint64_t megabytes = disk.f_blocks * disk.f_frsize >> 20;
  if (megabytes > 64) return;
  findings.push_back({Severity::warning,
                      "shared-memory",
                      "/dev/shm is too small for collectives across GPUs",
                      {fmt::format("it has {} MB, and {} GPUs are visible", megabytes, gpus)},
                      "start the container with --shm-size=16g"});
}

void check_targets(const GpuVendor& vendor, const Gpus& gpus,
                   const std::vector<CodeNeeds>& libraries, Findings& findings) {
  const bool is_amd = vendor == kAmd;
  std::set<std::string> seen;
  for (const Gpu& gpu : gpus) {
    if (!seen.insert(gpu.target).second) continue;
    std::map<std::string, Strings> lacking;  // By the targets that they have.
    for (const CodeNeeds& code : libraries) {
      Strings targets(code.gpu_targets.begin(), code.gpu_targets.end());
      std::erase_if(targets,
                    [&](const std::string& target) { return contains(target, "_") == is_amd; });
      const bool runs = std::any_of(targets.begin(), targets.end(),
                                    [&](const std::string& t) { return runs_on(t, gpu.target); });
      if (!runs && !targets.empty())
        lacking[join(targets, ", ")].push_back(code.library.filename());
    }
    if (lacking.empty()) continue;
    Strings evidence;
    for (const auto& [targets, names] : lacking)
      evidence.push_back(fmt::format("{}: code for {}", summarize(names), targets));
    std::string cure = fmt::format("build for it: jaxstack config --set {}={}",
                                   vendor.targets_setting, gpu.target);
    if (gpus.size() > 1)
      cure += fmt::format("; or leave GPU {} out of {}", gpu.index, vendor.visible_devices);
    findings.push_back({Severity::fault, "gpu-target",
                        fmt::format("there is no code for GPU {}, a {}", gpu.index, gpu.target),
                        evidence, cure});
  }
}

}  // namespace

Machine Machine::detect(const Runner& runner) {
  return {"/", runner.variables().all(), amd_gpus(), nvidia_gpus(runner)};
}

void check_gpus(const Machine& machine, const GpuVendor& vendor,
                const std::vector<CodeNeeds>& libraries, Findings& findings) {
  const bool is_amd = vendor == kAmd;
  // WSL has one device for all GPUs, and says nothing about them.
  if (is_amd && fs::exists(machine.root / "dev/dxg")) return;
  if (machine.gpus_of(vendor).empty()) {
    findings.push_back(explain_no_gpu(machine, vendor));
    return;
  }
  const Gpus usable = is_amd ? usable_amd_gpus(machine, findings) : machine.nvidia;
  if (usable.empty()) return;
  const Visibility visible = visible_gpus(vendor, usable, machine.environment);
  if (visible.gpus.empty() || !visible.ignored.empty()) {
    Strings evidence = visible.settings;
    evidence.push_back(fmt::format("there are {} GPUs, numbered from 0", usable.size()));
    findings.push_back(
        {visible.gpus.empty() ? Severity::fault : Severity::warning, "visible-devices",
         visible.gpus.empty() ? "a variable hides every GPU"
                              : visible.ignored[0] + " names no GPU, and ends that list",
         evidence,
         visible.settings.size() > 1 ? "set only ROCR_VISIBLE_DEVICES: the other variable counts "
                                       "from 0 among the GPUs that it leaves"
                                     : "unset it, or list numbers of GPUs, separated by commas"});
  }
  check_shared_memory(machine, visible.gpus.size(), findings);
  check_targets(vendor, visible.gpus, libraries, findings);
}

void check_platforms(const Machine& machine, const Strings& backends, Findings& findings) {
  const std::string name =
      machine.variable("JAX_PLATFORMS").empty() ? "JAX_PLATFORM_NAME" : "JAX_PLATFORMS";
  const Strings asked = split(machine.variable(name), ",");
  const std::string setting = fmt::format("{}={}", name, machine.variable(name));
  for (const GpuVendor& vendor : kGpuVendors) {
    const std::string backend = vendor.backend;
    const Gpus& gpus = machine.gpus_of(vendor);
    const bool has_plugin = contains(backends, backend);
    const std::string cure = fmt::format(
        "install the {0} plugin of your JAX version: jax-{0}N-pjrt and jax-{0}N-plugin", backend);
    if (!has_plugin && contains(asked, backend)) {
      findings.push_back(
          {Severity::fault,
           "no-plugin",
           fmt::format("the backend `{}` is asked for, but no plugin provides it", backend),
           {setting},
           cure});
    } else if (backends.empty() && asked.empty() && !gpus.empty() && !gpus[0].integrated) {
      findings.push_back({Severity::warning,
                          "no-plugin",
                          "a GPU is present, but no plugin for it, so JAX will use the CPU",
                          {"GPU 0 is a " + gpus[0].target},
                          cure});
    } else if (has_plugin && backends.size() == 1 && !asked.empty() && asked[0] != backend &&
               asked[0] != "gpu") {
      findings.push_back(
          {Severity::warning,
           "platforms",
           fmt::format("a variable keeps JAX from choosing the `{}` backend", backend),
           {setting},
           "unless that is meant, unset " + name});
    }
  }
}

void check_cpu(const Machine& machine, const std::vector<CodeNeeds>& libraries,
               Findings& findings) {
  std::ifstream file(machine.root / "proc/cpuinfo");
  std::string line;
  while (std::getline(file, line) && !line.starts_with("flags")) {
  }
  const Strings flags = split(line, " \t");
  if (flags.empty()) return;  // Only x86 has this line.
  if (!contains(flags, "avx")) {
    findings.push_back({Severity::fault,
                        "cpu-features",
                        "this CPU lacks AVX, which released builds of jaxlib need",
                        {"/proc/cpuinfo has no flag avx"},
                        "give the virtual machine the host's CPU type, or build with `jaxstack "
                        "config --set compiler.cpu_features=default`"});
  }
  static const std::vector<Strings> levels = {
      {},
      {},
      {"cx16", "popcnt", "sse4_2", "ssse3"},
      {"avx2", "bmi2", "f16c", "fma", "movbe"},
      {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}};
  for (const CodeNeeds& code : libraries) {
    Strings absent = levels.at(static_cast<std::size_t>(code.isa_level));
    std::erase_if(absent, [&](const std::string& flag) { return contains(flags, flag); });
    if (absent.empty()) continue;
    findings.push_back(
        {Severity::fault,
         "cpu-features",
         fmt::format("{} is built for x86-64-v{}, which this CPU is not", code.library.string(),
                     code.isa_level),
         {"/proc/cpuinfo lacks " + join(absent, ", ")},
         "build it again with `jaxstack config --set compiler.cpu_features=release`"});
  }
}

}  // namespace jaxstack
