#include "tools/build_failure.h"

#include <random>

#include "test_support.h"
#include "tools/failure_advice.h"
#include "util/json.h"

namespace jaxstack {
namespace {

using FailedAs = BuildFailure::Kind;

std::string failed_compile(const std::string& output, const std::string& label = "@@llvm+//a:a") {
  const Json action = {{"action",
                        {{"label", label},
                         {"type", "CppCompile"},
                         {"failureDetail", {{"spawn", {{"spawnExitCode", 1}}}}}}}};
  const Json progress = {
      {"progress",
       {{"stderr",
         "WARNING: Download from a mirror failed: Checksum was a but wanted "
         "b\n\x1b[31m\x1b[1mERROR: \x1b[0m/b/BUILD:1:2: Compiling a/a.cpp "
         "[for tool] failed: (Exit 1): gcc failed: error executing CppCompile command\n" +
             output + "\n"}}}};
  return to_line(action) + "\n" + to_line(progress) + "\n";
}

std::string cure_of_compile(const std::string& output) {
  return explain_failure(BuildFailure::read({1}, failed_compile(output)), {"/w", "/b"}).hint();
}

}  // namespace

TEST(BuildFailure, AStatusAloneIsNoCause) {
  for (const int status : {1, 36, 37, 48}) {
    const BuildFailure failure = BuildFailure::read({status, true, "ERROR: something new\n"}, "");
    EXPECT_EQ(failure.kind, FailedAs::unknown);
    EXPECT_THAT(explain_failure(failure, {}).what(),
                testing::HasSubstr("unknown to jaxstack: something new"));
  }
}

TEST(BuildFailure, MemoryIsBlamedOnlyForAKillThatTheKernelCounted) {
  const std::string killed =
      failed_compile("gcc: fatal error: Killed signal terminated program cc1plus");
  EXPECT_EQ(BuildFailure::read({1, true}, killed).kind, FailedAs::no_memory);
  EXPECT_EQ(BuildFailure::read({1, false}, killed).kind, FailedAs::killed);
  EXPECT_EQ(BuildFailure::read({1, true}, failed_compile("a.cc:1:1: error: no")).kind,
            FailedAs::compile);
  const std::string gone = "Server terminated abruptly (error code: 14)\n";
  EXPECT_EQ(BuildFailure::read({37, true, gone}, "{\"progr").kind, FailedAs::no_memory);
  EXPECT_EQ(BuildFailure::read({37, false, gone}, "").kind, FailedAs::killed);
}

TEST(BuildFailure, ACureReachesOnlyTheFilesThatNeedIt) {
  for (const auto& [output, cure] : std::map<std::string, std::string>{
           {"external/llvm+/a.h:1:1: error: unknown type name 'uint64_t'",
            "--host_per_file_copt=external/llvm./.*[.]cpp@-include,cstdint "},
           {"external/llvm+/a.h:1:1: error: unused [-Werror,-Wunused-variable]",
            ".*@-Wno-error=unused-variable "},
           {"external/llvm+/a.h:1:1: error: big [-Werror=array-bounds=]",
            ".*@-Wno-error=array-bounds "},
           {"external/llvm+/a.h:1:1: error: bad [-fpermissive]", "does not know why"},
           {"external/llvm+/a.h:1:1: error: 'a' was not declared; did you mean 'int8_t'?",
            "does not know why"},
           {"external/llvm+/a.h:1:10: fatal error: 'cstddef' file not found", "libstdc++-N-dev"},
           {"gcc: error: unrecognized command-line option '-mavxvnni'", "not know that flag"}})
    EXPECT_THAT(cure_of_compile(output), testing::HasSubstr(cure)) << output;
}

TEST(BuildFailure, AProgramThatIsThereLacksItsInterpreter) {
  const TempFolder top;
  const std::string said = fmt::format(R"x(a.cc:80: "execvp({}, ...)": No such file or directory)x",
                                       (top / "cc").string());
  EXPECT_THAT(cure_of_compile(said), testing::HasSubstr("is gone"));
  write_file(top / "cc", "#!/absent/python -u\n");
  EXPECT_THAT(cure_of_compile(said), testing::EndsWith("install /absent/python"));
}

TEST(BuildFailure, NobodyIsToldToEditADependencysBuildFile) {
  const BuildFailure failure =
      BuildFailure::read({1, false,
                          "ERROR: /b/external/a+/BUILD:1:1: no such attribute 'x'\nERROR: Analysis "
                          "of target '//:a' failed\n"},
                         "");
  EXPECT_THAT(explain_failure(failure, {"/w", "/b"}).hint(),
              testing::HasSubstr("not fit this Bazel"));
}

TEST(BuildFailure, AnAnalysisIsBlamedOnWhoeverWroteTheLabel) {
  for (const auto& [message, cure] : std::map<std::string, std::string>{
           {"Skipping '//a:b': no such target '//a:b'", "correct the label"},
           {"error loading package '@@a+//b': Label is invalid", "a dependency's"},
           {"/w/BUILD:2:1: no such target '@@+x+local_config_nccl//:h'", "`cuda.version`"},
           {"no such package '@a//': The repository '@a' could not be resolved: no", "declares"}}) {
    const BuildFailure failure = BuildFailure::read({1, false, "ERROR: " + message + "\n"}, "");
    EXPECT_THAT(explain_failure(failure, {"/w", "/b"}).hint(), testing::HasSubstr(cure));
  }
}

TEST(BuildFailure, WhatTheMachineForbidsIsNamedAtAnyStep) {
  for (const char* start :
       {"", "An error occurred during the fetch of repository 'a':\nError in "}) {
    const BuildFailure failure = BuildFailure::read(
        {1, false, fmt::format("ERROR: {}delete: /b/a.tar (Permission denied)\n", start)}, "");
    EXPECT_THAT(explain_failure(failure, {}).hint(), testing::HasSubstr("output_user_root"));
  }
}

TEST(BuildFailure, AStepThatTheMachineCannotRunIsNotBlamedOnTheSource) {
  for (const auto& [output, cure] : std::map<std::string, std::string>{
           {"linux-sandbox-pid1.cc:320: \"mount(/a, /a, nullptr, MS_BIND, nullptr)\": Permission "
            "denied",
            "processwrapper-sandbox"},
           {"linux-sandbox-pid1.cc:380: \"remount(nullptr, /a)\": No such file or directory",
            "processwrapper-sandbox"},
           {"ModuleNotFoundError: No module named 'numpy'", "lacks that module"}})
    EXPECT_THAT(cure_of_compile(output), testing::HasSubstr(cure)) << output;
  const BuildFailure failure = BuildFailure::read(
      {36, false, "ERROR: Cannot resolve symlinks in TMPDIR because it doesn't exist: \"/a\"\n"},
      "");
  EXPECT_THAT(explain_failure(failure, {}).hint(), testing::HasSubstr("folder that TMPDIR names"));
}

TEST(BuildFailure, AnyDamageToTheEventsStillGivesAnError) {
  std::mt19937 random(30);
  const std::string whole = failed_compile("a.cc:1:1: error: \xc3\xa9 [-Werror=a]");
  for (int round = 0; round < 500; ++round) {
    std::string events =
        whole.substr(0, round % 2 == 0 ? whole.size() : random() % whole.size() + 1);
    for (int i = 0; i < round % 4; ++i)
      events[random() % events.size()] = static_cast<char>(random());
    const Error error =
        explain_failure(BuildFailure::read({1, false, events}, events), {"/w", "/b"});
    EXPECT_FALSE(error.hint().empty()) << events;
    EXPECT_EQ(error.status(), Exit::failed);
  }
}

}  // namespace jaxstack
