#include <sstream>

#include "hot/link_job.h"
#include "hot/quick_compile.h"
#include "hot/routes.h"
#include "hot/steps.h"
#include "hot/way.h"
#include "test_support.h"

namespace jaxstack {
namespace {

std::string job_of(const Strings& options, const std::string& source = "p/a.cc") {
  Strings arguments = {"cc", "-O2", "-MD", "-MF", "out/a.d", "-frandom-seed=out/a.o"};
  append(arguments, options);
  append(arguments, {"-c", source, "-o", "out/a.o"});
  try {
    return join(CompileJob::from({0, "out/a.o", "out/a.d", {}, ""}, {arguments, {}}, "/")
                    .for_graft(true, false)
                    .action.arguments,
                " ");
  } catch (const NeedsBazel& refusal) {
    return refusal.what();
  }
}

TEST(CompileJob, WritesNothingOfBazelsAndLeavesOtherProductsToIt) {
  EXPECT_EQ(job_of({}), "cc -O2 -frandom-seed=out/a.o -ffunction-sections -fdata-sections");
  EXPECT_EQ(job_of({"-fdata-sections", "-ffunction-sections"}),
            "cc -O2 -frandom-seed=out/a.o -fdata-sections -ffunction-sections");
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
                    {"id": 3, "pathFragmentId": 3}, {"id": 4, "pathFragmentId": 4}],
      "pathFragments": [{"id": 1, "label": "cc"}, {"id": 2, "label": "list"},
                        {"id": 3, "label": "a.so"}, {"id": 4, "label": "a.o"}],
      "depSetOfFiles": [{"id": 1, "directArtifactIds": [1, 2, 4]}],
      "actions": [{"mnemonic": "CppLink", "arguments": ["cc", "-shared", "OPTION", "list"],
                   "inputDepSetIds": [1], "outputIds": [3], "primaryOutputId": 3},
                  {"mnemonic": "CppCompile", "arguments": ["cc"], "outputIds": [4],
                   "primaryOutputId": 4}]})",
                                          "OPTION", before_list));
    StepWriter writer(top / "steps");
    const Routes routes = trace_routes(answer, {.digests = {{"a.so", ""}}}, writer);
    const Steps steps(top / "steps");
    return steps.link(steps.compile(routes.compiles.at(0).step).links.at(0)).has_foreign_archives;
  };
  EXPECT_FALSE(has_foreign_archives("-Wl,--version-script"));
  EXPECT_TRUE(has_foreign_archives("-pthread"));
}

TEST(CompileErrors, OnlyThoseThatBazelWouldSurelyGetAreFinal) {
  EXPECT_FALSE(may_be_spurious("a.cc:1:2: error: use of undeclared identifier 'x'\n", true));
  for (const char* message : {"a.cc:1:2: error: impossible constraint in 'asm'\n",
                              "a.cc:1:2: error: unused variable 'x' [-Werror,-Wunused]\n"}) {
    EXPECT_TRUE(may_be_spurious(message, true));
    EXPECT_FALSE(may_be_spurious(message, false));
  }
  EXPECT_TRUE(may_be_spurious("a.cc:1:2: fatal error: 'b.pb.h' file not found\n", false));
  EXPECT_TRUE(may_be_spurious("Segmentation fault\n", false));
}

TEST(LinkOptions, AreReadInEverySpellingAndAllowedOnlyIfUnderstood) {
  const auto options = [](const std::string& line) {
    return LinkOptions(split("cc " + line, " "));
  };
  const LinkOptions usual = options(
      "-shared -o a.so -fuse-ld=lld -B/usr/bin -Wl,-z,relro,-z,now -Wl,--start-lib a.o "
      "-Wl,--end-lib "
      "-Xlinker -rpath -Xlinker $ORIGIN -Wl,--version-script -Wl,a.lds -Wl,-soname=a.so -Wl,-S -z "
      "now "
      "-Wl,--push-state,-as-needed -lstdc++ -Wl,--pop-state -Wl,--gc-sections -Wl,--icf=none "
      "-pthread");
  EXPECT_EQ(usual.unknown(), std::nullopt);
  EXPECT_EQ(usual.unreplayable(), std::nullopt);
  EXPECT_TRUE(usual.has("gc-sections"));
  for (const char* line : {"-Wl,--wrap=f", "-Xlinker --wrap -Xlinker f", "-Wl,-wrap,f", "-Wl,@more",
                           "-T a.lds", "-Wl,a.lds", "-Wl,-z,muldefs", "-z muldefs",
                           "-Wl,--not-yet-invented", "--for-linker=--wrap=f", "-specs=a",
                           "-Wl,--defsym,a=b", "-fsanitize=address", "-Wl,-x", "-Wl,--lto-O2"})
    EXPECT_NE(options(line).unknown(), std::nullopt) << line;
  for (const char* line :
       {"-Wl,@more", "-Xlinker -Map -Xlinker a.map", "-Wl,-Map=a.map", "-flto=thin"})
    EXPECT_NE(options(line).unreplayable(), std::nullopt) << line;
}

TEST(ResponseFile, GivesACompilerEachArgumentAsItWas) {
  const TempFolder top;
  write_file(top / "a.c", "A\n");
  write_file(top / "arguments", response_file({"-E", "-P", R"(-DA="it's \\ x")", top / "a.c"}));
  EXPECT_EQ(trim(output_of({"cc", "@" + (top / "arguments").string()})), R"("it's \\ x")");
}

}  // namespace
}  // namespace jaxstack
