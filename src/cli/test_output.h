#pragma once

#include "cli/command.h"
#include "testing/report.h"

namespace jaxstack {

// The failures, the comparison with `old` and the summary, or all as JSON. Returns the exit status.
Exit show_test_report(const Invocation& call, const TestReport& report,
                      const std::optional<TestReport>& old, const fs::path& folder);

}  // namespace jaxstack
