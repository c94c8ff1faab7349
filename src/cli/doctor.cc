#include "doctor/doctor.h"

#include "cli/command.h"

namespace jaxstack {
namespace {

void show_fact(std::string_view label, const std::string& value) {
  if (!value.empty()) Console::result(fmt::format("{:<10} {}", label, value));
}

void show_facts(const Diagnosis& diagnosis) {
  if (diagnosis.workspace) show_fact("workspace", *diagnosis.workspace);
  if (const std::optional<Inventory>& inventory = diagnosis.inventory) {
    show_fact("python",
              fmt::format("{} ({})", inventory->python.string(), inventory->python_version));
    Strings packages;
    for (const auto& [name, package] : inventory->packages())
      packages.push_back(name + " " + package.version);
    show_fact("packages", join(packages, ", "));
  }
  show_fact("runtime", diagnosis.rocm);
  Strings targets;
  for (const Gpus* gpus : {&diagnosis.machine.amd, &diagnosis.machine.nvidia}) {
    for (const Gpu& gpu : *gpus) targets.push_back(gpu.target);
  }
  show_fact("GPUs", targets.empty() ? "none" : join(targets, ", "));
  if (diagnosis.backend && !diagnosis.backend->name.empty()) {
    show_fact("backend", fmt::format("{} ({})", diagnosis.backend->name,
                                     summarize(diagnosis.backend->devices)));
  }
}

void show_finding(const Finding& finding) {
  const bool is_fault = finding.severity == Severity::fault;
  Console::result(fmt::format(
      "\n{} {}",
      Console::styled(is_fault ? Style::red : Style::yellow, is_fault ? "fault:" : "warning:"),
      finding.cause));
  for (const std::string& line : finding.evidence)
    Console::result("  - " + replace_all(line, "\n", "\n    "));
  Console::result(fmt::format("  {} {}", Console::styled(Style::bold, "cure:"), finding.cure));
}

Json json_of_diagnosis(const Diagnosis& diagnosis) {
  const auto& [workspace, inventory, machine, rocm, backend, findings, unchecked, is_inconclusive] =
      diagnosis;
  Json result = {{"ok", !diagnosis.has_fault()},
                 {"workspace", workspace ? Json(*workspace) : Json()},
                 {"python", nullptr},
                 {"packages", Json::array()},
                 {"gpus", Json::array()},
                 {"backend", nullptr},
                 {"findings", Json::array()},
                 {"unchecked", unchecked}};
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

Exit run_doctor(const Invocation& call) {
  const Diagnosis diagnosis = diagnose(call.runner(), call.one("--python"), call.has("--deep"));
  if (call.has("--json")) {
    Console::result(to_text(json_of_diagnosis(diagnosis)));
  } else {
    if (!call.runner().console().quiet()) show_facts(diagnosis);
    for (const Finding& finding : diagnosis.findings) show_finding(finding);
    if (diagnosis.findings.empty()) {
      Console::result(
          (diagnosis.is_inconclusive
               ? "The files show no fault."
               : Console::styled(Style::green, "Nothing is wrong in what was checked.")) +
          (diagnosis.unchecked.empty() ? "" : " Not checked:"));
      for (const std::string& line : diagnosis.unchecked) Console::result("  - " + line);
    }
  }
  return diagnosis.has_fault() ? Exit::failed : Exit::done;
}

}  // namespace

Subcommand doctor_command() {
  return {"doctor",
          "Explain why a plugin won't load or a workspace won't build",
          {python_option(),
           {"--deep", "", "Read every file, and always start JAX and wait for it"},
           json_option()},
          run_doctor};
}

}  // namespace jaxstack
