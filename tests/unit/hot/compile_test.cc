#include <sstream>

#include "hot/compiler.h"
#include "hot/preamble.h"
#include "hot/precompiled_header.h"
#include "hot/replay.h"
#include "hot/routes.h"
#include "test_support.h"

namespace jaxstack {
namespace {

TEST(Preamble, EndsWithTheLastIncludeBeforeAnyCode) {
  EXPECT_EQ(
      preamble_of("/* a\n#include <x> */ // b\n#include <a>\n#define B\nint x;\n#include <c>\n"),
      "/* a\n#include <x> */ // b\n#include <a>\n");
  EXPECT_EQ(preamble_of("\xef\xbb\xbf#if A\r\n # include \\\r\n \"a//b.h\"\r\nint x;\r\n#endif"),
            "#if A\r\n # include \\\r\n \"a//b.h\"\r\n#endif\n");
  EXPECT_EQ(preamble_of("#include <a>\n#include \"ops.cc.inc\"\n#include <b>\n"), "#include <a>\n");
  EXPECT_EQ(preamble_of("#pragma pack(1)\n#include <a>\n"), "");
}

TEST(Preamble, IsAlwaysAStartOfTheSourceAndItsOwnPreamble) {
  const Strings pieces = {"#include <a>", "#if 1", "#endif", "\n", "\n", "\r\n", "/*",
                          "*/",           "//",    "\\",     "\"", " ",  "#",    "x"};
  std::mt19937 random(1);
  for (int i = 0; i < 5000; ++i) {
    std::string source;
    while (random() % 12 != 0) source += pieces[random() % pieces.size()];
    std::string preamble = preamble_of(source);
    while (preamble.ends_with("\n#endif\n") && !source.starts_with(preamble))
      preamble.resize(preamble.size() - 7);
    EXPECT_TRUE((source + "\n").starts_with(preamble)) << source;
  }
}

TEST(Preamble, PreprocessedTextIsComparedByTokensAndFinalMacros) {
  const std::string digest = digest_of_preprocessed("#define A 1\nint x;\n");
  EXPECT_EQ(
      digest_of_preprocessed("#define A 1\n#define B(x)\n\n int\nx;\n#undef B\n#define A 1\n"),
      digest);
  EXPECT_NE(digest_of_preprocessed("#define A 2\nint x;\n"), digest);
  EXPECT_NE(digest_of_preprocessed("#define A 1\nint x;\nint x;\n"), digest);
}

std::string job_of(const Strings& options, const std::string& source = "p/a.cc") {
  Strings arguments = {"cc", "-O2", "-MD", "-MF", "out/a.d", "-frandom-seed=out/a.o"};
  append(arguments, options);
  append(arguments, {"-c", source, "-o", "out/a.o"});
  try {
    return join(CompileJob::from({0, "out/a.o", "out/a.d", {}, ""}, {arguments, {}}, "/")
                    .for_graft(false)
                    .action.arguments,
                " ");
  } catch (const NeedsBazel& refusal) {
    return refusal.what();
  }
}

TEST(CompileJob, WritesNothingOfBazelsAndLeavesOtherProductsToIt) {
  EXPECT_EQ(
      job_of({}),
      "cc -O2 -frandom-seed=out/a.o -ffunction-sections -fdata-sections -O0 -U_FORTIFY_SOURCE");
  EXPECT_EQ(job_of({"-x", "rocm"}), "a.cc has device code");
  EXPECT_EQ(job_of({}, "p/a.cu.cc"), "a.cu.cc has device code");
  EXPECT_EQ(job_of({"-flto=thin"}), "a.cc is compiled with -flto=thin");
  EXPECT_EQ(job_of({"-ftime-trace=out/a.json"}), "the command for a.cc is not of a known shape");
}

TEST(CompileJob, TakesHostCodeThatHasAGpusArchitecture) {
  for (const std::string option : {"--offload-arch=gfx942", "--cuda-gpu-arch=sm_90"}) {
    EXPECT_THAT(job_of({"-xc++", option}), HasSubstr(option + " -ffunction-sections"));
    for (const Strings& more : std::vector<Strings>{
             {"-x", "rocm"}, {"-x", "c++", "-x", "cuda"}, {"-x hip"}, {"-xcuda"}, {"-fsycl"}}) {
      Strings options = {"-xc++", option};
      append(options, more);
      EXPECT_EQ(job_of(options), "a.cc has device code") << more.back();
    }
  }
  EXPECT_EQ(job_of({"-fopenmp", "--offload-arch=gfx942"}), "a.cc has device code");
}

TEST(Steps, KeepACommandsBytes) {
  const TempFolder top;
  StepWriter steps(top / "steps");
  const ActionCommand command = {{"cc", "", "-DA=\xa9\n"}, {{"A", ""}, {"B", "\xff"}}};
  steps.add(ActionCommand());
  const ActionCommand kept = steps.command(steps.add(command));
  EXPECT_EQ(kept.arguments, command.arguments);
  EXPECT_EQ(kept.env, command.env);
}

TEST(Routes, NeitherTheLinkerNorAVersionScriptIsAForeignArchive) {
  const TempFolder top;
  const auto has_foreign_archives = [&](const std::string& before_list) {
    std::istringstream answer(replace_all(R"({
      "artifacts": [{"id": 1, "pathFragmentId": 1}, {"id": 2, "pathFragmentId": 2},
                    {"id": 3, "pathFragmentId": 3}],
      "pathFragments": [{"id": 1, "label": "cc"}, {"id": 2, "label": "list"},
                        {"id": 3, "label": "a.so"}],
      "depSetOfFiles": [{"id": 1, "directArtifactIds": [1, 2]}],
      "actions": [{"mnemonic": "CppLink", "arguments": ["cc", "-shared", "OPTION", "list"],
                   "inputDepSetIds": [1], "outputIds": [3], "primaryOutputId": 3}]})",
                                          "OPTION", before_list));
    StepWriter writer(top / "steps");
    const Routes routes = trace_routes(answer, {.digests = {{"a.so", ""}}}, writer);
    return Steps(top / "steps").link(routes.links.at(0)).has_foreign_archives;
  };
  EXPECT_FALSE(has_foreign_archives("-Wl,--version-script"));
  EXPECT_TRUE(has_foreign_archives("-pthread"));
}

TEST(CompileErrors, OnlyThoseThatBazelWouldSurelyGetAreFinal) {
  EXPECT_FALSE(may_be_spurious("a.cc:1:2: error: use of undeclared identifier 'x'\n"));
  EXPECT_TRUE(may_be_spurious("a.cc:1:2: error: impossible constraint in 'asm'\n"));
  EXPECT_TRUE(may_be_spurious("a.cc:1:2: fatal error: 'b.pb.h' file not found\n"));
  EXPECT_TRUE(may_be_spurious("a.cc:1:2: error: unused variable 'x' [-Werror,-Wunused]\n"));
  EXPECT_TRUE(may_be_spurious("Segmentation fault\n"));
}

TEST(ResponseFile, GivesACompilerEachArgumentAsItWas) {
  const TempFolder top;
  write_file(top / "a.c", "A\n");
  write_file(top / "arguments", response_file({"-E", "-P", R"(-DA="it's \\ x")", top / "a.c"}));
  EXPECT_EQ(trim(output_of({"cc", "@" + (top / "arguments").string()})), R"("it's \\ x")");
}

class Header : public testing::TestWithParam<const char*> {
 protected:
  Header() {
    write_file(top / "p/a.h", "#pragma once\nint a;\n");
    write_file(top / "p/b.h", "#pragma once\nint b;\n");
    write_file(top / "p/again.h", "extern int again;\n");
  }

  void make(const std::string& source) {
    write_file(top / job.source, source);
    PrecompiledHeader(runner, top / "headers", job).make();
  }

  // Whether the header is used for this text, in which case the source must compile with it.
  bool serves(const std::string& source) {
    write_file(top / job.source, source);
    PrecompiledHeader header(runner, top / "headers", job);
    header.check(digest_of_preprocessed(runner.query(job.command(preprocess_options(job))).out));
    std::optional<Strings> options = header.options();
    if (!options) return false;
    append(*options, {"-c", job.source, "-o", "a.o"});
    EXPECT_EQ(runner.query(job.command(*options)).err, "");
    return true;
  }

  TempFolder top;
  Runner runner;
  CompileJob job = {top.path(), "p/a.cc", {{GetParam()}, {{"PATH", environment_variable("PATH")}}}};
};

TEST_P(Header, ServesOnlyASourceThatComesOutTheSameWithIt) {
  const std::string both = "#include \"a.h\"\n#include \"b.h\"\n";
  make(both);
  EXPECT_TRUE(serves(both + "int f() { return a + b; }"));
  EXPECT_TRUE(serves("// A comment.\n" + both + "#include <stddef.h>\n"));
  EXPECT_FALSE(serves("#include \"a.h\"\nint f() { return a + b; }"));
  EXPECT_FALSE(serves("#include \"b.h\"\n#include \"a.h\"\n"));
  EXPECT_FALSE(serves("#define a c\n" + both));
  write_file(top / "p/b.h", "#pragma once\nint c;\n");
  EXPECT_FALSE(serves(both));
  make("#include \"again.h\"\n");
  EXPECT_FALSE(serves("#include \"again.h\"\n"));
}

TEST_P(Header, GoesWhenThereIsNoRoomForIt) {
  make("#include \"a.h\"\n");
  limit_headers(top / "headers", 100'000'000);
  EXPECT_TRUE(serves("#include \"a.h\"\n"));
  limit_headers(top / "headers", 1000);
  EXPECT_FALSE(serves("#include \"a.h\"\n"));
  EXPECT_TRUE(PrecompiledHeader(runner, top / "headers", job).is_settled());
}

INSTANTIATE_TEST_SUITE_P(Compilers, Header, testing::Values("g++", "clang++"));

}  // namespace
}  // namespace jaxstack
