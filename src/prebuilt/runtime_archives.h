#pragma once

#include <vector>

#include "hot/compile_job.h"

namespace jaxstack {

// Extracts into `folder` the objects that define these names in the static libraries that the job's
// compiler links by itself, such as a static libc++.
std::vector<fs::path> extract_runtime_members(const Runner& runner, const CompileJob& job,
                                              const Strings& names, const fs::path& folder);

}  // namespace jaxstack
