// Offsets and counts past 32 bits, without the memory. large.c has tensors that really are so
// large.
#include "hosts/sparse.h"

// It fits neither an int32_t nor a uint32_t.
static const int64_t kFar = (INT64_C(1) << 32) + 4096;

// A copy whose neighbours along `dim` lie kFar elements apart, and whose other dimensions are dense
// with `inner` innermost.
static tn_tensor* spread(const tn_tensor* x, size_t dim, size_t inner) {
  const int64_t* sizes = sizes_of(x);
  int64_t strides[8];
  int64_t step = sizes[inner];
  for (size_t i = rank_of(x); i-- > 0;) {
    strides[i] = i == dim ? kFar : i == inner ? 1 : step;
    if (i != dim && i != inner) step *= sizes[i];
  }
  tn_tensor* copy = sparse_zeros(dtype_of(x), kSmallPages, strides, DIMS_OF(x));
  OK(tn_tensor_copy_inplace(copy, x));
  return copy;
}

// The output, and the gradients of the input and of the parameters, as one vector.
static tn_tensor* results_of(const tn_module* model, tn_tensor* x) {
  tn_module* module = MODULE(tn_module_clone(model, OUT));
  OK(tn_module_eval(module));
  OK(tn_tensor_set_requires_grad(x, true));
  tn_tensor* parts[32] = {FORWARD(module, x)};
  OK(tn_tensor_backward(parts[0], parts[0], false));
  parts[1] = entry(NEW(tensors, tn_module_infer_many(module, &x, 1, NULL, OUT)), 0);
  parts[2] = TENSOR(tn_tensor_get_grad(x, OUT));
  const tn_tensors* parameters = NEW(tensors, tn_module_parameters(module, true, OUT));
  const size_t count = 3 + GET(size_t, tn_tensors_size(parameters, OUT));
  for (size_t i = 0; i < count; ++i) {
    if (i >= 3) parts[i] = TENSOR(tn_tensor_get_grad(entry(parameters, i - 3), OUT));
    parts[i] = TENSOR(tn_flatten(parts[i], 0, -1, OUT));
  }
  return TENSOR(tn_cat(parts, count, 0, OUT));
}

static void every_layer_takes_wide_strides(void) {
  for (const sample_layer* layer = kLayers; layer < kLayers + kLayerCount; ++layer) {
    for (tn_dtype dtype = TN_FLOAT32; dtype <= TN_FLOAT64; ++dtype) {
      const size_t mark = scope_mark();
      const size_t rank = input_rank(layer);
      tn_module* module = MODULE(tn_module_from_json(layer->json, NULL, OUT));
      OK(tn_module_to_dtype(module, dtype));
      const tn_tensor* x = random_tensor(dtype, layer->sizes, rank);
      const tn_tensor* expected = results_of(module, row_major(x));
      for (size_t i = 0; i < 2 * rank; ++i) {
        set_context("%s, %s, layout %zu", layer->json, tn_dtype_name(dtype), i);
        const size_t inner_mark = scope_mark();
        ASSERT_CLOSE(results_of(module, spread(x, i / 2, i % 2 ? 1 : rank - 1)), expected, 1e-4);
        drop_since(inner_mark);
      }
      drop_since(mark);
    }
  }
}

// The call gives the same whether `x` is `near` or `far`.
#define AGREES(call)                            \
  do {                                          \
    tn_tensor* x = near;                        \
    const tn_tensor* expected = TENSOR(call);   \
    x = far;                                    \
    ASSERT_CLOSE(TENSOR(call), expected, 1e-6); \
  } while (0)

static void operators_take_wide_strides(void) {
  const tn_dtype dtypes[] = {TN_UINT8, TN_INT64, TN_FLOAT32};
  for (size_t i = 0; i < 3 * COUNT_OF(dtypes); ++i) {
    tn_tensor* near = random_between(dtypes[i / 3], 0, 9, DIMS(3, 4, 19));
    tn_tensor* far = spread(near, i % 3, 2);
    tn_tensor* index = random_between(TN_INT64, 0, 2, DIMS(3, 4, 19));
    AGREES(tn_tensor_to_dtype(x, TN_FLOAT16, OUT));
    AGREES(tn_mul(x, x, OUT));
    AGREES(tn_tril(x, 1, OUT));
    AGREES(tn_pad(x, DIMS(1, 2, 2, 1), TN_PAD_MODE_REPLICATE, 0, OUT));
    for (int64_t dim = 0; dim < 3; ++dim) {
      AGREES(tn_sum(x, &dim, 1, false, OUT));
      AGREES(tn_argmax(x, dim, false, OUT));
      AGREES(tn_argsort(x, dim, false, OUT));
      AGREES(tn_cumsum(x, dim, OUT));
      AGREES(tn_flip(x, &dim, 1, OUT));
      AGREES(tn_cat(TENSORS(x, x), dim, OUT));
      AGREES(tn_gather(x, dim, index, OUT));
      AGREES(tn_scatter_add(x, dim, index, x, OUT));
      AGREES(tn_index_select(x, dim, VECTOR(TN_INT64, 2, 0), OUT));
    }
    OK(tn_tensor_save(far, temp_path("far"), TN_FILE_FORMAT_NPY));
    ASSERT_SAME(TENSOR(tn_tensor_load(temp_path("far"), OUT)), near);
    OK(tn_tensor_add_inplace(far, near));
    ASSERT_SAME(far, TENSOR(tn_add(near, near, OUT)));
    OK(tn_tensor_fill_inplace(far, 7));
    ASSERT_SAME(far, TENSOR(tn_full_like(near, 7, OUT)));
  }
}

static void matmul_takes_strides_that_openblas_cannot(void) {
  for (tn_dtype dtype = TN_FLOAT32; dtype <= TN_FLOAT64; ++dtype) {
    tn_tensor* a = random_tensor(dtype, DIMS(9, 11));
    tn_tensor* b = random_tensor(dtype, DIMS(11, 7));
    const tn_tensor* expected = TENSOR(tn_matmul(a, b, OUT));
    const tn_tensor* lefts[] = {a, spread(a, 0, 1), spread(a, 1, 0)};
    const tn_tensor* rights[] = {b, spread(b, 0, 1), spread(b, 1, 0)};
    for (int i = 0; i < 9; ++i) {
      ASSERT_CLOSE(TENSOR(tn_matmul(lefts[i / 3], rights[i % 3], OUT)), expected, 1e-5);
    }
  }
}

static void views_count_past_32_bits(void) {
  const tn_tensor* x = sparse_zeros(TN_UINT8, kSmallPages, (int64_t[]){1}, DIMS(kFar));
  OK(tn_tensor_fill_inplace(TENSOR(tn_select(x, 0, kFar - 2, OUT)), 5));
  const tn_tensor* rows = TENSOR(tn_reshape(x, DIMS(-1, 2), OUT));
  ASSERT_SHAPE(rows, kFar / 2, 2);
  ASSERT_VALUES(TENSOR(tn_select(rows, 0, -1, OUT)), 5, 0);
  ASSERT_VALUES(TENSOR(tn_slice(x, 0, 0, kFar, kFar - 2, OUT)), 0, 5);
  const tn_tensor* index = VECTOR(TN_INT64, kFar - 2, 4094);
  ASSERT_VALUES(TENSOR(tn_index_select(x, 0, index, OUT)), 5, 0);
  ASSERT_VALUES(TENSOR(tn_gather(x, 0, index, OUT)), 5, 0);
  ASSERT_CONTAINS(TEXT(tn_tensor_to_string(x, OUT)), "5, 0]");
}

static void narrow_integers_are_ranked_without_a_wide_copy(void) {
  for (tn_dtype dtype = TN_INT32; dtype <= TN_UINT8; ++dtype) {
    const double low = dtype == TN_UINT8 ? 0 : -128;
    const tn_tensor* x = random_between(dtype, low, low + 255, DIMS(40, 50));
    const tn_tensor* wide = as_dtype(x, TN_INT64);
    for (int64_t dim = 0; dim < 2; ++dim) {
      tn_memory_reset_peak_bytes();
      const int64_t before = tn_memory_live_bytes();
      const tn_tensor* largest = TENSOR(tn_argmax(x, dim, false, OUT));
      assert_in_range(tn_memory_peak_bytes() - before, 0, count_of(x));
      ASSERT_SAME(largest, TENSOR(tn_argmax(wide, dim, false, OUT)));
      ASSERT_SAME(TENSOR(tn_argsort(x, dim, false, OUT)),
                  TENSOR(tn_argsort(wide, dim, false, OUT)));
    }
  }
}

TEST_MAIN(TEST(every_layer_takes_wide_strides), TEST(operators_take_wide_strides),
          TEST(matmul_takes_strides_that_openblas_cannot), TEST(views_count_past_32_bits),
          TEST(narrow_integers_are_ranked_without_a_wide_copy))
