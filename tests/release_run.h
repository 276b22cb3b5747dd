// The training run whose checkpoint each release saves. The saved files depend on all of this, so
// none of it may change.
#pragma once

#include <tenon/files.h>
#include <tenon/loss.h>
#include <tenon/optimizer.h>
#include <tenon/training_state.h>

#include "module_helpers.h"

enum { RUN_OPTIMIZERS = 3, RUN_SAVED_AT = 3, RUN_NEXT_STEPS = 4 };

typedef struct {
  tn_module* model;
  tn_generator* data;
  tn_optimizer* optimizers[RUN_OPTIMIZERS];
  tn_lr_scheduler* schedule;
  tn_training_state* state;
} release_run;

// The seed decides the weights, the data, the dropout's stream and the rates.
static inline release_run start_run(uint64_t seed) {
  release_run run;
  run.data = NEW(generator, tn_generator_create(seed, OUT));
  run.model = SEQUENCE(linear(4, 6), tanh_layer(), batch_norm(6), dropout(), linear(6, 4));
  OK(tn_module_reset(run.model, run.data));
  OK(tn_module_reseed(run.model, run.data));
  run.state = NEW(training_state, tn_training_state_create(OUT));
  OK(tn_training_state_add_module(run.state, "model", run.model));
  OK(tn_training_state_add_generator(run.state, "data", run.data));

  const double rate = 0.01 * (double)seed;
  tn_optimizer_options* options[] = {NEW(optimizer_options, tn_adamw_options_create(rate, OUT)),
                                     NEW(optimizer_options, tn_sgd_options_create(rate, OUT)),
                                     NEW(optimizer_options, tn_rmsprop_options_create(rate, OUT))};
  OK(tn_optimizer_options_set_amsgrad(options[0], true));
  OK(tn_optimizer_options_set_momentum(options[1], 0.9));
  OK(tn_optimizer_options_set_momentum(options[2], 0.5));
  OK(tn_optimizer_options_set_centered(options[2], true));
  for (int i = 0; i < RUN_OPTIMIZERS; ++i) {
    const tn_module* layer = module_at(run.model, format_text("%d", 2 * i));
    run.optimizers[i] = NEW(optimizer, tn_optimizer_create_for_module(options[i], layer, OUT));
    OK(tn_training_state_add_optimizer(run.state, format_text("optimizer%d", i),
                                       run.optimizers[i]));
  }
  tn_lr_scheduler* phases[] = {
      NEW(lr_scheduler, tn_linear_lr_create(run.optimizers[0], 0.1, 1, 5, OUT)),
      NEW(lr_scheduler, tn_cosine_annealing_lr_create(run.optimizers[0], 9, 0, OUT))};
  run.schedule = NEW(lr_scheduler, tn_sequential_lr_create(phases, 2, DIMS(5), OUT));
  OK(tn_training_state_add_lr_scheduler(run.state, "schedule", run.schedule));
  return run;
}

// Gives the loss of each step.
static inline tn_tensor* continue_run(const release_run* run, int steps) {
  double* losses = scratch(steps, sizeof(double));
  for (int step = 0; step < steps; ++step) {
    tn_tensor* x = TENSOR(tn_randn(DIMS(8, 4), TN_FLOAT32, NULL, run->data, OUT));
    tn_tensor* loss = TENSOR(tn_mse_loss(forward(run->model, x), x, NULL, OUT));
    OK(tn_module_zero_grad(run->model, true));
    OK(tn_tensor_backward(loss, NULL, false));
    for (int i = 0; i < RUN_OPTIMIZERS; ++i) OK(tn_optimizer_step(run->optimizers[i]));
    OK(tn_lr_scheduler_step(run->schedule));
    losses[step] = item_of(loss);
  }
  return vector_of(TN_FLOAT64, losses, steps);
}

// The whole state as a file of tensors.
static inline tn_tensor_file* snapshot_of(tn_training_state* state) {
  OK(tn_training_state_save(state, temp_path("snapshot")));
  return NEW(tensor_file, tn_tensor_file_load(temp_path("snapshot"), NULL, OUT));
}
