#include "config/setting_values.h"
#include "prebuilt/entries.h"
#include "sources/stack_clone.h"
#include "test_support.h"

namespace jaxstack {
namespace {

Strings typed_wheels(const std::string& text) {
  const Setting setting = parse_setting("prebuilt.wheels", text, {}, "/base");
  EXPECT_EQ(parse_setting("prebuilt.wheels", setting.as_typed("prebuilt.wheels"), {}, "/").value,
            setting.value);
  return std::get<Strings>(setting.value);
}

TEST(WheelsSetting, ARequirementKeepsItsCommasAndAPathItsSpaces) {
  EXPECT_THAT(typed_wheels("jax==0.9.1,jaxlib >= 0.9, <0.10, p[a,b]; os_name == \"posix\""),
              ElementsAre("jax==0.9.1", "jaxlib >= 0.9, <0.10", "p[a,b]; os_name == \"posix\""));
  EXPECT_THAT(typed_wheels("jax==0.9.1 a.whl,my wheels/b.whl,file:///c.whl"),
              ElementsAre("jax==0.9.1", "/base/a.whl", "/base/my wheels/b.whl", "file:///c.whl"));
  EXPECT_THAT(typed_wheels(" "), IsEmpty());
}

TEST(WheelsSetting, AFileBelowTheSettingsIsStoredRelative) {
  const TempFolder root;
  const Setting setting = parse_setting("prebuilt.wheels", "dist/a.whl", {}, root.path());
  store_settings(root / "jaxstack.toml", {{"prebuilt.wheels", setting}});
  EXPECT_THAT(read_file(root / "jaxstack.toml"), HasSubstr("[\"dist/a.whl\"]"));
  EXPECT_EQ(read_settings_file(root / "jaxstack.toml").at("prebuilt.wheels").value, setting.value);
}

TEST(WheelsSetting, AVersionNamesEachBackendsRelease) {
  const TempFolder root;
  const auto wheels = [&](const std::string& typed,
                          const std::map<std::string, std::string>& given) {
    SettingValues flags;
    for (const auto& [key, text] : given) flags[key] = parse_setting(key, text, {}, root.path());
    return release_requirements(planned_workspace(root.path(), "jax", flags),
                                release_version(typed));
  };
  EXPECT_THAT(wheels(" V0.11.1.DEV20260801", {}), ElementsAre("jaxlib==0.11.1.dev20260801"));
  EXPECT_THAT(wheels("0.11.0.post1", {{"backend", "rocm"}}),
              ElementsAre("jaxlib==0.11.0", "jax-rocm7-plugin==0.11.0.post1",
                          "jax-rocm7-pjrt==0.11.0.post1"));
  EXPECT_EQ(wheels("0.12.2", {{"backend", "rocm"}, {"rocm.version", "10.1"}}).back(),
            "jax-rocm10-pjrt==0.12.2");
  EXPECT_EQ(wheels("jax-v0.11.0", {{"backend", "cuda"}, {"cuda.version", "13"}}).at(1),
            "jax-cuda13-plugin[with-cuda]==0.11.0");
}

}  // namespace
}  // namespace jaxstack
