// Between tensors and single numbers on the host.
#pragma once

#include "core/tensor.h"

namespace tenon::ops {

// A kState error for a meta tensor.
void require_data(const Tensor& x);

// Whether `value` is in the type's range.
bool fits(Scalar value, DType dtype);
// `value` itself, or a kOutOfRange error if it does not fit.
Scalar fitting(Scalar value, DType dtype);

// The value of a tensor with one element. It is integral unless the type is floating-point.
Scalar item(const Tensor& x);

// From `start` to just short of `end`. It is exact when all three are integral.
Tensor arange(Scalar start, Scalar end, Scalar step, DType dtype, Device& device);
// From `start` to `end`, both included and exact.
Tensor linspace(double start, double end, int64_t count, DType dtype, Device& device);
Tensor eye(int64_t rows, int64_t columns, DType dtype, Device& device);

}  // namespace tenon::ops
