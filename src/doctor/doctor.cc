#include "doctor/doctor.h"

#include <future>

#include "binary/device_code.h"
#include "doctor/build_needs.h"
#include "doctor/cuda_runtime.h"
#include "doctor/cures.h"
#include "doctor/installed_files.h"
#include "doctor/libraries.h"
#include "doctor/requirements.h"
#include "doctor/rocm_runtime.h"
#include "doctor/start_up.h"
#include "doctor/versions.h"
#include "install/environment.h"

namespace jaxstack {
namespace {

// Returns nothing, with a finding, if the step fails.
template <typename Step>
auto unless_broken(const std::string& id, const std::string& evidence, Findings& findings,
                   Step step) -> std::optional<decltype(step())> {
  try {
    return step();
  } catch (const Error& error) {
    if (error.status() == Exit::interrupted) throw;
    findings.push_back({Severity::fault, id, error.what(), {evidence}, error.hint()});
    return std::nullopt;
  }
}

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
    const auto targets = unless_broken("library-damaged", library, findings,
                                       [&] { return gpu_targets(ElfFile(library)); });
    needs.push_back({library, targets.value_or(std::set<std::string>()), linkage->isa_level});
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
  const std::vector<const Distribution*> needed = check_requirements(inventory, findings);
  check_installed_files(inventory, needed, deep, findings, diagnosis.unchecked);
  const Strings backends = inventory.backends();
  if (contains(backends, kAmd.backend)) {
    diagnosis.rocm =
        check_rocm(inventory, simulation.loaded_as("libamdhip64."), diagnosis.machine, findings);
  }
  check_libraries(inventory, simulation, findings);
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
  if (!deep) diagnosis.unchecked.emplace_back("whether JAX starts and computes; --deep tries that");
  if (!deep && contains(backends, kNvidia.backend))
    diagnosis.unchecked.emplace_back(
        "whether cuDNN is as new as the one that the plugin was built with");
  if (!backends.empty()) {
    diagnosis.unchecked.emplace_back(
        "libraries that another package, such as PyTorch, loads before JAX in your program");
    diagnosis.unchecked.emplace_back("collectives across GPUs, and how much GPU memory is free");
  }
}

}  // namespace

Json Diagnosis::to_json() const {
  Json result = {{"ok", !has_fault()},        {"workspace", workspace ? Json(*workspace) : Json()},
                 {"python", nullptr},         {"packages", Json::array()},
                 {"gpus", Json::array()},     {"backend", nullptr},
                 {"findings", Json::array()}, {"unchecked", unchecked}};
  if (inventory) {
    result["python"] = {{"executable", inventory->python}, {"version", inventory->python_version}};
    for (const auto& [name, package] : inventory->packages()) {
      result["packages"].push_back(
          {{"name", name}, {"version", package.version}, {"folder", package.folder}});
    }
  }
  for (const GpuVendor& vendor : kGpuVendors) {
    for (const Gpu& gpu : machine.gpus_of(vendor))
      result["gpus"].push_back({{"index", gpu.index}, {"target", gpu.target}});
  }
  if (backend && !backend->name.empty())
    result["backend"] = {{"name", backend->name}, {"devices", backend->devices}};
  for (const Finding& finding : findings) {
    result["findings"].push_back(
        {{"severity", finding.severity == Severity::fault ? "fault" : "warning"},
         {"id", finding.id},
         {"cause", finding.cause},
         {"evidence", finding.evidence},
         {"cure", finding.cure}});
  }
  return result;
}

Diagnosis diagnose(const Runner& runner, const std::string& python, bool deep) {
  // nvidia-smi may take as long as everything else.
  auto machine = std::async(std::launch::async, [&] { return Machine::detect(runner); });
  Diagnosis diagnosis;
  Findings& findings = diagnosis.findings;
  diagnosis.workspace = Workspace::find_root(fs::current_path());
  const std::optional<Workspace> workspace =
      diagnosis.workspace
          ? unless_broken("build-settings", "in " + diagnosis.workspace->string(), findings,
                          [] { return Workspace::find(fs::current_path()); })
          : std::nullopt;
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
    diagnosis.inventory =
        unless_broken("python", executable, findings, [&] { return Inventory::of(executable); });
  }
  if (workspace) check_build(*workspace, is_own ? diagnosis.inventory : std::nullopt, findings);
  diagnosis.machine = machine.get();
  if (diagnosis.inventory) {
    examine_environment(runner, is_own ? built_libraries(*workspace) : std::vector<fs::path>(),
                        deep, diagnosis);
    if (deep) {
      diagnosis.backend = JaxBackend::start(diagnosis.inventory->python);
      check_start_up(*diagnosis.inventory, diagnosis.machine, *diagnosis.backend, findings);
    }
    merge_cures(*diagnosis.inventory, findings);
  }
  std::stable_partition(findings.begin(), findings.end(),
                        [](const Finding& f) { return f.severity == Severity::fault; });
  return diagnosis;
}

}  // namespace jaxstack
