#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "testing/result_log.h"
#include "testing/schedule.h"
#include "testing/selection.h"

namespace jaxstack {

// A test as pytest has collected it.
struct CollectedTest {
  std::string id;
  std::string file;
  Strings markers;
  std::string group;  // Tests with the same one run in one worker; empty for none.
  int reruns = 0;     // What pytest-rerunfailures allows it.
  bool is_chosen = false;

  // Its result if the workers do not all have it.
  TestResult collected_unevenly() const {
    return {id, file, "error", "only some workers collect it; try --jobs=1"};
  }
};

using IsDue = std::function<bool(const CollectedTest&)>;

// What one worker has collected.
struct Listing {
  std::vector<TestFile> files;
  std::vector<CollectedTest> tests;
  Strings imported;  // These two are as in Collected.
  Strings passed_over;

  // From the file that the worker wrote. Tests that share an id are numbered.
  static Listing read(const fs::path& path);
};

// With several GPUs, the tests that need them all are a suite of their own, since a test's
// parameters may depend on how many devices its process sees.
enum class SuitePart : std::uint8_t { whole, one_gpu, all_gpus };

// The tests that the first worker has collected, and which of them this run is for.
class Suite {
 public:
  // It adds its listing to `collected`.
  Suite(Selection selection, SuitePart part, ResultLog& log, Collected& collected)
      : selection_(std::move(selection)), part_(part), log_(log), collected_(collected) {}

  // Whether a worker is to import that file.
  bool wants(const TestFile& file) const;
  // Takes the first listing, with what failed or was skipped while it was collected.
  void list(Listing listing, const std::vector<TestResult>& problems, const fs::path& root);
  bool is_listed() const { return is_listed_; }

  const CollectedTest& test(std::size_t index) const { return tests_[index]; }
  // Where another worker's listing has each test; -1 where it lacks one. A test that only that
  // worker has becomes an error.
  std::vector<int> positions_in(const Listing& listing);
  // The chosen tests for which `is_due` holds, as a pool of that size is to run them.
  std::vector<Schedule::Group> groups(const IsDue& is_due, std::size_t workers) const;

  // A digest of how the shards divide the files.
  const std::string& partition() const { return selection_.partition; }
  // For a shard: a digest of the tests of all the shards.
  const std::string& collection() const { return collection_; }
  // Whether the run is for nothing in it.
  bool is_empty() const { return is_listed_ && is_empty_; }
  // The most that pytest-rerunfailures allows any test.
  int most_reruns() const;
  // Whether it has left tests to the part with all GPUs.
  bool has_multi_gpu_tests() const { return has_multi_gpu_tests_; }
  // Whether every chosen test has a result.
  bool is_complete() const;

 private:
  bool needs_all_gpus(const CollectedTest& test) const;
  void describe_collection(const std::vector<TestFile>& files,
                           const std::vector<TestResult>& problems);
  void choose_tests(const TestFile& file, const std::vector<std::size_t>& indices);

  Selection selection_;
  SuitePart part_;
  ResultLog& log_;
  Collected& collected_;
  std::string collection_;
  bool is_listed_ = false;
  bool is_empty_ = true;
  bool has_multi_gpu_tests_ = false;
  Durations durations_;
  std::vector<CollectedTest> tests_;
};

}  // namespace jaxstack
