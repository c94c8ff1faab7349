#include "dist/wheelhouse.h"

#include "test_support.h"
#include "util/hash.h"

namespace jaxstack {

TEST(Manifest, KeepsItsStoredKeysAndVouchesForTheWheels) {
  const TempFolder folder;
  Json stored = Json::parse(R"({
    "version": 1, "stack": "demo", "backend": "rocm", "built_at": "2026-01-02T03:04:05Z",
    "builder": {"image": "b", "id": "1"}, "rocm_version": "7.2.0", "python_versions": ["3.12"],
    "excluded_libraries": [],
    "sources": [{"name": "xla", "pinned": true, "commit": "abc", "branch": "", "uncommitted": [],
                 "patches": {"a.patch": "applied"}}],
    "wheels": [{"file": "a.whl", "size": 5, "distribution": "a", "version": "1",
                "platform": "any", "gpu_targets": ["gfx942"], "compared": null}]})");
  stored["wheels"][0]["sha256"] = sha256("wheel");
  write_file(folder / "a.whl", "wheel");
  EXPECT_FALSE(checked_manifest(folder.path()));
  write_file(folder / "manifest.json", to_text(stored));
  Manifest manifest = checked_manifest(folder.path()).value();
  EXPECT_EQ(manifest.stored(), stored);
  manifest.wheels[0].compared = {"0", false, {"a.so"}, {"builder"}};
  EXPECT_EQ(manifest.stored()["wheels"][0]["compared"], Json::parse(R"({"sha256": "0",
    "identical": false, "differing_files": ["a.so"], "differing_inputs": ["builder"]})"));
  write_file(folder / "a.whl", "other");
  EXPECT_THAT(error_of([&] { checked_manifest(folder.path()); }), HasSubstr("says: a.whl"));
}

}  // namespace jaxstack
