#pragma once

// How a team's threads move a row between memory and their registers. Internal to team.h.

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "jaxkit/buffer.h"
#include "jaxkit/types.h"

namespace jaxkit {
inline namespace JAXKIT_BACKEND {
namespace internal {

template <typename First, typename... Rest>
struct FirstOf {
  using Type = First;
};

// Neighbouring elements that one instruction moves.
template <typename T, int lanes>
struct alignas(JAXKIT_GPU&& lanes * sizeof(T) > 16 ? 16
               : JAXKIT_GPU                        ? lanes * sizeof(T)
                                                   : alignof(T)) Pack {
  T values[lanes];
};

// A GPU thread moves 16 bytes at a time, and memory keeps up only with several loads under way. The
// CPU needs independent sums to fill its vectors.
template <typename T>
inline constexpr int kLanes = JAXKIT_GPU ? (sizeof(T) < 16 ? 16 / sizeof(T) : 1) : 32;
inline constexpr int kLoads = JAXKIT_GPU ? 2 : 1;

// A row is a pointer, or a whole buffer, which every team reads and so should stay in the cache.
template <typename T>
JAXKIT_DEVICE const T* DataOf(const T* row) {
  return row;
}
template <typename T>
JAXKIT_DEVICE const T* DataOf(const Array<T>& row) {
  return row.data();
}
template <typename Row>
inline constexpr bool kIsOwn = std::is_pointer_v<Row>;
template <typename Row>
struct Element : std::remove_cv<std::remove_pointer_t<Row>> {};
template <typename T>
struct Element<Array<T>> : std::remove_cv<T> {};
template <typename Row>
using ElementOf = typename Element<Row>::type;

// How many packs these rows start with. They are counted in 32 bits, which saves a GPU's registers.
template <int lanes, typename... Ts>
JAXKIT_DEVICE int CountPacks(std::int64_t length, const Ts*... rows) {
  constexpr std::int64_t kMost = 1 << 30;
  if (((reinterpret_cast<std::uintptr_t>(rows) % alignof(Pack<Ts, lanes>) != 0) || ...)) return 0;
  return static_cast<int>(length / lanes < kMost ? length / lanes : kMost);
}

template <typename T, int lanes>
struct Loaded {
  Pack<T, lanes> packs[kLoads];

  JAXKIT_DEVICE Accumulator<T> operator()(int load, int lane) const {
    return static_cast<Accumulator<T>>(packs[load].values[lane]);
  }
};

#if JAXKIT_GPU
// Hints for the cache are an error on shared memory, where a team's scratch may be.
__device__ inline bool TakesHints([[maybe_unused]] const void* place) {
#if defined(__HIP__)
  return false;
#else
  return __isGlobal(place) != 0;
#endif
}

// Copies a pack into `words`, with one instruction if it has 4, 8 or 16 bytes.
template <bool is_last_use, typename Pack>
__device__ void LoadWords(const Pack* from, void* words) {
  using Bits = std::conditional_t<sizeof(Pack) == 16, int4,
                                  std::conditional_t<sizeof(Pack) == 8, int2, int>>;
  if constexpr (sizeof(Pack) == sizeof(Bits)) {
    const auto* place = reinterpret_cast<const Bits*>(from);
#if defined(__HIP__)
    const Bits bits = *place;
#else
    const Bits bits = is_last_use && TakesHints(place) ? __ldcs(place) : *place;
#endif
    memcpy(words, &bits, sizeof bits);
  } else {
    const Pack pack = *from;
    memcpy(words, &pack, sizeof pack);
  }
}

// Asks for the cache line of `place`, which is needed soon.
__device__ inline void PrefetchLine([[maybe_unused]] const void* place) {
#if !defined(__HIP__)
  if (TakesHints(place)) asm volatile("prefetch.global.L2 [%0];" ::"l"(place));
#endif
}
#endif

// The packs `first`, `first + stride` and so on, of `count`. After their last use they are the
// first to leave the cache.
template <int lanes, bool is_last_use, typename T>
JAXKIT_DEVICE auto Load(const T* data, int first, [[maybe_unused]] int stride,
                        [[maybe_unused]] int count) {
#if JAXKIT_GPU
  Loaded<T, lanes> loaded;
  JAXKIT_UNROLL
  for (int load = 0; load < kLoads; ++load) {
    if (load > 0 && first + load * stride >= count) break;
    const auto* from = reinterpret_cast<const Pack<T, lanes>*>(data) + (first + load * stride);
    LoadWords<is_last_use>(from, &loaded.packs[load]);
  }
  return loaded;
#else
  return [from = data + std::int64_t{first} * lanes](int /*load*/, int lane) {
    return static_cast<Accumulator<T>>(from[lane]);
  };
#endif
}

// Asks for the packs from `first` on, which takes no registers while they come.
template <int lanes, bool is_wanted, typename T>
JAXKIT_DEVICE void Prefetch([[maybe_unused]] const T* data, [[maybe_unused]] int first,
                            [[maybe_unused]] int count) {
#if __CUDA_ARCH__ >= 900
  constexpr int kBytes = sizeof(Pack<T, lanes>);
  constexpr int kMostBytes = 1 << 18;  // More would leave the cache before their turn.
  if (!is_wanted || kBytes % 16 != 0 || !TakesHints(data)) return;
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(data + first * lanes),
               "r"(min(count - first, kMostBytes / kBytes) * kBytes));
#endif
}

#if JAXKIT_GPU
// Keeps a result from pushing the operands out of the cache.
template <typename T>
__device__ void StoreOnce(T* place, const T& value) {
#if !defined(__HIP__)
  if constexpr (sizeof(T) == sizeof(int4)) {
    if (TakesHints(place))
      return __stcs(reinterpret_cast<int4*>(place), *reinterpret_cast<const int4*>(&value));
  }
#endif
  *place = value;
}
#endif

}  // namespace internal
}  // namespace JAXKIT_BACKEND
}  // namespace jaxkit
