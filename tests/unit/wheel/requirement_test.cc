#include "wheel/requirement.h"

#include "test_support.h"
#include "util/json.h"
#include "wheel/version.h"

namespace jaxstack {
namespace {

std::string pick(std::mt19937& random, const Strings& choices) {
  return choices[random() % choices.size()];
}

std::string random_version(std::mt19937& random) {
  return pick(random, {"1", "1.0", "1.0.1", "1.1", "2", "1!1"}) +
         pick(random, {"", "", "a1", "RC1"}) + pick(random, {"", "", ".post1", "-2"}) +
         pick(random, {"", "", ".dev0", "dev3"});
}

// What the `packaging` library makes of each case.
Json ask_packaging(const std::string& expression, const Json& cases) {
  const TempFolder folder;
  write_file(folder / "cases", cases.dump());
  return Json::parse(output_of({"python", "-c",
                                "import json, sys; from packaging.markers import Marker; from "
                                "packaging.specifiers import SpecifierSet\n"
                                "print(json.dumps([" +
                                    expression + " for a, b in json.load(open(sys.argv[1]))]))",
                                folder / "cases"}));
}

TEST(Version, ASuffixHasTheNormalForm) {
  EXPECT_EQ(Version::parse("1.2").value().suffix(), "");
  EXPECT_EQ(Version::parse("1.2-Preview01-2_DEV+ROCm-7").value().suffix(), "rc1.post2.dev0+rocm.7");
}

TEST(Version, SpecifiersAgreeWithPackaging) {
  std::mt19937 random(1);
  Json cases = Json::array();
  for (int i = 0; i < 3000; ++i) {
    const std::string clause =
        i % 4 == 0 ? pick(random, {"==1.*", "!=1.0.*", "~=1.0", "~=1.0.0", "==1.0+rocm.7"})
                   : pick(random, {"==", "!=", "<", "<=", ">", ">= "}) + random_version(random);
    cases.push_back(
        Json::array({clause, random_version(random) + pick(random, {"", "", "+rocm-7"})}));
  }
  const Json expected = ask_packaging("SpecifierSet(a).contains(b, prereleases=True)", cases);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    EXPECT_EQ(Version::parse(cases[i][1]).value().satisfies(cases[i][0]), expected[i]) << cases[i];
  }
}

TEST(Version, RangesThatLeaveSomethingAreToldFromThoseThatDoNot) {
  for (const char* open : {">1,<1.0.1", ">=1,!=1.*", "<2,<1", "==1.2.*,>1.2.5", "~=1.4,!=1.4"}) {
    EXPECT_TRUE(can_be_satisfied(open)) << open;
  }
  for (const char* closed : {">=2,<2", "==1,==2", "~=1.4,>=2", "==1.*,!=1.*"}) {
    EXPECT_FALSE(can_be_satisfied(closed)) << closed;
  }
}

TEST(Requirement, MarkersAgreeWithPackaging) {
  std::mt19937 random(2);
  const Strings tests = {"python_version<'3.12'",
                         "python_version >= \"3.9\"",
                         "sys_platform != 'linux'",
                         "'86' in platform_machine",
                         "platform_machine not in 'x86_64 or )'",
                         "extra == 'With_Cuda'",
                         "'other' == extra",
                         "python_full_version < '3.12.4'",
                         "os_name=='posix'"};
  Json cases = Json::array();
  for (int i = 0; i < 300; ++i) {
    std::string marker = pick(random, tests);
    for (std::size_t more = random() % 5; more > 0; --more) {
      marker = fmt::format("{} {} {}", pick(random, tests), pick(random, {"and", "or"}),
                           pick(random, {marker, fmt::format("({})", marker)}));
    }
    cases.push_back(Json::array({marker, "3.12"}));
  }
  const Json expected = ask_packaging(
      "Marker(a).evaluate({'python_version': b, 'platform_machine': 'x86_64', "
      "'python_full_version': '3.12.7', 'extra': 'with-cuda'})",
      cases);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Requirement requirement = Requirement::parse("a>=1 ; " + cases[i][0].get<std::string>());
    EXPECT_EQ(requirement.applies_to({"3.12", "x86_64", "3.12.7", "with-cuda"}), expected[i])
        << cases[i];
  }
}

}  // namespace
}  // namespace jaxstack
