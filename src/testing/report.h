#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "util/json.h"
#include "util/text.h"

namespace jaxstack {

inline constexpr int kTestReportVersion = 1;
// A worker's message for an argument that names no test.
inline constexpr const char* kNoSuchTest = "no such test";
// The entry of `run.identity` for the tests that were collected.
inline constexpr const char* kCollectionFact = "the tests collected";

// As a report holds them.
std::string short_digest(std::string_view text);

// A line of JSON in a file.
struct StoredLine {
  std::shared_ptr<const File> file;
  std::uint64_t offset = 0;
  std::size_t size = 0;
};

// One test's outcome, over all its attempts.
struct TestResult {
  std::string id;  // pytest's; a file's or a folder's for what failed before any test.
  std::string file = {};
  std::string outcome = {};  // One of `test_outcomes()`.
  std::string message = {};
  std::string details = {};  // The traceback, or the stack of a crash.
  std::string output = {};
  Strings markers = {};
  double start = 0;  // Seconds into the run.
  double seconds = 0;
  std::string device = {};
  int worker = 0;
  int attempts = 1;
  std::string note = {};                 // Why the runner ran it again.
  std::vector<Strings> properties = {};  // The pairs of `record_property`.
  Strings earlier = {};                  // The outcome of each failed attempt before the last.
  Strings warnings = {};                 // Each is "FILE:LINE: CATEGORY: MESSAGE".
  std::vector<Strings> suite_properties = {};  // The pairs of `record_testsuite_property`.
  std::string pytest_reports = {};             // For the journal alone, as JSON.
  StoredLine text = {};                        // If set, where `details` and `output` are.

  // Whether this outcome fails the run.
  bool is_failure() const;
  // Whether Python did not live to report it.
  bool is_death() const { return outcome == "crashed" || outcome == "timeout"; }
  bool is_worse_than(const TestResult& other) const;
  // This result, as the next attempt after that failure. Only a pass makes up for a failure.
  TestResult after(const TestResult& failure) const;
  // Frees `details` and `output`, which that line of this result holds.
  void leave_text_in(StoredLine line);
  // A copy that has them again.
  TestResult with_text() const;
};

void to_json(Json& json, const TestResult& result);
void from_json(const Json& json, TestResult& result);

// The worst first.
const Strings& test_outcomes();

// What report.json holds.
struct TestReport {
  // Backend, devices, receipts, root and the like, as docs/testing.md lists them.
  Json run = Json::object();
  std::vector<TestResult> tests;
  std::string plugin_summary = {};  // What pytest's plugins printed about the whole run.

  // A report folder, its report.json, or upstream's final_compiled_report.json. The tests' details
  // and output are appended to `spool`, or without one dropped.
  static TestReport load(const fs::path& path, const std::shared_ptr<const File>& spool = {});

  // Whether it only stands in for the report of a run that has not ended.
  bool is_placeholder() const { return !run.contains("shard") && !run.value("complete", true); }
  // The number of tests with each outcome.
  std::map<std::string, std::size_t> counts() const;
  // "2 failed, 40 passed".
  std::string summary() const;
  // Whether the run as a whole is green.
  bool passed() const;
};

// What changed between two reports, by test id.
struct Comparison {
  Strings new_failures;
  Strings fixes;
  std::vector<std::tuple<std::string, double, double>> slowdowns;  // The largest first.

  static Comparison of(const TestReport& before, const TestReport& after);
  Json to_json() const;
};

}  // namespace jaxstack
