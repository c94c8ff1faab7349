#pragma once

#include "triage/dumps.h"
#include "triage/verdicts.h"

namespace jaxstack {

// The module that goes wrong by itself.
struct FaultyModule {
  CompiledModule module;
  std::optional<CompiledModule>
      twin;                    // The good build's, if the fault is that JAX now emits another.
  std::string kind;            // "crash", "error", "timeout", "wrong", "compile" or "run".
  std::string reference = {};  // The subject in which the same module is right.
  fs::path script = {};        // Empty unless it has been seen to fail.
  int operations = 0, operations_before = 0;
  bool has_own_data = true;
};

struct Isolation {
  Verdicts& verdicts;
  Subject bad;
  const Trial& recorded;
  const Trial* recorded_good;       // Null without a good build.
  std::vector<Subject> references;  // In which the command passes, the best first.
  double shrink_seconds;
};

// Finds that module, and writes a reproducer into a new folder beside the reports.
std::optional<FaultyModule> isolate(const Isolation& request);

}  // namespace jaxstack
