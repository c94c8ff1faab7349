// Threefry-2x32 with 20 rounds, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".

#include "jaxkit/handler.h"
#include "jaxkit/launch.h"

namespace demo {
namespace {

namespace ffi = xla::ffi;
using Word = std::uint32_t;
using Words = ffi::Buffer<ffi::U32>;

struct Pair {
  Word a;
  Word b;
};

template <int... kRotations>
JAXKIT_DEVICE Pair Mix(Pair x, Word key_a, Word key_b) {
  ((x.a += x.b, x.b = ((x.b << kRotations) | (x.b >> (32 - kRotations))) ^ x.a), ...);
  return {x.a + key_a, x.b + key_b};
}

JAXKIT_DEVICE Pair Encrypt(Pair key, Pair x) {
  const Word parity = key.a ^ key.b ^ 0x1BD11BDA;
  x = Mix<13, 15, 26, 6>({x.a + key.a, x.b + key.b}, key.b, parity + 1);
  x = Mix<17, 29, 16, 24>(x, parity, key.a + 2);
  x = Mix<13, 15, 26, 6>(x, key.a, key.b + 3);
  x = Mix<17, 29, 16, 24>(x, key.b, parity + 4);
  return Mix<13, 15, 26, 6>(x, parity, key.a + 5);
}

// The keys' shape leads that of the counts, so that one key need not be copied for each count.
void Threefry(jaxkit::Context& context, Words key_a, Words key_b, Words x_a, Words x_b,
              ffi::Result<Words> y_a, ffi::Result<Words> y_b) {
  const jaxkit::Shape shape = jaxkit::ShapeOf(x_a);
  for (const Words& other : {x_b, *y_a, *y_b})
    jaxkit::RequireShape(other, shape, "each count and result");
  jaxkit::Shape leading = shape;
  leading.resize(std::min(shape.size(), key_a.dimensions().size()));
  for (const Words& key : {key_a, key_b}) jaxkit::RequireShape(key, leading, "each key");
  const std::int64_t count = jaxkit::ElementCount(shape);
  if (count == 0) return;

  const std::int64_t per_key = count / jaxkit::ElementCount(leading);
  const Word* k0 = key_a.typed_data();
  const Word* k1 = key_b.typed_data();
  const Word* x0 = x_a.typed_data();
  const Word* x1 = x_b.typed_data();
  Word* y0 = y_a->typed_data();
  Word* y1 = y_b->typed_data();
  const auto encrypt = [=] JAXKIT_DEVICE(std::int64_t key, std::int64_t i) {
    const Pair y = Encrypt({k0[key], k1[key]}, {x0[i], x1[i]});
    y0[i] = y.a;
    y1[i] = y.b;
  };
  // A division would cost as much as the cipher, so the two usual cases do without.
  if (per_key == count) {
    jaxkit::ForEach(context, count, [=] JAXKIT_DEVICE(std::int64_t i) { encrypt(0, i); });
  } else if (per_key == 1) {
    jaxkit::ForEach(context, count, [=] JAXKIT_DEVICE(std::int64_t i) { encrypt(i, i); });
  } else {
    jaxkit::ForEach(context, count, [=] JAXKIT_DEVICE(std::int64_t i) { encrypt(i / per_key, i); });
  }
}

JAXKIT_HANDLER("demo_threefry2x32", Threefry);

}  // namespace
}  // namespace demo
