#include "test_support.h"
#include "testing/known_failures.h"
#include "testing/report_files.h"
#include "testing/selection.h"
#include "testing/shards.h"

namespace jaxstack {
namespace {

// A suite of one file, a.py, and what is known of it.
class KnownFailuresTest : public ::testing::Test {
 protected:
  KnownFailuresTest() { write_file(file_, ""); }

  // Settles a run that collected `tests`, and had these outcomes.
  Settlement run(const std::map<std::string, std::string>& outcomes,
                 const std::set<std::string>& tests, const std::set<std::string>& passed_over = {},
                 const std::string& backend = "cpu") {
    TestReport report = {{{"backend", backend}, {"complete", true}}, {}};
    for (const auto& [id, outcome] : outcomes)
      report.tests.push_back({id, id.starts_with("a.py") ? "a.py" : "", outcome});
    Collected collected = {{{"a.py", file_}}, {"a.py"}, tests, passed_over};
    if (passed_over.contains("a.py")) collected.imported.clear();
    return known_.settle(report, collected, false);
  }

  TempFolder folder_;
  fs::path file_ = folder_.path() / "a.py";
  Console console_;
  KnownFailures known_ = {folder_.path() / "logs", console_};
};

TEST_F(KnownFailuresTest, OnlyAPassOnItsBackendClearsOneSilently) {
  const std::string id = "a.py::C::t";
  run({{id, "crashed"}}, {id});
  EXPECT_THAT(run({}, {id}).remaining, ElementsAre(id));
  EXPECT_THAT(run({}, {}, {id}).remaining, ElementsAre(id));
  EXPECT_THAT(run({}, {}, {"a.py::C"}).remaining, ElementsAre(id));
  EXPECT_THAT(run({{"a.py", "skipped"}}, {}, {"a.py"}).remaining, ElementsAre(id));
  EXPECT_THAT(run({{id, "skipped"}}, {id}).remaining, ElementsAre(id + " (skipped)"));
  EXPECT_THAT(run({{id, "passed"}}, {id}, {}, "cuda").remaining, ElementsAre(id + " (on cpu)"));
  const Settlement last = run({{id, "passed"}}, {id});
  EXPECT_TRUE(last.known.empty() && last.remaining.empty() && last.gone.empty());
}

TEST_F(KnownFailuresTest, OneThatCannotPassIsCalledGone) {
  const std::set<std::string> all = {"a.py::a", "a.py::b", "a.py::c"};
  run({{"a.py::a", "failed"}, {"a.py::b", "failed"}, {"a.py::c", "failed"}}, all);
  EXPECT_THAT(keys_of(run({{"a.py::a", "xfailed"}}, {"a.py::a", "a.py::c"}).gone),
              ElementsAre("a.py::a", "a.py::b"));
  fs::remove(file_);
  EXPECT_THAT(keys_of(run({}, {}).gone), ElementsAre("a.py::c"));
  EXPECT_TRUE(known_.load().empty());
}

TEST_F(KnownFailuresTest, AFileThatImportsAgainStandsForItsTests) {
  run({{"a.py", "error"}}, {}, {"a.py"});
  EXPECT_THAT(run({{"a.py::a", "passed"}}, {"a.py::a"}, {"a.py::b"}).untried,
              ElementsAre("a.py::b"));
  EXPECT_TRUE(run({{"a.py::b", "skipped"}}, {"a.py::a", "a.py::b"}).known.empty());
}

TEST_F(KnownFailuresTest, ASmallerRunDoesNotClearAFailureOfTheRun) {
  run({{"end of session", "error"}}, {"a.py::a", "a.py::b"});
  EXPECT_THAT(run({}, {"a.py::a"}).remaining, ElementsAre("end of session"));
  EXPECT_THAT(keys_of(run({}, {"a.py::a", "a.py::b"}).gone), ElementsAre("end of session"));
}

TEST_F(KnownFailuresTest, TheReportsOfTheLastReleaseAreTakenOver) {
  write_file(folder_.path() / "logs/shard-2-of-2/report.json",
             to_line({{"version", 1},
                      {"run", {{"backend", "cpu"}, {"root", folder_.path()}, {"shard", {2, 2}}}},
                      {"tests", {{{"id", "a.py::a"}, {"file", "a.py"}, {"outcome", "failed"}}}}}));
  EXPECT_THAT(run({}, {"a.py::a"}).remaining, ElementsAre("a.py::a"));
}

class ShardsTest : public ::testing::Test {
 protected:
  // Merges two shards, of which the second has this patch to its `run`.
  TestReport merge(const Json& patch, const std::string& outcome = "passed") {
    TestReport report = {{{"backend", "cpu"},
                          {"complete", true},
                          {"shard", {1, 2}},
                          {"partition", "p"},
                          {"identity", {{kCollectionFact, "c"}, {"$XLA_FLAGS", "x"}}},
                          {"code", {{"lib.so", "1"}}}},
                         {{"a.py::t", "a.py", "passed"}}};
    write_report_json(report, folder_.path() / "1.json");
    report.run["shard"] = {2, 2};
    report.run.merge_patch(patch);
    report.tests[0].outcome = outcome;
    write_report_json(report, folder_.path() / "2.json");
    return merge_shards({folder_.path() / "1.json", folder_.path() / "2.json"}, {});
  }

  TempFolder folder_;
};

TEST_F(ShardsTest, MergeOnlyAsPartsOfOneRun) {
  EXPECT_TRUE(merge({{"code", {{"lib.so", nullptr}, {"other.so", "2"}}}}).passed());
  for (const auto& [patch, said] : std::map<std::string, std::string>{
           {R"({"identity": {"the tests collected": "d"}})", "differ in the tests collected"},
           {R"({"identity": {"$XLA_FLAGS": null}})", "differ in $XLA_FLAGS"},
           {R"({"code": {"lib.so": "2"}})", "differ in lib.so"},
           {R"({"backend": "cuda"})", "differ in the backend"},
           {R"({"partition": "q"})", "in another way"},
           {R"({"shard": [1, 2]})", "shard 1 came before"},
           {R"({"shard": [2, 3]})", "one of 3, not of 2"},
           {R"({"shard": [3, 2]})", "is not a test report"}}) {
    const Json parsed = Json::parse(patch);
    EXPECT_THAT(error_of([&] { merge(parsed); }), HasSubstr(said));
  }
}

TEST_F(ShardsTest, WhatCannotBeProvedIsMergedAndRed) {
  const Json unsaid = {{"identity", nullptr}, {"code", nullptr}};
  EXPECT_THAT(merge(unsaid).tests.back().message, HasSubstr("an earlier jaxstack"));
  EXPECT_FALSE(merge({{"identity", nullptr}, {"complete", false}, {"partition", ""}}).passed());
  EXPECT_EQ(merge(Json::object(), "failed").summary(), "1 failed");
}

TEST(Shards, AnAddressIsNoPartOfAName) {
  EXPECT_EQ(without_addresses("t[<A at 0x7f3a5c0012b0>-0xff]"), "t[<A at 0x>-0xff]");
}

TEST(Reruns, ACrashIsNeverLost) {
  const TestResult crash = {"t", "", "crashed", "SIGSEGV", "the stack"};
  const TestResult failed = TestResult{"t", "", "failed", "assert 0"}.after(crash);
  const TestResult last = TestResult{"t", "", "passed"}.after(failed);
  EXPECT_EQ(last.outcome, "flaky");
  EXPECT_EQ(last.attempts, 3);
  EXPECT_THAT(last.earlier, ElementsAre("crashed", "failed"));
  EXPECT_THAT(last.details, HasSubstr("the stack"));
  EXPECT_EQ((TestResult{"t", "", "skipped"}.after(crash).outcome), "crashed");
}

}  // namespace
}  // namespace jaxstack
