// The parts of a random draw that take one number at a time.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/dtype.h"
#include "core/formulas/host_device.h"
#include "core/primitives/random.h"

namespace tenon {

TN_HD_CALL double normal_cdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

// Abramowitz and Stegun's 26.2.23, refined by Halley's method.
TN_HD double normal_quantile(double p) {
  const double tail = std::max(std::min(p, 1 - p), 1e-300);
  const double t = std::sqrt(-2 * std::log(tail));
  double x = (2.515517 + t * (0.802853 + t * 0.010328)) /
                 (1 + t * (1.432788 + t * (0.189269 + t * 0.001308))) -
             t;
  for (int i = 0; i < 2; ++i) {
    const double step =
        (normal_cdf(x) - tail) * std::sqrt(2 * std::numbers::pi) * std::exp(x * x / 2);
    x -= step / (1 + x * step / 2);
  }
  return p > 0.5 ? -x : x;
}

// The type that the numbers are drawn in, before any cast.
inline DType drawn_type(const prim::Random& random, DType output, bool has_probabilities) {
  using Distribution = prim::Random::Distribution;
  if (random.distribution == Distribution::kInteger ||
      random.distribution == Distribution::kPermutation) {
    return DType::kInt64;
  }
  // float32 cannot resolve the distribution function in a tail.
  const bool in_tail =
      random.distribution == Distribution::kTruncatedNormal &&
      (random.low > random.mean + random.std || random.high < random.mean - random.std);
  const bool wide = output == DType::kFloat64 || in_tail || has_probabilities;
  return wide ? DType::kFloat64 : DType::kFloat32;
}

}  // namespace tenon
