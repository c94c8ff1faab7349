#include "bisect/failure.h"

#include "test_support.h"

namespace jaxstack {
namespace {

bool fail_alike(const std::string& left, const std::string& right, int status = 1) {
  const bool alike = Failure::read(status, left).is_like(Failure::read(status, right));
  EXPECT_EQ(Failure::read(status, right).is_like(Failure::read(status, left)), alike);
  return alike;
}

std::string python_traceback(const std::string& exception, const std::string& statement = "f(x)",
                             const std::string& frame = "/a/lax.py\", line 7, in g") {
  return fmt::format(
      "Traceback (most recent call last):\n  File \"/a/repro.py\", line 3, in <module>\n    {}\n"
      "  File \"{}\n    raise error\n    ^^^^^\n{}\n",
      statement, frame, exception);
}

std::string pytest_section(const std::string& test, const std::string& error) {
  return fmt::format(
      "______ {0} ______\n\n    def {0}():\n>       assert f() == g()\nE       {1}\n"
      "E        +  where 2 = f()\n\ntests/a_test.py:2: AssertionError\n"
      "----- Captured stdout call -----\n{2}",
      test, error, python_traceback("KeyError: 'printed by " + error + "'"));
}

TEST(Failure, SilentCommandsGoByTheirStatus) {
  EXPECT_TRUE(fail_alike("", "\n0.25\n"));
  EXPECT_TRUE(
      fail_alike("", "a.py:3: DeprecationWarning: old\n  f()\nW0102 10:00:00.1 7 a.cc:1] Hm"));
  EXPECT_FALSE(Failure::read(1, "").is_like(Failure::read(2, "")));
  EXPECT_FALSE(Failure::read(134, "").is_like(Failure::read(139, "")));
  EXPECT_FALSE(fail_alike("", python_traceback("ImportError: no")));
  EXPECT_TRUE(fail_alike("compiling", "running", Failure::kTimedOut));
}

TEST(Failure, ValuesDoNotSplitOne) {
  for (const auto& [left, right] : std::vector<std::pair<std::string, std::string>>{
           {"ValueError: got 1.5e-03, not -2", "ValueError: got nan, not 17"},
           {"ValueError: shapes (2, 3) and (4,)", "ValueError: shapes (2, 3, 5, 7) and ()"},
           {"OSError: no '/tmp/tmpab_x/a.bin'", "OSError: no '/var/b.bin'"},
           {"TypeError: <F object at 0x7f12ab>", "TypeError: <F object at 0x55dead>"},
           {"Late: Mon Jan  4 10:00:59 2027, 3 ms", "Late: Tue Feb 16 09:01:00 2027, 1.2 s"},
           {"jaxlib.xla_extension.XlaError: fusion.12", "jaxlib._jax.XlaError: fusion.7"},
           {"E: one\nmore", "E: one\nother"}}) {
    EXPECT_TRUE(fail_alike(python_traceback(left),
                           python_traceback(right, "f(x)", "/b/moved.py\", line 90, in h")))
        << left;
    EXPECT_EQ(Failure::read(1, python_traceback(left)).symptoms.size(), 1U);
  }
}

TEST(Failure, AnotherExceptionIsAnotherFailure) {
  EXPECT_FALSE(fail_alike(python_traceback("ValueError: no"), python_traceback("TypeError: no")));
  EXPECT_FALSE(fail_alike(python_traceback("AttributeError: no attribute 'a'"),
                          python_traceback("AttributeError: no attribute 'b'")));
  EXPECT_FALSE(fail_alike(python_traceback("AssertionError", "assert is_ready()"),
                          python_traceback("AssertionError", "assert is_right()")));
  EXPECT_FALSE(fail_alike(python_traceback("AssertionError: \nNot equal to tolerance"),
                          python_traceback("AssertionError: \nArrays are not less-ordered")));
  EXPECT_FALSE(fail_alike("  File \"<string>\", line 1, in <module>\nAssertionError\n",
                          "  File \"<string>\", line 2, in <module>\nAssertionError\n"));
}

TEST(Failure, TheExceptionThatEndedTheProgramCounts) {
  const std::string fault = python_traceback("ValueError: the fault");
  EXPECT_TRUE(fail_alike(fault, python_traceback("KeyError: 1") + "\nDuring handling:\n\n" + fault +
                                    "Exception ignored in: <function f>\n" +
                                    python_traceback("TypeError: late") + "For simplicity\n"));
  EXPECT_TRUE(fail_alike(
      fault,
      replace_all(python_traceback("\x1b[1;35mValueError\x1b[0m: the fault"), "\n", "\r\n")));
}

TEST(Failure, TestsGoByNameAndException) {
  const std::string one = pytest_section("test_1", "assert 2 == 1");
  const std::string two = pytest_section("test_2", "assert 2 == 1");
  EXPECT_TRUE(fail_alike(one, pytest_section("test_1", "AssertionError: assert 'a' == 'b'")));
  EXPECT_FALSE(fail_alike(one, two));
  EXPECT_FALSE(fail_alike(one, pytest_section("test_1", "NameError: name 'f' is not defined")));
  EXPECT_TRUE(fail_alike(one, two + one));
  EXPECT_THAT(Failure::read(1, one + two).beyond(Failure::read(1, one)),
              ElementsAre("test_2: assert 2 == 1"));

  const auto unittest = [](const std::string& test, const std::string& error) {
    return fmt::format("==========\nFAIL: {} (a.T)\n----------\n{}\nRan 1 test in 0.1s\n", test,
                       python_traceback(error));
  };
  EXPECT_TRUE(
      fail_alike(unittest("a", "AssertionError: 1 != 2"), unittest("a", "AssertionError: 3 != 2")));
  EXPECT_FALSE(fail_alike(unittest("a", "AssertionError"), unittest("b", "AssertionError")));
}

TEST(Failure, SummariesNameTestsThatHaveNoReport) {
  EXPECT_TRUE(fail_alike("FAILED t/a.py::x - assert 2 == 1\n1 failed, 3 passed in 0.1s",
                         "FAILED ../t/a.py::x - assert 1234 =...\n1 failed, 1 skipped in 2s"));
  EXPECT_FALSE(fail_alike("FAILED a.py::x[1] - assert 0", "FAILED a.py::x[2] - assert 0"));
  EXPECT_FALSE(fail_alike("FAILED a.py::x - assert 0", "FAILED a.py::x - KeyError: 0"));
  EXPECT_FALSE(
      fail_alike("[  FAILED  ] A.One (3 ms)\n1 FAILED TEST", "[  FAILED  ] A.Two\n1 FAILED TEST"));
  EXPECT_FALSE(fail_alike("//a:one   FAILED in 1s\nDone", "//a:two   FAILED in 1s\nDone", 3));
}

TEST(Failure, CrashesGoByTheirMessage) {
  EXPECT_TRUE(fail_alike("F0102 10:00:00.1 77 a.cc:12] Check failed: n == 1 (2 vs. 1)\n@ 0x12 f()",
                         "2027-01-03 11:00:00.2: F x/b.cc:99] Check failed: n == 1 (5 vs. 1)",
                         134));
  EXPECT_FALSE(fail_alike("F0102 10:00:00.1 77 a.cc:12] Check failed: n == 1",
                          "F0102 10:00:00.1 77 a.cc:12] Check failed: shape.ok()", 134));
  const std::string start = "Fatal Python error: Segmentation fault\n  File \"a.py\", line ";
  EXPECT_TRUE(fail_alike(start + "3 in test_a", start + "4 in test_a", 139));
  EXPECT_FALSE(fail_alike(start + "3 in test_a", start + "3 in test_b", 139));
  EXPECT_TRUE(fail_alike("half a li", "", 139));
}

TEST(Failure, OtherCommandsGoByTheirLastLine) {
  EXPECT_TRUE(fail_alike("starting\nwrong answer: 3\n", "wrong answer: 41\n"));
  EXPECT_FALSE(fail_alike("wrong answer: 3\n", "no device\n"));
}

TEST(Failure, CutOutputIsRead) {
  const std::string all =
      pytest_section("t", "E:") + "[  FAILED  ] A.B\n\x1b[0m___\nFAILED a.py - x:";
  for (std::size_t size = 0; size <= all.size(); ++size)
    EXPECT_TRUE(fail_alike(all.substr(0, size), all.substr(0, size)));
}

}  // namespace
}  // namespace jaxstack
