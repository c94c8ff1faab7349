#include "jaxkit/jaxkit.h"

namespace {
using namespace jaxkit;

template <typename T>
void RmsNorm(Context& context, Input<T> x, Input<T> weight, Output<T> y, Output<float> scales,
             float eps) {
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

// Gives the gradient of x. `scales` has each row's scale, which the forward call has kept.
template <typename T>
void RmsNormBackward(Context& context, Input<T> x, Input<T> weight, Input<T> dy,
                     Input<float> scales, Output<T> dx) {
  const Vectors rows = AsVectors(x, "x");
  const std::int64_t n = rows.size;
  RequireShape(weight, {n}, "weight");
  RequireShape(dy, ShapeOf(x), "dy");
  RequireShape(scales, rows.batch.shape, "the scales");
  RequireShape(dx, ShapeOf(x), "dx");
  // A team reads a row of x and one of dy.
  ForEachRow<T>(context, rows.batch.count, 2 * n, [=] JAXKIT_DEVICE(Team team) {
    const T* in = x.data() + team.item * n;
    const T* incoming = dy.data() + team.item * n;
    const float scale = scales[team.item];
    const auto product = [](float v, float w, float g) { return v * w * g; };
    const float along = team.SumOver(n, product, in, weight, incoming);
    const float shift = along / static_cast<float>(n) * scale * scale;
    const auto gradient = [=](float v, float w, float g) { return scale * (g * w - v * shift); };
    team.Transform(n, dx.data() + team.item * n, gradient, in, weight, incoming);
  });
}

JAXKIT_TYPED_HANDLER("myproject_rms_norm_backward", RmsNormBackward, Types<float, BF16, F16>());
}  // namespace
