#pragma once

#include "triage/verdicts.h"

namespace jaxstack {

// Where a search over a line of things ends: the last good one and the first bad one.
struct Boundary {
  int good, bad;
  bool operator==(const Boundary&) const = default;
};

using JudgeAt = std::function<Judgement(int)>;

// Between a good place and a bad one, in either order. Any between the results were skipped.
Boundary find_boundary(Boundary ends, const JudgeAt& judge);
// Tries places ever further from `from`, up to `last`. Gives the first that `is_found` accepts.
std::optional<int> gallop(int from, int last, const std::function<bool(int)>& is_found);

// What one release did.
struct ReleaseOutcome {
  std::string version;
  Judgement judgement;
  Trial trial;
  Samples samples;
};

struct ReleaseHistory {
  std::string last_good, first_bad, fixed_in;  // Each is empty if none was found.
  Strings undecided;                           // Skipped between the first two.
  // For numbers: the other releases at which they got worse, each after the one before it.
  std::vector<std::pair<std::string, std::string>> other_steps;
  std::vector<ReleaseOutcome> tried;  // Oldest first.
};

// Searches the published versions, oldest first, for where a fault came and went.
class ReleaseSearch {
 public:
  using SubjectOf = std::function<Subject(const std::string&)>;
  ReleaseSearch(Verdicts& verdicts, Strings versions, SubjectOf subject_of)
      : verdicts_(verdicts), versions_(std::move(versions)), subject_of_(std::move(subject_of)) {}

  // `good` may be empty. Both must be among the versions.
  void find_first_bad(const std::string& good, const std::string& bad);
  void find_fix(const std::string& bad);
  ReleaseHistory history();

 private:
  int place_of(const std::string& version) const;
  Subject subject(int at) const { return subject_of_(versions_.at(static_cast<std::size_t>(at))); }
  Judgement judge(int at);
  Judgement note(int at, Judgement judgement);
  Boundary confirmed(Boundary boundary);
  Boundary latest_boundary(Boundary ends, int samples);
  std::vector<Boundary> steps_up(Boundary ends);

  Verdicts& verdicts_;
  Strings versions_;
  SubjectOf subject_of_;
  std::map<int, Judgement> judged_;
  ReleaseHistory history_;
};

}  // namespace jaxstack
