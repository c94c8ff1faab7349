#include "doctor/doctor.h"

#include <future>

#include "binary/device_code.h"
#include "doctor/checks.h"
#include "install/environment.h"

namespace jaxstack {
namespace {

std::vector<fs::path> plugin_libraries(const Inventory& inventory, Findings& findings) {
  std::vector<fs::path> libraries;
  for (const PluginPackage& plugin : inventory.plugins) {
    const std::vector<fs::path> own = plugin.libraries();
    libraries.insert(libraries.end(), own.begin(), own.end());
    if (!own.empty()) continue;
    findings.push_back(
        {Severity::fault,
         "library-damaged",
         plugin.distribution() + " has lost its libraries, so JAX passes over it",
         {plugin.folder.string() + " holds no .so file"},
         "",
         {.reinstall = {fmt::format("{}=={}", plugin.distribution(), plugin.version)}}});
  }
  return libraries;
}

std::vector<CodeNeeds> read_code_needs(const std::vector<fs::path>& libraries,
                                       LoadSimulation& simulation, Findings& findings) {
  std::vector<CodeNeeds> needs;
  for (const fs::path& library : libraries) {
    const Linkage* linkage = simulation.linkage_of(library);
    if (linkage == nullptr || linkage->machine == EM_NONE) continue;
    needs.push_back({library, {}, linkage->isa_level});
    unless_broken("library-damaged", library, findings,
                  [&] { needs.back().gpu_targets = gpu_targets(ElfFile(library)); });
  }
  return needs;
}

void examine_environment(const Runner& runner, std::vector<fs::path> libraries, bool deep,
                         Diagnosis& diagnosis) {
  const Inventory& inventory = *diagnosis.inventory;
  Findings& findings = diagnosis.findings;
  check_versions(inventory, findings);
  for (const fs::path& library : plugin_libraries(inventory, findings)) {
    if (std::find(libraries.begin(), libraries.end(), library) == libraries.end())
      libraries.push_back(library);
  }
  LoadSimulation simulation(runner, inventory, libraries);
  const bool keeps_cuda = check_cuda_generation(inventory, simulation, diagnosis.machine, findings);
  const std::vector<const InstalledDistribution*> needed = check_requirements(inventory, findings);
  check_installed_files(inventory, needed, deep, findings, diagnosis.unchecked);
  const Strings backends = inventory.backends();
  const std::optional<RocmInstall> rocm =
      contains(backends, kAmd.backend)
          ? check_rocm(inventory, simulation.loaded_as("libamdhip64."), diagnosis.machine, findings)
          : std::nullopt;
  if (rocm) diagnosis.rocm = rocm->describe();
  check_libraries(inventory, simulation, rocm, findings);
  check_ffi_packages(inventory, deep, findings);
  if (keeps_cuda) check_cuda(runner, inventory, simulation, diagnosis.machine, findings);
  const std::vector<CodeNeeds> needs =
      read_code_needs(keeps_cuda ? libraries : std::vector<fs::path>(), simulation, findings);
  const std::vector<GpuVendor> vendors = inventory.vendors();
  const auto has_gpus = [&](const GpuVendor& vendor) {
    return !diagnosis.machine.gpus_of(vendor).empty();
  };
  // One vendor's GPUs are enough for an environment that serves both.
  const bool has_any = std::any_of(vendors.begin(), vendors.end(), has_gpus);
  for (const GpuVendor& vendor : vendors) {
    if (has_gpus(vendor) || !has_any) check_gpus(diagnosis.machine, vendor, needs, findings);
  }
  check_platforms(diagnosis.machine, backends, findings);
  check_cpu(diagnosis.machine, needs, findings);
  if (!backends.empty()) {
    diagnosis.unchecked.emplace_back(
        "libraries that another package, such as PyTorch, loads before JAX in your program");
    diagnosis.unchecked.emplace_back("collectives across GPUs, and how much GPU memory is free");
  }
}

// Unasked, only where there is a plugin and its files show no fault, and then not for long.
void start_jax(bool deep, Diagnosis& diagnosis) {
  constexpr int kPatience = 4;
  const Inventory& inventory = *diagnosis.inventory;
  const bool has_fault =
      std::any_of(diagnosis.findings.begin(), diagnosis.findings.end(),
                  [](const Finding& each) { return each.severity == Severity::fault; });
  std::string unchecked = "whether JAX starts and computes; --deep tries that";
  if (deep || (!has_fault && !inventory.plugins.empty())) {
    JaxBackend backend = JaxBackend::start(
        inventory.python, {{"JAXSTACK_BACKEND_SECONDS", deep ? "" : std::to_string(kPatience)}});
    if (backend.unfinished.empty()) {
      check_start_up(inventory, diagnosis.machine, backend, diagnosis.findings);
      diagnosis.backend = std::move(backend);
      return;
    }
    unchecked = fmt::format("whether JAX {}, since {}; --deep waits for it",
                            backend.name.empty() ? "starts" : "computes", backend.unfinished);
    diagnosis.is_inconclusive = true;
    if (!backend.name.empty()) {
      check_start_up(inventory, diagnosis.machine, backend, diagnosis.findings);
      diagnosis.backend = std::move(backend);
    }
  }
  diagnosis.unchecked.insert(diagnosis.unchecked.begin(), unchecked);
}

}  // namespace

Diagnosis diagnose(const Runner& runner, const std::string& python, bool deep) {
  // nvidia-smi may take as long as everything else.
  auto machine = std::async(std::launch::async, [&] { return Machine::detect(runner); });
  Diagnosis diagnosis;
  Findings& findings = diagnosis.findings;
  diagnosis.workspace = Workspace::find_root(fs::current_path());
  std::optional<Workspace> workspace;
  if (diagnosis.workspace)
    unless_broken("build-settings", "in " + diagnosis.workspace->string(), findings,
                  [&] { workspace.emplace(Workspace::find(fs::current_path())); });
  const fs::path own = workspace ? Environment(runner, *workspace).interpreter() : fs::path();
  const bool is_own =
      workspace && (python.empty() || resolve_path(fs::current_path(), python) == own);
  if (is_own && !fs::exists(own)) {
    findings.push_back({Severity::warning,
                        "no-environment",
                        "the workspace has no environment yet",
                        {own.string() + " does not exist"},
                        "jaxstack refresh"});
  } else {
    const fs::path executable = is_own ? own : choose_python(runner.variables(), python);
    unless_broken("python", executable, findings,
                  [&] { diagnosis.inventory = Inventory::of(executable); });
  }
  if (workspace) check_build(*workspace, is_own ? diagnosis.inventory : std::nullopt, findings);
  diagnosis.machine = machine.get();
  if (diagnosis.inventory) {
    examine_environment(runner, is_own ? built_libraries(*workspace) : std::vector<fs::path>(),
                        deep, diagnosis);
    start_jax(deep, diagnosis);
    merge_cures(*diagnosis.inventory, findings);
  }
  std::stable_partition(findings.begin(), findings.end(),
                        [](const Finding& f) { return f.severity == Severity::fault; });
  return diagnosis;
}

}  // namespace jaxstack
