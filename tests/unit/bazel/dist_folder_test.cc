#include "bazel/dist_folder.h"

#include "test_support.h"

namespace jaxstack {
namespace {

TEST(DistFolder, AWheelGivesWayOnlyToOneForItsPythonAndPlatform) {
  const TempFolder root;
  write_file(root / "stack.toml",
             "version = 1\nname = \"d\"\n[wheels.w]\ndistribution = \"d\"\ntarget = \"//:w\"\n");
  const Workspace workspace = Workspace::find(root.path());
  const DistFolder dist(workspace, "release");
  const auto add = [&](const std::string& name, const std::string& content) {
    PackedWheel packed;
    write_file(packed.file = root / name, content);
    packed.artifacts.digests = {{"input", content}};
    packed.artifacts.provenance.settled = true;
    dist.add("w", packed);
    return packed.artifacts;
  };
  const auto names = [&] {
    Strings all;
    for (const fs::path& file : list_directory(dist.path())) {
      if (file.extension() == ".whl") all.push_back(file.filename());
    }
    return all;
  };
  const Artifacts first = add("d-1-cp311-cp311-linux_x86_64.whl", "a");
  const Artifacts replaced = add("d-1-cp312-cp312-linux_x86_64.whl", "b");
  add("d-1-cp312-cp312-linux_aarch64.whl", "c");
  add("d_cuda-1-cp312-cp312-linux_x86_64.whl", "d");
  add("d-2-cp312-cp312-linux_x86_64.whl", "e");
  add("d-2-cp312-cp312-linux_x86_64.whl", "f");
  EXPECT_THAT(
      names(),
      ElementsAre("d-1-cp311-cp311-linux_x86_64.whl", "d-1-cp312-cp312-linux_aarch64.whl",
                  "d-2-cp312-cp312-linux_x86_64.whl", "d_cuda-1-cp312-cp312-linux_x86_64.whl"));
  EXPECT_EQ(dist.find("w", &first), dist.path() / "d-1-cp311-cp311-linux_x86_64.whl");
  EXPECT_EQ(dist.find("w", &replaced), std::nullopt);
  EXPECT_FALSE(fs::exists(workspace.state() / "rescued"));

  write_file(dist.path() / "d-1-cp312-cp312-linux_aarch64.whl", "the user's");
  dist.remove("w");
  EXPECT_THAT(names(), ElementsAre("d-1-cp312-cp312-linux_aarch64.whl"));
}

}  // namespace
}  // namespace jaxstack
