#include "util/text.h"

#include "test_support.h"
#include "util/hash.h"
#include "util/shell.h"

namespace jaxstack {

TEST(Text, NearestIgnoresCase) {
  EXPECT_EQ(nearest("OPTOINS", {"path", "options", "jobs"}), "options");
}

TEST(Text, ReplacementsAreNotSearchedAgain) {
  EXPECT_EQ(replace_all("aaab<a", "a", "aa"), "aaaaaab<aa");
  EXPECT_EQ(replace_all("aaab", "aa", ""), "ab");
  EXPECT_EQ(replace_all("b", "a", "c"), "b");
}

TEST(Text, LastPatternWins) {
  const Strings patterns = {"jax/*", "!jax/version.py"};
  EXPECT_TRUE(matches_any(patterns, "jax/_src/api.py"));
  EXPECT_FALSE(matches_any(patterns, "jax/version.py"));
  EXPECT_FALSE(matches_any(patterns, "jaxlib/x.cc"));
}

TEST(Text, VersionNumbersStopAtTheFirstOtherCharacter) {
  EXPECT_THAT(version_numbers("7.7.1- (@non-git)"), ElementsAre(7, 7, 1));
  EXPECT_THAT(version_numbers("0.10.2.dev0"), ElementsAre(0, 10, 2));
  EXPECT_THAT(version_numbers("latest"), IsEmpty());
}

TEST(Text, PercentDecodeKeepsWhatIsNoEscape) {
  EXPECT_EQ(percent_decode("a%20b%2"), "a b%2");
  EXPECT_EQ(percent_decode("100%zz%41"), "100%zzA");
}

TEST(Shell, QuotedWordsSplitBackAndAgreeWithTheRealShell) {
  std::mt19937 random(1);
  for (int round = 0; round < 60; ++round) {
    Strings words(1 + random() % 4);
    for (std::string& word : words) word = random_text(random, "ab '\"\\$`;*\n#~=\xc3\xa9", 8);
    EXPECT_EQ(shell_split(shell_join(words)), words);
    EXPECT_EQ(output_of({"sh", "-c", "printf '<%s>' " + shell_join(words)}),
              "<" + join(words, "><") + ">");
  }
}

TEST(Shell, SplitsRandomLinesAsTheRealShellDoes) {
  std::mt19937 random(2);
  for (int round = 0; round < 200; ++round) {
    const std::string line = "x " + random_text(random, "ab  '\"\\", 10) + "z";
    const Outcome real = Runner().query({{"sh", "-c", "printf '<%s>' " + line}});
    const std::optional<Strings> words = shell_split(line);
    ASSERT_EQ(words.has_value(), real.ok()) << line;
    EXPECT_EQ(words ? "<" + join(*words, "><") + ">" : "", real.out) << line;
  }
}

TEST(Hash, AgreesWithPublishedValues) {
  const std::string empty = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
  EXPECT_EQ(sha256(""), empty);
  EXPECT_EQ(digest_to_base64(empty), "47DEQpj8HBSa-_TImW-5JCeuQeRkm5NMpJWZG3hSuFU");
  EXPECT_EQ(digest_from_base64(digest_to_base64(empty)), empty);
  EXPECT_EQ(digest_from_base64("short"), "");
  EXPECT_EQ(git_blob_id(""), "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391");
}

}  // namespace jaxstack
