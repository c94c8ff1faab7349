#pragma once

#include <cstdint>

#include "jaxkit/exchange.h"
#include "jaxkit/indexed.h"
#include "jaxkit/packs.h"
#include "jaxkit/scan.h"

namespace jaxkit {
inline namespace JAXKIT_BACKEND {

// A `map` or a `finish` that changes nothing.
struct Same {
  template <typename T>
  JAXKIT_HOST_DEVICE T operator()(T value) const {
    return value;
  }
};

// Threads that work on one item together. On the CPU there is one. All of them must make the same
// calls of its functions.
struct Team {
  std::int64_t item;
  int thread;
  int size;

  // Waits for the whole team, and makes its writes visible to it.
  JAXKIT_DEVICE void Sync() const {
#if JAXKIT_GPU
    if (size == static_cast<int>(blockDim.x)) return __syncthreads();
#if !defined(__HIP__)
    if (size <= 32) return __syncwarp(internal::Neighbours(size));
#endif
    __threadfence_block();
    Reduce(0, [](int a, int b) { return a | b; });
#endif
  }

  // Combines one value of each thread, and gives every thread the result. `combine` must not
  // depend on the order.
  template <typename T, typename Combine>
  JAXKIT_DEVICE T Reduce(T value, [[maybe_unused]] Combine combine) const {
#if JAXKIT_GPU
    if (size < 32) return internal::ReduceAmong(value, combine, size, size);
    value = internal::ReduceAmong(value, combine, 32, 32);
    if (size > 32) return internal::ReduceGroups(value, combine, thread, size);
#endif
    return value;
  }

  template <typename T>
  JAXKIT_DEVICE T Sum(T value) const {
    return Reduce(value, [](T a, T b) { return a + b; });
  }

  // A NaN wins, as in `jnp.max`.
  template <typename T>
  JAXKIT_DEVICE T Max(T value) const {
    // NOLINTNEXTLINE(misc-redundant-expression)
    return Reduce(value, [](T a, T b) { return a > b || a != a ? a : b; });
  }

  // The largest value with its index. A NaN wins, and of equal values the lowest index.
  template <typename T, typename Index>
  JAXKIT_DEVICE Indexed<T, Index> ArgMax(Indexed<T, Index> own) const {
    return Reduce(own, internal::Ranking<true>());
  }

  // The same for the smallest value.
  template <typename T, typename Index>
  JAXKIT_DEVICE Indexed<T, Index> ArgMin(Indexed<T, Index> own) const {
    return Reduce(own, internal::Ranking<false>());
  }

  // Gives every thread the value of the thread `from`.
  template <typename T>
  JAXKIT_DEVICE T Broadcast(T value, [[maybe_unused]] int from) const {
#if JAXKIT_GPU
    value = internal::Shuffle<internal::From::kLane>(value, from % 32, min(size, 32));
    if (size > 32) return internal::ShareAmongGroups(value, thread, size)[from / 32];
#endif
    return value;
  }

  // Combines the values of the threads before this one, in order. The first gets `identity`.
  // `combine(earlier, later)` must be associative, but need not be commutative.
  template <typename T, typename Combine>
  JAXKIT_DEVICE T ExclusiveScan([[maybe_unused]] T value, T identity,
                                [[maybe_unused]] Combine combine) const {
#if JAXKIT_GPU
    using internal::From;
    const int width = min(size, 32);
    const int lane = thread & (width - 1);
    value = internal::ScanAmong(value, combine, lane, width);
    const T earlier = internal::Shuffle<From::kEarlier>(value, 1, width);
    const T group = internal::Shuffle<From::kLane>(value, width - 1, width);
    const T before = internal::ScanGroups(group, identity, combine, thread, size).before;
    return lane == 0 ? before : combine(before, earlier);
#else
    return identity;
#endif
  }

  // The same, with this thread's value too.
  template <typename T, typename Combine>
  JAXKIT_DEVICE T InclusiveScan(T value, T identity, Combine combine) const {
    return combine(ExclusiveScan(value, identity, combine), value);
  }

  // Combines `map(rows[i]...)` for each i below `count`, starting from `identity`. `map` gets
  // the elements as their Accumulator. Pass a buffer that all teams read, such as a weight, whole
  // and not as a pointer, so that it stays in the cache.
  template <typename R, typename Combine, typename Map, typename... Rows>
  JAXKIT_DEVICE R ReduceOver(std::int64_t count, R identity, Combine combine, Map map,
                             Rows... rows) const {
    constexpr int kLanes =
        internal::kLanes<internal::ElementOf<typename internal::FirstOf<Rows...>::Type>>;
    constexpr int kLoads = internal::kLoads;
    constexpr int kSums = JAXKIT_GPU ? 1 : kLanes;
    const int packs = internal::CountPacks<kLanes>(count, internal::DataOf(rows)...);
    if (size >= 32 && thread == 0 && packs > size * kLoads)
      (internal::Prefetch<kLanes, internal::kIsOwn<Rows>>(internal::DataOf(rows), size * kLoads,
                                                          packs),
       ...);
    R sums[kSums];
    for (R& sum : sums) sum = identity;
    JAXKIT_DO_NOT_UNROLL
    for (int first = thread; first < packs; first += size * kLoads) {
      [&](const auto&... loaded) {
        JAXKIT_UNROLL
        for (int load = 0; load < kLoads; ++load) {
          if (load > 0 && first + load * size >= packs) break;
          JAXKIT_UNROLL
          for (int lane = 0; lane < kLanes; ++lane)
            sums[lane % kSums] = combine(sums[lane % kSums], map(loaded(load, lane)...));
        }
      }(internal::Load<kLanes, false>(internal::DataOf(rows), first, size, packs)...);
    }
    if constexpr (kSums > 1) {
      for (int i = 0; i < kSums / 2; ++i) sums[i] = combine(sums[i], sums[i + kSums / 2]);
      for (int i = 0; i < kSums / 4; ++i) sums[i] = combine(sums[i], sums[i + kSums / 4]);
      for (int i = 0; i < kSums / 8; ++i) sums[i] = combine(sums[i], sums[i + kSums / 8]);
      for (int i = 1; i < kSums / 8; ++i) sums[0] = combine(sums[0], sums[i]);
    }
    JAXKIT_DO_NOT_UNROLL
    for (std::int64_t i = std::int64_t{packs} * kLanes + thread; i < count; i += size)
      sums[0] =
          combine(sums[0], map(static_cast<Accumulator<internal::ElementOf<Rows>>>(rows[i])...));
    return Reduce(sums[0], combine);
  }

  // The sum of `map(rows[i]...)` for each i below `count`.
  template <typename Map, typename... Rows>
  JAXKIT_DEVICE auto SumOver(std::int64_t count, Map map, Rows... rows) const {
    using R = decltype(map(Accumulator<internal::ElementOf<Rows>>()...));
    return ReduceOver(
        count, R(), [](R a, R b) { return a + b; }, map, rows...);
  }

  // The first largest of `map(i, rows[i]...)` for each i below `count`, and that i, which has the
  // type of `count`. A NaN wins. With no elements, it is the lowest value at index 0.
  template <typename Index, typename Map, typename... Rows>
  JAXKIT_DEVICE auto ArgMaxOver(Index count, Map map, Rows... rows) const {
    return ArgMax(internal::Ranking<true>::Search(thread, size, count, map, rows...));
  }

  // The same for the first smallest.
  template <typename Index, typename Map, typename... Rows>
  JAXKIT_DEVICE auto ArgMinOver(Index count, Map map, Rows... rows) const {
    return ArgMin(internal::Ranking<false>::Search(thread, size, count, map, rows...));
  }

  // Sets `out[i]` to `finish` of the combination of `map(rows[j]...)`, for each j from the start
  // up to and with i. Returns the combination of all. `combine(earlier, later)` must be
  // associative, and "earlier" follows `direction`. `out` may be one of the rows.
  template <typename Out, typename R, typename Combine, typename Map, typename Finish,
            typename... Rows>
  JAXKIT_DEVICE R InclusiveScanOver(std::int64_t count, Direction direction, Out* out, R identity,
                                    Combine combine, Map map, Finish finish, Rows... rows) const {
    using Scan = internal::RowScan<false, R, Out, Combine, Map, Finish>;
    return Scan{thread, size, out, identity, combine, map, finish}(count, direction, rows...);
  }

  // The same without the element i itself, so that the start gets `finish(identity)`.
  template <typename Out, typename R, typename Combine, typename Map, typename Finish,
            typename... Rows>
  JAXKIT_DEVICE R ExclusiveScanOver(std::int64_t count, Direction direction, Out* out, R identity,
                                    Combine combine, Map map, Finish finish, Rows... rows) const {
    using Scan = internal::RowScan<true, R, Out, Combine, Map, Finish>;
    return Scan{thread, size, out, identity, combine, map, finish}(count, direction, rows...);
  }

  // Sets `out[i]` to `map(rows[i]...)` for each i below `count`. `out` may be one of the rows.
  template <typename Out, typename Map, typename... Rows>
  JAXKIT_DEVICE void Transform(std::int64_t count, Out* out, Map map, Rows... rows) const {
    constexpr int kLanes = internal::kLanes<Out>;
    constexpr int kLoads = internal::kLoads;
    const int packs = internal::CountPacks<kLanes>(count, out, internal::DataOf(rows)...);
    const int step = size * kLoads;
    // A GPU goes backwards, since what a reduction has read last is still in its cache.
    int first = thread;
    JAXKIT_DO_NOT_UNROLL
    while (JAXKIT_GPU && first + step < packs) first += step;
    JAXKIT_DO_NOT_UNROLL
    for (; first >= 0 && first < packs; first += JAXKIT_GPU ? -step : step) {
      [&](const auto&... loaded) {
        JAXKIT_UNROLL
        for (int load = 0; load < kLoads; ++load) {
          if (load > 0 && first + load * size >= packs) break;
#if JAXKIT_GPU
          using Pack = internal::Pack<Out, kLanes>;
          Pack pack;
          JAXKIT_UNROLL
          for (int lane = 0; lane < kLanes; ++lane)
            pack.values[lane] = static_cast<Out>(map(loaded(load, lane)...));
          internal::StoreOnce(reinterpret_cast<Pack*>(out) + first + load * size, pack);
#else
          JAXKIT_INDEPENDENT
          for (int lane = 0; lane < kLanes; ++lane)
            out[std::int64_t{first} * kLanes + lane] = static_cast<Out>(map(loaded(load, lane)...));
#endif
        }
      }(internal::Load<kLanes, internal::kIsOwn<Rows>>(internal::DataOf(rows), first, size,
                                                       packs)...);
    }
    JAXKIT_DO_NOT_UNROLL
    for (std::int64_t i = std::int64_t{packs} * kLanes + thread; i < count; i += size)
      out[i] =
          static_cast<Out>(map(static_cast<Accumulator<internal::ElementOf<Rows>>>(rows[i])...));
  }
};

}  // namespace JAXKIT_BACKEND
}  // namespace jaxkit
