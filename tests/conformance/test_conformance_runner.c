// The conformance runner passes a right case, and fails each kind of wrong one.
#include <math.h>
#include <string.h>
#include <tenon/files.h>

#include "support/test.h"

static tn_tensor_file* tensors;

static void put(const char* name, tn_tensor* tensor) {
  OK(tn_tensor_file_set(tensors, format_text("c/%s", name), tensor));
}

// Runs the case "c", whose other fields are written with ' for ".
static const char* run_case(int status, const char* fields) {
  char* json = (char*)format_text("{'cases': [{'name': 'c', %s}]}", fields);
  for (char* quote; (quote = strchr(json, '\''));) *quote = '"';
  write_file(temp_path("cases.json"), json, strlen(json));
  OK(tn_tensor_file_save(tensors, temp_path("cases.safetensors"), TN_FILE_FORMAT_SAFETENSORS));
  return run_built(status, "tests/conformance", format_text("'%s'", temp_path("cases.json")));
}

static void expect_pass(const char* fields) {
  assert_string_equal(run_case(0, fields), "1 passed, 0 failed\n");
}

static void expect_fail(const char* fields, const char* text) {
  const char* output = run_case(1, fields);
  ASSERT_CONTAINS(output, text);
  ASSERT_CONTAINS(output, "\n0 passed, 1 failed\n");
}

#define MODULE_FIELDS "'inputs': ['input'], 'training': false, 'tolerance': 1e-3, "
#define PAD MODULE_FIELDS "'type': 'ZeroPad1d', 'options': {'padding': [1, 0]}"
#define EXPECTING_ERROR MODULE_FIELDS "'error': true, "

static void start_case(tn_tensor* input) {
  tensors = NEW(tensor_file, tn_tensor_file_create(OUT));
  put("input/input", input);
}

static void compares_values_within_the_scaled_tolerance(void) {
  start_case(f32(DIMS(1, 3), DOUBLES(100, INFINITY, NAN)));
  put("output/0", f32(DIMS(1, 4), DOUBLES(0.09, 100, INFINITY, NAN)));
  expect_pass(PAD);
  put("output/0", f32(DIMS(1, 4), DOUBLES(0.11, 100, INFINITY, NAN)));
  expect_fail(PAD, "element 0 is 0");
  put("output/0", f32(DIMS(1, 4), DOUBLES(0, 100, -INFINITY, NAN)));
  expect_fail(PAD, "element 2 is inf");
  put("output/0", f32(DIMS(1, 4), DOUBLES(0, 100, INFINITY, 0)));
  expect_fail(PAD, "element 3");
  put("output/0", f32(DIMS(4, 1), DOUBLES(0, 100, INFINITY, NAN)));
  expect_fail(PAD, "has shape (1, 4), expected (4, 1)");
}

static void compares_integers_exactly(void) {
  start_case(i64(DIMS(1, 1), DOUBLES(1e6)));
  put("output/0", i64(DIMS(1, 2), DOUBLES(0, 1e6)));
  expect_pass(PAD);
  put("output/0", i64(DIMS(1, 2), DOUBLES(1, 1e6)));
  expect_fail(PAD, "element 0 is 0, expected 1");
}

static void compares_gradients_and_uses_every_tensor(void) {
  start_case(f32(DIMS(1, 1), DOUBLES(5)));
  put("output/0", f32(DIMS(1, 2), DOUBLES(0, 5)));
  put("grad_input/input", f32(DIMS(1, 1), DOUBLES(2)));
  expect_fail(PAD, "nothing uses the tensor grad_input/input");
  put("grad_output", f32(DIMS(1, 2), DOUBLES(2, 3)));
  expect_fail(PAD, "gradient of input: element 0 is 3");
  put("grad_input/input", f32(DIMS(1, 1), DOUBLES(3)));
  expect_pass(PAD);
  put("output/1", f32(DIMS(1, 2), DOUBLES(0, 5)));
  expect_fail(PAD, "got 1 outputs, expected 2");
}

static void loads_state_and_compares_parameters_and_buffers(void) {
  const char* fields =
      "'type': 'Sequential', 'inputs': ['input'], 'training': true, 'tolerance': 1e-4, 'children': "
      "[{'type': 'BatchNorm1d', 'options': {'num_features': 1, 'momentum': null}}]";
  start_case(f32(DIMS(2, 1), DOUBLES(1, 5)));
  put("state/0.weight", VECTOR(TN_FLOAT32, 2));
  put("state/0.bias", VECTOR(TN_FLOAT32, 1));
  put("state/0.running_mean", VECTOR(TN_FLOAT32, 0));
  put("output/0", f32(DIMS(2, 1), DOUBLES(-1, 3)));
  expect_fail(fields, "running_var");
  put("state/0.running_var", VECTOR(TN_FLOAT32, 1));
  put("grad_output", f32(DIMS(2, 1), DOUBLES(1, 3)));
  put("grad/0.bias", VECTOR(TN_FLOAT32, 5));
  expect_fail(fields, "gradient of 0.bias: element 0 is 4");
  put("grad/0.bias", VECTOR(TN_FLOAT32, 4));
  put("state_after/0.running_mean", VECTOR(TN_FLOAT32, 0.3));
  expect_fail(fields, "buffer 0.running_mean: element 0 is 3");
  put("state_after/0.running_mean", VECTOR(TN_FLOAT32, 3));
  expect_pass(fields);
}

static void only_the_library_gives_expected_errors(void) {
  start_case(f32(DIMS(1, 1, 2), DOUBLES(1, 2)));
  expect_pass(EXPECTING_ERROR "'type': 'ZeroPad1d', 'options': {'padding': [1, 2, 3]}");
  expect_pass(EXPECTING_ERROR "'type': 'AvgPool1d', 'options': {'kernel_size': 3}");
  expect_pass(EXPECTING_ERROR "'type': 'GELU', 'options': {'approximate': 'guess'}");
  expect_fail(PAD ", 'error': true", "expected an error");
  expect_fail(EXPECTING_ERROR "'type': 'ZeroPad9d'", "unknown module type ZeroPad9d");
  expect_fail(EXPECTING_ERROR "'type': 'ZeroPad1d', 'options': {'padding': [1, 2, 3], 'colour': 1}",
              "no option colour");
  expect_fail(EXPECTING_ERROR
              "'type': 'Sequential', 'children': [{'type': 'AvgPool1d', "
              "'options': {'kernel_size': 0}}, {'type': 'Guess'}]",
              "unknown module type Guess");
  expect_fail(MODULE_FIELDS "'type': 'AvgPool1d', 'options': {'kernel_size': 3}", "AvgPool1d");
}

static void steps_optimizers(void) {
  const char* fields = "'type': 'SGD', 'options': {'lr': 0.5}, 'steps': 2, 'tolerance': 1e-6";
  tensors = NEW(tensor_file, tn_tensor_file_create(OUT));
  put("parameter", VECTOR(TN_FLOAT32, 10));
  put("grad/0", VECTOR(TN_FLOAT32, 2));
  put("grad/1", VECTOR(TN_FLOAT32, 4));
  put("result", VECTOR(TN_FLOAT32, 7));
  expect_pass(fields);
  put("result", VECTOR(TN_FLOAT32, 9));
  expect_fail(fields, "result: element 0 is 7");
}

static void counts_unreadable_files_and_cases_as_failed(void) {
  start_case(VECTOR(TN_FLOAT32, 1));
  expect_fail("]", "parse error");
  expect_fail("'type': 'ReLU'", "tolerance");
  const char* absent = format_text("'%s'", temp_path("absent.json"));
  ASSERT_CONTAINS(run_built(1, "tests/conformance", absent),
                  "cannot open the file\n0 passed, 1 failed\n");
}

static const char* run_on_cuda(int status, const char* plugin) {
  return run_program(
      status,
      format_text("TENON_CUDA_PLUGIN='%s/cuda/%s' '%s/tests/conformance' --device cuda '%s'",
                  BUILD_FOLDER, plugin, BUILD_FOLDER, temp_path("cases.json")));
}

static void runs_on_cuda_or_fails_and_says_where(void) {
  if (!HAS_CUDA_EMULATOR) skip();
  start_case(f32(DIMS(1, 1), DOUBLES(5)));
  put("output/0", f32(DIMS(1, 2), DOUBLES(0, 5)));
  expect_pass(PAD);
  assert_string_equal(run_on_cuda(0, "libtenon_cuda_emulator.so"),
                      "cuda:0 is the emulator of the kernels, not a GPU\n1 passed, 0 failed\n");
  ASSERT_CONTAINS(run_on_cuda(1, "absent.so"), "FAIL --device cuda: ");
  put("output/0", f32(DIMS(1, 2), DOUBLES(0, 6)));
  expect_fail(PAD, "element 1 is 5");
  ASSERT_CONTAINS(run_on_cuda(1, "libtenon_cuda_emulator.so"), "element 1 is 5");
}

TEST_MAIN(TEST(compares_values_within_the_scaled_tolerance), TEST(compares_integers_exactly),
          TEST(compares_gradients_and_uses_every_tensor),
          TEST(loads_state_and_compares_parameters_and_buffers),
          TEST(only_the_library_gives_expected_errors), TEST(steps_optimizers),
          TEST(counts_unreadable_files_and_cases_as_failed),
          TEST(runs_on_cuda_or_fails_and_says_where))
