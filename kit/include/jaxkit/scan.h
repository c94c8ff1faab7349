#pragma once

// A team's scan along a row. All but `Direction` is internal to team.h.

#include <cstdint>
#include <cstring>

#include "jaxkit/exchange.h"
#include "jaxkit/packs.h"

namespace jaxkit {

// The end of a row at which a scan starts: the first element, or the last.
enum class Direction : std::uint8_t { kForward, kBackward };

inline namespace JAXKIT_BACKEND {
namespace internal {

template <bool is_exclusive, typename R, typename Out, typename Combine, typename Map,
          typename Finish>
struct RowScan {
  int thread;
  int size;
  Out* out;
  R identity;
  Combine combine;
  Map map;
  Finish finish;

  // Takes one more element into `sum`, and returns the result for its place.
  JAXKIT_DEVICE Accumulator<Out> Step(R& sum, const R& element) const {
    const R before = sum;
    sum = combine(sum, element);
    return static_cast<Accumulator<Out>>(finish(is_exclusive ? before : sum));
  }

#if JAXKIT_GPU
  // Four would spill registers.
  static constexpr int kTileLoads = 2;

  // A thread's packs of one tile. They stay as they were loaded, since converted elements would
  // not fit the registers.
  template <typename T, int lanes>
  struct Held {
    int words[kTileLoads][(sizeof(Pack<T, lanes>) + 3) / 4];

    __device__ Accumulator<T> operator()(int load, int lane) const {
      Pack<T, lanes> pack;
      memcpy(&pack, words[load], sizeof pack);
      return static_cast<Accumulator<T>>(pack.values[lane]);
    }

    // Keeps the compiler from saving the conversions of the first reading for the second.
    __device__ void Forget() {
#if !defined(__HIP__)
      JAXKIT_UNROLL
      for (auto& pack : words) {
        JAXKIT_UNROLL
        for (int& word : pack) asm volatile("" : "+r"(word));
      }
#endif
    }
  };

  // The packs at `data`, `step` elements on and so on, while `left` lasts at `width` for each.
  template <int lanes, bool is_own, typename T>
  __device__ static Held<T, lanes> Hold(const T* data, int step, int left, int width) {
    Held<T, lanes> held = {};
    JAXKIT_UNROLL
    for (int load = 0; load < kTileLoads; ++load) {
      if (load * width < left)
        LoadWords<is_own>(reinterpret_cast<const Pack<T, lanes>*>(data + load * step),
                          held.words[load]);
    }
    return held;
  }

  // Scans the `packs` packs from element `first` on, after `carry`, and returns the new carry.
  //
  // The team takes a tile at a time. In it each group of threads has a stretch, which it reads in
  // a few coalesced loads. A thread sums each of its packs, shuffles give it the sum of all that
  // precedes the pack in the stretch, and one meeting of the groups gives what precedes that.
  // Then it goes through its packs again. So memory is read once, and order is kept throughout.
  template <int lanes, bool is_backward, typename... Rows>
  __device__ R Packs(std::int64_t first, std::int64_t packs, R carry, Rows... rows) const {
    constexpr int kSign = is_backward ? -1 : 1;
    const auto nth = [](int lane) { return is_backward ? lanes - 1 - lane : lane; };
    const int width = min(size, 32);
    const int lane = thread & (width - 1);
    const int own = (thread - lane) * kTileLoads + lane;
    const int tile = size * kTileLoads;
    const int step = kSign * width * lanes;
    std::int64_t at = first + (is_backward ? packs - 1 - own : own) * lanes;
    JAXKIT_DO_NOT_UNROLL
    for (; packs > 0; packs -= tile, at += kSign * tile * lanes) {
      const int left = static_cast<int>(packs < 2 * tile ? packs : 2 * tile) - own;
      [&](auto... held) {
        // Groups that wait for each other would leave the memory idle.
        if (lanes > 1 && size > 32) {
          JAXKIT_UNROLL
          for (int load = 0; load < kTileLoads; ++load) {
            if (tile + load * width < left)
              (PrefetchLine(DataOf(rows) + at + kSign * tile * lanes + load * step), ...);
          }
        }
        R before[kTileLoads];
        R stretch = identity;
        JAXKIT_UNROLL
        for (int load = 0; load < kTileLoads; ++load) {
          before[load] = stretch;
          if (load * width - lane >= left) continue;  // So does the whole group.
          R sum = identity;
          if (load * width < left) {
            sum = map(held(load, nth(0))...);
            JAXKIT_UNROLL
            for (int i = 1; i < lanes; ++i) sum = combine(sum, map(held(load, nth(i))...));
          }
          sum = ScanAmong(sum, combine, lane, width);
          const R earlier = Shuffle<From::kEarlier>(sum, 1, width);
          if (lane > 0) before[load] = combine(stretch, earlier);
          stretch = combine(stretch, Shuffle<From::kLane>(sum, width - 1, width));
        }
        const Prefix<R> groups = ScanGroups(stretch, identity, combine, thread, size);
        const R start = combine(carry, groups.before);
        carry = combine(carry, groups.total);
        (held.Forget(), ...);
        JAXKIT_UNROLL
        for (int load = 0; load < kTileLoads; ++load) {
          if (load * width >= left) break;
          R sum = combine(start, before[load]);
          Pack<Out, lanes> pack;
          JAXKIT_UNROLL
          for (int i = 0; i < lanes; ++i)
            pack.values[nth(i)] = static_cast<Out>(Step(sum, map(held(load, nth(i))...)));
          StoreOnce(reinterpret_cast<Pack<Out, lanes>*>(out + at + load * step), pack);
        }
      }(Hold<lanes, kIsOwn<Rows>>(DataOf(rows) + at, step, left, width)...);
    }
    return carry;
  }

  template <typename... Rows>
  __device__ R operator()(std::int64_t count, Direction direction, Rows... rows) const {
    constexpr int kWide = kLanes<Out>;
    const int packs = CountPacks<kWide>(count, out, DataOf(rows)...);
    const std::int64_t packed = std::int64_t{packs} * kWide;
    if (direction == Direction::kForward) {
      const R carry = Packs<kWide, false>(0, packs, identity, rows...);
      return Packs<1, false>(packed, count - packed, carry, rows...);
    }
    const R carry = Packs<1, true>(packed, count - packed, identity, rows...);
    return Packs<kWide, true>(0, packs, carry, rows...);
  }
#else
  // The scan itself takes one element at a time. Narrowing its results does not, so that is done
  // for a block of them afterwards.
  template <typename... Rows>
  R operator()(std::int64_t count, Direction direction, Rows... rows) const {
    constexpr std::int64_t kBlock = 128;
    constexpr bool kNarrows = !std::is_same_v<Out, Accumulator<Out>>;
    const bool is_backward = direction == Direction::kBackward;
    const std::int64_t step = is_backward ? -1 : 1;
    R sum = identity;
    for (std::int64_t done = 0; done < count; done += kBlock) {
      const std::int64_t length = count - done < kBlock ? count - done : kBlock;
      const std::int64_t first = is_backward ? count - done - length : done;
      Accumulator<Out> wide[kNarrows ? kBlock : 1];
      Accumulator<Out>* results = wide;
      if constexpr (!kNarrows) results = out + first;
      const std::int64_t end = is_backward ? -1 : length;
      for (std::int64_t i = is_backward ? length - 1 : 0; i != end; i += step)
        results[i] = Step(sum, map(static_cast<Accumulator<ElementOf<Rows>>>(rows[first + i])...));
      if constexpr (kNarrows) {
        for (std::int64_t i = 0; i < length; ++i) out[first + i] = static_cast<Out>(wide[i]);
      }
    }
    return sum;
  }
#endif
};

}  // namespace internal
}  // namespace JAXKIT_BACKEND
}  // namespace jaxkit
