
#include "test_support.h"
#include "util/toml_file.h"

namespace jaxstack {

TEST(TomlEdit, ReplacesAValueAndKeepsItsComment) {
  EXPECT_EQ(set_toml_value("\xef\xbb\xbf"
                           "a = \"\xc3\xa9\" # why\n",
                           "f", "a", "2"),
            "\xef\xbb\xbf"
            "a = 2 # why\n");
  EXPECT_EQ(set_toml_value("[t]\na = [\n 1,\n]\nb = 1\n", "f", "t.a", "[]"),
            "[t]\na = []\nb = 1\n");
}

TEST(TomlEdit, AddsKeysWithTheLineEndsOfTheFile) {
  EXPECT_EQ(set_toml_value("version = 1\r\n[t]\r\n", "f", "a", "2"),
            "version = 1\r\na = 2\r\n[t]\r\n");
  EXPECT_EQ(set_toml_value("[t.u]\nx = 1", "f", "t.a", "2"), "[t.u]\nx = 1\n\n[t]\na = 2\n");
}

TEST(TomlEdit, RefusesWhatItCannotExpress) {
  EXPECT_THAT(error_of([] { set_toml_value("t = { x = 1 }\n", "f", "t.a", "2"); }),
              HasSubstr("by hand"));
}

TEST(TomlEdit, RandomEditsReadBack) {
  std::mt19937 random(3);
  const Strings keys = {"a", "b", "t.a", "t.b", "u.v.a", "u.w.a", "u.a"};
  for (int round = 0; round < 30; ++round) {
    std::string text = "# kept\nversion = 1\n";
    std::map<std::string, std::string> expected;
    for (int edit = 0; edit < 12; ++edit) {
      const std::string& key = keys[random() % keys.size()];
      expected[key] = replace_all(random_text(random, "ae \"'\\#[]\n\t=", 8), "e", "\xe2\x82\xac");
      text = set_toml_value(text, "f", key, toml_quote(expected[key]));
    }
    const toml::table table = parse_toml(text, "f");
    for (const auto& [key, value] : expected)
      EXPECT_EQ(table.at_path(key).value<std::string>(), value) << text;
    EXPECT_TRUE(text.starts_with("# kept\n"));
  }
}

TEST(TomlFile, DeepNestingIsRefused) {
  const std::string dotted = join(Strings(50000, "a"), ".");
  EXPECT_THAT(error_of([&] { parse_toml(dotted + " = 1", "f"); }), HasSubstr("too deeply"));
  EXPECT_THAT(error_of([&] { parse_toml("a = " + std::string(50000, '['), "f"); }),
              HasSubstr("f:1:"));
}

}  // namespace jaxstack
