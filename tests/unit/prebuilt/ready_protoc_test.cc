#include "prebuilt/ready_protoc.h"

#include "test_support.h"

namespace jaxstack {
namespace {

TEST(ReadyProtoc, HasTheVersionOfTheProtobufThatBazelFetched) {
  const TempFolder base;
  EXPECT_EQ(pinned_protoc_version(base.path()), "");
  write_file(base / "external/protobuf+/src/google/protobuf/stubs/common.h",
             "// GOOGLE_PROTOBUF_VERSION 1\n#define GOOGLE_PROTOBUF_VERSION 6031001\n");
  EXPECT_EQ(pinned_protoc_version(base.path()), "6.31.1");
}

TEST(ReadyProtoc, IsTakenFromPathOnlyAtThatVersion) {
  const TempFolder top;
  write_file(top / "old/protoc", "#!/bin/sh\necho libprotoc 3.21.9\n", 0755);
  write_file(top / "new/protoc", "#!/bin/sh\necho libprotoc 31.1\n", 0755);
  const Runner runner(Console(), std::make_shared<RealEffects>(),
                      Inherited({{"PATH", (top / "old").string() + ":" + (top / "new").string()}}));
  BuildSpec spec;
  spec.bazel.workspace = top / "workspace";
  EXPECT_EQ(ready_protoc_option(runner, spec, "6.31.1"),
            "--proto_compiler=//.jaxstack-aspect/protoc-6.31.1:protoc");
  EXPECT_EQ(fs::read_symlink(top / "workspace/.jaxstack-aspect/protoc-6.31.1/protoc"),
            top / "new/protoc");
  EXPECT_TRUE(ready_protoc_option(runner, spec, "3.21.9"));
  EXPECT_FALSE(ready_protoc_option(runner, spec, "6.0.99"));
}

}  // namespace
}  // namespace jaxstack
