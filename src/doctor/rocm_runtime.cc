#include "doctor/checks.h"
#include "doctor/plugin_facts.h"
#include "host/rocm.h"
#include "util/shell.h"

namespace jaxstack {
namespace {

// The one whose HIP runtime would be loaded, else the one that a user would name.
std::optional<RocmInstall> rocm_in_use(const Inventory& inventory, const fs::path& hip_library,
                                       const Machine& machine) {
  std::vector<fs::path> roots;
  if (!hip_library.empty()) roots.push_back(fs::canonical(hip_library).parent_path().parent_path());
  if (!machine.variable("ROCM_PATH").empty())
    roots.push_back(rocm_root(machine.variable("ROCM_PATH")));
  for (const std::string& site : inventory.sites) roots.emplace_back(site + "/_rocm_sdk_core");
  if (const auto system = find_system_rocm(machine.root / "opt")) roots.push_back(*system);
  for (const fs::path& root : roots) {
    const auto pip = inventory.distributions.find("rocm-sdk-core");
    if (root.filename() == "_rocm_sdk_core" && pip != inventory.distributions.end() &&
        !file_signature(root).empty()) {
      return RocmInstall{root, pip->second.version()};
    }
    if (const std::string version = rocm_version(root); !version.empty())
      return RocmInstall{root, version};
  }
  return std::nullopt;
}

// A file with which XLA compiles for the GPU, unless it has the like built in.
struct RocmTool {
  std::string id, file, variable, below_variable;
  Strings folders;  // Where XLA looks, then where other layouts have it.
};

// The last word on a boolean flag in XLA_FLAGS.
std::optional<bool> xla_switch(const Machine& machine, const std::string& name) {
  std::optional<bool> value;
  for (const std::string& flag : split(machine.variable("XLA_FLAGS"), " ")) {
    if (matches_any({name, name + "=*"}, flag))
      value = !matches_any({"*=false", "*=0"}, lower(flag));
  }
  return value;
}

// A library may hold both ways to link. Which is its default is not in its constants: the built-in
// one from 0.8 on.
bool needs_rocm_tool(const RocmTool& tool, const PluginFacts& facts, const PluginPackage& pjrt,
                     const Machine& machine) {
  const std::vector<int> release = version_numbers(pjrt.version);
  // One that only forwards to XLA says nothing of it.
  if (!facts.has_text("ld.lld")) return release < std::vector{0, 11};
  if (tool.file == "ld.lld") {
    return facts.has_text("unable to find ld.lld") &&
           (!facts.has_text("ld.lld (in-process)") ||
            !xla_switch(machine, "--xla_gpu_use_inprocess_lld")
                 .value_or(release >= std::vector{0, 8}));
  }
  return facts.has_text(tool.file) &&
         (!facts.has_text("embeded device lib") ||
          !xla_switch(machine, "--xla_gpu_use_embeded_device_lib").value_or(true));
}

// XLA looks for these below ROCM_PATH, wherever the libraries came from.
void check_rocm_compiler(const RocmInstall& rocm, const PluginPackage& pjrt,
                         const PluginFacts& facts, const Machine& machine, Findings& findings) {
  const std::string named = machine.variable("ROCM_PATH");
  const fs::path root = named.empty() ? machine.root / "opt/rocm" : fs::path(named);
  const std::vector<RocmTool> tools = {
      {"rocm-linker", "ld.lld", "LLVM_PATH", "bin", {"llvm/bin", "lib/llvm/bin"}},
      {"rocm-bitcode",
       "ocml.bc",
       "HIP_DEVICE_LIB_PATH",
       "",
       {"amdgcn/bitcode", "lib/llvm/amdgcn/bitcode"}}};
  for (const RocmTool& tool : tools) {
    const auto obeys = [&](const std::string& name) {
      return !facts.has_text("ld.lld") || facts.knows_variable(name);
    };
    const std::string chosen = machine.variable(tool.variable);
    const fs::path expected =
        (chosen.empty() || !obeys(tool.variable) ? root / tool.folders[0]
                                                 : fs::path(chosen) / tool.below_variable) /
        tool.file;
    if (!file_signature(expected).empty() || !needs_rocm_tool(tool, facts, pjrt, machine)) continue;
    const bool is_guess =
        !facts.has_text("ld.lld") && version_numbers(pjrt.version) >= std::vector{0, 10};
    Finding finding = {
        is_guess ? Severity::warning : Severity::fault,
        tool.id,
        fmt::format("XLA will not find ROCm's {}, with which it compiles for the GPU", tool.file),
        {expected.string() + " does not exist"},
        fmt::format("install {} for {}", tool.file == "ld.lld" ? "rocm-llvm" : "rocm-device-libs",
                    rocm.describe())};
    for (const std::string& folder : tool.folders) {
      const fs::path present = rocm.root / folder;
      if (file_signature(present / tool.file).empty()) continue;
      finding.evidence.push_back("it is in " + present.string());
      if (obeys(tool.variable)) {
        finding.cure = fmt::format(
            "export {}={}", tool.variable,
            shell_quote((tool.below_variable.empty() ? present : present.parent_path()).string()));
      } else if (folder == tool.folders[0] && obeys("ROCM_PATH")) {
        finding.cure = "export ROCM_PATH=" + shell_quote(rocm.root.string());
      } else {
        finding.cure = fmt::format("make {} a link to that folder; this plugin reads no {}",
                                   expected.parent_path().string(), tool.variable);
      }
      break;
    }
    findings.push_back(finding);
  }
}

// WSL has one device for all GPUs, and no KFD.
void check_wsl_discovery(const PluginPackage& pjrt, const PluginFacts& facts,
                         const Machine& machine, Findings& findings) {
  if (!fs::exists(machine.root / "dev/dxg") || fs::exists(machine.root / "sys/class/kfd") ||
      !contains(facts.start_up_code(), "/sys/class/kfd") ||
      contains(facts.start_up_code(), "/dev/dxg"))
    return;
  findings.push_back(
      {Severity::fault,
       "gpu-discovery",
       fmt::format("{} {} does not know WSL, so it finds no GPU and JAX will use the CPU",
                   pjrt.distribution(), pjrt.version),
       {"it counts GPUs in /sys/class/kfd, which does not exist",
        "it never looks for /dev/dxg, which WSL has in its place"},
       "install a later plugin, with its jax and jaxlib; the published ones know WSL from 0.9.1 "
       "on"});
}

// Patch releases have the same libraries.
bool is_older_rocm(const std::string& installed, const std::string& wanted) {
  std::vector<int> floor = version_numbers(wanted);
  floor.resize(std::min<std::size_t>(floor.size(), 2));
  return version_numbers(installed) < floor;
}

}  // namespace

std::optional<RocmInstall> check_rocm(const Inventory& inventory, const fs::path& hip_library,
                                      const Machine& machine, Findings& findings) {
  std::optional<RocmInstall> rocm = rocm_in_use(inventory, hip_library, machine);
  for (const PluginPackage& plugin : inventory.plugins) {
    if (plugin.vendor != kAmd || !plugin.is_pjrt) continue;
    const PluginFacts facts(inventory, plugin);
    check_wsl_discovery(plugin, facts, machine, findings);
    if (!rocm) continue;
    const std::string fitting = rocm_namespace(rocm->version);
    const std::string built_for = facts.built_for_rocm();
    const std::string major = plugin.generation == "60" ? "6" : plugin.generation;
    // A name is a constant in some builds, so what the files say comes first.
    const std::string wanted = built_for.empty() ? major : built_for;
    const std::string cause = fmt::format("{} is built for ROCm {}, but ROCm {} is installed",
                                          plugin.distribution(), wanted, rocm->version);
    const Strings evidence = {plugin.describe(), rocm->describe()};
    if (rocm_namespace(wanted) != fitting) {
      findings.push_back({Severity::fault, "rocm-version", cause, evidence,
                          plugin.generation == fitting
                              ? cure_for_missing_rocm(inventory, rocm)
                              : fmt::format("install ROCm {}, or replace the plugin with "
                                            "jax-rocm{}-pjrt and jax-rocm{}-plugin"
                                            " in a release that is built for it",
                                            wanted, fitting, fitting)});
      continue;
    }
    if (is_older_rocm(rocm->version, built_for))
      findings.push_back({Severity::warning, "rocm-version", cause, evidence,
                          cure_for_missing_rocm(inventory, rocm)});
    check_rocm_compiler(*rocm, plugin, facts, machine, findings);
  }
  return rocm;
}

std::string cure_for_missing_rocm(const Inventory& inventory,
                                  const std::optional<RocmInstall>& rocm) {
  const std::unique_ptr<PluginFacts> facts = rocm_plugin_facts(inventory);
  const std::string built_for = facts ? facts->built_for_rocm() : "";
  if (!rocm) {
    return fmt::format(
        "install {}; if that is already somewhere else, add its lib folder to LD_LIBRARY_PATH",
        built_for.empty() ? "the ROCm that the plugin is named after"
                          : "ROCm " + built_for + ", which the plugin was built for");
  }
  std::string other = fmt::format(
      "install ROCm {}, which the plugin was built for, or another plugin, built for ROCm {}",
      built_for, rocm->version);
  if (is_older_rocm(rocm->version, built_for) ||
      (!built_for.empty() && rocm_namespace(built_for) != rocm_namespace(rocm->version)))
    return other;
  if (!built_for.empty() && is_older_rocm(built_for, rocm->version))
    return fmt::format("add the packages of {} that have them; if it has none, {}",
                       rocm->describe(), other);
  return fmt::format(
      "{} lacks them. Add its packages that have them; if it has none, install another plugin, "
      "built for this ROCm",
      rocm->describe());
}

}  // namespace jaxstack
