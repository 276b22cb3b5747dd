// Indexing by tensors and masks, windows, grids, and order statistics.
#include <tenon.h>

#include <math.h>

#include "support/test.h"

static void indices_pick_as_numpys_do(void) {
  tn_tensor* x = counting_tensor(TN_FLOAT64, DIMS(2, 3));
  ASSERT_VALUES(TENSOR(tn_index(x, TENSORS(VECTOR(TN_INT64, 1, 0), VECTOR(TN_INT64, -1, 1)), OUT)),
                5, 1);
  ASSERT_VALUES(TENSOR(tn_index(x, TENSORS(NULL, VECTOR(TN_BOOL, 1, 0, 1)), OUT)), 0, 2, 3, 5);
  ASSERT_VALUES(TENSOR(tn_index(x, TENSORS(TENSOR(tn_gt_scalar(x, 3, OUT))), OUT)), 4, 5);
  FAILS(tn_index(x, TENSORS(VECTOR(TN_INT64, 0), VECTOR(TN_INT64, 3)), OUT), TN_ERROR_OUT_OF_RANGE,
        "3");
  FAILS(tn_index(x, TENSORS(VECTOR(TN_FLOAT64, 0)), OUT), TN_ERROR_INVALID_ARGUMENT, "float64");
  CHECK_GRADIENTS(
      TENSOR(tn_square(
          TENSOR(tn_index(x, TENSORS(VECTOR(TN_INT64, 1, 1), VECTOR(TN_INT64, 0, 0)), OUT)), OUT)),
      x);
}

static tn_tensor* written(const tn_tensor* x, const tn_tensor* values) {
  tn_tensor* y = TENSOR(tn_square(x, OUT));
  OK(tn_tensor_index_put_inplace(y, TENSORS(VECTOR(TN_INT64, 1, 0, 1), VECTOR(TN_INT64, 2)), values,
                                 true));
  return y;
}

static void assignment_overwrites_or_accumulates(void) {
  tn_tensor *x = counting_tensor(TN_FLOAT64, DIMS(2, 3)),
            *values = random_tensor(TN_FLOAT64, DIMS(3));
  ASSERT_VALUES(TENSOR(tn_index_put(x, TENSORS(VECTOR(TN_INT64, 0, 0), VECTOR(TN_INT64, 1, 1)),
                                    VECTOR(TN_FLOAT64, 7, 8), false, OUT)),
                0, 8, 2, 3, 4, 5);
  ASSERT_VALUES(written(x, VECTOR(TN_FLOAT64, 10, 20, 30)), 0, 1, 24, 9, 16, 65);
  ASSERT_VALUES(
      TENSOR(tn_masked_scatter(x, VECTOR(TN_BOOL, 0, 1, 0), VECTOR(TN_FLOAT64, 7, 8, 9), OUT)), 0,
      7, 2, 3, 8, 5);
  CHECK_GRADIENTS(TENSOR(tn_square(written(x, values), OUT)), x, values);
  FAILS(
      tn_tensor_index_put_inplace(x, TENSORS(VECTOR(TN_INT64, 0, 2)), VECTOR(TN_FLOAT64, 9), false),
      TN_ERROR_OUT_OF_RANGE, "2");
  ASSERT_VALUES(x, 0, 1, 2, 3, 4, 5);
  FAILS(tn_tensor_index_put_inplace(with_grad(x), TENSORS(VECTOR(TN_INT64, 0)),
                                    VECTOR(TN_FLOAT64, 9), false),
        TN_ERROR_STATE, "leaf");
}

static void windows_and_grids_repeat_elements(void) {
  tn_tensor* x = counting_tensor(TN_FLOAT64, DIMS(3, 2));
  ASSERT_VALUES(TENSOR(tn_unfold_dim(x, 0, 2, 1, OUT)), 0, 2, 1, 3, 2, 4, 3, 5);
  CHECK_GRADIENTS(TENSOR(tn_unfold_dim(x, 0, 2, 1, OUT)), x);
  ASSERT_VALUES(
      tn_tensors_data(
          NEW(tensors, tn_meshgrid(TENSORS(VECTOR(TN_FLOAT64, 1, 2), VECTOR(TN_FLOAT64, 3, 4, 5)),
                                   false, OUT)),
          0),
      1, 1, 1, 2, 2, 2);
  ASSERT_VALUES(
      tn_tensors_data(
          NEW(tensors, tn_meshgrid(TENSORS(VECTOR(TN_FLOAT64, 1, 2), VECTOR(TN_FLOAT64, 3, 4, 5)),
                                   true, OUT)),
          0),
      1, 2, 1, 2, 1, 2);
}

static void order_statistics_follow_pytorch(void) {
  tn_tensor *x = VECTOR(TN_FLOAT64, 4, 1, 3, 2), *values = NULL;
  ASSERT_VALUES(TENSOR(tn_median(x, OUT)), 2);
  ASSERT_VALUES(TENSOR(tn_median(VECTOR(TN_FLOAT64, 1, NAN, 2), OUT)), NAN);
  ASSERT_VALUES(TENSOR(tn_median_dim(x, 0, false, &values, OUT)), 3);
  ASSERT_VALUES(own_tensor(values), 2);
  const double expected[] = {2.2, 2, 3, 2, 2.5};
  for (tn_quantile_interpolation how = 0; how < 5; ++how)
    ASSERT_VALUES(TENSOR(tn_quantile(x, DOUBLES(0.4, 1), 0, false, how, OUT)), expected[how], 4);
  CHECK_GRADIENTS(TENSOR(tn_mul(TENSOR(tn_median(x, OUT)),
                                TENSOR(tn_quantile(x, DOUBLES(0.4), 0, false,
                                                   TN_QUANTILE_INTERPOLATION_LINEAR, OUT)),
                                OUT)),
                  x);
  FAILS(tn_quantile(x, DOUBLES(2), 0, false, TN_QUANTILE_INTERPOLATION_LINEAR, OUT),
        TN_ERROR_INVALID_ARGUMENT, "from 0 to 1");
  ASSERT_VALUES(TENSOR(tn_searchsorted(VECTOR(TN_FLOAT64, 1, 3, 3, 5), VECTOR(TN_FLOAT64, 0, 3, 6),
                                       false, OUT)),
                0, 1, 4);
  ASSERT_VALUES(TENSOR(tn_searchsorted(VECTOR(TN_FLOAT64, 1, 3, 3, 5), VECTOR(TN_FLOAT64, 0, 3, 6),
                                       true, OUT)),
                0, 3, 4);
}

static void the_gamma_function_extends_the_factorial(void) {
  ASSERT_VALUES(TENSOR(tn_lgamma(VECTOR(TN_FLOAT64, 5, -0.5, 0), OUT)), log(24),
                log(2 * sqrt(M_PI)), INFINITY);
  ASSERT_VALUES(TENSOR(tn_digamma(VECTOR(TN_FLOAT64, 1), OUT)), -0.5772156649);
  tn_tensor* x = VECTOR(TN_FLOAT64, 0.3, 4, -1.5);
  CHECK_GRADIENTS(TENSOR(tn_lgamma(x, OUT)), x);
}

TEST_MAIN(TEST(indices_pick_as_numpys_do), TEST(assignment_overwrites_or_accumulates),
          TEST(windows_and_grids_repeat_elements), TEST(order_statistics_follow_pytorch),
          TEST(the_gamma_function_extends_the_factorial))
