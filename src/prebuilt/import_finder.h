#pragma once

#include "graft/proved_baseline.h"
#include "process/runner.h"

namespace jaxstack {

// Looks in the libraries that this machine's loader gives an installed library under that Python.
// Reads none of them until it is asked.
ImportFinder import_finder(const Runner& runner, const fs::path& python, const fs::path& installed);

}  // namespace jaxstack
