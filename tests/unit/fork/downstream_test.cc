#include "fork/downstream.h"

#include "fork/undone.h"
#include "test_support.h"

namespace jaxstack {
namespace {

// Commits of one file. Those with one subject are namesakes.
class FileHistory {
 public:
  explicit FileHistory(std::string path) : path_(std::move(path)) {
    history.run({"init", "--quiet"});
  }

  std::string commit(const std::string& parent, const std::string& subject,
                     const std::string& content, const std::string& mode = "100644",
                     const std::string& suffix = "") const {
    const std::string blob = trim(history.run({"hash-object", "-w", "--stdin"}, content));
    const std::string tree = tree_with(
        content.empty() ? "" : fmt::format("{} blob {}\t{}\n", mode, blob, path_ + suffix));
    return history.commit_like(history.stand_in(tree), tree, parent, subject);
  }
  std::string start(const std::string& content) const {
    return commit(history.stand_in(tree_with("")), "Start", content);
  }

  Standing standing(const std::string& ours, const std::string& theirs) const {
    return compare_with_upstream(history, history.log({ours, "^" + theirs}),
                                 history.log({theirs, "^" + ours}), theirs,
                                 Search::commits_of_any_of_its_files)
        .at(0)
        .standing();
  }

 private:
  std::string tree_with(const std::string& entries) const {
    return entries.empty() ? history.line({"hash-object", "-w", "-t", "tree", "/dev/null"})
                           : trim(history.run({"mktree"}, entries));
  }

  std::string path_;
  TempFolder folder_;
  Runner runner_;

 public:
  History history{runner_, folder_.path()};
};

struct TwoVersions {
  std::string path, base, ours, theirs;
};

// Upstream's version has the author and the subject of the fork's, which is the hardest case.
bool is_called_upstream(const TwoVersions& each) {
  const FileHistory file(each.path);
  const std::string base = file.start(each.base);
  return file.standing(file.commit(base, "Fix", each.ours),
                       file.commit(base, "Fix", each.theirs)) == Standing::already_upstream;
}

TEST(Downstream, ADifferenceThatMayHaveMeaningIsNotUpstream) {
  for (const TwoVersions& each : std::vector<TwoVersions>{
           {"m.py", "if a:\n  f()\ng()\n", "if a:\n  f()\nsync()\ng()\n",
            "if a:\n  f()\n  sync()\ng()\n"},
           // The string starts far above the hunk.
           {"t.cc", "R\"(\n1\n2\n3\n4\n)\"\n", "R\"(\n1\n2\n3\na, b\n4\n)\"\n",
            "R\"(\n1\n2\n3\na,b\n4\n)\"\n"},
           {"k.cc", "{\n  copy();\n  use();\n}\n", "{\n  sync();\n  copy();\n  use();\n}\n",
            "{\n  copy();\n  sync();\n  use();\n}\n"},
           {"k.cc", "copy();\nuse();\n", "copy();\nsynchronize(stream);\nuse();\n",
            "copy();\nif (rocm)\n  synchronize(stream);\nuse();\n"},
           {"k.cc", "#if A\nint a;\n#endif\nint b;\n",
            "#if A\nvoid f() {\n}\nint a;\n#endif\nint b;\n",
            "#if A\nint a;\n#endif\nvoid f() {\n}\nint b;\n"},
           // Upstream has rewritten `f`, and a new `g` has the lines with their context.
           {"m.py", "def f():\n  copy()\n  use()\n", "def f():\n  copy()\n  sync()\n  use()\n",
            "def g():\n  copy()\n  sync()\n  use()\ndef f():\n  other()\n"},
           {"last.txt", "first\nsecond\n", "first\n", "first\nchanged\n"},
           {"first.txt", "first\nsecond\n", "second\n", "changed\nsecond\n"}})
    EXPECT_FALSE(is_called_upstream(each)) << each.theirs;
}

TEST(Downstream, OtherLayoutOrADefinitionElsewhereInItsScopeIsUpstream) {
  for (const TwoVersions& each : std::vector<TwoVersions>{
           {"k.cc", "a();\nb();\n", "a();\nf(x, y);\nb();\n", "a();\nf(x,\n  y);\nb();\n"},
           {"m.py", "def f():\n  a()\n  b()\n", "def f():\n  a()\n  g(x=1)\n  b()\n",
            "def f(y):\n  a()\n  g(x = 1)\n  b()\n"},
           {"m.py", "a = 1\nb = 2\nc = 3\n", "a = 1\n@jit\ndef f():\n  pass\nb = 2\nc = 3\n",
            "a = 1\nb = 2\n@jit\ndef f():\n  pass\nc = 3\n"},
           {"k.cc", "int a;\nint b;\nint c;\n", "int a;\nTEST(A, B) {\n  f();\n}\nint b;\nint c;\n",
            "int a;\nint b;\nTEST(A, B) {\n  f();\n}\nint c;\n"},
           {"last.txt", "1\n2\n3\n4\n5\n", "1\n2\n3\n4\n", "0\n2\n3\n4\n"}})
    EXPECT_TRUE(is_called_upstream(each)) << each.theirs;
}

TEST(Downstream, ANewFileWithAnotherModeIsAnotherChange) {
  const FileHistory file("run.sh");
  const std::string base = file.start("");
  const std::string ours = file.commit(base, "Add", "run\n", "100755");
  EXPECT_NE(file.standing(ours, file.commit(base, "Add", "run\n")), Standing::already_upstream);
  EXPECT_EQ(file.standing(ours, file.commit(base, "Take", "run\n", "100755")),
            Standing::already_upstream);
}

TEST(Downstream, AFileThatUpstreamRenamedIsNotDeletedThere) {
  const FileHistory file("a");
  const std::string base = file.start("content\n");
  const std::string ours = file.commit(base, "Delete", "");
  EXPECT_EQ(file.standing(ours, file.commit(base, "Rename", "content\n", "100644", ".moved")),
            Standing::downstream_only);
  EXPECT_EQ(file.standing(ours, file.commit(base, "Remove", "")), Standing::already_upstream);
}

// The fork turned `base` into `ours`, and a merge turns that into `merged`.
Undoing undoing_by(const std::string& base, const std::string& ours, const std::string& merged) {
  const auto change = [](const std::string& before, const std::string& after) {
    return ChangedFile{"t.py", {"100644", before}, {"100644", after}};
  };
  return MergedFile(change(ours, merged), ours, merged)
      .undoing_of(diff_file(change(base, ours), base, ours).at(0));
}

TEST(Undone, LinesThatComeBackOrGoAreAnUndoing) {
  const std::string skipped = "def a():\n  skip()\n  check(1)\ndef b():\n  check(2)\n";
  const std::string run = replace_all(skipped, "  skip()\n", "");
  EXPECT_EQ(undoing_by(skipped, run, skipped), Undoing::whole);
  EXPECT_EQ(undoing_by(run, skipped, run), Undoing::whole);
  EXPECT_EQ(undoing_by(skipped, run, replace_all(skipped, "(1)", "(3)")), Undoing::whole);
  EXPECT_EQ(undoing_by(run, skipped, replace_all(run, "(1)", "(3)")), Undoing::whole);
  EXPECT_EQ(undoing_by("a\nb\n", "a\nx\ny\nb\n", "a\nx\nb\n"), Undoing::part);
  EXPECT_EQ(undoing_by("a\nx\ny\nb\n", "a\nb\n", "a\ny\nb\n"), Undoing::part);
  EXPECT_EQ(undoing_by("a\nx\ny\nb\n", "a\ny\nx\nb\n", "a\nx\ny\nb\n"), Undoing::whole);
  EXPECT_EQ(undoing_by("a\nx\n", "a\n", "a\nx\n"), Undoing::whole);
  EXPECT_EQ(undoing_by("a\n", "a\nx\n", "a\n"), Undoing::whole);
  EXPECT_EQ(undoing_by("if a:\n  f()\n  g()\n", "if a:\n  f()\ng()\n", "if a:\n  f()\n  g()\n"),
            Undoing::whole);
}

TEST(Undone, ARewriteAMoveOrTheSameLineElsewhereIsNone) {
  const std::string skipped = "def a():\n  skip()\n  check(1)\ndef b():\n  check(2)\n";
  const std::string run = replace_all(skipped, "  skip()\n", "");
  const std::string other = "def a():\n  check(3)\ndef b():\n  skip()\n  check(2)\n";
  EXPECT_EQ(undoing_by(skipped, run, other), Undoing::none);
  EXPECT_EQ(undoing_by(run, skipped, replace_all(skipped, "skip()", "skip(why)")), Undoing::none);
  EXPECT_EQ(undoing_by("a\nb\nc\n", "a\ndef x(): pass\nb\nc\n", "a\nb\nc\ndef x(): pass\n"),
            Undoing::none);
}

}  // namespace
}  // namespace jaxstack
