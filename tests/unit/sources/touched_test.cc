#include "sources/touched.h"

#include <fstream>
#include <limits>

#include "clock_support.h"

namespace jaxstack {
namespace {

class FindTouched : public testing::Test {
 protected:
  FindTouched() {
    for (const char* name : {"s/a/x.cc", "s/a/y.cc", "s/docs/d.cc", "s/docs/api/d.cc",
                             "s/logs/run.log", "s/logs/gen.h", "outside/o.h", "outside/in/i.h"})
      write_file(top / name, "0");
    write_file(top / "s/.gitignore", "/logs\n");
    fs::create_symlink(top / "outside/o.h", top / "s/link.h");
    fs::create_directory_symlink(top / "outside/in", top / "s/linked");
    fs::create_directory_symlink(top / "s", top / "s/a/loop");
    fs::create_directory_symlink(top / "outside", top / "s/bazel-out");
    runner.run_or_throw(Git(runner, top / "s").command({"init", "--quiet"}), "git failed");
    since = time_between_writes(top);
  }

  void rewrite(const std::string& name) const { std::ofstream(top / name) << "0"; }
  Touched touched() const {
    return find_touched(runner, {{"s", top / "s", {"docs/*", "!docs/api/*"}}}, since,
                        std::numeric_limits<std::int64_t>::max());
  }
  Strings names() const {
    Strings all;
    for (const fs::path& file : touched().files) all.push_back(relative_inside(file, top / "s"));
    std::sort(all.begin(), all.end());
    return all;
  }

  Runner runner;
  TempFolder top;
  std::int64_t since = 0;
};

TEST_F(FindTouched, SeesAFileThatHasItsOldContentAndTime) {
  EXPECT_THAT(names(), IsEmpty());
  const auto time = fs::last_write_time(top / "s/a/x.cc");
  rewrite("s/a/x.cc");
  fs::last_write_time(top / "s/a/x.cc", time);
  EXPECT_THAT(names(), ElementsAre("a/x.cc"));
  EXPECT_FALSE(touched().has_folders);
}

TEST_F(FindTouched, SeesAFileThatCameAndWent) {
  rewrite("s/a/z.cc");
  fs::remove(top / "s/a/z.cc");
  EXPECT_THAT(names(), IsEmpty());
  EXPECT_TRUE(touched().has_folders);
}

TEST_F(FindTouched, FollowsLinksAndPassesOverWhatGoesIntoNoWheel) {
  for (const char* name : {"s/docs/d.cc", "s/docs/api/d.cc", "s/logs/run.log", "s/logs/new.log",
                           "s/logs/gen.h", "outside/o.h", "outside/in/i.h"})
    rewrite(name);
  EXPECT_THAT(names(), ElementsAre("docs/api/d.cc", "link.h", "linked/i.h", "logs/gen.h"));
  EXPECT_FALSE(touched().has_folders);
}

TEST_F(FindTouched, PassesOverAnEnvironmentOnlyIfGitIgnoresIt) {
  write_file(top / "s/a/venv/.gitignore", "*\n");
  for (const char* name :
       {"s/a/venv/pyvenv.cfg", "s/a/venv/lib/x.h", "s/a/venv/lib/BUILD",
        "s/logs/conda-meta/history", "s/logs/include/x.h", "s/b/pyvenv.cfg", "s/b/lib/x.h"})
    write_file(top / name, "0");
  fs::create_directory_symlink("lib", top / "s/a/venv/lib64");
  EXPECT_THAT(names(), ElementsAre("b/lib/x.h", "b/pyvenv.cfg"));
}

TEST_F(FindTouched, AsksGitAboutAnyNumberOfFilesAndAboutThoseBeyondALink) {
  for (int i = 0; i < 600; ++i) rewrite(fmt::format("s/logs/{}.log", i));
  write_file(top / "data/x.txt", "0");
  fs::create_directory_symlink(top / "data", top / "s/logs/data");
  fs::create_directory_symlink(top / "s/a", top / "s/logs/a");
  EXPECT_FALSE(touched().has_folders);
  rewrite("s/a/x.txt");
  EXPECT_THAT(names(), ElementsAre("a/x.txt"));
}

}  // namespace
}  // namespace jaxstack
