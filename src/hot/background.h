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

// Precompiles the headers of these sources, one after the other and at the lowest priority.
void make_headers_later(const Runner& runner, const HotFolders& folders,
                        const std::vector<CompileJob>& jobs, std::uint64_t most_bytes);

// Calls `prepare_graft` for each.
void prepare_grafts_later(const Runner& runner, const HotFolders& folders,
                          const std::vector<const LinkJob*>& jobs);

// Gives each folder a spare copy of its library.
void make_spares_later(const Runner& runner, const HotFolders& folders,
                       const std::vector<const GraftFolder*>& spent);

// Does the work that the standard input describes.
Exit run_hot_work();

}  // namespace jaxstack
