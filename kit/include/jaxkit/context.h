#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>

#include "jaxkit/shape.h"
#include "jaxkit/vendor.h"

namespace jaxkit {
inline namespace JAXKIT_BACKEND {

// What one call of a kernel works with.
class Context {
 public:
#if JAXKIT_GPU
  Context(Stream stream, ffi::ScratchAllocator& allocator)
      : stream_(stream), allocator_(allocator) {}
  Stream stream() const { return stream_; }
#else
  explicit Context(ffi::ThreadPool* pool) : pool_(pool) {}
  Context() = default;
  // Null outside a call from XLA.
  ffi::ThreadPool* thread_pool() const { return pool_; }
#endif

  // Uninitialised memory where the kernel runs, for the work that this call starts.
  template <typename T>
  T* Scratch(std::int64_t count) {
    static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= 16);
    const auto bytes = static_cast<std::size_t>(ElementCount({count, std::int64_t{sizeof(T)}}));
    if (bytes == 0) return nullptr;
#if JAXKIT_GPU
    const std::optional<void*> memory = allocator_.Allocate(bytes, alignof(T));
    if (!memory)
      throw Error(ffi::ErrorCode::kResourceExhausted,
                  Concat("cannot allocate ", bytes, " bytes of scratch memory"));
    return static_cast<T*>(*memory);
#else
    // XLA has no allocator for the CPU.
    std::unique_ptr<std::byte[]> memory(new std::byte[bytes]);
    return reinterpret_cast<T*>(scratch_.emplace_back(std::move(memory)).get());
#endif
  }

  // In order with the kernel's other work. Does nothing where XLA has aliased the two.
  template <typename T>
  void Copy(const T* from, std::int64_t count, T* to) const {
    if (from == to || count == 0) return;
    const std::size_t bytes = static_cast<std::size_t>(count) * sizeof(T);
#if JAXKIT_GPU
    JAXKIT_CHECK(JAXKIT_RUNTIME(MemcpyAsync)(to, from, bytes, JAXKIT_RUNTIME(MemcpyDeviceToDevice),
                                             stream_));
#else
    std::memcpy(to, from, bytes);
#endif
  }

 private:
#if JAXKIT_GPU
  Stream stream_;
  ffi::ScratchAllocator& allocator_;
#else
  ffi::ThreadPool* pool_ = nullptr;
  std::vector<std::unique_ptr<std::byte[]> > scratch_;
#endif
};

}  // namespace JAXKIT_BACKEND
}  // namespace jaxkit
