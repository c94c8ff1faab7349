#pragma once

// How the threads of a GPU's team pass values to each other. Internal to team.h.
//
// A team is a power of two of at most 32 threads, or whole groups of 32. These fit a warp or a
// wavefront of either size. Threads of one group shuffle, and groups meet in shared memory.

#include <cstring>

#include "jaxkit/vendor.h"

#if JAXKIT_GPU
namespace jaxkit {
inline namespace JAXKIT_BACKEND {
namespace internal {

#if !defined(__HIP__)
// The mask of the `width` threads of a warp that this one is among.
__device__ inline unsigned Neighbours(int width) {
  return width == 32 ? ~0U : ((1U << width) - 1) << (threadIdx.x % 32 & -width);
}
#endif

// Whose value a thread gets: that of the one whose number differs in these bits, that of the one
// so many places before it, or that of the one with this number.
enum class From { kPartner, kEarlier, kLane };

// Among `width` neighbours. A thread with none so far before it keeps its own value.
template <From from, typename T>
__device__ T Shuffle(T value, int which, int width) {
  int words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
  for (int& word : words) {
#if defined(__HIP__)
    word = from == From::kPartner   ? __shfl_xor(word, which, width)
           : from == From::kEarlier ? __shfl_up(word, which, width)
                                    : __shfl(word, which, width);
#else
    const unsigned own = Neighbours(width);
    word = from == From::kPartner   ? __shfl_xor_sync(own, word, which, width)
           : from == From::kEarlier ? __shfl_up_sync(own, word, which, width)
                                    : __shfl_sync(own, word, which, width);
#endif
  }
  memcpy(&value, words, sizeof value);
  return value;
}

// Combines the values of `count` neighbours, which is a power of two up to `width`.
template <typename T, typename Combine>
__device__ T ReduceAmong(T value, Combine combine, int count, int width) {
  JAXKIT_UNROLL
  for (int distance = 1; distance < 32; distance *= 2) {
    if (distance < count) value = combine(value, Shuffle<From::kPartner>(value, distance, width));
  }
  return value;
}

// Combines the values of `width` neighbours in order, up to and with that of this `lane`.
template <typename T, typename Combine>
__device__ T ScanAmong(T value, Combine combine, int lane, int width) {
  JAXKIT_UNROLL
  for (int distance = 1; distance < 32; distance *= 2) {
    if (distance >= width) break;
    const T earlier = Shuffle<From::kEarlier>(value, distance, width);
    if (lane >= distance) value = combine(earlier, value);
  }
  return value;
}

// From Hopper on, this many blocks can form a cluster, and write to each other's shared memory.
inline constexpr int kClusterBlocks = 8;
inline constexpr int kClusterThreads = 4096;

// Shows each thread the values of all groups of a team of more than 32, until the next call.
// `value` is that of the thread's own group.
template <typename T>
__device__ const T* ShareAmongGroups(T value, int thread, [[maybe_unused]] int size) {
#if __CUDA_ARCH__ >= 900
  constexpr int kGroups = kClusterThreads / 32;
#else
  constexpr int kGroups = 32;
#endif
  __shared__ __attribute__((aligned(16))) unsigned char storage[kGroups * sizeof(T)];
  T* all = reinterpret_cast<T*>(storage);
#if __CUDA_ARCH__ >= 900
  if (size > static_cast<int>(blockDim.x)) {
    // A block may not have started, or may still be reading.
    __cluster_barrier_arrive_relaxed();
    __cluster_barrier_wait();
    if (thread % 32 < kClusterBlocks)
      static_cast<T*>(__cluster_map_shared_rank(all, thread % 32))[thread / 32] = value;
    __cluster_barrier_arrive();
    __cluster_barrier_wait();
    return all;
  }
#endif
  __syncthreads();  // An earlier call may still be reading.
  if (thread % 32 == 0) all[thread / 32] = value;
  __syncthreads();
  return all;
}

// Combines the values of all groups of a team of more than 32, in any order.
template <typename T, typename Combine>
__device__ T ReduceGroups(T value, Combine combine, int thread, int size) {
  const T* all = ShareAmongGroups(value, thread, size);
  const int groups = size / 32;
  const int lanes = (groups & (groups - 1)) != 0 ? 1 : groups < 32 ? groups : 32;
  value = all[thread & (lanes - 1)];
  JAXKIT_DO_NOT_UNROLL
  for (int group = (thread & (lanes - 1)) + lanes; group < groups; group += lanes)
    value = combine(value, all[group]);
  return ReduceAmong(value, combine, lanes, 32);
}

template <typename T>
struct Prefix {
  T before;
  T total;
};

// Combines in order the values of the groups before the thread's own, and those of all.
template <typename T, typename Combine>
__device__ Prefix<T> ScanGroups(T value, T identity, Combine combine, int thread, int size) {
  if (size <= 32) return {identity, value};
  const T* all = ShareAmongGroups(value, thread, size);
  const auto append = [&](T sum, int first, int end) {
    JAXKIT_DO_NOT_UNROLL
    for (int group = first; group < end; ++group) sum = combine(sum, all[group]);
    return sum;
  };
  // In a cluster, each lane stands for a run of 2 or 4 groups.
  static_assert(kClusterThreads <= 4096);
  const int shift = size >> 11;
  const int lane = thread % 32;
  const int run = thread / 32 >> shift;
  value = append(identity, lane << shift, min((lane + 1) << shift, size / 32));
  value = ScanAmong(value, combine, lane, 32);
  const T earlier = Shuffle<From::kLane>(value, (run + 31) % 32, 32);
  const T total = Shuffle<From::kLane>(value, 31, 32);
  return {append(run == 0 ? identity : earlier, run << shift, thread / 32), total};
}

}  // namespace internal
}  // namespace JAXKIT_BACKEND
}  // namespace jaxkit
#endif
