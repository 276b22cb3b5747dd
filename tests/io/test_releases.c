// Every release must open, whole, the files that the earlier ones saved. Those in
// tests/data/releases/ never change; tests/fixtures/save_release.c adds a release's.
#include "release_optimizers.h"
#include "release_run.h"

static const char* const kReleases[] = {"1.0.0", "1.1.0"};
// 1.0.0 has neither the file "storage" nor "optimizers".
enum { FIRST_WITH_ALL_FILES = 1 };

static const char* path_of(const char* release, const char* name) {
  set_context("%s of %s", name, release);
  return format_text(TEST_DATA "/releases/%s/%s.safetensors", release, name);
}

static tn_tensor_file* load(const char* release, const char* name) {
  return NEW(tensor_file, tn_tensor_file_load(path_of(release, name), NULL, OUT));
}

static tn_tensors* tensors_in(const tn_tensor_file* file, const char* prefix) {
  return NEW(tensors, tn_tensor_file_tensors(file, prefix, OUT));
}

// Each expected tensor is there, under its name and in its type.
static void assert_holds(const tn_tensors* actual, const tn_tensors* expected, size_t least,
                         double tolerance) {
  const size_t count = GET(size_t, tn_tensors_size(expected, OUT));
  assert_true(count >= least);
  for (size_t i = 0; i < count; ++i) {
    const char* name = TEXT(tn_tensors_name(expected, i, OUT));
    const tn_tensor* found = TENSOR(tn_tensors_find(actual, name, OUT));
    assert_int_equal(dtype_of(found), dtype_of(entry(expected, i)));
    assert_named_close(name, found, entry(expected, i), tolerance);
  }
}

static void assert_outputs(const tn_module* model, const tn_tensor_file* expected, size_t least) {
  tn_tensor* x = TENSOR(tn_tensor_file_get(expected, "input", OUT));
  const tn_tensors* outputs = tensors_in(expected, "output/");
  FOR_EACH_VECTOR_TARGET {
    assert_holds(NEW(tensors, tn_module_infer_many(model, &x, 1, NULL, OUT)), outputs, least, 1e-4);
    assert_holds(NEW(tensors, tn_module_forward_many(model, &x, 1, OUT)), outputs, least, 1e-4);
  }
}

static void a_saved_model_gives_its_outputs(void) {
  for (size_t i = 0; i < COUNT_OF(kReleases); ++i) {
    tn_module* model = MODULE(tn_module_open(path_of(kReleases[i], "model"), NULL, OUT));
    assert_holds(NEW(tensors, tn_module_state_dict(model, OUT)),
                 tensors_in(load(kReleases[i], "model"), ""), 100, 0);
    assert_ptr_equal(module_at(model, "Sequential.0"), module_at(model, "Sequential.2"));
    assert_true(GET(bool, tn_tensor_shares_memory(parameter(model, "Module.tied"),
                                                  parameter(model, "Module.weight"), OUT)));
    assert_false(requires_grad(parameter(model, "Module.frozen")));

    OK(tn_module_eval(model));
    assert_outputs(model, load(kReleases[i], "model_outputs"), 200);
  }
}

static tn_module* open_storage(const char* release) {
  return MODULE(tn_module_open(path_of(release, "storage"), NULL, OUT));
}

static void small_and_computed_weights_give_their_outputs(void) {
  static const struct {
    const char* key;
    tn_dtype dtype;
  } kTypes[] = {{"Linear_float16.weight", TN_FLOAT16},
                {"Linear_bfloat16.weight", TN_BFLOAT16},
                {"Linear_int8.weight_codes", TN_INT8},
                {"Linear_int4.weight_codes", TN_UINT8},
                {"cast_float16.bias", TN_FLOAT16},
                {"cast_bfloat16.bias", TN_BFLOAT16},
                {"weight_norm.parametrizations.weight.original1", TN_FLOAT32},
                {"spectral_norm.parametrizations.weight.0._u", TN_FLOAT32}};
  for (size_t i = FIRST_WITH_ALL_FILES; i < COUNT_OF(kReleases); ++i) {
    const tn_module* model = open_storage(kReleases[i]);
    for (size_t k = 0; k < COUNT_OF(kTypes); ++k)
      assert_int_equal(dtype_of(state_of(model, kTypes[k].key)), kTypes[k].dtype);
    assert_holds(tensors_in(load(kReleases[i], "storage"), ""),
                 NEW(tensors, tn_module_state_dict(model, OUT)), 80, 0);
    assert_outputs(model, load(kReleases[i], "storage_outputs"), 25);
  }
}

static void a_saved_model_keeps_its_modes_metadata_and_buffers(void) {
  for (size_t i = FIRST_WITH_ALL_FILES; i < COUNT_OF(kReleases); ++i) {
    const tn_module* model = open_storage(kReleases[i]);
    const tn_module* holder = module_at(model, "holder");
    assert_false(GET(bool, tn_module_is_training(model, OUT)));
    assert_false(GET(bool, tn_module_is_training(module_at(model, "spectral_norm"), OUT)));
    assert_true(GET(bool, tn_module_is_training(holder, OUT)));
    assert_string_equal(TEXT(tn_module_get_metadata(model, "release", OUT)), kReleases[i]);
    assert_string_equal(TEXT(tn_module_get_metadata(holder, "note", OUT)),
                        "caf\xc3\xa9 \"au lait\"\n");
    ASSERT_SAME(state_of(holder, "uint16"), VECTOR(TN_UINT16, 1, 65535));
    ASSERT_SAME(state_of(holder, "uint32"), VECTOR(TN_UINT32, 1, 4294967295.0));
    ASSERT_SAME(state_of(holder, "uint64"), VECTOR(TN_UINT64, 1, 1e19));
    ASSERT_VALUES(TENSOR(tn_module_get_buffer(holder, "table", OUT)), 0.5, -2);
    assert_string_equal(TENSOR_NAMES(tn_module_state_dict(holder, OUT)), "uint16 uint32 uint64");
  }
}

static void saved_lazy_layers_still_learn_their_sizes(void) {
  static const struct {
    const char* family;
    int features_dim;
  } kLazy[] = {{"Conv", 1}, {"ConvTranspose", 0}, {"BatchNorm", 0}, {"InstanceNorm", 0}};
  static const int64_t kSizes[] = {2, 5, 3, 3, 3};
  for (size_t i = FIRST_WITH_ALL_FILES; i < COUNT_OF(kReleases); ++i) {
    const tn_module* model = open_storage(kReleases[i]);
    ASSERT_SHAPE(forward(module_at(model, "LazyLinear"), random_tensor(TN_FLOAT32, DIMS(2, 5))), 2,
                 3);
    for (size_t k = 0; k < COUNT_OF(kLazy); ++k) {
      for (int rank = 1; rank <= 3; ++rank) {
        const tn_module* layer = module_at(model, format_text("Lazy%s%dd", kLazy[k].family, rank));
        forward(layer, random_tensor(TN_FLOAT32, kSizes, 2 + rank));
        assert_int_equal(sizes_of(parameter(layer, "weight"))[kLazy[k].features_dim], 5);
      }
    }
  }
}

static void a_saved_run_takes_its_next_steps(void) {
  for (size_t i = 0; i < COUNT_OF(kReleases); ++i) {
    const release_run run = start_run(2);
    OK(tn_training_state_load(run.state, path_of(kReleases[i], "run"), NULL));
    assert_holds(tensors_in(snapshot_of(run.state), ""), tensors_in(load(kReleases[i], "run"), ""),
                 40, 0);
    assert_int_equal(GET(int64_t, tn_training_state_get_int64(run.state, "step", OUT)),
                     RUN_SAVED_AT);
    ASSERT_NEAR(GET(double, tn_training_state_get_double(run.state, "best", OUT)), 0.1, 0);
    assert_string_equal(TEXT(tn_training_state_get_string(run.state, "release", OUT)),
                        kReleases[i]);

    const tn_tensor_file* expected = load(kReleases[i], "run_continued");
    ASSERT_CLOSE(continue_run(&run, RUN_NEXT_STEPS),
                 TENSOR(tn_tensor_file_get(expected, "losses", OUT)), 1e-4);
    assert_holds(tensors_in(snapshot_of(run.state), ""), tensors_in(expected, "state/"), 40, 1e-4);
  }
}

static void saved_optimizers_schedules_and_loaders_go_on(void) {
  for (size_t i = FIRST_WITH_ALL_FILES; i < COUNT_OF(kReleases); ++i) {
    const optimizers_run run = start_optimizers(2);
    OK(tn_training_state_load(run.state, path_of(kReleases[i], "optimizers"), NULL));
    assert_holds(tensors_in(snapshot_of(run.state), ""),
                 tensors_in(load(kReleases[i], "optimizers"), ""), 150, 0);
    int64_t epoch = 0;
    int64_t batch = 0;
    OK(tn_data_loader_position(run.loader, &epoch, &batch));
    assert_int_equal(epoch, 1);
    assert_int_equal(batch, 1);

    const tn_tensor_file* expected = load(kReleases[i], "optimizers_continued");
    ASSERT_CLOSE(continue_optimizers(&run, OPTIMIZERS_NEXT_STEPS),
                 TENSOR(tn_tensor_file_get(expected, "losses", OUT)), 1e-4);
    assert_holds(tensors_in(snapshot_of(run.state), ""), tensors_in(expected, "state/"), 150, 1e-4);
  }
}

TEST_MAIN(TEST(a_saved_model_gives_its_outputs),
          TEST(small_and_computed_weights_give_their_outputs),
          TEST(a_saved_model_keeps_its_modes_metadata_and_buffers),
          TEST(saved_lazy_layers_still_learn_their_sizes), TEST(a_saved_run_takes_its_next_steps),
          TEST(saved_optimizers_schedules_and_loaders_go_on))
