// The code that the pages in docs/ quote. It writes a few small files into the current folder.
#include <stdio.h>
#include <tenon.h>

#include "support/example.h"

// ---- pytorch.md ----

static tn_module* convolution(tn_scope* scope) {
  tn_conv_options* options;
  tn_module* conv;
  KEEP(scope, options, tn_conv2d_options_create(3, 3, INTS(3), &options));
  CHECK(tn_conv_options_set_padding(options, INTS(1)));
  KEEP(scope, conv, tn_conv_create(options, NULL, &conv));
  return conv;
}

// ---- hooks.md ----

static tn_error* halve_output(uintptr_t user, tn_hook_call* call) {
  (void)user;
  tn_tensor *output = NULL, *half = NULL;
  tn_error* error = tn_hook_call_output(call, 0, &output);
  if (!error) error = tn_mul_scalar(output, 0.5, &half);
  if (!error) error = tn_hook_call_set_output(call, 0, half);
  tn_tensor_destroy(output);
  tn_tensor_destroy(half);
  return error;
}

static void infer_with_a_hook(tn_scope* scope, tn_module* model, tn_tensor* x) {
  tn_module* layer;
  tn_hook* hook;
  tn_tensor* y;
  KEEP(scope, layer, tn_module_get_module(model, "conv1", &layer));
  KEEP(scope, hook,
       tn_module_add_hook(layer, TN_HOOK_PLACE_AFTER_FORWARD, halve_output, 0, NULL, &hook));
  KEEP(scope, y, tn_module_infer(model, x, &y));
  CHECK(tn_hook_remove(hook));
}

// ---- modules.md ----

static tn_module* residual_block(tn_scope* scope) {
  tn_module *conv1 = convolution(scope), *conv2 = convolution(scope), *relu, *block;
  KEEP(scope, relu, tn_relu_create(&relu));
  KEEP(scope, block, tn_graph_create(&block));
  CHECK(tn_graph_input(block, "x"));
  CHECK(tn_graph_module(block, "conv1", conv1, "x"));  // registers the child "conv1", and runs it
  CHECK(tn_graph_module(block, "relu", relu, NULL));   // NULL is the step before
  CHECK(tn_graph_module(block, "conv2", conv2, NULL));
  CHECK(tn_graph_add(block, "sum", "conv2, x"));
  CHECK(tn_graph_call(block, "out", "relu", "sum"));  // runs a child again
  return block;
}

static tn_error* gated(uintptr_t user, tn_call* call) {
  (void)user;
  tn_tensor *x = NULL, *gate = NULL, *y = NULL;
  tn_error* error = tn_call_input(call, 0, &x);
  if (!error) error = tn_call_forward(call, "gate", x, &gate);  // a child, by path
  if (!error) error = tn_mul(x, gate, &y);
  if (!error) error = tn_call_set_output(call, 0, y);
  tn_tensor_destroy(x);
  tn_tensor_destroy(gate);
  tn_tensor_destroy(y);
  return error;
}

static tn_module* gated_by(tn_scope* scope, tn_module* gate) {
  tn_module* module;
  KEEP(scope, module, tn_user_module_create("Gated", gated, 0, NULL, &module));
  CHECK(tn_module_register_module(module, "gate", gate));
  return module;
}

// ---- memory.md and shapes.md ----

static void report_an_error(const tn_tensor* x) {
  tn_tensor* y;
  tn_error* error = tn_reshape(x, (int64_t[]){5, -1}, 2, &y);
  if (error) {
    fprintf(stderr, "%s\n", tn_error_message(error));
    tn_error_destroy(error);
  }
  if (y) die("5 should not divide the element count");
}

static void free_each_step(const tn_module* model, const tn_tensor* x, int steps) {
  tn_scope* step;
  CHECK(tn_scope_create(&step));
  for (int i = 0; i < steps; ++i) {
    tn_tensor* y;
    CHECK(tn_module_forward(model, x, &y));
    CHECK(tn_scope_adopt(step, y));
    CHECK(tn_scope_clear(step));
  }
  tn_scope_destroy(step);
}

static void query_a_shape(tn_scope* scope, const tn_module* model) {
  tn_shape *input, *output;
  KEEP(scope, input, tn_shape_create(INTS(TN_UNKNOWN, 3, 64, 64), &input));
  KEEP(scope, output, tn_module_output_shape(model, input, TN_FLOAT32, &output));
}

// ---- tensors.md ----

static void update_by_hand(tn_scope* scope, const tn_tensor* weight) {
  tn_tensor *average, *values, *grad;
  KEEP(scope, average, tn_zeros_like(weight, &average));
  // average += 0.01 * (weight - average)
  CHECK(tn_tensor_lerp_inplace(average, weight, 0.01));

  // weight -= 0.1 * grad
  KEEP(scope, values, tn_tensor_detach(weight, &values));
  KEEP(scope, grad, tn_tensor_get_grad(weight, &grad));
  CHECK(tn_tensor_add_scaled_inplace(values, grad, -0.1));
}

static void reduce(tn_scope* scope, const tn_tensor* x) {
  tn_tensor *per_channel, *total;
  KEEP(scope, per_channel, tn_mean(x, INTS(0, 2, 3), false, &per_channel));
  KEEP(scope, total, tn_sum(x, NULL, 0, false, &total));
}

static tn_tensor* loss_of(tn_scope* scope, const tn_module* model, const tn_tensor* x) {
  tn_loss_options* options;
  tn_tensor *logits, *labels, *class_weights, *loss;
  KEEP(scope, logits, tn_module_forward(model, x, &logits));
  KEEP(scope, labels, tn_argmax(x, 1, false, &labels));
  KEEP(scope, class_weights, tn_ones(INTS(3), TN_FLOAT32, NULL, &class_weights));
  KEEP(scope, options, tn_cross_entropy_loss_options_create(&options));
  CHECK(tn_loss_options_set_weight(options, class_weights));
  CHECK(tn_loss_options_set_label_smoothing(options, 0.1));
  KEEP(scope, loss, tn_cross_entropy_loss(logits, labels, options, &loss));
  return loss;
}

// ---- training.md ----

static tn_optimizer* train(tn_scope* scope, tn_module* model, const tn_tensor* x, int steps) {
  tn_scope* step;
  KEEP(scope, step, tn_scope_create(&step));
  tn_optimizer_options* options;
  tn_optimizer* optimizer;
  KEEP(scope, options, tn_adamw_options_create(1e-3, &options));
  KEEP(scope, optimizer, tn_optimizer_create_for_module(options, model, &optimizer));

  for (int i = 0; i < steps; ++i) {
    const tn_tensor* loss = loss_of(step, model, x);
    double norm;
    CHECK(tn_optimizer_zero_grad(optimizer, true));
    CHECK(tn_tensor_backward(loss, NULL, false));
    CHECK(tn_optimizer_clip_grad_norm(optimizer, 1.0, 2, false, &norm));
    CHECK(tn_optimizer_step(optimizer));
    CHECK(tn_scope_clear(step));
  }
  return optimizer;
}

typedef struct {
  tn_optimizer* optimizer;
  const tn_module* model;
  const tn_tensor *x, *target;
} problem;

static tn_error* find_gradients(uintptr_t user, double* value) {
  const problem* p = (const problem*)user;
  tn_tensor *y = NULL, *loss = NULL;
  tn_error* error = tn_optimizer_zero_grad(p->optimizer, true);
  if (!error) error = tn_module_forward(p->model, p->x, &y);
  if (!error) error = tn_mse_loss(y, p->target, NULL, &loss);
  if (!error) error = tn_tensor_backward(loss, NULL, false);
  if (!error) error = tn_tensor_item(loss, value);
  tn_tensor_destroy(y);
  tn_tensor_destroy(loss);
  return error;
}

static void fit(tn_scope* scope, tn_module* model, const tn_tensor* x, const tn_tensor* target) {
  tn_optimizer_options* options;
  tn_optimizer* optimizer;
  double loss;
  KEEP(scope, options, tn_lbfgs_options_create(1, &options));
  CHECK(tn_optimizer_options_set_line_search_fn(options, TN_LINE_SEARCH_STRONG_WOLFE));
  KEEP(scope, optimizer, tn_optimizer_create_for_module(options, model, &optimizer));
  const problem p = {optimizer, model, x, target};
  CHECK(tn_optimizer_step_with_closure(optimizer, find_gradients, (uintptr_t)&p, &loss));
}

static tn_lr_scheduler* warm_up(tn_scope* scope, tn_optimizer* optimizer, int steps) {
  tn_lr_scheduler *phases[2], *schedule;
  KEEP(scope, phases[0], tn_linear_lr_create(optimizer, 0.01, 1, 100, &phases[0]));
  KEEP(scope, phases[1], tn_cosine_annealing_lr_create(optimizer, steps - 100, 0, &phases[1]));
  KEEP(scope, schedule, tn_sequential_lr_create(phases, 2, INTS(100), &schedule));
  return schedule;
}

static void run_epochs(tn_scope* scope, tn_module* model, tn_optimizer* optimizer,
                       tn_lr_scheduler* schedule, int epochs, bool resume) {
  const char* path = "run.safetensors";
  tn_training_state* state;
  int64_t epoch = 0;
  KEEP(scope, state, tn_training_state_create(&state));
  CHECK(tn_training_state_add_module(state, "model", model));
  CHECK(tn_training_state_add_optimizer(state, "optimizer", optimizer));
  CHECK(tn_training_state_add_lr_scheduler(state, "schedule", schedule));
  CHECK(tn_training_state_add_generator(state, "data", NULL));  // the default generator
  if (resume) {
    CHECK(tn_training_state_load(state, path, NULL));
    CHECK(tn_training_state_get_int64(state, "epoch", &epoch));
  }
  while (epoch < epochs) {
    // An epoch's training goes here.
    CHECK(tn_training_state_set_int64(state, "epoch", ++epoch));
    CHECK(tn_training_state_save(state, path));
  }
}

// ---- data-loading.md ----

static tn_data_loader* shuffled(tn_scope* scope, tn_tensor* images, tn_tensor* targets) {
  tn_dataset* dataset;
  tn_data_loader_options* options;
  tn_data_loader* loader;
  KEEP(scope, dataset, tn_dataset_from_tensors(TENSORS(images, targets), &dataset));
  KEEP(scope, options, tn_data_loader_options_create(32, &options));
  CHECK(tn_data_loader_options_set_shuffle(options, true));
  KEEP(scope, loader, tn_data_loader_create(dataset, options, &loader));
  return loader;
}

static void run_an_epoch(tn_data_loader* loader, const tn_module* model, tn_optimizer* optimizer) {
  for (;;) {
    tn_tensors* batch;
    double loss;
    CHECK(tn_data_loader_next(loader, NULL, &batch));
    if (!batch) break;  // the epoch is over, and the next call starts another
    const problem p = {optimizer, model, tn_tensors_data(batch, 0), tn_tensors_data(batch, 1)};
    CHECK(tn_optimizer_step_with_closure(optimizer, find_gradients, (uintptr_t)&p, &loss));
    tn_tensors_destroy(batch);
  }
}

static tn_error* read_sample(uintptr_t user, int64_t index, tn_generator* generator,
                             tn_tensors* sample) {
  const char* const* paths = (const char* const*)user;
  tn_tensor *clean = NULL, *noise = NULL, *noisy = NULL;
  tn_error* error = tn_tensor_load(paths[index], &clean);
  if (!error) error = tn_randn_like(clean, generator, &noise);
  if (!error) error = tn_add(clean, noise, &noisy);
  if (!error) error = tn_tensors_append(sample, "noisy", noisy);
  if (!error) error = tn_tensors_append(sample, "clean", clean);
  tn_tensor_destroy(clean);
  tn_tensor_destroy(noise);
  tn_tensor_destroy(noisy);
  return error;
}

static tn_data_loader* from_files(tn_scope* scope, const char* const* paths, int64_t count) {
  tn_dataset* dataset;
  tn_data_loader_options* options;
  tn_data_loader* loader;
  KEEP(scope, dataset, tn_dataset_create(count, read_sample, (uintptr_t)paths, NULL, &dataset));
  KEEP(scope, options, tn_data_loader_options_create(32, &options));
  CHECK(tn_data_loader_options_set_num_workers(options, 4));
  KEEP(scope, loader, tn_data_loader_create(dataset, options, &loader));
  return loader;
}

static void load_data(tn_scope* scope, const tn_module* model, tn_optimizer* optimizer,
                      tn_tensor* x) {
  static const char* const paths[] = {"image.npy", "image.npy"};
  tn_tensor* image;
  KEEP(scope, image, tn_select(x, 0, 0, &image));
  CHECK(tn_tensor_save(image, paths[0], TN_FILE_FORMAT_NPY));
  run_an_epoch(shuffled(scope, x, x), model, optimizer);
  run_an_epoch(from_files(scope, paths, 2), model, optimizer);
}

// ---- files.md ----

static void read_files(tn_scope* scope, tn_module* module) {
  tn_tensor_file* file;
  tn_tensor* weight;
  KEEP(scope, file, tn_tensor_file_load("run.safetensors", NULL, &file));
  KEEP(scope, weight, tn_tensor_file_get(file, "model.conv1.weight", &weight));
  CHECK(tn_tensor_save(weight, "conv1.npy", TN_FILE_FORMAT_NPY));

  tn_tensors* state;
  KEEP(scope, state, tn_tensor_file_tensors(file, "model.", &state));
  CHECK(tn_module_load_state_dict(module, state));
}

// ---- inference.md and cuda.md ----

static void infer(const tn_module* net, const tn_tensor* x, int calls) {
  for (int i = 0; i < calls; ++i) {
    tn_tensor* y;
    CHECK(tn_module_infer(net, x, &y));
    tn_tensor_destroy(y);
  }
}

static void profile(tn_scope* scope, tn_module* net, const tn_tensor* x) {
  tn_profiler* profiler;
  tn_string* table;
  KEEP(scope, profiler, tn_profiler_create(&profiler));
  CHECK(tn_module_set_profiler(net, profiler));
  infer(net, x, 3);  // three calls to warm up
  CHECK(tn_profiler_reset(profiler));
  infer(net, x, 10);
  KEEP(scope, table, tn_profiler_to_string(profiler, &table));
  puts(tn_string_data(table));
  CHECK(tn_module_set_profiler(net, NULL));
}

static void infer_on_a_gpu(tn_scope* scope, tn_module* model, const tn_tensor* input) {
  float values[2 * 3 * 4 * 4];
  tn_device* gpu;
  tn_tensor *on_gpu, *output;
  KEEP(scope, gpu, tn_device_create_cuda(0, &gpu));
  CHECK(tn_module_to_device(model, gpu));
  KEEP(scope, on_gpu, tn_tensor_to_device(input, gpu, &on_gpu));
  KEEP(scope, output, tn_module_infer(model, on_gpu, &output));
  CHECK(tn_tensor_read(output, values, sizeof values));  // waits, and copies to the host
}

int main(void) {
  tn_scope* scope;
  tn_tensor *x, *weight;
  CHECK(tn_scope_create(&scope));
  KEEP(scope, x, tn_randn(INTS(2, 3, 4, 4), TN_FLOAT32, NULL, NULL, &x));
  tn_module* model = residual_block(scope);
  report_an_error(x);
  free_each_step(gated_by(scope, model), x, 2);
  query_a_shape(scope, model);
  reduce(scope, x);
  infer_with_a_hook(scope, model, x);

  tn_optimizer* optimizer = train(scope, model, x, 2);
  KEEP(scope, weight, tn_module_get_parameter(model, "conv1.weight", &weight));
  update_by_hand(scope, weight);
  tn_lr_scheduler* schedule = warm_up(scope, optimizer, 1000);
  run_epochs(scope, model, optimizer, schedule, 1, false);
  run_epochs(scope, model, optimizer, schedule, 2, true);
  fit(scope, model, x, x);
  load_data(scope, model, optimizer, x);
  read_files(scope, model);
  profile(scope, model, x);

  int64_t gpus;
  CHECK(tn_cuda_device_count(&gpus));
  if (gpus > 0) infer_on_a_gpu(scope, model, x);
  tn_scope_destroy(scope);
  return tn_memory_live_count() != 0;
}
