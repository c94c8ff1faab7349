#include "jaxkit/jaxkit.h"

namespace {
using namespace jaxkit;

// A stretch of a row: its sum since the last restart, and whether it has one.
struct Stretch {
  float sum;
  int restarts;
};

template <typename T>
void SegmentCumsum(Context& context, Input<T> x, Input<bool> restarts, Output<T> y, bool reverse) {
  const Vectors rows = AsVectors(x, "x");
  const std::int64_t count = rows.batch.count, n = rows.size;
  RequireShape(restarts, ShapeOf(x), "restarts");
  RequireShape(y, ShapeOf(x), "y");
  const Direction direction = reverse ? Direction::kBackward : Direction::kForward;
  ForEachRow<T>(context, count, ScanLength(count, n), [=] JAXKIT_DEVICE(Team team) {
    const auto join = [](Stretch a, Stretch b) {
      return Stretch{b.restarts != 0 ? b.sum : a.sum + b.sum, a.restarts | b.restarts};
    };
    const auto single = [](float v, bool restart) { return Stretch{v, restart}; };
    const auto sum = [](Stretch whole) { return whole.sum; };
    const std::int64_t first = team.item * n;
    team.InclusiveScanOver(n, direction, y.data() + first, Stretch{}, join, single, sum,
                           x.data() + first, restarts.data() + first);
  });
}

JAXKIT_TYPED_HANDLER("myproject_segment_cumsum", SegmentCumsum, Types<float, BF16>(), "reverse");
}  // namespace
