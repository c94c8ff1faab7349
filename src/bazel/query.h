#pragma once

#include "bazel/build_spec.h"
#include "bazel/labels.h"

namespace jaxstack {

// A `bazel query` that loads just what the spec's builds load, and so leaves their analysis alone.
// The caller holds the workspace's lock.
BazelCommand query_command(const Runner& runner, const Workspace& workspace, const BuildSpec& spec);

// The tests that have the file among their sources, or that depend directly on a rule that has it.
// Throws if there is none.
Strings tests_of_file(const Runner& runner, BazelCommand query, const RepositoryPath& file,
                      const std::string& backend);

// The long flags that take a value, by Bazel's own list.
Strings flags_with_values(const Runner& runner, const Workspace& workspace, BazelCommand command);

}  // namespace jaxstack
