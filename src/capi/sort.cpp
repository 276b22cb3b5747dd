#include <tenon/sort.h>

#include "capi/abi.h"
#include "ops/quantile.h"
#include "ops/scan.h"
#include "ops/selection.h"
#include "ops/sort.h"

using namespace tenon;
using namespace tenon::capi;

tn_error* tn_argmax(const tn_tensor* input, int64_t dim, bool keepdim, tn_tensor** out) {
  return produce(__func__, out,
                 [&] { return ops::argmax(tensor_arg(input, "input"), dim, keepdim); });
}

tn_error* tn_argmin(const tn_tensor* input, int64_t dim, bool keepdim, tn_tensor** out) {
  return produce(__func__, out,
                 [&] { return ops::argmin(tensor_arg(input, "input"), dim, keepdim); });
}

tn_error* tn_max_dim(const tn_tensor* input, int64_t dim, bool keepdim, tn_tensor** values,
                     tn_tensor** indices) {
  return produce(__func__, values, indices,
                 [&] { return ops::max_dim(tensor_arg(input, "input"), dim, keepdim); });
}

tn_error* tn_min_dim(const tn_tensor* input, int64_t dim, bool keepdim, tn_tensor** values,
                     tn_tensor** indices) {
  return produce(__func__, values, indices,
                 [&] { return ops::min_dim(tensor_arg(input, "input"), dim, keepdim); });
}

tn_error* tn_sort(const tn_tensor* input, int64_t dim, bool descending, tn_tensor** values,
                  tn_tensor** indices) {
  return produce(__func__, values, indices,
                 [&] { return ops::sort(tensor_arg(input, "input"), dim, descending); });
}

tn_error* tn_argsort(const tn_tensor* input, int64_t dim, bool descending, tn_tensor** out) {
  return produce(__func__, out,
                 [&] { return ops::argsort(tensor_arg(input, "input"), dim, descending); });
}

tn_error* tn_topk(const tn_tensor* input, int64_t k, int64_t dim, bool largest, tn_tensor** values,
                  tn_tensor** indices) {
  return produce(__func__, values, indices,
                 [&] { return ops::topk(tensor_arg(input, "input"), k, dim, largest); });
}

tn_error* tn_cumsum(const tn_tensor* input, int64_t dim, tn_tensor** out) {
  return produce(__func__, out, [&] { return ops::cumsum(tensor_arg(input, "input"), dim); });
}

tn_error* tn_cumprod(const tn_tensor* input, int64_t dim, tn_tensor** out) {
  return produce(__func__, out, [&] { return ops::cumprod(tensor_arg(input, "input"), dim); });
}

tn_error* tn_logcumsumexp(const tn_tensor* input, int64_t dim, tn_tensor** out) {
  return produce(__func__, out, [&] { return ops::logcumsumexp(tensor_arg(input, "input"), dim); });
}

tn_error* tn_unique(const tn_tensor* input, int64_t dim, bool sorted, tn_tensors** out) {
  return produce(__func__, out, [&] {
    const ops::Distinct found = ops::unique(tensor_arg(input, "input"), dim, sorted);
    return NamedTensors{{"values", found.values},
                        {"inverse", found.inverse},
                        {"counts", found.counts},
                        {"indices", found.firsts}};
  });
}

tn_error* tn_median(const tn_tensor* input, tn_tensor** out) {
  return produce(__func__, out, [&] { return ops::median(tensor_arg(input, "input")); });
}

tn_error* tn_median_dim(const tn_tensor* input, int64_t dim, bool keepdim, tn_tensor** values,
                        tn_tensor** indices) {
  return produce(__func__, values, indices,
                 [&] { return ops::median(tensor_arg(input, "input"), dim, keepdim); });
}

tn_error* tn_quantile(const tn_tensor* input, const double* q, size_t count, int64_t dim,
                      bool keepdim, tn_quantile_interpolation interpolation, tn_tensor** out) {
  return produce(__func__, out, [&] {
    return ops::quantiles(tensor_arg(input, "input"), array_arg(q, count, "q"), dim, keepdim,
                          static_cast<ops::Interpolation>(interpolation));
  });
}

tn_error* tn_searchsorted(const tn_tensor* sorted_sequence, const tn_tensor* values, bool right,
                          tn_tensor** out) {
  return produce(__func__, out, [&] {
    return ops::searchsorted(tensor_arg(sorted_sequence, "sorted_sequence"),
                             tensor_arg(values, "values"), right);
  });
}
