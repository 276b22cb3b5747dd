#include <tenon/indexing.h>

#include "autograd/in_place.h"
#include "capi/abi.h"
#include "ops/fft.h"
#include "ops/indexing.h"
#include "ops/rearrange.h"
#include "ops/scatter_reduce.h"
#include "ops/selection.h"
#include "ops/subscript.h"
#include "ops/view.h"

using namespace tenon;
using namespace tenon::capi;

tn_error* tn_gather(const tn_tensor* input, int64_t dim, const tn_tensor* index, tn_tensor** out) {
  return produce(__func__, out, [&] {
    return ops::gather(tensor_arg(input, "input"), dim, tensor_arg(index, "index"));
  });
}

tn_error* tn_scatter(const tn_tensor* input, int64_t dim, const tn_tensor* index,
                     const tn_tensor* src, tn_tensor** out) {
  return produce(__func__, out, [&] {
    return ops::scatter(tensor_arg(input, "input"), dim, tensor_arg(index, "index"),
                        tensor_arg(src, "src"));
  });
}

tn_error* tn_scatter_scalar(const tn_tensor* input, int64_t dim, const tn_tensor* index,
                            double value, tn_tensor** out) {
  return produce(__func__, out, [&] {
    return ops::scatter(tensor_arg(input, "input"), dim, tensor_arg(index, "index"), Scalar(value));
  });
}

tn_error* tn_scatter_scalar_int64(const tn_tensor* input, int64_t dim, const tn_tensor* index,
                                  int64_t value, tn_tensor** out) {
  return produce(__func__, out, [&] {
    return ops::scatter(tensor_arg(input, "input"), dim, tensor_arg(index, "index"), Scalar(value));
  });
}

tn_error* tn_scatter_add(const tn_tensor* input, int64_t dim, const tn_tensor* index,
                         const tn_tensor* src, tn_tensor** out) {
  return produce(__func__, out, [&] {
    return ops::scatter_add(tensor_arg(input, "input"), dim, tensor_arg(index, "index"),
                            tensor_arg(src, "src"));
  });
}

tn_error* tn_index_select(const tn_tensor* input, int64_t dim, const tn_tensor* index,
                          tn_tensor** out) {
  return produce(__func__, out, [&] {
    return ops::index_select(tensor_arg(input, "input"), dim, tensor_arg(index, "index"));
  });
}

tn_error* tn_index_add(const tn_tensor* input, int64_t dim, const tn_tensor* index,
                       const tn_tensor* source, tn_tensor** out) {
  return produce(__func__, out, [&] {
    return ops::index_add(tensor_arg(input, "input"), dim, tensor_arg(index, "index"),
                          tensor_arg(source, "source"));
  });
}

tn_error* tn_flip(const tn_tensor* input, const int64_t* dims, size_t count, tn_tensor** out) {
  return produce(__func__, out, [&] {
    return ops::flip(tensor_arg(input, "input"), dims_arg(dims, count, "dims"));
  });
}

tn_error* tn_tril(const tn_tensor* input, int64_t diagonal, tn_tensor** out) {
  return produce(__func__, out, [&] { return ops::tril(tensor_arg(input, "input"), diagonal); });
}

tn_error* tn_triu(const tn_tensor* input, int64_t diagonal, tn_tensor** out) {
  return produce(__func__, out, [&] { return ops::triu(tensor_arg(input, "input"), diagonal); });
}

tn_error* tn_one_hot(const tn_tensor* index, int64_t num_classes, tn_tensor** out) {
  return produce(__func__, out,
                 [&] { return ops::one_hot(tensor_arg(index, "index"), num_classes); });
}

tn_error* tn_repeat(const tn_tensor* input, const int64_t* repeats, size_t count, tn_tensor** out) {
  return produce(__func__, out, [&] {
    return ops::repeat(tensor_arg(input, "input"), dims_arg(repeats, count, "repeats"));
  });
}

tn_error* tn_repeat_interleave(const tn_tensor* input, int64_t repeats, int64_t dim,
                               tn_tensor** out) {
  return produce(__func__, out,
                 [&] { return ops::repeat_interleave(tensor_arg(input, "input"), repeats, dim); });
}

tn_error* tn_roll(const tn_tensor* input, const int64_t* shifts, const int64_t* dims, size_t count,
                  tn_tensor** out) {
  return produce(__func__, out, [&] {
    return ops::roll(tensor_arg(input, "input"), dims_arg(shifts, count, "shifts"),
                     dims_arg(dims, count, "dims"));
  });
}

tn_error* tn_scatter_reduce(const tn_tensor* input, int64_t dim, const tn_tensor* index,
                            const tn_tensor* src, tn_scatter_reduction reduce, bool include_self,
                            tn_tensor** out) {
  return produce(__func__, out, [&] {
    TN_REQUIRE(reduce >= TN_SCATTER_REDUCTION_SUM && reduce <= TN_SCATTER_REDUCTION_AMIN,
               kInvalidArgument, "reduce is {}, which is no tn_scatter_reduction", reduce);
    return ops::scatter_reduce(tensor_arg(input, "input"), dim, tensor_arg(index, "index"),
                               tensor_arg(src, "src"), ops::Combination{reduce}, include_self);
  });
}

tn_error* tn_nonzero(const tn_tensor* input, tn_tensor** out) {
  return produce(__func__, out, [&] { return ops::nonzero(tensor_arg(input, "input")); });
}

tn_error* tn_masked_select(const tn_tensor* input, const tn_tensor* mask, tn_tensor** out) {
  return produce(__func__, out, [&] {
    return ops::masked_select(tensor_arg(input, "input"), tensor_arg(mask, "mask"));
  });
}

tn_error* tn_index(const tn_tensor* input, tn_tensor* const* indices, size_t count,
                   tn_tensor** out) {
  return produce(__func__, out, [&] {
    return ops::index(tensor_arg(input, "input"), tensors_arg(indices, count, "indices", true));
  });
}

tn_error* tn_index_put(const tn_tensor* input, tn_tensor* const* indices, size_t count,
                       const tn_tensor* values, bool accumulate, tn_tensor** out) {
  return produce(__func__, out, [&] {
    return ops::index_put(tensor_arg(input, "input"), tensors_arg(indices, count, "indices", true),
                          tensor_arg(values, "values"), accumulate);
  });
}

tn_error* tn_tensor_index_put_inplace(tn_tensor* tensor, tn_tensor* const* indices, size_t count,
                                      const tn_tensor* values, bool accumulate) {
  return guard(__func__, [&] {
    const auto held = tensors_arg(indices, count, "indices", true);
    autograd::change_in_place(
        {tensor_arg(tensor, "tensor"), tensor_arg(values, "values")},
        {[&](Inputs x) { ops::index_put_into(x[0], held, x[1], accumulate); },
         [&](Inputs x) { return ops::index_put(x[0], held, x[1], accumulate); }, false, false});
  });
}

tn_error* tn_masked_scatter(const tn_tensor* input, const tn_tensor* mask, const tn_tensor* source,
                            tn_tensor** out) {
  return produce(__func__, out, [&] {
    return ops::masked_scatter(tensor_arg(input, "input"), tensor_arg(mask, "mask"),
                               tensor_arg(source, "source"));
  });
}

tn_error* tn_unfold_dim(const tn_tensor* input, int64_t dim, int64_t size, int64_t step,
                        tn_tensor** out) {
  return produce(__func__, out, [&] {
    const auto x = tensor_arg(input, "input");
    const int axis = wrap_dim(dim, x.rank());
    return ops::movedim(ops::frames(x, axis, size, step), axis + 1, -1);
  });
}

tn_error* tn_meshgrid(tn_tensor* const* vectors, size_t count, bool xy, tn_tensors** out) {
  return produce(__func__, out,
                 [&] { return ops::meshgrid(tensors_arg(vectors, count, "vectors"), xy); });
}
