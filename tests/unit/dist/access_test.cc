#include <unistd.h>

#include "dist/container.h"
#include "test_support.h"

namespace jaxstack {
namespace {

TEST(GpuOptions, FollowTheDevicesAndTheEngine) {
  const TempFolder root;
  EXPECT_THAT(gpu_options(false, false, root.path()), IsEmpty());
  write_file(root / "dev/kfd", "");
  write_file(root / "dev/dri/renderD128", "");
  const gid_t group = getuid() == 0 ? 109 : getgid();
  ASSERT_EQ(chown((root / "dev/kfd").c_str(), getuid(), group), 0);
  EXPECT_THAT(
      gpu_options(false, false, root.path()),
      ElementsAre("--device=/dev/kfd", "--device=/dev/dri", fmt::format("--group-add={}", group)));
  EXPECT_EQ(gpu_options(true, true, root.path()).back(), "--group-add=keep-groups");
  write_file(root / "dev/nvidiactl", "");
  EXPECT_EQ(gpu_options(false, false, root.path()).back(), "--gpus=all");
  EXPECT_EQ(gpu_options(true, false, root.path()).back(), "--device=nvidia.com/gpu=all");
}

}  // namespace
}  // namespace jaxstack
