#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>
#include <vector>

#include "jaxkit/error.h"

namespace jaxkit {

using Shape = std::vector<std::int64_t>;

// The value as another integer type, such as the `int` that a vendor library takes.
template <typename To, typename From>
To Narrow(From value, const char* what) {
  static_assert(std::is_integral_v<To> && std::is_integral_v<From>);
  const auto result = static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): a number
  Require(static_cast<From>(result) == value && (result > To{0}) == (value > From{0}), what, " is ",
          +value, ", outside the supported range of ", +std::numeric_limits<To>::min(), " to ",
          +std::numeric_limits<To>::max());
  return result;
}

inline std::string ToString(const Shape& shape) {
  std::string text;
  for (const std::int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "(" + text + ")";
}

template <typename Buffer>
Shape ShapeOf(const Buffer& buffer) {
  const auto dimensions = buffer.dimensions();
  return {dimensions.begin(), dimensions.end()};
}

inline std::int64_t ElementCount(const Shape& shape) {
  if (std::find(shape.begin(), shape.end(), 0) != shape.end()) return 0;
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    if (size < 0 || count > std::numeric_limits<std::int64_t>::max() / size) {
      throw Error(ffi::ErrorCode::kInvalidArgument,
                  "the shape " + ToString(shape) + " has too many elements");
    }
    count *= size;
  }
  return count;
}

// The leading dimensions of an operand, which `vmap` adds to.
struct Batch {
  Shape shape;
  std::int64_t count = 1;

  // The shape of a batch of items with these dimensions.
  Shape Of(const Shape& item) const {
    Shape whole = shape;
    whole.insert(whole.end(), item.begin(), item.end());
    return whole;
  }
};

struct Vectors {
  Batch batch;
  std::int64_t size = 0;
};

struct Matrices {
  Batch batch;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
};

// All but the last `item_rank` dimensions.
inline Batch BatchOf(Shape shape, std::size_t item_rank, const char* what) {
  Require(shape.size() >= item_rank, what, " must have at least ", item_rank,
          " dimensions, but has ", shape.size());
  shape.resize(shape.size() - item_rank);
  const std::int64_t count = ElementCount(shape);
  return {std::move(shape), count};
}

template <typename Buffer>
Vectors AsVectors(const Buffer& buffer, const char* what) {
  const Shape shape = ShapeOf(buffer);
  Batch batch = BatchOf(shape, 1, what);
  return {std::move(batch), shape.back()};
}

template <typename Buffer>
Matrices AsMatrices(const Buffer& buffer, const char* what) {
  const Shape shape = ShapeOf(buffer);
  Batch batch = BatchOf(shape, 2, what);
  return {std::move(batch), shape[shape.size() - 2], shape.back()};
}

template <typename Buffer>
void RequireShape(const Buffer& buffer, const Shape& expected, const char* what) {
  const Shape actual = ShapeOf(buffer);
  if (actual == expected) return;
  Require(false, what, " must have the shape ", ToString(expected), ", but has ", ToString(actual));
}

}  // namespace jaxkit
