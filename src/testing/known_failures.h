#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "testing/report.h"
#include "util/console.h"

namespace jaxstack {

// What a run's collection has shown of the suite, whether or not the run was for it.
struct Collected {
  std::map<std::string, fs::path> paths;  // Of files and folders, by pytest's name.
  std::set<std::string> imported;         // The files that imported.
  std::set<std::string> tests;
  // Tests that were deselected, and classes and files that pytest did not see into.
  std::set<std::string> passed_over;
  // Whether a test that an imported file has is sure to be in one of those two.
  bool is_exhaustive = true;

  // As much as a report's results tell.
  static Collected from_results(const TestReport& report);

  // The entries of `tests` and `passed_over` inside that class or file.
  Strings within(const std::string& id) const;
  // Whether that test is there, or may be behind something that was passed over.
  bool may_hold(const std::string& id) const;
};

// A test, class, file or folder that has failed, or with no path the run as a whole.
struct KnownFailure {
  fs::path path;     // Canonical. An id is not enough, since it depends on pytest's root folder.
  std::string name;  // What follows the file in an id, from its `::`. Without a path, the id.
  std::string backend = {};  // Only a pass on this one counts.
  std::string id = {};       // To show.
  // It has only not been run since its file failed to import, so that any result will do.
  bool is_untried = false;
  double started = 0;     // When the run did in which it last failed.
  std::size_t tests = 0;  // For the run as a whole: how many tests it had.
};

using Failures = std::vector<KnownFailure>;

// What a run has made of the failures that were known.
struct Settlement {
  Failures known;
  Strings remaining = {};                        // Those that neither passed nor failed in it.
  std::map<std::string, std::string> gone = {};  // Dropped without a pass, each with the reason.
  Strings untried = {};                          // The new entries of that kind.

  // `is_retest` says that the run was for the known failures.
  static Settlement of(const Failures& before, const TestReport& report, const Collected& collected,
                       bool is_retest);
};

// The failures that have not passed since, over all the runs that report into one folder. Each is a
// line of a file, so that a run can add one at once and may then be killed.
class KnownFailures {
 public:
  KnownFailures(const fs::path& folder, const Console& console)
      : file_(fs::weakly_canonical(folder) / "known-failures.jsonl"), console_(console) {}

  bool exists() const { return fs::exists(file_); }
  // Without the file, they are those of the folder's reports.
  Failures load() const;
  // Replaces them.
  void save(const Failures& failures) const;
  // Makes the file. Call it before `add`, and before a report is replaced.
  void create() const;
  void add(const TestResult& failure, const Collected& collected, const Json& run) const;
  // Takes in a run's results, and notes in the report what remains and what is gone.
  Settlement settle(TestReport& report, const Collected& collected, bool is_retest) const;

 private:
  fs::path file_;
  const Console& console_;
};

}  // namespace jaxstack
