#include "testing/report.h"

#include <fstream>

#include "util/hash.h"

namespace jaxstack {
namespace {

// An entry of `tests` in a document of pytest-json-report.
TestResult from_compiled(const Json& test) {
  TestResult result = {test.at("nodeid")};
  result.file = result.id.substr(0, result.id.find("::"));
  result.outcome = test.at("outcome");
  for (const char* phase : {"setup", "call", "teardown"})
    result.seconds += test.value(phase, Json::object()).value("duration", 0.0);
  return result;
}

// Takes the tests out while parsing, so that only one is held whole. Returns the rest.
Json parse_report(const fs::path& file, const std::function<void(TestResult)>& take) {
  constexpr int kDeepest = 100;
  std::ifstream stream(file);
  // The tests are in the top object, or in each object of a top array.
  int depth_of_tests = 2;
  bool is_in_tests = false;
  return Json::parse(stream, [&](int depth, Json::parse_event_t event, Json& parsed) {
    using Event = Json::parse_event_t;
    if (depth > kDeepest) throw usage_error(file.string() + " is nested too deeply for a report");
    if (depth == 0 && event == Event::array_start) ++depth_of_tests;
    if (depth == depth_of_tests - 1 && event == Event::key) is_in_tests = parsed == "tests";
    if (!is_in_tests || depth != depth_of_tests || event != Event::object_end) return true;
    take(depth_of_tests == 2 ? parsed.get<TestResult>() : from_compiled(parsed));
    return false;
  });
}

// Whether what merging and the report files take from `run` has its type.
bool is_sound(Json run) {
  const Json& shard = run["shard"];
  const auto is_count = [](const Json& n) { return n.is_number_integer() && n > 0 && n < 100'000; };
  const Json types = {{"backend", ""},
                      {"root", ""},
                      {"partition", ""},
                      {"identity", Json::object()},
                      {"code", Json::object()},
                      {"started", 0.0},
                      {"seconds", 0.0},
                      {"complete", false},
                      {"accepted_by_suite", false},
                      {"stopped_at_failures", false}};
  for (const auto& [key, example] : types.items()) {
    if (std::string_view(run.value(key, example).type_name()) != example.type_name()) return false;
  }
  return shard.is_null() || (shard.is_array() && shard.size() == 2 && is_count(shard[0]) &&
                             is_count(shard[1]) && shard[0] <= shard[1]);
}

}  // namespace

std::string short_digest(std::string_view text) { return sha256(text).substr(0, 16); }

const Strings& test_outcomes() {
  static const Strings outcomes = {"crashed", "timeout", "failed",  "error", "flaky",
                                   "xpassed", "xfailed", "skipped", "passed"};
  return outcomes;
}

bool TestResult::is_failure() const {
  return outcome == "failed" || outcome == "error" || outcome == "crashed" || outcome == "timeout";
}

bool TestResult::is_worse_than(const TestResult& other) const {
  const Strings& order = test_outcomes();
  return std::find(order.begin(), order.end(), outcome) <
         std::find(order.begin(), order.end(), other.outcome);
}

TestResult TestResult::after(const TestResult& failure) const {
  const TestResult before = failure.with_text();
  TestResult result = *this;
  result.attempts = before.attempts + attempts;
  result.earlier = before.earlier;
  result.earlier.push_back(before.outcome);
  append(result.earlier, earlier);
  if (!is_failure()) {
    result.outcome = outcome == "passed" || outcome == "flaky" ? "flaky" : before.outcome;
    result.message = before.message;
    result.details = before.details;
    result.output = before.output;
  } else if (!is_death() &&
             (contains(result.earlier, "crashed") || contains(result.earlier, "timeout"))) {
    // The stack of a death outlasts every later failure.
    result.details += fmt::format("\n\nAttempt {} ({}): {}\n{}", before.attempts, before.outcome,
                                  before.message, before.details);
  }
  return result;
}

void TestResult::leave_text_in(StoredLine line) {
  if (!details.empty() || !output.empty()) text = std::move(line);
  for (std::string* part : {&details, &output, &pytest_reports}) std::string().swap(*part);
}

TestResult TestResult::with_text() const {
  TestResult whole = *this;
  if (!text.file) return whole;
  std::string line(text.size, '\0');
  text.file->read_at(text.offset, line.data(), line.size());
  const Json stored = Json::parse(line);
  whole.details = stored.value("details", "");
  whole.output = stored.value("output", "");
  whole.text = {};
  return whole;
}

void to_json(Json& json, const TestResult& result) {
  const auto rounded = [](double seconds) { return std::round(seconds * 1e4) / 1e4; };
  json = {{"id", result.id},
          {"file", result.file},
          {"outcome", result.outcome},
          {"start", rounded(result.start)},
          {"seconds", rounded(result.seconds)},
          {"device", result.device},
          {"worker", result.worker},
          {"attempts", result.attempts}};
  if (!result.message.empty()) json["message"] = result.message;
  if (!result.details.empty()) json["details"] = result.details;
  if (!result.output.empty()) json["output"] = result.output;
  if (!result.markers.empty()) json["markers"] = result.markers;
  if (!result.note.empty()) json["note"] = result.note;
  if (!result.earlier.empty()) json["earlier"] = result.earlier;
  if (!result.properties.empty()) json["properties"] = result.properties;
  if (!result.warnings.empty()) json["warnings"] = result.warnings;
  if (!result.suite_properties.empty()) json["suite_properties"] = result.suite_properties;
}

void from_json(const Json& json, TestResult& result) {
  result = {json.value("id", ""),
            json.value("file", ""),
            json.at("outcome"),
            json.value("message", ""),
            json.value("details", ""),
            json.value("output", ""),
            json.value("markers", Strings()),
            json.value("start", 0.0),
            json.value("seconds", 0.0),
            json.value("device", ""),
            json.value("worker", 0),
            json.value("attempts", 1),
            json.value("note", ""),
            json.value("properties", std::vector<Strings>()),
            json.value("earlier", Strings()),
            json.value("warnings", Strings()),
            json.value("suite_properties", std::vector<Strings>())};
}

TestReport TestReport::load(const fs::path& path, const std::shared_ptr<const File>& spool) {
  fs::path file = path;
  if (fs::is_directory(path))
    file /= fs::exists(path / "report.json") ? "report.json" : "final_compiled_report.json";
  const auto refusal = [&](const std::string& problem) {
    return usage_error(fmt::format("{} {}", file.string(), problem),
                       "name the folder, or the report.json, that `jaxstack test` wrote");
  };
  if (!fs::exists(file)) throw refusal("does not exist");
  try {
    TestReport report;
    const Json content = parse_report(file, [&](TestResult test) {
      StoredLine stored;
      if (spool && !(test.details.empty() && test.output.empty())) {
        const std::string line = to_line(test);
        stored = {spool, spool->size(), line.size()};
        spool->write_at(stored.offset, line);
      }
      test.leave_text_in(stored);
      report.tests.push_back(std::move(test));
    });
    if (content.is_array()) return report;
    if (content.at("version") > kTestReportVersion) throw refusal("is from a later jaxstack");
    if (!is_sound(content.at("run"))) throw refusal("is not a test report");
    if (content.at("tests") != Json::array()) throw refusal("is not a test report");
    report.run = content.at("run").get<Json::object_t>();
    return report;
  } catch (const Json::exception&) {
    throw refusal("is not a test report");
  }
}

std::map<std::string, std::size_t> TestReport::counts() const {
  std::map<std::string, std::size_t> found;
  for (const TestResult& test : tests) ++found[test.outcome];
  return found;
}

std::string TestReport::summary() const {
  const std::map<std::string, std::size_t> found = counts();
  Strings parts;
  for (const std::string& outcome : test_outcomes()) {
    if (found.contains(outcome)) parts.push_back(fmt::format("{} {}", found.at(outcome), outcome));
  }
  return parts.empty() ? "no test ran" : join(parts, ", ");
}

bool TestReport::passed() const {
  // A file that skips itself on import has run nothing.
  const auto is_test = [](const TestResult& test) { return contains(test.id, "::"); };
  const bool has_run =
      run.value("complete", false) && std::any_of(tests.begin(), tests.end(), is_test);
  return (has_run || run.value("accepted_by_suite", false)) &&
         std::none_of(tests.begin(), tests.end(), std::mem_fn(&TestResult::is_failure));
}

Comparison Comparison::of(const TestReport& before, const TestReport& after) {
  std::map<std::string_view, const TestResult*> old;
  for (const TestResult& test : before.tests) old[test.id] = &test;
  Comparison found;
  for (const TestResult& test : after.tests) {
    const TestResult* was = old.contains(test.id) ? old.at(test.id) : nullptr;
    if (test.is_failure() && (was == nullptr || !was->is_failure()))
      found.new_failures.push_back(test.id);
    if (was == nullptr || test.outcome != "passed") continue;
    if (was->is_failure()) found.fixes.push_back(test.id);
    // Less than this is noise on a shared machine.
    if (was->outcome == "passed" && test.seconds > 1.5 * was->seconds &&
        test.seconds > was->seconds + 0.5) {
      found.slowdowns.emplace_back(test.id, was->seconds, test.seconds);
    }
  }
  const auto loss = [](const auto& entry) { return std::get<2>(entry) - std::get<1>(entry); };
  std::sort(found.slowdowns.begin(), found.slowdowns.end(),
            [&](const auto& a, const auto& b) { return loss(a) > loss(b); });
  return found;
}

Json Comparison::to_json() const {
  Json slower = Json::array();
  for (const auto& [id, before, after] : slowdowns)
    slower.push_back({{"id", id}, {"before", before}, {"after", after}});
  return {{"new_failures", new_failures}, {"fixes", fixes}, {"slowdowns", slower}};
}

}  // namespace jaxstack
