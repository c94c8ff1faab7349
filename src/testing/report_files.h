#pragma once

#include "testing/report.h"

namespace jaxstack {

// report.json, junit.xml, and upstream's final_compiled_report as JSON, CSV and HTML. `junit`, if
// given, is where the XML goes.
void write_report_files(const TestReport& report, const fs::path& folder, const fs::path& junit);

}  // namespace jaxstack
