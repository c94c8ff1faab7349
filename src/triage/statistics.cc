#include "triage/statistics.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace jaxstack {

double median(Samples samples) {
  std::ranges::sort(samples);
  return samples.empty() ? 0
                         : (samples[samples.size() / 2] + samples[(samples.size() - 1) / 2]) / 2;
}

// With t = sqrt(degrees) * tan(angle), the density of the angle is cos^(degrees - 1).
double student_quantile(double share, int degrees) {
  constexpr int kSteps = 100'000;
  constexpr double kStep = std::numbers::pi / 2 / kSteps;
  Samples area(kSteps);
  for (std::size_t i = 0; i < area.size(); ++i)
    area[i] = std::pow(std::cos((static_cast<double>(i) + 0.5) * kStep), degrees - 1);
  std::partial_sum(area.begin(), area.end(), area.begin());
  const auto steps = std::ranges::lower_bound(area, share * area.back()) - area.begin();
  return std::sqrt(degrees) * std::tan((static_cast<double>(steps) + 0.5) * kStep);
}

Ratio paired_ratio(Samples a, Samples b, double margin) {
  const int count = static_cast<int>(a.size());
  Samples logs;
  for (std::size_t i = 0; i < a.size(); ++i) logs.push_back(std::log(b[i] / a[i]));
  const double mean = std::accumulate(logs.begin(), logs.end(), 0.0) / count;
  double squares = 0;
  for (const double each : logs) squares += (each - mean) * (each - mean);
  const double error = std::sqrt(squares / (count - 1) / count);
  const double usual = error * student_quantile(0.95, count - 1);
  const double strict = error * student_quantile(0.9999, count - 1);
  return {std::move(a),           std::move(b),
          std::exp(mean),         std::exp(mean - usual),
          std::exp(mean + usual), std::abs(mean) - strict > std::log(margin)};
}

}  // namespace jaxstack
