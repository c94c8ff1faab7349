#include "doctor/checks.h"
#include "wheel/wheel_file.h"

namespace jaxstack {
namespace {

// The distribution in whose file the first error arose; null if that is JAX's, or nobody's.
const InstalledDistribution* find_culprit(const Inventory& inventory, const Strings& files) {
  for (const std::string& file : files) {
    const InstalledDistribution* owner = inventory.owner_of(file);
    for (const std::string& site : inventory.sites) {
      const std::string inside = relative_inside(file, site);
      if (owner != nullptr || inside.starts_with('/') || inside.empty()) continue;
      // Without a RECORD, a package mostly has its distribution's name.
      const auto named = inventory.distributions.find(normalize_name(split(inside, "/.").at(0)));
      if (named != inventory.distributions.end()) owner = &named->second;
    }
    if (owner != nullptr) return inventory.packages().contains(owner->name()) ? nullptr : owner;
  }
  return nullptr;
}

// For the errors of a driver or a runtime that have one cause.
std::string cure_for_start_up(const std::string& said) {
  static const std::vector<std::pair<Strings, const char*>> known = {
      {{"*CUDA_ERROR_SYSTEM_NOT_READY*"},
       "start nvidia-fabricmanager, in the driver's version; a machine with NVSwitch needs it"},
      {{"*CUDA_ERROR_SYSTEM_DRIVER_MISMATCH*", "*CUDA_ERROR_COMPAT_NOT_SUPPORTED*"},
       "the driver's library does not fit its kernel module; take any `compat` folder off the "
       "loader's path, or after an upgrade restart the machine"},
      {{"*cuInit*CUDA_ERROR_UNKNOWN*"},
       "reload the driver's memory module, as after a suspend: sudo rmmod nvidia_uvm && sudo "
       "modprobe nvidia_uvm; a container needs /dev/nvidia-uvm"},
      {{"*CUDA_ERROR_OUT_OF_MEMORY*", "*hipErrorOutOfMemory*", "*HIP_ERROR_OutOfMemory*"},
       "end the process that holds the GPU's memory, or choose another GPU"},
      {{"*CUDA_ERROR_DEVICE_UNAVAILABLE*"},
       "the GPU is in exclusive mode and another process has it; end that, or choose another GPU"},
      {{"*plugin is likely built with a later version*", "*Mismatched PJRT plugin*",
        "*is incompatible with the framework*"},
       "install the plugin of jaxlib's own release, or the jax and jaxlib of the plugin's"}};
  for (const auto& [patterns, cure] : known) {
    if (matches_any(patterns, said)) return cure;
  }
  return "";
}

}  // namespace

void check_start_up(const Inventory& inventory, const Machine& machine, const JaxBackend& backend,
                    Findings& findings) {
  const Strings backends = inventory.backends();
  const bool chose_cpu = machine.variable("JAX_PLATFORMS").starts_with("cpu");
  const bool fell_back = backend.name == "cpu" && !backends.empty() && !chose_cpu;
  if (backend.error.empty() && !fell_back && backend.broken_kernels.empty()) return;
  Finding finding = {Severity::fault, "backend",
                     "JAX starts, but some of its GPU kernels do not load", backend.messages,
                     "mend the other findings first"};
  if (backend.name.empty()) {
    finding.cause = "JAX does not start";
  } else if (fell_back) {
    finding.cause = fmt::format("JAX runs on the CPU, although the {} plugin is installed",
                                join(backends, " and "));
  } else if (!backend.error.empty()) {
    finding.cause = fmt::format("JAX starts on `{}`, but cannot compute there", backend.name);
  }
  if (!backend.error.empty()) finding.evidence.push_back(backend.error);
  append(finding.evidence, backend.broken_kernels);
  if (finding.evidence.empty()) finding.evidence.emplace_back("JAX logged nothing");

  const InstalledDistribution* culprit = find_culprit(inventory, backend.files);
  if (culprit != nullptr) {
    finding.cause += fmt::format(": {} {} fails", culprit->name(), culprit->version());
    finding.evidence.push_back("the error arose in " + backend.files[0]);
  }
  const bool is_explained = std::any_of(findings.begin(), findings.end(), [](const Finding& other) {
    return other.severity == Severity::fault;
  });
  if (contains(join(finding.evidence, "\n"), "in XLA_FLAGS")) {
    finding.cause = "XLA does not know a flag in XLA_FLAGS";
    finding.cure = "take that flag out of XLA_FLAGS";
    findings.insert(findings.begin(), finding);
    return;
  }
  if (std::string cure = cure_for_start_up(join(finding.evidence, "\n"));
      !is_explained && !cure.empty()) {
    finding.cure = std::move(cure);
  } else if (!is_explained && culprit != nullptr) {
    cure_by_reinstalling(*culprit, finding);
    // Its latest release, since this one may be built for another NumPy.
    if (!finding.packages.empty()) finding.packages = {{}, {culprit->name()}, {culprit->name()}};
  } else if (!is_explained) {
    finding.cure =
        findings.empty()
            ? "set TF_CPP_MIN_LOG_LEVEL=0 and start JAX by hand for the plugin's own log; "
              "`jaxstack debug` gives the stack of a crash"
            : "heed the warnings, and look again";
  }
  findings.push_back(finding);
}

}  // namespace jaxstack
