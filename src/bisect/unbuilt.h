#pragma once

#include <string>

#include "bisect/range.h"

namespace jaxstack {

// Code in which the ends of a bisection differ, and which no step builds or runs.
struct UnbuiltCode {
  std::string package;  // What the steps take from an index instead.
  Strings differences;  // "jax (jaxlib/a.cc)", "the pin of xla".
  std::string cure;

  // As a sentence.
  std::string describe() const;
};

// The wheels that every step builds besides its default ones: those named, and those that the user
// has built.
Strings further_wheels(const Workspace& workspace, const Strings& named);

// Between two ends that name every source.
std::vector<UnbuiltCode> find_unbuilt_code(const BisectedCheckouts& checkouts,
                                           const Workspace& workspace, const Strings& further,
                                           const Point& good, const Point& bad);

// Whether a distribution is one that gives JAX a backend.
bool is_jax_plugin(const std::string& normalized_name);

}  // namespace jaxstack
