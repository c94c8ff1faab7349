#include "prebuilt/source_text.h"

#include <random>

#include "test_support.h"

namespace jaxstack {
namespace {

std::string tokens_in(std::string_view text) {
  return fmt::format("{}", fmt::join(tokens_of(text), " "));
}

TEST(SourceText, TokensLeaveOutCommentsLiteralsAndKeywords) {
  EXPECT_EQ(tokens_in("#  include \"a/b.h\" // c\r\n#include <d>\nint e(/* f */) { return 1'000 + "
                      "g('\"', \"h\\\"i\", R\"x(j)\" k)x\"); }"),
            "b.h e ( ) { g ( ) ; }");
  EXPECT_EQ(tokens_in("#error don't\n#if A\nnext"), "; ( A ) ; next");
}

TEST(SourceText, ParametersAndLocalsAreNotDeclaredButMembersAndMacrosAre) {
  const Tokens tokens = tokens_of(
      "#define TWICE(x) \\\r\n  (x + Base()) // {\nnamespace n { struct alignas(8) A : B {\n"
      "int f(int p) const { int local = kOne; } int (*pointer)(int q); FIELD(made); enum { kTwo }; "
      "};}");
  EXPECT_THAT(declared_words(tokens),
              ElementsAre("TWICE", "n", "A", "B", "f", "pointer", "FIELD", "made", "kTwo"));
  EXPECT_THAT(words_defining(tokens, "TWICE", true), ElementsAre("TWICE", "x", "x", "Base"));
  EXPECT_THAT(words_defining(tokens, "f", true), ElementsAre("f", "p", "local", "kOne"));
  EXPECT_THAT(words_defining(tokens, "pointer", true), IsEmpty());
}

TEST(SourceText, AWordIsNotAPartOfALongerOne) {
  EXPECT_TRUE(has_word("a_rank, rank", "rank"));
  EXPECT_FALSE(has_word("a_rank, ranks", "rank"));
}

TEST(SourceText, ASymbolHasTheIdentifiersOfItsName) {
  const auto named = [](const char* symbol) { return join(identifiers_of(symbol), " "); };
  EXPECT_EQ(named("_ZNK3xla5Shape4rankEv"), "xla Shape rank");
  EXPECT_EQ(named("_ZN3xla5ShapeD2Ev"), "xla Shape Shape");
  EXPECT_EQ(named("_ZTVN3xla4PassE"), "xla Pass");
  EXPECT_EQ(named("_ZN3xla3GetISt4pairIiiEEET_v"), "xla Get");
  EXPECT_EQ(named("_ZN3xla4NameB5cxx11Ev"), "xla Name");
  EXPECT_EQ(named("_ZN3xlalsERSoi"), "xla operator");
  EXPECT_EQ(named("plain"), "plain");
}

TEST(SourceText, ADefinitionIsLikelierThanADeclarationOrACall) {
  int last = -1;
  for (const char* text : {"int other();", "int f() {\n  return s.rank();\n}", "int rank();",
                           "int rank() {\n}", "int Shape::rank() const {\n}"}) {
    const int score = likelihood_of_definition(text, {"xla", "Shape", "rank"});
    EXPECT_GT(score, last) << text;
    last = score;
  }
}

TEST(SourceText, AWordAfterAnyClosedPiecesIsFoundAndNoTextIsOverrun) {
  const Strings closed = {"/* x */",      "// x\n", "\"x\\\"\"", "'\\''",
                          "R\"a(x\")a\"", "1'0e3",  "\r\n"};
  const Strings open = {"/*",      "\"", "'", "R\"", "(", "\\",   "#include",
                        "#define", "{",  "}", "<",   "x", "\xff", " "};
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string text;
    for (auto pieces = random() % 8; pieces > 0; --pieces)
      text += closed[random() % closed.size()] + " ";
    ASSERT_EQ(tokens_in(text + "word"), "word") << text;
    for (auto pieces = random() % 8; pieces > 0; --pieces) text += open[random() % open.size()];
    for (const std::string_view word : declared_words(tokens_of(text)))
      ASSERT_TRUE(contains(text, word)) << text;
  }
}

}  // namespace
}  // namespace jaxstack
