#include "prebuilt/changes.h"

#include "prebuilt/build_file.h"
#include "prebuilt/include_graph.h"
#include "test_support.h"
#include "util/hash.h"

namespace jaxstack {
namespace {

constexpr const char* kPassesBuild = R"(
load("//xla:rules.bzl", "xla_cc_test", "kernel_library")

package(default_visibility = ["//xla:internal"])

COPTS = ["-fexceptions"]

cc_library(
    name = "dce",
    srcs = ["dce.cc"],
    hdrs = ["dce.h"],
    copts = COPTS,
    deps = [":plugin", "//xla:util"],
)

kernel_library(name = "kernel", srcs = ["kernel.cu.cc"], hdrs = ["launch.h", "exported.h"])
cc_library(name = "plugin", srcs = ["plugin.cc"], alwayslink = True)
cc_library(name = "extra", srcs = ["extra.cc"], alwayslink = True)
cc_library(name = "globbed", srcs = glob(["ops/*.cc"], exclude = ["ops/old_*.cc"]))
cc_binary(name = "generator", srcs = ["generator.cc"])
cc_binary(name = "tool", srcs = ["tool.cc"])
cc_ir_header(name = "ir", src = "intrinsic.cc")
filegroup(name = "cases", srcs = glob(["testdata/**"]))
filegroup(name = "tables", srcs = glob(["tables/*.txt"]))
[genrule(name = n, srcs = ["%s.spec" % n]) for n in ["gpu"]]

xla_cc_test(name = "dce_test", srcs = ["dce_test.cc"], data = [":cases"], deps = [":dce"])
)";

class Changes : public testing::Test {
 protected:
  Changes() {
    for (const auto& [name, text] : std::map<std::string, std::string>{
             {"xla/BUILD", R"(genrule(name = "embedded", srcs = ["//xla/passes:tables"],
                                      tools = ["//xla/passes:generator"]))"},
             {"xla/util.h", "int util();\n"},
             {"xla/util.cc", "#include \"xla/util.h\"\n#include <math.h>\n"},
             {"xla/math.h", ""},
             {"xla/math.cc", "#include \"math.h\"\n"},
             {"xla/rules.bzl", "FLAGS = []\n"},
             {"xla/hlo.proto", ""},
             {"xla/ops.td", ""},
             {"xla/passes/BUILD", kPassesBuild},
             {"xla/passes/dce.h", "#include \"../util.h\"\n"},
             {"xla/passes/dce.cc", "#include \"xla/passes/dce.h\"\n#include \"list.txt\"\n"},
             {"xla/passes/dce_test.cc", "#include \"xla/passes/dce.h\"\n"},
             {"xla/passes/list.txt", ""},
             {"xla/passes/gpu.spec", ""},
             {"xla/passes/launch.h", ""},
             {"xla/passes/exported.h", ""},
             {"xla/passes/patched.h", ""},
             {"xla/passes/kernel.cu.cc", "#include \"xla/passes/launch.h\"\n"},
             {"xla/passes/plugin.cc", "#include \"xla/passes/part.cc\"\n"},
             {"xla/passes/part.cc", ""},
             {"xla/passes/extra.cc", "#include \"xla/util.h\"\n"},
             {"xla/passes/generator.cc", ""},
             {"xla/passes/tool.cc", ""},
             {"xla/passes/intrinsic.cc", ""},
             {"xla/passes/testdata/a.hlo", ""},
             {"xla/passes/tables/a.txt", ""},
             {"third_party/triton.patch", "+#include \"xla/passes/patched.h\"\n"},
             {"README.txt", ""},
             {".gitattributes", "crlf.cc text eol=crlf\n"},
             {"crlf.cc", "int a;\r\n"}})
      write_file(xla / name, text);
    write_file(jax / "jaxlib/client.cc", "#include \"xla/passes/dce.h\"\n");
    write_file(jax / "jaxlib/client.py", "x = 1\n");
    write_file(jax / ".bazelrc", "");
    commit_base();
    PublishedWheel& wheel = base.wheels.emplace_back();
    wheel.distribution = "jaxlib";
    wheel.files["jaxlib/client.py"] = sha256("x = 1\n");
  }

  void git(const fs::path& folder, Strings arguments) {
    arguments.insert(arguments.begin(), {"-c", "user.name=t", "-c", "user.email=t@invalid"});
    Git(runner, folder).output(arguments);
  }
  void commit_base() {
    base.sources.clear();
    for (const fs::path& path : {jax, xla}) {
      Git(runner, path).init_and_commit("base");
      base.sources.push_back({{path.filename(), path, {}}, Git(runner, path).resolve("HEAD")});
    }
  }
  void add_to_base(const std::map<std::string, std::string>& files) {
    for (const auto& [name, text] : files) write_file(xla / name, text);
    Git(runner, xla).init_and_commit("more");
    base.sources[1].commit = Git(runner, xla).resolve("HEAD");
  }
  void edit(const std::string& name) {
    write_file(xla / name, read_file_if_present(xla / name).value_or("") + "edited = 1\n");
  }
  void edit_build(const std::string& from, const std::string& to) {
    ASSERT_THAT(kPassesBuild, HasSubstr(from));
    write_file(xla / "xla/passes/BUILD", replace_all(kPassesBuild, from, to));
  }

  BaseChanges find() {
    const SourceStates present =
        read_sources(runner, {base.sources[0].source, base.sources[1].source});
    return find_changes(runner, base, present,
                        [&](const std::string& name) { return contains(held, name); }, most,
                        {folder / "cache", true});
  }
  Strings sources() {
    Strings names;
    for (const fs::path& source : find().sources) names.push_back(source.filename());
    return names;
  }
  std::string refusal() {
    return error_of([&] { find(); });
  }
  std::string refusal_of_edit(const std::string& name) {
    edit(name);
    std::string text = refusal();
    git(xla, {"checkout", "-q", "."});
    git(xla, {"clean", "-qfd"});
    return text;
  }

  TempFolder folder;
  Runner runner;
  fs::path jax = fs::canonical(folder.path()) / "jax";
  fs::path xla = fs::canonical(folder.path()) / "xla";
  PublishedBase base;
  Strings held = {"dce.cc", "util.cc", "math.cc", "client.cc", "plugin.cc", "crlf.cc"};
  std::size_t most = 8;
};

TEST_F(Changes, CommittedStagedAndUntrackedAllCount) {
  EXPECT_THAT(find().originals, IsEmpty());
  edit("xla/util.cc");
  git(xla, {"commit", "-qam", "fix"});
  edit("xla/math.cc");
  git(xla, {"add", "."});
  edit("xla/fresh.cc");
  write_file(xla / "crlf.cc", "int b;\r\n");
  const BaseChanges changes = find();
  EXPECT_THAT(sources(), ElementsAre("crlf.cc", "fresh.cc", "math.cc", "util.cc"));
  EXPECT_EQ(changes.originals.at(xla / "xla/math.cc"), "#include \"math.h\"\n");
  EXPECT_EQ(changes.originals.at(xla / "crlf.cc"), "int a;\r\n");
  EXPECT_EQ(changes.originals.at(xla / "xla/fresh.cc"), std::nullopt);
}

TEST_F(Changes, AnEditThatUndoesACommitAndANewModeAreNone) {
  edit("xla/hlo.proto");
  git(xla, {"commit", "-qam", "fix"});
  write_file(xla / "xla/hlo.proto", "");
  fs::permissions(xla / "xla/util.h", fs::perms::owner_all);
  EXPECT_THAT(find().originals, IsEmpty());
}

TEST_F(Changes, AHeaderReachesHeldSourcesOfEveryCheckout) {
  edit("xla/util.h");
  EXPECT_THAT(sources(), ElementsAre("client.cc", "dce.cc", "util.cc"));
  most = 2;
  EXPECT_THAT(refusal(),
              AllOf(HasSubstr("util.h may be included by 3 of"), HasSubstr("hot.max_files=3")));
}

TEST_F(Changes, ASystemHeaderIsNotTheCheckoutsOwn) {
  edit("xla/math.h");
  EXPECT_THAT(sources(), ElementsAre("math.cc"));
}

TEST_F(Changes, AnIncludedSourceReachesItsIncluder) {
  edit("xla/passes/part.cc");
  EXPECT_THAT(sources(), ElementsAre("part.cc", "plugin.cc"));
}

TEST_F(Changes, HeadersAreFoundUnderOtherNames) {
  fs::create_symlink("lib/include/api.h", xla / "alias.h");
  add_to_base(
      {{"lib/BUILD",
        R"(cc_library(name = "l", include_prefix = "vendor", strip_include_prefix = "include"))"},
       {"lib/include/api.h", ""},
       {"by_prefix.cc", "#include <vendor/api.h>\n"},
       {"by_macro.cc", "#  include CONFIG\n"},
       {"by_link.cc", "#include \"alias.h\"\n"},
       {"by_path \xc3\xa9%41.cc", "\xef\xbb\xbf#include \"api.h\"\r\n"},
       {"other.cc", "#include \"absl/api.h\"\n// #include \"api.h\"\n"}});
  held = {"by_prefix.cc", "by_macro.cc", "by_link.cc", "by_path \xc3\xa9%41.cc", "other.cc"};
  edit("lib/include/api.h");
  for (const char* round : {"scanned", "kept"})
    EXPECT_THAT(sources(), ElementsAre("by_link.cc", "by_macro.cc", held[3], "by_prefix.cc"))
        << round;
}

TEST_F(Changes, ATypicalFixAndTheUsersFilesAreAccepted) {
  for (const char* name :
       {"xla/passes/dce.cc", "xla/passes/dce_test.cc", "xla/passes/testdata/a.hlo",
        "xla/passes/testdata/b.hlo", "README.txt", "repro.py", "fix.patch", "try.cu", "try.proto",
        "notes", ".gitignore", "xla/passes/ops/notes.txt"})
    edit(name);
  fs::create_directory_symlink("/tmp", xla / "data");
  write_file(xla / "xla/rules.bzl", "# Why.\nFLAGS = [\n]\n");
  write_file(xla / "xla/new/BUILD", R"(xla_cc_test(name = "t", srcs = ["t_test.cc"]))");
  std::string build =
      replace_all(kPassesBuild, R"("//xla:util"],)", R"("@absl//:strings"], visibility = [":a"])");
  build = replace_all(build, R"(["dce.h"])", R"(["dce.h", "more.h"])");
  write_file(xla / "xla/passes/BUILD",
             "load(\"@rules_cc//cc:cc_library.bzl\", \"cc_library\")" + build +
                 "SIZES = [1]\n[xla_test(name = n) for n in SIZES]\n"
                 "cc_library(name = \"fake\", srcs = [\"f.cc\"], testonly = 1)\n");
  EXPECT_THAT(sources(), ElementsAre("dce.cc"));
  EXPECT_EQ(find().originals.size(), 1);
}

TEST_F(Changes, WhatABuildReadsOtherwiseIsRefused) {
  for (const auto& [name, reason] : std::map<std::string, std::string>{
           {"xla/hlo.proto", "is a proto"},
           {"xla/ops.td", "TableGen"},
           {"xla/rules.bzl", "may set pins, flags"},
           {"third_party/triton.patch", "is a patch"},
           {"xla/passes/kernel.cu.cc", "is device code"},
           {"xla/passes/launch.h", "included by device code"},
           {"xla/passes/patched.h", "triton.patch"},
           {"xla/passes/exported.h", "included by no file here"},
           {"xla/passes/list.txt", "dce.cc"},
           {"xla/passes/gpu.spec", "is used by a statement"},
           {"xla/passes/tables/a.txt", "the genrule `embedded` in xla/BUILD"},
           {"xla/passes/tables/new.txt", "the genrule `embedded`"},
           {"xla/passes/generator.cc", "the genrule `embedded`"},
           {"xla/passes/intrinsic.cc", "the cc_ir_header `ir`"},
           {"xla/passes/ops/new.cc", "a new source of the cc_library `globbed`"}})
    EXPECT_THAT(refusal_of_edit(name),
                AllOf(HasSubstr(name), HasSubstr(reason), HasSubstr("--no-prebuilt")));
  EXPECT_EQ(refusal_of_edit("xla/passes/tool.cc"), "no error");
  EXPECT_EQ(refusal_of_edit("xla/passes/ops/old_a.cc"), "no error");
}

TEST_F(Changes, PackedFilesOptionsLinksAndRemovalsAreRefused) {
  fs::remove(xla / "xla/passes/tool.cc");
  EXPECT_THAT(sources(), IsEmpty());
  fs::remove(xla / "xla/util.cc");
  EXPECT_THAT(refusal(), HasSubstr("util.cc is removed"));
  fs::create_symlink("math.cc", xla / "xla/util.cc");
  EXPECT_THAT(refusal(), HasSubstr("util.cc is a symbolic link"));
  git(xla, {"checkout", "-q", "."});
  write_file(jax / "jaxlib/client.py", "x = 2\n");
  EXPECT_THAT(refusal(), HasSubstr(": jaxlib/client.py is packed into jaxlib"));
  write_file(jax / ".bazelrc", "build --copt=-O3\n");
  EXPECT_THAT(refusal(), HasSubstr(".bazelrc sets the build's options"));
}

TEST_F(Changes, BuildFilesMayChangeNeitherFlagsNorTheLink) {
  edit_build(R"("//xla:util")", R"("//xla:other")");
  EXPECT_THAT(refusal(), HasSubstr("changes `deps` with no change of the package's C++"));
  edit("xla/passes/dce.cc");
  EXPECT_EQ(refusal(), "no error");
  for (const Strings& change : std::vector<Strings>{
           {"-fexceptions", "-O3", "`COPTS` has changed"},
           {"copts = COPTS,", "copts = COPTS, defines = ['A'],", "`dce` has other `defines`"},
           {R"(["dce.cc"])", R"(["dce.cc", "extra.cc"])", "`dce` has other `srcs`"},
           {R"("//xla:util")", R"("//xla/passes:extra")", "adds //xla/passes:extra"},
           {R"(":plugin", )", "", "drops :plugin"},
           {"//xla:rules.bzl", "//xla:mine.bzl", "`kernel_library` is loaded from another"},
           {"package(", "package(features = ['lto'], ", "has changed"},
           {R"(name = "extra")", R"(name = "extra", testonly = True)", "`extra` is gone"}}) {
    edit_build(change[0], change[1]);
    EXPECT_THAT(refusal(), HasSubstr(change[2]));
  }
}

TEST_F(Changes, AFarCheckoutIsToldTheWayBack) {
  for (int i = 0; i < 600; ++i) edit(fmt::format("far/{}.txt", i));
  EXPECT_EQ(refusal(), "no error");
  git(xla, {"add", "."});
  git(xla, {"commit", "-qm", "a week's work"});
  EXPECT_THAT(refusal(), AllOf(HasSubstr("xla is far from " + short_commit(base.sources[1].commit)),
                               HasSubstr("git cherry-pick")));
  base.sources[1].commit = std::string(40, '1');
  EXPECT_THAT(refusal(), HasSubstr("does not have 111111111111"));
}

TEST(IncludedName, ReadsEveryKindOfDirective) {
  EXPECT_EQ(included_name(" # include_next <a/b.h> // c", true), "a/b.h");
  EXPECT_EQ(included_name("#if __has_include(\"a.h\")", true), "a.h");
  EXPECT_EQ(included_name(R"(asm(".incbin \"a.bin\"");)", true), "a.bin");
  EXPECT_EQ(included_name("#define PART \"a.cc\"", true), "a.cc");
  EXPECT_EQ(included_name("#include \\", true), kAnyName);
  EXPECT_EQ(included_name("# include all tests", false), "");
  EXPECT_EQ(included_name(R"(cmd = "echo '#include \"a.h\"'")", false), "a.h");
}

TEST(IncludedName, IsAlwaysAPartOfTheLine) {
  std::mt19937 random(1);
  const Strings pieces = {"#", " ",  "include", "define",  "\"", "<",
                          ">", "\\", "a.cc",    ".incbin", "(",  "*"};
  for (int round = 0; round < 5000; ++round) {
    std::string line;
    for (auto count = random() % 8; count > 0; --count) line += pieces[random() % pieces.size()];
    const std::string name = included_name(line, round % 2 == 0);
    EXPECT_TRUE(name == kAnyName || contains(line, name)) << line;
  }
}

TEST(BuildFile, DamagedTextEqualsItselfOrIsAnError) {
  std::mt19937 random(2);
  for (int round = 0; round < 300; ++round) {
    std::string text = kPassesBuild;
    text.replace(random() % text.size(), random() % 9, random_text(random, "()[],=\n\"%+a", 4));
    const std::string failure = error_of([&] {
      const std::vector<BuildStatement> statements = wheel_statements(text, "BUILD");
      const BuildFileChange change = compare_build_files(statements, statements);
      EXPECT_TRUE(change.obstacle.empty() && !change.changes_deps) << text;
      for (const BuildStatement& statement : statements)
        EXPECT_FALSE(statement.may_take("unnamed.xyz"));
    });
    EXPECT_THAT(failure, testing::AnyOf("no error", HasSubstr("never ends")));
  }
}

}  // namespace
}  // namespace jaxstack
