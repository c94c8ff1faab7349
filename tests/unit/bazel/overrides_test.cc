#include "bazel/overrides.h"

#include <regex>

#include "bazel/repositories.h"
#include "test_support.h"

namespace jaxstack {

TEST(Repositories, KnowsEachBazelsCanonicalNames) {
  const std::regex regex(canonical_names_regex("xla"));
  for (const char* name :
       {"xla", "xla~", "xla+", "xla~override", "_main~_repo_rules~xla", "+r+xla"}) {
    EXPECT_TRUE(names_repository(name, "xla")) << name;
    EXPECT_TRUE(std::regex_match(name, regex)) << name;
  }
  for (const char* name : {"xla_ffi", "openxla+", "xla++rocm_configure_ext+local_config_rocm"}) {
    EXPECT_FALSE(names_repository(name, "xla")) << name;
    EXPECT_FALSE(std::regex_match(name, regex)) << name;
  }
}

TEST(Overrides, FollowTheDependencySystem) {
  const Override xla = {"xla", "xla", "openxla", "/x"};
  EXPECT_THAT(override_options(xla, {.modules = true}),
              ElementsAre("--override_module=openxla=/x"));
  EXPECT_THAT(override_options({"xla", "xla", "", "/x"}, {.workspace = true}),
              ElementsAre("--override_repository=xla=/x"));
}

TEST(Overrides, AreProvedByWhatTheBuildUsed) {
  const TempFolder top;
  const fs::path root = top / "execroot/_main";
  for (const fs::path& folder : {root / "external", top / "mine", top / "pinned"})
    fs::create_directories(folder);
  const std::vector<Override> xla = {{"xla", "xla", "xla", top / "mine"}};
  const auto verdict = [&](bool all_used) {
    return error_of([&] { prove_overrides(xla, root, all_used); });
  };
  EXPECT_EQ(verdict(false), "no error");
  EXPECT_THAT(verdict(true), HasSubstr("no repository named `xla`"));
  fs::create_directory_symlink(top / "pinned", root / "external/xla+");
  EXPECT_THAT(verdict(false), HasSubstr("it takes `xla` from " + (top / "pinned").string()));
  fs::remove(root / "external/xla+");
  fs::create_directory_symlink(top / "mine", root / "external/xla+");
  EXPECT_EQ(verdict(true), "no error");
}

TEST(Overrides, AreIdleOnlyIfBazelHasNotReadThem) {
  const TempFolder top;
  for (const char* folder : {"execroot/_main", "external", "mine"})
    fs::create_directories(top / folder);
  fs::create_directory_symlink(top / "mine", top / "external/zlib+");
  const auto idle = [&](const std::string& name) {
    const auto unused = prove_typed_overrides({{"override_module", name, top / "mine"}}, {},
                                              top / "execroot/_main");
    return unread_overrides(unused, top.path()).size();
  };
  EXPECT_EQ(idle("zlib"), 0);
  EXPECT_EQ(idle("zlip"), 1);
}

}  // namespace jaxstack
