#pragma once

#include "jaxkit/context.h"
#include "jaxkit/dispatch.h"

namespace myproject {

// Column-major matrices to factorise in place. Pivots count from 1, as LAPACK's do.
template <typename T>
struct LuProblem {
  int batch;
  int rows;
  int columns;
  T* matrices;
  std::int32_t* pivots;
};

// Checks the buffers, and calls `factorise` with an LuProblem unless that would be empty.
template <typename Factorise>
void WithLuProblem(jaxkit::Context& context, xla::ffi::AnyBuffer a, xla::ffi::AnyBuffer lu,
                   xla::ffi::Buffer<xla::ffi::S32> pivots, Factorise factorise) {
  const jaxkit::Matrices shape = jaxkit::AsMatrices(a, "a");
  jaxkit::RequireShape(lu, jaxkit::ShapeOf(a), "the factors");
  jaxkit::RequireShape(pivots, shape.batch.Of({std::min(shape.rows, shape.columns)}), "the pivots");
  jaxkit::Dispatch<float, double>(a, "a", [&](auto zero) {
    using T = decltype(zero);
    T* matrices = jaxkit::Data<T>(lu, "the factors");
    if (a.element_count() == 0) return;
    context.Copy(jaxkit::Data<const T>(a, "a"), static_cast<std::int64_t>(a.element_count()),
                 matrices);
    factorise(LuProblem<T>{jaxkit::Narrow<int>(shape.batch.count, "the batch"),
                           jaxkit::Narrow<int>(shape.rows, "the number of rows"),
                           jaxkit::Narrow<int>(shape.columns, "the number of columns"), matrices,
                           pivots.typed_data()});
  });
}

}  // namespace myproject
