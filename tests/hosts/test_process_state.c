// What belongs to the host: its signals, its floating-point mode and its locale.
#include <fenv.h>
#include <locale.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <tenon/extension.h>

#include "hosts/workload.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

static uint64_t digest_of_all(void) {
  uint64_t digest = 0;
  OK(exercise_all(&digest));
  return digest;
}

// ---- Signals ----

static uint64_t digest_of_signals(void) {
  uint64_t digest = 0;
  sigset_t mask;
  assert_int_equal(pthread_sigmask(SIG_BLOCK, NULL, &mask), 0);
  for (int number = 1; number <= SIGRTMAX; ++number) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) != 0) continue;
    digest_bytes(&action.sa_handler, sizeof action.sa_handler, &digest);
    digest += (uint64_t)sigismember(&mask, number);
  }
  return digest;
}

static void signal_handlers_and_the_mask_are_left_alone(void) {
  const uint64_t before = digest_of_signals();
  OK(tn_device_set_threads(NULL, 3));
  digest_of_all();
  assert_int_equal(digest_of_signals(), before);
  // Nor can it have installed one as it was loaded.
  const char* imports =
      run_program(0, "nm -Du --without-symbol-versions '" BUILD_FOLDER "/src/libtenon.so'");
  ASSERT_CONTAINS(imports, " pthread_sigmask\n");
  assert_null(strstr(imports, "sigaction\n"));
  assert_null(strstr(imports, "signal\n"));
}

// ---- The floating-point mode ----

static int64_t float_mode(void) {
  int64_t mode = (int64_t)fegetround() << 32 | (int64_t)fegetexcept() << 16;
#ifdef __x86_64__
  mode |= _mm_getcsr() & ~_MM_EXCEPT_MASK;
#endif
  return mode;
}

static void reset_float_mode(void) { fesetenv(FE_DFL_ENV); }

static int64_t enter_unusual_float_mode(void) {
  at_test_end(reset_float_mode);
  fesetround(FE_UPWARD);
  feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
#ifdef __x86_64__
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
#endif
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

// ---- Locales ----

#define LOCALES BUILD_FOLDER "/locales"

static void reset_locale(void) { setlocale(LC_NUMERIC, "C"); }

// Only the numbers of the locale are compiled, which is quick, and makes localedef warn.
static void enter_locale(const char* name) {
  const char* source = format_text("LC_NUMERIC\ncopy \"%s\"\nEND LC_NUMERIC\n", name);
  write_file(temp_path(name), source, strlen(source));
  run_program(
      1, format_text("mkdir -p '" LOCALES "' && localedef -c -f UTF-8 -i '%s' '" LOCALES "/%s'",
                     temp_path(name), name));
  at_test_end(reset_locale);
  setenv("LOCPATH", LOCALES, 1);
  assert_non_null(setlocale(LC_NUMERIC, name));
}

static const char* npy_header(const tn_tensor* x) {
  OK(tn_tensor_save(x, temp_path("x.npy"), TN_FILE_FORMAT_NPY));
  ASSERT_SAME(TENSOR(tn_tensor_load(temp_path("x.npy"), OUT)), x);
  return strtok(read_file(temp_path("x.npy"), NULL) + 10, "\n");
}

static void check_locale(const char* name, const char* one_and_a_half) {
  const uint64_t expected = digest_of_all();
  enter_locale(name);
  assert_string_equal(format_text("%.1f", 1.5), one_and_a_half);
  assert_int_equal(digest_of_all(), expected);
  assert_int_equal(GET(int64_t, tn_parse_bytes("1.5k", 0, OUT)), 1536);
  FAILS(tn_parse_bytes("1,5k", 0, OUT), TN_ERROR_FORMAT, "1,5k");
  assert_string_equal(TEXT(tn_format_bytes(102399, OUT)), "102399");
  ASSERT_CONTAINS(npy_header(random_tensor(TN_FLOAT32, DIMS(1234, 2))), "(1234, 2)");
  FAILS(tn_dropout(VECTOR(TN_FLOAT32, 1), 1.5, true, NULL, OUT), TN_ERROR_INVALID_ARGUMENT, "1.5");

  tn_training_state* state = NEW(training_state, tn_training_state_create(OUT));
  OK(tn_training_state_set_double(state, "best", 1234.5));
  OK(tn_training_state_save(state, temp_path("state")));
  ASSERT_CONTAINS(read_file(temp_path("state"), NULL) + 8, "1234.5");
  OK(tn_training_state_set_double(state, "best", 0));
  OK(tn_training_state_load(state, temp_path("state"), NULL));
  ASSERT_NEAR(GET(double, tn_training_state_get_double(state, "best", OUT)), 1234.5, 0);
  assert_string_equal(format_text("%.1f", 1.5), one_and_a_half);
}

static void a_decimal_comma_changes_nothing(void) { check_locale("de_DE", "1,5"); }
static void nor_does_a_decimal_point_of_two_bytes(void) { check_locale("ps_AF", "1\u066b5"); }

TEST_MAIN(TEST(signal_handlers_and_the_mask_are_left_alone),
          TEST(the_hosts_float_mode_changes_no_result_and_is_kept),
          TEST(nothing_traps_and_errors_keep_the_mode), TEST(callbacks_run_in_the_hosts_float_mode),
          TEST(release_functions_run_in_the_hosts_float_mode),
          TEST(a_decimal_comma_changes_nothing), TEST(nor_does_a_decimal_point_of_two_bytes))
