// Precompiled headers, with real compilers.

#include "graft/same_code.h"
#include "hot/precompiled_header.h"
#include "hot/quick_compile.h"
#include "hot/source_outline.h"
#include "test_support.h"

namespace jaxstack {
namespace {

TEST(Preamble, EndsWithTheLastIncludeBeforeAnyCode) {
  const Preamble plain =
      Preamble::of("/* a\n#include <x> */ // b\n#include <a>\n#define B\nint x;\n#include <c>\n");
  EXPECT_EQ(plain.text, "/* a\n#include <x> */ // b\n#include <a>\n");
  EXPECT_EQ(plain.directives, "#include <a>\n");
  EXPECT_EQ(replace_all(plain.rest, " ", ""), "\n\n\n#defineB\nintx;\n#include<c>\n");
  const Preamble open = Preamble::of(
      "\xef\xbb\xbf#if A\r\n#else\r\n # include \\\r\n \"a//b.h\"\r\nint x;\r\n#endif");
  EXPECT_EQ(open.text, "#if A\r\n#else\r\n # include \\\r\n \"a//b.h\"\r\n#endif\n");
  EXPECT_EQ(replace_all(open.rest, " ", ""), "#ifA\r\n#else\r\n\n\nintx;\r\n#endif");
  EXPECT_EQ(Preamble::of("#pragma pack(1)\n#include <a>\n").text, "");
}

TEST(Preamble, IsAlwaysAStartOfTheSourceAndKeepsItsLines) {
  const Strings pieces = {"#include <a>",
                          "#if 1",
                          "#else",
                          "#endif",
                          "\n",
                          "\n",
                          "\r\n",
                          "/*",
                          "*/",
                          "//",
                          "\\",
                          "\"",
                          " ",
                          "#",
                          "x",
                          "R\"(",
                          "{",
                          "}",
                          "(",
                          ")",
                          ";",
                          "operator",
                          "struct",
                          "<",
                          "namespace",
                          "'"};
  std::mt19937 random(1);
  for (int i = 0; i < 5000; ++i) {
    std::string source;
    while (random() % 12 != 0) source += pieces[random() % pieces.size()];
    Preamble preamble = Preamble::of(source);
    while (preamble.text.ends_with("\n#endif\n") && !source.starts_with(preamble.text))
      preamble.text.resize(preamble.text.size() - 7);
    EXPECT_TRUE((source + "\n").starts_with(preamble.text)) << source;
    ASSERT_EQ(preamble.rest.size(), source.size());
    for (std::size_t at = 0; at < source.size(); ++at)
      EXPECT_TRUE(preamble.rest[at] == source[at] ||
                  (preamble.rest[at] == ' ' && source[at] != '\n'))
          << source;
    EXPECT_NE(outline_of("a " + source), outline_of("b " + source));
    EXPECT_TRUE(may_change_templates("template <> struct A<int>;" + source, source));
  }
}

TEST(Preprocessed, IsComparedByStatementsAndFinalMacros) {
  const auto digest = [](std::string_view text) { return Preprocessed::read(text, "a.cc").digest; };
  const std::uint64_t first = digest("#define A 1\nint x;\nint y;\n");
  EXPECT_EQ(
      digest("#define A 1\n#define B(x)\nint y;\n# 1 \"b.h\" 1\n int\nx;\n#undef B\n#define A 1\n"),
      first);
  EXPECT_NE(digest("#define A 2\nint x;\nint y;\n"), first);
  EXPECT_NE(digest("#define A 1\nint x;\n"), first);
}

TEST(Preprocessed, CountsTheLinkageOfFunctionsAndNotOfTypes) {
  const auto digest = [](const std::string& before, const std::string& inside) {
    return Preprocessed::read(before + "\nextern \"C\" {\n" + inside + "int f(int);\n}\n", "a.cc")
        .digest;
  };
  for (const std::string free : {"typedef float F;", "typedef struct { int (*a)(); } S;",
                                 "static inline int swap(int a) { return (a); }"})
    EXPECT_EQ(digest(free, ""), digest("", free)) << free;
  for (const std::string bound : {"int g(int);", "inline int g() { return 1; }"})
    EXPECT_NE(digest(bound, "int a;"), digest("", "int a;" + bound)) << bound;
}

TEST(Outline, LeavesOutOnlyTheBodiesOfFunctions) {
  const auto with = [](const char* text, const char* part) {
    return outline_of(replace_all(text, "@", part));
  };
  for (const char* text :
       {"int f() { @ }", "namespace a { struct B { int f() const { if (x) { @ } } }; }"})
    EXPECT_EQ(with(text, "return 1;"), with(text, "return '}' + 2; // }\n")) << text;
  for (const char* text : {"int f() { } @", "namespace a { @ }", "CLASS(a) { @ };",
                           "struct alignas(8) A { @ };", "int f() {\n#define A @\n}"})
    EXPECT_NE(with(text, "int a;"), with(text, "int b;")) << text;
}

TEST(Declarations, CountOnlyIfAHeadersTemplateCouldUseThem) {
  const char* headers =
      "struct Foo; template <class T> int show(T t) { return describe(t) + known(t) + t.member(); }"
      "int known(int a = 1); bool operator<(A a, A b);"
      "class Bar { explicit Bar(int); Bar(); ~Bar(); }; auto made = Bar(1) + Add(1);"
      "namespace a { class Add; } namespace b { Bar* Add(int); }";
  for (const char* own :
       {"int describe(Foo) { return 2; }", "namespace a { static inline int describe(int); }",
        "__attribute__((noinline)) int known(Foo a) {}", "struct Foo { };",
        "using other::describe;", "using b::Add;", "template <> int show(int) {}",
        "template <class T> struct Hash<T*> {};", "bool operator==(A a, A b) {}",
        "template <class T> std::vector<T> describe(T*) {}"})
    EXPECT_TRUE(may_change_templates(own, headers)) << own;
  for (const char* own :
       {"namespace { int describe(Foo) { return 2; } }", "int known(int a) { return describe(a); }",
        "int A::describe() {}", "int member() {} int other(Foo) {}", "bool operator<(A a, A b) {}",
        "struct Own : Base<int> { int describe(); };", "int x = describe(1);", "using ::Bar;",
        "extern \"C\" __attribute__((describe(1))) int f() {}", "[[a::describe(1)]] int f();"})
    EXPECT_FALSE(may_change_templates(own, headers)) << own;
}

class Header : public testing::TestWithParam<const char*> {
 protected:
  Header() {
    write_file(top / "p/a.h", "#pragma once\ninline int a() { return 1; }\n");
    write_file(top / "p/b.h",
               "#pragma once\n#include \"p/c.h\"\ninline const char* b() { return __FILE__; }\n");
    write_file(top / "p/c.h", "#pragma once\nextern int c;\n");
    write_file(top / "p/unguarded.inc", "int once = 1;\n");
    // It notes each compile that starts from a header.
    write_file(top / "cc",
               fmt::format("#!/bin/sh\ncase \"$*\" in *' -MD '*' -c '*/copy/*) echo >>quick;; "
                           "esac\nexec {} \"$@\"\n",
                           GetParam()),
               0755);
  }

  CompileJob job_for(const std::string& source) const {
    return {top.path(),
            source,
            {{"./cc", "-O2", "-ffunction-sections", "-fdata-sections", "-iquote", "."},
             {{"PATH", Inherited::of_process().get("PATH")}}}};
  }

  // Compiles the text, and then prepares. "quick" if a header gave the object, which must be the
  // plain one.
  std::string compile(const std::string& text, const std::string& source = "p/a.cc") {
    write_file(top / source, text);
    const CompileJob job = job_for(source);
    fs::remove_all(top / "work");
    fs::create_directories(top / "work");
    QuickCompiler compiler(runner, job, top / "headers", top / "specimens");
    const Compiled compiled =
        compiler.compile(top / "work/a.o", std::numeric_limits<std::int64_t>::max());
    const bool is_quick =
        fs::remove(top / "quick") &&
        contains(read_file_if_present(top / "work/object.d").value_or("/copy/"), "/copy/");
    EXPECT_EQ(runner.query(job.command({"-MD", "-c", source, "-o", "plain.o"})).ok(),
              compiled.is_ok);
    if (!compiled.is_ok) return compiled.messages;
    EXPECT_TRUE(have_same_code(ObjectFile(top / "plain.o"), ObjectFile(top / "work/a.o"))) << text;
    compiler.prepare(neighbours, most_bytes);
    return is_quick ? "quick" : "plain";
  }

  // As Bazel would.
  void build(const std::string& text, const std::string& source) {
    write_file(top / source, text);
    const CompileJob job = job_for(source);
    runner.query_or_throw(job.command({"-MD", "-MF", source + ".d", "-c", source, "-o", "built.o"}),
                          "it fails");
    QuickCompiler(runner, job, top / "headers", top / "specimens")
        .keep_specimen(text, top / "built.o", read_dependencies(top / (source + ".d"), top.path()));
    neighbours.push_back(top / (source + ".d"));
  }

  TempFolder top;
  Runner runner;
  std::vector<fs::path> neighbours;
  std::uint64_t most_bytes = 1'000'000'000;
};

TEST_P(Header, ServesOnlyASourceThatComesOutTheSameWithIt) {
  const std::string both = "#include \"a.h\"\n#include \"p/b.h\"\n";
  EXPECT_EQ(compile(both + "int f() { return a(); }"), "plain");
  EXPECT_EQ(compile(both + "int f() { return a() + *b() + __LINE__ + sizeof __BASE_FILE__; }"),
            "quick");
  EXPECT_EQ(compile("// A comment.\n" + both + "#include <stddef.h>\nconst char* g = __FILE__;"),
            "quick");
  EXPECT_THAT(compile(both + "int f() { return absent; }"), testing::StartsWith("p/a.cc:"));
  EXPECT_THAT(compile("#include \"a.h\"\nint f() { return *b(); }"), HasSubstr("error"));
  EXPECT_EQ(compile("#define a other\n" + both + "int f() { return other(); }"), "plain");
  write_file(top / "p/a.h", "#pragma once\ninline int a() { return 2; }\n");
  EXPECT_EQ(compile(both + "int f() { return a(); }"), "plain");
}

TEST_P(Header, TakesUnguardedIncludesAndOpenConditions) {
  const std::string start = "#if 1\n#define ONE 1\n#include \"unguarded.inc\"\n#include \"a.h\"\n";
  EXPECT_EQ(compile(start + "int f() { return 1; }\n#endif\n"), "plain");
  EXPECT_EQ(compile(start + "int f() { return once + ONE; }\n#endif\n"), "quick");
}

TEST_P(Header, ItsTemplatesSeeWhatTheSourceDeclares) {
  write_file(top / "p/a.h",
             "#pragma once\nstruct Foo {}; template <class T> int describe(T) { return 1; }\n"
             "template <class T> int show(T t) { return describe(t); }\ninline int run() { return "
             "show(Foo{}); }\n");
  const std::string start = "#include \"a.h\"\n";
  const std::string overload = start + "int describe(Foo) { return 2; }\n";
  compile(start + "int f() { return run(); }");
  EXPECT_EQ(compile(start + "int f() { return run() + 1; }"), "quick");
  compile(overload + "int f() { return 0; }");
  EXPECT_EQ(compile(overload + "int f() { return run(); }"), "quick");
}

TEST_P(Header, IsSharedWithNeighboursThatIncludeAllOfIt) {
  write_file(top / "p/d.h", "#pragma once\nextern int d;\n");
  const std::string other = "#include \"p/d.h\"\n#include \"p/b.h\"\n";
  build(other + "int g() { return d; }", "p/other.cc");
  build("#define extern\n" + other + "int h() { return d; }", "p/unlike.cc");
  compile("#include \"p/a.h\"\n#include \"p/b.h\"\n");
  EXPECT_EQ(compile(other + "int g() { return c + d; }", "p/other.cc"), "quick");
  EXPECT_EQ(compile("#define extern\n" + other + "int h() { return c; }", "p/unlike.cc"), "plain");
}

TEST_P(Header, IsSharedAmongSourcesThatOverloadWhatItsTemplatesCall) {
  write_file(top / "p/d.h", "#pragma once\ntemplate <class T> int show(T t) { return tell(t); }\n");
  const std::string start = "#include \"p/d.h\"\nint tell(int) { return 1; }\n";
  build(start + "int g() { return 1; }", "p/other.cc");
  compile("#include \"p/a.h\"\n" + start);
  EXPECT_EQ(compile(start + "int g() { return 2; }", "p/other.cc"), "quick");
}

TEST_P(Header, GoesWhenThereIsNoRoomForIt) {
  most_bytes = 1000;
  compile("#include \"a.h\"\nint x;");
  EXPECT_EQ(compile("#include \"a.h\"\nint y;"), "plain");
}

TEST_P(Header, TheProofSeesEachKindOfDifference) {
  const auto object = [&](const std::string& text, const char* name) {
    write_file(top / "p/a.cc", text);
    runner.query_or_throw(job_for("p/a.cc").command({"-fPIC", "-c", "p/a.cc", "-o", name}),
                          "it fails");
    return top / name;
  };
  const auto same = [&](const std::string& left, const std::string& right) {
    return have_same_code(ObjectFile(object(left, "left.o")), ObjectFile(object(right, "right.o")));
  };
  const std::string one = "const char* f() { return \"a\"; }";
  const std::string two = "const char* g() { return \"b\"; }";
  EXPECT_TRUE(same(one + two, two + one));
  for (const char* text :
       {"const char* f() { return \"@\"; }", "double f(double x) { return x * 1.@; }",
        "void g1(), g2(); void f() { g@(); }", "int g(int); int x = g(@);",
        "struct E1 {}; struct E2 {}; void g(); void f() { try { g(); } catch (E@) {} }",
        "static int n1, n2; int* f(){return &n@;} int* g(){return &n1;} int* h(){return &n2;}"})
    EXPECT_FALSE(same(replace_all(text, "@", "1"), replace_all(text, "@", "2"))) << text;
}

INSTANTIATE_TEST_SUITE_P(Compilers, Header, testing::Values("g++", "clang++"));

}  // namespace
}  // namespace jaxstack
