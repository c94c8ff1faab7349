#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace jaxstack {

// One thing that went wrong in a run: a test, an exception, or a fatal message.
struct Symptom {
  std::string key;   // Without what changes from one run or commit to the next.
  std::string text;  // As it was printed, for people.
};

// How a run of some command failed.
struct Failure {
  // In place of a status.
  static constexpr int kTimedOut = -1;

  int status = 0;                      // 128 + N after signal N.
  std::vector<Symptom> symptoms = {};  // None if the command was silent.

  // From what it printed on both streams.
  static Failure read(int status, std::string_view output);

  // Whether the two end alike and share a symptom, or have none. One symptom is enough, since a
  // second fault does not undo the first.
  bool is_like(const Failure& other) const;
  // Its symptoms that the other lacks.
  std::vector<std::string> beyond(const Failure& other) const;
  // "it ended with status 1: ValueError: ...".
  std::string describe() const;
};

}  // namespace jaxstack
