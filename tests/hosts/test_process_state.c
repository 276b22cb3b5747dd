// What belongs to the host: its signals and its locale.
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <tenon/tokenizer.h>

#include "hosts/workload.h"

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
  const char* imports = run_program(0, "nm -Du --without-symbol-versions '" CORE_LIBRARY "'");
  ASSERT_CONTAINS(imports, " pthread_sigmask\n");
  assert_null(strstr(imports, "sigaction\n"));
  assert_null(strstr(imports, "signal\n"));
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
#if TENON_HAS_PRETRAINED
  // "ab" scores more than its letters only if the fractions are read.
  const char* json =
      "{\"model\": {\"type\": \"Unigram\", \"unk_id\": 0, \"vocab\": [[\"?\", 0.0], "
      "[\"a\", -0.9], [\"b\", -0.9], [\"ab\", -1.5]]}}";
  tn_tokenizer* tokenizer = NEW(tokenizer, tn_tokenizer_from_json(json, OUT));
  tn_encoding* encoding = NEW(encoding, tn_tokenizer_encode(tokenizer, "ab", true, OUT));
  assert_int_equal(GET(size_t, tn_ints_size(NEW(ints, tn_encoding_ids(encoding, OUT)), OUT)), 1);
#endif
  assert_string_equal(format_text("%.1f", 1.5), one_and_a_half);
}

static void a_decimal_comma_changes_nothing(void) { check_locale("de_DE", "1,5"); }
static void nor_does_a_decimal_point_of_two_bytes(void) { check_locale("ps_AF", "1\u066b5"); }

TEST_MAIN(TEST(signal_handlers_and_the_mask_are_left_alone), TEST(a_decimal_comma_changes_nothing),
          TEST(nor_does_a_decimal_point_of_two_bytes))
