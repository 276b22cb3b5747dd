// Operators that are written in other operators: scans, scatters, selections and determinants.
#include <math.h>
#include <tenon.h>

#include "module_helpers.h"
#include "support/cuda.h"

static void running_products_and_logarithms(void) {
  ASSERT_SAME(TENSOR(tn_cumprod(VECTOR(TN_INT8, 100, 100, -2, 0, 3), 0, OUT)),
              VECTOR(TN_INT64, 100, 10000, -20000, 0, 0));
  ASSERT_VALUES(TENSOR(tn_logcumsumexp(
                    VECTOR(TN_FLOAT32, -INFINITY, -INFINITY, 0, 0, 500, INFINITY), 0, OUT)),
                -INFINITY, -INFINITY, 0, log(2), 500, INFINITY);
  tn_tensor* x = f64(DIMS(5, 2), DOUBLES(0.5, 2, 0, -1, 3, 0.2, -2, 1.5, 0.7, 4));
  CHECK_GRADIENTS(TENSOR(tn_cumprod(x, 0, OUT)), x);
  CHECK_GRADIENTS(TENSOR(tn_logcumsumexp(x, 0, OUT)), x);
  CHECK_ON_CUDA(1e-9, TENSOR(tn_logcumsumexp(ON(x), 0, OUT)));
  FAILS(tn_cumprod(x, 2, OUT), TN_ERROR_OUT_OF_RANGE, "dimension 2");
}

static void scatters_combine_what_meets(void) {
  tn_tensor* x = VECTOR(TN_FLOAT64, 1, 2, 3);
  tn_tensor* index = VECTOR(TN_INT64, 0, 2, 0, 0);
  tn_tensor* source = VECTOR(TN_FLOAT64, 4, 0.5, -1, 6, 99);
  // By combination, with the input's own element and without.
  const double expected[][2][3] = {{{10, 2, 3.5}, {9, 2, 0.5}},
                                   {{-24, 2, 1.5}, {-24, 2, 0.5}},
                                   {{2.5, 2, 1.75}, {3, 2, 0.5}},
                                   {{6, 2, 3}, {6, 2, 0.5}},
                                   {{-1, 2, 0.5}, {-1, 2, 0.5}}};
  for (tn_scatter_reduction how = 0; how <= TN_SCATTER_REDUCTION_AMIN; ++how) {
    for (int alone = 0; alone < 2; ++alone) {
      set_context("combination %d, alone %d", how, alone);
      ASSERT_VALUES_CLOSE(TENSOR(tn_scatter_reduce(x, 0, index, source, how, !alone, OUT)),
                          expected[how][alone], 3, 1e-12);
      CHECK_GRADIENTS(TENSOR(tn_scatter_reduce(x, 0, index, source, how, !alone, OUT)), x, source);
      CHECK_ON_CUDA(1e-9,
                    TENSOR(tn_scatter_reduce(ON(x), 0, ON(index), ON(source), how, !alone, OUT)));
    }
  }
  tn_tensor* ties = with_grad(VECTOR(TN_FLOAT64, 7, 0, 7, 7));
  send_back(TENSOR(tn_scatter_reduce(x, 0, index, ties, TN_SCATTER_REDUCTION_AMAX, true, OUT)),
            NULL);
  ASSERT_VALUES(grad_of(ties), 1.0 / 3, 0, 1.0 / 3, 1.0 / 3);
  FAILS(tn_scatter_reduce(x, 0, index, source, 5, true, OUT), TN_ERROR_INVALID_ARGUMENT,
        "no tn_scatter_reduction");
  FAILS(tn_scatter_reduce(x, 0, VECTOR(TN_INT64, 3), source, TN_SCATTER_REDUCTION_PROD, true, OUT),
        TN_ERROR_OUT_OF_RANGE, "index 3");
}

static void selections_have_as_many_elements_as_are_chosen(void) {
  tn_tensor* x = f64(DIMS(2, 3), DOUBLES(0, 2, NAN, -0.0, 0, 5));
  ASSERT_SAME(TENSOR(tn_nonzero(scattered(x), OUT)), i64(DIMS(3, 2), DOUBLES(0, 1, 0, 2, 1, 2)));
  ASSERT_SHAPE(TENSOR(tn_nonzero(f32(EMPTY, DOUBLES(3)), OUT)), 1, 0);
  x = counting_tensor(TN_FLOAT64, DIMS(2, 3));
  tn_tensor* mask = VECTOR(TN_BOOL, 1, 0, 1);
  ASSERT_VALUES(TENSOR(tn_masked_select(x, mask, OUT)), 0, 2, 3, 5);
  CHECK_GRADIENTS(TENSOR(tn_masked_select(x, mask, OUT)), x);
  CHECK_ON_CUDA(0, TENSOR(tn_masked_select(ON(x), ON(mask), OUT)));
  FAILS(tn_masked_select(x, x, OUT), TN_ERROR_INVALID_ARGUMENT, "bool");
}

static void unique_slices_come_sorted_or_as_they_are_met(void) {
  tn_tensor* x = i64(DIMS(4, 2), DOUBLES(2, 1, 1, 5, 2, 1, 2, 0));
  const tn_tensors* found = NEW(tensors, tn_unique(x, 0, true, OUT));
  assert_string_equal(tensor_names(found), "values inverse counts indices");
  ASSERT_VALUES(entry(found, 0), 1, 5, 2, 0, 2, 1);
  ASSERT_VALUES(entry(found, 1), 2, 0, 2, 1);
  ASSERT_VALUES(entry(found, 2), 1, 1, 2);
  ASSERT_VALUES(entry(found, 3), 1, 3, 0);
  ASSERT_VALUES(entry(NEW(tensors, tn_unique(x, 0, false, OUT)), 1), 0, 1, 0, 2);
  CHECK_ON_CUDA(0, entry(NEW(tensors, tn_unique(ON(x), 0, false, OUT)), 0));
}

static void determinants_pivot(void) {
  tn_tensor* x = f64(DIMS(3, 2, 2), DOUBLES(0, 2, 3, 1, 1, 2, 2, 4, 1e-30, 1, 1, 1));
  ASSERT_VALUES(TENSOR(tn_det(x, OUT)), -6, 0, -1);
  ASSERT_VALUES(TENSOR(tn_det(random_tensor(TN_FLOAT32, DIMS(0, 0)), OUT)), 1);
  CHECK_GRADIENTS(TENSOR(tn_det(x, OUT)), x);
  tn_tensor* a = random_tensor(TN_FLOAT64, DIMS(6, 6));
  const double det = item_of(TENSOR(tn_det(a, OUT)));
  ASSERT_NEAR(item_of(TENSOR(tn_det(TENSOR(tn_matmul(a, a, OUT)), OUT))), det * det, 1e-10);
  CHECK_ON_CUDA(1e-9, TENSOR(tn_det(ON(a), OUT)));
  FAILS(tn_det(random_tensor(TN_FLOAT32, DIMS(2, 3)), OUT), TN_ERROR_SHAPE, "square");
}

static void multinomial_draws_follow_the_weights(void) {
  enum { kDraws = 20000 };
  const double weights[] = {0, 1, 0, 3, 4, 0};
  tn_generator* generator = NEW(generator, tn_generator_create(1, OUT));
  tn_tensor* row = f32(DIMS(6), weights, 6);
  tn_tensor* rows = TENSOR(tn_expand(row, DIMS(kDraws, 6), OUT));
  for (int replacement = 0; replacement < 2; ++replacement) {
    const double* drawn = values_of(TENSOR(tn_multinomial(
        replacement ? row : rows, replacement ? kDraws : 1, replacement, generator, OUT)));
    double shares[6] = {0};
    for (int i = 0; i < kDraws; ++i) shares[(int)drawn[i]] += 1.0 / kDraws;
    for (int i = 0; i < 6; ++i) ASSERT_NEAR(shares[i], weights[i] / 8, weights[i] == 0 ? 0 : 0.015);
  }
  tn_tensor* all = TENSOR(tn_multinomial(row, 3, false, generator, OUT));
  ASSERT_VALUES(entry(NEW(tensors, tn_unique(all, 0, true, OUT)), 0), 1, 3, 4);
  FAILS(tn_multinomial(row, 4, false, NULL, OUT), TN_ERROR_INVALID_ARGUMENT, "at least 4");
  FAILS(tn_multinomial(VECTOR(TN_FLOAT32, 1, -1), 1, true, NULL, OUT), TN_ERROR_INVALID_ARGUMENT,
        "not negative");
}

TEST_MAIN(TEST(running_products_and_logarithms), TEST(scatters_combine_what_meets),
          TEST(selections_have_as_many_elements_as_are_chosen),
          TEST(unique_slices_come_sorted_or_as_they_are_met), TEST(determinants_pivot),
          TEST(multinomial_draws_follow_the_weights))
