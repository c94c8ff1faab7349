#pragma once

#include <istream>
#include <map>
#include <string>
#include <vector>

#include "bazel/artifacts.h"
#include "hot/steps.h"

namespace jaxstack {

// Who reads one file.
struct Readers {
  // More than this many compiles are only counted.
  static constexpr std::size_t kMostListed = 100;

  std::vector<StepId> compiles;
  std::size_t count = 0;
  std::string other;  // Anything else, such as "a Genrule action"; "" if nothing does.

  void add(StepId compile);
};

// One of the compiles that a wheel needs.
struct CompileEntry {
  StepId step = 0;
  std::string object;
  std::string dependency_file;
  // Whether that file was not on disk, as after a cache hit, so that `readers` has its inputs.
  bool is_among_readers = false;
  bool feeds_stubs = false;  // Whether type stubs are made by running its code.
  // Whether that is all that it is for, and another compile of its source is for the rest.
  bool is_second_compile = false;
};

// How the files of a build get into a wheel. Paths are from the execution root.
struct Routes {
  std::vector<CompileEntry> compiles;
  std::map<std::string, Readers> readers;  // All but those that a dependency file tells of.
};

// Follows each object to the wheel's inputs in the answer of `aquery`, and writes the steps on the
// way. The build's outputs must be on disk, since an output that equals an input is a copy of it.
// Type stubs (.pyi) are no obstacle on that way, since no program runs them.
Routes trace_routes(std::istream& answer, const Artifacts& built, StepWriter& steps);

}  // namespace jaxstack
