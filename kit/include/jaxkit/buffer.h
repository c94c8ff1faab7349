#pragma once

#include <cstddef>
#include <cstdint>

#include "jaxkit/dispatch.h"

namespace jaxkit {

// An operand or a result with elements of a C++ type. A device lambda may capture it.
template <typename T>
class Array {
 public:
  Array(const ffi::AnyBuffer& buffer, const char* what)
      : data_(Data<T>(buffer, what)),
        size_(static_cast<std::int64_t>(buffer.element_count())),
        dimensions_(buffer.dimensions().begin()),
        rank_(buffer.dimensions().size()) {}

  JAXKIT_HOST_DEVICE T* data() const { return data_; }
  // The number of elements.
  JAXKIT_HOST_DEVICE std::int64_t size() const { return size_; }
  JAXKIT_HOST_DEVICE T& operator[](std::int64_t index) const { return data_[index]; }
  // `count` elements from `first` on, with no dimensions. As a team's row it stays in the cache.
  JAXKIT_HOST_DEVICE Array Part(std::int64_t first, std::int64_t count) const {
    Array part = *this;
    part.data_ += first;
    part.size_ = count;
    part.rank_ = 0;
    return part;
  }
  // On the host only.
  ffi::Span<const std::int64_t> dimensions() const { return {dimensions_, rank_}; }

 private:
  T* data_;
  std::int64_t size_;
  const std::int64_t* dimensions_;
  std::size_t rank_;
};

template <typename T>
using Input = Array<const T>;
template <typename T>
using Output = Array<T>;

}  // namespace jaxkit
