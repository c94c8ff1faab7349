// Makes libraries from a few lines each, with real compilers and linkers, and loads the results.

#include <dlfcn.h>

#include "hot/library_maker.h"
#include "test_support.h"
#include "util/hash.h"
#include "util/timings.h"

namespace jaxstack {
namespace {

constexpr const char* kExport = "extern \"C\" __attribute__((visibility(\"default\"))) ";

class EditedLibrary : public testing::Test {
 protected:
  void compile(const std::string& object, const std::string& text, const std::string& level) {
    const fs::path source = top / ((share_a_name ? "same" : object.substr(0, 1)) + ".cc");
    write_file(source, replace_all(text, "EXPORT ", kExport));
    output_of({compiler, level, "-fPIC", "-fvisibility=hidden", "-ffunction-sections",
               "-fdata-sections", "-c", source, "-o", top / object});
  }

  // Links a.o, b.o and so on, of which those after `always` are taken only if needed.
  void build(const Strings& sources, const Strings& options = {}, std::size_t always = 9) {
    Strings arguments = {target_tool("g++"),  "-shared", "-fuse-ld=lld",
                         "-Wl,--gc-sections", "-o",      "lib.so"};
    job.step = {};
    for (std::size_t i = 0; i < sources.size(); ++i) {
      const std::string& object = job.step.objects.emplace_back(fmt::format("{:c}.o", 'a' + i));
      compile(object, sources[i], "-O2");
      job.step.are_lazy.push_back(i >= always);
      append(arguments,
             i < always ? Strings{object} : Strings{"-Wl,--start-lib", object, "-Wl,--end-lib"});
    }
    append(arguments, options);
    runner.query_or_throw({arguments, top.path()}, "the link failed");
    job.outputs = {top.path(), wall_clock()};
    job.step.output = "lib.so";
    job.action = {arguments, {{"PATH", Inherited::of_process().get("PATH")}}};
    if (const std::string path = Inherited::of_process().get("COMPILER_PATH"); !path.empty())
      job.action.env["COMPILER_PATH"] = path;
    job.folder = top / "kept";
    job.is_optimized = false;
  }

  // What `run` gives with a.o replaced, after the way and the reason for it.
  std::string edit(const std::string& source, const SearchPath& search_path = {}) {
    compile("a.hot.o", source, job.is_optimized ? "-O2" : "-O0");
    job.replaced["a.o"] = {top / "a.hot.o", ""};
    try {
      made = make_library(runner, job, search_path, "");
    } catch (const NeedsBazel& refusal) {
      return std::string("bazel: ") + refusal.what();
    }
    EXPECT_EQ(sha256_of(File::open(made.file.file)), made.file.sha256);
    EXPECT_EQ(runner.query({{"readelf", "--all", "--unwind", made.file.file}}).err, "");
    void* library = dlopen(made.file.file.c_str(), RTLD_NOW);
    if (library == nullptr) return dlerror();
    const int result = reinterpret_cast<int (*)()>(dlsym(library, "run"))();
    return made.way == Way::graft ? fmt::format("graft {}", result)
                                  : fmt::format("link {}: {}", result, made.reason);
  }

  TempFolder top;
  Runner runner;
  std::string compiler = target_tool("g++");
  bool share_a_name = false;
  LinkJob job;
  MadeLibrary made;
};

#ifdef __x86_64__
constexpr bool kCanGraft = true;
#else
constexpr bool kCanGraft = false;
#endif

TEST_F(EditedLibrary, IsGraftedOnlyOnX86) {
  build({"int f() { return 1; }", "int f(); EXPORT int run() { return f(); }"});
  EXPECT_EQ(edit("int f() { return 2; }", {29, "/a"}),
            kCanGraft ? "graft 2" : "link 2: it is not for x86-64");
}

class Graft : public EditedLibrary {
  void SetUp() override {
    if (!kCanGraft) GTEST_SKIP() << "needs x86-64";
  }
};

TEST_F(Graft, EachEditStartsFromBazelsLibraryAndGetsItsSearchPath) {
  build({"int f() { return 1; }", "int f(); EXPORT int run() { return f(); }"});
  const std::string before = read_file(top / "lib.so");
  EXPECT_EQ(edit("int f() { return 2; }"), "graft 2");
  EXPECT_EQ(edit("static int n; int f() { return n += 3; }", {DT_RUNPATH, "$ORIGIN/a"}), "graft 3");
  EXPECT_EQ(ElfFile(made.file.file).search_path().value, "$ORIGIN/a");
  EXPECT_EQ(edit("thread_local int n = 4; int f() { return n; }", {DT_RUNPATH, "/b"}), "graft 4");
  EXPECT_EQ(ElfFile(made.file.file).search_path().value, "/b");
  EXPECT_EQ(read_file(top / "lib.so"), before);
}

TEST_F(Graft, AnInlineFunctionThatInlinedTheOldBodyIsReplacedEvenIfTheEditDropsIt) {
  const std::string shared =
      "int f(); __attribute__((noinline)) inline int g() { return f() + 10; }";
  for (const char* name : {"g++", "clang++"}) {
    compiler = name;
    build({shared + "int f() { return 1; } int h() { return g(); }",
           shared + "EXPORT int run() { return g(); }"});
    EXPECT_EQ(edit(shared + "int f() { return 2; } int h() { return g(); }"), "graft 12");
    EXPECT_EQ(edit(shared + "int f() { return 3; }"), "graft 13");
  }
}

TEST_F(Graft, WhatTheLinkerDroppedIsTakenFromItsObjectAndSharesThatObjectsStatics) {
  build({"int live(); EXPORT int run() { return live(); }",
         "static int n = 5, own = 100; int live() { return ++n; } int dropped() { return ++n + "
         "++own; }"});
  EXPECT_EQ(edit("int live(), dropped(); EXPORT int run() { live(); return dropped(); }"),
            "graft 108");
}

TEST_F(Graft, StaticsOfFilesThatShareANameAreToldApartWithAnyLinker) {
  share_a_name = true;
  const std::string counter =
      "static int n = @0; int live@() { return ++n; } int dropped@() { return ++n; }";
  const std::string start =
      "int live1(), live2(), dropped1(), dropped2(); EXPORT int run() { live1(); live2(); ";
  for (const char* linker : {"-fuse-ld=bfd", "-fuse-ld=gold", "-fuse-ld=lld"}) {
    build({start + "return 0; }", replace_all(counter, "@", "1"), replace_all(counter, "@", "2")},
          {linker});
    EXPECT_EQ(edit(start + "return 100 * dropped1() + dropped2(); }"), "graft 1222") << linker;
  }
}

TEST_F(Graft, AVariableGetsItsNewValueWhereItIs) {
  const std::string user =
      "extern const int k; extern int (*p)(); EXPORT int run() { return k + (p ? p() : 50); }";
  build({"static int s() { return 10; } extern const int k = 1; int (*p)() = s;", user});
  EXPECT_EQ(edit("static int s() { return 20; } extern const int k = 2; int (*p)() = s;"),
            "graft 22");
  EXPECT_EQ(edit("extern const int k = 3; int (*p)() = nullptr;"), "graft 53");
  EXPECT_EQ(edit("int r(int x) { return x; } extern const int k = r(4); int (*p)();"),
            "link 54: `k` is no longer read-only");
}

TEST_F(Graft, AStringHasTheAddressThatItHasInOtherObjects) {
  const std::string tags =
      R"(inline constexpr const char *kOld = "old", *kNew = "new", *kEmpty = "";)";
  const std::string other =
      tags + R"(const char* table[] = {kNew}; extern const char kArray[] = "array";
      int tag(const char* p) { return (p == kOld) + 2 * (p == table[0]) + 4 * (p == kEmpty) + 8 * (p == kArray); })";
  const std::string start = tags + "int tag(const char*); EXPORT int run() { return ";
  for (const char* name : {"g++", "clang++"}) {
    for (const char* linker : {"-fuse-ld=lld", "-fuse-ld=bfd"}) {
      compiler = name;
      build({start + "tag(kOld); }", other}, {linker});
      job.is_optimized = true;
      EXPECT_EQ(
          edit(start + R"(tag(kOld) + tag(kNew) + tag(kEmpty) + tag("array") + tag("own"); })"),
          "graft 7")
          << name << linker;
    }
  }
}

TEST_F(Graft, ANewInlineVariableIsExportedIfALinkWouldExportIt) {
  const std::string id =
      R"(template <class T> struct [[gnu::visibility("default")]] Id { static const char tag; }; template <class T> const char Id<T>::tag = 0;
      EXPORT void* dlsym(void*, const char*);)";
  const std::string user =
      id +
      R"(EXPORT int run() { return dlsym(nullptr, "_ZN2IdIiE3tagE") == &Id<int>::tag && dlsym(nullptr, "run"); })";
  write_file(top / "named.lds", "V1 { global: *; };");
  write_file(top / "listed.lds", "{ global: run; local: *; };");
  compiler = "clang++";
  for (const auto& [option, result] : {std::pair("-Wl,--hash-style=gnu", "graft 1"),
                                       {"-Wl,--version-script=named.lds", "graft 1"},
                                       {"-Wl,--version-script=listed.lds", "graft 0"}}) {
    build({id + R"(EXPORT int run() { return dlsym(nullptr, "run") ? 5 : 6; })"}, {option});
    EXPECT_EQ(edit(user), result) << option;
  }
}

TEST_F(Graft, AnotherCopyOfAnInlineFunctionIsLeftToTheLink) {
  const std::string helper =
      "struct Helper { __attribute__((noinline)) int f() { volatile int n = @; return n; } };";
  compiler = "clang++";
  build({"int a() { return 0; }", replace_all(helper, "@", "20") +
                                      "int a(); EXPORT int run() { return a() + Helper().f(); }"});
  job.is_optimized = true;
  EXPECT_EQ(edit(replace_all(helper, "@", "20") + "int a() { return Helper().f(); }"), "graft 40");
  EXPECT_THAT(edit(replace_all(helper, "@", "1") + "int a() { return Helper().f(); }"),
              testing::StartsWith("link 2: "));
}

TEST_F(Graft, WhatItDoesNotKnowIsLeftToTheLink) {
  const std::string user = "int f(); EXPORT int run() { return f(); }";
  build({"int f() { return 1; }", user});
  EXPECT_EQ(
      edit(
          R"(asm(".pushsection .new,\"\",@0x40000014\n.byte 0\n.popsection"); int f() { return 2; })")
          .substr(0, 5),
      "link ");
  write_file(top / "more.lds", "EXTERN(run)");
  build({"int f() { return 1; }", user}, {"more.lds"});
  job.step.other_inputs = {"more.lds"};
  EXPECT_EQ(edit("int f() { return 2; }"), "link 2: it is linked with the script more.lds");
}

TEST_F(Graft, AMemberThatALinkTakesAtAnotherTimeIsLeftToIt) {
  const std::string note = "int note(int);";
  build({"int c(); int order; int note(int n) { return order = order * 10 + n; } EXPORT int run() "
         "{ return c() + order; }",
         note + "static int x = note(1); int b() { return 0; }",
         note + "static int x = note(2); int b(); int c() { return b(); }"},
        {}, 1);
  EXPECT_EQ(edit("int b(), c(); int order; int note(int n) { return order = order * 10 + n; } "
                 "EXPORT int run() { return b() + c() + order; }"),
            "link 12: a link takes its objects in another order now");
}

TEST_F(Graft, AThreadLocalVariableGetsItsNewValue) {
  build({"thread_local int n = 1;", "extern thread_local int n; EXPORT int run() { return n; }"});
  EXPECT_EQ(edit("thread_local int n = 2;"), "graft 2");
}

TEST_F(Graft, FunctionsThatWereFoldedAreLinkedAgain) {
  const std::string user =
      "int g(int x) { return x * 9; } int f(int); EXPORT int run() { return f(1) * 100 + g(1); }";
  build({"int f(int x) { return x * 9; }", user}, {"-Wl,--icf=all"});
  EXPECT_EQ(edit("int f(int x) { return x; }"), "link 109: it is linked with -Wl,--icf=all");
  build({"extern \"C\" { int f() { return 1; } int g() __attribute__((alias(\"f\"))); }",
         "extern \"C\" int f(), g(); EXPORT int run() { return f() * 10 + g(); }"});
  EXPECT_THAT(edit("extern \"C\" { int f() { return 1; } int g() { return 2; } }"),
              AllOf(HasSubstr("link 12: "), HasSubstr("was folded with")));
}

TEST_F(Graft, AnArchivesMemberComesAndGoesWithItsInitialiser) {
  const Strings others = {"int n; int f(); EXPORT int run() { return n + f(); }",
                          "extern int n; static int once = n += 100; int member() { return 1; }"};
  const std::string uses = "int member(); int f() { return member(); }";
  build({uses, others[0], others[1]}, {}, 2);
  EXPECT_EQ(edit("int f() { return 2; }"), "link 2: c.o is no longer needed");
  build({"int f() { return 2; }", others[0], others[1]}, {}, 2);
  EXPECT_EQ(edit(uses), "link 101: c.o is needed now");
}

TEST_F(Graft, InitialisersKeepTheirPlaceInTheOrder) {
  const std::string add = "int add(int);";
  build({add + "static int a = add(1);",
         add + "static int n; int add(int x) { return n = n * 10 + x; } static int b = add(9); "
               "EXPORT int run() { return n; }"});
  EXPECT_EQ(edit(add + "static int a = add(2), b = add(3);"), "graft 239");
  EXPECT_EQ(edit(""), "graft 9");
  EXPECT_THAT(edit(add + "__attribute__((constructor(200))) static void f() { add(4); }"),
              HasSubstr("link 49: a.cc has the section .init_array.00200"));
}

TEST_F(Graft, ANewImportGetsTheVersionThatALinkWouldGive) {
  build({"#include <unistd.h>\nEXPORT int run() { return getpid(); }"});
  // The oldest `realpath` of glibc refuses to allocate.
  EXPECT_EQ(
      edit("#include <stdlib.h>\nEXPORT int run() { return realpath(\"/\", nullptr) != nullptr; }"),
      "graft 1");
  EXPECT_THAT(
      edit("#include <math.h>\nvolatile double x = 8; EXPORT int run() { return cbrt(x); }"),
      HasSubstr("link 2: it now needs libm"));
}

TEST_F(Graft, WhatOnlyOptimisedCodeCanDoWithoutGoesToBazel) {
  build({"EXPORT int run() { return 1; }"});
  EXPECT_EQ(
      edit("int nowhere(); EXPORT int run() { int never = 0; return never ? nowhere() : 2; }"),
      "bazel: nothing in the link defines `nowhere()`");
}

TEST_F(Graft, ALinksErrorsAreNotHidden) {
  build(
      {"int f() { return 1; }", "int f(); int g() { return 2; } EXPORT int run() { return f(); }"},
      {"-Wl,--no-undefined"});
  EXPECT_EQ(edit(""), "bazel: lib.so does not link");
  EXPECT_EQ(edit("int f() { return 1; } int g() { return 3; }"), "bazel: lib.so does not link");
}

TEST_F(Graft, ExportsChangeOnlyByALinkAndNeverUnderAnotherLibrary) {
  const std::string run = "EXPORT int run() { return 1; }";
  build({run + "EXPORT int f() { return 1; }"});
  EXPECT_EQ(edit(run + "EXPORT int f() { return 1; } EXPORT int g() { return 1; }"),
            "link 1: `g` is a new export");
  EXPECT_EQ(edit(run), "link 1: `f` is gone");
  job.step.has_dependents = true;
  EXPECT_THAT(edit(run), HasSubstr("bazel: lib.so no longer exports `f`"));
}

TEST_F(Graft, ALibraryWithoutSymbolsIsLinkedAgain) {
  build({"EXPORT int run() { return 1; }"}, {"-s"});
  EXPECT_EQ(edit("EXPORT int run() { return 2; }"), "link 2: it has no symbol table");
}

TEST_F(Graft, AnObjectThatALaterBuildWroteIsNotUsed) {
  build({"int f() { return 1; }", "int f(); EXPORT int run() { return f(); }"});
  compile("b.o", "EXPORT int run() { return 7; }", "-O2");
  EXPECT_EQ(edit("int f() { return 2; }"), "bazel: another build has written b.o");
}

}  // namespace
}  // namespace jaxstack
