#include <climits>

#include "jaxkit/jaxkit.h"

namespace {
using namespace jaxkit;

using Leader = Indexed<int, int>;  // An element's SortKey, and its place in the row.

// The best element of a piece of a row, among those that rank below `last`.
template <typename T>
JAXKIT_DEVICE Leader Lead(Team team, const T* row, int n, int first, int size, Leader last) {
  const auto key = [=, after = last.index - first](int i, float v) {
    return SortKey(v) - (i > after ? 1 : 0) < last.value ? SortKey(v) : INT_MIN;
  };
  const Leader best = team.ArgMaxOver(n - first < size ? n - first : size, key, row + first);
  return {best.value, first + best.index};
}

// One pass finds the leader of each piece. Each rank then goes to the best leader, and only that
// one's piece is searched again.
template <typename T>
void TopK(Context& context, Input<T> x, Output<T> values, Output<int> indices, int k) {
  const Vectors rows = AsVectors(x, "x");
  const int n = Narrow<int>(rows.size, "the length of a row");
  int size = 16;  // Of a piece. Near the root of n, both searches are short.
  while (size < 256 && size * size / 2 < n) size *= 2;
  const int pieces = (n - 1) / size + 1;
  Require(k <= n, "k is ", k, ", but a row has ", n, " elements");
  RequireShape(values, rows.batch.Of({k}), "the values");
  RequireShape(indices, rows.batch.Of({k}), "the indices");
  Leader* all = context.Scratch<Leader>(rows.batch.count * pieces);
  ForEachRow<T>(context, rows.batch.count * pieces, size, [=] JAXKIT_DEVICE(Team team) {
    const int first = static_cast<int>(team.item % pieces) * size;
    const Leader best =
        Lead(team, x.data() + team.item / pieces * n, n, first, size, {INT_MAX, -1});
    if (team.thread == 0) all[team.item] = best;
  });
  const auto select = [=] JAXKIT_DEVICE(Team team, Leader * leaders) {
    const T* row = x.data() + team.item * n;
    const auto key = [](int /*piece*/, Leader leader) { return leader.value; };
    team.Transform(pieces, leaders, Same(), all + team.item * pieces);
    for (std::int64_t at = team.item * k; at < (team.item + 1) * k; ++at) {
      team.Sync();
      const int piece = team.ArgMaxOver(pieces, key, leaders).index;
      const Leader best = leaders[piece], next = Lead(team, row, n, piece * size, size, best);
      team.Sync();
      if (team.thread == 0) indices[at] = best.index, leaders[piece] = next;
    }
    team.Sync();
    const auto element = [=](int i) { return row[i]; };
    team.Transform(k, values.data() + team.item * k, element, indices.data() + team.item * k);
  };
  const TeamScratch<Leader> scratch = {pieces};
  ForEachRow<T>(context, rows.batch.count, std::max(size, 2 * pieces), scratch, select);
}

JAXKIT_TYPED_HANDLER("myproject_top_k", TopK, Types<float, BF16>(), "k");
}  // namespace
