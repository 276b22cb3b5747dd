#pragma once

#include "core/tensor.h"

namespace tenon::ops {

// The sizes before the last two of x (..., rows, columns).
Dims batch_sizes(const Tensor& x);

// torch.matmul: vectors, matrices, and batches of matrices that broadcast.
Tensor matmul(const Tensor& a, const Tensor& b);

}  // namespace tenon::ops
