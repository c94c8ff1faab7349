#include <set>

#include "test_support.h"
#include "triage/cures.h"
#include "triage/ranking.h"
#include "triage/release_search.h"

namespace jaxstack {

TEST(TriageSearch, EveryCureThatIsFoundCuresAndHasNothingToSpare) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    Strings items;
    for (std::size_t count = 2 + random() % 30; items.size() < count;)
      items.push_back(std::to_string(items.size()));
    Strings shuffled = items;
    std::ranges::shuffle(shuffled, random);
    const Strings needed(shuffled.begin(), shuffled.begin() + 1 + round % 2);
    const std::string indispensable = round % 4 == 0 ? shuffled.back() : "";
    std::set<Strings> asked;
    const auto cures = smallest_cures({items}, [&](const std::vector<Strings>& sets) {
      std::vector<Judgement> judgements;
      for (const Strings& set : sets) {
        asked.insert(set);
        const bool has_all =
            std::ranges::all_of(needed, [&](const auto& item) { return contains(set, item); });
        judgements.push_back(contains(set, indispensable) ? Judgement::skip
                             : has_all                    ? Judgement::good
                                                          : Judgement::bad);
      }
      return judgements;
    });
    ASSERT_THAT(cures, ElementsAre(testing::UnorderedElementsAreArray(needed))) << round;
    EXPECT_LE(asked.size(), needed.size() > 1 ? 40U : indispensable.empty() ? 7U : 16U) << round;
  }
}

TEST(TriageSearch, ABoundaryIsFoundInEitherDirectionAroundSkips) {
  const JudgeAt judge = [](int at) {
    return at == 5 ? Judgement::skip : at < 5 ? Judgement::good : Judgement::bad;
  };
  EXPECT_EQ(find_boundary({0, 20}, judge), (Boundary{4, 6}));
  EXPECT_EQ(find_boundary({20, 0}, [&](int at) { return judge(20 - at); }), (Boundary{16, 14}));
  std::vector<int> tried;
  EXPECT_FALSE(gallop(10, 0, [&](int at) { return tried.emplace_back(at) < 0; }));
  EXPECT_THAT(tried, ElementsAre(9, 8, 6, 2, 0));
}

TEST(TriageSearch, OnlyFlagsOfThePlatformThatCanMatterAreTried) {
  const XlaOptions earlier = {{{"xla_cpu_new", {"switch", "false"}},
                               {"xla_gpu_new", {"switch", "false"}},
                               {"xla_cpu_kinds", {"list", "A"}}}};
  const XlaOptions later = {{{"xla_cpu_new", {"switch", "true"}},
                             {"xla_gpu_new", {"switch", "true"}},
                             {"xla_cpu_kinds", {"list", "A,B"}},
                             {"xla_dump_all", {"switch", "true"}},
                             {"xla_opt_level", {"number", "3"}}}};
  EXPECT_THAT(later.restoring(earlier, "cpu"),
              ElementsAre("--xla_cpu_kinds=A", "--xla_cpu_new=false"));
  EXPECT_THAT(later.turning_off("cuda"), ElementsAre("--xla_gpu_new=false", "--xla_opt_level=0"));
}

TEST(TriageRanking, AHelperAndADefaultComeBeforeAHeaderOfEveryones) {
  SourceFacts facts = {{{"fuse", {"xla/fuse"}}}, {{"xla/fuse", {"xla/helper", "xla/util"}}}};
  for (int user = 0; user < 5000; ++user) facts.includes[std::to_string(user)] = {"xla/util"};
  const Clues clues = {.layer = Layer::hlo, .passes = {"fuse"}, .curing_flags = {"xla_cpu_on"}};
  Strings order;
  for (const RankedCommit& commit :
       rank_commits({{"xla", "util", "", {"xla/util.h"}},
                     {"xla", "helper", "", {"xla/helper.cc"}},
                     {"xla", "test", "", {"xla/fuse_test.cc"}},
                     {"xla", "gpu", "", {"xla/gpu/transforms/a.cc"}},
                     {"xla", "default", "", {"xla/flags.cc"}, {"xla_cpu_on"}}},
                    clues, facts))
    order.push_back(commit.id);
  EXPECT_THAT(order, ElementsAre("default", "helper"));
}

TEST(TriageStatistics, QuantilesAreThoseOfTheTables) {
  EXPECT_NEAR(student_quantile(0.95, 1), 12.706, 0.01);
  EXPECT_NEAR(student_quantile(0.95, 9), 2.262, 0.001);
  EXPECT_NEAR(student_quantile(0.9999, 9), 6.594, 0.01);
}

TEST(TriageStatistics, NoiseAndDriftAreNoDifferenceButASlowdownIs) {
  std::mt19937 random(1);
  std::lognormal_distribution<> noise(0, 0.05);
  int covered = 0;
  for (int round = 0; round < 100; ++round) {
    Samples a;
    Samples b;
    Samples slow;
    for (int pair = 1; pair <= 10; ++pair) {
      a.push_back(pair * noise(random));
      b.push_back(pair * noise(random));
      slow.push_back(b.back() * 1.5);
    }
    const Ratio same = paired_ratio(a, b, 1.02);
    EXPECT_FALSE(same.is_different);
    covered += same.low <= 1 && 1 <= same.high ? 1 : 0;
    EXPECT_TRUE(paired_ratio(a, slow, 1.02).is_different);
  }
  EXPECT_GE(covered, 88);
}

TEST(TriageVerdicts, AMetricIsTheLastNumberOfThatName) {
  EXPECT_EQ(read_metric("ms=1\r\nms = 2.5e1 s\r\ntotal_ms=9\nms=none\n", "ms"), 25);
  EXPECT_EQ(read_metric("ms=nan", "ms"), std::nullopt);
  EXPECT_TRUE(Verdicts::is_above({2.01, 2.01}, {2, 2}));
  EXPECT_FALSE(Verdicts::is_above({1.1, 1.15, 1.12}, {1, 1.05, 1.02}));
}

}  // namespace jaxstack
