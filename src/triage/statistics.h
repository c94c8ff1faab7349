#pragma once

#include <vector>

namespace jaxstack {

using Samples = std::vector<double>;

double median(Samples samples);

// How many times as large B is as A, from runs that took turns.
struct Ratio {
  Samples a, b;
  double value = 1;
  double low = 1, high = 1;  // The 95% confidence interval.
  bool is_different = false;
};

// Pairs run close together, so a machine that slows down affects both alike. The interval is
// Student's, on the logarithms of the pairs' ratios. A report has many ratios, and none of them may
// call a build different from itself. So that takes far more than the interval: the whole one for
// 99.99% must lie beyond the factor `margin`. All samples must be above 0.
Ratio paired_ratio(Samples a, Samples b, double margin);

// The t below which, in either direction, that share of Student's distribution lies.
double student_quantile(double share, int degrees);

}  // namespace jaxstack
