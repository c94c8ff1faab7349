#pragma once

#include "loop/refresh.h"

namespace jaxstack {

// A line per wheel, then the time per phase, on stderr.
void show_refresh(const Runner& runner, const Workspace& workspace, const RefreshReport& report);

Json refresh_json(const RefreshReport& report);

}  // namespace jaxstack
