#pragma once

#include <cstdint>
#include <vector>

#include "graft/graft_folder.h"
#include "hot/compile_job.h"
#include "hot/folders.h"
#include "hot/link_job.h"

namespace jaxstack {

// The first argument with which jaxstack starts itself for work that nobody waits for. A refresh
// does without whatever is not ready, so such work may fail or be killed at any point.
inline constexpr const char* kHotWorkFlag = "--internal-hot-work";

// Precompiles and proves headers for a source that has a specimen and lacks them, at the lowest
// priority. `neighbours` is a pattern for the dependency files of the sources around it.
void make_headers_later(const Runner& runner, const Workspace& workspace, const CompileJob& job,
                        const std::string& neighbours);

// Calls `prepare_graft` for each.
void prepare_grafts_later(const Runner& runner, const HotFolders& folders,
                          const std::vector<const LinkJob*>& jobs);

// Gives each folder a spare copy of its library.
void make_spares_later(const Runner& runner, const HotFolders& folders,
                       const std::vector<const GraftFolder*>& spent);

// Compiles files that have just been saved, while a refresh still looks for what has changed.
Command early_compile_command(const Workspace& workspace, const Strings& files);

// Does the work that the arguments describe, or else the standard input.
Exit run_hot_work(const Strings& arguments);

}  // namespace jaxstack
