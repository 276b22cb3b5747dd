// LBFGS, and steps with a closure. The expected values are PyTorch 2.10's.
#include "helpers.h"

// Rosenbrock's valley, whose lowest point is (1, 1).
static struct {
  tn_tensor* point;
  tn_optimizer* optimizer;
  int calls;
  // The closure fails at this call.
  int fatal_call;
} valley;

static tn_error* height(uintptr_t user, double* loss) {
  (void)user;
  if (++valley.calls == valley.fatal_call) return tn_error_create(TN_ERROR_IO, "no data", 7, NULL);
  const double* p = values_of(valley.point);
  const double off = p[1] - p[0] * p[0];
  *loss = (1 - p[0]) * (1 - p[0]) + 100 * off * off;
  // The gradient is written in place, so LBFGS has to keep a copy of the last.
  assign(grad_of(valley.point), VECTOR(TN_FLOAT64, 2 * (p[0] - 1) - 400 * p[0] * off, 200 * off));
  return NULL;
}

static void enter_valley(const tn_optimizer_options* options) {
  valley.point = with_gradient(VECTOR(TN_FLOAT64, -1.2, 1));
  valley.optimizer = OPTIMIZER(options, valley.point);
  valley.calls = valley.fatal_call = 0;
}

static double step(void) {
  return GET(double, tn_optimizer_step_with_closure(valley.optimizer, height, 0, OUT));
}

static tn_optimizer_options* searching(void) {
  tn_optimizer_options* options = OPTIONS(lbfgs, 1);
  CHECK_FIELD(optimizer, options, line_search_fn, tn_line_search, TN_LINE_SEARCH_NONE,
              TN_LINE_SEARCH_STRONG_WOLFE);
  CHECK_FIELD(optimizer, options, max_iter, int64_t, 20, 10);
  CHECK_FIELD(optimizer, options, history_size, int64_t, 100, 3);
  return options;
}

static void fixed_steps_follow_pytorch(void) {
  tn_optimizer_options* options = OPTIONS(lbfgs, 0.5);
  OK(tn_optimizer_options_set_max_iter(options, 4));
  enter_valley(options);
  ASSERT_NEAR(step(), 24.2, 1e-9);
  ASSERT_NEAR(step(), 4.276533533, 1e-9);
  ASSERT_VALUES(valley.point, -1.023802907, 1.057147205);
  assert_int_equal(valley.calls, 8);
}

static void the_line_search_follows_pytorch_to_the_minimum(void) {
  enter_valley(searching());
  ASSERT_NEAR(step(), 24.2, 1e-9);
  ASSERT_NEAR(step(), 2.493233088, 1e-7);
  ASSERT_VALUES(valley.point, 0.2691937958, 0.06520286052);
  assert_int_equal(valley.calls, 24);
  ASSERT_VALUES(kept(valley.optimizer, valley.point, "func_evals"), 24);
  ASSERT_VALUES(kept(valley.optimizer, valley.point, "n_iter"), 19);
  ASSERT_SHAPE(kept(valley.optimizer, valley.point, "old_dirs"), 3, 2);
  for (int i = 0; i < 4; ++i) step();
  ASSERT_VALUES_CLOSE(valley.point, DOUBLES(1, 1), 1e-4);
}

static int calls_in_a_step(const tn_optimizer_options* options) {
  enter_valley(options);
  step();
  return valley.calls;
}

static void each_limit_ends_a_step(void) {
  tn_optimizer_options* options = OPTIONS(lbfgs, 0.5);
  assert_int_equal(calls_in_a_step(options), 20);
  CHECK_OPTIONAL_FIELD(optimizer, options, max_eval, int64_t, 6);
  assert_int_equal(calls_in_a_step(options), 6);
  // The first move is at most 0.5 long.
  CHECK_FIELD(optimizer, options, tolerance_change, double, 1e-9, 0.5);
  assert_int_equal(calls_in_a_step(options), 2);
  // The first gradient is (-215.6, -88).
  CHECK_FIELD(optimizer, options, tolerance_grad, double, 1e-7, 216);
  assert_int_equal(calls_in_a_step(options), 1);
  ASSERT_VALUES(valley.point, -1.2, 1);
}

static void a_step_whose_closure_fails_is_undone(void) {
  enter_valley(searching());
  step();
  const tn_tensor* halfway = row_major(valley.point);
  step();
  const tn_tensor* end = valley.point;

  enter_valley(searching());
  step();
  for (int call = 1; call <= 9; call += 4) {
    valley.fatal_call = valley.calls + call;
    double loss = 0;
    tn_error* error = tn_optimizer_step_with_closure(valley.optimizer, height, 0, &loss);
    assert_int_equal(tn_error_user(error), 7);
    FAILS(error, TN_ERROR_IO, "no data");
    ASSERT_SAME(valley.point, halfway);
  }
  step();
  ASSERT_SAME(valley.point, end);
  ASSERT_VALUES(kept(valley.optimizer, valley.point, "func_evals"), 24);
}

// x - log x, which has no value below 0.
static tn_error* barrier(uintptr_t parameter, double* loss) {
  const double x = item_of((tn_tensor*)parameter);
  *loss = x - log(x);
  return tn_tensor_set_grad((tn_tensor*)parameter, VECTOR(TN_FLOAT64, x > 0 ? 1 - 1 / x : NAN));
}

static void the_line_search_backs_away_from_a_nan(void) {
  tn_tensor* x = with_grad(VECTOR(TN_FLOAT64, 5));
  tn_optimizer_options* options = searching();
  OK(tn_optimizer_options_set_lr(options, 20));
  tn_optimizer* optimizer = OPTIMIZER(options, x);
  for (int i = 0; i < 3; ++i)
    (void)GET(double, tn_optimizer_step_with_closure(optimizer, barrier, (uintptr_t)x, OUT));
  ASSERT_VALUES_CLOSE(x, DOUBLES(1), 1e-3);
}

// The squared distance of the optimizer's first three parameters from ones.
static tn_error* distance_from_ones(uintptr_t optimizer, double* loss) {
  OK(tn_optimizer_zero_grad((tn_optimizer*)optimizer, true));
  tn_tensors* all = NEW(tensors, tn_optimizer_group_parameters((tn_optimizer*)optimizer, 0, OUT));
  *loss = 0;
  for (size_t i = 0; i < 3; ++i) {
    const tn_tensor* off = TENSOR(tn_add_scalar(tn_tensors_data(all, i), -1, OUT));
    tn_tensor* sum = TENSOR(tn_sum(TENSOR(tn_mul(off, off, OUT)), EMPTY, false, OUT));
    if (GET(bool, tn_tensor_requires_grad(sum, OUT))) send_back(sum, NULL);
    *loss += item_of(sum);
  }
  return NULL;
}

static void parameters_may_differ_in_type_and_layout_or_stay_put(void) {
  tn_tensor* matrix = with_grad(scattered(counting_tensor(TN_FLOAT32, DIMS(2, 3))));
  tn_tensor* scalar = with_grad(f64(EMPTY, DOUBLES(-4)));
  tn_tensor *frozen = PARAMETER(3), *unused = PARAMETER(5);
  tn_optimizer* optimizer = OPTIMIZER(OPTIONS(lbfgs, 1), matrix, scalar, frozen, unused);
  OK(tn_tensor_set_requires_grad(frozen, false));
  ASSERT_NEAR(GET(double, tn_optimizer_step_with_closure(optimizer, distance_from_ones,
                                                         (uintptr_t)optimizer, OUT)),
              31 + 25 + 4, 0);
  ASSERT_VALUES_CLOSE(matrix, DOUBLES(1, 1, 1, 1, 1, 1), 1e-4);
  ASSERT_VALUES_CLOSE(scalar, DOUBLES(1), 1e-4);
  ASSERT_VALUES(frozen, 3);
  ASSERT_VALUES(unused, 5);
}

static void other_algorithms_call_the_closure_once(void) {
  enter_valley(OPTIONS(sgd, 0.001));
  ASSERT_NEAR(step(), 24.2, 1e-9);
  assert_int_equal(valley.calls, 1);
  valley.fatal_call = 2;
  FAILS(tn_optimizer_step_with_closure(valley.optimizer, height, 0, OUT), TN_ERROR_IO, "no data");
  ASSERT_VALUES(valley.point, -1.2 + 0.2156, 1.088);
}

static tn_error* store_nothing(uintptr_t user, double* loss) {
  (void)user;
  (void)loss;
  return NULL;
}

static tn_error* step_again(uintptr_t user, double* loss) {
  return tn_optimizer_step_with_closure(valley.optimizer, height, user, loss);
}

static void wrong_uses_are_refused(void) {
  enter_valley(OPTIONS(lbfgs, 1));
  tn_optimizer* optimizer = valley.optimizer;
  FAILS(tn_optimizer_step(optimizer), invalid, "tn_optimizer_step_with_closure");
  FAILS(tn_optimizer_add_group(optimizer, OPTIONS(lbfgs, 1), EMPTY), invalid, "one group");
  FAILS(tn_optimizer_step_with_closure(optimizer, NULL, 0, OUT), invalid, "closure is NULL");
  FAILS(tn_optimizer_step_with_closure(optimizer, store_nothing, 0, OUT), TN_ERROR_CALLBACK,
        "no loss");
  FAILS(tn_optimizer_step_with_closure(optimizer, step_again, 0, OUT), TN_ERROR_BUSY,
        "the optimizer");
  assert_int_equal(GET(size_t, tn_tensors_size(state_list(optimizer, valley.point), OUT)), 0);
}

TEST_MAIN(TEST(fixed_steps_follow_pytorch), TEST(the_line_search_follows_pytorch_to_the_minimum),
          TEST(each_limit_ends_a_step), TEST(a_step_whose_closure_fails_is_undone),
          TEST(the_line_search_backs_away_from_a_nan),
          TEST(parameters_may_differ_in_type_and_layout_or_stay_put),
          TEST(other_algorithms_call_the_closure_once), TEST(wrong_uses_are_refused))
