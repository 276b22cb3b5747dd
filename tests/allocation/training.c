// Stages of training beyond a plain backward pass and a fused step.
#include <stdlib.h>
#include <string.h>

#include "stages.h"

#define LINEAR "{\"type\": \"Linear\", \"options\": {\"in_features\": 3, \"out_features\": 3}}"

static tn_tensor* fixed_leaf(const int64_t* sizes, size_t rank) {
  tn_tensor* leaf = fixed_input(sizes, rank);
  OK(tn_tensor_set_requires_grad(leaf, true));
  return leaf;
}

// ---- Second derivatives ----

// A gradient penalty. Both passes keep their graphs, so each can be made again.
static void differentiate_twice(const char* json) {
  tn_module* model = fixed_model(json);
  tn_tensor* x = fixed_leaf(DIMS(2, 3));
  tn_tensor* y = TENSOR(tn_tanh(TENSOR(tn_module_forward(model, x, OUT)), OUT));
  tn_tensor* seed = fixed_input(DIMS(2, 3));
  tn_tensors* first = MAKE(tensors, tn_gradients_with_graph(&y, &seed, 1, &x, 1, OUT));
  tn_tensor* slope = tn_tensors_data(first, 0);
  tn_tensor* weight = TENSOR(tn_module_get_parameter(model, "weight", OUT));
  note_tensors(first);
  note_tensors(MAKE(tensors, tn_gradients(&slope, &seed, 1, TENSORS(x, weight), true, OUT)));
}

// The second is a fused operator, whose gradient goes by way of its composite form.
void second_derivatives_are_found(void) {
  sweep(differentiate_twice, LINEAR);
  sweep(differentiate_twice, "{\"type\": \"LayerNorm\", \"options\": {\"normalized_shape\": [3]}}");
}

// ---- Hooks ----

// `user` points to the place. A tensor's hook acts as one after the backward pass does.
static tn_error* double_what_may_change(uintptr_t user, tn_hook_call* call) {
  const tn_hook_place place = *(const tn_hook_place*)user;
  const bool input = place == TN_HOOK_PLACE_BEFORE_FORWARD || place == TN_HOOK_PLACE_AFTER_BACKWARD;
  tn_tensor *given = NULL, *doubled = NULL;
  tn_error* error = (input ? tn_hook_call_input : tn_hook_call_output)(call, 0, &given);
  if (!error) error = tn_mul_scalar(given, 2, &doubled);
  if (!error) error = (input ? tn_hook_call_set_input : tn_hook_call_set_output)(call, 0, doubled);
  tn_tensor_destroy(given);
  tn_tensor_destroy(doubled);
  return error;
}

// It leaks unless it is released.
static uintptr_t new_place(tn_hook_place place) {
  tn_hook_place* block = malloc(sizeof *block);
  assert_non_null(block);
  *block = place;
  return (uintptr_t)block;
}

static void free_place(uintptr_t user) { free((void*)user); }

static void run_hooks(const char* json) {
  tn_module* model = fixed_model(json);
  tn_tensor* x = fixed_leaf(DIMS(2, 3));
  tn_tensor* seed = fixed_input(DIMS(2, 3));
  tn_hook* hook = NULL;
  for (tn_hook_place place = 0; place <= TN_HOOK_PLACE_AFTER_BACKWARD;) {
    const uintptr_t user = new_place(place);
    place +=
        ATTEMPT(tn_module_add_hook(model, place, double_what_may_change, user, free_place, &hook));
    (void)OWN(hook, hook);
  }
  tn_hook* on_tensor = NULL;
  for (bool added = false; !added;) {
    const uintptr_t user = new_place(TN_HOOK_PLACE_AFTER_BACKWARD);
    added = ATTEMPT(tn_tensor_add_hook(x, double_what_may_change, user, free_place, &on_tensor));
  }
  (void)OWN(hook, on_tensor);
  tn_tensor* y = MAKE(tensor, tn_module_forward(model, x, OUT));
  RETRY(tn_tensor_retain_grad(y));
  note_tensor(y);
  note_tensors(MAKE(tensors, tn_gradients(&y, &seed, 1, &x, 1, true, OUT)));
  RETRY(tn_hook_remove(hook));
  RETRY(tn_hook_remove(on_tensor));
  note_tensor(MAKE(tensor, tn_module_infer(model, x, OUT)));
}

void hooks_pass_the_error_on(void) { sweep(run_hooks, LINEAR); }

// ---- Optimizers ----

static void step_composed(const char* algorithm) {
  tn_tensor* weight = fixed_leaf(DIMS(2, 3));
  OK(tn_tensor_set_grad(weight, fixed_input(DIMS(2, 3))));
  const bool is_muon = strcmp(algorithm, "Muon") == 0;
  tn_optimizer_options* options = NEW(
      optimizer_options, (is_muon ? tn_muon_options_create : tn_adafactor_options_create)(1, OUT));
  if (is_muon) OK(tn_optimizer_options_set_ns_steps(options, 1));
  tn_optimizer* optimizer = NEW(optimizer, tn_optimizer_create(options, &weight, 1, OUT));
  OK(tn_optimizer_step(optimizer));
  RETRY(tn_optimizer_step(optimizer));
  note_tensors(NEW(tensors, tn_optimizer_state(optimizer, weight, OUT)));
  note_tensor(weight);
}

void composed_optimizers_step_whole_or_not_at_all(void) {
  sweep(step_composed, "Adafactor");
  sweep(step_composed, "Muon");
}

// The sum of the fourth powers. Its own allocations never fail, which keeps the stage short.
static tn_error* fourth_powers(uintptr_t parameter, double* loss) {
  const bool exposed = expose_allocations(false);
  float x[2];
  OK(tn_tensor_read((tn_tensor*)parameter, x, sizeof x));
  *loss = 0;
  for (size_t i = 0; i < COUNT_OF(x); ++i) {
    *loss += x[i] * x[i] * x[i] * x[i];
    x[i] *= 4 * x[i] * x[i];
  }
  OK(tn_tensor_set_grad((tn_tensor*)parameter,
                        TENSOR(tn_tensor_create(x, sizeof x, DIMS(2), TN_FLOAT32, NULL, OUT))));
  expose_allocations(exposed);
  return NULL;
}

static void step_lbfgs(const char* name) {
  (void)name;
  tn_tensor* x = fixed_leaf(DIMS(2));
  tn_optimizer_options* options = NEW(optimizer_options, tn_lbfgs_options_create(1, OUT));
  OK(tn_optimizer_options_set_max_iter(options, 2));
  OK(tn_optimizer_options_set_max_eval(options, 9));
  OK(tn_optimizer_options_set_line_search_fn(options, TN_LINE_SEARCH_STRONG_WOLFE));
  tn_optimizer* optimizer = NEW(optimizer, tn_optimizer_create(options, &x, 1, OUT));
  double loss = 0;
  RETRY(tn_optimizer_step_with_closure(optimizer, fourth_powers, (uintptr_t)x, &loss));
  note_bytes(&loss, sizeof loss);
  note_tensors(MAKE(tensors, tn_optimizer_state(optimizer, x, OUT)));
  note_tensor(x);
}

void lbfgs_steps_whole_or_not_at_all(void) { sweep(step_lbfgs, "LBFGS"); }

// ---- Data loading ----

static tn_error* draw_sample(uintptr_t user, int64_t index, tn_generator* generator,
                             tn_tensors* sample) {
  (void)user;
  (void)index;
  tn_tensor* field = NULL;
  tn_error* error = tn_rand(DIMS(2), TN_FLOAT32, NULL, generator, &field);
  if (!error) error = tn_tensors_append(sample, "a field with a long name", field);
  tn_tensor_destroy(field);
  return error;
}

// An epoch of the workers' has one batch. So they allocate only while the caller waits for them,
// and the count of allocations is the same in each run.
static void load_batches(const char* how) {
  const bool has_workers = strcmp(how, "workers") == 0;
  tn_tensor* rows = fixed_input(DIMS(3, 2));
  tn_dataset* dataset = strcmp(how, "tensors") == 0
                            ? MAKE(dataset, tn_dataset_from_tensors(&rows, 1, OUT))
                            : MAKE(dataset, tn_dataset_create(3, draw_sample, 0, NULL, OUT));
  tn_data_loader_options* options =
      MAKE(data_loader_options, tn_data_loader_options_create(has_workers ? 3 : 2, OUT));
  RETRY(tn_data_loader_options_set_shuffle(options, true));
  RETRY(tn_data_loader_options_set_num_workers(options, has_workers));
  tn_data_loader* loader = MAKE(data_loader, tn_data_loader_create(dataset, options, OUT));
  for (int call = 0; call < 3; ++call) {
    const tn_tensors* batch = MAKE(tensors, tn_data_loader_next(loader, NULL, OUT));
    if (batch) note_tensors(batch);
  }
  int64_t position[2];
  RETRY(tn_data_loader_position(loader, &position[0], &position[1]));
  note_bytes(position, sizeof position);
}

void a_loader_keeps_its_place(void) {
  sweep(load_batches, "tensors");
  sweep(load_batches, "callback");
  sweep(load_batches, "workers");
}
