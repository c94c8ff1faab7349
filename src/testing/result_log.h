#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "testing/report.h"
#include "util/console.h"

namespace jaxstack {

// What a resumed run must share with the one that it goes on from.
struct RunIdentity {
  Json request;  // Which tests.
  Json subject;  // What they test: an object whose keys say so in words.
};

// The results so far. Each goes to a journal at once, so that even a killed run can be resumed,
// and to the terminal. Tracebacks and output stay in the journal alone.
class ResultLog {
 public:
  // With `resume`, starts from the journal, which must be of the same tests on the same code.
  // Without, the old journal stays until `replace_old_run`.
  ResultLog(const Console& console, fs::path journal, const RunIdentity& identity, bool resume);
  // Drops the journal and the workers' logs of the run before.
  void replace_old_run();

  // The same in all resumptions of a run.
  std::uint32_t seed() const { return seed_; }
  // Seconds into the run, over all its resumptions.
  double now() const;
  // A later result of a test replaces the earlier one.
  void record(TestResult result);
  // It is told of each failure as that is recorded.
  void on_failure(std::function<void(const TestResult&)> listener) {
    on_failure_ = std::move(listener);
  }
  // Null if that test has no result yet.
  const TestResult* find(const std::string& id) const;
  std::size_t failures() const { return failures_; }
  // Call it last.
  std::vector<TestResult> take_results() { return std::move(results_); }

  // Notes the files of code that the results depend on.
  void note_loaded(const Strings& paths);
  // Each of them, with whether it is still as it was then.
  std::map<std::string, bool> loaded_files() const;
  void note_worker_log(const fs::path& path);

  // Notes that this many results are still to come.
  void expect(std::size_t more) { expected_ = results_.size() + more; }
  // Prints the counts, unless it has just done so.
  void show_progress();

 private:
  void replay(const RunIdentity& identity);
  void keep(TestResult result, StoredLine line);
  StoredLine write(const Json& entry);

  const Console& console_;
  fs::path path_;
  std::shared_ptr<const File> journal_;
  std::uint64_t journal_size_ = 0;
  bool is_in_place_;
  std::uint32_t seed_ = 0;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  double earlier_seconds_ = 0;
  double shown_at_ = 0;
  std::vector<TestResult> results_;
  std::map<std::string, std::size_t> indices_;
  std::function<void(const TestResult&)> on_failure_;
  std::map<std::string, std::string> loaded_;  // Sizes and times, by path.
  std::set<std::string> worker_logs_;
  std::size_t expected_ = 0;
  std::size_t failures_ = 0;
};

}  // namespace jaxstack
