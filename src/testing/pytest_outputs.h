#pragma once

#include "testing/result_log.h"
#include "testing/test_session.h"

namespace jaxstack {

// Has the plugins that report on the whole run do so, from the journal, and returns their summary.
// If they fail the run, as too little coverage does, that becomes a result.
std::string run_reporter(const TestSession& session, ResultLog& log);

// Brings the list of `pytest --lf` up to date, if the suite has one. As in pytest, a file that
// imports again gives way to its tests that are still `untried`.
void update_last_failed(const fs::path& file, const TestReport& report, const Strings& untried);

}  // namespace jaxstack
