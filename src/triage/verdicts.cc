#include "triage/verdicts.h"

#include <cmath>

namespace jaxstack {
namespace {

// Of a number that an answer rests on.
constexpr int kConfirmingRuns = 3;
// As for `git bisect run`.
constexpr int kSkipStatus = 125;

// Where a number lies, from 0 at `good` to 1 at `bad`. Times and sizes change by factors.
double position(double value, double good, double bad) {
  return good > 0 && value > 0 ? std::log(value / good) / std::log(bad / good)
                               : (value - good) / (bad - good);
}

bool lacks_user_s_files(const Trial& trial) {
  const std::string text = trial.failure.symptoms.empty() ? "" : trial.failure.symptoms[0].text;
  return (trial.failure.status >= kSkipStatus && trial.failure.status < 128) ||
         matches_any({"ModuleNotFoundError: *", "*: can't open file *", "*: No module named *",
                      "!*No module named 'jax*"},
                     text);
}

}  // namespace

std::optional<double> Verdicts::number(const Trial& trial) const {
  if (criterion_.kind == Criterion::Kind::metric)
    return trial.passed() ? trial.metric : std::nullopt;
  if (trial.passed() || trial.failure.status == Failure::kTimedOut) return trial.seconds;
  return std::nullopt;
}

Judgement Verdicts::judge_run(const Trial& trial) const {
  if (trial.passed()) return Judgement::good;
  if (!trial.unusable.empty() || trial.failure.status == kSkipStatus) return Judgement::skip;
  const bool is_fault = criterion_.is_any_failure ? trial.has_match
                                                  : trial.lacks_memory == fault_.lacks_memory &&
                                                        trial.failure.is_like(fault_.failure);
  return is_fault ? Judgement::bad : Judgement::skip;
}

void Verdicts::learn_bad_end(const Subject& subject) {
  trials_.ready(subject);
  fault_ = witness(subject);
  const std::string said = fmt::format("with {}, {}", subject.name(), fault_.describe());
  const std::string log = "; its output is in " + fault_.log().string();
  if (lacks_user_s_files(fault_))
    throw usage_error("the command cannot run: " + said,
                      "name its packages with --with or --requirements" + log);
  if (is_numeric() && !number(fault_)) {
    throw usage_error(fault_.passed() ? fmt::format("the command prints no `{}=NUMBER`",
                                                    trials_.settings().metric)
                                      : "there is no number to compare: " + said,
                      (fault_.passed() ? "print that" : "leave out --metric or --slower") + log);
  }
  if (!is_numeric() && fault_.passed()) {
    if (!confirm(subject, Judgement::good, 4)) throw Flaky{subject.name()};
    throw Error("the bad end is not bad: " + said,
                "make the command fail on the fault, or pass --slower or --metric NAME");
  }
  if (!is_numeric() && judge_run(fault_) != Judgement::bad)
    throw usage_error("the bad end does not print the text of --match", "correct that" + log);
  if (!is_numeric() && fault_.failure.status != Failure::kTimedOut &&
      !confirm(subject, Judgement::bad))
    throw Flaky{subject.name()};
  trials_.limit_time(fault_.failure.status == Failure::kTimedOut ? fault_.seconds
                                                                 : 20 + 8 * fault_.seconds);
}

const Trial& Verdicts::witness(const Subject& subject) {
  for (int nth = 0; nth + 1 < criterion_.repeat; ++nth) {
    if (const Trial& trial = trials_.run(subject, nth); !trial.passed()) return trial;
  }
  return trials_.run(subject, criterion_.repeat - 1);
}

Samples Verdicts::samples(const Subject& subject, int runs) {
  int& count = runs_[subject.name()];
  count = std::max(count, runs);
  Samples values;
  for (int nth = 0; is_numeric() && nth < count; ++nth) {
    const std::optional<double> value = number(trials_.run(subject, nth));
    if (!value) return {};
    values.push_back(*value);
  }
  return values;
}

bool Verdicts::is_above(const Samples& worse, const Samples& better) {
  if (worse.empty() || better.empty()) return false;
  const auto [low, high] = std::ranges::minmax(worse);
  const auto [least, most] = std::ranges::minmax(better);
  // A number that never varies needs no margin.
  if (low == high && least == most) return low > most;
  return low > most &&
         median(worse) - median(better) >
             std::max(0.2 * std::abs(median(better)), std::min(high - low, most - least) * 3);
}

void Verdicts::draw_line(double good, double bad) {
  good_ = good;
  bad_ = bad;
}

bool Verdicts::is_better(const Subject& subject, const Subject& bad) {
  if (!is_numeric()) return judge(subject) == Judgement::good;
  const Samples first = samples(subject, 1);
  if (first.empty() || first[0] >= median(samples(bad, 1))) return false;
  // In turns, so that a busy spell of the machine's falls on both.
  for (int runs = 2; runs <= kConfirmingRuns; ++runs) {
    const Samples worse = samples(bad, runs);
    if (runs == 2 && !is_above(worse, first)) return false;
    samples(subject, runs);
  }
  if (!is_above(samples(bad), samples(subject))) return false;
  draw_line(median(samples(subject)), median(samples(bad)));
  return true;
}

Judgement Verdicts::judge(const Subject& subject) {
  if (!is_numeric()) return judge_run(witness(subject));
  Samples values = samples(subject, 1);
  if (!values.empty() && std::abs(position(median(values), good_, bad_) - 0.5) < 0.2)
    values = samples(subject, kConfirmingRuns);
  if (values.empty()) return Judgement::skip;
  return position(median(values), good_, bad_) < 0.5 ? Judgement::good : Judgement::bad;
}

std::vector<Judgement> Verdicts::judge(const std::vector<Subject>& subjects) {
  if (!is_numeric()) trials_.run_together(subjects);
  std::vector<Judgement> judgements;
  judgements.reserve(subjects.size());
  for (const Subject& subject : subjects) judgements.push_back(judge(subject));
  return judgements;
}

bool Verdicts::confirm(const Subject& subject, Judgement judgement, int runs) {
  if (is_numeric()) {
    const Samples values = samples(subject, 2);
    const auto is_clear = [&](double value) {
      return std::abs(position(value, good_, bad_) - (judgement == Judgement::bad ? 1 : 0)) < 0.3;
    };
    if (!std::ranges::all_of(values, is_clear)) samples(subject, kConfirmingRuns);
    return judge(subject) == judgement;
  }
  // With --repeat, a fault is known to come and go, so that one failure is proof.
  if (judgement == Judgement::bad &&
      (criterion_.repeat > 1 || fault_.failure.status == Failure::kTimedOut))
    return true;
  for (int nth = 0; nth < runs * criterion_.repeat; ++nth) {
    if (trials_.run(subject, nth).passed() != (judgement == Judgement::good)) return false;
  }
  return true;
}

void Verdicts::check_steady(const Subject& bad) {
  if (is_numeric() || criterion_.repeat > 1 || fault_.failure.status == Failure::kTimedOut) return;
  for (int nth = 0; nth < 3 * kConfirmingRuns; ++nth) {
    if (trials_.run(bad, nth).passed()) throw Flaky{bad.name()};
  }
}

bool Verdicts::shows(const Trial& trial, Judgement judgement) const {
  return is_numeric() ? number(trial).has_value() : judge_run(trial) == judgement;
}

}  // namespace jaxstack
