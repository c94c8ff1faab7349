#include "testing/pytest_outputs.h"

#include <unistd.h>

namespace jaxstack {

std::string run_reporter(const TestSession& session, ResultLog& log) {
  const Outcome outcome = session.controller ? session.controller->finish()
                                             : session.runner.query(session.reporter_command());
  // The reporter puts this character around its plugins' part of pytest's output.
  const Strings parts = split(replace_all(" " + outcome.out, "\x1e", "\x1e "), "\x1e");
  std::string summary = parts.size() < 3 ? "" : trim(parts[parts.size() - 2]);
  const bool is_explained = outcome.ok() || outcome.status == kPytestFoundNoTests ||
                            (outcome.status == 1 && log.failures() > 0 && parts.size() >= 3);
  if (is_explained) return summary;
  const std::string said = trim((parts.size() < 3 ? outcome.out : summary) + "\n" + outcome.err);
  TestResult result = {"pytest's reports", "", "error",
                       "pytest failed the run while reporting on it", said};
  if (session.controller) {
    result.id = "the controller";
    result.message = "pytest failed the run there: " + describe_status(outcome.status);
  }
  for (const std::string& line : split(said, "\n")) {
    if (line.starts_with("FAIL ")) result.message = line.substr(5);
  }
  log.record(result);
  return "";
}

void update_last_failed(const fs::path& file, const TestReport& report, const Strings& untried) {
  if (file.empty() || access(file.parent_path().c_str(), W_OK) != 0) return;
  Json failed = Json::parse(read_file_if_present(file).value_or(""), nullptr, false);
  if (!failed.is_object()) failed = Json::object();
  for (const TestResult& test : report.tests) {
    // A file that has tests has been imported.
    failed.erase(test.file);
    failed.erase(test.id);
    if (test.is_failure() && !test.file.empty()) failed[test.id] = true;
  }
  for (const std::string& id : untried) failed[id] = true;
  write_file(file, to_text(failed));
}

}  // namespace jaxstack
