#include "support/calls.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/device.h>
#include <tenon/error.h>
#include <tenon/lists.h>
#include <tenon/memory.h>
#include <tenon/module.h>
#include <tenon/tensor.h>

typedef struct {
  void* handle;
  destroy_fn destroy;
} owned_handle;

// The state of the running test.
static struct {
  owned_handle* owned;
  size_t owned_count;
  size_t owned_capacity;
  uint64_t random_state;
  const char* file;
  int line;
  char context[512];
  char vector_target[32];
  void (*finish)(void);
  bool reached_end;
  bool is_partial;
} current;

// ---- Failures ----

void note_location(const char* file, int line) {
  // The reader wants the line of the test, not that of the support that it called.
  if (strstr(file, "support/")) return;
  current.file = file;
  current.line = line;
}

void fail_test(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (current.file) fprintf(stderr, "%s:%d: ", current.file, current.line);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  fail();
  abort();
}

void set_context(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(current.context, sizeof current.context, format, arguments);
  va_end(arguments);
}

void expect_success(const char* file, int line, tn_error* error) {
  note_location(file, line);
  if (!error) return;
  (void)OWN(error, error);
  fail_test("%s: %s", tn_code_name(tn_error_code(error)), tn_error_message(error));
}

void expect_failure(const char* file, int line, tn_error* error, tn_code code, const char* text,
                    const void* out) {
  note_location(file, line);
  if (!error)
    fail_test("expected %s with \"%s\", but the call succeeded", tn_code_name(code), text);
  (void)OWN(error, error);
  if (tn_error_code(error) != code || !strstr(tn_error_message(error), text)) {
    fail_test("expected %s with \"%s\", got %s: %s", tn_code_name(code), text,
              tn_code_name(tn_error_code(error)), tn_error_message(error));
  }
  // The result's size is unknown here, but its first byte is part of it whatever the type.
  if (out && *(const unsigned char*)out) fail_test("the call failed without clearing its result");
  drop(error);
}

void assert_near(double actual, double expected, double tolerance) {
  if (actual == expected || (isnan(actual) && isnan(expected))) return;
  if (isfinite(expected) && fabs(actual - expected) <= tolerance * fmax(1, fabs(expected))) return;
  fail_test("got %.17g, expected %.17g within %g", actual, expected, tolerance);
}

void assert_contains(const char* text, const char* part) {
  if (!strstr(text, part)) fail_test("\"%s\" is not in \"%s\"", part, text);
}

void assert_ints(tn_ints* owned, const int64_t* expected, size_t count) {
  const size_t size = GET(size_t, tn_ints_size(OWN(ints, owned), OUT));
  if (size != count) fail_test("got %zu integers, expected %zu", size, count);
  const int64_t* actual = tn_ints_data(owned);
  for (size_t i = 0; i < count; ++i) {
    if (actual[i] == expected[i]) continue;
    fail_test("integer %zu is %" PRId64 ", expected %" PRId64, i, actual[i], expected[i]);
  }
}

void assert_doubles(tn_doubles* owned, const double* expected, size_t count) {
  const size_t size = GET(size_t, tn_doubles_size(OWN(doubles, owned), OUT));
  if (size != count) fail_test("got %zu numbers, expected %zu", size, count);
  for (size_t i = 0; i < count; ++i) assert_near(tn_doubles_data(owned)[i], expected[i], 0);
}

// ---- The test's scope ----

void* own(void* handle, destroy_fn destroy) {
  if (!handle) return NULL;
  if (current.owned_count == current.owned_capacity) {
    const size_t capacity = 2 * current.owned_capacity + 64;
    owned_handle* grown = realloc(current.owned, capacity * sizeof *grown);
    assert_non_null(grown);
    current.owned = grown;
    current.owned_capacity = capacity;
  }
  current.owned[current.owned_count++] = (owned_handle){handle, destroy};
  return handle;
}

tn_tensor* own_tensor(tn_tensor* tensor) { return OWN(tensor, tensor); }

tn_module* own_module(tn_module* module) { return OWN(module, module); }

const char* own_text(tn_string* string) { return tn_string_data(OWN(string, string)); }

void* wrong_handle(void) { return NEW(string, tn_device_name(NULL, OUT)); }

void drop(const void* handle) {
  for (size_t i = current.owned_count; i-- > 0;) {
    const owned_handle entry = current.owned[i];
    if (entry.handle != handle) continue;
    // The slot stays, so that marks keep their meaning.
    current.owned[i].handle = NULL;
    entry.destroy(entry.handle);
    return;
  }
  fail_test("the test does not own the handle that it drops");
}

size_t scope_mark(void) { return current.owned_count; }

void drop_since(size_t mark) {
  while (current.owned_count > mark) {
    const owned_handle entry = current.owned[--current.owned_count];
    if (entry.handle) entry.destroy(entry.handle);
  }
}

void at_test_end(void (*finish)(void)) { current.finish = finish; }

void* scratch(size_t count, size_t size) {
  void* memory = calloc(count ? count : 1, size);
  assert_non_null(memory);
  return own(memory, free);
}

const char* format_text(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
  va_end(arguments);
  char* text = scratch(size, 1);
  va_start(arguments, format);
  vsnprintf(text, size, format, arguments);
  va_end(arguments);
  return text;
}

// ---- Random numbers ----

// SplitMix64. The library's own generator is under test, so it makes no inputs.
static uint64_t random_bits(void) {
  uint64_t bits = current.random_state += 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31);
}

int64_t random_int(int64_t low, int64_t high) {
  return low + (int64_t)(random_bits() % (uint64_t)(high - low + 1));
}

double random_real(double low, double high) {
  return low + (high - low) * ((double)(random_bits() >> 11) * 0x1p-53);
}

bool random_bool(void) { return random_bits() & 1; }

uint64_t* random_state(void) { return &current.random_state; }

static void seed_from(const char* name) {
  const char* seed = getenv("TENON_TEST_SEED");
  current.random_state = seed ? strtoull(seed, NULL, 10) : 0;
  for (; *name; ++name) current.random_state = random_bits() + (unsigned char)*name;
}

// ---- Suites ----

// Past the last target it leaves the best in use, which is the default.
bool use_vector_target(size_t index) {
  tn_strings* targets = NEW(strings, tn_device_vector_targets(NULL, OUT));
  const size_t count = GET(size_t, tn_strings_size(targets, OUT));
  const char* name = tn_strings_data(targets, index < count ? index : count - 1);
  OK(tn_device_set_vector_target(NULL, name));
  snprintf(current.vector_target, sizeof current.vector_target, "%s", index < count ? name : "");
  drop(targets);
  return index < count;
}

bool is_possible(bool condition) {
  current.is_partial |= !condition;
  return condition;
}

static void run_in_scope(void** state) {
  const test_case* test = *state;
  seed_from(test->name);
  const int64_t before = tn_memory_live_count();
  test->run();
  drop_since(0);
  current.reached_end = true;
  current.file = NULL;
  const int64_t after = tn_memory_live_count();
  if (after != before) {
    fail_test("%s began with %" PRId64 " live buffers and ended with %" PRId64, test->name, before,
              after);
  }
  if (current.is_partial) skip();
}

static int clean_up(void** state) {
  (void)state;
  if (!current.reached_end) {
    if (current.context[0]) fprintf(stderr, "  context: %s\n", current.context);
    if (current.vector_target[0]) fprintf(stderr, "  vector target: %s\n", current.vector_target);
  }
  use_vector_target(SIZE_MAX);
  OK(tn_device_set_threads(NULL, 0));
  OK(tn_device_set_winograd(NULL, true));
  drop_since(0);
  if (current.finish) current.finish();
  const int status = remove_temp_folder() ? 0 : -1;
  drop_since(0);
  free(current.owned);
  memset(&current, 0, sizeof current);
  return status;
}

int run_suite(int argc, char** argv, const test_case* tests, size_t count) {
  struct CMUnitTest units[count];
  for (size_t i = 0; i < count; ++i) {
    units[i] = (struct CMUnitTest){tests[i].name, run_in_scope, NULL, clean_up, (void*)&tests[i]};
  }
  if (argc > 1) cmocka_set_test_filter(argv[1]);
  return cmocka_run_group_tests_name(argv[0], units, NULL, NULL) != 0;
}
