#pragma once

#include <optional>
#include <string>
#include <vector>

#include "doctor/finding.h"
#include "doctor/inventory.h"
#include "doctor/machine.h"
#include "tools/jax_backend.h"

namespace jaxstack {

// All that `doctor` found.
struct Diagnosis {
  std::optional<fs::path> workspace;
  std::optional<Inventory> inventory;  // Empty if there is no Python to look at.
  Machine machine;
  std::string rocm;
  std::optional<JaxBackend> backend;
  Findings findings;             // Faults first, and a cause before its effects.
  Strings unchecked;             // What could still be wrong.
  bool is_inconclusive = false;  // JAX was started, and gave no answer.

  bool has_fault() const { return !findings.empty() && findings[0].severity == Severity::fault; }
};

// Examines this Python, or without one the usual one, and the workspace around the current folder.
// `deep` starts JAX whatever the files show, and waits for it.
Diagnosis diagnose(const Runner& runner, const std::string& python, bool deep);

}  // namespace jaxstack
