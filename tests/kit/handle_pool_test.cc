#include "jaxkit/handle_pool.h"

#include <gtest/gtest.h>

#include <atomic>
#include <stdexcept>
#include <thread>

namespace {

// `uses` is no atomic, so ThreadSanitizer sees two threads that share a handle.
struct FakeHandle {
  int stream = 0;
  int device = -1;
  int uses = 0;
};

using Pool = jaxkit::HandlePool<FakeHandle*, int>;

TEST(HandlePool, ThreadsNeverShareAHandleAndAllAreDestroyed) {
  constexpr int kThreads = 8;
  constexpr int kRounds = 5000;
  std::atomic<int> created = 0;
  int destroyed = 0;
  int uses = 0;
  {
    Pool pool([&](int stream) { return ++created, new FakeHandle{stream}; },
              [&](FakeHandle* handle) {
                ++destroyed;
                uses += handle->uses;
                delete handle;
              });
    std::vector<std::thread> threads(kThreads);
    for (std::thread& thread : threads) {
      thread = std::thread([&] {
        for (int round = 0; round < kRounds; ++round) {
          const Pool::Lease lease = pool.Borrow(round % 2, round % 3);
          if (lease.get()->uses++ == 0) lease.get()->device = round % 2;
          EXPECT_EQ(lease.get()->device, round % 2);
          EXPECT_EQ(lease.get()->stream, round % 3);
        }
      });
    }
    for (std::thread& thread : threads) thread.join();
  }
  EXPECT_EQ(uses, kThreads * kRounds);
  EXPECT_EQ(destroyed, created);
  EXPECT_LE(created, kThreads * 2 * 3);
}

TEST(HandlePool, AMovedLeaseComesBackOnceAndAFailedCreationIsHarmless) {
  int next = 0;
  jaxkit::HandlePool<int, int> pool(
      [&](int) { return ++next == 1 ? throw std::runtime_error("busy") : next; }, [](int) {});
  EXPECT_THROW(pool.Borrow(0, 0), std::runtime_error);
  {
    auto first = pool.Borrow(0, 0);
    const auto moved = std::move(first);
    EXPECT_EQ(moved.get(), 2);
  }
  const auto again = pool.Borrow(0, 0);
  EXPECT_EQ(again.get(), 2);
  EXPECT_EQ(pool.Borrow(0, 0).get(), 3);
}

}  // namespace
