#include <tenon/containers.h>
#include <tenon/device.h>
#include <tenon/lists.h>
#include <tenon/matmul.h>
#include <tenon/module.h>
#include <tenon/tensor.h>

#include "support/test.h"

static tn_tensor* matmul(const tn_tensor* a, const tn_tensor* b) {
  return TENSOR(tn_matmul(a, b, OUT));
}

// Row-major, transposed in memory, or with gaps.
static tn_tensor* any_strides(tn_tensor* x) {
  if (random_bool()) return random_bool() ? x : scattered(x);
  tn_tensor* flipped = row_major(TENSOR(tn_transpose(x, -1, -2, OUT)));
  return TENSOR(tn_transpose(flipped, -1, -2, OUT));
}

// `a` has `items` matrices, and `b` has as many or one.
static void check_product(tn_tensor* a, tn_tensor* b, int64_t items, int64_t m, int64_t n,
                          int64_t k) {
  const double *left = values_of(a), *right = values_of(b);
  const int64_t right_step = (int64_t)count_of(b) == k * n ? 0 : k * n;
  double* expected = scratch(items * m * n, sizeof *expected);
  for (int64_t i = 0; i < items * m; ++i) {
    for (int64_t p = 0; p < k; ++p) {
      const double* row = right + i / m * right_step + p * n;
      for (int64_t j = 0; j < n; ++j) expected[i * n + j] += left[i * k + p] * row[j];
    }
  }
  ASSERT_VALUES_CLOSE(matmul(any_strides(a), any_strides(b)), expected, items * m * n, 1e-5);
}

static void vectors_lose_their_dimension(void) {
  tn_tensor* matrix = counting_tensor(TN_FLOAT32, DIMS(2, 3));
  tn_tensor* three = VECTOR(TN_FLOAT32, 1, 2, 3);
  ASSERT_SAME(matmul(three, three), f32(EMPTY, DOUBLES(14)));
  ASSERT_SAME(matmul(matrix, three), VECTOR(TN_FLOAT32, 8, 26));
  ASSERT_SAME(matmul(VECTOR(TN_FLOAT32, 1, 2), matrix), VECTOR(TN_FLOAT32, 6, 9, 12));
  ASSERT_SHAPE(matmul(three, random_tensor(TN_FLOAT32, DIMS(4, 3, 5))), 4, 5);
}

static void batches_broadcast(void) {
  tn_tensor* product = matmul(counting_tensor(TN_FLOAT64, DIMS(2, 1, 1, 2)),
                              counting_tensor(TN_FLOAT64, DIMS(3, 2, 1)));
  ASSERT_SAME(product, f64(DIMS(2, 3, 1, 1), DOUBLES(1, 3, 5, 3, 13, 23)));
}

static void random_shapes_match_a_plain_product(void) {
  const tn_dtype dtypes[] = {TN_FLOAT32, TN_FLOAT64, TN_INT64, TN_INT32};
  for (int round = 0; round < 200; ++round) {
    const size_t mark = scope_mark();
    const int64_t items = random_int(1, 3), m = random_int(1, 9), n = random_int(1, 9),
                  k = random_int(1, 9);
    const tn_dtype dtype = dtypes[round % 4];
    tn_tensor* b = random_bool() ? random_between(dtype, -9, 9, DIMS(k, n))
                                 : random_between(dtype, -9, 9, DIMS(items, k, n));
    check_product(random_between(dtype, -9, 9, DIMS(items, m, k)), b, items, m, n, k);
    drop_since(mark);
  }
}

static void large_products_are_tiled_the_same_on_any_threads(void) {
  const int64_t shapes[][3] = {{530, 140, 40}, {3, 1100, 70}, {5, 7, 20000}};
  for (size_t i = 0; i < COUNT_OF(shapes); ++i) {
    const int64_t m = shapes[i][0], n = shapes[i][1], k = shapes[i][2];
    tn_tensor* a = random_tensor(TN_FLOAT32, DIMS(2, m, k));
    tn_tensor* b = random_tensor(TN_FLOAT32, DIMS(2, k, n));
    check_product(a, b, 2, m, n, k);
    tn_device* device = NEW(device, tn_device_create_cpu(OUT));
    OK(tn_device_set_threads(device, 5));
    ASSERT_SAME(matmul(TENSOR(tn_tensor_to_device(a, device, OUT)), b), matmul(a, b));
  }
}

static void empty_factors_give_zeros(void) {
  tn_tensor* wide = random_tensor(TN_FLOAT32, DIMS(0, 2));
  ASSERT_VALUES(matmul(random_tensor(TN_FLOAT32, DIMS(1, 0)), wide), 0, 0);
  ASSERT_SHAPE(matmul(wide, random_tensor(TN_FLOAT32, DIMS(2, 3))), 0, 3);
}

static void narrow_integers_wrap_around(void) {
  ASSERT_VALUES(matmul(VECTOR(TN_UINT8, 100, 100), VECTOR(TN_UINT8, 2, 1)), 44);
}

static void gradients_match_finite_differences(void) {
  tn_tensor* const lefts[] = {random_tensor(TN_FLOAT64, DIMS(3)),
                              random_tensor(TN_FLOAT64, DIMS(2, 3)),
                              random_tensor(TN_FLOAT64, DIMS(2, 1, 4, 3))};
  tn_tensor* const rights[] = {random_tensor(TN_FLOAT64, DIMS(3)),
                               random_tensor(TN_FLOAT64, DIMS(3, 4)),
                               random_tensor(TN_FLOAT64, DIMS(3, 3, 2))};
  for (size_t i = 0; i < 9; ++i) {
    CHECK_GRADIENTS(matmul(lefts[i / 3], rights[i % 3]), lefts[i / 3], rights[i % 3]);
  }
}

static void bad_factors_are_refused(void) {
  tn_tensor* a = random_tensor(TN_FLOAT32, DIMS(2, 2, 3));
  FAILS(tn_matmul(a, a, OUT), TN_ERROR_SHAPE, "(2, 2, 3) and (2, 2, 3)");
  FAILS(tn_matmul(a, random_tensor(TN_FLOAT32, EMPTY), OUT), TN_ERROR_SHAPE, "multiplied");
  FAILS(tn_matmul(a, random_tensor(TN_FLOAT32, DIMS(3, 3, 1)), OUT), TN_ERROR_SHAPE, "broadcast");
  FAILS(tn_matmul(a, random_tensor(TN_FLOAT64, DIMS(3)), OUT), TN_ERROR_INVALID_ARGUMENT,
        "float64");
  FAILS(tn_matmul(VECTOR(TN_BOOL, 1), VECTOR(TN_BOOL, 1), OUT), TN_ERROR_INVALID_ARGUMENT, "bool");
  REFUSES_BAD_HANDLES(tn_matmul(BAD_HANDLE, a, OUT));
  REFUSES_BAD_HANDLES(tn_matmul(a, BAD_HANDLE, OUT));
}

static tn_error* einsum(const char* equation, tn_tensor* a, tn_tensor* b, tn_tensors** out) {
  tn_module* graph = MODULE(tn_graph_create(OUT));
  OK(tn_graph_input(graph, "a"));
  OK(tn_graph_input(graph, "b"));
  OK(tn_graph_operator(graph, "y", "einsum", "a, b",
                       format_text("{\"equation\": \"%s\"}", equation)));
  return tn_module_forward_many(graph, TENSORS(a, b), out);
}

static void einsum_matches_each_summed_dimension(void) {
  tn_tensor* wide = counting_tensor(TN_FLOAT32, DIMS(2, 3));
  FAILS(einsum("ij,ij->", wide, counting_tensor(TN_FLOAT32, DIMS(3, 2)), OUT), TN_ERROR_SHAPE,
        "sizes 2 and 3");
  tn_tensor* column = f32(DIMS(2, 1), DOUBLES(1, 10));
  ASSERT_VALUES(tn_tensors_data(NEW(tensors, einsum("ij,ij->", wide, column, OUT)), 0), 123);
  ASSERT_VALUES(tn_tensors_data(NEW(tensors, einsum("ij,kj->ik", column, wide, OUT)), 0), 3, 12, 30,
                120);
}

// Small enough for OpenBLAS's direct kernels, and too large to be summed without it.
static void rows_may_have_gaps(void) {
  const tn_tensor* a = TENSOR(tn_narrow(random_tensor(TN_FLOAT32, DIMS(5, 10)), 1, 0, 7, OUT));
  const tn_tensor* b = TENSOR(tn_narrow(random_tensor(TN_FLOAT32, DIMS(7, 9)), 1, 0, 4, OUT));
  ASSERT_CLOSE(TENSOR(tn_matmul(a, b, OUT)),
               TENSOR(tn_matmul(as_dtype(a, TN_FLOAT64), as_dtype(b, TN_FLOAT64), OUT)), 1e-5);
}

TEST_MAIN(TEST(rows_may_have_gaps), TEST(vectors_lose_their_dimension), TEST(batches_broadcast),
          TEST(random_shapes_match_a_plain_product),
          TEST(large_products_are_tiled_the_same_on_any_threads), TEST(empty_factors_give_zeros),
          TEST(narrow_integers_wrap_around), TEST(gradients_match_finite_differences),
          TEST(bad_factors_are_refused), TEST(einsum_matches_each_summed_dimension))
