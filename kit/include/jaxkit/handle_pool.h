#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

namespace jaxkit {

// Vendor handles are slow to create and must not be shared between threads. The pool keeps idle
// ones per device and stream, since a handle's workspace may still be in use by queued work.
template <typename Handle, typename Stream>
class HandlePool {
  // Room for every handle made is reserved, so that giving one back cannot fail.
  struct Shelf {
    std::vector<Handle> idle;
    std::size_t made = 0;
  };

 public:
  // A handle that is this thread's until the lease ends.
  class Lease {
   public:
    Lease(Lease&& other) noexcept
        : pool_(std::exchange(other.pool_, nullptr)),
          shelf_(other.shelf_),
          handle_(other.handle_) {}
    Lease& operator=(Lease&&) = delete;
    ~Lease() {
      if (pool_ == nullptr) return;
      const std::lock_guard<std::mutex> lock(pool_->mutex_);
      shelf_->idle.push_back(handle_);
    }
    Handle get() const { return handle_; }

   private:
    friend class HandlePool;
    Lease(HandlePool* pool, Shelf* shelf, Handle handle)
        : pool_(pool), shelf_(shelf), handle_(handle) {}

    HandlePool* pool_;
    Shelf* shelf_;
    Handle handle_;
  };

  // `create` makes a handle for the current device that is bound to the stream, or throws.
  HandlePool(std::function<Handle(Stream)> create, std::function<void(Handle)> destroy)
      : create_(std::move(create)), destroy_(std::move(destroy)) {}
  HandlePool(const HandlePool&) = delete;
  HandlePool& operator=(const HandlePool&) = delete;

  // Every lease must have ended.
  ~HandlePool() {
    for (auto& entry : shelves_) {
      for (const Handle handle : entry.second.idle) destroy_(handle);
    }
  }

  Lease Borrow(int device, Stream stream) {
    std::unique_lock<std::mutex> lock(mutex_);
    Shelf& shelf = shelves_[{device, stream}];
    if (!shelf.idle.empty()) {
      const Handle handle = shelf.idle.back();
      shelf.idle.pop_back();
      return {this, &shelf, handle};
    }
    shelf.idle.reserve(++shelf.made);
    lock.unlock();
    return {this, &shelf, create_(stream)};
  }

 private:
  std::function<Handle(Stream)> create_;
  std::function<void(Handle)> destroy_;
  std::mutex mutex_;
  std::map<std::pair<int, Stream>, Shelf> shelves_;
};

}  // namespace jaxkit
