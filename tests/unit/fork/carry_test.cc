#include "fork/carry_step.h"
#include "fork/fork_status.h"
#include "fork/repository.h"

namespace jaxstack {
namespace {

using Outcomes = std::map<std::string, CarryOutcome>;

class Carrying : public testing::Test, public TestRepository {
 protected:
  // By subject. The result is the branch `carried`.
  Outcomes carry(const std::string& ours, const std::string& theirs) const {
    Outcomes outcomes;
    const Fork fork(runner, folder.path(), {});
    for (const CarriedCommit& each : start_carry(fork, {ours, theirs, "carried"}).commits)
      outcomes[each.subject] = each.outcome;
    return outcomes;
  }

  std::vector<Standing> standings(const std::string& ours, const std::string& theirs) const {
    std::vector<Standing> all;
    for (const TrunkCommit& each : compare_histories(git, ours, theirs).commits)
      all.push_back(each.standing);
    return all;
  }
};

TEST_F(Carrying, AFixFollowsItsFileAndIsNotAddedTwice) {
  const auto with_helper = [](int line) {
    return numbered_lines({{line, fmt::format("def helper(): pass\nthis is line {}", line)}});
  };
  const std::string base = start({{"a", numbered_lines()}, {"b", numbered_lines()}});
  const std::string fix = commit(base, "Fix", {{"a", numbered_lines({{3, "fixed"}})}});
  const std::string ours = commit(fix, "Add a helper", {{"b", with_helper(3)}});
  const std::string taken = commit(base, "Add a helper", {{"b", with_helper(20)}});
  const std::string theirs = commit(taken, "Move it", {{"a", ""}, {"moved", numbered_lines()}});
  EXPECT_EQ(carry(ours, theirs),
            (Outcomes{{"Fix", CarryOutcome::carried}, {"Add a helper", CarryOutcome::dropped}}));
  EXPECT_EQ(file("carried", "moved"), numbered_lines({{3, "fixed"}}));
  EXPECT_EQ(file("carried", "b"), with_helper(20));
}

TEST_F(Carrying, TheSameEditOfAPlaceThatLooksAlikeIsAnotherFix) {
  for (const char* below : {"def test_NAME(self):", "@run_on_devices('gpu')"}) {
    const auto source = [&](std::string_view skipped) {
      std::string text;
      for (const char* name : {"a", "b"}) {
        text += fmt::format("# Of {0}.\n@sample_product(dtypes)\n{1}{2}\n    check({0})\n", name,
                            contains(skipped, name) ? "@skip_on_devices('rocm')\n" : "",
                            replace_all(below, "NAME", name));
      }
      return Variables{{"t", text}};
    };
    for (const bool is_namesake : {false, true}) {
      SCOPED_TRACE(fmt::format("{} {}", below, is_namesake));
      const std::string base = start(source(""));
      const std::string ours = commit(base, "Skip", source(is_namesake ? "ab" : "a"));
      const std::string theirs = commit(base, is_namesake ? "Skip" : "Skip another", source("b"));
      EXPECT_EQ(
          carry(ours, theirs),
          (Outcomes{{"Skip", is_namesake ? CarryOutcome::partly_carried : CarryOutcome::carried}}));
      EXPECT_EQ(file("carried", "t"), source("ab").at("t"));
      EXPECT_THAT(standings(ours, theirs),
                  ElementsAre(is_namesake ? Standing::partly_upstream : Standing::downstream_only));
      git.output({"update-ref", "-d", "refs/heads/carried"});
    }
  }
}

TEST_F(Carrying, AFixThatCopiesAnotherPlaceIsNotTakenForThatPlace) {
  const auto source = [](const char* first) {
    constexpr const char* kPlace = "# Of {}.\nwith mesh:\n    {}\n    run(x, y)\n";
    return Variables{{"t", fmt::format(kPlace, "a", first) + fmt::format(kPlace, "b", "fixed()")}};
  };
  const std::string base = start(source("usual()"));
  const std::string ours = commit(base, "Do as in b", source("fixed()"));
  const std::string theirs = commit(base, "Another change", source("usual(quickly)"));
  EXPECT_EQ(carry(ours, theirs), (Outcomes{{"Do as in b", CarryOutcome::conflict}}));
  EXPECT_EQ(git.resolve("carried"), "");
  EXPECT_THAT(standings(ours, theirs), ElementsAre(Standing::downstream_only));
}

TEST_F(Carrying, AConflictInAFileThatOldNoLongerChangesNeedsNobody) {
  const std::string base = start({{"a", numbered_lines()}});
  const std::string draft =
      commit(base, "Draft", {{"a", numbered_lines({{3, "draft"}})}, {"b", "b\n"}});
  const std::string ours = commit(draft, "Final", {{"a", numbered_lines({{3, "final"}})}});
  const std::string theirs = commit(base, "Squashed", {{"a", numbered_lines({{3, "final"}})}});
  EXPECT_EQ(carry(ours, theirs),
            (Outcomes{{"Draft", CarryOutcome::partly_carried}, {"Final", CarryOutcome::dropped}}));
  EXPECT_EQ(git.tree_of("carried"), git.tree_of(ours));
}

TEST_F(Carrying, StatusSeesARevertOfAChangeWithoutLines) {
  const std::string text = numbered_lines();
  const std::string base = start({{"a", text}, {"b", text}});
  std::string ours = base;
  std::string theirs = base;
  std::vector<std::pair<std::string, std::string>> reverts;
  const auto take_and_revert = [&](const std::string& subject, const Variables& files,
                                   const char* mode) {
    ours = commit(ours, subject, files, mode);
    theirs = git.stand_in(base, {commit(theirs, "Take: " + subject, files, mode)}, "Revert");
    reverts.emplace(reverts.begin(), subject, theirs);
  };
  take_and_revert("Binary", {{"a", std::string("\0new", 4)}}, "100644");
  take_and_revert("Delete", {{"a", ""}}, "100644");
  take_and_revert("Mode", {{"b", text}}, "100755");
  std::vector<std::pair<std::string, std::string>> found;
  for (const TrunkCommit& each : compare_histories(git, ours, theirs).commits) {
    EXPECT_EQ(each.standing, Standing::downstream_only) << each.subject;
    found.emplace_back(each.subject, each.reverted_by);
  }
  // Upstream has brought the old content of `a` back twice, and the last time counts.
  reverts[2].second = reverts[1].second;
  EXPECT_EQ(found, reverts);
}

// A commit that rewrites two places, of which upstream has neither.
class CarryAccount : public testing::Test {
 protected:
  CarryAccount() {
    for (const ComparedHunk& hunk : whole.files[0].hunks)
      ours.hunks.push_back({"a", hunk, Presence::absent});
  }

  static CommitDiff change_of(const std::map<int, std::string>& lines) {
    const ChangedFile change = {"a", {"100644", "old"}, {"100644", "new"}};
    return {{{"a", "new", diff_file(change, numbered_lines(), numbered_lines(lines))}}};
  }

  std::string account(const CommitDiff& remains) const {
    const CarriedCommit result = account_for(ours, remains, "v2");
    return Json(result.outcome).get<std::string>() + ": " + result.reason;
  }

  CommitDiff whole = change_of({{3, "x"}, {20, "y"}});
  DownstreamCommit ours = {{"1111", {"0000"}, "Ada", "Fix"}};
};

TEST_F(CarryAccount, WhatRemainsDecidesTheOutcome) {
  EXPECT_EQ(account(whole), "carried: ");
  EXPECT_EQ(account(change_of({{3, "x"}})), "partly_carried: v2 has the rest");
  EXPECT_EQ(account({}),
            "dropped: nothing of it remains: v2 has these files as later commits leave them");
  ours.hunks.clear();
  EXPECT_EQ(account({}), "dropped: it changes nothing");
  ours.commit.parents.emplace_back("2222");
  EXPECT_EQ(account({}), "merge: it adds nothing to the commits that it merges");
  EXPECT_EQ(account(whole), "carried: what was changed while merging");
}

TEST_F(CarryAccount, ItSaysWhatUpstreamDidWithTheCommit) {
  for (HunkState& state : ours.hunks) state.presence = Presence::present;
  EXPECT_EQ(account({}), "dropped: v2 has all of its changes");
  ours.namesake = "aaaa";
  EXPECT_EQ(account({}), "dropped: upstream has it as aaaa");
  ours.hunks[0].presence = Presence::unknown;
  EXPECT_EQ(account(whole), "carried: upstream has another version of it as aaaa");
  ours.hunks[0].taken_by = "aaaa";
  EXPECT_EQ(account({}), "dropped: upstream has it as aaaa, and has changed that code since");
  ours.hunks[0].reverted_by = "bbbb";
  EXPECT_EQ(account(whole), "carried: upstream reverted it in bbbb");
}

}  // namespace
}  // namespace jaxstack
