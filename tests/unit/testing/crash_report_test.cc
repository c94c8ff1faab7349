#include "testing/crash_report.h"

#include <random>

#include "test_support.h"

namespace jaxstack {

TEST(CrashReport, FramesOfUnknownFilesKeepTheirOffsets) {
  EXPECT_EQ(readable_crash(
                "Fatal\n  File \"/s/_pytest/main.py\", line 1 in f\n  File \"/t.py\", line 2 in g\n"
                "jaxstack-frame 0 0 \njaxstack-frame 1f 10 /no/a b.so\njaxstack-frame 1f 10 /no/a "
                "b.so\n"),
            "Fatal\n  File \"/t.py\", line 2 in g\n\nNative stack (most recent call first):\n"
            "  (no library)  +0x0\n  a b.so  +0xf (2 times)");
}

TEST(CrashReport, WhatATestPrintedSurvivesAnyFrame) {
  std::mt19937 random(30);
  const Strings pieces = {"ffffffffffffffffff", "1a", " ", "/", "/dev/null",
                          "/proc/self/exe",     "x",  "\n"};
  for (int round = 0; round < 100; ++round) {
    std::string log = "last words\njaxstack-frame ";
    for (int i = 0; i < 6; ++i) log += pieces[random() % pieces.size()];
    EXPECT_TRUE(readable_crash(log).starts_with("last words\n")) << log;
  }
}

}  // namespace jaxstack
