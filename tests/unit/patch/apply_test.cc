#include "patch/apply.h"

#include "test_support.h"
#include "tools/git.h"

namespace jaxstack {
namespace {

Application apply_text(const std::string& hunks, const std::string& text, std::size_t fuzz = 0) {
  return apply_patch(Patch::parse("--- a/f\n+++ b/f\n" + hunks, "p"), {{"f", {text}}}, fuzz);
}

std::string text_of(const Application& result) {
  return result.tree ? result.tree->at("f").text : result.conflict;
}

FileTree random_tree(std::mt19937& random, const FileTree& like) {
  FileTree tree;
  for (const std::string name : {"a", "d/b c", "\xc3\xa9"}) {
    if (random() % 6 == 0) continue;
    std::string text;
    for (const std::string_view line :
         lines_of(like.contains(name) ? like.at(name).text : std::string_view("0\n"))) {
      if (random() % 8 != 0) text += std::string(without_line_end(line)) + "\n";
      while (random() % (like.empty() ? 20 : 2) != 0 && (like.empty() || random() % 4 == 0)) {
        text += random_text(random, "ab -+\\@\t", 3) + "\n";
      }
    }
    if (!text.empty() && random() % 5 == 0) text.pop_back();
    tree[name] = {text.empty() ? "x\n" : text, random() % 4 == 0};
  }
  return tree;
}

TEST(Patch, WhatGitWritesAppliesAndReverts) {
  std::mt19937 random(8);
  const Runner runner;
  for (int round = 0; round < 40; ++round) {
    const FileTree before = random_tree(random, {});
    const FileTree after = random_tree(random, before);
    const TempFolder folder;
    const Git git(runner, folder.path());
    git.output({"init"});
    Strings trees;
    for (const FileTree* tree : {&before, &after}) {
      for (const auto& entry : before) fs::remove(folder / entry.first);
      for (const auto& [name, file] : *tree)
        write_file(folder / name, file.text, file.executable ? 0755 : 0644);
      git.output({"add", "--all"});
      trees.push_back(trim(git.output({"write-tree"})));
    }
    const std::string diff = git.output({"diff-tree", "-p", "-M", trees[0], trees[1]});
    const Patch patch = Patch::parse(diff, "p");
    EXPECT_TRUE(apply_patch(patch, before).tree == after) << diff;
    EXPECT_TRUE(revert_patch(patch, after).tree == before) << diff;
  }
}

TEST(Patch, DamagedTextGivesAnErrorOrAPatch) {
  std::mt19937 random(9);
  const std::string sound =
      "diff --git a/f b/f\nold mode 100644\nrename from \"\\303\"\n--- a/f\n+++ \"b/f\"\n"
      "@@ -1,2 +1,2 @@\n a\n-b\n+c\n\\ No newline\n";
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string text = sound;
    text.replace(random() % text.size(), random() % 4, random_text(random, "\n -+@,\"\\/9", 3));
    refused += error_of([&] {
                 apply_patch(Patch::parse(text, "p"), {{"f", {"a\nb\n"}}}, 2);
               }) != "no error"
                   ? 1
                   : 0;
  }
  EXPECT_GT(refused, 100);
}

TEST(Patch, FuzzIsAllowedOnlyWhenAskedFor) {
  const std::string hunk = "@@ -1,5 +1,5 @@\n 1\n 2\n-3\n+three\n 4\n 5\n";
  EXPECT_EQ(text_of(apply_text(hunk, "x\ny\n1\n2\n3\n4\n5\n")), "x\ny\n1\n2\nthree\n4\n5\n");
  EXPECT_EQ(text_of(apply_text(hunk, "one\n2\n3\n4\n5\n")), "f:1");
  EXPECT_EQ(text_of(apply_text(hunk, "one\n2\n3\n4\n5\n", 2)), "one\n2\nthree\n4\n5\n");
}

TEST(Patch, AFileKeepsItsLineEnds) {
  EXPECT_EQ(text_of(apply_text("@@ -1 +1,2 @@\n a\n+b\n", "a\r\nz\r\n")), "a\r\nb\r\nz\r\n");
}

TEST(Patch, BlankLinesThatAnEditorCutFromTheEndAreForgiven) {
  EXPECT_EQ(text_of(apply_text("@@ -1,3 +1,3 @@\n-a\n+b\n", "a\n\n\n")), "b\n\n\n");
}

TEST(Patch, RevertingSurvivesAnEditOnOneSide) {
  const Patch patch = Patch::parse("--- a/f\n+++ b/f\n@@ -1,2 +1,3 @@\n a\n+b\n c\n", "p");
  EXPECT_EQ(text_of(revert_patch(patch, {{"f", {"a\nb\nmine\n"}}})), "a\nmine\n");
  EXPECT_EQ(text_of(revert_patch(patch, {{"f", {"x\nb\ny\n"}}})), "f:1");
}

TEST(Patch, PathsOutsideTheCheckoutAreRefused) {
  for (const std::string path : {"b/../x", "b/.GIT/config", "x"}) {
    EXPECT_THAT(error_of([&] {
                  Patch::parse("--- /dev/null\n+++ " + path + "\n@@ -0,0 +1 @@\n+x\n", "p");
                }),
                HasSubstr("p:2:"));
  }
}

}  // namespace
}  // namespace jaxstack
