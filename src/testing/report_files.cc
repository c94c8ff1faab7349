#include "testing/report_files.h"

#include <future>
#include <set>

#include "util/embedded.h"
#include "util/text.h"

namespace jaxstack {
namespace {

using ByFile = std::map<std::string, std::vector<const TestResult*>>;

// XML 1.0 has no way to write most control characters, nor U+FFFE and U+FFFF.
std::string xml_text(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (contains("<>&\"\n\r\t", {&c, 1})) {
      escaped += fmt::format("&#{};", int{c});
    } else if (static_cast<unsigned char>(c) < ' ') {
      escaped += fmt::format("#x{:02X}", int{c});
    } else {
      escaped += c;
    }
  }
  return replace_all(replace_all(escaped, "\xef\xbf\xbe", "#xFFFE"), "\xef\xbf\xbf", "#xFFFF");
}

// As pytest names them: "tests.lax_test.Class" and "test[x::y]".
std::pair<std::string, std::string> junit_names(const std::string& id) {
  const std::size_t last = id.substr(0, id.find('[')).rfind("::");
  const std::string scope = replace_all(id.substr(0, last) + "::", ".py::", "::");
  const std::string dotted = join(split(scope, "/:"), ".");
  return last == std::string::npos ? std::pair<std::string, std::string>("", dotted)
                                   : std::pair(dotted, id.substr(last + 2));
}

// The element that says what became of it; none for a pass.
std::string junit_element(const TestResult& test) {
  if (test.is_failure()) return test.outcome == "error" ? "error" : "failure";
  if (test.outcome == "skipped" || test.outcome == "xfailed") return "skipped";
  return test.outcome == "flaky" ? "flakyFailure" : "";
}

std::string junit_case(const TestResult& test) {
  const auto [scope, name] = junit_names(test.id);
  std::string xml = fmt::format(R"(<testcase classname="{}" name="{}" time="{:.3f}">)",
                                xml_text(scope), xml_text(name), test.seconds);
  std::string properties;
  for (const Strings& pair : test.properties) {
    if (pair.size() != 2) continue;
    properties +=
        fmt::format(R"(<property name="{}" value="{}"/>)", xml_text(pair[0]), xml_text(pair[1]));
  }
  if (!test.note.empty())
    properties += fmt::format(R"(<property name="note" value="{}"/>)", xml_text(test.note));
  if (!test.earlier.empty()) {
    properties +=
        fmt::format(R"(<property name="earlier" value="{}"/>)", xml_text(join(test.earlier, ", ")));
  }
  if (!properties.empty()) xml += fmt::format("<properties>{}</properties>", properties);
  if (const std::string element = junit_element(test); !element.empty()) {
    xml += fmt::format(R"(<{0} type="{1}" message="{2}">{3}</{0}>)", element,
                       test.outcome == "xfailed" ? "pytest.xfail" : test.outcome,
                       xml_text(test.message), xml_text(test.details));
  }
  if (!test.output.empty())
    xml += fmt::format("<system-out>{}</system-out>", xml_text(test.output));
  return xml + "</testcase>\n";
}

// Upstream's tools know only pytest's own outcomes.
std::string plain_outcome(const TestResult& test) {
  return test.outcome == "flaky"                        ? "passed"
         : test.is_failure() && test.outcome != "error" ? "failed"
                                                        : test.outcome;
}

Strings keywords_of(const TestResult& test) {
  Strings keywords = test.markers;
  if (test.outcome != plain_outcome(test)) keywords.push_back(test.outcome);
  for (const char* death : {"crashed", "timeout"}) {
    if (test.outcome != death && contains(test.earlier, death)) keywords.emplace_back(death);
  }
  return keywords;
}

// An object without its closing brace, and the start of its array `tests`.
std::string open_tests(const Json& head) {
  const std::string line = to_line(head);
  return line.substr(0, line.size() - 1) + R"(,"tests":[)";
}

Json compiled_entry(const TestResult& test) {
  Json call = {{"duration", test.seconds}, {"outcome", plain_outcome(test)}};
  if (!test.message.empty()) call["longrepr"] = trim(test.message + "\n" + test.details);
  if (!test.output.empty()) call["stdout"] = test.output;
  return {{"nodeid", test.id},
          {"outcome", plain_outcome(test)},
          {"keywords", keywords_of(test)},
          {"call", std::move(call)}};
}

// One document of pytest-json-report for each file.
void print_compiled_json(const TestReport& report, const TextSink& sink) {
  ByFile files;
  for (const TestResult& test : report.tests) files[test.file].push_back(&test);
  sink("[");
  for (const auto& [file, tests] : files) {
    std::map<std::string, std::size_t> summary = {{"total", tests.size()},
                                                  {"collected", tests.size()}};
    double seconds = 0;
    for (const TestResult* test : tests) {
      ++summary[plain_outcome(*test)];
      seconds += test->seconds;
    }
    if (file != files.begin()->first) sink(",");
    sink(open_tests({{"created", report.run.value("started", 0.0)},
                     {"duration", seconds},
                     {"root", report.run.value("root", "")},
                     {"exitcode", summary.contains("failed") || summary.contains("error") ? 1 : 0},
                     {"environment", Json::object()},
                     {"summary", summary}}));
    for (const TestResult* test : tests)
      sink((test == tests[0] ? "" : ",") + to_line(compiled_entry(test->with_text())));
    sink("]}");
  }
  sink("]\n");
}

void print_compiled_csv(const TestReport& report, const TextSink& sink) {
  // A spreadsheet would run a cell that starts like a formula.
  const auto cell = [](const std::string& text) {
    return csv_field(text.find_first_of("=+-@\t\r") == 0 ? "'" + text : text);
  };
  sink("name,outcome,duration,keywords\r\n");
  for (const TestResult& test : report.tests) {
    sink(fmt::format("{},{},{:.4f},{}\r\n", cell(test.id), plain_outcome(test), test.seconds,
                     cell(join(keywords_of(test), ";"))));
  }
}

// Once `text_budget` bytes of details and output are spent, tests go without.
void print_json(const TestReport& report, const TextSink& sink, Json head,
                std::size_t text_budget) {
  head.update({{"version", kTestReportVersion}, {"run", report.run}, {"counts", report.counts()}});
  sink(open_tests(head) + "\n");
  for (const TestResult& test : report.tests) {
    const bool fits = test.text.size <= text_budget;
    if (fits) text_budget -= test.text.size;
    Json entry = fits ? test.with_text() : test;
    if (!fits) entry["output"] = "The traceback and the output are in report.json.";
    sink(to_line(entry) + (&test == &report.tests.back() ? "\n" : ",\n"));
  }
  sink("]}\n");
}

void print_page(const TestReport& report, const TextSink& sink) {
  // A browser is slow to open more.
  constexpr std::size_t kMostText = 32 << 20;
  constexpr std::string_view kPlace = "@REPORT@";
  const std::string_view page = embedded_folder("runtime/report").at("page.html");
  sink(page.substr(0, page.find(kPlace)));
  // Without `<`, nothing in the data can end its script element.
  print_json(
      report, [&](std::string_view data) { sink(replace_all(std::string(data), "<", "\\u003c")); },
      Json::object(), kMostText);
  sink(page.substr(page.find(kPlace) + kPlace.size()));
}

}  // namespace

const Strings& report_file_names() {
  static const Strings names = {"report.json", "junit.xml", "final_compiled_report.json",
                                "final_compiled_report.csv", "final_compiled_report.html"};
  return names;
}

void print_report_json(const TestReport& report, const TextSink& sink, const Json& more) {
  print_json(report, sink, more, SIZE_MAX);
}

void write_report_json(const TestReport& report, const fs::path& path) {
  stream_output_file(path, [&](const TextSink& sink) { print_report_json(report, sink); });
}

void write_junit(const TestReport& report, const fs::path& path) {
  std::map<std::string, int> counts;
  std::set<Strings> seen;  // Each worker runs a fixture of the session.
  std::string properties;
  for (const TestResult& test : report.tests) {
    ++counts[junit_element(test)];
    for (const Strings& pair : test.suite_properties) {
      if (pair.size() == 2 && seen.insert(pair).second)
        properties += fmt::format(R"(<property name="{}" value="{}"/>)", xml_text(pair[0]),
                                  xml_text(pair[1]));
    }
  }
  stream_output_file(path, [&](const TextSink& sink) {
    sink(fmt::format(
        "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<testsuites><testsuite name=\"pytest\" "
        "tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\" time=\"{:.3f}\">\n"
        "<properties><property name=\"backend\" value=\"{}\"/>{}</properties>\n",
        report.tests.size(), counts["failure"], counts["error"], counts["skipped"],
        report.run.value("seconds", 0.0), xml_text(report.run.value("backend", "")), properties));
    for (const TestResult& test : report.tests) sink(junit_case(test.with_text()));
    sink("</testsuite></testsuites>\n");
  });
}

void write_report_files(const TestReport& report, const fs::path& folder, const fs::path& junit) {
  const auto write = [&](const char* name, void (*print)(const TestReport&, const TextSink&)) {
    stream_output_file(folder / name, [&](const TextSink& sink) { print(report, sink); });
  };
  auto others = std::async(std::launch::async, [&] {
    write("final_compiled_report.json", print_compiled_json);
    write("final_compiled_report.csv", print_compiled_csv);
    write("final_compiled_report.html", print_page);
  });
  write_report_json(report, folder / "report.json");
  write_junit(report, junit.empty() ? folder / "junit.xml" : junit);
  others.get();
}

}  // namespace jaxstack
