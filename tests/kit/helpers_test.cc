#include <gtest/gtest.h>

#include "jaxkit/context.h"
#include "jaxkit/dispatch.h"

enum class FakeStatus { ok, broken };

template <>
struct jaxkit::StatusTraits<FakeStatus> {
  static constexpr FakeStatus kSuccess = FakeStatus::ok;
  static std::string Describe(FakeStatus /*status*/) { return "it broke"; }
};

namespace {

using jaxkit::Narrow;
using jaxkit::ToFfiError;
namespace ffi = xla::ffi;

TEST(Errors, NameTheCallAndItsPlace) {
  EXPECT_TRUE(ToFfiError([] { JAXKIT_CHECK(FakeStatus::ok); }).success());
  const int line = __LINE__ + 1;
  const ffi::Error error = ToFfiError([] { JAXKIT_CHECK(FakeStatus::broken); });
  EXPECT_EQ(error.message(),
            jaxkit::Concat(__FILE__, ":", line, ": FakeStatus::broken failed: it broke"));
  EXPECT_EQ(ToFfiError([] { throw std::bad_alloc(); }).errc(), ffi::ErrorCode::kResourceExhausted);
  EXPECT_TRUE(ToFfiError([] { throw 1; }).failure());
}

TEST(Shapes, NarrowingAndCountingRefuseOverflow) {
  EXPECT_EQ(Narrow<int>(std::int64_t{-5}, "n"), -5);
  EXPECT_THROW(Narrow<int>(std::int64_t{1} << 31, "n"), jaxkit::Error);
  EXPECT_THROW(Narrow<std::uint64_t>(-1, "n"), jaxkit::Error);
  EXPECT_THROW(Narrow<std::int64_t>(~std::uint64_t{0}, "n"), jaxkit::Error);
  const std::int64_t huge = std::int64_t{1} << 40;
  EXPECT_THROW(jaxkit::ElementCount({huge, huge}), jaxkit::Error);
  EXPECT_EQ(jaxkit::ElementCount({huge, huge, 0}), 0);
  EXPECT_THROW(jaxkit::Context().Scratch<double>(std::int64_t{1} << 62), jaxkit::Error);
}

TEST(Shapes, ABufferSplitsIntoBatchAndMatrixAndDispatches) {
  std::int64_t dimensions[] = {2, 3, 4, 5};
  const XLA_FFI_Buffer raw = {
      XLA_FFI_Buffer_STRUCT_SIZE, nullptr, XLA_FFI_DataType_F64, nullptr, 4, dimensions};
  const ffi::AnyBuffer buffer(&raw);
  const jaxkit::Matrices matrices = jaxkit::AsMatrices(buffer, "a");
  EXPECT_EQ(matrices.batch.count, 6);
  EXPECT_EQ(matrices.batch.Of({matrices.columns}), jaxkit::Shape({2, 3, 5}));
  std::size_t size = 0;
  jaxkit::Dispatch<float, double>(buffer, "a", [&](auto zero) { size += sizeof zero; });
  EXPECT_EQ(size, sizeof(double));
  EXPECT_EQ(ToFfiError([&] { jaxkit::Data<float>(buffer, "a"); }).message(),
            "a must be float32, but is F64");
}

}  // namespace
