// Opening ONNX models. node_tests.py checks the operators one by one.
#include <stdio.h>
#include <string.h>

#include "fixtures.h"
#include "module_helpers.h"

static void exports_match_onnx_runtime_at_two_sizes(void) {
  for (const char* const* name = kExports; *name; ++name) {
    tn_module* model = imported(*name);
    for (int size = 0; size < 2; ++size) {
      tn_tensor* x = stored("exports", format_text("%s.x%d", *name, size));
      ASSERT_CLOSE(infer(model, x), stored("exports", format_text("%s.y%d", *name, size)), 1e-5);
      if (size == 0) CHECK_MODULE(model, x);
    }
    assert_int_equal(GET(size_t, tn_module_plan_count(model, OUT)), 2);
  }
}

// Compares each named tensor with the one that PyTorch has under `prefix` and that name.
static void assert_like_pytorch(tn_tensors* tensors, const char* prefix, size_t count) {
  assert_int_equal(GET(size_t, tn_tensors_size(tensors, OUT)), count);
  for (size_t i = 0; i < count; ++i) {
    const char* key = format_text("%s%s", prefix, TEXT(tn_tensors_name(tensors, i, OUT)));
    tn_tensor* tensor = tn_tensors_data(tensors, i);
    assert_named_close(key, *prefix ? TENSOR(tn_tensor_get_grad(tensor, OUT)) : tensor,
                       stored("tunable", key), 2e-6);
  }
}

static void fine_tune(tn_module* model) {
  tn_tensor* x = stored("tunable", "x");
  tn_tensors* parameters = NEW(tensors, tn_module_named_parameters(model, true, OUT));
  tn_optimizer_options* options = NEW(optimizer_options, tn_sgd_options_create(0.1, OUT));
  tn_optimizer* sgd = NEW(optimizer, tn_optimizer_create_for_module(options, model, OUT));
  tn_tensor* labels = stored("tunable", "labels");
  assert_false(GET(bool, tn_module_is_training(model, OUT)));
  OK(tn_module_train(model, true));
  for (int step = 0; step < 3; ++step) {
    OK(tn_module_zero_grad(model, true));
    tn_tensor* loss = TENSOR(tn_cross_entropy_loss(forward(model, x), labels, NULL, OUT));
    OK(tn_tensor_backward(loss, NULL, false));
    assert_like_pytorch(parameters, format_text("grad%d.", step), 9);
    OK(tn_optimizer_step(sgd));
  }
  assert_like_pytorch(NEW(tensors, tn_module_state_dict(model, OUT)), "", 12);
  ASSERT_CLOSE(infer(model, x), stored("tunable", "y"), 2e-6);
}

static void fine_tuning_matches_pytorch(void) {
  fine_tune(imported("tunable-torchscript"));
  fine_tune(imported("tunable-dynamo"));
}

static void names_and_declarations_come_from_the_file(void) {
  size_t size = 0;
  const char* bytes = read_file(model_path("names"), &size);
  OK(tn_module_save(MODULE(tn_onnx_open_from_memory(bytes, size, NULL, OUT)), temp_path("saved")));
  tn_module* model = MODULE(tn_module_open(temp_path("saved"), NULL, OUT));
  tn_shape* shape = NEW(shape, tn_graph_input_shape(model, "in put:0", OUT));
  assert_string_equal(TEXT(tn_shape_to_string(shape, OUT)), "(*, 2)");
  assert_string_equal(TENSOR_NAMES(tn_module_named_parameters(model, true, OUT)),
                      "a a_b c__d e.weight");
  assert_false(
      GET(bool, tn_tensor_shares_memory(state_of(model, "a"), state_of(model, "e.weight"), OUT)));
  tn_tensor* x = f32(DIMS(1, 2), DOUBLES(0, 10));
  assert_string_equal(TENSOR_NAMES(tn_module_infer_many(model, &x, 1, NULL, OUT)),
                      "out, 1:0 dropped");
  ASSERT_VALUES(infer(model, x), 22, 50);
  FAILS(tn_module_infer(model, VECTOR(TN_FLOAT32, 0, 10), OUT), TN_ERROR_SHAPE, "'in put:0'");
  FAILS(tn_module_infer(model, as_dtype(x, TN_INT64), OUT), TN_ERROR_INVALID_ARGUMENT, "float32");
  OK(tn_module_to_dtype(model, TN_FLOAT64));
  ASSERT_SAME(infer(model, as_dtype(x, TN_FLOAT64)), f64(DIMS(1, 2), DOUBLES(22, 50)));
}

static void dropout_follows_the_mode(void) {
  tn_module* model = imported("names");
  tn_tensor* x = random_between(TN_FLOAT32, 1, 2, DIMS(500, 2));
  ASSERT_SAME(forward_output(model, &x, 1, 1), x);
  OK(tn_module_train(model, true));
  const double* values = values_of(forward_output(model, &x, 1, 1));
  int zeros = 0;
  for (int i = 0; i < 1000; ++i) zeros += values[i] == 0;
  assert_in_range(zeros, 400, 600);
}

static void a_function_takes_attributes_and_their_defaults(void) {
  ASSERT_VALUES(infer(imported("defaults"), VECTOR(TN_FLOAT32, -8, 8)), -1, 8);
}

static void a_sequence_is_cut_at_any_size(void) {
  tn_module* model = imported("sequence");
  ASSERT_VALUES(infer(model, VECTOR(TN_FLOAT32, 1, 2, 30, 4)), 60, 34);
  ASSERT_VALUES(infer(model, VECTOR(TN_FLOAT32, 1, 2, 30, 4, 5)), 35);
  FAILS(tn_module_infer(model, VECTOR(TN_FLOAT32, 1, 2), OUT), TN_ERROR_OUT_OF_RANGE, "index 2");
}

static void a_loop_of_fixed_length_is_unrolled(void) {
  tn_tensor* x = VECTOR(TN_FLOAT32, 1, 10);
  tn_tensors* outputs = NEW(tensors, tn_module_infer_many(imported("loop"), &x, 1, NULL, OUT));
  ASSERT_VALUES(entry(outputs, 0), 4, 40);
  ASSERT_VALUES(entry(outputs, 1), 1, 10, 2, 20, 4, 40);
}

static void a_float16_model_computes_in_float32(void) {
  tn_module* model = imported("half");
  assert_int_equal(dtype_of(state_of(model, "w")), TN_FLOAT32);
  ASSERT_SAME(infer(model, VECTOR(TN_FLOAT16, 1, 2)), VECTOR(TN_FLOAT16, 2, 6));
}

static void nodes_may_come_in_any_order(void) {
  ASSERT_VALUES(infer(imported("unsorted"), VECTOR(TN_FLOAT32, 2, 3)), 6, 12);
}

// As NFNets standardize their weights.
static void a_norm_with_computed_statistics_works_in_both_modes(void) {
  tn_module* model = imported("standardized");
  tn_tensor* x = f32(DIMS(1, 1, 2), DOUBLES(3, 4));
  ASSERT_VALUES(infer(model, x), -3, 4);
  OK(tn_module_train(model, true));
  ASSERT_VALUES(forward_output(model, &x, 1, 0), -3, 4);
}

static tn_error* open_named(const char* name, tn_module** out) {
  return tn_onnx_open(model_path(name), NULL, out);
}

static void what_tenon_lacks_is_named_at_load(void) {
  FAILS(open_named("unsupported", OUT), TN_ERROR_UNIMPLEMENTED,
        "lacks: 'ImageDecoder' (1 node), 'StringSplit' (2 nodes), 'com.example.Custom' (1 node)");
  FAILS(open_named("new_attribute", OUT), TN_ERROR_UNIMPLEMENTED, "attribute 'sharpness'");
  FAILS(open_named("circular", OUT), TN_ERROR_FORMAT,
        "the 'Relu' node 'later': nothing before it gives the value 'y'");
}

static void other_files_are_told_apart(void) {
  static const char* const kCases[][2] = {
      {"", "it is empty"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "Git LFS"},
      {"<!DOCTYPE html>\n<html></html>", "HTML"},
      {"PK\3\4 and more", "zip archive"},
      {"{\"error\": \"not found\"}", "JSON"},
      {"hello", "another format"}};
  for (size_t i = 0; i < COUNT_OF(kCases); ++i) {
    FAILS(tn_onnx_open_from_memory(kCases[i][0], strlen(kCases[i][0]), NULL, OUT), TN_ERROR_FORMAT,
          kCases[i][1]);
  }
  FAILS(tn_onnx_open(TEST_DATA "/onnx/tunable.safetensors", NULL, OUT), TN_ERROR_FORMAT,
        "a safetensors file");
  FAILS(tn_onnx_open(temp_path("absent.onnx"), NULL, OUT), TN_ERROR_IO,
        "absent.onnx': cannot open");
  FAILS(tn_onnx_open(TEST_DATA, NULL, OUT), TN_ERROR_IO, "directory");
  FAILS(tn_onnx_open(NULL, NULL, OUT), TN_ERROR_INVALID_ARGUMENT, "path is NULL");
  FAILS(tn_onnx_open_from_memory(NULL, 1, NULL, OUT), TN_ERROR_INVALID_ARGUMENT, "data is NULL");
  FAILS(tn_onnx_open(model_path("half"), NULL, NULL), TN_ERROR_INVALID_ARGUMENT, "NULL");
  FAILS(tn_onnx_open(model_path("half"), wrong_handle(), OUT), TN_ERROR_INVALID_HANDLE, "monitor");
}

static tn_error* open_piped(const char* bytes, size_t size, tn_module** out) {
  char path[64];
  assert_true(fill_pipe(bytes, size, path, sizeof path));
  tn_error* error = tn_onnx_open(path, NULL, out);
  close_pipe();
  return error;
}

static void a_pipe_serves_as_a_file(void) {
  if (kOnWindows) skip();
  size_t size = 0;
  const char* bytes = read_file(model_path("defaults"), &size);
  ASSERT_VALUES(infer(MODULE(open_piped(bytes, size, OUT)), VECTOR(TN_FLOAT32, -8, 8)), -1, 8);
  FAILS(open_piped(bytes, size - 1, OUT), TN_ERROR_FORMAT, "cut short");
  FAILS(tn_onnx_open("/dev/zero", NULL, OUT), TN_ERROR_FORMAT, "another format");
}

static void a_damaged_file_fails_cleanly(void) {
  size_t size = 0;
  char* bytes = read_file(model_path("names"), &size);
  for (size_t length = 0; length < size; ++length) {
    FAILS(tn_onnx_open_from_memory(bytes, length, NULL, OUT), TN_ERROR_FORMAT, "");
  }
  tn_tensor* x = stored("tunable", "x");
  bytes = read_file(model_path("tunable-torchscript"), &size);
  for (int round = 0; round < 300; ++round) {
    char* byte = bytes + random_int(0, (int64_t)size - 1);
    const char bit = (char)(1 << random_int(0, 7));
    *byte = (char)(*byte ^ bit);
    tn_module* model = NULL;
    tn_tensor* y = NULL;
    tn_error* error = tn_onnx_open_from_memory(bytes, size, NULL, &model);
    if (!error) error = tn_module_forward(model, x, &y);
    assert_int_not_equal(tn_error_code(OWN(error, error)), TN_ERROR_INTERNAL);
    tn_tensor_destroy(y);
    tn_module_destroy(model);
    *byte = (char)(*byte ^ bit);
  }
}

// Opens a copy of external.onnx in which some text is replaced by other text of its length.
static tn_error* open_external(const char* text, const char* replacement, tn_module** out) {
  size_t size = 0;
  char* bytes = read_file(model_path("external"), &size);
  const size_t length = strlen(text);
  for (size_t at = 0; at + length <= size; ++at) {
    if (memcmp(bytes + at, text, length) == 0) memcpy(bytes + at, replacement, length);
  }
  write_file(temp_path("model/model.onnx"), bytes, size);
  return tn_onnx_open(temp_path("model/model.onnx"), NULL, out);
}

static void external_data_stays_in_the_folder(void) {
  const float values[] = {9, 1, 2};
  tn_tensor* x = VECTOR(TN_FLOAT32, 10, 20);
  temp_folder("model/sub");
  FAILS(open_external("", "", OUT), TN_ERROR_IO, "the external data 'sub/w.bin' of the tensor 'w'");
  write_file(temp_path("model/sub/w.bin"), values, sizeof values);
  write_file(temp_path("ww.bin"), values, sizeof values);
  ASSERT_VALUES(infer(MODULE(open_external("", "", OUT)), x), 11, 22);
  FAILS(open_external("sub/w", "../ww", OUT), TN_ERROR_FORMAT, "inside the model's folder");
  FAILS(open_external("sub/w", "/sb/w", OUT), TN_ERROR_FORMAT, "relative path");
  // Windows' spellings are refused on every system.
  const char* const outside[] = {"..\\ww", "\\sb\\w",  "C:\\ww", "C:/ww",
                                 "C:www",  "\\\\s\\w", ".. /w"};
  for (size_t i = 0; i < COUNT_OF(outside); ++i)
    FAILS(open_external("sub/w", outside[i], OUT), TN_ERROR_FORMAT, "inside the model's folder");
  FAILS(open_external("w.bin", "././.", OUT), TN_ERROR_FORMAT, "regular file");
  FAILS(open_external("0004", "0005", OUT), TN_ERROR_FORMAT, "from offset 5 pass its end at 12");
  FAILS(open_external("0004", "-004", OUT), TN_ERROR_FORMAT, "offset is '-004'");
  FAILS(open_external("008", "004", OUT), TN_ERROR_FORMAT, "needs 8 bytes");
  write_file(temp_path("model/sub/c.bin"), "version https://git-lfs.github.com", 34);
  FAILS(open_external("w.bin", "c.bin", OUT), TN_ERROR_FORMAT, "Git LFS");
  size_t size = 0;
  const char* bytes = read_file(model_path("external"), &size);
  FAILS(tn_onnx_open_from_memory(bytes, size, NULL, OUT), TN_ERROR_UNIMPLEMENTED, "by its path");
}

static void links_to_external_data_stay_in_the_folder(void) {
  const float values[] = {9, 1, 2};
  tn_tensor* x = VECTOR(TN_FLOAT32, 10, 20);
  temp_folder("model/sub");
  write_file(temp_path("model/sub/w.bin"), values, sizeof values);
  write_file(temp_path("ww.bin"), values, sizeof values);
  if (!make_link("w.bin", temp_path("model/sub/a.bin"))) skip();
  ASSERT_VALUES(infer(MODULE(open_external("w.bin", "a.bin", OUT)), x), 11, 22);
  assert_true(make_link("../../ww.bin", temp_path("model/sub/b.bin")));
  FAILS(open_external("w.bin", "b.bin", OUT), TN_ERROR_FORMAT, "leads out");

  // A download cache keeps links to both files, which lie together in another folder.
  copy_path(model_path("external"), temp_path("blob"));
  assert_true(make_link("../blob", temp_path("model/link.onnx")));
  assert_true(remove_path(temp_path("model/sub/w.bin")));
  assert_true(make_link("../../ww.bin", temp_path("model/sub/w.bin")));
  ASSERT_VALUES(infer(MODULE(tn_onnx_open(temp_path("model/link.onnx"), NULL, OUT)), x), 11, 22);
}

static void external_data_is_found_from_any_path(void) {
  const char* folder = awkward_folder();
  assert_true(make_folder(format_text("%s/sub", folder)));
  write_file(format_text("%s/sub/w.bin", folder), (float[]){9, 1, 2}, 3 * sizeof(float));
  const char* path = copy_path(model_path("external"), format_text("%s/\u6a21\u578b.onnx", folder));
  ASSERT_VALUES(infer(MODULE(tn_onnx_open(path, NULL, OUT)), VECTOR(TN_FLOAT32, 10, 20)), 11, 22);
}

static void a_monitor_follows_and_cancels(void) {
  const char* path = model_path("tunable-dynamo");
  const watcher* whole = watch(0);
  MODULE(tn_onnx_open(path, whole->monitor, OUT));
  assert_true(whole->reports > 10 && whole->done == whole->total && !whole->went_back);
  for (int at = 1; at <= whole->reports; ++at) {
    const watcher* cut = watch(at);
    FAILS(tn_onnx_open(path, cut->monitor, OUT), TN_ERROR_CANCELLED, "cancelled");
    assert_int_equal(cut->reports, at);
  }
  const watcher* own_call = watch(2);
  OK(tn_monitor_report(NULL, 1, 7));
  OK(tn_monitor_report(own_call->monitor, 3, 7));
  assert_true(own_call->done == 3 && own_call->total == 7);
  FAILS(tn_monitor_report(own_call->monitor, 4, 7), TN_ERROR_CANCELLED, "cancelled");
}

TEST_MAIN(TEST(exports_match_onnx_runtime_at_two_sizes), TEST(fine_tuning_matches_pytorch),
          TEST(names_and_declarations_come_from_the_file), TEST(dropout_follows_the_mode),
          TEST(a_function_takes_attributes_and_their_defaults), TEST(a_sequence_is_cut_at_any_size),
          TEST(a_loop_of_fixed_length_is_unrolled), TEST(a_float16_model_computes_in_float32),
          TEST(nodes_may_come_in_any_order),
          TEST(a_norm_with_computed_statistics_works_in_both_modes),
          TEST(what_tenon_lacks_is_named_at_load), TEST(other_files_are_told_apart),
          TEST(a_pipe_serves_as_a_file), TEST(a_damaged_file_fails_cleanly),
          TEST(external_data_stays_in_the_folder), TEST(links_to_external_data_stay_in_the_folder),
          TEST(external_data_is_found_from_any_path), TEST(a_monitor_follows_and_cancels))
