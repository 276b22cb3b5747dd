// Running tests, checking calls, and owning their results.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <tenon/base.h>

// cmocka needs the headers above.
#include <cmocka.h>

#include "support/files.h"
#include "support/system.h"

// ---- Suites ----

typedef struct {
  const char* name;
  void (*run)(void);
} test_case;

#define TEST(function) \
  { #function, function }

// Defines `main`. The program's optional argument picks tests by name, with * and ? as wildcards.
#define TEST_MAIN(...)                                    \
  int main(int argc, char** argv) {                       \
    static const test_case tests[] = {__VA_ARGS__};       \
    return run_suite(argc, argv, tests, COUNT_OF(tests)); \
  }

// Runs the next statement once for each vector target that this CPU has, on the default device.
#define FOR_EACH_VECTOR_TARGET \
  for (size_t target_index = 0; use_vector_target(target_index); ++target_index)

// Guards a part of a test that this system or build may be unable to run. It gives the condition.
// If that is false, the test goes on, and counts as skipped unless it fails.
bool is_possible(bool condition);

// ---- Arguments: each of these stands for two, a pointer and a count ----

#define DIMS(...) ARRAY(const int64_t, __VA_ARGS__)
#define DOUBLES(...) ARRAY(const double, __VA_ARGS__)
#define TENSORS(...) ARRAY(tn_tensor* const, __VA_ARGS__)
#define ARRAY(type, ...) (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type)
#define EMPTY NULL, 0

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// ---- Calls ----

// The call succeeds.
#define OK(call) expect_success(__FILE__, __LINE__, call)

// The call fails with `code`, its message holds `text`, and it clears OUT if it is given that.
#define FAILS(call, code, text)                                                       \
  do {                                                                                \
    uint64_t result_ = UINT64_MAX;                                                    \
    void* out_ = &result_;                                                            \
    bool out_given_ = false;                                                          \
    tn_error* error_ = call;                                                          \
    expect_failure(__FILE__, __LINE__, error_, code, text, out_given_ ? out_ : NULL); \
  } while (0)

// The call fails when BAD_HANDLE is NULL, and when it is a handle of another kind:
// REFUSES_BAD_HANDLES(tn_linear(x, BAD_HANDLE, NULL, OUT)).
#define REFUSES_BAD_HANDLES(call)                  \
  for (int is_null_ = 0; is_null_ < 2; ++is_null_) \
  FAILS(call, TN_ERROR_INVALID_HANDLE, is_null_ ? "NULL" : "tn_string")
#define BAD_HANDLE (is_null_ ? NULL : wrong_handle())

// Stands for the out-parameter of the call in FAILS, GET, NEW, TENSOR, MODULE or TEXT.
#define OUT (note_out(&out_given_), out_)

// The call's result: GET(int64_t, tn_linear_options_get_in_features(options, OUT)).
// NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type.
#define GET(type, call)      \
  __extension__({            \
    type result_ = 0;        \
    type* out_ = &result_;   \
    bool out_given_ = false; \
    OK(call);                \
    result_;                 \
  })
// NOLINTEND(bugprone-macro-parentheses)

// The call's new handle: NEW(linear_options, tn_linear_options_create(3, 4, OUT)).
#define NEW(kind, call) OWN(kind, GET(tn_##kind*, call))
#define TENSOR(call) own_tensor(GET(tn_tensor*, call))
#define MODULE(call) own_module(GET(tn_module*, call))
// The call's tn_string, as a `const char*`.
#define TEXT(call) own_text(GET(tn_string*, call))

// Hands the test a reference that came another way, and returns it. It may be NULL.
#define OWN(kind, handle) ((tn_##kind*)own(handle, (destroy_fn)tn_##kind##_destroy))

// A live handle of the wrong kind (a tn_string), to pass where any other is expected.
void* wrong_handle(void);

// ---- The test's scope ----

typedef void (*destroy_fn)(void*);
void* own(void* handle, destroy_fn destroy);
tn_tensor* own_tensor(tn_tensor* tensor);
tn_module* own_module(tn_module* module);
const char* own_text(tn_string* string);

// Drops the test's reference to a handle now.
void drop(const void* handle);
// For long loops: drop_since(mark) frees all that the test gained after scope_mark().
size_t scope_mark(void);
void drop_since(size_t mark);

// Calls `finish` when the test has ended, however it ends. A test has at most one.
void at_test_end(void (*finish)(void));

// Zeroed memory.
void* scratch(size_t count, size_t size);
const char* format_text(const char* format, ...) TAKES_FORMAT;

// ---- Random numbers, seeded from the test's name ----

// From `low` to `high`, both included.
int64_t random_int(int64_t low, int64_t high);
double random_real(double low, double high);
bool random_bool(void);
// Restoring its value repeats the draws.
uint64_t* random_state(void);

// ---- Assertions ----

#define FAIL(...) (HERE, fail_test(__VA_ARGS__))
// ASSERT_NEAR(actual, expected, tolerance): within tolerance * max(1, |expected|). NaN equals NaN.
#define ASSERT_NEAR(...) (HERE, assert_near(__VA_ARGS__))
// ASSERT_CONTAINS(text, part)
#define ASSERT_CONTAINS(...) (HERE, assert_contains(__VA_ARGS__))
// The call's tn_ints or tn_doubles is this: ASSERT_INTS(tn_..._get_stride(o, OUT), DIMS(2, 2)).
#define ASSERT_INTS(call, ...) assert_ints(GET(tn_ints*, call), __VA_ARGS__)
#define ASSERT_DOUBLES(call, ...) assert_doubles(GET(tn_doubles*, call), __VA_ARGS__)

// Adds a line to any later failure of this test, such as the shape that a loop has reached.
void set_context(const char* format, ...) TAKES_FORMAT;

// ---- What the macros expand to ----

#define HERE note_location(__FILE__, __LINE__)
void note_location(const char* file, int line);
static inline void note_out(bool* given) { *given = true; }
int run_suite(int argc, char** argv, const test_case* tests, size_t count);
bool use_vector_target(size_t index);
void expect_success(const char* file, int line, tn_error* error);
void expect_failure(const char* file, int line, tn_error* error, tn_code code, const char* text,
                    const void* out);
void fail_test(const char* format, ...) TAKES_FORMAT __attribute__((noreturn));
void assert_near(double actual, double expected, double tolerance);
void assert_contains(const char* text, const char* part);
void assert_ints(tn_ints* owned, const int64_t* expected, size_t count);
void assert_doubles(tn_doubles* owned, const double* expected, size_t count);
