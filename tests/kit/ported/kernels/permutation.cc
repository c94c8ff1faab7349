#include "jaxkit/handler.h"
#include "jaxkit/launch.h"

namespace demo {
namespace {

namespace ffi = xla::ffi;

constexpr int kTeam = 128;
constexpr int kTile = kTeam * 33;

JAXKIT_DEVICE void Permute(const std::int32_t* pivots, int count, std::int32_t* row, int size) {
  for (int i = 0; i < size; ++i) row[i] = i;
  for (int i = 0; i < count; ++i) {
    const std::int32_t other = pivots[i];
    // Data cannot be refused from a GPU, so a pivot out of range swaps nothing.
    if (other < 0 || other >= size) continue;
    const std::int32_t moved = row[i];
    row[i] = row[other];
    row[other] = moved;
  }
}

// Short rows are swapped in shared memory, so that the team reads and writes whole lines.
void PermuteInTiles(jaxkit::Context& context, std::int64_t batch, const std::int32_t* in, int count,
                    std::int32_t* out, int size) {
  const int stride = size | 1;  // An odd one spreads the rows over the memory banks.
  const int most = std::min(kTeam, kTile / stride);
  jaxkit::ForEachTeam(
      context, (batch + most - 1) / most, kTeam, [=] JAXKIT_DEVICE(jaxkit::Team team) {
        JAXKIT_SHARED std::int32_t pivots[kTile];
        JAXKIT_SHARED std::int32_t rows[kTile];
        const std::int64_t first = team.item * most;
        const int here = batch - first < most ? static_cast<int>(batch - first) : most;
        for (int i = team.thread; i < here * count; i += team.size)
          pivots[i / count * stride + i % count] = in[first * count + i];
        team.Sync();
        for (int at = team.thread * stride; at < here * stride; at += team.size * stride)
          Permute(&pivots[at], count, &rows[at], size);
        team.Sync();
        for (int i = team.thread; i < here * size; i += team.size)
          out[first * size + i] = rows[i / size * stride + i % size];
      });
}

void PivotsToPermutation(jaxkit::Context& context, ffi::Buffer<ffi::S32> pivots,
                         ffi::ResultBuffer<ffi::S32> permutation) {
  const jaxkit::Vectors swaps = jaxkit::AsVectors(pivots, "pivots");
  const int size = jaxkit::Narrow<int>(jaxkit::AsVectors(*permutation, "the result").size,
                                       "the permutation's size");
  jaxkit::RequireShape(*permutation, swaps.batch.Of({size}), "the result");
  jaxkit::Require(swaps.size <= size, "there are ", swaps.size, " pivots for a permutation of ",
                  size);
  if (size == 0) return;

  const int count = static_cast<int>(swaps.size);
  const std::int32_t* in = pivots.typed_data();
  std::int32_t* out = permutation->typed_data();
  if (size < kTile / kTeam * 4)
    return PermuteInTiles(context, swaps.batch.count, in, count, out, size);
  jaxkit::ForEach(context, swaps.batch.count, [=] JAXKIT_DEVICE(std::int64_t item) {
    Permute(in + item * count, count, out + item * size, size);
  });
}

JAXKIT_HANDLER("demo_lu_pivots_to_permutation", PivotsToPermutation);

}  // namespace
}  // namespace demo
