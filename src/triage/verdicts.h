#pragma once

#include "bisect/search.h"
#include "triage/statistics.h"
#include "triage/trials.h"

namespace jaxstack {

// What makes a run bad.
struct Criterion {
  enum class Kind : std::uint8_t { status, metric, time };
  Kind kind = Kind::status;
  bool is_any_failure = false;  // With the text of `match`, if there is one.
  int repeat = 1;               // A subject is good only if this many runs pass.
};

// One subject has both passed and failed, so no single run can be believed.
struct Flaky {
  std::string subject;
};

// Judges subjects by their runs. A failure counts only if it is like the bad end's, and a number by
// the side of a line that it is on. One run serves the search; what is reported is run again.
class Verdicts {
 public:
  Verdicts(TrialRunner& trials, Criterion criterion) : trials_(trials), criterion_(criterion) {}

  TrialRunner& trials() const { return trials_; }
  bool is_numeric() const { return criterion_.kind != Criterion::Kind::status; }

  // Learns the fault. Throws if the subject does not show one.
  void learn_bad_end(const Subject& subject);
  // Whether the fault is surely absent there. For numbers, the line is then drawn between the two.
  bool is_better(const Subject& subject, const Subject& bad);
  // Draws the line between these two numbers.
  void draw_line(double good, double bad);

  Judgement judge(const Subject& subject);
  // Side by side, unless the runs are timed.
  std::vector<Judgement> judge(const std::vector<Subject>& subjects);
  // Whether that many runs agree. Numbers take two, and a third if those are not clear.
  bool confirm(const Subject& subject, Judgement judgement, int runs = 2);
  // Throws Flaky if the bad end passes in some further runs.
  void check_steady(const Subject& bad);
  // Whether a run with recording shows what plain runs do. Times cannot tell, so they always do.
  bool shows(const Trial& trial, Judgement judgement) const;

  // The numbers of the subject's runs so far, after at least that many.
  Samples samples(const Subject& subject, int runs = 0);
  // Whether the first is above the second by more than noise.
  static bool is_above(const Samples& worse, const Samples& better);
  // The first run that decided, which says why.
  const Trial& witness(const Subject& subject);

 private:
  Judgement judge_run(const Trial& trial) const;
  std::optional<double> number(const Trial& trial) const;

  TrialRunner& trials_;
  Criterion criterion_;
  Trial fault_;
  double good_ = 0, bad_ = 0;
  std::map<std::string, int> runs_;
};

}  // namespace jaxstack
