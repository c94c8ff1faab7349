#include "jaxkit/handler.h"
#include "kernels/scale.h"
#include "mathlib/multiply.h"

namespace myproject {
namespace {

namespace ffi = xla::ffi;

void Scale(jaxkit::Context& /*context*/, ffi::Buffer<ffi::F32> x, ffi::ResultBuffer<ffi::F32> y) {
  jaxkit::RequireShape(*y, jaxkit::ShapeOf(x), "the result");
  mathlib::Multiply(x.typed_data(), kFactor, x.element_count(), y->typed_data());
}

JAXKIT_HANDLER("myproject_scale", Scale);

}  // namespace
}  // namespace myproject
