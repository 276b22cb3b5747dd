// Views: results that share their input's memory. Dimensions may be negative.
#pragma once

#include "core/tensor.h"

namespace tenon::ops {

// One size may be -1, and for a meta tensor any may be kUnknown. It copies when the strides allow
// no view.
Tensor reshape(const Tensor& x, const Dims& sizes);
Tensor permute(const Tensor& x, const Dims& order);
// The order that undoes `order`, whose dimensions are not negative.
Dims inverse_order(const Dims& order);
Tensor transpose(const Tensor& x, int64_t dim0, int64_t dim1);
// A size of -1 keeps the input's.
Tensor expand(const Tensor& x, const Dims& sizes);
// Python's x[start:end:step] along `dim`.
Tensor slice(const Tensor& x, int64_t dim, int64_t start, int64_t end, int64_t step = 1);
Tensor narrow(const Tensor& x, int64_t dim, int64_t start, int64_t length);
Tensor select(const Tensor& x, int64_t dim, int64_t index);
Tensor squeeze(const Tensor& x, int64_t dim);
Tensor unsqueeze(const Tensor& x, int64_t dim);
Tensor flatten(const Tensor& x, int64_t start_dim, int64_t end_dim);
// One size may be -1.
Tensor unflatten(const Tensor& x, int64_t dim, const Dims& sizes);
Tensor movedim(const Tensor& x, int64_t source, int64_t destination);
Tensor squeeze_all(const Tensor& x);

}  // namespace tenon::ops
