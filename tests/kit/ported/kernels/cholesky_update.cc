#include <cmath>

#include "jaxkit/dispatch.h"
#include "jaxkit/handler.h"
#include "jaxkit/launch.h"

namespace demo {
namespace {

namespace ffi = xla::ffi;

// One Givens rotation per row folds the vector into the factor. A team shares each row.
template <typename T>
void Update(jaxkit::Context& context, std::int64_t batch, std::int64_t n, const T* factors,
            const T* vectors, T* results) {
  T* remainders = context.Scratch<T>(batch * n);
  context.Copy(vectors, batch * n, remainders);
  jaxkit::ForEachTeam(context, batch, n, [=] JAXKIT_DEVICE(jaxkit::Team team) {
    T* w = remainders + team.item * n;
    for (std::int64_t k = 0; k < n; ++k) {
      const T* row = factors + (team.item * n + k) * n;
      T* out = results + (team.item * n + k) * n;
      const T length = w[k] == 0 ? row[k] : std::hypot(row[k], w[k]);
      const T c = w[k] == 0 ? 1 : row[k] / length;
      const T s = w[k] == 0 ? 0 : w[k] / length;
      for (std::int64_t j = team.thread; j < n; j += team.size) {
        if (j <= k) {
          out[j] = j == k ? length : 0;
          continue;
        }
        const T r = row[j];
        const T rest = w[j];
        out[j] = c * r + s * rest;
        w[j] = c * rest - s * r;
      }
      team.Sync();
    }
  });
}

void CholeskyUpdate(jaxkit::Context& context, ffi::AnyBuffer r, ffi::AnyBuffer w,
                    ffi::Result<ffi::AnyBuffer> result) {
  const jaxkit::Matrices shape = jaxkit::AsMatrices(r, "r");
  const std::int64_t n = shape.rows;
  jaxkit::RequireShape(r, shape.batch.Of({n, n}), "r");
  jaxkit::RequireShape(w, shape.batch.Of({n}), "w");
  jaxkit::RequireShape(*result, shape.batch.Of({n, n}), "the result");
  jaxkit::Dispatch<float, double>(r, "r", [&](auto zero) {
    using T = decltype(zero);
    Update(context, n == 0 ? 0 : shape.batch.count, n, jaxkit::Data<const T>(r, "r"),
           jaxkit::Data<const T>(w, "w"), jaxkit::Data<T>(*result, "the result"));
  });
}

JAXKIT_HANDLER("demo_cholesky_update", CholeskyUpdate);

}  // namespace
}  // namespace demo
