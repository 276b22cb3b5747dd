// Copies, casts and fills, for other kernels too.
#pragma once

#include "call.h"

namespace tenon::cuda {

// Broadcasts the source to the target's shape and casts it to its type. Any strides will do.
void copy_elements(Call& call, const View& target, const View& source);
void fill_elements(Call& call, const View& target, Scalar value);

// `x` itself if it is not present or is as asked, and otherwise a copy in scratch memory.
View with_layout(Call& call, const View& x, Layout layout = Layout::kContiguous);
View with_dtype(Call& call, const View& x, DType dtype);

}  // namespace tenon::cuda
