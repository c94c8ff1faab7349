#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <utility>

#include "jaxkit/context.h"
#include "jaxkit/team.h"

#if !JAXKIT_GPU
#include "jaxkit/parallel.h"
#endif

namespace jaxkit {
inline namespace JAXKIT_BACKEND {

// Asks for `count` uninitialised elements that each team has to itself while it runs.
template <typename T>
struct TeamScratch {
  static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= 16);
  std::int64_t count;
};

#if JAXKIT_GPU
namespace internal {

// What the teams' scratch memory asks of a launch.
struct Room {
  bool is_wanted = false;
  unsigned shared_bytes = 0;                                           // For each block.
  std::int64_t most_teams = std::numeric_limits<std::int64_t>::max();  // At a time.
};

// Scratch comes in these, so that each team's is aligned for packs.
struct alignas(16) Unit {
  unsigned char bytes[16];
};

// Gives `body` its team's part of the block's shared memory, or else of `slots` in device memory.
template <typename T, typename Body>
struct WithScratch {
  Body body;
  std::int64_t units;  // For each team.
  Unit* memory = nullptr;
  std::int64_t slots = 0;

  __device__ void operator()(const Team& team) {
    extern __shared__ Unit jaxkit_team_scratch[];
    body(team, reinterpret_cast<T*>(memory != nullptr
                                        ? memory + team.item % slots * units
                                        : jaxkit_team_scratch + threadIdx.x / team.size * units));
  }

  // Teams that do not fit shared memory take turns at a bounded amount of device memory.
  Room Reserve(Context& context, std::int64_t teams, int teams_in_block) {
    constexpr std::int64_t kSharedUnits = (32 << 10) / 16;
    constexpr std::int64_t kDeviceUnits = (256 << 20) / 16;
    if (units <= kSharedUnits / teams_in_block)
      return {true, static_cast<unsigned>(units * teams_in_block * 16)};
    slots = std::clamp<std::int64_t>(kDeviceUnits / units, 1, teams);
    memory = context.Scratch<Unit>(slots * units);
    return {true, 0, slots};
  }
};

template <typename T, typename Body>
WithScratch<T, Body> Lend(TeamScratch<T> scratch, Body body) {
  return {body, (ElementCount({scratch.count, std::int64_t{sizeof(T)}}) + 15) / 16};
}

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

// The team of most short rows has a kernel of its own, in which its size is a constant.
inline constexpr int kShortShift = 3;

// Teams of 1 << `shift` threads. A loop over the rows would cost a sixth of the registers.
template <bool is_short, typename Body>
__global__ void __launch_bounds__(1024, 1)
    EachRow(std::int64_t first, unsigned count, int shift, Body body) {
  if (is_short) shift = kShortShift;
  const unsigned own = blockIdx.x * blockDim.x + threadIdx.x;
  if (own >> shift < count)
    body(Team{first + (own >> shift), static_cast<int>(own) & ((1 << shift) - 1), 1 << shift});
}

// Whether the code that this device runs for the kernel was compiled with clusters.
template <typename Kernel>
bool HasClusters([[maybe_unused]] Kernel kernel) {
#if defined(__HIP__)
  return false;
#else
  cudaFuncAttributes attributes;
  JAXKIT_CHECK(cudaFuncGetAttributes(&attributes, kernel));
  return attributes.ptxVersion >= 90;
#endif
}

inline int TeamThreads(std::int64_t width) {
  return static_cast<int>((std::clamp<std::int64_t>(width, 1, 1024) + 31) / 32 * 32);
}

template <typename Body>
void LaunchTeams(Stream stream, std::int64_t count, int threads, Room room, Body body) {
  const unsigned blocks = Blocks(std::min(count, room.most_teams), threads);
  EachTeam<<<blocks, threads, room.shared_bytes, stream>>>(count, body);
  JAXKIT_CHECK(JAXKIT_RUNTIME(GetLastError)());
}

// A thread gets four packs, as far as one block goes, and two of the very shortest rows.
inline int RowShift(std::int64_t packs) {
  if (packs <= 8) return packs <= 4 ? 1 : 2;
  int shift = kShortShift;
  while (shift < 10 && (std::int64_t{4} << shift) < packs) ++shift;
  return shift;
}

// Small teams share a block.
inline unsigned BlockThreads(int shift) { return shift <= 5 ? 128 : 1 << shift; }

// A longer row is spread over a cluster, at eight packs to a thread, so that fewer rows are under
// way and each is still in the cache for its second pass. A team with scratch stays in one block.
template <typename Body>
void LaunchRows(Stream stream, std::int64_t count, std::int64_t packs, Room room, Body body) {
  int shift = RowShift(packs);
  const auto kernel = shift == kShortShift ? EachRow<true, Body> : EachRow<false, Body>;
  const bool is_cluster = packs > 4096 && !room.is_wanted && HasClusters(kernel);
  while (is_cluster && (1 << shift) < kClusterThreads && (std::int64_t{8} << shift) < packs)
    ++shift;
  const unsigned threads = is_cluster ? (1 << shift) / kClusterBlocks : BlockThreads(shift);
  const std::int64_t most = std::min((std::int64_t{1} << 30) >> shift, room.most_teams);
  for (std::int64_t first = 0; first < count; first += most) {
    const auto rows = static_cast<unsigned>(std::min(most, count - first));
    const unsigned blocks = ((rows << shift) - 1) / threads + 1;
#if !defined(__HIP__)
    if (is_cluster) {
      cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
      cluster.val.clusterDim = {kClusterBlocks, 1, 1};
      const cudaLaunchConfig_t config = {blocks, threads, 0, stream, &cluster, 1};
      JAXKIT_CHECK(cudaLaunchKernelEx(&config, kernel, first, rows, shift, body));
      continue;
    }
#endif
    kernel<<<blocks, threads, room.shared_bytes, stream>>>(first, rows, shift, body);
    JAXKIT_CHECK(JAXKIT_RUNTIME(GetLastError)());
  }
}

}  // namespace internal
#endif

namespace internal {

// nvcc lets no device lambda capture a pack.
template <typename Out, typename Map, typename... Ts>
struct TransformPiece {
  static constexpr std::int64_t kLength = 4096;
  std::int64_t count;
  Out* out;
  Map map;
  const void* inputs[sizeof...(Ts)];

  template <std::size_t... index>
  JAXKIT_DEVICE void Run(const Team& team, std::index_sequence<index...> /*indices*/) const {
    const std::int64_t first = team.item * kLength;
    team.Transform(count - first < kLength ? count - first : kLength, out + first, map,
                   static_cast<const Ts*>(inputs[index]) + first...);
  }
  JAXKIT_DEVICE void operator()(const Team& team) const {
    Run(team, std::index_sequence_for<Ts...>());
  }
};

}  // namespace internal

// Runs `body(i)` for each i below `count`, in any order and several at once. Write it as
// `[=] JAXKIT_DEVICE(...)`.
template <typename Body>
void ForEach([[maybe_unused]] const Context& context, std::int64_t count, Body body) {
#if JAXKIT_GPU
  if (count == 0) return;
  constexpr int kThreads = 256;
  internal::EachIndex<<<internal::Blocks((count - 1) / kThreads + 1, kThreads), kThreads, 0,
                        context.stream()>>>(count, body);
  JAXKIT_CHECK(JAXKIT_RUNTIME(GetLastError)());
#else
  parallel::For(context.thread_pool(), count, body);
#endif
}

// Runs `body(team)` for each of `count` items, with about `width` threads to a team.
template <typename Body>
void ForEachTeam([[maybe_unused]] const Context& context, std::int64_t count,
                 [[maybe_unused]] std::int64_t width, Body body) {
#if JAXKIT_GPU
  if (count == 0) return;
  internal::LaunchTeams(context.stream(), count, internal::TeamThreads(width), {}, body);
#else
  parallel::For(context.thread_pool(), count, [=](std::int64_t item) mutable {
    body(Team{item, 0, 1});
  });
#endif
}

// The same with teams of the size that suits `SumOver` and `Transform`, where each reads `length`
// elements of type T in its own rows. A team need not be one block, so the body must not use
// JAXKIT_SHARED.
template <typename T, typename Body>
void ForEachRow(const Context& context, std::int64_t count, std::int64_t length, Body body) {
#if JAXKIT_GPU
  internal::LaunchRows(context.stream(), count, length / internal::kLanes<T>, {}, body);
#else
  ForEachTeam(context, count, length, body);
#endif
}

// The `length` to give `ForEachRow` if its teams scan `count` rows of `n` elements. A scan reads
// its row once, so small teams do best, unless there are too few rows to fill a GPU.
inline std::int64_t ScanLength(std::int64_t count, std::int64_t n) {
  const std::int64_t filling = (std::int64_t{1} << 21) / std::max<std::int64_t>(count, 1);
  return std::min(n, std::max(std::clamp<std::int64_t>(n / 4, 512, 4096), filling));
}

// `ForEachTeam` with `body(team, scratch)`. On a GPU that is shared memory, if it fits.
template <typename S, typename Body>
void ForEachTeam(Context& context, std::int64_t count, [[maybe_unused]] std::int64_t width,
                 TeamScratch<S> scratch, Body body) {
  if (count == 0) return;
#if JAXKIT_GPU
  auto lent = internal::Lend(scratch, body);
  const internal::Room room = lent.Reserve(context, count, 1);
  internal::LaunchTeams(context.stream(), count, internal::TeamThreads(width), room, lent);
#else
  const auto size = static_cast<std::size_t>(ElementCount({scratch.count}));
  parallel::Spread(context.thread_pool(), count, [&](std::int64_t begin, std::int64_t end) {
    const std::unique_ptr<S[]> memory(new S[size]);
    const auto each = [body, own = memory.get()](std::int64_t item) mutable {
      body(Team{item, 0, 1}, own);
    };
    parallel::BestLoop(each, begin, end);
  });
#endif
}

// `ForEachRow` with `body(team, scratch)`.
template <typename T, typename S, typename Body>
void ForEachRow(Context& context, std::int64_t count, std::int64_t length, TeamScratch<S> scratch,
                Body body) {
#if JAXKIT_GPU
  if (count == 0) return;
  const std::int64_t packs = length / internal::kLanes<T>;
  const int shift = internal::RowShift(packs);
  auto lent = internal::Lend(scratch, body);
  const internal::Room room = lent.Reserve(context, count, internal::BlockThreads(shift) >> shift);
  internal::LaunchRows(context.stream(), count, packs, room, lent);
#else
  ForEachTeam(context, count, length, scratch, body);
#endif
}

// Sets `out[i]` to `map(inputs[i]...)` for each i below `count`, with wide loads and stores.
template <typename Out, typename Map, typename... Ts>
void Transform(const Context& context, std::int64_t count, Out* out, Map map, const Ts*... inputs) {
  using Piece = internal::TransformPiece<Out, Map, Ts...>;
  ForEachRow<Out>(context, (count + Piece::kLength - 1) / Piece::kLength, Piece::kLength,
                  Piece{count, out, map, {inputs...}});
}

}  // namespace JAXKIT_BACKEND
}  // namespace jaxkit
