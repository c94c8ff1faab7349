#pragma once

#include <string>

#include "bisect/search.h"
#include "tools/git.h"
#include "workspace/workspace.h"

namespace jaxstack {

// The checkout of each source that is a repository of its own; the workspace's under the recipe's
// name.
std::map<std::string, fs::path> bisected_checkouts(const Runner& runner,
                                                   const Workspace& workspace);

// From the good end to the bad one, along first parents. An end is a saved build, a list like
// "xla:REV,jax:REV", or a revision of the workspace.
Suspects read_range(const Runner& runner, const Workspace& workspace, const std::string& good,
                    const std::string& bad);

// The branches that the move merges into the good point, each from where it forked.
std::vector<Suspects> merged_branches(const Git& git, const Point& good, const Move& move);

}  // namespace jaxstack
