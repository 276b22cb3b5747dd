// Safetensors files: as tensors, as saved models, and as training states.
#include <string.h>

#include "harness.h"
#include "mutate.h"

// The data matters too: it holds an optimizer's options and counts.
MUTATE_WITH(*seed % 4 == 1 ? mutate_bytes(data, size, size, seed)
                           : mutate_header(data, size, room, seed, 0, 8))

#define LINEAR(in, out) \
  "{\"type\": \"Linear\", \"options\": {\"in_features\": " #in ", \"out_features\": " #out "}}"

// The run that tests/io/test_training_state.c saves.
static const char kModel[] =
    "{\"type\": \"Sequential\", \"children\": [" LINEAR(4, 3) ","
    "{\"type\": \"BatchNorm1d\", \"options\": {\"num_features\": 3}},"
    "{\"type\": \"ReLU\"}, {\"type\": \"Dropout\"}," LINEAR(3, 4) "]}";

static const struct {
  const char* name;
  tn_error* (*create)(double lr, tn_optimizer_options** out);
} kAlgorithms[] = {
    {"SGD", tn_sgd_options_create},         {"Adam", tn_adam_options_create},
    {"AdamW", tn_adamw_options_create},     {"RMSprop", tn_rmsprop_options_create},
    {"Adagrad", tn_adagrad_options_create}, {"Adadelta", tn_adadelta_options_create},
    {"Adamax", tn_adamax_options_create},   {"NAdam", tn_nadam_options_create},
    {"RAdam", tn_radam_options_create},     {"Adafactor", tn_adafactor_options_create},
    {"Muon", tn_muon_options_create},       {"LBFGS", tn_lbfgs_options_create},
};

static tn_optimizer* optimizer_for(const tn_module* model, const char* algorithm) {
  const tn_optimizer_options* options = NULL;
  for (size_t i = 0; i < sizeof kAlgorithms / sizeof *kAlgorithms; ++i) {
    if (strcmp(algorithm, kAlgorithms[i].name) == 0)
      options = MUST(optimizer_options, kAlgorithms[i].create(1, OUT));
  }
  tn_tensor* const parameters[] = {TRY(tensor, tn_module_get_parameter(model, "0.weight", OUT)),
                                   TRY(tensor, tn_module_get_parameter(model, "4.weight", OUT)),
                                   TRY(tensor, tn_module_get_parameter(model, "4.bias", OUT))};
  if (strcmp(algorithm, "LBFGS") == 0)
    return TRY(optimizer, tn_optimizer_create(options, parameters, 3, OUT));
  tn_optimizer* optimizer = TRY(optimizer, tn_optimizer_create(options, parameters, 1, OUT));
  const size_t others = strcmp(algorithm, "Muon") == 0 ? 1 : 2;
  return passes(tn_optimizer_add_group(optimizer, options, parameters + 1, others)) ? optimizer
                                                                                    : NULL;
}

static tn_lr_scheduler* scheduler_for(tn_optimizer* optimizer, const tn_tensor_file* file) {
  if (TRY(tensor, tn_tensor_file_get(file, "schedule/best", OUT))) {
    const tn_reduce_lr_on_plateau_options* options =
        MUST(reduce_lr_on_plateau_options, tn_reduce_lr_on_plateau_options_create(OUT));
    return MUST(lr_scheduler, tn_reduce_lr_on_plateau_create(optimizer, options, OUT));
  }
  tn_lr_scheduler* phases[] = {
      MUST(lr_scheduler, tn_linear_lr_create(optimizer, 0.1, 1, 5, OUT)),
      MUST(lr_scheduler, tn_cosine_annealing_warm_restarts_create(optimizer, 2, 2, 0, OUT))};
  return MUST(lr_scheduler, tn_sequential_lr_create(phases, 2, (int64_t[]){5}, 1, OUT));
}

static tn_data_loader* shuffling_loader(void) {
  tn_tensor* rows = small_input((int64_t[]){16, 4}, 2, TN_FLOAT32);
  tn_dataset* dataset = TRY(dataset, tn_dataset_from_tensors(&rows, 1, OUT));
  tn_data_loader_options* options =
      MUST(data_loader_options, tn_data_loader_options_create(6, OUT));
  must_pass(tn_data_loader_options_set_shuffle(options, true));
  return TRY(data_loader, tn_data_loader_create(dataset, options, OUT));
}

typedef struct {
  const tn_module* model;
  const tn_tensor* x;
  // A file may allow LBFGS any number.
  int calls_left;
} step;

static tn_error* find_gradients(uintptr_t user, double* loss) {
  step* s = (step*)user;
  if (s->calls_left-- == 0) return tn_error_create(TN_ERROR_CANCELLED, "enough", 0, NULL);
  passes(tn_tensor_backward(TRY(tensor, tn_module_forward(s->model, s->x, OUT)), s->x, false));
  *loss = s->calls_left;
  return NULL;
}

static void resume(const uint8_t* data, size_t size, const tn_tensor_file* file,
                   const char* algorithm) {
  tn_generator* generator = MUST(generator, tn_generator_create(1, OUT));
  tn_module* model = MUST(module, tn_module_from_json(kModel, generator, OUT));
  tn_optimizer* optimizer = optimizer_for(model, algorithm);
  tn_data_loader* loader = shuffling_loader();
  if (!optimizer || !loader) return;
  tn_lr_scheduler* schedule = scheduler_for(optimizer, file);

  tn_training_state* state = MUST(training_state, tn_training_state_create(OUT));
  must_pass(tn_training_state_add_module(state, "model", model));
  must_pass(tn_training_state_add_optimizer(state, "optimizer", optimizer));
  must_pass(tn_training_state_add_lr_scheduler(state, "schedule", schedule));
  must_pass(tn_training_state_add_data_loader(state, "loader", loader));
  must_pass(tn_training_state_add_generator(state, "data", generator));
  if (!passes(tn_training_state_load_from_memory(state, data, size, NULL))) return;

  const tn_tensors* batch = TRY(tensors, tn_data_loader_next(loader, NULL, OUT));
  step next = {model, tn_tensors_data(batch, 0), 5};
  double loss = 0;
  passes(tn_optimizer_step_with_closure(optimizer, find_gradients, (uintptr_t)&next, &loss));
  passes(tn_lr_scheduler_step_with_metric(schedule, loss));
  MUST(buffer, tn_training_state_save_to_buffer(state, OUT));
}

void run_target(const uint8_t* data, size_t size) {
  const tn_tensor_file* file =
      TRY(tensor_file, tn_tensor_file_load_from_memory(data, size, NULL, OUT));
  if (!file) return;
  exercise_file(data, size);
  tn_module* module = TRY(module, tn_module_open_from_memory(data, size, NULL, OUT));
  tn_tensor* inputs[MAX_INPUTS];
  if (module) exercise_module(module, inputs, declared_inputs(module, inputs));
  const tn_string* algorithm =
      TRY(string, tn_tensor_file_get_metadata(file, "tenon.training_state.part.optimizer", OUT));
  if (algorithm) resume(data, size, file, tn_string_data(algorithm));
}
