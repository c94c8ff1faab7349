#pragma once

#include "triage/dumps.h"
#include "triage/statistics.h"

namespace jaxstack {

// Something that each run measures.
struct Measure {
  std::string key;  // "total", "run", "compile", "memory", a metric, or a pass.
  Ratio ratio;
};

struct BuildComparison {
  std::string name_a, name_b;
  Trial a, b;
  std::vector<ModuleComparison> modules = {};
  std::vector<Measure> measures = {};  // None unless both pass.
  std::vector<Measure> passes = {};    // Those that take the most time.
  Strings unsteady = {};               // The sides whose outcome changed from run to run.

  bool has_same_outcome() const { return a.passed() ? b.passed() : a.failure.is_like(b.failure); }
  bool is_different() const;
};

// Runs the command once against each for its dumps, and then in `pairs` timed pairs.
BuildComparison compare(TrialRunner& trials, const Subject& a, const Subject& b, int pairs);

}  // namespace jaxstack
