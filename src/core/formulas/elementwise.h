// The types that element-wise kernels compute in, their integer arithmetic, and their constants.
#pragma once

#include <algorithm>
#include <numbers>
#include <type_traits>

#include "core/dtype.h"
#include "core/formulas/host_device.h"
#include "core/primitives/elementwise.h"

namespace tenon {

// Kernels compute in float, in double, or in int64 for every integer type and bool.
template <class T>
inline constexpr DType kWorkingType = std::is_same_v<T, float>    ? DType::kFloat32
                                      : std::is_same_v<T, double> ? DType::kFloat64
                                                                  : DType::kInt64;

// Calls `body` with a zero of the type that `dtype` is computed in.
template <class Body>
void visit_working(DType dtype, Body&& body) {
  if (is_floating(dtype)) return visit_real(dtype, body);
  body(int64_t{});
}

template <class T>
T scalar_as(Scalar value) {
  return value.integral ? static_cast<T>(value.integer) : static_cast<T>(value.real);
}

// Integer arithmetic wraps around.
TN_HD int64_t wrapping_add(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
TN_HD int64_t wrapping_mul(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}
TN_HD int64_t wrapping_neg(int64_t a) { return wrapping_mul(a, -1); }

TN_HD int64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 ? base : 1) : 0;
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2, base = wrapping_mul(base, base)) {
    if (exponent % 2) result = wrapping_mul(result, base);
  }
  return result;
}

// The rounding functions leave integers as they are.
TN_HD int64_t integer_value(prim::Unary::Function function, int64_t x) {
  using Function = prim::Unary::Function;
  switch (function) {
    case Function::kRelu: return std::max<int64_t>(x, 0);
    case Function::kNeg: return wrapping_neg(x);
    case Function::kAbs: return x < 0 ? wrapping_neg(x) : x;
    case Function::kSign: return (x > 0) - (x < 0);
    case Function::kSquare: return wrapping_mul(x, x);
    default: return x;
  }
}

inline constexpr double kSeluScale = 1.0507009873554805;
inline constexpr double kSeluAlpha = 1.6732632423543772;
// The approximate GELU is x * sigmoid(kGeluLinear * x + kGeluCubic * x^3).
inline constexpr double kGeluLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
inline constexpr double kGeluCubic = 0.044715 * kGeluLinear;

}  // namespace tenon
