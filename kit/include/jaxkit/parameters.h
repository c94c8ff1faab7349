#pragma once

// Gives each parameter of a kernel its part of a call.

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "jaxkit/buffer.h"
#include "jaxkit/context.h"

namespace jaxkit {
// A call's attributes as XLA holds them, since not every release's ffi::Dictionary lists its names.
struct RawAttributes {
  const XLA_FFI_Attrs* all;
};
}  // namespace jaxkit

template <>
struct xla::ffi::AttrDecoding<jaxkit::RawAttributes> {
  using Type = jaxkit::RawAttributes;
  static std::optional<Type> Decode(XLA_FFI_AttrType /*type*/, void* attributes,
                                    DiagnosticEngine& /*diagnostic*/) {
    return Type{static_cast<const XLA_FFI_Attrs*>(attributes)};
  }
};

namespace jaxkit {
inline namespace JAXKIT_BACKEND {
namespace internal {

// One call of a handler, and how much of it the parameters so far have taken.
struct Call {
  Context& context;
  ffi::RemainingArgs operands;
  ffi::RemainingRets results;
  RawAttributes given;
  const std::vector<const char*>& attribute_names;
  ffi::Dictionary attributes = ffi::Dictionary(given.all);
  std::size_t next_operand = 0;
  std::size_t next_result = 0;
  std::size_t next_name = 0;
  std::size_t attributes_taken = 0;

  template <typename T>
  T Operand() {
    Require(next_operand < operands.size(), "it needs more than ", operands.size(), " operands");
    auto value = operands.get<T>(next_operand++);
    if (!value.has_value())
      Require(false, "operand ", next_operand - 1, ": ", value.error().message());
    return *value;
  }

  template <typename T>
  ffi::Result<T> Result() {
    Require(next_result < results.size(), "it needs more than ", results.size(), " results");
    auto value = results.get<T>(next_result++);
    if (!value.has_value())
      Require(false, "result ", next_result - 1, ": ", value.error().message());
    return *value;
  }

  void RequireAllTaken() const {
    Require(next_operand == operands.size(), "it takes ", next_operand, " operands, not ",
            operands.size());
    Require(next_result == results.size(), "it gives ", next_result, " results, not ",
            results.size());
    if (attributes_taken >= attributes.size()) return;
    std::string names;
    for (const char* name : attribute_names) names += Concat(" `", name, "`");
    for (std::int64_t i = 0; i < given.all->size; ++i) {
      const std::string name(given.all->names[i]->ptr, given.all->names[i]->len);
      Require(names.find('`' + name + '`') != std::string::npos, "it got the unknown attribute `",
              name, "`; it takes", names.empty() ? " none" : names);
    }
  }
};

template <typename T, typename = void>
inline constexpr bool kXlaDecodesAttribute = false;
template <typename T>
inline constexpr bool kXlaDecodesAttribute<T, std::void_t<decltype(sizeof(ffi::AttrDecoding<T>))>> =
    true;

// Python's numbers arrive as 64 bits wide, and NumPy's as they are.
template <typename T, typename Given, typename... Others>
T NumberAttribute(const ffi::Dictionary& attributes, const char* name) {
  if (auto value = attributes.get<Given>(name); value.has_value()) {
    if constexpr (std::is_integral_v<T>) {
      return Narrow<T>(*value, name);
    } else {
      return static_cast<T>(*value);
    }
  }
  if constexpr (sizeof...(Others) > 0) {
    return NumberAttribute<T, Others...>(attributes, name);
  } else {
    throw Error(ffi::ErrorCode::kInvalidArgument,
                Concat("the attribute `", name, "` must be ",
                       std::is_integral_v<T> ? "an integer" : "a number"));
  }
}

enum class Role : std::uint8_t { kOperand, kResult, kAttribute, kOther, kUnknown };

// What is not known here as something else is an attribute.
template <typename T>
struct Parameter {
  static constexpr bool kIsNumber = std::is_arithmetic_v<T> && !std::is_same_v<T, bool>;
  static constexpr Role kRole =
      kIsNumber || std::is_same_v<T, std::string> || kXlaDecodesAttribute<T> ? Role::kAttribute
                                                                             : Role::kUnknown;

  static T Take(Call& call) {
    const char* name = call.attribute_names[call.next_name++];
    Require(call.attributes.contains(name), "the attribute `", name, "` is missing");
    ++call.attributes_taken;
    if constexpr (std::is_floating_point_v<T>) {
      return NumberAttribute<T, double, float, std::int64_t, std::int32_t>(call.attributes, name);
    } else if constexpr (kIsNumber) {
      return NumberAttribute<T, std::int64_t, std::int32_t, std::uint64_t, std::uint32_t,
                             std::int16_t, std::uint16_t, std::int8_t, std::uint8_t>(
          call.attributes, name);
    } else {
      using Given = std::conditional_t<std::is_same_v<T, std::string>, std::string_view, T>;
      auto value = call.attributes.get<Given>(name);
      if (!value.has_value())
        Require(false, "the attribute `", name, "`: ", value.error().message());
      return T(*value);
    }
  }
};

template <typename T>
struct OperandParameter {
  static constexpr Role kRole = Role::kOperand;
  static T Take(Call& call) { return call.Operand<T>(); }
};

template <>
struct Parameter<ffi::AnyBuffer> : OperandParameter<ffi::AnyBuffer> {};
template <ffi::DataType type, std::size_t rank>
struct Parameter<ffi::Buffer<type, rank>> : OperandParameter<ffi::Buffer<type, rank>> {};

template <typename T>
struct Parameter<ffi::Result<T>> {
  static constexpr Role kRole = Role::kResult;
  static ffi::Result<T> Take(Call& call) { return call.Result<T>(); }
};

template <typename T>
struct Parameter<Array<T>> {
  static constexpr Role kRole = std::is_const_v<T> ? Role::kOperand : Role::kResult;
  static Array<T> Take(Call& call) {
    if constexpr (std::is_const_v<T>) {
      const std::string what = "operand " + std::to_string(call.next_operand);
      return {call.Operand<ffi::AnyBuffer>(), what.c_str()};
    } else {
      const std::string what = "result " + std::to_string(call.next_result);
      return {*call.Result<ffi::AnyBuffer>(), what.c_str()};
    }
  }
};

inline bool HasMore(const Call& call, Role role) {
  return role == Role::kOperand ? call.next_operand < call.operands.size()
                                : call.next_result < call.results.size();
}

template <typename T>
struct Parameter<std::optional<T>> {
  static constexpr Role kRole =
      Parameter<T>::kRole == Role::kOther ? Role::kUnknown : Parameter<T>::kRole;
  static std::optional<T> Take(Call& call) {
    if (kRole == Role::kAttribute ? call.attributes.contains(call.attribute_names[call.next_name])
                                  : HasMore(call, kRole))
      return Parameter<T>::Take(call);
    call.next_name += kRole == Role::kAttribute ? 1 : 0;
    return std::nullopt;
  }
};

template <typename T>
struct Parameter<std::vector<T>> {
  static constexpr Role kOwn = Parameter<T>::kRole;
  static constexpr Role kRole =
      kOwn == Role::kOperand || kOwn == Role::kResult ? kOwn : Role::kUnknown;
  static std::vector<T> Take(Call& call) {
    std::vector<T> all;
    while (HasMore(call, kRole)) all.push_back(Parameter<T>::Take(call));
    return all;
  }
};

template <>
struct Parameter<ffi::RemainingArgs> {
  static constexpr Role kRole = Role::kOperand;
  static ffi::RemainingArgs Take(Call& call) {
    struct Rest : ffi::RemainingArgs {
      explicit Rest(const ffi::RemainingArgs& all) : ffi::RemainingArgs(all) {}
      ffi::RemainingArgs From(std::size_t first) const { return {args(), first}; }
    };
    return Rest(call.operands).From(std::exchange(call.next_operand, call.operands.size()));
  }
};

template <>
struct Parameter<ffi::RemainingRets> {
  static constexpr Role kRole = Role::kResult;
  static ffi::RemainingRets Take(Call& call) {
    struct Rest : ffi::RemainingRets {
      explicit Rest(const ffi::RemainingRets& all) : ffi::RemainingRets(all) {}
      ffi::RemainingRets From(std::size_t first) const { return {rets(), first}; }
    };
    return Rest(call.results).From(std::exchange(call.next_result, call.results.size()));
  }
};

template <>
struct Parameter<ffi::Dictionary> {
  static constexpr Role kRole = Role::kOther;
  static ffi::Dictionary Take(Call& call) {
    call.attributes_taken = call.attributes.size();
    return call.attributes;
  }
};

#if !JAXKIT_GPU
template <>
struct Parameter<ffi::ThreadPool> {
  static constexpr Role kRole = Role::kOther;
  static ffi::ThreadPool Take(Call& call) { return *call.context.thread_pool(); }
};
#endif

}  // namespace internal
}  // namespace JAXKIT_BACKEND
}  // namespace jaxkit
