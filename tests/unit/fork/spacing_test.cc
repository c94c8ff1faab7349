#include "fork/spacing.h"

#include "test_support.h"

namespace jaxstack {
namespace {

struct SpacingPair {
  std::string path, left, right;
};

bool mean_the_same(const SpacingPair& pair) {
  const auto read = [&](std::string_view text) {
    SpacingReader reader(pair.path);
    std::string lines;
    while (!text.empty()) reader.read(take_until(text, '\n'), lines);
    return lines;
  };
  return same_tokens(read(pair.left), read(pair.right));
}

TEST(Spacing, WhatAFormatterChangesDoesNotCount) {
  for (const SpacingPair& pair : std::vector<SpacingPair>{
           {"a.cc", "char * x = f(a, b);", "  char* x = f(a,\n    b);"},
           {"a.h", "int\nf() {\n\n}", "int f() { }"},
           {"a.cc", "f(1'000,  \"it's\" ); /* ' */ g( );", "f(1'000, \"it's\"); /* ' */ g();"},
           {"a.cc", "f(R\"x()\")x\" , 1);", "f(R\"x()\")x\", 1);"},
           {"a.cu", "f();\r\n#define A 1\r\n", "f();\n#define A 1\n"},
           {"a.py", "  x = f(a, b)  # Why.", "  x=f(\n      a,\n      b\n  ) # Why.\n\n"},
           {"d/BUILD", "f(deps = [\":a\"])", "f(\n    deps = [\":a\"]\n)"}})
    EXPECT_TRUE(mean_the_same(pair)) << pair.left;
}

TEST(Spacing, WhatMayHaveMeaningCounts) {
  for (const SpacingPair& pair : std::vector<SpacingPair>{
           {"a.py", "if a:\n  f()\n  g()", "if a:\n  f()\ng()"},
           {"a.bzl", "return\nf()", "return f()"},
           {"a.py", "f\n(x)", "f(x)"},
           {"a.py", "f('a b')", "f('a  b')"},
           {"a.py", "f('\\' ,')", "f('\\',')"},
           {"a.py", "f(f\"{x[\", \"]}\")", "f(f\"{x[\",\"]}\")"},
           {"a.py", "f('''\n a\n''')", "f('''\na\n''')"},
           {"a.py", "f('''\n\n''')", "f('''\n''')"},
           {"a.py", "f(a,  # b,\n  c)", "f(a,  # b, c\n)"},
           {"a.py", "not x", "notx"},
           {"a.yml", "a:\n  b: 1", "a:\nb: 1"},
           {"Makefile", "a:\n\tb", "a:\n  b"},
           {"a.sh", "a=b", "a = b"},
           {"a.sh", "a\n", "a\r\n"},
           {"a.hlo", "a, b", "a,b"},
           {"a.cc", "f(R\"(\n// CHECK: a, b\n)\");", "f(R\"(\n// CHECK: a,b\n)\");"},
           {"a.cc", "f(R\"hlo(\n)\" a ,\n)hlo\");", "f(R\"hlo(\n)\" a,\n)hlo\");"},
           {"a.cc", "f('\"', \" ,\");", "f('\"', \",\");"},
           {"a.cc", "a - -b", "a--b"},
           {"a.cc", "a -\n-b", "a--b"},
           {"a.cc", "unsigned\nx", "unsignedx"},
           {"a.cc", "a / *b; // */", "a /*b; // */"},
           {"a.cc", "#define F (x)", "#define F(x)"},
           {"a.cc", "#define F \\\n  a\nb", "#define F \\\n  a b"},
           {"a.cc", "// Then\nf();", "// Then f();"}})
    EXPECT_FALSE(mean_the_same(pair)) << pair.left;
}

}  // namespace
}  // namespace jaxstack
