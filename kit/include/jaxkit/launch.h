#pragma once

#include <algorithm>
#include <cstdint>

#include "jaxkit/context.h"

namespace jaxkit {
inline namespace JAXKIT_BACKEND {

// Threads that work on one item together. On the CPU there is one.
struct Team {
  std::int64_t item;
  int thread;
  int size;

  // Waits for the whole team, and makes its writes visible to it.
  JAXKIT_DEVICE void Sync() const {
#if JAXKIT_GPU
    __syncthreads();
#endif
  }
};

#if JAXKIT_GPU
namespace internal {

// HIP counts a grid's threads in 32 bits, so blocks loop over what lies beyond this many.
inline unsigned Blocks(std::int64_t wanted, int threads) {
  return static_cast<unsigned>(
      std::min<std::int64_t>(wanted, (std::int64_t{1} << 31) / threads - 1));
}

template <typename Body>
__global__ void EachIndex(std::int64_t count, Body body) {
  const std::int64_t step = std::int64_t{gridDim.x} * blockDim.x;
  for (std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += step)
    body(i);
}

template <typename Body>
__global__ void __launch_bounds__(1024) EachTeam(std::int64_t count, Body body) {
  for (std::int64_t item = blockIdx.x; item < count; item += gridDim.x) {
    body(Team{item, static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x)});
    __syncthreads();  // The next item reuses the shared memory.
  }
}

}  // namespace internal
#endif

// Runs `body(i)` for each i below `count`, in any order. Write it as `[=] JAXKIT_DEVICE(...)`.
template <typename Body>
void ForEach([[maybe_unused]] const Context& context, std::int64_t count, Body body) {
#if JAXKIT_GPU
  if (count == 0) return;
  constexpr int kThreads = 256;
  internal::EachIndex<<<internal::Blocks((count - 1) / kThreads + 1, kThreads), kThreads, 0,
                        context.stream()>>>(count, body);
  JAXKIT_CHECK(JAXKIT_RUNTIME(GetLastError)());
#else
  for (std::int64_t i = 0; i < count; ++i) body(i);
#endif
}

// Runs `body(team)` for each of `count` items, with about `width` threads to a team.
template <typename Body>
void ForEachTeam([[maybe_unused]] const Context& context, std::int64_t count,
                 [[maybe_unused]] std::int64_t width, Body body) {
#if JAXKIT_GPU
  if (count == 0) return;
  const int threads = static_cast<int>((std::clamp<std::int64_t>(width, 1, 1024) + 31) / 32 * 32);
  internal::EachTeam<<<internal::Blocks(count, threads), threads, 0, context.stream()>>>(count,
                                                                                         body);
  JAXKIT_CHECK(JAXKIT_RUNTIME(GetLastError)());
#else
  for (std::int64_t item = 0; item < count; ++item) body(Team{item, 0, 1});
#endif
}

}  // namespace JAXKIT_BACKEND
}  // namespace jaxkit
