#pragma once

#include <utility>

#include "jaxkit/context.h"
#include "jaxkit/library.h"

namespace jaxkit {
inline namespace JAXKIT_BACKEND {
namespace internal {

template <typename T>
struct Parameter {};

template <typename... Ts>
using Binding = ffi::Binding<ffi::ExecutionStage::kExecute, Ts...>;

template <typename T, typename... Ts>
auto Add(Binding<Ts...>&& binding, Parameter<T> /*operand*/) {
  return std::move(binding).template Arg<T>();
}

template <typename T, typename... Ts>
auto Add(Binding<Ts...>&& binding, Parameter<ffi::Result<T>> /*result*/) {
  return std::move(binding).template Ret<T>();
}

template <typename... Ts>
auto Add(Binding<Ts...>&& binding, Parameter<ffi::Dictionary> /*attributes*/) {
  return std::move(binding).Attrs();
}

// A binding cannot be moved, so it is passed down until it is complete.
template <typename Function, typename... Ts>
auto BindAll(Binding<Ts...>&& binding, Function function) {
  return std::move(binding).To(function);
}

template <typename Function, typename... Ts, typename First, typename... Rest>
auto BindAll(Binding<Ts...>&& binding, Function function, First first, Rest... rest) {
  return BindAll(Add(std::move(binding), first), function, rest...);
}

template <typename... Parameters>
auto MakeHandler(void (*kernel)(Context&, Parameters...)) {
#if JAXKIT_GPU
  const auto call = [kernel](Stream stream, ffi::ScratchAllocator allocator, Parameters... values) {
    Context context(stream, allocator);
    return ToFfiError([&] { kernel(context, values...); });
  };
  return BindAll(ffi::Ffi::Bind().Ctx<ffi::PlatformStream<Stream>>().Ctx<ffi::ScratchAllocator>(),
                 call, Parameter<Parameters>()...);
#else
  const auto call = [kernel](Parameters... values) {
    Context context;
    return ToFfiError([&] { kernel(context, values...); });
  };
  return BindAll(ffi::Ffi::Bind(), call, Parameter<Parameters>()...);
#endif
}

class Registration {
 public:
  Registration(const char* name, XLA_FFI_Handler* function) noexcept
      : entry_{name, JAXKIT_PLATFORM, function, ThisLibrary().first} {
    ThisLibrary().first = &entry_;
  }

 private:
  JaxkitHandler entry_;
};

}  // namespace internal
}  // namespace JAXKIT_BACKEND
}  // namespace jaxkit

// Makes `void kernel(jaxkit::Context&, operands..., results...)` the FFI target `name` on the
// backend that this file is compiled for. A parameter of type ffi::Dictionary gets the attributes.
#define JAXKIT_HANDLER(name, kernel)                                                      \
  static XLA_FFI_Error* JaxkitCall##kernel(XLA_FFI_CallFrame* frame) {                    \
    static const auto* const handler = ::jaxkit::internal::MakeHandler(kernel).release(); \
    return handler->Call(frame);                                                          \
  }                                                                                       \
  static const ::jaxkit::internal::Registration jaxkit_registration_##kernel(name,        \
                                                                             JaxkitCall##kernel)
