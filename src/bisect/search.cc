#include "bisect/search.h"

#include <algorithm>
#include <set>

namespace jaxstack {
namespace {

Point after_moves(Point point, const Moves& moves, std::ptrdiff_t count) {
  for (auto move = moves.begin(); move != moves.begin() + count; ++move)
    point[move->source] = move->commit;
  return point;
}

// Broken commits come in runs, so after each skip it looks twice as far from the middle.
std::optional<std::ptrdiff_t> next_probe(std::ptrdiff_t good, std::ptrdiff_t bad,
                                         const std::set<std::ptrdiff_t>& skipped,
                                         int skips_in_a_row) {
  const std::ptrdiff_t reach =
      skips_in_a_row == 0
          ? 0
          : std::min((bad - good) / 4, std::ptrdiff_t{1} << std::min(skips_in_a_row - 1, 30));
  const std::ptrdiff_t aim = (good + bad) / 2 + (skips_in_a_row % 2 == 0 ? -reach : reach);
  for (std::ptrdiff_t distance = 0; distance < bad - good; ++distance) {
    for (const std::ptrdiff_t at : {aim + distance, aim - distance}) {
      if (at > good && at < bad && !skipped.contains(at)) return at;
    }
  }
  return std::nullopt;
}

// Where many are skipped, first the two ends of their run, then its widest gaps up to a limit.
std::optional<std::ptrdiff_t> next_probe_of_long_run(const std::vector<std::ptrdiff_t>& tested) {
  constexpr std::size_t kMostSamples = 24;
  const auto gap = [&](std::size_t after) { return tested[after + 1] - tested[after]; };
  const std::size_t last = tested.size() - 2;
  std::size_t widest = gap(0) >= gap(last) ? 0 : last;
  if (gap(widest) == 1 && tested.size() < kMostSamples) {
    for (std::size_t i = 0; i < last; ++i) widest = gap(i) > gap(widest) ? i : widest;
  }
  if (gap(widest) == 1) return std::nullopt;
  return tested[widest] + gap(widest) / 2;
}

Suspects halve(const Suspects& start, const Judge& judge) {
  std::ptrdiff_t good = 0;
  std::ptrdiff_t bad = std::ssize(start.moves);
  std::set<std::ptrdiff_t> skipped;
  int skips_in_a_row = 0;
  const auto next = [&] {
    constexpr std::size_t kShortRun = 6;
    std::vector<std::ptrdiff_t> tested = {good};
    tested.insert(tested.end(), skipped.upper_bound(good), skipped.lower_bound(bad));
    tested.push_back(bad);
    return tested.size() > kShortRun ? next_probe_of_long_run(tested)
                                     : next_probe(good, bad, skipped, skips_in_a_row);
  };
  while (const std::optional<std::ptrdiff_t> at = next()) {
    const Judgement judgement =
        judge(after_moves(start.good, start.moves, *at), static_cast<std::size_t>(bad - good));
    skips_in_a_row = judgement == Judgement::skip ? skips_in_a_row + 1 : 0;
    if (judgement == Judgement::skip) skipped.insert(*at);
    if (judgement == Judgement::good) good = *at;
    if (judgement == Judgement::bad) bad = *at;
  }
  return {after_moves(start.good, start.moves, good),
          {start.moves.begin() + good, start.moves.begin() + bad}};
}

}  // namespace

std::string_view name_of(Judgement judgement) {
  return judgement == Judgement::good ? "good" : judgement == Judgement::bad ? "bad" : "skip";
}

Revision Revision::parse(const std::string& text) {
  const std::size_t plus = text.find('+');
  return {text.substr(0, plus), plus == std::string::npos ? "" : text.substr(plus + 1)};
}

Moves interleave(const std::vector<Moves>& histories) {
  Moves all;
  for (const Moves& history : histories) {
    for (std::size_t i = 0; i < history.size(); ++i) {
      const std::int64_t time =
          i == 0 ? history[i].time : std::max(history[i].time, all.back().time);
      all.push_back({history[i].source, history[i].commit, time, history[i].lost});
    }
  }
  std::stable_sort(all.begin(), all.end(),
                   [](const Move& a, const Move& b) { return a.time < b.time; });
  return all;
}

Point Suspects::bad() const { return after_moves(good, moves, std::ssize(moves)); }

Suspects search_history(const Suspects& start, const Judge& judge) {
  std::map<Point, Judgement> known;
  const Judge once = [&](const Point& point, std::size_t suspects) {
    if (!known.contains(point)) known[point] = judge(point, suspects);
    return known.at(point);
  };
  Suspects left = halve(start, once);
  // One source's broken commits may hide another's fault. Moving each source first, from the last
  // good point, gets around them.
  for (const auto& entry : start.good) {
    std::stable_partition(left.moves.begin(), left.moves.end(),
                          [&](const Move& move) { return move.source == entry.first; });
    left = halve(left, once);
  }
  return left;
}

std::optional<Suspects> search_branch(const Suspects& branch, const Judge& judge) {
  if (judge(branch.bad(), branch.moves.size()) != Judgement::bad) return std::nullopt;
  Suspects left = search_history(branch, judge);
  // Where the branch began is older than a good commit, so it is tested only if it is the witness.
  if (left.good == branch.good && judge(left.good, 1) != Judgement::good) return std::nullopt;
  return left;
}

}  // namespace jaxstack
