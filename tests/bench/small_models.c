// The training steps of small models, in which the cost of each call counts. `size` is the width.
#include <stdio.h>
#include <tenon.h>

#include "inputs.h"
#include "job.h"
#include "models/gan.h"
#include "models/layers2d.h"
#include "models/oscillator.h"
#include "support/example.h"

enum { kCharacters = 65, kContext = 64, kBlocks = 4, kHeads = 4 };

static struct {
  tn_scope* step;
  tn_module* watched;  // whose first parameter's gradient is compared
  Oscillator oscillator;
  tn_module* untrained;
  Gan gan;
  tn_optimizer* optimizer;
  tn_tensor* data[3];
} small;

static void begin(tn_scope* scope, tn_module* model, tn_module* watched) {
  KEEP(scope, small.step, tn_scope_create(&small.step));
  small.watched = watched;
  if (!setting("exported")) return;
  char path[4096];
  snprintf(path, sizeof path, "%s/weights.safetensors", setting("exported"));
  CHECK(tn_module_load(model, path, NULL));
}

static tn_tensor* watched_gradient(void) { return first_gradient(small.watched); }

// A loss without its graph, which outlives the step.
static tn_tensor* end_step(tn_tensor* loss) {
  tn_tensor* value;
  CHECK(tn_tensor_detach(loss, &value));
  CHECK(tn_scope_clear(small.step));
  return value;
}

static void forget_training(void) {
  tn_tensors* state;
  KEEP(small.step, state, tn_module_state_dict(small.untrained, &state));
  CHECK(tn_module_load_state_dict(small.oscillator.model, state));
  small.oscillator.optimizer = oscillator_optimizer(small.step, small.oscillator.model);
}

// Each step starts afresh, since LBFGS does less as it converges.
static tn_tensor* solve(void) {
  double loss;
  tn_tensor* value;
  forget_training();
  CHECK(tn_optimizer_step_with_closure(small.oscillator.optimizer, oscillator_evaluate,
                                       (uintptr_t)&small.oscillator, &loss));
  KEEP(small.step, value, tn_full(NULL, 0, loss, TN_FLOAT32, NULL, &value));
  return end_step(value);
}

// Line searches magnify rounding, so only the first gradient can be compared.
static tn_tensor* untrained_gradient(void) {
  double loss;
  forget_training();
  CHECK(oscillator_evaluate((uintptr_t)&small.oscillator, &loss));
  return watched_gradient();
}

Job pinn_job(tn_scope* scope) {
  small.oscillator = oscillator_create(scope, number_setting("batch"), number_setting("size"));
  begin(scope, small.oscillator.model, small.oscillator.model);
  KEEP(scope, small.untrained, tn_module_clone(small.oscillator.model, &small.untrained));
  return (Job){.step = solve, .gradient = untrained_gradient, .calls_per_step = 1};
}

static tn_tensor* train_both(void) {
  tn_tensor* loss =
      gan_train_critic(small.step, small.gan, small.data[0], small.data[1], small.data[2]);
  gan_train_generator(small.step, small.gan, small.data[1]);
  return end_step(loss);
}

Job gan_job(tn_scope* scope) {
  const int64_t batch = number_setting("batch");
  tn_module* both;
  small.gan = gan_create(scope, number_setting("size"));
  KEEP(scope, both,
       tn_module_list_create((tn_module*[]){small.gan.generator, small.gan.critic}, 2, &both));
  begin(scope, both, small.gan.critic);
  small.data[0] = reals(scope, kTarget, (Sizes){{batch, 2}, 2});
  small.data[1] = reals(scope, kInput, (Sizes){{batch, 2}, 2});
  tn_tensor* mix = reals(scope, kWeight, (Sizes){{batch, 1}, 2});
  KEEP(scope, small.data[2], tn_abs(mix, &small.data[2]));
  return (Job){.step = train_both, .gradient = watched_gradient, .calls_per_step = 1};
}

static tn_module* table(tn_scope* scope, int64_t rows, int64_t width) {
  tn_embedding_options* options;
  tn_module* module;
  KEEP(scope, options, tn_embedding_options_create(rows, width, &options));
  KEEP(scope, module, tn_embedding_create(options, NULL, &module));
  return module;
}

static tn_module* gpt(tn_scope* scope, int64_t width) {
  tn_transformer_options* options;
  tn_module *blocks, *graph;
  KEEP(scope, options, tn_transformer_encoder_options_create(width, kHeads, kBlocks, &options));
  CHECK(tn_transformer_options_set_dim_feedforward(options, 4 * width));
  CHECK(tn_transformer_options_set_activation(options, TN_TRANSFORMER_ACTIVATION_GELU));
  CHECK(tn_transformer_options_set_dropout(options, 0));
  CHECK(tn_transformer_options_set_batch_first(options, true));
  CHECK(tn_transformer_options_set_norm_first(options, true));
  CHECK(tn_transformer_options_set_norm(options, true));
  CHECK(tn_transformer_options_set_is_causal(options, true));
  KEEP(scope, blocks, tn_transformer_create(options, NULL, &blocks));
  KEEP(scope, graph, tn_graph_create(&graph));
  CHECK(tn_graph_input(graph, "ids"));
  CHECK(tn_graph_input(graph, "places"));
  CHECK(tn_graph_module(graph, "characters", table(scope, kCharacters, width), "ids"));
  CHECK(tn_graph_module(graph, "positions", table(scope, kContext, width), "places"));
  CHECK(tn_graph_add(graph, "sum", "characters, positions"));
  CHECK(tn_graph_module(graph, "blocks", blocks, NULL));
  CHECK(tn_graph_module(graph, "head", linear_layer(scope, width, kCharacters), NULL));
  return graph;
}

static tn_tensor* predict_and_learn(void) {
  tn_tensors* outputs;
  tn_tensor *logits, *rows, *loss;
  CHECK(tn_optimizer_zero_grad(small.optimizer, true));
  KEEP(small.step, outputs, tn_module_forward_many(small.watched, small.data, 2, &outputs));
  KEEP(small.step, logits, tn_tensors_get(outputs, 0, &logits));
  KEEP(small.step, rows, tn_flatten(logits, 0, 1, &rows));
  KEEP(small.step, loss, tn_cross_entropy_loss(rows, small.data[2], NULL, &loss));
  CHECK(tn_tensor_backward(loss, NULL, false));
  CHECK(tn_optimizer_step(small.optimizer));
  return end_step(loss);
}

Job gpt_job(tn_scope* scope) {
  const int64_t batch = number_setting("batch");
  tn_module* model = gpt(scope, number_setting("size"));
  tn_optimizer_options* adamw;
  begin(scope, model, model);
  small.data[0] = integers(scope, kInput, (Sizes){{batch, kContext}, 2}, kCharacters);
  KEEP(scope, small.data[1], tn_arange_int64(0, kContext, 1, TN_INT64, NULL, &small.data[1]));
  small.data[2] = integers(scope, kTarget, (Sizes){{batch * kContext}, 1}, kCharacters);
  KEEP(scope, adamw, tn_adamw_options_create(1e-4, &adamw));
  KEEP(scope, small.optimizer, tn_optimizer_create_for_module(adamw, model, &small.optimizer));
  return (Job){.step = predict_and_learn, .gradient = watched_gradient, .calls_per_step = 1};
}
