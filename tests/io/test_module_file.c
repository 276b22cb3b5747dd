// Descriptions, saving, opening and loading.
#include <math.h>
#include <tenon/buffer.h>
#include <tenon/files.h>

#include "module_helpers.h"

static tn_module* small_model(void) { return randomize(SEQUENCE(linear(2, 3), batch_norm(3))); }

static tn_tensors* state_dict(const tn_module* module) {
  return NEW(tensors, tn_module_state_dict(module, OUT));
}

static tn_module* from_json(const char* json) {
  return MODULE(tn_module_from_json(json, NULL, OUT));
}

static void assert_same_state(const tn_module* actual, const tn_module* expected) {
  tn_tensors* ours = state_dict(actual);
  tn_tensors* theirs = state_dict(expected);
  assert_string_equal(tensor_names(ours), tensor_names(theirs));
  for (size_t i = 0; i < GET(size_t, tn_tensors_size(ours, OUT)); ++i) {
    ASSERT_SAME(entry(ours, i), entry(theirs, i));
  }
}

// The module's state with `prefix` before each key, and without the key `omitted`.
static tn_tensors* edited_state(const tn_module* module, const char* prefix, const char* omitted) {
  tn_tensors* state = state_dict(module);
  tn_tensors* edited = NEW(tensors, tn_tensors_create(OUT));
  for (size_t i = 0; i < GET(size_t, tn_tensors_size(state, OUT)); ++i) {
    const char* key = TEXT(tn_tensors_name(state, i, OUT));
    if (strcmp(key, omitted) == 0) continue;
    OK(tn_tensors_append(edited, format_text("%s%s", prefix, key), entry(state, i)));
  }
  return edited;
}

static void the_description_has_a_fixed_form(void) {
  tn_module* shared = linear(1, 2);
  OK(tn_tensor_set_requires_grad(parameter(shared, "bias"), false));
  tn_module* root = group("Net");
  OK(tn_module_register_buffer(root, "spare", NULL));
  OK(tn_module_register_module(root, "a", shared));
  OK(tn_module_register_module(root, "b\"", shared));
  const char* json = TEXT(tn_module_to_json(root, OUT));
  assert_string_equal(
      json,
      "{\"type\":\"Module\",\"class\":\"Net\",\"buffers\":[{\"name\":\"spare\"}],\"children\":["
      "{\"name\":\"a\",\"id\":0,\"type\":\"Linear\","
      "\"options\":{\"in_features\":1,\"out_features\":2,\"bias\":true},\"parameters\":["
      "{\"name\":\"weight\",\"dtype\":\"float32\",\"shape\":[2,1]},"
      "{\"name\":\"bias\",\"dtype\":\"float32\",\"shape\":[2],\"requires_grad\":false}]},"
      "{\"name\":\"b\\\"\",\"same_as\":0}]}");
  assert_string_equal(TEXT(tn_module_to_json(from_json(json), OUT)), json);
  OK(tn_module_register_buffer(root, "\xff", NULL));
  FAILS(tn_module_to_json(root, OUT), TN_ERROR_INVALID_ARGUMENT, "UTF-8");
}

static void a_short_description_takes_the_defaults(void) {
  tn_module* model = from_json(
      "{\"type\": \"Sequential\", \"parameters\": [{\"name\": \"p\", \"shape\": [2]}], "
      "\"children\": ["
      "{\"type\": \"Linear\", \"options\": {\"in_features\": 4, \"out_features\": 4}},"
      "{\"type\": \"BatchNorm1d\", \"options\": {\"num_features\": 4, \"momentum\": null}},"
      "{\"type\": \"AvgPool1d\", \"options\": {\"kernel_size\": 2}},"
      "{\"type\": \"GELU\", \"options\": {\"approximate\": \"tanh\"}},"
      "{\"type\": \"Hardtanh\", \"options\": {\"min_val\": \"-inf\", \"max_val\": 0.1}}]}\n");
  assert_string_equal(output_shape(model, SHAPE(5, 4)), "(5, 2)");
  ASSERT_VALUES(parameter(model, "p"), 0, 0);
  ASSERT_VALUES(state_of(model, "1.running_var"), 1, 1, 1, 1);
  const double weight = values_of(parameter(model, "0.weight"))[0];
  assert_true(weight != 0 && fabs(weight) <= 0.5);
  const char* text = TEXT(tn_module_to_string(model, OUT));
  ASSERT_CONTAINS(text, "momentum=None");
  ASSERT_CONTAINS(text, "approximate=tanh");
  ASSERT_CONTAINS(text, "min_val=-inf, max_val=0.1");
  assert_string_equal(
      TEXT(tn_module_to_string(from_json(TEXT(tn_module_to_json(model, OUT))), OUT)), text);
}

static void damaged_descriptions_are_refused(void) {
  static const char* const kCases[][2] = {
      {"", "not valid JSON"},
      {"{'type': 'ReLU'} x", "not valid JSON at byte 18"},
      {"[]", "expected an object"},
      {"{}", "has no type"},
      {"{'type': 3}", "expected a string for type"},
      {"{'type': 'ReLU', 'option': {}}", "unknown key 'option'; it may have "},
      {"{'type': 'ReLU', 'options': {'slope': 1}}", "no option slope"},
      {"{'type': 'Linear', 'options': {'bias': 1}}", "true or false for bias"},
      {"{'type': 'Linear', 'options': {'in_features': 1.5}}", "integer for in_features"},
      {"{'type': 'Linear', 'options': {'in_features': 9223372036854775808}}", "integer"},
      {"{'type': 'Linear', 'options': {'in_features': -1}}", "negative"},
      {"{'type': 'Linear', 'parameters': []}", "the parameters of Linear may not be empty"},
      {"{'type': 'GELU', 'options': {'approximate': 'fast'}}",
       "unknown value 'fast'; it may be none, tanh"},
      {"{'type': 'GELU', 'options': {'exact': true}}", "no option exact; it has approximate"},
      {"{'type': 'Module', 'buffers': [{'name': 'b', 'shape': [-1]}]}", "negative"},
      {"{'type': 'Module', 'buffers': [{'name': 'b', 'shape': [], 'dtype': 'x'}]}", "dtype 'x'"},
      {"{'type': 'Module', 'id': 0, 'children': [{'same_as': 0}]}", "0: same_as is 0"},
      {"{'type': 'Module', 'children': [{'name': 'a.b', 'type': 'ReLU'}]}", "dot"},
      {"{'type': 'Module', 'id': 1, 'children': [{'id': 1, 'type': 'ReLU'}]}", "used twice"},
      {"{'type': 'TransformerEncoderLayer', 'options': {'d_model': 2, 'nhead': 1}, 'children': []}",
       "children of TransformerEncoderLayer may not be empty"},
      {"{'type': 'Checkpoint'}", "one child"},
      {"{'type': 'Checkpoint', 'children': [{'type': 'ReLU'}], 'buffers': []}", "no key 'buffers'"},
      {"{'type': 'Sequential', 'options': {'parallel': true}}", "no option parallel"},
      {"{'type': 'Sequential', 'steps': []}", "Sequential takes no key 'steps'"},
      {"{'type': 'ReLU', 'class': 'Mine'}", "ReLU takes no key 'class'"},
      {"{'type': 'Module', 'children': [{'type': 'ReLU', 'id': 0}, {'same_as': 0, 'type': 'ELU'}]}",
       "same_as takes no key 'type'"},
      {"{'type': 'Module', 'buffers': [{'name': 'b', 'dtype': 'int8'}]}", "no key 'dtype'"},
      {"{'type': 'Graph', 'steps': [{'name': 'a', 'op': 'input', 'path': 'p'}]}", "takes no path"},
      {"{'type': 'Graph', 'steps': [{'name': 'a', 'op': 'cat', 'inputs': ['b']}]}", "'dim'"},
      {"{'type': 'Graph', 'outputs': [{'from': 'a'}]}", "no step named 'a'"},
  };
  for (size_t i = 0; i < COUNT_OF(kCases); ++i) {
    char* json = (char*)format_text("%s", kCases[i][0]);
    for (char* quote = strchr(json, '\''); quote; quote = strchr(quote, '\'')) *quote = '"';
    set_context("%s", json);
    FAILS(tn_module_from_json(json, NULL, OUT), TN_ERROR_FORMAT, kCases[i][1]);
  }
  FAILS(tn_module_from_json("{\"type\": \"Conv9d\"}", NULL, OUT), TN_ERROR_UNIMPLEMENTED, "Conv9d");
  FAILS(tn_module_from_json(NULL, NULL, OUT), TN_ERROR_INVALID_ARGUMENT, "json is NULL");

  enum { kDepth = 65 };
  static const char kOpen[] = "{\"type\":\"Module\",\"children\":[";
  char* deep = scratch(kDepth, sizeof kOpen + 2);
  char* end = deep;
  for (int i = 0; i < kDepth; ++i) end += sprintf(end, "%s", kOpen);
  for (int i = 0; i < kDepth; ++i) end += sprintf(end, "]}");
  FAILS(tn_module_from_json(deep, NULL, OUT), TN_ERROR_LIMIT, "64 deep");
}

static void a_saved_model_opens_with_its_sharing(void) {
  tn_module* shared = linear(3, 3);
  tn_module* tied = linear(3, 3);
  OK(tn_module_replace_tensor(tied, "weight", parameter(shared, "weight")));
  tn_module* model = SEQUENCE(shared, batch_norm(3), tied, shared, dropout(), dropout());
  OK(tn_module_to_dtype(model, TN_FLOAT64));
  tn_tensor* x = random_tensor(TN_FLOAT64, DIMS(64, 3));
  forward(model, x);
  const char* path = temp_path("model.safetensors");
  OK(tn_module_save(model, path));

  tn_generator* generator = NEW(generator, tn_generator_default(OUT));
  uint64_t seed = 0;
  const uint64_t counter = GET(uint64_t, tn_generator_get_state(generator, &seed, OUT));
  watcher* seen = watch(0);
  tn_module* opened = MODULE(tn_module_open(path, seen->monitor, OUT));
  assert_int_equal(GET(uint64_t, tn_generator_get_state(generator, &seed, OUT)), counter);
  assert_true(seen->done > 0 && seen->done == seen->total);
  assert_same_state(opened, model);
  assert_ptr_equal(module_at(opened, "0"), module_at(opened, "3"));
  assert_ptr_equal(parameter(opened, "0.weight"), parameter(opened, "2.weight"));
  assert_true(differ(forward(module_at(opened, "4"), x), forward(module_at(opened, "5"), x)));
  send_back(forward(opened, x), x);
  assert_non_null(grad_of(parameter(opened, "2.bias")));

  tn_tensor_file* file = NEW(tensor_file, tn_tensor_file_load(path, NULL, OUT));
  ASSERT_SAME(TENSOR(tn_tensor_file_get(file, "2.weight", OUT)), parameter(model, "0.weight"));
  assert_string_equal(TEXT(tn_tensor_file_get_metadata(file, "tenon.module.version", OUT)), "1");
  assert_string_equal(TEXT(tn_tensor_file_get_metadata(file, "tenon.module", OUT)),
                      TEXT(tn_module_to_json(model, OUT)));
}

static void a_parameter_that_is_first_met_as_a_buffer_still_learns(void) {
  tn_module* model = SEQUENCE(linear(1, 1));
  OK(tn_module_register_buffer(model, "seen", parameter(model, "0.weight")));
  tn_module* rebuilt = from_json(TEXT(tn_module_to_json(model, OUT)));
  assert_true(requires_grad(parameter(rebuilt, "0.weight")));
}

// safetensors names a tied weight by a metadata entry whose value is a tensor's name.
static void a_version_is_not_taken_for_a_tied_weight(void) {
  tn_module* list = group("ParameterList");
  OK(tn_module_register_buffer(list, "1", VECTOR(TN_FLOAT32, 1)));
  OK(tn_module_register_buffer(list, "pt", VECTOR(TN_FLOAT32, 2)));
  const char* path = temp_path("list.safetensors");
  OK(tn_module_save(list, path));
  tn_tensor_file* file = NEW(tensor_file, tn_tensor_file_load(path, NULL, OUT));
  assert_string_equal(TENSOR_NAMES(tn_tensor_file_state_dict(file, OUT)), "1 pt");
}

static void models_pass_through_memory(void) {
  tn_module* model = small_model();
  tn_buffer* buffer = NEW(buffer, tn_module_save_to_buffer(model, OUT));
  const size_t size = (size_t)GET(int64_t, tn_buffer_get_capacity(buffer, OUT));
  void* bytes = scratch(size, 1);
  OK(tn_buffer_read(buffer, bytes, size));
  tn_module* opened = MODULE(tn_module_open_from_memory(bytes, size, NULL, OUT));
  tn_module* loaded = small_model();
  OK(tn_module_load_from_memory(loaded, bytes, size, NULL));
  tn_module* part = SEQUENCE(linear(2, 3));
  tn_load_report* report =
      NEW(load_report, tn_module_load_from_memory_lenient(part, bytes, size, NULL, OUT));
  ASSERT_CONTAINS(STRINGS(tn_load_report_unexpected(report, OUT)), "1.running_mean");
  FAILS(tn_module_load_from_memory(loaded, bytes, size - 1, NULL), TN_ERROR_FORMAT, "bytes");
  FAILS(tn_module_open_from_memory(NULL, 1, NULL, OUT), TN_ERROR_INVALID_ARGUMENT, "data is NULL");
  memset(bytes, 0, size);
  assert_same_state(opened, model);
  assert_same_state(loaded, model);
  ASSERT_SAME(parameter(part, "0.bias"), parameter(model, "0.bias"));
}

static void opening_checks_the_file_against_its_description(void) {
  const char* path = temp_path("model.safetensors");
  tn_tensor_file* file = NEW(tensor_file, tn_tensor_file_create(OUT));
  OK(tn_tensor_file_set(file, "weight", f32(DIMS(1, 1), DOUBLES(1))));
  OK(tn_tensor_file_save(file, path, TN_FILE_FORMAT_SAFETENSORS));
  FAILS(tn_module_open(path, NULL, OUT), TN_ERROR_FORMAT, "no description");
  OK(tn_tensor_file_set_metadata(file, "tenon.module.version", "2"));
  OK(tn_tensor_file_save(file, path, TN_FILE_FORMAT_SAFETENSORS));
  FAILS(tn_module_open(path, NULL, OUT), TN_ERROR_UNIMPLEMENTED, "version \"2\"");
  OK(tn_tensor_file_set_metadata(file, "tenon.module.version", "1"));
  OK(tn_tensor_file_set_metadata(file, "tenon.module", "{\"type\": \"ReLU\", \"new\": 1}"));
  OK(tn_tensor_file_save(file, path, TN_FILE_FORMAT_SAFETENSORS));
  FAILS(tn_module_open(path, NULL, OUT), TN_ERROR_FORMAT,
        "; the file is damaged, or needs a later version");
  OK(tn_tensor_file_set_metadata(file, "tenon.module", TEXT(tn_module_to_json(linear(2, 1), OUT))));
  OK(tn_tensor_file_save(file, path, TN_FILE_FORMAT_SAFETENSORS));
  FAILS(tn_module_open(path, NULL, OUT), TN_ERROR_FORMAT, "1 missing: bias; 1 misshapen: weight");
  FAILS(tn_module_open(temp_path("absent"), NULL, OUT), TN_ERROR_IO, "absent");
}

static void a_strict_load_reports_everything_and_changes_nothing(void) {
  tn_module* source = randomize(SEQUENCE(linear(2, 3), linear(4, 1)));
  tn_module* target = SEQUENCE(linear(2, 3), linear(3, 1));
  tn_module* before = MODULE(tn_module_clone(target, OUT));
  tn_tensors* state = edited_state(source, "", "0.bias");
  OK(tn_tensors_append(state, "extra", VECTOR(TN_FLOAT32, 1)));
  FAILS(tn_module_load_state_dict(target, state), TN_ERROR_NOT_FOUND,
        "1 missing: 0.bias; 1 unexpected: extra; 1 misshapen: 1.weight (expected (1, 3), got "
        "(1, 4))");
  FAILS(tn_module_load_state_dict(target, state_dict(source)), TN_ERROR_SHAPE, "1.weight");
  assert_same_state(target, before);

  tn_load_report* report = NEW(load_report, tn_module_load_state_dict_lenient(target, state, OUT));
  CHECK_HANDLE(load_report, report);
  assert_string_equal(STRINGS(tn_load_report_missing(report, OUT)), "0.bias");
  assert_string_equal(STRINGS(tn_load_report_unexpected(report, OUT)), "extra");
  assert_string_equal(STRINGS(tn_load_report_misshapen(report, OUT)), "1.weight");
  ASSERT_SAME(parameter(target, "1.bias"), parameter(source, "1.bias"));
  ASSERT_SAME(parameter(target, "1.weight"), parameter(before, "1.weight"));
  OK(tn_tensors_append(state, "extra", VECTOR(TN_FLOAT32, 1)));
  FAILS(tn_module_load_state_dict(target, state), TN_ERROR_INVALID_ARGUMENT, "twice");
  REFUSES_BAD_HANDLES(tn_module_load_state_dict(target, BAD_HANDLE));
  REFUSES_BAD_HANDLES(tn_module_load(BAD_HANDLE, "model", NULL));
  REFUSES_BAD_HANDLES(tn_module_save(BAD_HANDLE, "model"));
  REFUSES_BAD_HANDLES(tn_load_report_missing(BAD_HANDLE, OUT));
}

static void a_busy_or_cancelled_load_changes_nothing(void) {
  tn_module* source = small_model();
  tn_module* target = small_model();
  tn_module* before = MODULE(tn_module_clone(target, OUT));
  const char* path = temp_path("model.safetensors");
  OK(tn_module_save(source, path));
  FAILS(tn_module_load(target, path, watch(3)->monitor), TN_ERROR_CANCELLED, "cancelled");
  tn_tensor* alias = TENSOR(tn_tensor_detach(state_of(target, "1.running_var"), OUT));
  tn_mapping* mapping = NEW(mapping, tn_tensor_map(alias, TN_ACCESS_READ, OUT));
  FAILS(tn_module_load(target, path, NULL), TN_ERROR_BUSY, "cannot load 1.running_var");
  drop(mapping);
  assert_same_state(target, before);

  tn_tensor* weight = parameter(target, "0.weight");
  tn_tensor* x = random_tensor(TN_FLOAT32, DIMS(2, 2));
  infer(target, x);
  tn_load_report* report = NEW(load_report, tn_module_load_lenient(target, path, NULL, OUT));
  assert_string_equal(STRINGS(tn_load_report_missing(report, OUT)), "");
  ASSERT_SAME(weight, parameter(source, "0.weight"));
  assert_true(requires_grad(weight));
  ASSERT_SAME(infer(target, x), infer(source, x));

  OK(tn_module_register_buffer(source, "\xff", x));
  FAILS(tn_module_save(source, path), TN_ERROR_INVALID_ARGUMENT, "UTF-8");
  assert_same_state(MODULE(tn_module_open(path, NULL, OUT)), target);
}

static void loads_take_checkpoints_as_people_save_them(void) {
  tn_module* source = small_model();
  const char* const prefixes[] = {"module.", "_orig_mod.", "module._orig_mod."};
  for (size_t i = 0; i < COUNT_OF(prefixes); ++i) {
    tn_module* target = small_model();
    OK(tn_module_load_state_dict(target,
                                 edited_state(source, prefixes[i], "1.num_batches_tracked")));
    assert_same_state(target, source);
  }

  tn_module* tied = SEQUENCE(linear(1, 1), linear(1, 1));
  OK(tn_module_replace_tensor(module_at(tied, "1"), "weight", parameter(tied, "0.weight")));
  tn_tensors* state = NEW(tensors, tn_tensors_create(OUT));
  OK(tn_tensors_append(state, "1._orig_mod.weight", tensor_of(TN_FLOAT16, DIMS(1, 1), DOUBLES(2))));
  OK(tn_tensors_append(state, "0.bias", VECTOR(TN_BFLOAT16, 3)));
  OK(tn_tensors_append(state, "1.bias", VECTOR(TN_FLOAT64, 4)));
  OK(tn_module_load_state_dict(tied, state));
  ASSERT_VALUES(forward(tied, VECTOR(TN_FLOAT32, 1)), 14);

  // The sources are the module's own tensors, swapped.
  state = NEW(tensors, tn_tensors_create(OUT));
  OK(tn_tensors_append(state, "0.weight", parameter(tied, "0.weight")));
  OK(tn_tensors_append(state, "0.bias", parameter(tied, "1.bias")));
  OK(tn_tensors_append(state, "1.bias", parameter(tied, "0.bias")));
  OK(tn_module_load_state_dict(tied, state));
  ASSERT_VALUES(parameter(tied, "0.bias"), 4);
  ASSERT_VALUES(parameter(tied, "1.bias"), 3);
}

static void a_child_can_be_left_out(void) {
  tn_module* model = small_model();
  tn_module* norm = module_at(model, "1");
  assert_true(GET(bool, tn_module_is_serializable(norm, OUT)));
  OK(tn_module_set_serializable(norm, false));
  assert_false(GET(bool, tn_module_is_serializable(norm, OUT)));
  assert_string_equal(tensor_names(state_dict(model)), "0.weight 0.bias");
  const char* path = temp_path("model.safetensors");
  OK(tn_module_save(model, path));
  OK(tn_module_load(MODULE(tn_module_clone(model, OUT)), path, NULL));
  FAILS(tn_module_open(path, NULL, OUT), TN_ERROR_UNIMPLEMENTED, "not serializable");
}

static void modes_and_metadata_are_saved(void) {
  tn_module* model = SEQUENCE(batch_norm(2), SEQUENCE(dropout()));
  OK(tn_module_eval(model));
  OK(tn_module_train(module_at(model, "1"), true));
  OK(tn_module_set_metadata(model, "dropped", "soon"));
  OK(tn_module_set_metadata(model, "note", "a \"b\"\n"));
  OK(tn_module_set_metadata(model, "dropped", NULL));
  FAILS(tn_module_set_metadata(model, "note", "\xff"), TN_ERROR_INVALID_ARGUMENT, "UTF-8");
  OK(tn_module_save(MODULE(tn_module_clone(model, OUT)), temp_path("m")));
  const tn_module* opened = MODULE(tn_module_open(temp_path("m"), NULL, OUT));
  assert_false(GET(bool, tn_module_is_training(module_at(opened, "0"), OUT)));
  assert_true(GET(bool, tn_module_is_training(module_at(opened, "1.0"), OUT)));
  assert_string_equal(joined(NEW(strings, tn_module_metadata_keys(opened, OUT))), "note");
  assert_string_equal(TEXT(tn_module_get_metadata(opened, "note", OUT)), "a \"b\"\n");
  FAILS(tn_module_get_metadata(opened, "dropped", OUT), TN_ERROR_NOT_FOUND, "'dropped'");
}

static void a_module_can_be_built_around_its_tensors(void) {
  const tn_module* model = SEQUENCE(MODULE(tn_checkpoint_create(linear(2, 3), OUT)));
  const char* json = TEXT(tn_module_to_json(model, OUT));
  tn_tensors* state = NEW(tensors, tn_tensors_create(OUT));
  OK(tn_tensors_append(state, "0.weight", parameter(model, "0.weight")));
  FAILS(tn_module_from_json_with_state(json, state, OUT), TN_ERROR_NOT_FOUND, "missing: 0.bias");
  OK(tn_tensors_append(state, "0.bias", VECTOR(TN_FLOAT32, 1, 2, 3)));
  const tn_module* built = MODULE(tn_module_from_json_with_state(json, state, OUT));
  assert_ptr_equal(parameter(built, "0.weight"), parameter(model, "0.weight"));
  assert_false(requires_grad(parameter(built, "0.bias")));
  ASSERT_VALUES(infer(built, VECTOR(TN_FLOAT32, 0, 0)), 1, 2, 3);
}

TEST_MAIN(TEST(modes_and_metadata_are_saved), TEST(a_module_can_be_built_around_its_tensors),
          TEST(the_description_has_a_fixed_form), TEST(a_short_description_takes_the_defaults),
          TEST(damaged_descriptions_are_refused), TEST(a_saved_model_opens_with_its_sharing),
          TEST(a_parameter_that_is_first_met_as_a_buffer_still_learns),
          TEST(a_version_is_not_taken_for_a_tied_weight), TEST(models_pass_through_memory),
          TEST(opening_checks_the_file_against_its_description),
          TEST(a_strict_load_reports_everything_and_changes_nothing),
          TEST(a_busy_or_cancelled_load_changes_nothing),
          TEST(loads_take_checkpoints_as_people_save_them), TEST(a_child_can_be_left_out))
