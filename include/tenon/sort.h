/**
 * @file
 * Ranking and accumulating the elements along one dimension.
 *
 * A negative `dim` counts from the end. Indices are int64, and equal values keep their order. The
 * gradient of a value goes to the element that its index names.
 */
#ifndef TENON_SORT_H
#define TENON_SORT_H

#include <tenon/base.h>

TN_BEGIN_DECLS

/**
 * Gives the index of the first largest element along `dim`, or of the first NaN. `keepdim` leaves
 * that dimension, with size 1. To search a whole tensor, flatten it. Fails with
 * ::TN_ERROR_OUT_OF_RANGE if `dim` is out of range or empty.
 */
TN_API TN_MUST_USE tn_error* tn_argmax(const tn_tensor* input, int64_t dim,
                                       TN_DEFAULT(false) bool keepdim, tn_tensor** out);
/**
 * Gives the int64 index of the first smallest element along `dim`, or of the first NaN. `keepdim`
 * leaves that dimension, with size 1. To search a whole tensor, flatten it. Fails with
 * ::TN_ERROR_OUT_OF_RANGE if `dim` is out of range or empty.
 */
TN_API TN_MUST_USE tn_error* tn_argmin(const tn_tensor* input, int64_t dim,
                                       TN_DEFAULT(false) bool keepdim, tn_tensor** out);
/**
 * Gives the largest elements along `dim` and their tn_argmax(), as PyTorch's `max(input, dim,
 * keepdim)` does. Fails with ::TN_ERROR_OUT_OF_RANGE if `dim` is out of range or empty.
 */
TN_API TN_MUST_USE tn_error* tn_max_dim(const tn_tensor* input, int64_t dim,
                                        TN_DEFAULT(false) bool keepdim, tn_tensor** values,
                                        tn_tensor** indices);
/**
 * Gives the smallest elements along `dim` and their tn_argmin(), as PyTorch's `min(input, dim,
 * keepdim)` does. Fails with ::TN_ERROR_OUT_OF_RANGE if `dim` is out of range or empty.
 */
TN_API TN_MUST_USE tn_error* tn_min_dim(const tn_tensor* input, int64_t dim,
                                        TN_DEFAULT(false) bool keepdim, tn_tensor** values,
                                        tn_tensor** indices);

/**
 * Sorts along `dim`, and tells where each value came from. NaN counts as above infinity. Equal
 * values keep their order. Fails with ::TN_ERROR_OUT_OF_RANGE if `dim` is out of range.
 */
TN_API TN_MUST_USE tn_error* tn_sort(const tn_tensor* input, TN_DEFAULT(-1) int64_t dim,
                                     TN_DEFAULT(false) bool descending, tn_tensor** values,
                                     tn_tensor** indices);
/**
 * Gives the int64 indices that sort `input` along `dim`. Equal values keep their order, and NaN
 * counts as above infinity. Fails with ::TN_ERROR_OUT_OF_RANGE if `dim` is out of range.
 */
TN_API TN_MUST_USE tn_error* tn_argsort(const tn_tensor* input, TN_DEFAULT(-1) int64_t dim,
                                        TN_DEFAULT(false) bool descending, tn_tensor** out);
/**
 * Gives the `k` largest or smallest elements along `dim`, in order, and their int64 indices. Fails
 * with ::TN_ERROR_OUT_OF_RANGE if `dim` is out of range, or `k` is not from 0 to its size.
 */
TN_API TN_MUST_USE tn_error* tn_topk(const tn_tensor* input, int64_t k, TN_DEFAULT(-1) int64_t dim,
                                     TN_DEFAULT(true) bool largest, tn_tensor** values,
                                     tn_tensor** indices);

/**
 * Gives the running sums along `dim`. Integers and bools are summed as int64. Fails with
 * ::TN_ERROR_OUT_OF_RANGE if `dim` is out of range.
 */
TN_API TN_MUST_USE tn_error* tn_cumsum(const tn_tensor* input, int64_t dim, tn_tensor** out);

/**
 * Gives the running products along `dim`. Integers and bools are multiplied as int64. Fails with
 * ::TN_ERROR_OUT_OF_RANGE if `dim` is out of range.
 */
TN_API TN_MUST_USE tn_error* tn_cumprod(const tn_tensor* input, int64_t dim, tn_tensor** out);

/**
 * Gives the logarithm of the running sums of `exp(input)` along `dim`, without overflow. Integers
 * give float32. Fails with ::TN_ERROR_OUT_OF_RANGE if `dim` is out of range.
 */
TN_API TN_MUST_USE tn_error* tn_logcumsumexp(const tn_tensor* input, int64_t dim, tn_tensor** out);

/**
 * Gives the distinct slices along `dim`: in rising order if `sorted`, and otherwise as they first
 * come. Flatten the input for its distinct elements. No NaN equals another.
 *
 * The list has four tensors. "values" are those slices. "inverse" says which of them each slice of
 * the input is, "counts" how often each comes, and "indices" where it first comes. Fails with
 * ::TN_ERROR_OUT_OF_RANGE if `dim` is out of range.
 */
TN_API TN_MUST_USE tn_error* tn_unique(const tn_tensor* input, int64_t dim,
                                       TN_DEFAULT(true) bool sorted, tn_tensors** out);

/** What a quantile between two elements is: one of ::tn_quantile_interpolation_values. */
typedef int32_t tn_quantile_interpolation;
/** The values of ::tn_quantile_interpolation. */
enum tn_quantile_interpolation_values {
  TN_QUANTILE_INTERPOLATION_LINEAR = 0,  /**< Their weighted mean. */
  TN_QUANTILE_INTERPOLATION_LOWER = 1,   /**< The lower one. */
  TN_QUANTILE_INTERPOLATION_HIGHER = 2,  /**< The higher one. */
  TN_QUANTILE_INTERPOLATION_NEAREST = 3, /**< The nearer one. */
  TN_QUANTILE_INTERPOLATION_MIDPOINT = 4 /**< Their mean. */
};

/** Gives the middle one of all elements, or the lower of the two. With a NaN, it is NaN. */
TN_API TN_MUST_USE tn_error* tn_median(const tn_tensor* input, tn_tensor** out);
/**
 * Gives the medians along `dim`, and where they are. Fails with ::TN_ERROR_OUT_OF_RANGE if `dim` is
 * out of range, and with ::TN_ERROR_SHAPE if it is empty.
 */
TN_API TN_MUST_USE tn_error* tn_median_dim(const tn_tensor* input, int64_t dim,
                                           TN_DEFAULT(false) bool keepdim, tn_tensor** values,
                                           tn_tensor** indices);
/**
 * Gives quantiles along `dim`, with a first dimension for the `count` shares in `q`.
 *
 * Fails with ::TN_ERROR_OUT_OF_RANGE if `dim` is out of range; with ::TN_ERROR_SHAPE if it is
 * empty; and with ::TN_ERROR_INVALID_ARGUMENT for a share that is not from 0 to 1, or unless the
 * input is float32 or float64.
 */
TN_API TN_MUST_USE tn_error* tn_quantile(const tn_tensor* input, const double* q, size_t count,
                                         int64_t dim, TN_DEFAULT(false) bool keepdim,
                                         TN_DEFAULT(TN_QUANTILE_INTERPOLATION_LINEAR)
                                             tn_quantile_interpolation interpolation,
                                         tn_tensor** out);
/**
 * Gives the place of each value in its row of `sorted_sequence` (..., n), or in its only row:
 * before its equals, or with `right` after them. Fails with ::TN_ERROR_SHAPE unless the leading
 * dimensions fit.
 */
TN_API TN_MUST_USE tn_error* tn_searchsorted(const tn_tensor* sorted_sequence,
                                             const tn_tensor* values, TN_DEFAULT(false) bool right,
                                             tn_tensor** out);

TN_END_DECLS

#endif
