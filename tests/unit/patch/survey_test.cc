#include "patch/survey.h"

#include "test_support.h"

namespace jaxstack {
namespace {

// Each word is a line.
std::string as_lines(const std::string& words) {
  return words.empty() ? "" : replace_all(words, " ", "\n") + "\n";
}

// The hunk's lines are words too, with `=` for context.
PatchSurvey survey_of(const std::string& ranges, const std::string& hunk,
                      const std::string& committed, const std::string& now, std::size_t fuzz = 0) {
  const Patch patch = Patch::parse(
      "--- a/f\n+++ b/f\n@@ " + ranges + " @@\n" + replace_all(as_lines(hunk), "=", " "), "p");
  return {{{"p", patch}}, {{"f", {as_lines(now)}}}, FileTree{{"f", {as_lines(committed)}}}, fuzz};
}

PatchState state_in(const PatchSurvey& survey) { return survey.entries().at(0).state; }

std::string words_of(const FileTree& tree) {
  return trim(replace_all(tree.at("f").text, "\n", " "));
}

std::string reverted(const PatchSurvey& survey) { return words_of(survey.without_applied("s")); }

// The patch adds `dep` to the target `gpu`. `cpu` has it already, above the same lines.
PatchSurvey survey_of_targets(const std::string& cpu, const std::string& committed_gpu,
                              const std::string& gpu, std::size_t fuzz = 0) {
  return survey_of("-10,6 +10,7", "=x =y =z +dep =l =m =n", cpu + " gpu " + committed_gpu,
                   cpu + " gpu " + gpu, fuzz);
}

TEST(PatchSurvey, LinesOfAnotherTargetAreNotThePatch) {
  const std::string cpu = "cpu a b c dep l m n";
  const std::string gpu = "x y z l m n";
  EXPECT_EQ(state_in(survey_of_targets(cpu, gpu, gpu)), PatchState::missing);
  EXPECT_EQ(state_in(survey_of_targets(cpu, "x Y z l m n", "x Y z l m n")),
            PatchState::conflicting);
  for (const std::size_t fuzz : {0U, 2U}) {
    for (const std::string other : {"cpu a b c dep l m n", "cpu x y z dep l m n"}) {
      const PatchSurvey both_sides = survey_of_targets(other, gpu, "x y Z dep L m n", fuzz);
      EXPECT_EQ(state_in(both_sides), PatchState::conflicting);
      EXPECT_EQ(reverted(both_sides), other + " gpu x y Z dep L m n");
      EXPECT_EQ(reverted(survey_of_targets(other, gpu, "x Y z dep l m n", fuzz)),
                other + " gpu x Y z l m n");
    }
  }
}

TEST(PatchSurvey, ATwinThatHasMovedToThePatchsLineStays) {
  const PatchSurvey survey = survey_of("-7,2 +7,3", "=z +dep =l", "cpu z dep l end gpu z l",
                                       "1 2 3 4 5 cpu z dep l end gpu z dep l");
  EXPECT_EQ(reverted(survey), "1 2 3 4 5 cpu z dep l end gpu z l");
}

TEST(PatchSurvey, TheSameLineWrittenByTheUserStays) {
  const std::string now = "cpu c dep l gpu Z dep L";
  EXPECT_EQ(reverted(survey_of("-5,2 +5,3", "=z +dep =l", "cpu c l gpu z l", now)), now);
}

TEST(PatchSurvey, AHunkFromAnEndOfTheFileIsNotFoundInTheMiddle) {
  const auto state = [](const char* ranges, const char* hunk, const char* file) {
    return state_in(survey_of(ranges, hunk, file, file));
  };
  EXPECT_EQ(state("-5,2 +5,3", "=a =b +new", "a b new x a B"), PatchState::conflicting);
  EXPECT_EQ(state("-1,2 +1,3", "+new =a =b", "A b x new a b"), PatchState::conflicting);
  EXPECT_EQ(state("-1,3 +1,2", "=a =b -old", "a b changed"), PatchState::conflicting);
  EXPECT_EQ(state("-3 +3", "-old +new", "new x changed y"), PatchState::conflicting);
  EXPECT_EQ(state("-3 +2,0", "-old", "a b changed y"), PatchState::conflicting);
  EXPECT_EQ(state("-3 +3", "-old +new", "old x changed y old"), PatchState::conflicting);
  EXPECT_EQ(state("-2,0 +3", "+new", "new x y"), PatchState::missing);

  EXPECT_EQ(state("-1,2 +1,3", "=a =b +new", "x x a b new"), PatchState::in_history);
  EXPECT_EQ(state("-1,2 +1,3", "=a =b +new", "a b new more"), PatchState::in_history);
  EXPECT_EQ(state("-1,3 +1,2", "=a =b -old", "x a b"), PatchState::in_history);
}

TEST(PatchSurvey, WhatWasAppliedWithLittleContextComesOutAgain) {
  const std::vector<Strings> cases = {{"-1,2 +1,3", "=a =b +new", "x a b y", "x a b new y"},
                                      {"-1,3 +1,2", "=a =b -old", "x a b old y", "x a b y"},
                                      {"-1,3 +1,2", "=a =b -old", "a b old", "a b"},
                                      {"-1 +1", "-old +new", "w new x old y", "w new x new y"},
                                      {"-3 +2,0", "-old", "a b old y", "a b y"},
                                      {"-2,0 +3", "+new", "new x y z", "new x new y z"}};
  for (const Strings& row : cases) {
    const std::string& base = row[2];
    EXPECT_EQ(words_of(survey_of(row[0], row[1], base, base).with_missing()), row[3]);
    for (const std::string mine : {"", "mine "}) {
      const PatchSurvey survey = survey_of(row[0], row[1], base, mine + row[3]);
      EXPECT_EQ(state_in(survey), PatchState::applied) << row[1];
      EXPECT_EQ(reverted(survey), mine + base) << row[1];
    }
  }
}

// The targets are made of few words, so that they look alike. The patch gives `dep` to the third.
TEST(PatchSurvey, RevertingTakesOutThePatchsLineOrNone) {
  std::mt19937 random(15);
  int reverts = 0;
  for (int round = 0; round < 2000; ++round) {
    Strings base;
    for (int target = 0; target < 4; ++target) {
      base.push_back(fmt::format("t{}", target));
      for (int line = 0; line < 7; ++line)
        base.emplace_back(line == 3 && target != 2 ? "dep" : random() % 4 == 0 ? "a" : "b");
    }
    constexpr std::size_t kAt = 20;
    const std::size_t above = random() % 4;
    const std::size_t below = random() % 4;
    Strings hunk;
    for (std::size_t i = kAt - above; i <= kAt + below; ++i) {
      if (i == kAt) hunk.emplace_back("+dep");
      if (i < kAt + below) hunk.push_back("=" + base[i]);
    }
    const std::string ranges =
        fmt::format("-{},{} +{},{}", kAt - above + (above + below > 0 ? 1 : 0), above + below,
                    kAt - above + 1, above + below + 1);
    Strings edited = base;
    for (int edit = 0; edit < 2; ++edit) edited[kAt - 3 + random() % 6] = "mine";
    Strings now = edited;
    now.insert(now.begin() + kAt, "dep");
    const std::string top = join(Strings(1 + random() % 12, "top"), " ") + " ";
    const std::string result = reverted(survey_of(ranges, join(hunk, " "), join(base, " "),
                                                  top + join(now, " "), random() % 2 * 2));
    reverts += result == top + join(edited, " ") ? 1 : 0;
    ASSERT_THAT(result, testing::AnyOf(top + join(edited, " "), top + join(now, " ")))
        << join(base, " ") << " | " << join(hunk, " ");
  }
  EXPECT_GT(reverts, 800);
}

TEST(PatchSurvey, EitherCommandGoesOnFromAnyFilesThatWereWritten) {
  const std::vector<ListedPatch> series = {
      {"1", Patch::parse("--- a/edit\n+++ b/edit\n@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n"
                         "--- a/append\n+++ b/append\n@@ -1 +1,2 @@\n a\n+b\n"
                         "--- a/old\n+++ b/old\n@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n"
                         "--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n",
                         "1")},
      {"2", Patch::parse("--- a/edit\n+++ b/edit\n@@ -1,3 +1,3 @@\n a\n-B\n+BB\n c\n"
                         "--- /dev/null\n+++ b/added\n@@ -0,0 +1 @@\n+a\n"
                         "diff --git a/mode b/mode\nold mode 100644\nnew mode 100755\n"
                         "diff --git a/old b/new\nrename from old\nrename to new\n",
                         "2")}};
  const FileTree committed = {{"edit", {"a\nb\nc\n"}},
                              {"append", {"a\n"}},
                              {"old", {"a\nb\nc\n"}},
                              {"gone", {"a\n"}},
                              {"mode", {"a\n"}}};
  FileTree before = committed;
  before["edit"].text += "mine\n";
  before["old"].text += "mine\n";
  for (const auto& history : {std::optional(committed), std::optional<FileTree>()}) {
    const FileTree after = PatchSurvey(series, before, history, 0).with_missing();
    const Strings paths = differing_keys(before, after);
    ASSERT_EQ(paths.size(), 7);
    for (unsigned written = 0; written < 1U << paths.size(); ++written) {
      FileTree files = before;
      for (std::size_t i = 0; i < paths.size(); ++i) {
        if ((written >> i & 1) == 0) continue;
        files.erase(paths[i]);
        if (after.contains(paths[i])) files[paths[i]] = after.at(paths[i]);
      }
      // Removals come last.
      if (!files.contains("old") && !files.contains("new")) continue;
      const PatchSurvey survey(series, files, history, 0);
      EXPECT_TRUE(survey.with_missing() == after) << written;
      EXPECT_TRUE(survey.without_applied("s") == before) << written;
      const bool says_applied = survey.entries()[0].state == PatchState::applied &&
                                survey.entries()[1].state == PatchState::applied;
      EXPECT_EQ(says_applied, files == after) << written;
    }
  }
}

TEST(PatchSurvey, APatchThatIsPartlyInTheCommitConflicts) {
  const Patch patch = Patch::parse(
      "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n--- a/g\n+++ b/g\n@@ -1 +1 @@\n-a\n+b\n", "p");
  const FileTree files = {{"f", {"b\n"}}, {"g", {"a\n"}}};
  EXPECT_EQ(state_in(PatchSurvey({{"p", patch}}, files, files, 0)), PatchState::conflicting);
}

}  // namespace
}  // namespace jaxstack
