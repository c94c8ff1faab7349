#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace jaxstack {

// Calls `work(item, worker)` for each item below `count`, on up to `workers` threads. The first
// exception ends the handing out, and is thrown when all have stopped.
inline void in_parallel(std::size_t count, std::size_t workers,
                        const std::function<void(std::size_t, std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  const auto drain = [&](std::size_t worker) {
    try {
      for (std::size_t item = next++; item < count; item = next++) work(item, worker);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (std::size_t worker = 1; worker < std::min(workers, count); ++worker) {
    others.push_back(std::async(std::launch::async, drain, worker));
  }
  drain(0);
  for (std::future<void>& other : others) other.get();
}

// Hands items, in order, to a consumer on another thread, which must not throw. `put` waits until
// no more than `capacity` are unfinished, and the destructor until none is.
template <typename Item>
class Conveyor {
 public:
  Conveyor(std::size_t capacity, std::function<void(const Item&)> consume)
      : capacity_(capacity), consume_(std::move(consume)), thread_([this] { work(); }) {}
  Conveyor(const Conveyor&) = delete;
  Conveyor& operator=(const Conveyor&) = delete;
  ~Conveyor() {
    {
      const std::lock_guard lock(mutex_);
      closed_ = true;
    }
    changed_.notify_one();
    thread_.join();
  }

  void put(Item item) {
    std::unique_lock lock(mutex_);
    items_.push_back(std::move(item));
    changed_.notify_one();
    changed_.wait(lock, [this] { return items_.size() <= capacity_; });
  }

 private:
  void work() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [this] { return closed_ || !items_.empty(); });
      if (items_.empty()) return;
      const Item& item = items_.front();
      lock.unlock();
      consume_(item);
      lock.lock();
      items_.pop_front();
      changed_.notify_one();
    }
  }

  std::size_t capacity_;
  std::function<void(const Item&)> consume_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Item> items_;
  bool closed_ = false;
  std::thread thread_;
};

}  // namespace jaxstack
