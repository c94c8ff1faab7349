#pragma once

#include "testing/report.h"
#include "testing/result_log.h"
#include "testing/test_session.h"

namespace jaxstack {

// A digest of each file of code that the run has loaded, and of what lies beside those of the
// project. The names are the same on every machine, wherever it keeps the project and the packages.
Json describe_code(const ResultLog& log, const PytestSetup& setup);

// A digest of the files that git tracks in that folder, as they are now; "" outside git.
std::string tracked_files_digest(const Runner& runner, const fs::path& folder);

// The shards of one run as one report. It is incomplete if a shard is absent, and refused unless
// all are of one collection, one build and one command. `spool` is as for `TestReport::load`.
TestReport merge_shards(const std::vector<fs::path>& paths,
                        const std::shared_ptr<const File>& spool);

}  // namespace jaxstack
