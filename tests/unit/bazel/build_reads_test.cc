#include "bazel/build_reads.h"

#include "bazel/learn_reads.h"
#include "test_support.h"

namespace jaxstack {
namespace {

Strings changed_names(const BuildReads& reads, const Variables& shell = {}) {
  Strings names;
  for (const BuildReads::Change& change : reads.changes(&shell))
    names.push_back(fs::path(change.name).filename());
  return names;
}

TEST(BuildReads, ComparesContentLinksAbsenceFoldersAndVariables) {
  const TempFolder top;
  write_file(top / "a.h", "1");
  fs::create_symlink("a.h", top / "link");
  BuildReads reads;
  for (const char* name : {"a.h", "link", "absent"})
    reads.add_file(BuildReads::Kind::file, top / name, {});
  reads.add_folder(top.path(), {".py"});
  reads.add_variable("CC", {});
  for (const char* name : {"a.h", "b.log", ".b.py.swp"}) write_file(top / name, "1");
  EXPECT_THAT(changed_names(reads), IsEmpty());
  EXPECT_EQ(reads.renewed({}).id(), reads.id());

  for (const char* name : {"a.h", "absent", "b.py", "c.cc"}) write_file(top / name, "2");
  fs::remove(top / "link");
  fs::create_symlink("absent", top / "link");
  const Variables shell = {{"CC", ""}};
  EXPECT_THAT(changed_names(reads, shell),
              ElementsAre("b.py", "c.cc", "a.h", "absent", "link", "CC"));
  EXPECT_THAT(changed_names(reads.renewed(shell), shell), IsEmpty());
}

TEST(BuildReads, ComeBackFromTheirTextButNotFromAPartOfIt) {
  std::mt19937 random(3);
  for (int round = 0; round < 300; ++round) {
    BuildReads reads;
    for (std::size_t left = random() % 4; left > 0; --left)
      reads.add_file(BuildReads::Kind::file, "/none/" + random_text(random, "a \xff/", 9), {});
    const std::string text = reads.text();
    EXPECT_EQ(BuildReads::parse(text), reads);
    EXPECT_EQ(BuildReads::parse(text.substr(0, random() % text.size())), std::nullopt);
  }
}

TEST(WatchedByBazel, AreReadFromADump) {
  const WatchedByBazel watched = WatchedByBazel::parse(
      "Warning: this information is intended for consumption by developers\n"
      "FILE_STATE:[<absolute root>]/[/a/b]c.h]\n  Group 1:\n    FILE_STATE:[/a]/[dependency]\n"
      "FILE_STATE:[/w]/[d.h]\nDIRECTORY_LISTING_STATE:[/w]/[]\nFILE_STATE:[\n"
      "CLIENT_ENVIRONMENT_VARIABLE:TERM\nACTION_ENVIRONMENT_VARIABLE:CC\n");
  EXPECT_THAT(watched.files, ElementsAre("/a/b]c.h", "/w/d.h"));
  EXPECT_THAT(watched.folders, ElementsAre("/w"));
  EXPECT_THAT(watched.variables, ElementsAre("CC"));
}

TEST(SourceCoverage, IsWhatGitWouldShow) {
  const TempFolder top;
  for (const char* name : {"s/a.h", "s/sub/.git/HEAD", "plain/a.h"}) write_file(top / name, "");
  write_file(top / "s/.gitignore", "ignored*\n");
  output_of({"git", "init", "--quiet", top / "s"});
  Strings paths;
  for (const char* name : {"s/a.h", "s/new/b.h", "s/:odd", "plain/a.h", "s/ignored.h", "s/sub/c.h",
                           "s/README.md", "elsewhere.h"})
    paths.push_back(top / name);
  const Runner runner;
  EXPECT_THAT(SourceCoverage(runner, {{"s", top / "s", {"*.md"}}, {"p", top / "plain", {}}})
                  .uncovered(paths),
              testing::UnorderedElementsAreArray(paths.begin() + 4, paths.end()));
}

}  // namespace
}  // namespace jaxstack
