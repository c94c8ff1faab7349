#include "fork/commit_diff.h"

#include "fork/upstream_files.h"
#include "test_support.h"

namespace jaxstack {
namespace {

TEST(CommitDiff, EachHunkIsInItsCommitAndNotInTheParent) {
  const TempFolder folder;
  const Runner runner;
  const Git git(runner, folder.path());
  git.output({"init", "--quiet"});
  std::mt19937 random(2);
  Strings lines;
  for (int i = 0; i < 30; ++i) lines.push_back(fmt::format("  line {}", i));
  std::string parent;
  for (int round = 0; round < 25; ++round) {
    const auto at = lines.begin() + static_cast<std::ptrdiff_t>(random() % lines.size());
    const std::string fresh = fmt::format("-- @@ new {}\r", round);
    if (round % 4 == 0) *at = fresh;
    if (round % 4 == 1) *at = "\t" + *at;
    if (round % 4 == 2) lines.insert(at, fresh);
    if (round % 4 == 3) lines.erase(at);
    write_file(folder / "a file", join(lines, "\n") + "\n");
    git.output({"add", "--all"});
    const std::string commit = git.stand_in(git.line({"write-tree"}), split(parent, " "));
    const CommitDiffs diffs = read_commit_diffs(git, {commit});
    const FileDiff& file = diffs.at(commit).files.at(0);
    ASSERT_EQ(file.path, "a file");
    EXPECT_EQ(git.line({"rev-parse", commit + ":a file"}), file.blob);
    const ComparedHunk& hunk = file.hunks.at(0);
    EXPECT_EQ(UpstreamFiles(git, commit, {"a file"}).presence_of(file, hunk), Presence::present);
    if (!parent.empty()) {
      EXPECT_EQ(UpstreamFiles(git, parent, {"a file"}).presence_of(file, hunk), Presence::absent)
          << hunk.text();
    }
    parent = commit;
  }
}

TEST(CommitDiff, FilesWithoutLinesAndOddNamesAreRead) {
  const TempFolder folder;
  const Runner runner;
  const Git git(runner, folder.path());
  git.output({"init", "--quiet"});
  const auto commit = [&](const Strings& parents) {
    git.output({"add", "--all"});
    return git.stand_in(git.line({"write-tree"}), parents);
  };
  const std::string large(300'000, 'x');
  for (const char* name : {"binary", "deleted", "mode", "odd\t\"\n:name"})
    write_file(folder / name, large + "\n");
  const std::string first = commit({});
  write_file(folder / "binary", std::string("a\0b", 3));
  fs::remove(folder / "deleted");
  write_file(folder / "empty", "");
  fs::permissions(folder / "mode", fs::perms::owner_exec, fs::perm_options::add);
  write_file(folder / "odd\t\"\n:name", large + "\ny");
  const std::string second = commit({first});
  const std::string same = commit({second});
  const CommitDiffs diffs = read_commit_diffs(git, {same, second, first});
  Strings seen;
  for (const FileDiff& file : diffs.at(second).files)
    seen.push_back(file.path + ": " + file.hunks.at(0).describe());
  EXPECT_EQ(seen, (Strings{"binary: the whole file", "deleted: deleted", "empty: the whole file",
                           "mode: new mode 100755", "odd\t\"\n:name: @@ -1 +1,2 @@"}));
  EXPECT_EQ(diffs.at(first).files.at(3).hunks.at(0).added, large + "\n");
  EXPECT_TRUE(diffs.at(same).files.empty());
  EXPECT_THROW(git.read_blobs({std::string(40, '1')}, [](std::string&) {}), Error);
}

}  // namespace
}  // namespace jaxstack
