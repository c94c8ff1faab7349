#include "fork/send.h"

#include "fork/repository.h"
#include "fork/sync.h"

namespace jaxstack {
namespace {

// A trunk that changes line 3 of the mirror's `a`.
class Replaying : public testing::Test, public TestRepository {
 protected:
  Replay replay(const std::string& head, const std::string& base) const {
    return replay_change(git, head, {base, mirror}, mirror);
  }
  Strings subjects(const Replay& result) const {
    return git.lines({"log", "--reverse", "--format=%s", result.tip, "^" + mirror});
  }

  std::string mirror = start({{"a", numbered_lines()}, {"b", "b\n"}});
  std::string trunk =
      commit(mirror, "Carry", {{"a", numbered_lines({{3, "ours"}})}, {"b", "ours\n"}});
  std::string fix = commit(trunk, "Fix", {{"c", "c\n"}});
};

TEST_F(Replaying, ACommitThatChangesNothingUpstreamIsLeftOutAndNamed) {
  const Replay result = replay(commit(fix, "As upstream", {{"b", "b\n"}}), trunk);
  EXPECT_THAT(subjects(result), ElementsAre("Fix"));
  EXPECT_THAT(paths_of(git.changes(mirror, result.tip)), ElementsAre("c"));
  EXPECT_THAT(result.notes, ElementsAre(AllOf(HasSubstr("Left out"), HasSubstr("As upstream"))));
}

TEST_F(Replaying, ACommitThatBuildsOnTheForkIsRefusedWithItsFiles) {
  const Replay result =
      replay(commit(fix, "On top", {{"a", numbered_lines({{3, "more"}})}}), trunk);
  EXPECT_THAT(result.problem, HasSubstr("conflicts with upstream"));
  EXPECT_THAT(result.evidence, ElementsAre(HasSubstr("On top"), "  a"));
  EXPECT_THAT(replay(start({{"z", "z\n"}}), trunk).problem, HasSubstr("a history of its own"));
}

TEST_F(Replaying, WhatWasEditedInsideAMergeIsKeptOrRefused) {
  const std::string later = commit(trunk, "Unrelated", {{"d", "d\n"}});
  const auto with_merge = [&](const std::map<int, std::string>& lines) {
    const std::string merged = tree(fix, {{"d", "d\n"}, {"a", numbered_lines(lines)}});
    return replay(git.stand_in(merged, {fix, later}, "Merge"), later);
  };
  EXPECT_THAT(subjects(with_merge({{3, "ours"}})), ElementsAre("Fix"));
  const Replay edited = with_merge({{3, "ours"}, {20, "edited"}});
  EXPECT_THAT(subjects(edited), ElementsAre("Fix", HasSubstr("while merging")));
  EXPECT_EQ(file(edited.tip, "a"), numbered_lines({{20, "edited"}}));
  EXPECT_THAT(with_merge({{3, "edited"}}).problem, HasSubstr("would be lost"));
}

TEST_F(Replaying, TheTrunkBeforeABranchIsKnownOnlyFromAMergeCommit) {
  const std::string later = commit(trunk, "Unrelated", {{"d", "d\n"}});
  EXPECT_EQ(trunk_before(git, later, fix), later);
  EXPECT_EQ(trunk_before(git, commit(git.stand_in(fix, {later, fix}), "After", {}), fix), later);
  EXPECT_EQ(trunk_before(git, commit(fix, "After a fast-forward", {}), fix), "");
}

TEST(CompareLink, ItHasThePrefixOnceAndALongBodyIsCutBetweenCharacters) {
  const auto link = [](const Json& pull) {
    return compare_link({"github.com", "jax-ml", "jax"}, "main", {"github.com", "ROCm", "fork"},
                        "a/b", pull, "[ROCm]");
  };
  const std::string start = "https://github.com/jax-ml/jax/compare/main...ROCm:fork:a/b?expand=1";
  EXPECT_EQ(link({{"title", "A & B"}}), start + "&title=%5BROCm%5D%20A%20%26%20B&body=");
  EXPECT_EQ(link({{"title", "[rocm] A"}}), start + "&title=%5Brocm%5D%20A&body=");
  const std::string cut =
      link({{"title", "A"}, {"number", 7}, {"body", join(Strings(9000, "é"), "")}});
  EXPECT_LT(cut.size(), 8000U);
  EXPECT_THAT(percent_decode(cut), testing::EndsWith("é [...]\n\nCreated from ROCm/fork#7"));
}

TEST(Checks, AMergeNeedsOneThatPassedAndNoneThatMayStillFail) {
  const auto verdict = [](const Json& outcomes, bool is_new, long waited) {
    Checks checks;
    for (const Json& outcome : outcomes) checks.add("test", outcome);
    std::string answer;
    const std::string error = error_of(
        [&] { answer = checks.allow_merging(is_new, waited, 100, "trunk") ? "merge" : "wait"; });
    return answer.empty() ? error : answer;
  };
  EXPECT_EQ(verdict({"success", "skipped", "neutral"}, false, 0), "merge");
  EXPECT_EQ(verdict({"success"}, true, 59), "wait");
  EXPECT_EQ(verdict({"success"}, true, 60), "merge");
  EXPECT_EQ(verdict({"success", nullptr}, false, 99), "wait");
  EXPECT_THAT(verdict({"success", "pending"}, false, 100), HasSubstr("still running: test"));
  EXPECT_THAT(verdict({"skipped"}, false, 100), HasSubstr("may not have started"));
  EXPECT_THAT(verdict({nullptr, "timed_out"}, false, 0), HasSubstr("failed: test"));
}

}  // namespace
}  // namespace jaxstack
