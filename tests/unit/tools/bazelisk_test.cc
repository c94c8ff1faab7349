#include "tools/bazelisk.h"

#include "test_support.h"

namespace jaxstack {

TEST(Bazelisk, TheVersionIsChosenInItsOrder) {
  const TempFolder top;
  const auto wanted = [&](const Variables& variables) {
    return wanted_bazel_version(Inherited(variables), top / "w/inner");
  };
  EXPECT_EQ(wanted({{"USE_BAZEL_FALLBACK_VERSION", "silent:6.5.0"}}), "6.5.0");
  EXPECT_EQ(wanted({{"USE_BAZEL_FALLBACK_VERSION", "error:6.5.0"}}), "");
  write_file(top / "w/.bazelversion", "7.7.1\r\n# why\n");
  EXPECT_EQ(wanted({{"USE_BAZEL_FALLBACK_VERSION", "silent:6.5.0"}}), "7.7.1");
  write_file(top / "w/.bazeliskrc", "# USE_BAZEL_VERSION=1\nUSE_BAZEL_VERSION = me/8.7.0\n");
  EXPECT_EQ(wanted({}), "8.7.0");
  EXPECT_EQ(wanted({{"USE_BAZEL_VERSION", "9.0.0rc1"}}), "9.0.0rc1");
  EXPECT_EQ(wanted({{"USE_BAZEL_VERSION", "latest"}}), "");
  EXPECT_EQ(wanted({{"USE_BAZEL_VERSION", std::string(39, 'a').insert(0, "7")}}), "");
}

TEST(Bazelisk, TheUrlFollowsItsSettings) {
  const TempFolder top;
  const auto url = [&](const Variables& variables) {
    return bazel_download_url(Inherited(variables), top / "w", {"8.7.0", "me", ""}, "arm64");
  };
  EXPECT_EQ(url({}), "https://github.com/me/bazel/releases/download/8.7.0/bazel-8.7.0-linux-arm64");
  EXPECT_EQ(url({{"BAZELISK_FORMAT_URL", "m/%v%e/%o-%m%%%h"}, {"BAZELISK_VERIFY_SHA256", "Ab"}}),
            "m/8.7.0/linux-arm64%Ab");
  EXPECT_THROW(url({{"BAZELISK_FORMAT_URL", "m/%x"}}), Error);
  EXPECT_THROW(url({{"BAZELISK_FORMAT_URL", "m/%"}}), Error);
  EXPECT_THROW(url({{"BAZELISK_FORMAT_URL", "m"}, {"BAZELISK_BASE_URL", "n"}}), Error);
}

}  // namespace jaxstack
