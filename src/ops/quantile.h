// Order statistics. NaN among the elements gives NaN.
#pragma once

#include <span>

#include "ops/sort.h"

namespace tenon::ops {

// The lower of the two middle elements, if there are two.
Tensor median(const Tensor& x);
Ranked median(const Tensor& x, int64_t dim, bool keepdim);

// In the order of tn_quantile_interpolation.
enum class Interpolation : int32_t { kLinear, kLower, kHigher, kNearest, kMidpoint };
// The result has a first dimension for `shares`.
Tensor quantiles(const Tensor& x, std::span<const double> shares, int64_t dim, bool keepdim,
                 Interpolation between);

}  // namespace tenon::ops
