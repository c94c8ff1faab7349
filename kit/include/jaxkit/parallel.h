#pragma once

// Loops on the CPU: spread over a pool of threads, and compiled for wide vectors.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

namespace jaxkit::parallel {

// Does the items from the first number up to the second.
using Range = std::function<void(std::int64_t, std::int64_t)>;

// Items that any thread may take. It outlives the loop, since a helper may start late.
class Work {
 public:
  Work(const Range& range, std::int64_t first, std::int64_t count, std::int64_t step)
      : range_(range), count_(count), step_(step), next_(first), done_(first) {}

  void Help() {
    for (std::int64_t begin = 0; (begin = next_.fetch_add(step_)) < count_;) {
      const std::int64_t end = std::min(begin + step_, count_);
      std::exception_ptr thrown;
      try {
        range_(begin, end);
      } catch (...) {
        thrown = std::current_exception();
      }
      const std::lock_guard<std::mutex> lock(mutex_);
      if (thrown && !thrown_) thrown_ = std::move(thrown);
      if ((done_ += end - begin) == count_) finished_.notify_one();
    }
  }

  // Waits only for threads that have taken items, so a busy pool cannot hold it up.
  void Finish() {
    Help();
    std::unique_lock<std::mutex> lock(mutex_);
    finished_.wait(lock, [&] { return done_ == count_; });
    if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
  }

 private:
  const Range& range_;
  std::int64_t count_;
  std::int64_t step_;
  std::atomic<std::int64_t> next_;
  std::mutex mutex_;
  std::condition_variable finished_;
  std::int64_t done_;
  std::exception_ptr thrown_;
};

// Does `count` items, on this thread and those of the pool, if there is one. The time of the first
// few tells whether the rest are worth waking a thread for.
template <typename Pool>
void Spread(Pool* pool, std::int64_t count, const Range& range) {
  constexpr std::int64_t kPiecesPerThread = 8;
  constexpr std::chrono::duration<double> kWorthAThread = std::chrono::microseconds(40);
  const std::int64_t threads = pool == nullptr || count < 2 ? 1 : pool->num_threads();
  if (threads < 2) return range(0, count);
  // With few items, even one would be too large a share to do alone.
  const std::int64_t sample =
      count < threads * 4 ? 0 : std::max<std::int64_t>(count / threads / 32, 1);
  std::int64_t helpers = std::min(threads, count) - 1;
  if (sample > 0) {
    const auto start = std::chrono::steady_clock::now();
    range(0, sample);
    const double worth = (std::chrono::steady_clock::now() - start) / kWorthAThread *
                         static_cast<double>(count) / static_cast<double>(sample);
    helpers = static_cast<std::int64_t>(std::clamp(worth - 1, 0.0, static_cast<double>(helpers)));
    if (helpers == 0) return range(sample, count);
  }
  const auto work = std::make_shared<Work>(
      range, sample, count, std::max<std::int64_t>(count / (helpers + 1) / kPiecesPerThread, 1));
  for (; helpers > 0; --helpers) pool->Schedule([work] { work->Help(); });
  work->Finish();
}

// The body is a copy, so that the compiler knows that no store changes what it has captured.
template <typename Body>
void Loop(Body body, std::int64_t begin, std::int64_t end) {
  for (std::int64_t i = begin; i < end; ++i) body(i);
}

// A library for any x86-64 gets a second copy of each loop for AVX2. It has no fused multiply-add,
// so both give the same results.
#if defined(__x86_64__) && defined(__OPTIMIZE__) && !defined(__AVX2__)
#define JAXKIT_HAS_WIDE_LOOP 1
template <typename Body>
[[gnu::target("avx2"), gnu::flatten]] void WideLoop(Body body, std::int64_t begin,
                                                    std::int64_t end) {
  for (std::int64_t i = begin; i < end; ++i) body(i);
}
#endif

template <typename Body>
void BestLoop(const Body& body, std::int64_t begin, std::int64_t end) {
#ifdef JAXKIT_HAS_WIDE_LOOP
  if (__builtin_cpu_supports("avx2")) return WideLoop(body, begin, end);
#endif
  Loop(body, begin, end);
}

template <typename Pool, typename Body>
void For(Pool* pool, std::int64_t count, const Body& body) {
  Spread(pool, count, [&](std::int64_t begin, std::int64_t end) { BestLoop(body, begin, end); });
}

}  // namespace jaxkit::parallel
