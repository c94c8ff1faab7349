// What version 1 of each format looks like on disk. Add a case for a new version; never edit one.

#include "bazel/dist_folder.h"
#include "install/receipt.h"
#include "install/saved_builds.h"
#include "test_support.h"
#include "util/hash.h"

namespace jaxstack {

TEST(StoredFormats, Version1OpensWhole) {
  const TempFolder root;
  write_file(root / "jaxstack.toml",
             "version = 1\nprofile = \"debug\"\n[sources.lib]\npath = \"lib\"\n");
  write_file(root / ".jaxstack/detected.toml", "version = 1\n[rocm]\ntargets = [\"gfx942\"]\n");
  write_file(root / "stack.toml", R"(version = 1
name = "demo"
[sources.lib]
repository = "lib"
[wheels.w]
distribution = "demo"
target = "//:w"
payload = ["*.so"])");
  const Json receipt = Json::parse(R"({
    "version": 1, "distribution": "demo", "distribution_version": "0.1",
    "installed_at": "2026-01-01T00:00:00Z", "pending": ["demo/a.so"], "inputs": {"bin/a.so": "aa"},
    "files": {"demo/a.so": {"sha256": "bb", "signature": "1:2:3.4:5"}},
    "payload": [{"input": "bin/a.so", "path": "demo/a.so",
                 "linked": {"tag": 15, "value": "/a"}, "packaged": {"tag": 29, "value": "$ORIGIN"}}],
    "origin": {
      "variant": {"profile": "debug", "profile_from_flag": true,
                  "debug_paths": ["xla"], "debug_paths_from_flag": true},
      "configuration": {"bazel.options": "-s"}, "patches": {"lib": {"1.patch": "applied"}},
      "settled": false, "command": "bazel build", "bazel_workspace": "/w", "execution_root": "/e",
      "sources": [{"name": "demo", "path": "/w", "commit": "cc", "branch": "main",
                   "changes": {"a.cc": {"committed": "100644 dd", "present": "100644 ee"}}}]}})");
  Json packed = Json::parse(R"({"version": 1, "file_name": "demo.whl", "sha256": "ff",
    "configuration": {"bazel.options": "-s"}, "inputs": {"bin/a.so": "aa"}})");
  packed["sha256"] = sha256("packed");
  write_file(root / ".jaxstack/receipts/w.json", receipt.dump());
  write_file(root / ".jaxstack/packed/w.json", packed.dump());

  const Workspace workspace = Workspace::find(root.path());
  EXPECT_EQ(workspace.settings.profile, "debug");
  EXPECT_EQ(workspace.settings.sources.at("lib").path, root / "lib");
  EXPECT_THAT(value_of<Strings>(workspace.settings.values, "rocm.targets"), ElementsAre("gfx942"));
  // Later releases may add keys, but must lose none.
  const Json again = Json(Receipts(workspace).load("w").value_or(Receipt())).flatten();
  const Json before = receipt.flatten();
  for (const auto& [key, value] : before.items())
    EXPECT_EQ(again.value(key, Json(1)), value) << key;

  write_file(root / "dist/demo.whl", "packed");
  Artifacts artifacts;
  artifacts.provenance.configuration = packed["configuration"].get<Configuration>();
  artifacts.digests = {{"bin/a.so", "aa"}};
  EXPECT_EQ(DistFolder(workspace, "release").find("w", &artifacts), root / "dist/demo.whl");
}

TEST(StoredFormats, Version1OfASavedBuildOpens) {
  const TempFolder root;
  write_file(
      root / "stack.toml",
      "version = 1\nname = \"demo\"\n[wheels.w]\ndistribution = \"demo\"\ntarget = \"//:w\"\n");
  for (const char* entry : {"named/before.json", "unnamed/000000001.json"}) {
    write_file(root / ".jaxstack/saved" / entry, R"({
      "version": 1, "saved_at": "2026-01-01T00:00:00Z", "python": "3.11",
      "wheels": {"w": {"receipt": {"distribution": "demo"},
                       "files": {"demo/a.so": {"sha256": "bb", "size": 7, "mode": 493}}}}})");
  }
  const Workspace workspace = Workspace::find(root.path());
  const BuildStore store(workspace);
  ASSERT_THAT(store.names(), ElementsAre("before", "previous"));
  const SavedBuild build = store.load("before");
  const SavedFile& file = build.wheels.at("w").files.at("demo/a.so");
  EXPECT_EQ(
      std::tuple(build.python, build.wheels.at("w").receipt.distribution, file.size, file.mode),
      std::tuple("3.11", "demo", 7U, 0755U));
  EXPECT_EQ(store.objects().path(file), root / ".jaxstack/saved/objects/bb");
}

TEST(StoredFormats, Versions2And3OfAReceiptOpenAloneAndInASavedBuild) {
  const TempFolder root;
  write_file(
      root / "stack.toml",
      "version = 1\nname = \"demo\"\n[wheels.w]\ndistribution = \"demo\"\ntarget = \"//:w\"\n");
  const Workspace workspace = Workspace::find(root.path());
  const Json built = Json::parse(R"({
    "version": 2, "distribution": "demo", "distribution_version": "0.1", "names_repositories": true,
    "packed_settled": false, "inputs": {"external/lib/a.so": "aa"}, "incoming": {"demo/a.so": "cc"},
    "files": {"demo/a.so": {"sha256": "bb", "signature": "1:2:3.4:5"}},
    "origin": {"hot": {"demo/a.so": {"is_grafted": true, "files": ["a.cc"], "is_optimized": true}}}})");
  Json published = built;
  published["version"] = 3;
  published["origin"]["published_base"] = {{"demo", "dd"}};
  for (const Json& receipt : {built, published}) {
    write_file(root / ".venv/.jaxstack-receipts" / folder_name_for(workspace) / "w.json",
               receipt.dump());
    const Json saved = {{"version", receipt["version"]},
                        {"wheels", {{"w", {{"receipt", receipt}}}}}};
    write_file(root / ".jaxstack/saved/named/one.json", saved.dump());
    const Receipt opened = Receipts(workspace).load("w").value_or(Receipt());
    EXPECT_EQ(BuildStore(workspace).load("one").wheels.at("w").receipt, opened);
    EXPECT_EQ(opened.provenance.is_published(), receipt == published);
    const Json again = Json(opened).flatten();
    Json before = receipt.flatten();
    before.erase("/names_repositories");  // It only marks the version.
    for (const auto& [key, value] : before.items())
      EXPECT_EQ(again.value(key, receipt["version"]), value) << key;
  }
}

}  // namespace jaxstack
