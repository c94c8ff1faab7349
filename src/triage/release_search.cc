// Halving finds some place where a good release is followed by a bad one. A fault may have come,
// gone and come back, and the user's is the latest, so the releases after that place are sampled
// too. A number may have risen at several places, so the search goes on at both sides of each.

#include "triage/release_search.h"

namespace jaxstack {

Boundary find_boundary(Boundary ends, const JudgeAt& judge) {
  const int step = ends.good < ends.bad ? 1 : -1;
  Suspects line = {{{"", std::to_string(ends.good)}}, {}};
  for (int at = ends.good; at != ends.bad;) line.moves.push_back({"", std::to_string(at += step)});
  const Suspects left = search_history(
      line, [&](const Point& point, std::size_t) { return judge(std::stoi(point.at(""))); });
  return {std::stoi(left.good.at("")), std::stoi(left.bad().at(""))};
}

std::optional<int> gallop(int from, int last, const std::function<bool(int)>& is_found) {
  for (int distance = 1, at = from; at != last; distance *= 2) {
    at = last < from ? std::max(from - distance, last) : std::min(from + distance, last);
    if (is_found(at)) return at;
  }
  return std::nullopt;
}

int ReleaseSearch::place_of(const std::string& version) const {
  return static_cast<int>(std::ranges::find(versions_, version) - versions_.begin());
}

Judgement ReleaseSearch::note(int at, Judgement judgement) {
  if (!judged_.contains(at)) {
    const Subject tried = subject(at);
    const Samples samples = verdicts_.samples(tried);
    verdicts_.trials().runner().console().note(
        fmt::format("{}: {} ({})", tried.name(), name_of(judgement),
                    samples.empty() ? verdicts_.witness(tried).describe()
                                    : fmt::format("{:.3g}", median(samples))));
  }
  return judged_[at] = judgement;
}

Judgement ReleaseSearch::judge(int at) { return note(at, verdicts_.judge(subject(at))); }

Boundary ReleaseSearch::confirmed(Boundary boundary) {
  for (const auto& [at, judgement] :
       {std::pair(boundary.good, Judgement::good), {boundary.bad, Judgement::bad}}) {
    if (!verdicts_.confirm(subject(at), judgement)) throw Flaky{subject(at).name()};
  }
  return boundary;
}

// NOLINTNEXTLINE(misc-no-recursion): each call has fewer releases
Boundary ReleaseSearch::latest_boundary(Boundary ends, int samples) {
  const Boundary found = find_boundary(ends, [&](int at) { return judge(at); });
  const int stride = (ends.bad - found.bad) / (samples + 1) + 1;
  for (int at = ends.bad - stride; at > found.bad; at -= stride) {
    if (judge(at) == Judgement::good) return latest_boundary({at, ends.bad}, samples);
  }
  return confirmed(found);
}

// NOLINTNEXTLINE(misc-no-recursion): each call has fewer releases
std::vector<Boundary> ReleaseSearch::steps_up(Boundary ends) {
  if (ends.good >= ends.bad || !verdicts_.is_better(subject(ends.good), subject(ends.bad)))
    return {};
  const Boundary found = find_boundary(ends, [&](int at) { return judge(at); });
  std::vector<Boundary> steps = steps_up({ends.good, found.good});
  if (verdicts_.is_better(subject(found.good), subject(found.bad))) steps.push_back(found);
  for (const Boundary& later : steps_up({found.bad, ends.bad})) steps.push_back(later);
  return steps;
}

void ReleaseSearch::find_first_bad(const std::string& good, const std::string& bad) {
  const int end = place_of(bad);
  note(end, Judgement::bad);
  int nearest_bad = end;
  const auto is_good = [&](int at) {
    const bool is_better = verdicts_.is_better(subject(at), subject(end));
    const Judgement judgement = is_better                 ? Judgement::good
                                : !verdicts_.is_numeric() ? verdicts_.judge(subject(at))
                                : verdicts_.samples(subject(at)).empty() ? Judgement::skip
                                                                         : Judgement::bad;
    if (note(at, judgement) == Judgement::bad) nearest_bad = at;
    return is_better;
  };
  std::optional<int> start = good.empty() ? gallop(end, 0, is_good) : place_of(good);
  if (!good.empty()) note(place_of(good), Judgement::good);
  // Releases that cannot run the command may have hidden a good one just after them.
  if (!start && nearest_bad > 0) {
    const int skipped = std::prev(judged_.find(nearest_bad))->first;
    find_boundary({skipped, nearest_bad}, [&](int at) {
      if (is_good(at)) start = at;
      return judged_.at(at) == Judgement::bad ? Judgement::bad : Judgement::good;
    });
  }
  if (!start) return;

  // The way back to a good release has sampled those after it already.
  constexpr int kMostSamples = 6;
  const auto level = [&](int at) { return median(verdicts_.samples(subject(at))); };
  const auto name = [&](int at) { return versions_.at(static_cast<std::size_t>(at)); };
  std::vector<Boundary> steps =
      verdicts_.is_numeric()
          ? steps_up({*start, end})
          : std::vector{latest_boundary({*start, nearest_bad}, good.empty() ? 0 : kMostSamples)};
  // It crept up, with no step that stands out from the noise.
  if (steps.empty()) steps = {{*start, end}};
  const Boundary largest = *std::ranges::max_element(steps, {}, [&](const Boundary& step) {
    return level(step.good) > 0 ? level(step.bad) / level(step.good)
                                : level(step.bad) - level(step.good);
  });
  verdicts_.draw_line(level(largest.good), level(largest.bad));
  history_.last_good = name(largest.good);
  history_.first_bad = name(largest.bad);
  for (int at = largest.good + 1; at < largest.bad; ++at) history_.undecided.push_back(name(at));
  for (const Boundary& step : steps) {
    if (step != largest) history_.other_steps.emplace_back(name(step.good), name(step.bad));
  }
  for (auto& [at, judgement] : judged_) judgement = verdicts_.judge(subject(at));
}

void ReleaseSearch::find_fix(const std::string& bad) {
  const int end = place_of(bad);
  int nearest_bad = end;
  const std::optional<int> good = gallop(end, static_cast<int>(versions_.size()) - 1, [&](int at) {
    if (judge(at) == Judgement::bad) nearest_bad = at;
    return judged_.at(at) == Judgement::good;
  });
  if (!good) return;
  const int fixed = find_boundary({*good, nearest_bad}, [&](int at) { return judge(at); }).good;
  if (!verdicts_.confirm(subject(fixed), Judgement::good)) throw Flaky{subject(fixed).name()};
  history_.fixed_in = versions_.at(static_cast<std::size_t>(fixed));
}

ReleaseHistory ReleaseSearch::history() {
  ReleaseHistory history = history_;
  for (const auto& [at, judgement] : judged_) {
    const Subject tried = subject(at);
    history.tried.push_back(
        {tried.release, judgement, verdicts_.witness(tried), verdicts_.samples(tried)});
  }
  return history;
}

}  // namespace jaxstack
