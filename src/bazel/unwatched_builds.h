#pragma once

#include "sources/source_state.h"
#include "tools/bazel.h"
#include "workspace/workspace.h"

namespace jaxstack {

// The outputs that a plain `bazel` may have spoilt in an output base since the last watch ended.
// `commands` are those that are about to run there. Waits for a build that is still at work.
std::vector<fs::path> find_unwatched_spoilt(const Runner& runner, const Workspace& workspace,
                                            const std::vector<Source>& sources,
                                            const std::vector<BazelCommand>& commands);

// Notes that a watch accounts for all that was written there until this time.
void note_watched(const fs::path& output_base, std::int64_t until);

}  // namespace jaxstack
