#include "testing/test_run.h"

#include "testing/report_files.h"
#include "testing/shift.h"
#include "util/embedded.h"
#include "util/interrupt.h"
#include "util/timings.h"
#include "workspace/workspace.h"

namespace jaxstack {
namespace {

void choose_last_failures(const Runner& runner, TestRequest& request) {
  // A resumed run goes by the list that it started with, and not by its own partial report.
  const fs::path kept = request.folder / "workers/last-failed.json";
  const TestReport last =
      TestReport::load(request.resume && fs::exists(kept) ? kept : request.folder);
  bool is_everything = false;
  for (const TestResult& test : last.tests) {
    if (!test.is_failure()) continue;
    is_everything = is_everything || test.file.empty();
    // What failed without a worker is a class or a file that did not import.
    request.selection.only[test.file].insert(test.device.empty() ? test.file : test.id);
  }
  if (is_everything) request.selection.only.clear();
  if (request.selection.only.empty())
    runner.console().note("The last run names no failed test, so all are run.");
  if (!runner.dry_run() && !request.resume) write_file(kept, to_line(last.to_json()));
}

void run_shifts(Workshop& workshop, Suite& suite, Ledger& ledger, const Devices& devices,
                int reruns) {
  for (const bool alone : {false, true}) {
    // Each further attempt is in new processes, since a GPU's errors outlast a test.
    for (int attempt = 1; attempt <= reruns + 1; ++attempt) {
      Shift shift(workshop, suite, ledger, alone ? std::vector{devices.everything} : devices.seats,
                  alone);
      if (attempt == 1) {
        suite.fill(shift.schedule(), alone);
      } else {
        suite.fill_with_failures(shift.schedule(), alone, attempt);
      }
      shift.run();
      if (!suite.is_listed()) return;
    }
  }
}

}  // namespace

TestReport run_tests(const Runner& runner, TestRequest request) {
  const Shard shard = request.selection.shard;
  std::optional<FileLock> lock;
  if (!runner.dry_run()) {
    make_ignored_folder(request.folder);
    fs::create_directories(request.folder / "workers");
    lock.emplace(request.folder / "workers/lock", runner.console());
  }
  if (request.last_failed) choose_last_failures(runner, request);
  // JAX's conftest.py would move a worker that it took for xdist's.
  request.python.env.insert({"PYTEST_XDIST_WORKER", ""});
  const Devices devices = Devices::prepare(runner, request.python, request.devices);
  if (request.devices.backend == "cpu") request.python.env["JAX_PLATFORMS"] = "cpu";
  Workshop workshop = {runner, request.python, request.pytest_arguments, request.folder / "workers",
                       request.timeout};
  if (runner.dry_run()) {
    for (const Seat& seat : devices.seats) runner.run(workshop.command(seat, "worker"));
    return {};
  }
  const Json asked = {
      {"arguments", request.pytest_arguments}, {"folder", request.python.cwd},
      {"shard", {shard.index, shard.count}},   {"filters", request.selection.filters},
      {"last_failed", request.last_failed},    {"backend", devices.backend}};
  Ledger ledger(runner.console(), workshop.folder / "journal.jsonl", asked, request.resume);
  for (const fs::path& log : glob_paths(escape_pattern(workshop.folder) + "/worker-*.log"))
    fs::remove(log);
  update_file(workshop.folder / "worker.py",
              embedded_folder("runtime/python").at("test_worker.py"));
  runner.console().note(
      fmt::format("Testing with {} workers on {}", devices.seats.size(),
                  devices.gpus.empty() ? "the CPU" : join(devices.descriptions, "; ")));

  TestReport report;
  report.run = {{"backend", devices.backend},
                {"devices", devices.descriptions},
                {"workers", devices.seats.size()},
                {"python", request.python.argv[0]},
                {"arguments", request.pytest_arguments},
                {"receipts", request.receipts},
                {"started", static_cast<double>(wall_clock()) / 1e9},
                {"shard", {shard.index, shard.count}}};
  Suite suite(request.selection, ledger);
  try {
    run_shifts(workshop, suite, ledger, devices, request.reruns);
  } catch (const Error& error) {
    if (error.status() != Exit::interrupted) throw;
  }
  report.run.update({{"root", suite.root()},
                     {"seconds", ledger.now()},
                     {"complete", suite.is_complete() && !interrupted()},
                     {"partition", suite.partition()}});
  report.tests = ledger.results();
  std::stable_sort(report.tests.begin(), report.tests.end(),
                   [](const TestResult& a, const TestResult& b) { return a.file < b.file; });
  write_report_files(report, request.folder,
                     request.junit.empty() && !suite.junit().empty()
                         ? request.python.cwd / suite.junit()
                         : request.junit);
  if (suite.is_listed() && !interrupted())
    Durations::record(suite.root(), report, runner.console());
  return report;
}

}  // namespace jaxstack
