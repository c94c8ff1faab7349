#include <unistd.h>

#include <fstream>

#include "binary/api_version.h"
#include "doctor/checks.h"
#include "doctor/plugin_facts.h"
#include "util/shell.h"
#include "wheel/requirement.h"

namespace jaxstack {
namespace {

using Numbers = std::vector<int>;

// From NVIDIA's release notes.
constexpr int kOldestDriverFor12 = 525;
constexpr int kOldestDriverFor13 = 580;
constexpr int kOldestGpuFor12 = 50;
constexpr int kOldestGpuFor13 = 75;

// The first ptxas that knows that compute capability.
Numbers first_ptxas_for(int capability) {
  if (capability == 110) return {13, 0};
  if (capability == 103 || capability >= 121) return {12, 9};
  return capability >= 100 ? Numbers{12, 8} : Numbers{11, 8};
}

// 90 for an sm_90, for each that this job sees.
std::set<int> capabilities(const Machine& machine) {
  std::set<int> found;
  for (const Gpu& gpu : visible_gpus(kNvidia, machine.nvidia, machine.environment).gpus)
    found.insert(std::stoi(gpu.target.substr(3)));
  return found;
}

const PluginPackage* cuda_backend(const Inventory& inventory, const Findings& findings) {
  for (const PluginPackage& plugin : inventory.plugins) {
    const auto removes = [&](const Finding& finding) {
      return contains(finding.packages.uninstall, plugin.distribution());
    };
    if (plugin.vendor == kNvidia && plugin.is_pjrt && !cuda_libraries(plugin.generation).empty() &&
        std::none_of(findings.begin(), findings.end(), removes))
      return &plugin;
  }
  return nullptr;
}

// NVIDIA names the file behind a soname after its whole version.
Numbers version_in_name(const fs::path& library) {
  const std::string name = fs::canonical(library).filename();
  const Numbers numbers =
      version_numbers(name.substr(std::min(name.find(".so."), name.size() - 4) + 4));
  return numbers.size() > 1 ? numbers : Numbers();
}

struct Driver {
  LoadedLibrary library;
  Numbers version;  // Empty if unknown.
};

std::optional<Driver> find_driver(LoadSimulation& simulation, const SearchPlaces& places) {
  const std::vector<LoadedLibrary> copies = simulation.copies("libcuda.so.1", places);
  if (copies.empty()) return std::nullopt;
  const Numbers version = version_in_name(copies[0].path);
  // WSL's is 1.1.
  return Driver{copies[0], version < Numbers{2} ? Numbers() : version};
}

// From "NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.65.06  DATE".
Numbers kernel_module_version(const Machine& machine) {
  std::ifstream file(machine.root / "proc/driver/nvidia/version");
  std::string line;
  std::getline(file, line);
  for (const std::string& word : split(line, " ")) {
    if (version_numbers(word).size() > 1) return version_numbers(word);
  }
  return {};
}

void check_driver(const PluginPackage& pjrt, LoadSimulation& simulation, const SearchPlaces& places,
                  const Machine& machine, Findings& findings) {
  const std::optional<Driver> driver = find_driver(simulation, places);
  if (!driver) {
    findings.push_back(
        {Severity::fault, "cuda-driver", "NVIDIA's driver library, libcuda.so.1, is not installed",
         describe_places(places), "install the driver; in a container, pass --gpus all"});
    return;
  }
  const fs::path file = fs::canonical(driver->library.path);
  const auto add = [&](const std::string& cause, const std::string& cure) {
    findings.push_back(
        {Severity::fault, "cuda-driver", cause, {"the loader takes " + file.string()}, cure});
  };
  const int oldest = pjrt.generation == "13" ? kOldestDriverFor13 : kOldestDriverFor12;
  const Numbers module = kernel_module_version(machine);
  if (contains(driver->library.path.string(), "/stubs/") || contains(file.string(), "/stubs/")) {
    add("the toolkit's stub hides NVIDIA's driver library",
        "take the stubs folder out of " + driver->library.found_through);
  } else if (driver->version.empty()) {
    return;
  } else if (driver->version[0] < oldest && module < Numbers{oldest}) {
    add(fmt::format("NVIDIA's driver {} is too old for CUDA {}", driver->version[0],
                    pjrt.generation),
        fmt::format("install driver {} or later", oldest));
  } else if (driver->version < module ||
             // A newer library works only if it is from the package for forward compatibility.
             (!module.empty() && driver->version != module && !contains(file.string(), "compat"))) {
    add(fmt::format("the driver's library is {}, but its kernel module is {}",
                    dotted(driver->version), dotted(module)),
        driver->library.found_through == "LD_LIBRARY_PATH"
            ? fmt::format("take {} out of LD_LIBRARY_PATH",
                          driver->library.path.parent_path().string())
            : "restart the machine, so that the installed driver is the one that runs");
  }
}

// The lowest version that the plugin's metadata allows of a wheel whose name starts so.
Numbers floor_of(const Inventory& inventory, const PluginPackage& pjrt, const std::string& wheel) {
  const auto kernels =
      inventory.distributions.find(fmt::format("jax-cuda{}-plugin", pjrt.generation));
  if (kernels == inventory.distributions.end()) return {};
  for (const std::string& line : kernels->second.field("requires-dist")) {
    const Requirement requirement = Requirement::parse(line);
    if (!requirement.name.starts_with(wheel)) continue;
    for (const std::string& clause : split(requirement.specifiers, ", ")) {
      if (clause.starts_with(">=")) return version_numbers(clause.substr(2));
    }
  }
  return {};
}

// A file's name may have fewer parts than a wheel's version.
bool is_below(const Numbers& version, Numbers floor) {
  floor.resize(std::min(floor.size(), version.size()));
  return version < floor;
}

// For a toolkit's own libraries. Those of wheels have requirements.
void check_library_versions(const Inventory& inventory, const PluginPackage& pjrt,
                            const LoadSimulation& simulation, Findings& findings) {
  for (const auto& [stem, wheel] : {std::pair{"libcudnn.so.", "nvidia-cudnn"},
                                    {"libcublas.so.", "nvidia-cublas"},
                                    {"libcusparse.so.", "nvidia-cusparse"},
                                    {"libcufft.so.", "nvidia-cufft"},
                                    {"libcudart.so.", "nvidia-cuda-runtime"}}) {
    const fs::path library = simulation.loaded_as(stem);
    const Numbers floor = floor_of(inventory, pjrt, wheel);
    if (library.empty() || !is_below(version_in_name(library), floor)) continue;
    findings.push_back(
        {Severity::fault,
         "library-too-old",
         fmt::format("{} is version {}, and the plugin needs {} or later",
                     library.filename().string(), dotted(version_in_name(library)), dotted(floor)),
         {"the loader takes " + fs::canonical(library).string()},
         "",
         install_cuda_wheels(inventory).value_or(PackageChange())});
  }
}

// The file that the plugin's `_load("PACKAGE", [NAME])` would open; empty if there is none.
fs::path preloaded_from_wheel(const Inventory& inventory, const PluginPackage& pjrt,
                              const std::string& name) {
  for (const std::string& line : read_lines(pjrt.folder / "__init__.py")) {
    const Strings words = split(line, " ()[],\"'");
    if (words.size() < 3 || words[0] != "_load" || !contains(words, name)) continue;
    for (const std::string& site : inventory.sites) {
      if (fs::path file = fs::path(site) / "nvidia" / words[1] / "lib" / name;
          !file_signature(file).empty())
        return file;
    }
  }
  return {};
}

// A library registers its GPU code with CUDA's runtime as it loads, and gives up for good if it
// finds none. jaxlib imports the kernels before the plugin has preloaded NVIDIA's wheels.
void check_early_runtime(const Inventory& inventory, const PluginPackage& pjrt,
                         LoadSimulation& simulation, Findings& findings) {
  const std::string name = "libcudart.so." + pjrt.generation;
  const fs::path runtime = preloaded_from_wheel(inventory, pjrt, name);
  if (runtime.empty() || contains(inventory.preload, "libcudart")) return;
  Strings users;
  SearchPlaces places;
  for (const PluginPackage& kernels : inventory.plugins) {
    if (kernels.is_pjrt || kernels.vendor != kNvidia || kernels.generation != pjrt.generation)
      continue;
    for (const fs::path& library : kernels.libraries()) {
      if (!simulation.places_of(library)) continue;
      const MappedElf file(library);
      if (file.find_section(".nv_fatbin") == nullptr && !has_constant_text(file, "libcudart.so"))
        continue;
      places = simulation.places_of(library);
      if (!simulation.copies(name, places).empty()) return;
      users.push_back(library.filename());
    }
  }
  if (users.empty()) return;
  Strings evidence = {
      fmt::format("{} look for it as jax is imported", summarize(users)),
      fmt::format("the plugin loads {} only after that", runtime.lexically_normal().string())};
  append(evidence, describe_places(places));
  findings.push_back(
      {Severity::fault, "library-late",
       fmt::format(
           "the plugin's kernels will not find {} in time, so their GPU code is not registered",
           name),
       evidence,
       fmt::format("export LD_LIBRARY_PATH={}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}",
                   shell_quote(runtime.parent_path().lexically_normal().string()))});
}

// Where XLA looks for bin/ptxas and nvvm/libdevice. The first is the one that JAX hands it.
std::vector<fs::path> toolkit_roots(const Inventory& inventory, const PluginPackage& pjrt,
                                    const Machine& machine) {
  std::vector<fs::path> roots;
  const auto add = [&](const std::string& root) {
    if (!root.empty() && fs::exists(root)) roots.emplace_back(root);
  };
  add(machine.variable("CUDA_ROOT"));
  for (const std::string& site : inventory.sites) {
    if (pjrt.generation != "12") add(site + "/nvidia/cu" + pjrt.generation);
    add(site + "/nvidia/cuda_nvcc");
  }
  for (const std::string& flag : split(machine.variable("XLA_FLAGS"), " ")) {
    if (flag.starts_with("--xla_gpu_cuda_data_dir=")) add(flag.substr(flag.find('=') + 1));
  }
  if (roots.empty()) roots.emplace_back("cuda_sdk_lib");
  const PluginFacts facts(inventory, pjrt);
  for (const char* variable : {"CUDA_HOME", "CONDA_PREFIX"}) {
    // A library that only forwards to XLA says nothing of it.
    if (!machine.variable(variable).empty() &&
        (facts.knows_variable(variable) || !facts.has_text("nvvm/libdevice")))
      add(machine.variable(variable));
  }
  for (const char* folder : {"usr/local/cuda", "opt/cuda"}) add(machine.root / folder);
  for (const std::string& prefix : inventory.prefixes) add(prefix);
  return roots;
}

// The first that XLA accepts, with its version.
std::optional<std::pair<fs::path, Numbers>> find_ptxas(const Runner& runner,
                                                       const std::vector<fs::path>& roots,
                                                       const Machine& machine) {
  std::vector<fs::path> folders = {roots[0] / "bin"};
  for (const std::string& folder : split(machine.variable("PATH"), ":"))
    folders.emplace_back(folder);
  for (const fs::path& root : roots) folders.push_back(root / "bin");
  for (const fs::path& folder : folders) {
    const fs::path ptxas = folder / "ptxas";
    if (access(ptxas.c_str(), X_OK) != 0) continue;
    // "Cuda compilation tools, release 12.9, V12.9.86".
    const std::string said = runner.query({{ptxas, "--version"}}).out;
    const std::size_t at = said.find(", V");
    const Numbers version = version_numbers(at == std::string::npos ? "" : said.substr(at + 3));
    if (version >= Numbers{11, 8} && version != Numbers{12, 3, 103})
      return std::pair(ptxas, version);
  }
  return std::nullopt;
}

// Makes XLA take the ptxas of NVIDIA's wheel, at this version or later.
void cure_ptxas(const Inventory& inventory, const PluginPackage& pjrt, const Machine& machine,
                const Numbers& needed, Finding& finding) {
  const std::string wheel = pjrt.generation == "12" ? "nvidia-cuda-nvcc-cu12" : "nvidia-cuda-nvcc";
  finding.packages.install = {
      fmt::format("{}>={},<{}", wheel, dotted(needed), std::stoi(pjrt.generation) + 1)};
  const auto installed = inventory.distributions.find(wheel);
  if (installed != inventory.distributions.end() &&
      version_numbers(installed->second.version()) >= needed) {
    finding.packages = {.reinstall = {fmt::format("{}=={}", wheel, installed->second.version())}};
  }
  if (!machine.variable("CUDA_ROOT").empty()) finding.cure = " && unset CUDA_ROOT";
}

void check_compiler(const Runner& runner, const Inventory& inventory, const PluginPackage& pjrt,
                    const LoadSimulation& simulation, const Machine& machine, Findings& findings) {
  const std::vector<fs::path> roots = toolkit_roots(inventory, pjrt, machine);
  const auto ptxas = find_ptxas(runner, roots, machine);
  const std::set<int> gpus = capabilities(machine);
  Numbers needed = std::max(floor_of(inventory, pjrt, "nvidia-cuda-nvcc"),
                            Numbers{std::stoi(pjrt.generation), 0});
  const Numbers for_gpu = gpus.empty() ? Numbers() : first_ptxas_for(*gpus.rbegin());
  needed = std::max(needed, for_gpu);
  Finding finding = {Severity::fault, "ptxas", "", {}, ""};
  if (ptxas) finding.evidence = {"XLA takes " + ptxas->first.string()};
  const auto has_libdevice = [](const fs::path& root) {
    return fs::exists(root / "nvvm/libdevice/libdevice.10.bc");
  };
  if (!ptxas) {
    // XLA can also compile through this library.
    if (!simulation.loaded_as("libnvJitLink.").empty()) finding.severity = Severity::warning;
    finding.cause = "XLA will not find ptxas, with which it compiles for the GPU";
    finding.evidence = {
        fmt::format("it is neither in {} nor on PATH", (roots[0] / "bin").string())};
  } else if (ptxas->second < for_gpu) {
    finding.cause =
        fmt::format("ptxas {} does not know this GPU, an sm_{}, which needs {} or later",
                    dotted(ptxas->second), *gpus.rbegin(), dotted(for_gpu));
  } else if (!gpus.empty() && ptxas->second[0] >= 13 && *gpus.begin() < kOldestGpuFor13) {
    finding.cause = fmt::format("ptxas {} no longer compiles for this GPU, an sm_{}",
                                dotted(ptxas->second), *gpus.begin());
  } else if (ptxas->second < needed) {
    finding.severity = Severity::warning;
    finding.cause = fmt::format("ptxas {} is older than the {} that the plugin asks for",
                                dotted(ptxas->second), dotted(needed));
  } else if (std::none_of(roots.begin(), roots.end(), has_libdevice)) {
    finding = {Severity::warning,
               "libdevice",
               "XLA will not find libdevice, which functions such as sin and exp need",
               {(roots[0] / "nvvm/libdevice/libdevice.10.bc").string() + " does not exist"},
               ""};
  } else {
    return;
  }
  cure_ptxas(inventory, pjrt, machine, needed, finding);
  // Before a finding of the same wheel's requirement, whose floor may be too low for the GPU.
  const auto same = std::find_if(findings.begin(), findings.end(), [](const Finding& other) {
    return other.id == "requirement" && contains(other.cause, "nvidia-cuda-nvcc");
  });
  findings.insert(same, finding);
}

}  // namespace

bool check_cuda_generation(const Inventory& inventory, LoadSimulation& simulation,
                           const Machine& machine, Findings& findings) {
  const PluginPackage* pjrt = cuda_backend(inventory, findings);
  if (pjrt == nullptr) return true;
  const std::set<int> gpus = capabilities(machine);
  const int oldest = gpus.empty() ? kOldestGpuFor13 : *gpus.begin();
  if (oldest < kOldestGpuFor12) {
    findings.push_back({Severity::fault,
                        "cuda-generation",
                        fmt::format("no CUDA that JAX supports runs on this GPU, an sm_{}", oldest),
                        {"CUDA 12 needs an sm_50 or later"},
                        "export JAX_PLATFORMS=cpu"});
    return false;
  }
  if (pjrt->generation != "13") return true;
  const SearchPlaces places = simulation.places_of(pjrt->folder / "xla_cuda_plugin.so");
  const std::optional<Driver> driver = places ? find_driver(simulation, places) : std::nullopt;
  const int version = driver && !driver->version.empty() ? driver->version[0] : kOldestDriverFor13;
  Finding finding = {
      Severity::fault,
      "cuda-generation",
      fmt::format("CUDA 13 does not support this GPU, an sm_{}; CUDA 12 does", oldest),
      {pjrt->describe(), "CUDA 13 needs an sm_75 or later, and driver 580 or later"},
      ""};
  if (oldest >= kOldestGpuFor13) {
    if (version >= kOldestDriverFor13 || version < kOldestDriverFor12 ||
        kernel_module_version(machine) >= Numbers{kOldestDriverFor13})
      return true;
    finding.id = "cuda-driver";
    finding.cause =
        fmt::format("NVIDIA's driver {} is too old for CUDA 13, but serves CUDA 12", version);
  }
  // Wheels such as cuDNN's have the same files in both generations.
  for (const std::string& name : keys_of(inventory.distributions)) {
    if (matches_any({"jax-cuda13-*", "nvidia-*-cu13"}, name))
      finding.packages.uninstall.push_back(name);
  }
  finding.packages.install = {"jax-cuda12-plugin[with-cuda]==" + inventory.wanted_release()};
  findings.push_back(finding);
  return false;
}

void check_cuda(const Runner& runner, const Inventory& inventory, LoadSimulation& simulation,
                const Machine& machine, Findings& findings) {
  const PluginPackage* pjrt = cuda_backend(inventory, findings);
  const SearchPlaces places =
      pjrt == nullptr ? nullptr : simulation.places_of(pjrt->folder / "xla_cuda_plugin.so");
  if (!places) return;
  check_driver(*pjrt, simulation, places, machine, findings);
  check_early_runtime(inventory, *pjrt, simulation, findings);
  check_library_versions(inventory, *pjrt, simulation, findings);
  // The wheels that a cure brings have it.
  const auto brings_wheels = [](const Finding& finding) {
    return contains(join(finding.packages.install, " "), "[with-cuda]");
  };
  if (std::none_of(findings.begin(), findings.end(), brings_wheels))
    check_compiler(runner, inventory, *pjrt, simulation, machine, findings);
}

}  // namespace jaxstack
