/**
 * @file
 * Picking, placing and rearranging elements. Every result is a new tensor.
 *
 * An `index` is int64 or int32. A value in it that is negative, or past the end of the dimension,
 * is ::TN_ERROR_OUT_OF_RANGE. A negative `dim` counts from the end. Repeated indices are taken in
 * order, so results do not depend on the thread count.
 */
#ifndef TENON_INDEXING_H
#define TENON_INDEXING_H

#include <tenon/base.h>

TN_BEGIN_DECLS

/**
 * Gives a tensor of `index`'s shape: for `dim` 0, `out[i][j] = input[index[i][j]][j]`.
 *
 * Fails with ::TN_ERROR_SHAPE unless `index` has the input's rank, and is no larger than it in the
 * other dimensions; with ::TN_ERROR_INVALID_ARGUMENT unless `index` is int64 or int32; and with
 * ::TN_ERROR_OUT_OF_RANGE if `dim` is out of range, or an index is negative or past the end.
 */
TN_API TN_MUST_USE tn_error* tn_gather(const tn_tensor* input, int64_t dim, const tn_tensor* index,
                                       tn_tensor** out);

/**
 * Gives a copy of `input` where, for `dim` 0, `out[index[i][j]][j] = src[i][j]`. Of repeated
 * indices the last wins.
 *
 * Fails with ::TN_ERROR_SHAPE unless `index` fits the input as in tn_gather() and `src` is at least
 * as large as it; with ::TN_ERROR_INVALID_ARGUMENT unless `src` has the input's type, or unless
 * `index` is int64 or int32; and with ::TN_ERROR_OUT_OF_RANGE if `dim` is out of range, or an index
 * is negative or past the end.
 */
TN_API TN_MUST_USE tn_error* tn_scatter(const tn_tensor* input, int64_t dim, const tn_tensor* index,
                                        const tn_tensor* src, tn_tensor** out);
/**
 * Gives a copy of `input` where, for `dim` 0, `out[index[i][j]][j] = value`.
 *
 * Fails with ::TN_ERROR_SHAPE unless `index` fits the input as in tn_gather(); with
 * ::TN_ERROR_INVALID_ARGUMENT unless `index` is int64 or int32; and with ::TN_ERROR_OUT_OF_RANGE if
 * `dim` is out of range, an index is negative or past the end, or the type cannot hold `value`.
 */
TN_API TN_MUST_USE tn_error* tn_scatter_scalar(const tn_tensor* input, int64_t dim,
                                               const tn_tensor* index, double value,
                                               tn_tensor** out);
/**
 * Gives a copy of `input` where, for `dim` 0, `out[index[i][j]][j] = value`.
 *
 * Fails with ::TN_ERROR_SHAPE unless `index` fits the input as in tn_gather(); with
 * ::TN_ERROR_INVALID_ARGUMENT unless `index` is int64 or int32; and with ::TN_ERROR_OUT_OF_RANGE if
 * `dim` is out of range, an index is negative or past the end, or the type cannot hold `value`.
 */
TN_API TN_MUST_USE tn_error* tn_scatter_scalar_int64(const tn_tensor* input, int64_t dim,
                                                     const tn_tensor* index, int64_t value,
                                                     tn_tensor** out);
/**
 * Gives a copy of `input` where, for `dim` 0, `src[i][j]` is added to `out[index[i][j]][j]`.
 *
 * Fails with ::TN_ERROR_SHAPE unless `index` fits the input as in tn_gather() and `src` is at least
 * as large as it; with ::TN_ERROR_INVALID_ARGUMENT unless `src` has the input's type, or unless
 * `index` is int64 or int32; and with ::TN_ERROR_OUT_OF_RANGE if `dim` is out of range, or an index
 * is negative or past the end.
 */
TN_API TN_MUST_USE tn_error* tn_scatter_add(const tn_tensor* input, int64_t dim,
                                            const tn_tensor* index, const tn_tensor* src,
                                            tn_tensor** out);

/**
 * Gives the slices along `dim` that the vector `index` names.
 *
 * Fails with ::TN_ERROR_SHAPE unless `index` is a vector; with ::TN_ERROR_INVALID_ARGUMENT unless
 * `index` is int64 or int32; and with ::TN_ERROR_OUT_OF_RANGE if `dim` is out of range, or an index
 * is negative or past the end.
 */
TN_API TN_MUST_USE tn_error* tn_index_select(const tn_tensor* input, int64_t dim,
                                             const tn_tensor* index, tn_tensor** out);
/**
 * Gives a copy of `input` with slice i of `source` added to slice `index[i]`, along `dim`.
 *
 * Fails with ::TN_ERROR_SHAPE unless `source` has the shape that tn_index_select() would give; with
 * ::TN_ERROR_INVALID_ARGUMENT unless it has the input's type, or unless `index` is int64 or int32;
 * and with ::TN_ERROR_OUT_OF_RANGE if `dim` is out of range, or an index is negative or past the
 * end.
 */
TN_API TN_MUST_USE tn_error* tn_index_add(const tn_tensor* input, int64_t dim,
                                          const tn_tensor* index, const tn_tensor* source,
                                          tn_tensor** out);

/**
 * Reverses the order along each of `dims`. Fails with ::TN_ERROR_INVALID_ARGUMENT if one is named
 * twice, and with ::TN_ERROR_OUT_OF_RANGE if a dimension is out of range.
 */
TN_API TN_MUST_USE tn_error* tn_flip(const tn_tensor* input, const int64_t* dims, size_t count,
                                     tn_tensor** out);

/**
 * Zeroes the elements above a diagonal of the last two dimensions. `diagonal` is 0 for the main
 * one, and positive above it. Fails with ::TN_ERROR_SHAPE below rank 2.
 */
TN_API TN_MUST_USE tn_error* tn_tril(const tn_tensor* input, TN_DEFAULT(0) int64_t diagonal,
                                     tn_tensor** out);
/**
 * Zeroes the elements below a diagonal of the last two dimensions. `diagonal` is 0 for the main
 * one, and positive above it. Fails with ::TN_ERROR_SHAPE below rank 2.
 */
TN_API TN_MUST_USE tn_error* tn_triu(const tn_tensor* input, TN_DEFAULT(0) int64_t diagonal,
                                     tn_tensor** out);

/**
 * Adds a last dimension of `num_classes` int64 values: 1 at the class that `index` names, and 0
 * elsewhere. -1 means one more than the largest class.
 *
 * Fails with ::TN_ERROR_OUT_OF_RANGE for a class outside that range; and with
 * ::TN_ERROR_INVALID_ARGUMENT for -1 where there are no values to count from, as in an empty tensor
 * or a shape query.
 */
TN_API TN_MUST_USE tn_error* tn_one_hot(const tn_tensor* index, int64_t num_classes,
                                        tn_tensor** out);

/**
 * Tiles `input` `repeats[i]` times along dimension i. Counts beyond the input's rank add leading
 * dimensions. Fails with ::TN_ERROR_INVALID_ARGUMENT if there are too few, or one is negative.
 */
TN_API TN_MUST_USE tn_error* tn_repeat(const tn_tensor* input, const int64_t* repeats, size_t count,
                                       tn_tensor** out);

/**
 * Repeats each entry along `dim` `repeats` times in a row. Fails with ::TN_ERROR_INVALID_ARGUMENT
 * if that is negative, and with ::TN_ERROR_OUT_OF_RANGE if `dim` is out of range.
 */
TN_API TN_MUST_USE tn_error* tn_repeat_interleave(const tn_tensor* input, int64_t repeats,
                                                  int64_t dim, tn_tensor** out);

/**
 * Moves the entries along `dims[i]` on by `shifts[i]` places, or back if that is negative. What
 * leaves at one end comes in at the other. Both arrays have `count` values. Fails with
 * ::TN_ERROR_OUT_OF_RANGE if a dimension is out of range.
 */
TN_API TN_MUST_USE tn_error* tn_roll(const tn_tensor* input, const int64_t* shifts,
                                     const int64_t* dims, size_t count, tn_tensor** out);

/** How tn_scatter_reduce() combines the elements that meet: one of ::tn_scatter_reduction_values.
 */
typedef int32_t tn_scatter_reduction;
/** The values of ::tn_scatter_reduction. */
enum tn_scatter_reduction_values {
  TN_SCATTER_REDUCTION_SUM = 0,  /**< Their sum. */
  TN_SCATTER_REDUCTION_PROD = 1, /**< Their product. */
  TN_SCATTER_REDUCTION_MEAN = 2, /**< Their mean, which for integers is rounded down. */
  TN_SCATTER_REDUCTION_AMAX = 3, /**< The largest. Those that equal it share its gradient. */
  TN_SCATTER_REDUCTION_AMIN = 4  /**< The smallest. Those that equal it share its gradient. */
};

/**
 * Gives a copy of `input` in which the elements of `src` are combined with those that tn_gather()
 * would read at `index`. Without `include_self`, an element of the input that an index names takes
 * no part.
 *
 * It fails as tn_scatter_add() does, and with ::TN_ERROR_INVALID_ARGUMENT for an unknown
 * `reduce`.
 */
TN_API TN_MUST_USE tn_error* tn_scatter_reduce(const tn_tensor* input, int64_t dim,
                                               const tn_tensor* index, const tn_tensor* src,
                                               tn_scatter_reduction reduce, bool include_self,
                                               tn_tensor** out);

/**
 * Gives the places of the elements that are not zero, as int64 of shape (count, rank), in row-major
 * order. The result's size depends on the data, so it waits for the device, and a traceable module
 * cannot use it.
 */
TN_API TN_MUST_USE tn_error* tn_nonzero(const tn_tensor* input, tn_tensor** out);

/**
 * Gives the elements where the bool `mask` is true, as a vector. Its size depends on the data, so
 * it waits for the device, and a traceable module cannot use it. Fails with ::TN_ERROR_SHAPE unless
 * the two broadcast, and with ::TN_ERROR_INVALID_ARGUMENT for a mask of another type.
 */
TN_API TN_MUST_USE tn_error* tn_masked_select(const tn_tensor* input, const tn_tensor* mask,
                                              tn_tensor** out);

/**
 * Gives a copy of `input[indices]`, as NumPy and PyTorch index by tensors. Each index is integers,
 * which may count from the end; or a bool mask, which stands for as many dimensions as it has; or
 * NULL, for a whole dimension. The indices broadcast together.
 *
 * Fails with ::TN_ERROR_OUT_OF_RANGE for an index that is out of range, with ::TN_ERROR_SHAPE
 * unless the indices fit, and with ::TN_ERROR_INVALID_ARGUMENT if there is none or one has another
 * type.
 */
TN_API TN_MUST_USE tn_error* tn_index(const tn_tensor* input, TN_OPTIONAL tn_tensor* const* indices,
                                      size_t count, tn_tensor** out);
/**
 * Gives a copy of `input` after `input[indices] = values`, or with `accumulate` after `+=`. The
 * values broadcast. Where an index repeats, the last value stays. Fails as tn_index() does.
 */
TN_API TN_MUST_USE tn_error* tn_index_put(const tn_tensor* input,
                                          TN_OPTIONAL tn_tensor* const* indices, size_t count,
                                          const tn_tensor* values,
                                          TN_DEFAULT(false) bool accumulate, tn_tensor** out);
/**
 * Does what tn_index_put() does, in place. Fails as that does, and with ::TN_ERROR_STATE for a leaf
 * that requires gradients.
 */
TN_API TN_MUST_USE tn_error* tn_tensor_index_put_inplace(tn_tensor* tensor,
                                                         TN_OPTIONAL tn_tensor* const* indices,
                                                         size_t count, const tn_tensor* values,
                                                         TN_DEFAULT(false) bool accumulate);
/**
 * Gives a copy of `input` with the first elements of `source` where `mask` is true. Fails with
 * ::TN_ERROR_SHAPE unless `input` and `mask` broadcast and `source` has enough elements, and with
 * ::TN_ERROR_INVALID_ARGUMENT unless `mask` is bool and `source` has the type of `input`.
 */
TN_API TN_MUST_USE tn_error* tn_masked_scatter(const tn_tensor* input, const tn_tensor* mask,
                                               const tn_tensor* source, tn_tensor** out);
/**
 * Gives a copy of each window of `size` elements along `dim`, `step` apart, as PyTorch's
 * `Tensor.unfold` does. The windows' elements are a new last dimension. Fails with
 * ::TN_ERROR_OUT_OF_RANGE if `dim` is out of range, with ::TN_ERROR_INVALID_ARGUMENT unless `size`
 * and `step` are positive, and with ::TN_ERROR_SHAPE if no window fits.
 */
TN_API TN_MUST_USE tn_error* tn_unfold_dim(const tn_tensor* input, int64_t dim, int64_t size,
                                           int64_t step, tn_tensor** out);
/**
 * Gives a grid for each vector, which varies along that vector's dimension. With `xy`, the first
 * two swap dimensions, as with PyTorch's `indexing="xy"`. Fails with ::TN_ERROR_SHAPE for a rank
 * above 1, and with ::TN_ERROR_INVALID_ARGUMENT if there is no vector or their types differ.
 */
TN_API TN_MUST_USE tn_error* tn_meshgrid(tn_tensor* const* vectors, size_t count,
                                         TN_DEFAULT(false) bool xy, tn_tensors** out);

TN_END_DECLS

#endif
