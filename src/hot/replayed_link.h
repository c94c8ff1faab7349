#pragma once

#include <map>
#include <string>

#include "graft/baseline.h"
#include "hot/link_job.h"

namespace jaxstack {

// Links the library with Bazel's command and the replaced objects, and returns where it is. Throws
// NeedsBazel if that fails, or could break a library that is linked against it.
fs::path replay_link(const Runner& runner, const LinkJob& job);

// Throws NeedsBazel if a replay of the command would not be the same link, or would write among
// Bazel's outputs.
void refuse_unreplayable(const LinkJob& job);

// Finds out what the real link makes of some names, by running it on nothing but those. Gives the
// entry of each that gets a dynamic symbol, so a name is missing if it is linked in or hidden.
// Throws CannotGraft if the probe fails, or needs a library that Bazel's does not.
std::map<std::string, DynamicSymbol> probe_link(const Runner& runner, const LinkJob& job,
                                                const Questions& questions);

// Throws NeedsBazel unless a library of the link defines each of these imports. Code at `-O0` may
// refer to what optimised code does without, and nothing would then load.
void require_provided(const Runner& runner, const LinkJob& job,
                      const std::map<std::string, DynamicSymbol>& imports);

}  // namespace jaxstack
