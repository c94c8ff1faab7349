#include "cli/test_output.h"

#include "testing/report_files.h"
#include "util/interrupt.h"

namespace jaxstack {
namespace {

void show_failures(const TestReport& report) {
  constexpr std::size_t kMostInFull = 10;
  std::size_t shown = 0;
  for (const TestResult& brief : report.tests) {
    if (!brief.is_failure() || ++shown > kMostInFull) continue;
    const TestResult test = brief.with_text();
    Console::result(fmt::format("\n{} {}", Console::styled(Style::red, upper(test.outcome)),
                                Console::styled(Style::bold, test.id)));
    const bool repeats = contains(test.details, test.message.substr(0, test.message.find('\n')));
    for (const std::string& text : {repeats ? "" : test.message, test.details, test.output}) {
      if (!trim(text).empty()) Console::result("  " + replace_all(trim(text), "\n", "\n  "));
    }
  }
  if (shown > kMostInFull)
    Console::result(fmt::format("\nThe report has {} more.", shown - kMostInFull));
  if (shown > 0) Console::result("");
}

void show_notes(const TestReport& report) {
  std::map<std::string, Strings> by_note;
  for (const TestResult& test : report.tests) {
    if (!test.note.empty()) by_note[test.note].push_back(test.id);
  }
  for (const auto& [note, ids] : by_note)
    Console::result(fmt::format("{} {}: {}", ids.size(), note, summarize(ids)));
}

void show_list(const std::string& title, Strings lines) {
  constexpr std::size_t kMost = 10;
  const std::size_t count = lines.size();
  if (count == 0) return;
  if (count > kMost) {
    lines.resize(kMost);
    lines.push_back(fmt::format("and {} more in the report", count - kMost));
  }
  Console::result(Console::styled(Style::yellow, fmt::format("{}: {}", title, count)));
  Console::result("  " + join(lines, "\n  "));
}

void show_test_warnings(const TestReport& report) {
  std::map<std::string, Strings> tests;
  for (const TestResult& test : report.tests) {
    for (const std::string& warning : test.warnings) tests[warning].push_back(test.id);
  }
  Strings lines;
  for (const auto& [warning, ids] : tests)
    lines.push_back(warning.ends_with("(while collecting)")
                        ? warning
                        : fmt::format("{} ({})", warning, summarize(ids, 1)));
  show_list("Warnings", lines);
}

// The failures that do not fail this run.
void show_other_failures(const TestReport& report) {
  Strings flaky;
  for (const TestResult& test : report.tests) {
    if (test.outcome != "flaky") continue;
    flaky.push_back(fmt::format("{} ({}): {}", test.id, join(test.earlier, ", "),
                                test.message.substr(0, test.message.find('\n'))));
  }
  show_list("Flaky, passed on a rerun", flaky);
  const Json& known = report.run.at("known_failures");
  Strings gone;
  for (const auto& [id, reason] : known.at("gone").items())
    gone.push_back(fmt::format("{}: {}", id, reason.get<std::string>()));
  show_list("Failed before, and now gone", gone);
  show_list("Failed before, and not passed since", known.at("remaining"));
}

void show_comparison(const Comparison& comparison) {
  Strings slower;
  for (const auto& [id, before, after] : comparison.slowdowns)
    slower.push_back(fmt::format("{} ({:.1f} s, from {:.1f} s)", id, after, before));
  for (const auto& [title, lines] : {std::pair{"New failures", comparison.new_failures},
                                     {"Fixes", comparison.fixes},
                                     {"Slowdowns", slower}}) {
    Console::result(
        fmt::format("{}: {}", title, lines.empty() ? "none" : "\n  " + join(lines, "\n  ")));
  }
}

}  // namespace

Exit show_test_report(const Invocation& call, const TestReport& report,
                      const std::optional<TestReport>& old, const fs::path& folder) {
  const std::optional<Comparison> comparison =
      old ? std::optional(Comparison::of(*old, report)) : std::nullopt;
  if (call.has("--json")) {
    Json more = Json::object();
    if (comparison) more["comparison"] = comparison->to_json();
    print_report_json(
        report, [](std::string_view line) { Console::result(line.substr(0, line.size() - 1)); },
        more);
  } else {
    show_failures(report);
    if (!report.plugin_summary.empty()) Console::result(report.plugin_summary);
    show_test_warnings(report);
    show_notes(report);
    show_other_failures(report);
    if (comparison) show_comparison(*comparison);
    Console::result(Console::styled(
        report.passed() ? Style::green : Style::red,
        fmt::format("{} in {:.1f} s on {}{}", report.summary(), report.run.value("seconds", 0.0),
                    report.run.value("backend", ""),
                    report.run.value("complete", false) ? "" : "; not every test ran")));
  }
  call.runner().console().note(
      "The report is " +
      relative_inside(folder / "final_compiled_report.html", fs::current_path()));
  if (interrupted())
    throw Error("interrupted", "the same command with --resume runs the rest", Exit::interrupted);
  return report.passed() ? Exit::done : Exit::failed;
}

}  // namespace jaxstack
