#pragma once

// Values that carry their place through a reduction, and the order in which they are ranked.

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "jaxkit/packs.h"

namespace jaxkit {

template <typename T, typename Index = std::int64_t>
struct Indexed {
  T value;
  Index index;
};

inline namespace JAXKIT_BACKEND {

// An integer that ranks floats as `lax.top_k` does: -NaN, -inf, ..., -0, 0, ..., inf, NaN. It is
// never the lowest of its type, which is left to mean "none".
template <typename T>
JAXKIT_HOST_DEVICE auto SortKey(T value) {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>, "pass a float or a double");
  using Key = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
  constexpr Key kMost = std::numeric_limits<Key>::max();
  Key bits = 0;
  memcpy(&bits, &value, sizeof bits);
  const Key key = bits ^ ((bits >> (8 * sizeof(Key) - 1)) & kMost);
  return key < -kMost ? -kMost : key;
}

namespace internal {

// The search for the first largest or smallest value. A NaN wins both, as in `jnp.argmax`.
template <bool is_largest>
struct Ranking {
  template <typename T>
  JAXKIT_DEVICE static bool Beats(T a, T b) {
    // NOLINTNEXTLINE(misc-redundant-expression)
    return b == b && !(is_largest ? a <= b : a >= b);
  }

  // Nothing ranks below this, so if it is never beaten, the first element is equal to it.
  template <typename T>
  JAXKIT_DEVICE static constexpr T Worst() {
    using Limits = std::numeric_limits<T>;
    if constexpr (Limits::has_infinity) {
      return is_largest ? -Limits::infinity() : Limits::infinity();
    } else {
      return is_largest ? Limits::lowest() : Limits::max();
    }
  }

  template <typename T, typename Index>
  JAXKIT_DEVICE Indexed<T, Index> operator()(Indexed<T, Index> a, Indexed<T, Index> b) const {
    const bool is_first = a.index < b.index ? !Beats(b.value, a.value) : Beats(a.value, b.value);
    return is_first ? a : b;
  }

#if !JAXKIT_GPU
  // An integer that is larger for a better value. Compilers vectorise the maximum of integers, but
  // not that of floats.
  template <typename T>
  static auto Merit(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      const auto key = SortKey((is_largest ? value : -value) + T{0});  // The sum makes -0 into 0.
      // NOLINTNEXTLINE(misc-redundant-expression)
      return value != value ? std::numeric_limits<decltype(key)>::max() : key;
    } else {
      return is_largest ? +value : ~+value;
    }
  }
#endif

  // The best of one thread's share of `map(i, rows[i]...)`.
  template <typename Index, typename Map, typename... Rows>
  JAXKIT_DEVICE static auto Search([[maybe_unused]] int thread, [[maybe_unused]] int size,
                                   Index count, Map map, Rows... rows) {
    using T = decltype(map(count, Accumulator<ElementOf<Rows>>()...));
    static_assert(std::is_integral_v<Index> && std::is_arithmetic_v<T>,
                  "the count must be an integer, and `map` must return a number");
    Indexed<T, Index> best = {Worst<T>(), 0};
#if JAXKIT_GPU
    constexpr int kWide = kLanes<ElementOf<typename FirstOf<Rows...>::Type>>;
    const auto take = [&](Index i, auto... elements) {
      const T value = map(i, elements...);
      if (Beats(value, best.value)) best = {value, i};
    };
    const int packs = CountPacks<kWide>(count, DataOf(rows)...);
    JAXKIT_DO_NOT_UNROLL
    for (int first = thread; first < packs; first += size * kLoads) {
      [&](const auto&... loaded) {
        JAXKIT_UNROLL
        for (int load = 0; load < kLoads; ++load) {
          if (load > 0 && first + load * size >= packs) break;
          JAXKIT_UNROLL
          for (int lane = 0; lane < kWide; ++lane)
            take(static_cast<Index>(first + load * size) * kWide + lane, loaded(load, lane)...);
        }
      }(Load<kWide, false>(DataOf(rows), first, size, packs)...);
    }
    for (std::int64_t i = std::int64_t{packs} * kWide + thread; i < count; i += size)
      take(static_cast<Index>(i), static_cast<Accumulator<ElementOf<Rows>>>(rows[i])...);
#else
    if (count <= 8) {  // Too few for vectors.
      auto most = Merit(best.value);
      for (Index i = 0; i < count; ++i) {
        const T value = map(i, static_cast<Accumulator<ElementOf<Rows>>>(DataOf(rows)[i])...);
        const auto merit = Merit(value);
        best.value = merit > most ? value : best.value;
        best.index = merit > most ? i : best.index;
        most = merit > most ? merit : most;
      }
      return best;
    }
    // Three loops, each plain enough to vectorise: a block's values, their best merit, and its
    // place.
    constexpr int kBlock = 256;
    for (std::int64_t first = 0, end = count; first < end; first += kBlock) {
      const int length = end - first < kBlock ? static_cast<int>(end - first) : kBlock;
      T values[kBlock];
      for (int i = 0; i < length; ++i) {
        values[i] = map(static_cast<Index>(static_cast<Index>(first) + i),
                        static_cast<Accumulator<ElementOf<Rows>>>(DataOf(rows)[first + i])...);
      }
      const auto so_far = Merit(best.value);
      auto most = so_far;
      for (int i = 0; i < length; ++i) {
        const auto merit = Merit(values[i]);
        most = merit > most ? merit : most;
      }
      if (most == so_far) continue;
      int place = length - 1;
      for (int i = 0; i < length; ++i) {
        const int candidate = i | (Merit(values[i]) == most ? 0 : kBlock);
        place = candidate < place ? candidate : place;
      }
      best = {values[place], static_cast<Index>(first + place)};
    }
#endif
    return best;
  }
};

}  // namespace internal
}  // namespace JAXKIT_BACKEND
}  // namespace jaxkit
