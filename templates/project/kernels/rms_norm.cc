#include "jaxkit/jaxkit.h"

namespace {
using namespace jaxkit;

template <typename T>
void RmsNorm(Context& context, Input<T> x, Input<T> weight, Output<T> y, Output<float> scales, float eps) {
  const Vectors rows = AsVectors(x, "x");
  const std::int64_t n = rows.size;
  RequireShape(weight, {n}, "weight");
  RequireShape(y, ShapeOf(x), "y");
  RequireShape(scales, rows.batch.shape, "the scales");
  ForEachRow<T>(context, rows.batch.count, n, [=] JAXKIT_DEVICE(Team team) {
    const T* row = x.data() + team.item * n;
    const float squares = team.SumOver(
        n, [](float v) { return v * v; }, row);
    const float scale = 1 / std::sqrt(squares / static_cast<float>(n) + eps);
    const auto normalise = [=](float v, float w) { return v * scale * w; };
    team.Transform(n, y.data() + team.item * n, normalise, row, weight);
    if (team.thread == 0) scales[team.item] = scale;
  });
}

JAXKIT_TYPED_HANDLER("myproject_rms_norm", RmsNorm, Types<float, BF16, F16>(), "eps");
}  // namespace
