#include "jaxkit/jaxkit.h"

namespace {
using namespace jaxkit;

// Two neighbours of a head, which turn together. A row's elements may be of any plain type.
template <typename T>
struct Pair {
  T a, b;
};

template <typename T>
void Rotary(Context& context, Input<T> x, Input<float> cos, Input<float> sin, Output<T> y) {
  const Shape shape = ShapeOf(x);
  const std::int64_t batch = BatchOf(shape, 3, "x").count;
  const std::int64_t places = shape.end()[-3], heads = shape.end()[-2], half = shape.back() / 2;
  Require(shape.back() % 2 == 0, "a head must have an even size, but has ", shape.back());
  RequireShape(cos, {places, half}, "cos");
  RequireShape(sin, {places, half}, "sin");
  RequireShape(y, shape, "y");
  ForEachRow<Pair<T>>(context, batch * places * heads, half, [=] JAXKIT_DEVICE(Team team) {
    const auto turn = [](Pair<T> pair, float c, float s) {
      const float a = pair.a, b = pair.b;
      return Pair<T>{T(a * c - b * s), T(a * s + b * c)};
    };
    const std::int64_t angles = team.item / heads % places * half;
    team.Transform(half, reinterpret_cast<Pair<T>*>(y.data()) + team.item * half, turn,
                   reinterpret_cast<const Pair<T>*>(x.data()) + team.item * half,
                   cos.Part(angles, half), sin.Part(angles, half));
  });
}

JAXKIT_TYPED_HANDLER("myproject_rotary", Rotary, Types<float, BF16>());
}  // namespace
