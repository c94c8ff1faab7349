#include "bisect/search.h"

#include <bit>
#include <set>

#include "test_support.h"

namespace jaxstack {
namespace {

// Commits are numbers, and from one of one source on, everything is bad.
struct RandomHistory {
  RandomHistory(std::mt19937& random, bool has_broken) {
    std::vector<Moves> histories(random() % 3 + 1);
    for (std::size_t source = 0; source < histories.size(); ++source) {
      const std::string name = std::to_string(source);
      start.good[name] = "0";
      std::int64_t time = 0;
      for (std::size_t commit = 1, count = random() % 150 + 1, broken_run = 0; commit <= count;
           ++commit) {
        time += static_cast<std::int64_t>(random() % 100) - 10;
        histories[source].push_back({name, std::to_string(commit), time});
        if (has_broken && random() % 25 == 0) broken_run = random() % 6 + 1;
        if (broken_run == 0 || commit == count) continue;
        broken.insert({name, std::to_string(commit)});
        --broken_run;
      }
    }
    start.moves = interleave(histories);
    fault = start.moves[random() % start.moves.size()];
  }

  Judgement judge(const Point& point) const {
    if (std::any_of(point.begin(), point.end(),
                    [&](const auto& entry) { return broken.contains(entry); }))
      return Judgement::skip;
    return std::stoi(point.at(fault.source)) >= std::stoi(fault.commit) ? Judgement::bad
                                                                        : Judgement::good;
  }

  Suspects start;
  Move fault;
  std::set<std::pair<std::string, std::string>> broken;
};

TEST(Search, FindsTheFaultOrTheRangeThatHidesIt) {
  std::mt19937 random(9);
  for (int round = 0; round < 600; ++round) {
    const RandomHistory history(random, round % 3 != 0);
    std::set<Point> asked;
    std::size_t runs = 2;  // The ends.
    std::size_t skips = 0;
    const Suspects left = search_history(history.start, [&](const Point& point, std::size_t) {
      EXPECT_TRUE(asked.insert(point).second);
      ++(history.judge(point) == Judgement::skip ? skips : runs);
      return history.judge(point);
    });
    ASSERT_EQ(history.judge(left.good), Judgement::good) << round;
    ASSERT_EQ(history.judge(left.bad()), Judgement::bad) << round;
    EXPECT_LE(runs, std::bit_width(history.start.moves.size()) + 4 + skips) << round;
    const Move& fault = history.fault;
    const bool is_hidden =
        history.broken.contains({fault.source, fault.commit}) ||
        history.broken.contains({fault.source, std::to_string(std::stoi(fault.commit) - 1)});
    EXPECT_EQ(left.moves.size() > 1, is_hidden) << round;
  }
}

TEST(Search, ALongRunOfSkipsIsBoundedExactlyAndNotTriedWhole) {
  Suspects start = {{{"a", "0"}}, {}};
  for (int commit = 1; commit <= 1000; ++commit)
    start.moves.push_back({"a", std::to_string(commit)});
  int asked = 0;
  const Suspects left = search_history(start, [&](const Point& point, std::size_t) {
    ++asked;
    const int commit = std::stoi(point.at("a"));
    return commit < 130 ? Judgement::good : commit < 900 ? Judgement::skip : Judgement::bad;
  });
  EXPECT_EQ(left.moves.front().commit, "130");
  EXPECT_EQ(left.moves.back().commit, "900");
  EXPECT_LT(asked, 60);
}

TEST(Search, ABranchIsBlamedOnlyBetweenAGoodAndABadTest) {
  const Suspects branch = {{{"a", "0"}}, {{"a", "1"}, {"a", "2"}, {"a", "3"}}};
  for (int fault = 0; fault <= 4; ++fault) {
    const auto found = search_branch(branch, [&](const Point& point, std::size_t) {
      return std::stoi(point.at("a")) >= fault ? Judgement::bad : Judgement::good;
    });
    EXPECT_EQ(found ? found->moves.at(0).commit : "",
              fault == 0 || fault == 4 ? "" : std::to_string(fault));
  }
}

TEST(Search, SourcesKeepTheirOrderWhenAClockGoesBack) {
  Strings order;
  for (const Move& move : interleave(
           {{{"a", "a1", 10}, {"a", "a2", 1}, {"a", "a3", 30}}, {{"b", "b1", 5}, {"b", "b2", 20}}}))
    order.push_back(move.commit);
  EXPECT_THAT(order, ElementsAre("b1", "a1", "a2", "b2", "a3"));
}

}  // namespace
}  // namespace jaxstack
