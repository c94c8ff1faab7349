#pragma once

#include "cli/command.h"
#include "loop/build.h"

namespace jaxstack {

// A line per wheel, then the time per phase, on stderr.
void show_refresh(const Runner& runner, const Workspace& workspace, const RefreshReport& report);

Json refresh_json(const RefreshReport& report);

// That release, with the backend and the packages that the flags name.
JaxRelease jax_release(const Invocation& call, const std::string& version);
// The one of --jax, if that is given.
std::optional<Build> chosen_release(const Invocation& call, const Strings& packages = {});
Option release_backend_option();

// The saved build, the installed one or a refresh, as the flags say.
Build chosen_build(const Invocation& call, const Workspace& workspace, Goal goal);

}  // namespace jaxstack
