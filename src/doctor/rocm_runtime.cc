#include "doctor/checks.h"
#include "host/rocm.h"
#include "util/shell.h"

namespace jaxstack {
namespace {

struct RocmInstall {
  fs::path root;
  std::string version;
};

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

// XLA looks for these below ROCM_PATH, wherever the libraries came from.
void check_rocm_compiler(const RocmInstall& rocm, const PluginPackage& pjrt, const Machine& machine,
                         Findings& findings) {
  const std::string named = machine.variable("ROCM_PATH");
  const fs::path root = named.empty() ? machine.root / "opt/rocm" : fs::path(named);
  struct Part {
    std::string id, file, variable, below_variable;
    Strings folders;  // Where XLA looks, then where other layouts have it.
  };
  const std::vector<Part> parts = {
      {"rocm-linker", "ld.lld", "LLVM_PATH", "bin", {"llvm/bin", "lib/llvm/bin"}},
      {"rocm-bitcode",
       "ocml.bc",
       "ROCM_DEVICE_LIB_PATH",
       "",
       {"amdgcn/bitcode", "lib/llvm/amdgcn/bitcode"}}};
  // The published plugins of 0.10 can link in their own process, so they may get by.
  const bool may_get_by = version_numbers(pjrt.version) >= std::vector{0, 10};
  for (const Part& part : parts) {
    const std::string chosen = machine.variable(part.variable);
    const fs::path expected =
        (chosen.empty() ? root / part.folders[0] : fs::path(chosen) / part.below_variable) /
        part.file;
    if (!file_signature(expected).empty()) continue;
    Finding finding = {
        may_get_by ? Severity::warning : Severity::fault,
        part.id,
        fmt::format("XLA will not find ROCm's {}, with which it compiles for the GPU", part.file),
        {expected.string() + " does not exist"},
        "install ROCm's LLVM and device libraries (rocm-llvm, rocm-device-libs), and set ROCM_PATH "
        "to their root"};
    for (const std::string& folder : part.folders) {
      const fs::path present = rocm.root / folder;
      if (file_signature(present / part.file).empty()) continue;
      finding.evidence.push_back("it is in " + present.string());
      finding.cure = fmt::format(
          "export {}={}", part.variable,
          shell_quote((part.below_variable.empty() ? present : present.parent_path()).string()));
      break;
    }
    findings.push_back(finding);
  }
}

}  // namespace

std::string check_rocm(const Inventory& inventory, const fs::path& hip_library,
                       const Machine& machine, Findings& findings) {
  const std::optional<RocmInstall> rocm = rocm_in_use(inventory, hip_library, machine);
  if (!rocm) return "";
  std::string description = fmt::format("ROCm {} in {}", rocm->version, rocm->root.string());
  const std::string fitting = rocm_namespace(rocm->version);
  for (const PluginPackage& plugin : inventory.plugins) {
    if (plugin.vendor != kAmd || !plugin.is_pjrt) continue;
    const std::string major = plugin.generation == "60" ? "6" : plugin.generation;
    if (rocm_namespace(major) == fitting) {
      check_rocm_compiler(*rocm, plugin, machine, findings);
      continue;
    }
    findings.push_back(
        {Severity::fault,
         "rocm-version",
         fmt::format("{} is built for ROCm {}, but ROCm {} is installed", plugin.distribution(),
                     major, rocm->version),
         {plugin.describe(), description},
         fmt::format(
             "install ROCm {}, or replace the plugin with jax-rocm{}-pjrt and jax-rocm{}-plugin",
             major, fitting, fitting)});
  }
  return description;
}

}  // namespace jaxstack
