// The floating-point mode belongs to the host.
#include <math.h>
#include <tenon/extension.h>

#include "hosts/workload.h"
#include "support/float_traps.h"

static int64_t enter_unusual_float_mode(void) {
  at_test_end(reset_float_mode);
  fesetround(FE_UPWARD);
  feclearexcept(FE_ALL_EXCEPT);
  trap_float_errors();
  return float_mode();
}

static void the_hosts_float_mode_changes_no_result_and_is_kept(void) {
  const int64_t usual = float_mode();
  FOR_EACH_VECTOR_TARGET {
    reset_float_mode();
    const uint64_t expected = digest_of_all();
    assert_int_equal(float_mode(), usual);
    const int64_t unusual = enter_unusual_float_mode();
    assert_int_equal(digest_of_all(), expected);
    assert_int_equal(float_mode(), unusual);
  }
}

static void nothing_traps_and_errors_keep_the_mode(void) {
  tn_tensor* x = VECTOR(TN_FLOAT32, 0, -1, 1000);
  const int64_t unusual = enter_unusual_float_mode();
  tn_tensor* logarithm = TENSOR(tn_log(x, OUT));
  tn_tensor* power = TENSOR(tn_exp(x, OUT));
  ASSERT_CONTAINS(TEXT(tn_tensor_to_string(logarithm, OUT)), "nan");
  FAILS(tn_dropout(x, NAN, true, NULL, OUT), TN_ERROR_INVALID_ARGUMENT, "nan");
  FAILS(tn_index_select(x, 0, VECTOR(TN_INT64, 3), OUT), TN_ERROR_OUT_OF_RANGE, "3");
  assert_int_equal(float_mode(), unusual);
  reset_float_mode();
  ASSERT_VALUES(logarithm, -INFINITY, NAN, log(1000));
  ASSERT_VALUES(power, 1, exp(-1), INFINITY);
}

static struct {
  int64_t mode;
  unsigned ran;
  int wrong;
} callbacks;

static tn_error* note(uintptr_t which) {
  callbacks.ran |= 1U << which;
  callbacks.wrong += float_mode() != callbacks.mode;
  return NULL;
}

static void on_collect(uintptr_t user) { note(user); }
static void on_report(uintptr_t user, int64_t done, int64_t total) { note(user + (done > total)); }
static tn_error* on_ready(uintptr_t user, size_t index) { return note(user + index); }

static tn_error* on_visit(uintptr_t user, const char* path, tn_module* module) {
  (void)path, (void)module;
  return note(user);
}

static tn_error* on_reset(uintptr_t user, tn_module* module, tn_generator* generator) {
  (void)module, (void)generator;
  return note(user);
}

static tn_error* on_function(uintptr_t user, tn_function_context* context) {
  (void)context;
  note(user);
  return tn_error_create(TN_ERROR_CALLBACK, "stop", 0, NULL);
}

static tn_error* on_forward(uintptr_t user, tn_call* call) {
  note(user);
  tn_tensor* x = TENSOR(tn_call_input(call, 0, OUT));
  TRY(tn_call_set_output(call, 0, TENSOR(tn_log(x, OUT))));
  return note(user);
}

static void callbacks_run_in_the_hosts_float_mode(void) {
  tn_tensor* x = VECTOR(TN_FLOAT32, -1);
  OK(tn_tensor_set_requires_grad(x, true));
  callbacks.mode = enter_unusual_float_mode();

  tn_module* user = MODULE(tn_user_module_create("Log", on_forward, 0, NULL, OUT));
  tn_module* model = SEQUENCE(user, tanh_layer());
  tn_monitor* monitor = NEW(monitor, tn_monitor_create(on_report, 1, NULL, OUT));
  (void)NEW(tensors, tn_module_infer_many(model, &x, 1, monitor, OUT));
  OK(tn_module_apply(model, NULL, on_visit, 2, NULL));
  OK(tn_user_module_set_reset(user, on_reset, 3, NULL));
  OK(tn_module_reset(model, NULL));
  OK(tn_extension_backward(forward(model, x), false, &x, 1, on_ready, 4, NULL));
  tn_function* function =
      NEW(function, tn_function_create("stop", on_function, on_function, 5, NULL, OUT));
  FAILS(tn_function_apply(function, &x, 1, OUT), TN_ERROR_CALLBACK, "stop");
  OK(tn_memory_set_collector(on_collect, 6, NULL));
  OK(tn_memory_set_max_bytes(1));
  FAILS(tn_exp(x, OUT), TN_ERROR_OUT_OF_MEMORY, "limit");
  OK(tn_memory_set_max_bytes(0));
  OK(tn_memory_set_collector(NULL, 0, NULL));

  assert_int_equal(callbacks.ran, (1U << 7) - 1);
  assert_int_equal(callbacks.wrong, 0);
  assert_int_equal(float_mode(), callbacks.mode);
}

static void on_release(uintptr_t user) { note(user); }

static void release_functions_run_in_the_hosts_float_mode(void) {
  float values[] = {1, 2};
  tn_tensor* weight = VECTOR(TN_FLOAT32, 3, 4);
  OK(tn_tensor_set_requires_grad(weight, true));
  tn_buffer* buffer =
      NEW(buffer, tn_buffer_wrap(values, 2, TN_FLOAT32, TN_ACCESS_READ, 0, on_release, OUT));
  tn_tensor* x = TENSOR(tn_tensor_from_buffer(buffer, (const int64_t[]){2}, NULL, 1, NULL, OUT));
  tn_tensor* product = TENSOR(tn_mul(weight, x, OUT));
  // The graph is now the last to hold the memory.
  drop(x);
  drop(buffer);
  callbacks.ran = 0;
  callbacks.mode = enter_unusual_float_mode();

  OK(tn_tensor_backward(product, weight, false));
  OK(tn_memory_set_collector(on_collect, 1, on_release));
  OK(tn_memory_set_collector(NULL, 0, NULL));
  FAILS(tn_buffer_wrap(values, -1, TN_FLOAT32, TN_ACCESS_READ, 2, on_release, OUT),
        TN_ERROR_INVALID_ARGUMENT, "negative");

  assert_int_equal(callbacks.ran, (1U << 3) - 1);
  assert_int_equal(callbacks.wrong, 0);
  assert_int_equal(float_mode(), callbacks.mode);
}

TEST_MAIN(TEST(the_hosts_float_mode_changes_no_result_and_is_kept),
          TEST(nothing_traps_and_errors_keep_the_mode), TEST(callbacks_run_in_the_hosts_float_mode),
          TEST(release_functions_run_in_the_hosts_float_mode))
