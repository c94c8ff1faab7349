#include "prebuilt/ready_protoc.h"

#include "test_support.h"

namespace jaxstack {
namespace {

class ScopedVariable {
 public:
  ScopedVariable(std::string name, const std::string& value)
      : name_(std::move(name)), before_(environment_variable(name_)) {
    setenv(name_.c_str(), value.c_str(), 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() {
    before_.empty() ? unsetenv(name_.c_str()) : setenv(name_.c_str(), before_.c_str(), 1);
  }

 private:
  std::string name_;
  std::string before_;
};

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
  const ScopedVariable path("PATH", (top / "old").string() + ":" + (top / "new").string());
  const ScopedVariable cache("XDG_CACHE_HOME", top / "cache");
  BuildSpec spec;
  spec.bazel.workspace = top / "workspace";
  EXPECT_EQ(ready_protoc_option(Runner(), spec, "6.31.1"),
            "--proto_compiler=//.jaxstack-aspect/protoc-6.31.1:protoc");
  EXPECT_EQ(fs::read_symlink(top / "workspace/.jaxstack-aspect/protoc-6.31.1/protoc"),
            top / "new/protoc");
  EXPECT_TRUE(ready_protoc_option(Runner(), spec, "3.21.9"));
  EXPECT_FALSE(ready_protoc_option(Runner(), spec, "6.32.1"));
}

}  // namespace
}  // namespace jaxstack
