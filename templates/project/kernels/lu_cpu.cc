// Plain Gaussian elimination, so that the operation also runs where there is no vendor library.

#include <cmath>

#include "jaxkit/handler.h"
#include "kernels/lu.h"

namespace myproject {
namespace {

namespace ffi = xla::ffi;

template <typename T>
void Eliminate(T* a, std::int64_t rows, std::int64_t columns, std::int32_t* pivots) {
  for (std::int64_t k = 0; k < std::min(rows, columns); ++k) {
    T* column = a + k * rows;
    const std::int64_t pivot =
        std::max_element(column + k, column + rows,
                         [](T x, T y) { return std::abs(x) < std::abs(y); }) -
        column;
    pivots[k] = static_cast<std::int32_t>(pivot + 1);
    if (column[pivot] == 0) continue;
    for (std::int64_t j = 0; j < columns; ++j) std::swap(a[j * rows + k], a[j * rows + pivot]);
    for (std::int64_t i = k + 1; i < rows; ++i) column[i] /= column[k];
    for (std::int64_t j = k + 1; j < columns; ++j) {
      for (std::int64_t i = k + 1; i < rows; ++i) a[j * rows + i] -= column[i] * a[j * rows + k];
    }
  }
}

void Lu(jaxkit::Context& context, ffi::AnyBuffer a, ffi::Result<ffi::AnyBuffer> lu,
        ffi::ResultBuffer<ffi::S32> pivots) {
  WithLuProblem(context, a, *lu, *pivots, [](auto problem) {
    for (std::int64_t item = 0; item < problem.batch; ++item) {
      Eliminate(problem.matrices + item * problem.rows * problem.columns, problem.rows,
                problem.columns, problem.pivots + item * std::min(problem.rows, problem.columns));
    }
  });
}

JAXKIT_HANDLER("myproject_lu", Lu);

}  // namespace
}  // namespace myproject
