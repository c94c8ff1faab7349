#include "util/secrets.h"

#include "process/runner.h"
#include "test_support.h"
#include "util/json.h"

namespace jaxstack {
namespace {

Strings values_of(const std::vector<Secret>& secrets) {
  Strings values;
  for (const Secret& secret : secrets) values.push_back(secret.value);
  return values;
}

TEST(Secrets, AreFoundByTheirPlace) {
  const std::string token = "ghp_" + std::string(20, 'A');
  const std::map<Strings, Strings> cases = {
      {{"--remote_header=Authorization=Bearer a b"}, {"Bearer a b"}},
      {{"--bes_header", "x-id=abc"}, {"abc"}},
      {{"-H", "Private-Token: abc"}, {"abc"}},
      {{"--bazel_options=--remote_exec_header=k=v"}, {"v"}},
      {{"--remote_cache=grpcs://me:p@ss@host/a@b"}, {"me:p@ss"}},
      {{"https://host/a?X-Amz-Signature=abc&page=2&sig=def"}, {"abc", "def"}},
      {{"--action_env=PGPASSWORD=abc", "--repo_env=API_KEY=def"}, {"abc", "def"}},
      {{"--host_jvm_args=-Dhttps.proxyPassword=abc"}, {"abc"}},
      {{"-Da=b -Dhttp.proxyPassword=abc -Dc=d"}, {"abc"}},
      {{"--password", "abc"}, {"abc"}},
      {{"--define=a=" + token}, {token}}};
  for (const auto& [words, values] : cases) EXPECT_EQ(values_of(find_secrets(words)), values);
}

TEST(Secrets, AreNotSeenInOrdinaryCommands) {
  EXPECT_THAT(
      find_secrets({"--xla_disable_hlo_pass=algsimp", "key=jax.random.key(0)", "x = 1; token=t",
                    "ssh://git@host/a", "--credential_helper=a", "--google_default_credentials",
                    "//a:b", "--tls_private_key=/etc/key", "GIT_AUTHOR_NAME=me", "-DMAX_TOKENS=512",
                    "TOKENIZERS_PARALLELISM=false", "--features=-parse_headers", "-DHEADER=a.h",
                    "--repo_env=HASH=0123456789abcdef0123456789abcdef01234567", "USE_TOKEN=1",
                    "hf_transformers_long_lower_case_name", "--action_env=GH_TOKEN", "KEY=VALUE"}),
      IsEmpty());
}

TEST(Secrets, AreAllValuesOfABuildsVariablesThatAreNotPlainlyHarmless) {
  EXPECT_THAT(
      values_of(find_secret_variables({"LICENCE=hunter2", "CC=clang-18", "A=1", "B=fast",
                                       "C=/usr/bin", "TF_X=abcdefg", "TF_TOKEN=abc", "D="})),
      ElementsAre("hunter2", "abc"));
}

TEST(Secrets, ThatCouldBeAWordAreHiddenOnlyBesideTheirName) {
  learn_secrets({"UNIT_A_PASSWORD=plumtree", "UNIT_B_TOKEN=Odd-0123456"}, "a test");
  EXPECT_EQ(hide_secrets("a plumtree, UNIT_A_PASSWORD='plumtree', UNIT_A_PASSWORD=plumtrees"),
            "a plumtree, UNIT_A_PASSWORD='<secret>', UNIT_A_PASSWORD=plumtrees");
  EXPECT_EQ(hide_secrets("401 for Odd-0123456 at https://unknown:login@host/"),
            "401 for <secret> at https://<secret>@host/");
}

TEST(Secrets, OfAShellAreNamedByTheirVariable) {
  learn_shell_variables({{"UNIT_C_TOKEN", "Odd-7654321"}});
  EXPECT_EQ((Command{{"a", "--b=x Odd-7654321", "--password", "pw"}}.display()),
            R"(a '--b=x '"${UNIT_C_TOKEN}" --password "${PASSWORD:?the secret in this command}")");
}

TEST(Secrets, AreStoredAsDigestsAndComeBack) {
  const TempFolder folder;
  std::mt19937 random(5);
  for (int round = 0; round < 40; ++round) {
    const std::string name = fmt::format("UNIT_{}_TOKEN", round);
    const std::string value = fmt::format("Zq{}{}Z", round, random_text(random, "Z9'\"\\$ :@", 12));
    const std::string word = fmt::format("{}={}", name, value);
    learn_secrets({word}, "a test");
    const Json content = {{"version", 1}, {"env", {{name, value}}}, {"words", {"a", word}}};
    save_state(folder / "state", 1, content);
    EXPECT_FALSE(contains(read_file(folder / "state"), "Zq")) << value;
    EXPECT_EQ(load_state(folder / "state", 1), content);
    for (const std::string& shown :
         {hide_secrets(to_line(content)), Command{{"a", word}}.display()})
      EXPECT_FALSE(contains(shown, "Zq")) << shown;
  }
}

TEST(Secrets, AreSoughtInAnyTextWithoutHarm) {
  std::mt19937 random(6);
  const Strings pieces = {"://", "@", "=", "token", "header", " ", "-", ":", "?", "&", "/", "a"};
  for (int round = 0; round < 5000; ++round) {
    std::string word;
    for (std::size_t left = random() % 10; left > 0; --left)
      word += pieces[random() % pieces.size()];
    for (const Secret& secret : find_secrets({word, word})) {
      EXPECT_FALSE(secret.value.empty()) << word;
      EXPECT_THAT(fmt::format("{0}={0}", word), HasSubstr(secret.value));
    }
  }
}

}  // namespace
}  // namespace jaxstack
