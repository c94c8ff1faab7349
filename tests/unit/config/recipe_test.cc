#include "config/recipe.h"

#include "test_support.h"

namespace jaxstack {
namespace {

std::string recipe_error(const std::string& wheel) {
  return error_of([&] {
    Recipe::parse("version = 1\nname = \"x\"\n[wheels.w]\ndistribution = \"x\"\n" + wheel,
                  "stack.toml");
  });
}

TEST(Recipe, WheelsKeepTheOrderOfTheFile) {
  const Recipe recipe = Recipe::parse(R"(version = 1
name = "x"
[wheels.z]
distribution = "X_rocm*"
target = "//:z"
[wheels.a]
distribution = "a"
target = "//:a"
default = false)",
                                      "stack.toml");
  EXPECT_EQ(recipe.select({"a", "z"})[0]->name, "z");
  EXPECT_EQ(recipe.select({}).size(), 1);
  EXPECT_TRUE(recipe.builds("x-rocm7"));
  EXPECT_THAT(error_of([&] { recipe.select({"b"}); }), HasSubstr("z, a"));
}

TEST(Recipe, FaultsNameTheLineAndTheCure) {
  EXPECT_THAT(recipe_error("tagret = \"//:a\""),
              AllOf(HasSubstr("stack.toml:5"), HasSubstr("`wheels.w.target`?")));
  EXPECT_THAT(recipe_error(""), HasSubstr("`wheels.w.target` is missing"));
  EXPECT_THAT(recipe_error("target = \"//:a\"\npayload = \"a.so\""), HasSubstr("must be a list"));
  EXPECT_THAT(recipe_error("target = \"//:a\"\nrun_arguments = [\"{ouput}\"]"),
              HasSubstr("`{output}`?"));
  EXPECT_THAT(error_of([] { Recipe::parse("version = 2\nfuture = 1", "f"); }),
              HasSubstr("upgrade"));
}

TEST(Placeholders, ValuesStayTextAndEmptyOnesDropTheItem) {
  const auto lookup = [](const std::string& name) { return name == "a" ? "{b}" : ""; };
  EXPECT_THAT(expand_all({"-{a}-{{a}}", "-{b}", "{"}, lookup), ElementsAre("-{b}-{a}", "{"));
}

TEST(Placeholders, EscapedRandomTextComesBackUnchanged) {
  std::mt19937 random(6);
  for (int round = 0; round < 500; ++round) {
    const std::string text = random_text(random, "a{}", 10);
    const std::string escaped = replace_all(replace_all(text, "{", "{{"), "}", "}}");
    EXPECT_EQ(expand(escaped + "{x}", [](const std::string&) { return "!"; }), text + "!");
  }
}

}  // namespace
}  // namespace jaxstack
