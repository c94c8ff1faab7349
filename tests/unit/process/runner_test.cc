#include "process/runner.h"

#include <csignal>

#include "test_support.h"

namespace jaxstack {

TEST(Process, ArgumentsAndVariablesArriveAsText) {
  const Outcome outcome = Runner().query(
      {{"sh", "-c", R"(printf '%s|%s' "$1" "$X"; echo oops >&2; exit 7)", "sh", "$(a) b"},
       "/",
       {{"X", "*"}}});
  EXPECT_EQ(outcome.out, "$(a) b|*");
  EXPECT_EQ(outcome.err, "oops\n");
  EXPECT_EQ(outcome.status, 7);
}

TEST(Process, ASignalBecomesAStatus) {
  EXPECT_EQ(Runner().query({{"sh", "-c", "kill -9 $$"}}).status, 137);
}

TEST(Process, LargeOutputOnBothStreamsDoesNotBlock) {
  const Outcome outcome =
      Runner().query({{"sh", "-c", "head -c 300000 /dev/zero >&2; head -c 300000 /dev/zero"}});
  EXPECT_EQ(outcome.out.size() + outcome.err.size(), 600000);
}

TEST(Process, ADescendantThatHoldsTheStreamsIsNotWaitedFor) {
  const Outcome outcome =
      Runner().query({{"sh", "-c", "sleep 60 & echo $!; head -c 300000 /dev/zero >&2"}});
  EXPECT_EQ(outcome.err.size(), 300000);
  const pid_t sleeper = std::stoi(outcome.out);
  EXPECT_THAT(read_file(fmt::format("/proc/{}/status", sleeper)),
              testing::Not(HasSubstr("zombie")));
  kill(sleeper, SIGKILL);
}

TEST(Process, NorIsOneThatNeverStopsWriting) {
  EXPECT_EQ(Runner().stream({{"sh", "-c", "yes & exit 3"}}, [](std::string_view) {}), 3);
}

TEST(Process, AProgramThatCannotStartIsNamed) {
  EXPECT_THAT(error_of([] { Runner().query({{"no-such-program"}}); }),
              HasSubstr("no-such-program"));
  const TempFolder folder;
  write_file(folder / "tool", "#!/no/such/shell\n", 0755);
  EXPECT_THAT(error_of([&] { Runner().query({{folder / "tool"}}); }), HasSubstr("cannot run"));
}

TEST(Process, TheDisplayedLineDoesTheSameInAShell) {
  const TempFolder folder;
  const Command command = {
      {"sh", "-c", R"(echo "$PWD $X $0")", "it's"}, folder.path(), {{"X", "a b"}}};
  EXPECT_EQ(output_of({"sh", "-c", command.display()}), Runner().query(command).out);
}

TEST(Process, ADryRunStartsNothing) {
  const TempFolder folder;
  testing::internal::CaptureStdout();
  Runner(Console(), std::make_shared<DryRun>()).run({{"touch", folder / "made"}});
  EXPECT_THAT(testing::internal::GetCapturedStdout(), HasSubstr("touch '"));
  EXPECT_FALSE(fs::exists(folder / "made"));
}

}  // namespace jaxstack
