#include "fork/downstream.h"

#include "fork/repository.h"
#include "fork/undone.h"

namespace jaxstack {
namespace {

Standing standing_of(const Git& git, const std::string& ours, const std::string& theirs) {
  return compare_with_upstream(git, git.log({ours, "^" + theirs}), git.log({theirs, "^" + ours}),
                               theirs, Search::commits_of_any_of_its_files)
      .at(0)
      .standing();
}

struct TwoVersions {
  std::string path, base, ours, theirs;
};

// Upstream's version has the author and the subject of the fork's, which is the hardest case.
bool is_called_upstream(const TwoVersions& each) {
  const TestRepository made;
  const std::string base = made.start({{each.path, each.base}});
  return standing_of(made.git, made.commit(base, "Fix", {{each.path, each.ours}}),
                     made.commit(base, "Fix", {{each.path, each.theirs}})) ==
         Standing::already_upstream;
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
  const TestRepository made;
  const std::string base = made.start({});
  const Variables script = {{"run.sh", "run\n"}};
  const std::string ours = made.commit(base, "Add", script, "100755");
  EXPECT_NE(standing_of(made.git, ours, made.commit(base, "Add", script)),
            Standing::already_upstream);
  EXPECT_EQ(standing_of(made.git, ours, made.commit(base, "Take", script, "100755")),
            Standing::already_upstream);
}

TEST(Downstream, AFileThatUpstreamRenamedIsNotDeletedThere) {
  const TestRepository made;
  const std::string base = made.start({{"a", "content\n"}});
  const std::string ours = made.commit(base, "Delete", {{"a", ""}});
  const std::string renamed = made.commit(base, "Rename", {{"a", ""}, {"a.moved", "content\n"}});
  EXPECT_EQ(standing_of(made.git, ours, renamed), Standing::downstream_only);
  EXPECT_EQ(standing_of(made.git, ours, made.commit(base, "Remove", {{"a", ""}})),
            Standing::already_upstream);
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
