// Reading an image between its cells, and beyond its edges.
#pragma once

#include <cmath>

#include "core/formulas/host_device.h"
#include "core/primitives/grid_sample.h"

namespace tenon {

inline constexpr double kCubicSharpness = -0.75;

// Keys's cubic convolution kernel, whose slope at distance 1 is `a`.
template <class T>
TN_HD T cubic(T distance, T a = kCubicSharpness) {
  const T x = std::abs(distance);
  if (x >= 2) return 0;
  return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : a * (((x - 5) * x + 8) * x - 4);
}

// Its derivative, for distances up to 2.
template <class T>
TN_HD T cubic_slope(T distance, T a = kCubicSharpness) {
  const T x = std::abs(distance);
  const T slope = x < 1 ? (3 * (a + 2) * x - 2 * (a + 3)) * x : a * ((3 * x - 10) * x + 8);
  return distance < 0 ? -slope : slope;
}

// Applies the padding mode along an axis whose cells lie at 0 to `last`, and multiplies `slope` by
// its derivative.
template <class T>
TN_HD T bring_inside(const prim::GridSample& how, T position, T last, T& slope) {
  using Outside = prim::GridSample::Outside;
  if (how.outside == Outside::kZeros) return position;
  const T low = how.align_corners ? 0 : T{-0.5};
  const T length = last - 2 * low;
  if (how.outside == Outside::kReflection && length > 0 &&
      (position < low || position > low + length)) {
    const T phase = std::fmod(std::abs(position - low), 2 * length);
    if ((position < low) != (phase >= length)) slope = -slope;
    position = low + (phase < length ? phase : 2 * length - phase);
  }
  if (position > 0 && position < last) return position;
  slope = 0;
  return position >= last ? last : 0;
}

}  // namespace tenon
