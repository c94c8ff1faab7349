#pragma once

#include <map>
#include <string>
#include <vector>

#include "bazel/action_graph.h"
#include "bazel/build_spec.h"

namespace jaxstack {

// How one target compiles a source for a shared library.
struct TargetCompile {
  std::string target;
  ActionCommand command;
};

// What `aquery` says about some sources.
struct CompileAnswer {
  std::map<fs::path, std::vector<TargetCompile>> compiles;  // By the source's real path.
  // The compiles that are still to be done for the programs that generate headers there.
  std::size_t tool_compiles = 0;
};

// The rules of their own packages that compile these sources, without tests. Loads only those
// packages. The caller holds the workspace's lock.
Strings query_owners(const Runner& runner, const Workspace& workspace, const BuildSpec& spec,
                     const std::vector<fs::path>& sources);

// Asks about these targets and all that they depend on.
CompileAnswer query_compiles(const Runner& runner, const Workspace& workspace,
                             const BuildSpec& spec, const Strings& targets,
                             const std::vector<fs::path>& sources);

// The same for the whole wheel, of which only those compiles are asked for.
CompileAnswer query_wheels_compiles(const Runner& runner, const Workspace& workspace,
                                    const BuildSpec& spec, const std::vector<fs::path>& sources);

}  // namespace jaxstack
