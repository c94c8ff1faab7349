#include "loop/imports.h"

#include "loop/compilation_cache.h"
#include "test_support.h"

namespace jaxstack {

TEST(ProgramStarts, FollowPythonsOwnCommandLine) {
  const auto described = [](const Strings& argv) {
    Strings all;
    for (const ProgramStart& start : starts_of(argv)) all.push_back(start.describe_import("m"));
    return join(all, "; ");
  };
  EXPECT_EQ(described({"python", "-uc", "x.py"}), "`import m`");
  EXPECT_EQ(described({"python3.12", "-W", "error", "-Xdev", "-u", "t/x.py", "-c"}),
            "`import m` in t/x.py");
  EXPECT_EQ(described({"/v/bin/python", "-I", "t/x.py"}), "`import m` in a script");
  EXPECT_EQ(described({"python", "-mPIL"}), "`import m`");
  EXPECT_EQ(described({"./x.py"}), "`import m` in ./x.py");
  EXPECT_EQ(described({"pytest", "x.py"}), "`import m`; `import m` in a script");
}

TEST(Imports, AScriptFindsTheCopyBesideIt) {
  const TempFolder top;
  write_file(top / "site/pkg/__init__.py", "");
  write_file(top / "scripts/pkg.py", "");
  write_file(top / "scripts/run.py", "");
  write_file(top / "site/run.py", "");
  fs::create_symlink(top / "scripts/run.py", top / "link.py");
  const Python python = {Inherited::of_process().find_program("python3").value_or(""), "",
                         top / "site"};
  const auto verdict = [&](const fs::path& script) {
    return find_shadowed(python, {{"w", {"pkg/__init__.py"}}},
                         {{ProgramStart::Kind::script, top / "site/run.py"},
                          {ProgramStart::Kind::script, script}})["w"];
  };
  EXPECT_EQ(verdict(top / "site/run.py"), "");
  EXPECT_THAT(verdict(top / "link.py"),
              HasSubstr("link.py finds " + (top / "scripts/pkg.py").string()));
}

TEST(CompilationCache, IsSeparateForEachSetOfLibraries) {
  const auto folder = [](const std::string& library, const std::string& module) {
    return compilation_cache_variables({{"p/a.so", library}, {"p/a.py", module}},
                                       {{"JAX_COMPILATION_CACHE_DIR", "gs://bucket/c/"}})
        .at("JAX_COMPILATION_CACHE_DIR");
  };
  EXPECT_TRUE(folder("1", "1").starts_with("gs://bucket/c/jaxstack-"));
  EXPECT_EQ(folder("1", "1"), folder("1", "2"));
  EXPECT_NE(folder("1", "1"), folder("2", "1"));
  EXPECT_THAT(keys_of(compilation_cache_variables({{"p/a.so", "1"}}, {})),
              ElementsAre("JAXSTACK_BUILD_ID"));
  EXPECT_THAT(compilation_cache_variables({}, {{"JAX_COMPILATION_CACHE_DIR", "/c"}}), IsEmpty());
}

TEST(CompilationCache, CoversXlasOwnCachesOnceUnderAnOuterRun) {
  const Variables shell = {{"TF_XLA_HSACO_CACHE_DIR", "/h/"},
                           {"XLA_FLAGS",
                            "--xla_gpu_kernel_cache_file='/a b' --xla_dump_to=/d "
                            "--xla_gpu_per_fusion_autotune_cache_dir=/t --xla_x_cache_dir="}};
  Variables inner = compilation_cache_variables(
      {{"a.so", "2"}}, compilation_cache_variables({{"a.so", "1"}}, shell));
  const std::string own = "jaxstack-" + inner["JAXSTACK_BUILD_ID"];
  EXPECT_EQ(inner["TF_XLA_HSACO_CACHE_DIR"], "/h/" + own);
  EXPECT_EQ(inner["XLA_FLAGS"],
            fmt::format("--xla_gpu_kernel_cache_file='/a b.{0}' --xla_dump_to=/d "
                        "--xla_gpu_per_fusion_autotune_cache_dir=/t/{0} --xla_x_cache_dir=",
                        own));
}

}  // namespace jaxstack
