#include "scaffold/new_project.h"

#include "test_support.h"

namespace jaxstack {

TEST(NewProject, ThePackageIsNamedAfterTheFolder) {
  EXPECT_EQ(package_name_for("My Fast-Kernels"), "my_fast_kernels");
  for (const char* bad : {"3d", "class", "jax", "a$b", "", "caf\xc3\xa9"}) {
    EXPECT_THAT(error_of([&] { package_name_for(bad); }), HasSubstr("cannot name")) << bad;
  }
}

}  // namespace jaxstack
