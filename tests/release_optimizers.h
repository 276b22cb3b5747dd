// The training run with the optimizers and schedules that release_run.h lacks, and a data loader.
// The saved files depend on all of this, so none of it may change.
#pragma once

#include <tenon/data.h>
#include <tenon/loss.h>
#include <tenon/lr_scheduler.h>
#include <tenon/optimizer.h>
#include <tenon/training_state.h>

#include "module_helpers.h"

// Each optimizer trains a layer of its own. An epoch has three batches.
enum { ADAM, ADAGRAD, ADADELTA, ADAMAX, NADAM, RADAM, ADAFACTOR, MUON, LBFGS, OPTIMIZER_COUNT };
enum { OPTIMIZERS_SAVED_AT = 4, OPTIMIZERS_NEXT_STEPS = 4 };

typedef struct {
  tn_module* layers[OPTIMIZER_COUNT];
  tn_optimizer* optimizers[OPTIMIZER_COUNT];
  tn_lr_scheduler* schedules[OPTIMIZER_COUNT];
  tn_data_loader* loader;
  tn_training_state* state;
} optimizers_run;

static inline tn_optimizer_options* options_for(int kind, double rate) {
  static tn_error* (*const kCreate[])(double, tn_optimizer_options**) = {
      tn_adam_options_create,      tn_adagrad_options_create, tn_adadelta_options_create,
      tn_adamax_options_create,    tn_nadam_options_create,   tn_radam_options_create,
      tn_adafactor_options_create, tn_muon_options_create,    tn_lbfgs_options_create};
  tn_optimizer_options* options = NEW(optimizer_options, kCreate[kind](rate, OUT));
  if (kind != LBFGS) OK(tn_optimizer_options_set_weight_decay(options, rate));
  if (kind == ADAGRAD) OK(tn_optimizer_options_set_lr_decay(options, 0.1));
  if (kind == NADAM) OK(tn_optimizer_options_set_decoupled_weight_decay(options, true));
  if (kind == MUON)
    OK(tn_optimizer_options_set_adjust_lr_fn(options, TN_LR_ADJUSTMENT_MATCH_RMS_ADAMW));
  if (kind == LBFGS) {
    OK(tn_optimizer_options_set_max_iter(options, 2));
    OK(tn_optimizer_options_set_history_size(options, 3));
  }
  return options;
}

static inline void add_schedules(optimizers_run* run) {
  tn_optimizer* const* of = run->optimizers;
  tn_lr_scheduler** to = run->schedules;
  tn_one_cycle_lr_options* one_cycle =
      NEW(one_cycle_lr_options, tn_one_cycle_lr_options_create(0.05, 12, OUT));
  tn_cyclic_lr_options* cyclic =
      NEW(cyclic_lr_options, tn_cyclic_lr_options_create(0.01, 0.05, OUT));
  OK(tn_cyclic_lr_options_set_step_size_up(cyclic, 3));
  tn_reduce_lr_on_plateau_options* plateau =
      NEW(reduce_lr_on_plateau_options, tn_reduce_lr_on_plateau_options_create(OUT));
  OK(tn_reduce_lr_on_plateau_options_set_patience(plateau, 1));
  OK(tn_reduce_lr_on_plateau_options_set_cooldown(plateau, 2));
  OK(tn_reduce_lr_on_plateau_options_set_factor(plateau, 0.5));

  to[ADAM] = NEW(lr_scheduler, tn_one_cycle_lr_create(of[ADAM], one_cycle, OUT));
  to[ADAGRAD] = NEW(lr_scheduler, tn_polynomial_lr_create(of[ADAGRAD], 10, 2, OUT));
  to[ADADELTA] = NEW(lr_scheduler, tn_step_lr_create(of[ADADELTA], 3, 0.5, OUT));
  to[ADAMAX] = NEW(lr_scheduler, tn_cyclic_lr_create(of[ADAMAX], cyclic, OUT));
  to[NADAM] = NEW(lr_scheduler, tn_reduce_lr_on_plateau_create(of[NADAM], plateau, OUT));
  to[RADAM] = NEW(lr_scheduler, tn_cosine_annealing_warm_restarts_create(of[RADAM], 3, 2, 0, OUT));
  to[ADAFACTOR] = NEW(lr_scheduler, tn_multi_step_lr_create(of[ADAFACTOR], DIMS(2, 6), 0.5, OUT));
  tn_lr_scheduler* links[] = {NEW(lr_scheduler, tn_constant_lr_create(of[MUON], 0.5, 6, OUT)),
                              NEW(lr_scheduler, tn_exponential_lr_create(of[MUON], 0.9, OUT))};
  to[MUON] = NEW(lr_scheduler, tn_chained_scheduler_create(links, 2, OUT));
  to[LBFGS] = NEW(lr_scheduler, tn_exponential_lr_create(of[LBFGS], 0.9, OUT));
  for (int i = 0; i < OPTIMIZER_COUNT; ++i)
    OK(tn_training_state_add_lr_scheduler(run->state, format_text("schedule%d", i), to[i]));
}

// The seed decides the weights, the rates and the order of the samples. The run is in float64,
// since LBFGS and Muon would magnify the differences in float32's rounding between CPUs.
static inline optimizers_run start_optimizers(uint64_t seed) {
  optimizers_run run;
  run.state = NEW(training_state, tn_training_state_create(OUT));
  tn_generator* weights = NEW(generator, tn_generator_create(seed, OUT));
  for (int i = 0; i < OPTIMIZER_COUNT; ++i) {
    run.layers[i] = linear(3, 3);
    OK(tn_module_reset(run.layers[i], weights));
    OK(tn_module_to_dtype(run.layers[i], TN_FLOAT64));
    tn_tensor* trained[] = {parameter(run.layers[i], "weight"), parameter(run.layers[i], "bias")};
    // Muon takes only matrices.
    run.optimizers[i] = NEW(optimizer, tn_optimizer_create(options_for(i, 0.05 * (double)seed),
                                                           trained, i == MUON ? 1 : 2, OUT));
    OK(tn_training_state_add_module(run.state, format_text("layer%d", i), run.layers[i]));
    OK(tn_training_state_add_optimizer(run.state, format_text("optimizer%d", i),
                                       run.optimizers[i]));
  }
  add_schedules(&run);

  tn_generator* data = NEW(generator, tn_generator_create(0, OUT));
  tn_tensor* samples = TENSOR(tn_randn(DIMS(12, 3), TN_FLOAT64, NULL, data, OUT));
  tn_data_loader_options* options = NEW(data_loader_options, tn_data_loader_options_create(4, OUT));
  OK(tn_data_loader_options_set_shuffle(options, true));
  OK(tn_data_loader_options_set_seed(options, seed));
  tn_dataset* dataset = NEW(dataset, tn_dataset_from_tensors(&samples, 1, OUT));
  run.loader = NEW(data_loader, tn_data_loader_create(dataset, options, OUT));
  OK(tn_training_state_add_data_loader(run.state, "loader", run.loader));
  return run;
}

typedef struct {
  tn_module* layer;
  tn_tensor* x;
} layer_and_batch;

static inline tn_error* loss_of_batch(uintptr_t user, double* value) {
  const layer_and_batch* given = (const layer_and_batch*)user;
  tn_tensor* loss = TENSOR(tn_mse_loss(forward(given->layer, given->x), given->x, NULL, OUT));
  *value = item_of(loss);
  TRY(tn_module_zero_grad(given->layer, true));
  return tn_tensor_backward(loss, NULL, false);
}

static inline tn_tensor* next_batch(tn_data_loader* loader) {
  tn_tensors* batch = NULL;
  while (!batch) OK(tn_data_loader_next(loader, NULL, &batch));
  return entry(OWN(tensors, batch), 0);
}

// Gives each layer's loss at each step.
static inline tn_tensor* continue_optimizers(const optimizers_run* run, int steps) {
  const size_t count = (size_t)steps * OPTIMIZER_COUNT;
  double* losses = scratch(count, sizeof(double));
  for (double* loss = losses; loss < losses + count;) {
    tn_tensor* x = next_batch(run->loader);
    for (int i = 0; i < OPTIMIZER_COUNT; ++i, ++loss) {
      const layer_and_batch given = {run->layers[i], x};
      OK(tn_optimizer_step_with_closure(run->optimizers[i], loss_of_batch, (uintptr_t)&given,
                                        loss));
      // The plateau's metric never improves, so its counters decide when the rate falls.
      OK(i == NADAM ? tn_lr_scheduler_step_with_metric(run->schedules[i], 1)
                    : tn_lr_scheduler_step(run->schedules[i]));
    }
  }
  return vector_of(TN_FLOAT64, losses, count);
}
