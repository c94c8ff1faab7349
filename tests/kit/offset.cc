#include "jaxkit/handler.h"
#include "jaxkit/launch.h"

namespace {

namespace ffi = xla::ffi;

void Offset(jaxkit::Context& context, ffi::Buffer<ffi::S32> x, ffi::Dictionary attributes,
            ffi::ResultBuffer<ffi::S32> y) {
  const auto by = attributes.get<std::int32_t>("by");
  jaxkit::Require(by.has_value(), "`by` is missing");
  jaxkit::ForEach(context, jaxkit::ElementCount(jaxkit::ShapeOf(x)),
                  [&](std::int64_t i) { y->typed_data()[i] = x.typed_data()[i] + *by; });
}

JAXKIT_HANDLER("offset", Offset);

}  // namespace
