#pragma once

#include <string>

#include "testing/devices.h"
#include "testing/report.h"
#include "testing/selection.h"

namespace jaxstack {

// All that `jaxstack test` was asked for.
struct TestRequest {
  Inherited inherited = Inherited::of_process();
  Command python;  // With the folder and the variables of the tests.
  Strings pytest_arguments;
  Strings debugger;  // The command that runs that Python under a debugger; by default, gdb.
  Selection selection;
  DeviceRequest devices;
  double timeout = 0;
  int reruns = 0;
  bool last_failed = false;
  bool resume = false;
  bool compile_cache = false;
  fs::path folder;          // Of the reports.
  fs::path known_failures;  // Their folder, which shards may share.
  fs::path junit;
  Json receipts = Json::array();
};

// Runs the tests and writes the reports, also after an interrupt.
TestReport run_tests(const Runner& runner, TestRequest request);

}  // namespace jaxstack
