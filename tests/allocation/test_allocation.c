// Memory runs out at each allocation in turn. driver.h says how.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/cuda.h>
#include <tenon/dlpack.h>

#include "stages.h"

#define LAYER(type, options) "{\"type\": \"" type "\", \"options\": {" options "}}"
#define SEQUENCE(layers) "{\"type\": \"Sequential\", \"children\": [" layers "]}"
#define CONV(options) \
  LAYER("Conv2d", "\"in_channels\": 4, \"out_channels\": 4, \"kernel_size\": 3" options)
#define LINEAR LAYER("Linear", "\"in_features\": 4, \"out_features\": 4")
#define RELU LAYER("ReLU", "")
#define CONV_BLOCK \
  SEQUENCE(CONV(", \"padding\": 1") "," LAYER("BatchNorm2d", "\"num_features\": 4") "," RELU)

// Each takes an input of shape (4, 4, 4, 4), or (4, 4, 4) if it has no "2d" in it.
static const char* const kModels[] = {
    CONV_BLOCK,
    SEQUENCE(
        CONV(", \"groups\": 4") "," LAYER("GroupNorm", "\"num_groups\": 2, \"num_channels\": 4")),
    SEQUENCE(LAYER("MaxPool2d", "\"kernel_size\": 2") "," LAYER(
        "ConvTranspose2d",
        "\"in_channels\": 4, \"out_channels\": 2, \"kernel_size\": 2, \"stride\": 2")),
    SEQUENCE(LAYER("Upsample", "\"scale_factor\": 2, \"mode\": \"bilinear\"") "," LAYER(
        "ReflectionPad2d", "\"padding\": 1") "," LAYER("AvgPool2d", "\"kernel_size\": 2")),
    LAYER("TransformerEncoderLayer", "\"d_model\": 4, \"nhead\": 2, \"dim_feedforward\": 4"),
    LAYER("LSTM", "\"input_size\": 4, \"hidden_size\": 2"),
    "{\"type\": \"Checkpoint\", \"children\": [" SEQUENCE(LINEAR "," LAYER("Dropout", "")) "]}",
};

static tn_generator* fixed_generator(void) { return NEW(generator, tn_generator_create(1, OUT)); }

tn_tensor* fixed_input(const int64_t* sizes, size_t rank) {
  return TENSOR(tn_randn(sizes, rank, TN_FLOAT32, NULL, fixed_generator(), OUT));
}

tn_module* fixed_model(const char* json) {
  return MODULE(tn_module_from_json(json, fixed_generator(), OUT));
}

static tn_tensor* input_for(const char* json) {
  return fixed_input((int64_t[]){4, 4, 4, 4}, strstr(json, "2d") ? 4 : 3);
}

static void sweep_models(stage_fn stage) {
  for (size_t i = 0; i < COUNT_OF(kModels); ++i) sweep(stage, kModels[i]);
}

// ---- The first use ----

// It starts the threads and maps the first large block. A thread that cannot start is done without.
static void use_for_the_first_time(const char* json) {
  RETRY(tn_device_set_threads(NULL, 3));
  tn_tensor* x = MAKE(tensor, tn_ones(DIMS(1 << 17), TN_FLOAT32, NULL, OUT));
  tn_tensor* y = MAKE(tensor, tn_tanh(x, OUT));
  note_tensor(MAKE(tensor, tn_sum(y, EMPTY, false, OUT)));
  tn_module* model = MAKE(module, tn_module_from_json(json, NULL, OUT));
  tn_tensor* row = MAKE(tensor, tn_narrow(y, 0, 0, 4, OUT));
  note_tensor(MAKE(tensor, tn_module_infer(model, row, OUT)));
}

static void the_first_use_can_be_made_again(void) {
  sweep_first_use(use_for_the_first_time, SEQUENCE(RELU));
}

// ---- Building ----

// A constructor that fails may have drawn from its generator.
static void build_from_json(const char* json) {
  tn_generator* generator = fixed_generator();
  tn_module* model = NULL;
  while (!ATTEMPT(tn_module_from_json(json, generator, &model)))
    OK(tn_generator_manual_seed(generator, 1));
  note_module(own_module(model));
}

static void models_are_built_from_json(void) { sweep_models(build_from_json); }

static void build_graph(const char* json) {
  tn_module* layer = fixed_model(json);
  tn_tensor* x = input_for(json);
  tn_module* graph = MAKE(module, tn_graph_create(OUT));
  RETRY(tn_graph_input(graph, "x"));
  RETRY(tn_graph_module(graph, "a_layer_with_a_long_name", layer, "x"));
  RETRY(tn_graph_add(graph, "sum", "x, a_layer_with_a_long_name"));
  RETRY(tn_graph_cat(graph, "joined", "x, sum", 1));
  RETRY(tn_graph_operator(graph, "mean", "mean", "joined", "{\"dims\": [1]}"));
  RETRY(tn_graph_output(graph, "mean"));
  note_tensor(MAKE(tensor, tn_module_forward(graph, x, OUT)));
  note_tensor(MAKE(tensor, tn_module_infer(graph, x, OUT)));
  note_module(graph);
}

static void a_graph_is_built_and_run(void) { sweep(build_graph, LINEAR); }

static void edit_tree(const char* json) {
  tn_module* block = fixed_model(json);
  tn_module* layer = fixed_model(LINEAR);
  tn_tensor* scale = fixed_input(DIMS(4));
  tn_batch_norm_options* options = MAKE(batch_norm_options, tn_batch_norm2d_options_create(4, OUT));
  RETRY(tn_batch_norm_options_set_eps(options, 0.5));
  tn_module* norm = MAKE(module, tn_batch_norm_create(options, OUT));
  tn_module* list = MAKE(module, tn_module_list_create(&layer, 1, OUT));
  RETRY(tn_module_list_insert(list, 0, norm));
  RETRY(tn_sequential_append(block, list));
  RETRY(tn_module_register_parameter(block, "a_scale_with_a_long_name", scale, true));
  RETRY(tn_module_replace_module(block, "2", layer));
  ALL_OR_NOTHING(block, tn_module_to_dtype(block, TN_FLOAT64));
  note_module(MAKE(module, tn_module_clone(block, OUT)));
}

static void a_tree_is_edited(void) { sweep(edit_tree, CONV_BLOCK); }

static void describe(const char* json) {
  tn_module* model = fixed_model(json);
  tn_shape* shape = MAKE(shape, tn_shape_create(DIMS(1, 4, 4, 4), OUT));
  note_text(MAKE(string, tn_module_to_string(model, OUT)));
  note_text(MAKE(string, tn_module_to_json(model, OUT)));
  tn_shape* result = MAKE(shape, tn_module_output_shape(model, shape, TN_FLOAT32, OUT));
  note_text(MAKE(string, tn_shape_to_string(result, OUT)));
  tn_summary* summary =
      MAKE(summary, tn_module_summarize(model, &shape, (tn_dtype[]){TN_FLOAT32}, 1, OUT));
  note_bytes(&(double){GET(double, tn_summary_flops(summary, OUT))}, sizeof(double));
}

static void a_model_is_described(void) { sweep(describe, CONV_BLOCK); }

// ---- Training ----

// A pass that fails has drawn dropout masks and added to some gradients, so the step starts again.
static void find_gradients(tn_module* model, tn_tensor* x) {
  OK(tn_tensor_set_requires_grad(x, true));
  for (bool done = false; !done;) {
    OK(tn_module_zero_grad(model, true));
    OK(tn_tensor_set_grad(x, NULL));
    OK(tn_module_reseed(model, fixed_generator()));
    tn_tensors* outputs = NULL;
    if (!ATTEMPT(tn_module_forward_many(model, &x, 1, &outputs))) continue;
    const tn_tensor* y = tn_tensors_data(OWN(tensors, outputs), 0);
    tn_tensor* target = MAKE(tensor, tn_ones_like(y, OUT));
    tn_tensor* loss = MAKE(tensor, tn_mse_loss(y, target, NULL, OUT));
    done = ATTEMPT(tn_tensor_backward(loss, NULL, false));
  }
  note_tensor(TENSOR(tn_tensor_get_grad(x, OUT)));
  tn_tensors* parameters = NEW(tensors, tn_module_parameters(model, true, OUT));
  for (size_t i = GET(size_t, tn_tensors_size(parameters, OUT)); i-- > 0;)
    note_tensor(TENSOR(tn_tensor_get_grad(tn_tensors_data(parameters, i), OUT)));
}

static void train(const char* json) { find_gradients(fixed_model(json), input_for(json)); }

static void gradients_are_found(void) { sweep_models(train); }

static void optimize(const char* algorithm) {
  tn_module* model = fixed_model(CONV_BLOCK);
  tn_tensor* y = TENSOR(tn_module_forward(model, input_for(CONV_BLOCK), OUT));
  OK(tn_tensor_backward(y, input_for(CONV_BLOCK), false));
  // A gradient that is laid out unlike its parameter.
  tn_tensor* turned = TENSOR(tn_transpose(fixed_input(DIMS(4, 4, 3, 3)), 0, 1, OUT));
  tn_tensors* parameters = NEW(tensors, tn_module_parameters(model, true, OUT));
  tn_tensor* extra = fixed_input(DIMS(4, 4, 3, 3));
  OK(tn_tensor_set_requires_grad(extra, true));
  OK(tn_tensor_set_grad(extra, turned));

  const bool is_adam = strcmp(algorithm, "Adam") == 0;
  tn_optimizer_options* options =
      MAKE(optimizer_options, (is_adam ? tn_adam_options_create : tn_sgd_options_create)(0.1, OUT));
  if (!is_adam) RETRY(tn_optimizer_options_set_momentum(options, 0.9));
  tn_optimizer* optimizer = MAKE(optimizer, tn_optimizer_create_for_module(options, model, OUT));
  RETRY(tn_optimizer_add_group(optimizer, options, &extra, 1));
  tn_lr_scheduler* parts[] = {MAKE(lr_scheduler, tn_linear_lr_create(optimizer, 0.5, 1, 2, OUT)),
                              MAKE(lr_scheduler, tn_step_lr_create(optimizer, 1, 0.5, OUT))};
  tn_lr_scheduler* schedule = MAKE(lr_scheduler, tn_sequential_lr_create(parts, 2, DIMS(1), OUT));
  double norm = 0;
  RETRY(tn_optimizer_clip_grad_norm(optimizer, 0.5, 2, true, &norm));
  note_bytes(&norm, sizeof norm);
  for (int step = 0; step < 2; ++step) {
    RETRY(tn_optimizer_step(optimizer));
    RETRY(tn_lr_scheduler_step(schedule));
  }
  RETRY(tn_optimizer_zero_grad(optimizer, false));
  note_tensors(MAKE(tensors, tn_optimizer_state(optimizer, extra, OUT)));
  note_tensors(parameters);
  note_tensor(extra);
}

static void an_optimizer_steps_whole_or_not_at_all(void) {
  sweep(optimize, "Adam");
  sweep(optimize, "SGD");
}

// ---- A user's module ----

static tn_error* add_to_child(uintptr_t user, tn_call* call) {
  (void)user;
  tn_tensor* x = NULL;
  tn_tensor* y = NULL;
  tn_tensor* sum = NULL;
  tn_error* error = tn_call_input(call, 0, &x);
  if (!error) error = tn_call_forward(call, "child", x, &y);
  if (!error) error = tn_add(x, y, &sum);
  if (!error) error = tn_call_set_output(call, 0, sum);
  tn_tensor_destroy(x);
  tn_tensor_destroy(y);
  tn_tensor_destroy(sum);
  return error;
}

static void free_user(uintptr_t user) { free((void*)user); }

static void run_user_module(const char* json) {
  tn_module* child = fixed_model(json);
  tn_tensor* x = input_for(json);
  tn_module* model = NULL;
  // Each attempt hands over a block, which leaks unless it is released.
  for (bool made = false; !made;) {
    const uintptr_t user = (uintptr_t)malloc(1);
    made = ATTEMPT(tn_user_module_create("Residual", add_to_child, user, free_user, &model));
  }
  (void)own_module(model);
  RETRY(tn_module_register_module(model, "child", child));
  RETRY(tn_user_module_set_traceable(model, true));
  note_tensor(MAKE(tensor, tn_module_infer(model, x, OUT)));
  find_gradients(model, x);
}

static void a_users_module_passes_the_error_on(void) { sweep(run_user_module, LINEAR); }

static tn_error* square_forward(uintptr_t user, tn_function_context* context) {
  (void)user;
  tn_tensor* x = NULL;
  tn_tensor* y = NULL;
  tn_error* error = tn_function_context_input(context, 0, &x);
  if (!error) error = tn_function_context_save(context, x);
  if (!error) error = tn_mul(x, x, &y);
  if (!error) error = tn_function_context_set_output(context, 0, y);
  tn_tensor_destroy(x);
  tn_tensor_destroy(y);
  return error;
}

// It is the gradient of half the square, where the one that arrives is 1.
static tn_error* square_backward(uintptr_t user, tn_function_context* context) {
  (void)user;
  tn_tensor* x = NULL;
  tn_error* error = tn_function_context_saved(context, 0, &x);
  if (!error) error = tn_function_context_set_grad_input(context, 0, x);
  tn_tensor_destroy(x);
  return error;
}

// A graph that is retained can be gone through again after a failure.
static void run_user_function(const char* name) {
  tn_tensor* x = fixed_input(DIMS(4, 3));
  OK(tn_tensor_set_requires_grad(x, true));
  tn_function* square =
      MAKE(function, tn_function_create(name, square_forward, square_backward, 0, NULL, OUT));
  tn_tensors* squares = MAKE(tensors, tn_function_apply(square, &x, 1, OUT));
  tn_tensors* halves = MAKE(tensors, tn_chunk(tn_tensors_data(squares, 0), 2, 0, OUT));
  tn_tensor* order = MAKE(tensor, tn_argsort(tn_tensors_data(halves, 0), 1, false, OUT));
  tn_tensor* picked = MAKE(tensor, tn_gather(tn_tensors_data(halves, 1), 1, order, OUT));
  tn_tensor* sum = MAKE(tensor, tn_sum(picked, EMPTY, false, OUT));
  note_tensors(MAKE(tensors, tn_gradients(&sum, NULL, 1, &x, 1, true, OUT)));
}

static void a_users_function_passes_the_error_on(void) { sweep(run_user_function, "Square"); }

// ---- Inference ----

// The first call makes the plan, and the second keeps the packed weights.
static void infer(const char* json) {
  tn_module* model = fixed_model(json);
  tn_tensor* x = input_for(json);
  OK(tn_module_eval(model));
  for (int call = 0; call < 2; ++call)
    note_tensors(MAKE(tensors, tn_module_infer_many(model, &x, 1, NULL, OUT)));
}

static void plans_are_made_and_run(void) { sweep_models(infer); }

static void infer_on_threads(const char* json) {
  tn_module* model = fixed_model(json);
  tn_tensor* x = fixed_input(DIMS(1, 16, 24, 24));
  OK(tn_device_set_threads(NULL, 2));
  tn_tensor* y = MAKE(tensor, tn_module_infer(model, x, OUT));
  tn_tensor* sorted = NULL;
  tn_tensor* indices = NULL;
  RETRY(tn_sort(y, 1, false, &sorted, &indices));
  (void)own_tensor(indices);
  note_tensor(own_tensor(sorted));
}

static void kernels_fail_on_any_thread(void) {
  sweep(infer_on_threads,
        LAYER("Conv2d", "\"in_channels\": 16, \"out_channels\": 16, \"kernel_size\": 3"));
}

static void infer_in_windows(const char* json) {
  tn_module* model = fixed_model(json);
  tn_tensor* x = fixed_input(DIMS(1, 4, 4, 6));
  OK(tn_module_eval(model));
  tn_profiler* profiler = MAKE(profiler, tn_profiler_create(OUT));
  RETRY(tn_module_set_profiler(model, profiler));
  tn_sliding_window_options* options =
      MAKE(sliding_window_options, tn_sliding_window_options_create(DIMS(4, 4), OUT));
  note_tensor(MAKE(tensor, tn_sliding_window_infer(model, x, options, NULL, OUT)));
  note_bytes(&(size_t){GET(size_t, tn_profiler_layer_count(profiler, OUT))}, sizeof(size_t));
}

static void windows_are_inferred_under_a_profiler(void) { sweep(infer_in_windows, CONV_BLOCK); }

// ---- The CUDA back end, on its emulator: no GPU ----

static tn_device* emulator;

// The third inference replays a captured graph.
static void train_and_infer_on_cuda(const char* json) {
  tn_module* model = fixed_model(json);
  tn_tensor* on_cpu = input_for(json);
  ALL_OR_NOTHING(model, tn_module_to_device(model, emulator));
  tn_tensor* x = MAKE(tensor, tn_tensor_to_device(on_cpu, emulator, OUT));
  for (int call = 0; call < 3; ++call) note_tensor(MAKE(tensor, tn_module_infer(model, x, OUT)));
  find_gradients(model, x);
  tn_optimizer_options* options = NEW(optimizer_options, tn_adam_options_create(0.1, OUT));
  tn_optimizer* optimizer = NEW(optimizer, tn_optimizer_create_for_module(options, model, OUT));
  double norm = 0;
  RETRY(tn_optimizer_clip_grad_norm(optimizer, 0.01, 2, true, &norm));
  RETRY(tn_optimizer_step(optimizer));
  note_tensor(MAKE(tensor, tn_tensor_to_device(x, NULL, OUT)));
  note_module(model);
  tn_tensors* state = NEW(tensors, tn_module_state_dict(fixed_model(json), OUT));
  ALL_OR_NOTHING(model, tn_module_load_state_dict(model, state));
  note_module(model);
}

static void the_cuda_back_end_passes_the_error_on(void) {
  if (!HAS_CUDA_EMULATOR) skip();
  static const char kPlugin[] = BUILD_FOLDER "/cuda/libtenon_cuda_emulator.so";
  setenv("TENON_CUDA_PLUGIN", kPlugin, 1);
  emulator = NEW(device, tn_device_create_cuda(0, OUT));
  // What stands in for NVIDIA's libraries is not under test.
  const int* in_stand_in = dlsym(dlopen(kPlugin, RTLD_NOW), "tenon_cuda_emulator_depth");
  assert_non_null(in_stand_in);
  spare_while(in_stand_in);
  sweep_on(emulator, train_and_infer_on_cuda, SEQUENCE(CONV("") "," RELU));
  spare_while(NULL);
  assert_int_equal(GET(int64_t, tn_device_cuda_counter(emulator, TN_CUDA_COUNTER_LIVE_BYTES, OUT)),
                   0);
}

// ---- Tensors and handles ----

static void use_handles(const char* size) {
  tn_tensor* x = fixed_input(DIMS(3, 3));
  tn_scope* scope = MAKE(scope, tn_scope_create(OUT));
  tn_scope* inner = MAKE(scope, tn_scope_create(OUT));
  RETRY(tn_scope_attach(inner, x));
  RETRY(tn_scope_attach(scope, inner));
  note_bytes(&(size_t){GET(size_t, tn_scope_size(scope, OUT))}, sizeof(size_t));
  int64_t count = 0;
  RETRY(tn_parse_bytes(size, 0, &count));
  tn_buffer* buffer = MAKE(buffer, tn_buffer_create(count, TN_UINT8, OUT));
  RETRY(tn_buffer_reallocate(buffer, 2 * count));
  tn_tensor* turned = MAKE(tensor, tn_transpose(x, 0, 1, OUT));
  RETRY(tn_tensor_copy_inplace(x, turned));
  note_text(MAKE(string, tn_tensor_to_string(x, OUT)));
  // An import frees what it is given even when it fails.
  tn_tensor* imported = NULL;
  for (bool done = false; !done;) {
    struct DLManagedTensor* exported = NULL;
    RETRY(tn_tensor_to_dlpack(x, &exported));
    done = ATTEMPT(tn_tensor_from_dlpack(exported, NULL, &imported));
  }
  note_tensor(own_tensor(imported));
}

static void handles_stay_usable(void) { sweep(use_handles, "64k"); }

static void the_resident_size_is_known_without_memory(void) {
  plan_fault(1, true);
  expose_allocations(true);
  const int64_t bytes = tn_memory_physical_bytes();
  expose_allocations(false);
  assert_true(bytes > 0);
}

// The tests of a first use come before any that uses the library in this process.
TEST_MAIN(TEST(the_first_use_can_be_made_again), TEST(the_first_import_can_be_made_again),
          TEST(bad_input_is_still_refused), TEST(models_are_built_from_json),
          TEST(a_graph_is_built_and_run), TEST(a_tree_is_edited), TEST(a_model_is_described),
          TEST(gradients_are_found), TEST(an_optimizer_steps_whole_or_not_at_all),
          TEST(composed_optimizers_step_whole_or_not_at_all), TEST(lbfgs_steps_whole_or_not_at_all),
          TEST(second_derivatives_are_found), TEST(hooks_pass_the_error_on),
          TEST(a_loader_keeps_its_place), TEST(a_users_module_passes_the_error_on),
          TEST(a_users_function_passes_the_error_on), TEST(plans_are_made_and_run),
          TEST(kernels_fail_on_any_thread), TEST(windows_are_inferred_under_a_profiler),
          TEST(handles_stay_usable), TEST(the_resident_size_is_known_without_memory),
          TEST(models_are_saved_and_opened), TEST(weights_are_loaded_whole_or_not_at_all),
          TEST(tensor_files_are_written), TEST(tensor_files_are_read),
          TEST(a_training_state_is_saved_and_restored), TEST(onnx_models_are_imported),
          TEST(the_cuda_back_end_passes_the_error_on))
