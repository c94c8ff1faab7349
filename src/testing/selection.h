#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "testing/durations.h"
#include "testing/known_failures.h"
#include "testing/test_list.h"

namespace jaxstack {

// One of the parts that --shard divides a run into.
struct Shard {
  int index = 1;  // From 1.
  int count = 1;

  // From "I/N".
  static Shard parse(const std::string& text);
};

// Which tests a run is for.
struct Selection {
  TestList skipped;
  TestList multi_gpu;
  Strings filters;  // Parts of files' names.
  Shard shard;
  // Shards must agree, so only durations that all of them are given may weigh the files.
  Durations shared_durations;
  // If not empty: only these, by the path and the name of a KnownFailure.
  std::map<fs::path, std::set<std::string>> only;

  // Set by `choose_files`: those that every shard takes a part of, and a digest of the division.
  std::set<std::string> split_files;
  std::string partition;

  // Whether the skip lists and the filters leave it.
  bool allows(const TestFile& file) const;
  // Whether `only` leaves any of it.
  bool is_due(const TestFile& file) const;
  // Those of the files whose tests this run is for.
  std::vector<TestFile> choose_files(std::vector<TestFile> files);
  // For each of a file's ids, whether it is to run.
  std::vector<bool> choose_tests(const TestFile& file, const Strings& ids,
                                 const Collected& collected) const;
};

// An id without the addresses in its parameters, which differ in each process.
std::string without_addresses(std::string id);

}  // namespace jaxstack
