#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <future>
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

}  // namespace jaxstack
