#pragma once

#include <functional>
#include <tuple>
#include <utility>

#include "jaxkit/library.h"
#include "jaxkit/parameters.h"

namespace jaxkit {
inline namespace JAXKIT_BACKEND {
namespace internal {

// A kernel, whatever its parameters.
struct Kernel {
  std::function<void(Call&)> run;
  std::vector<const char*> attribute_names;
};

struct Deferred {};

template <typename T>
inline constexpr bool kIsKernel = false;
template <typename... Parameters>
inline constexpr bool kIsKernel<void (*)(Context&, Parameters...)> = true;
template <typename... Parameters>
inline constexpr bool kIsKernel<void (*)(Context&, Parameters...) noexcept> = true;

template <typename... Parameters, typename... Names>
Kernel Bind(Deferred /*unused*/, void (*kernel)(Context&, Parameters...), Names... names) {
  constexpr bool kAllKnown =
      ((Parameter<std::decay_t<Parameters>>::kRole != Role::kUnknown) && ...);
  static_assert(
      kAllKnown,
      "a parameter of this kernel cannot be bound. Use Input<T>, Output<T>, an ffi buffer or "
      "result, a std::vector of those, a number, bool, std::string, an ffi::Span, or a "
      "std::optional of one. ffi::ThreadPool exists only on the CPU");
  constexpr std::size_t kAttributes =
      (std::size_t{Parameter<std::decay_t<Parameters>>::kRole == Role::kAttribute} + ... + 0);
  static_assert(!kAllKnown || kAttributes == sizeof...(Names),
                "name each attribute after the kernel, in order, as in "
                "JAXKIT_HANDLER(\"target\", Kernel, \"eps\")");
  const auto run = [kernel](Call& call) {
    if constexpr (kAllKnown) {
      // Braces, so that they are taken in order.
      std::tuple<std::decay_t<Parameters>...> values{
          Parameter<std::decay_t<Parameters>>::Take(call)...};
      call.RequireAllTaken();
      std::apply([&](auto&... each) { kernel(call.context, each...); }, values);
    }
  };
  return {run, {names...}};
}

template <typename Other, typename... Names>
auto Bind(Deferred /*unused*/, Other /*kernel*/, Names... /*names*/)
    -> std::enable_if_t<!kIsKernel<Other>, Kernel> {
  static_assert(kIsKernel<Other>, "a kernel is a function `void Kernel(jaxkit::Context&, ...)`");
  return {};
}

// `bind` does not compile for a template or an overloaded name, which lets us say so in words.
template <typename BindKernel>
Kernel BindOne(BindKernel bind) {
  static_assert(std::is_invocable_v<BindKernel, Deferred>,
                "this name is not one function. For a template, use JAXKIT_TYPED_HANDLER or name "
                "one instance, as in Kernel<float>");
  if constexpr (std::is_invocable_v<BindKernel, Deferred>) {
    return bind(Deferred());
  } else {
    return {};
  }
}

template <typename T, typename... Ts>
constexpr std::size_t IndexOf() {
  std::size_t index = 0;
  static_cast<void>(((!std::is_same_v<T, Ts> && ++index != 0) && ...));
  return index;
}

// Chooses by the element type of the first operand, or without any of the first result.
template <typename... Ts, typename Instance, typename... Names>
Kernel BindEach(Instance instance, Types<Ts...> /*types*/, Names... names) {
  const std::vector<Kernel> kernels = {Bind(Deferred(), instance(Ts{}), names...)...};
  const auto run = [kernels](Call& call) {
    Call first = call;
    const bool has_operand = !call.operands.empty();
    Dispatch<Ts...>(has_operand ? first.Operand<ffi::AnyBuffer>() : *first.Result<ffi::AnyBuffer>(),
                    has_operand ? "operand 0" : "result 0",
                    [&](auto zero) { kernels[IndexOf<decltype(zero), Ts...>()].run(call); });
  };
  return {run, {names...}};
}

// Every kernel has this one binding, and takes its parameters from there.
inline const ffi::Ffi* MakeHandler(const char* name, const Kernel& kernel) {
#if JAXKIT_GPU
  return ffi::Ffi::Bind()
      .Ctx<ffi::PlatformStream<Stream>>()
      .Ctx<ffi::ScratchAllocator>()
      .RemainingArgs()
      .RemainingRets()
      .Attrs<RawAttributes>()
      .To([name, kernel](Stream stream, ffi::ScratchAllocator allocator,
                         ffi::RemainingArgs operands, ffi::RemainingRets results,
                         RawAttributes attributes) {
        Context context(stream, allocator);
        Call call = {context, operands, results, attributes, kernel.attribute_names};
        return ToFfiError([&] { kernel.run(call); }, name);
      })
      .release();
#else
  return ffi::Ffi::Bind()
      .Ctx<ffi::ThreadPool>()
      .RemainingArgs()
      .RemainingRets()
      .Attrs<RawAttributes>()
      .To([name, kernel](ffi::ThreadPool pool, ffi::RemainingArgs operands,
                         ffi::RemainingRets results, RawAttributes attributes) {
        Context context(&pool);
        Call call = {context, operands, results, attributes, kernel.attribute_names};
        return ToFfiError([&] { kernel.run(call); }, name);
      })
      .release();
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

#define JAXKIT_REGISTER_AS(number, name, ...)                                              \
  static XLA_FFI_Error* JaxkitCall##number(XLA_FFI_CallFrame* frame) {                     \
    static const auto* const handler = ::jaxkit::internal::MakeHandler(name, __VA_ARGS__); \
    return handler->Call(frame);                                                           \
  }                                                                                        \
  static const ::jaxkit::internal::Registration jaxkit_registration_##number(name,         \
                                                                             JaxkitCall##number)
#define JAXKIT_REGISTER(number, ...) JAXKIT_REGISTER_AS(number, __VA_ARGS__)

// JAXKIT_HANDLER("target", Kernel, "attribute", ...) makes `void Kernel(jaxkit::Context&, ...)`
// that FFI target on the backend that this file is compiled for.
#define JAXKIT_HANDLER(name, ...)                                                                \
  JAXKIT_REGISTER(__COUNTER__, name,                                                             \
                  ::jaxkit::internal::BindOne([](auto tag) -> decltype(Bind(tag, __VA_ARGS__)) { \
                    return Bind(tag, __VA_ARGS__);                                               \
                  }))

// JAXKIT_TYPED_HANDLER("target", Kernel, jaxkit::Types<float, ...>(), "attribute", ...) does so for
// `template <typename T> void Kernel`, where T is the element type of the first operand.
#define JAXKIT_TYPED_HANDLER(name, kernel, ...)                                                   \
  JAXKIT_REGISTER(__COUNTER__, name,                                                              \
                  ::jaxkit::internal::BindEach([](auto zero) { return &kernel<decltype(zero)>; }, \
                                               __VA_ARGS__))
