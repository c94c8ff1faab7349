#include "jaxkit/handler.h"
#include "jaxkit/launch.h"
#include "kernels/scale.h"

namespace myproject {
namespace {

namespace ffi = xla::ffi;

void Scale(jaxkit::Context& context, ffi::Buffer<ffi::F32> x, ffi::ResultBuffer<ffi::F32> y) {
  jaxkit::RequireShape(*y, jaxkit::ShapeOf(x), "the result");
  const float* in = x.typed_data();
  float* out = y->typed_data();
  const auto count = static_cast<std::int64_t>(x.element_count());
  // Memory keeps up only if each thread has several loads under way.
  constexpr int kLoads = 4;
  const std::int64_t stride = (count + kLoads - 1) / kLoads;
  jaxkit::ForEach(context, stride, [=] JAXKIT_DEVICE(std::int64_t first) {
    float values[kLoads];
    for (int k = 0; k < kLoads; ++k)
      values[k] = first + k * stride < count ? in[first + k * stride] : 0;
    for (int k = 0; k < kLoads; ++k) {
      if (first + k * stride < count) out[first + k * stride] = values[k] * kFactor;
    }
  });
}

JAXKIT_HANDLER("myproject_scale", Scale);

}  // namespace
}  // namespace myproject
