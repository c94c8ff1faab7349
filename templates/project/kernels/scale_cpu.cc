#include "kernels/handlers.h"
#include "kernels/scale.h"
#include "mathlib/multiply.h"
#include "xla/ffi/api/ffi.h"

namespace myproject {
namespace {

namespace ffi = xla::ffi;

ffi::Error ScaleOnCpu(ffi::Buffer<ffi::F32> x, ffi::ResultBuffer<ffi::F32> y) {
  if (x.element_count() != y->element_count()) {
    return ffi::Error::InvalidArgument("scale: the result must have the operand's size");
  }
  mathlib::Multiply(x.typed_data(), kFactor, x.element_count(), y->typed_data());
  return ffi::Error::Success();
}

}  // namespace
}  // namespace myproject

XLA_FFI_DEFINE_HANDLER_SYMBOL(Scale, myproject::ScaleOnCpu,
                              xla::ffi::Ffi::Bind()
                                  .Arg<xla::ffi::Buffer<xla::ffi::F32>>()
                                  .Ret<xla::ffi::Buffer<xla::ffi::F32>>());
