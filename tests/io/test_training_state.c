#include <math.h>
#include <string.h>
#include <tenon.h>

#include "support/test.h"

typedef struct {
  tn_module* model;
  tn_optimizer* optimizer;
  tn_lr_scheduler* scheduler;
  tn_generator* generator;
  tn_data_loader* loader;
  tn_training_state* state;
  // The batch of the step under way.
  tn_tensor* x;
} run;

typedef tn_error* (*options_fn)(double lr, tn_optimizer_options** out);

static tn_training_state* new_state(void) {
  return NEW(training_state, tn_training_state_create(OUT));
}

static tn_module* linear(int64_t in, int64_t out, tn_generator* generator) {
  return MODULE(tn_linear_create(NEW(linear_options, tn_linear_options_create(in, out, OUT)),
                                 generator, OUT));
}

// It trains the two Linears. The seed decides an option of each type that a file can hold.
static tn_optimizer* optimizer_of(const tn_module* model, options_fn create, uint64_t seed) {
  tn_optimizer_options* o = NEW(optimizer_options, create(0.01 * (double)seed, OUT));
  tn_tensor* const parameters[] = {state_of(model, "0.weight"), state_of(model, "4.weight"),
                                   state_of(model, "4.bias")};
  if (create == tn_adamw_options_create) OK(tn_optimizer_options_set_amsgrad(o, seed == 1));
  if (create == tn_sgd_options_create || create == tn_rmsprop_options_create)
    OK(tn_optimizer_options_set_momentum(o, 0.9 / (double)seed));
  if (create == tn_adamax_options_create)
    OK(tn_optimizer_options_set_betas(o, 0.8 / (double)seed, 0.9));
  if (create == tn_adafactor_options_create && seed == 2) OK(tn_optimizer_options_set_eps1(o, 0.5));
  if (create == tn_muon_options_create)
    OK(tn_optimizer_options_set_adjust_lr_fn(o, (tn_lr_adjustment)(seed % 2)));
  if (create == tn_lbfgs_options_create) {
    OK(tn_optimizer_options_set_max_iter(o, 2 + (int64_t)seed));
    OK(tn_optimizer_options_set_history_size(o, 3));
    if (seed == 1) OK(tn_optimizer_options_set_max_eval(o, 4));
    return NEW(optimizer, tn_optimizer_create(o, parameters, 3, OUT));
  }
  tn_optimizer* optimizer = NEW(optimizer, tn_optimizer_create(o, parameters, 1, OUT));
  OK(tn_optimizer_add_group(optimizer, o, parameters + 1,
                            create == tn_muon_options_create ? 1 : 2));
  return optimizer;
}

typedef enum { SEQUENCE, POLYNOMIAL, RESTARTS, ONE_CYCLE, CYCLIC, PLATEAU } schedule_kind;

static tn_lr_scheduler* scheduler_of(tn_optimizer* o, schedule_kind kind) {
  if (kind == POLYNOMIAL) return NEW(lr_scheduler, tn_polynomial_lr_create(o, 12, 2, OUT));
  if (kind == RESTARTS)
    return NEW(lr_scheduler, tn_cosine_annealing_warm_restarts_create(o, 2, 2, 0, OUT));
  if (kind == ONE_CYCLE) {
    tn_one_cycle_lr_options* options =
        NEW(one_cycle_lr_options, tn_one_cycle_lr_options_create(0.05, 12, OUT));
    return NEW(lr_scheduler, tn_one_cycle_lr_create(o, options, OUT));
  }
  if (kind == CYCLIC) {
    tn_cyclic_lr_options* options =
        NEW(cyclic_lr_options, tn_cyclic_lr_options_create(0.01, 0.05, OUT));
    OK(tn_cyclic_lr_options_set_step_size_up(options, 2));
    return NEW(lr_scheduler, tn_cyclic_lr_create(o, options, OUT));
  }
  if (kind == PLATEAU) {
    tn_reduce_lr_on_plateau_options* options =
        NEW(reduce_lr_on_plateau_options, tn_reduce_lr_on_plateau_options_create(OUT));
    OK(tn_reduce_lr_on_plateau_options_set_patience(options, 1));
    OK(tn_reduce_lr_on_plateau_options_set_cooldown(options, 2));
    return NEW(lr_scheduler, tn_reduce_lr_on_plateau_create(o, options, OUT));
  }
  tn_lr_scheduler* phases[] = {NEW(lr_scheduler, tn_linear_lr_create(o, 0.1, 1, 5, OUT)),
                               NEW(lr_scheduler, tn_cosine_annealing_lr_create(o, 9, 0, OUT))};
  return NEW(lr_scheduler, tn_sequential_lr_create(phases, 2, DIMS(5), OUT));
}

static tn_data_loader* loader_of(uint64_t seed) {
  tn_tensor* rows = TENSOR(tn_sin(counting_tensor(TN_FLOAT32, DIMS(16, 4)), OUT));
  tn_data_loader_options* options = NEW(data_loader_options, tn_data_loader_options_create(6, OUT));
  OK(tn_data_loader_options_set_shuffle(options, true));
  OK(tn_data_loader_options_set_seed(options, seed));
  return NEW(data_loader, tn_data_loader_create(
                              NEW(dataset, tn_dataset_from_tensors(&rows, 1, OUT)), options, OUT));
}

// Adds a loader, and a state with every part.
static run with_state(run r, uint64_t seed) {
  r.loader = loader_of(seed);
  r.state = new_state();
  OK(tn_training_state_add_module(r.state, "model", r.model));
  OK(tn_training_state_add_optimizer(r.state, "optimizer", r.optimizer));
  OK(tn_training_state_add_lr_scheduler(r.state, "schedule", r.scheduler));
  OK(tn_training_state_add_data_loader(r.state, "loader", r.loader));
  OK(tn_training_state_add_generator(r.state, "data", r.generator));
  return r;
}

// The seed decides the weights, the data's order and noise, the dropout's stream and the rate.
static run start_with(uint64_t seed, int64_t width, options_fn create_options,
                      schedule_kind schedule) {
  run r = {0};
  r.generator = NEW(generator, tn_generator_create(seed, OUT));
  tn_module* layers[] = {
      linear(4, width, r.generator),
      MODULE(tn_batch_norm_create(
          NEW(batch_norm_options, tn_batch_norm1d_options_create(width, OUT)), OUT)),
      MODULE(tn_relu_create(OUT)),
      MODULE(tn_dropout_create(NEW(dropout_options, tn_dropout_options_create(OUT)), r.generator,
                               OUT)),
      linear(width, 4, r.generator)};
  r.model = MODULE(tn_sequential_create(layers, COUNT_OF(layers), OUT));
  r.optimizer = optimizer_of(r.model, create_options, seed);
  r.scheduler = scheduler_of(r.optimizer, schedule);
  return with_state(r, seed);
}

static run start(uint64_t seed, int64_t width, options_fn create_options) {
  return start_with(seed, width, create_options, SEQUENCE);
}

static tn_error* find_gradients(uintptr_t user, double* loss) {
  const run* r = (const run*)user;
  OK(tn_module_zero_grad(r->model, true));
  tn_tensor* error = TENSOR(tn_mse_loss(FORWARD(r->model, r->x), r->x, NULL, OUT));
  *loss = item_of(error);
  return tn_tensor_backward(error, NULL, false);
}

static void train(const run* r, int steps) {
  for (int i = 0; i < steps; ++i) {
    const tn_tensors* batch = NULL;
    while (!batch) batch = NEW(tensors, tn_data_loader_next(r->loader, NULL, OUT));
    const tn_tensor* clean = tn_tensors_data(batch, 0);
    run step = *r;
    step.x = TENSOR(tn_add(clean, TENSOR(tn_randn_like(clean, r->generator, OUT)), OUT));
    const double loss = GET(double, tn_optimizer_step_with_closure(r->optimizer, find_gradients,
                                                                   (uintptr_t)&step, OUT));
    assert_true(isfinite(loss));
    // The metric only worsens, so a plateau schedule acts on all that it remembers.
    const int64_t epoch = GET(int64_t, tn_lr_scheduler_last_epoch(r->scheduler, OUT));
    OK(tn_lr_scheduler_step_with_metric(r->scheduler, (double)epoch));
  }
}

typedef struct {
  const void* data;
  size_t size;
} bytes;

static bytes saved(const run* r) {
  tn_buffer* buffer = NEW(buffer, tn_training_state_save_to_buffer(r->state, OUT));
  return (bytes){tn_buffer_data(buffer), (size_t)GET(int64_t, tn_buffer_get_limit(buffer, OUT))};
}

static bool same(bytes a, bytes b) {
  return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static void check_resuming(options_fn algorithm, schedule_kind schedule, int stop,
                           const char* name) {
  enum { STEPS = 9 };
  set_context("%s, after %d steps", name, stop);
  const size_t mark = scope_mark();
  const char* path = temp_path(name);
  const run whole = start_with(1, 3, algorithm, schedule);
  train(&whole, stop);
  OK(tn_training_state_save(whole.state, path));
  train(&whole, STEPS - stop);

  const run resumed = start_with(2, 3, algorithm, schedule);
  train(&resumed, 1);
  OK(tn_training_state_load(resumed.state, path, NULL));
  assert_false(same(saved(&resumed), saved(&whole)));
  train(&resumed, STEPS - stop);
  ASSERT_SAME(state_of(resumed.model, "0.weight"), state_of(whole.model, "0.weight"));
  ASSERT_SAME(state_of(resumed.model, "1.running_var"), state_of(whole.model, "1.running_var"));
  assert_true(same(saved(&resumed), saved(&whole)));
  drop_since(mark);
}

// The files that these two leave are the seeds of the fuzz target.
static void every_optimizer_resumes_bit_for_bit(void) {
  const options_fn algorithms[] = {
      tn_sgd_options_create,       tn_adam_options_create,    tn_adamw_options_create,
      tn_rmsprop_options_create,   tn_adagrad_options_create, tn_adadelta_options_create,
      tn_adamax_options_create,    tn_nadam_options_create,   tn_radam_options_create,
      tn_adafactor_options_create, tn_muon_options_create,    tn_lbfgs_options_create};
  for (size_t i = 0; i < COUNT_OF(algorithms); ++i) {
    for (int stop = 0; stop <= 4; stop += 4)
      check_resuming(algorithms[i], SEQUENCE, stop, format_text("algorithm %zu", i));
  }
}

static void every_schedule_resumes_bit_for_bit(void) {
  for (schedule_kind kind = SEQUENCE; kind <= PLATEAU; ++kind) {
    const char* name = format_text("schedule %d", kind);
    check_resuming(tn_nadam_options_create, kind, 6, name);
    check_resuming(tn_sgd_options_create, kind, 3, name);
  }
}

static void values_come_back_exactly(void) {
  const run r = start(1, 2, tn_sgd_options_create);
  OK(tn_training_state_set_int64(r.state, "epoch", 1));
  OK(tn_training_state_set_int64(r.state, "epoch", INT64_MAX));
  OK(tn_training_state_set_double(r.state, "loss", 0.1 + 0.2));
  OK(tn_training_state_set_double(r.state, "best", -INFINITY));
  OK(tn_training_state_set_string(r.state, "note", "\"caf\xc3\xa9\"\n"));
  const bytes file = saved(&r);
  tn_training_state* state = new_state();
  OK(tn_training_state_set_int64(state, "patience", 3));
  OK(tn_training_state_load_from_memory(state, file.data, file.size, NULL));
  assert_true(GET(int64_t, tn_training_state_get_int64(state, "epoch", OUT)) == INT64_MAX);
  assert_int_equal(GET(int64_t, tn_training_state_get_int64(state, "patience", OUT)), 3);
  assert_true(GET(double, tn_training_state_get_double(state, "loss", OUT)) == 0.1 + 0.2);
  assert_true(GET(double, tn_training_state_get_double(state, "best", OUT)) == -INFINITY);
  assert_string_equal(TEXT(tn_training_state_get_string(state, "note", OUT)), "\"caf\xc3\xa9\"\n");
  FAILS(tn_training_state_get_double(state, "epoch", OUT), TN_ERROR_NOT_FOUND, "no double");
}

static void a_module_loads_from_a_training_state(void) {
  const run r = start(1, 8, tn_adamw_options_create);
  train(&r, 1);
  const bytes file = saved(&r);
  tn_module* model = start(2, 8, tn_sgd_options_create).model;
  OK(tn_module_load_from_memory(model, file.data, file.size, NULL));
  ASSERT_SAME(state_of(model, "4.weight"), state_of(r.model, "4.weight"));
}

static void parts_may_share_modules(void) {
  const run r = start(1, 8, tn_sgd_options_create);
  OK(tn_training_state_add_module(r.state, "head",
                                  MODULE(tn_module_get_module(r.model, "4", OUT))));
  const bytes before = saved(&r);
  train(&r, 1);
  OK(tn_training_state_load_from_memory(r.state, before.data, before.size, NULL));
  assert_true(same(saved(&r), before));
}

static void a_failed_load_changes_nothing(void) {
  const char* path = temp_path("run.safetensors");
  const run r = start(2, 8, tn_adamw_options_create);
  train(&r, 2);
  const bytes before = saved(&r);

  OK(tn_training_state_save(start(1, 9, tn_adamw_options_create).state, path));
  FAILS(tn_training_state_load(r.state, path, NULL), TN_ERROR_SHAPE,
        "model.4.weight (expected (4, 8), got (4, 9))");
  OK(tn_training_state_save(start(1, 8, tn_sgd_options_create).state, path));
  FAILS(tn_training_state_load(r.state, path, NULL), TN_ERROR_INVALID_ARGUMENT,
        "is \"SGD\", not \"AdamW\"");
  OK(tn_training_state_save(new_state(), path));
  FAILS(tn_training_state_load(r.state, path, NULL), TN_ERROR_NOT_FOUND, "no part \"model\"");
  OK(tn_module_save(r.model, path));
  FAILS(tn_training_state_load(r.state, path, NULL), TN_ERROR_FORMAT, "not a training state");
  FAILS(tn_training_state_load_from_memory(r.state, before.data, before.size - 1, NULL),
        TN_ERROR_FORMAT, "truncated");

  const run other = start(1, 8, tn_adamw_options_create);
  OK(tn_training_state_set_int64(other.state, "epoch", 5));
  OK(tn_training_state_save(other.state, path));
  tn_mapping* mapping =
      NEW(mapping, tn_tensor_map(state_of(r.model, "4.bias"), TN_ACCESS_READ, OUT));
  FAILS(tn_training_state_load(r.state, path, NULL), TN_ERROR_BUSY, "memory");
  drop(mapping);

  tn_tensor_file* file = NEW(tensor_file, tn_tensor_file_load(path, NULL, OUT));
  OK(tn_tensor_file_set(file, "optimizer/groups/2/lr", VECTOR(TN_FLOAT64, 1)));
  OK(tn_tensor_file_save(file, path, TN_FILE_FORMAT_SAFETENSORS));
  FAILS(tn_training_state_load(r.state, path, NULL), TN_ERROR_NOT_FOUND,
        "unexpected optimizer/groups/2/lr");
  OK(tn_tensor_file_set_metadata(file, "tenon.training_state.version", "2"));
  OK(tn_tensor_file_save(file, path, TN_FILE_FORMAT_SAFETENSORS));
  FAILS(tn_training_state_load(r.state, path, NULL), TN_ERROR_UNIMPLEMENTED,
        "format version \"2\"");
  assert_true(same(saved(&r), before));
}

// Loads the file with one tensor replaced.
static tn_error* load_with(tn_training_state* state, bytes whole, const char* key,
                           const tn_tensor* value) {
  tn_tensor_file* file =
      NEW(tensor_file, tn_tensor_file_load_from_memory(whole.data, whole.size, NULL, OUT));
  (void)TENSOR(tn_tensor_file_get(file, key, OUT));
  OK(tn_tensor_file_set(file, key, value));
  OK(tn_tensor_file_save(file, temp_path("damaged"), TN_FILE_FORMAT_SAFETENSORS));
  return tn_training_state_load(state, temp_path("damaged"), NULL);
}

static void damaged_values_are_refused(void) {
  const run other = start_with(1, 3, tn_lbfgs_options_create, PLATEAU);
  train(&other, 4);
  const bytes file = saved(&other);
  const run r = start_with(2, 3, tn_lbfgs_options_create, PLATEAU);
  train(&r, 1);
  const bytes before = saved(&r);
  const struct {
    const char* key;
    double value;
    tn_code code;
    const char* text;
  } cases[] = {
      {"optimizer/groups/0/lr", -1, TN_ERROR_INVALID_ARGUMENT, "lr must be"},
      {"optimizer/groups/0/history_size", 0, TN_ERROR_INVALID_ARGUMENT, "history_size"},
      {"optimizer/groups/0/line_search_fn", 0x1p32, TN_ERROR_INVALID_ARGUMENT, "line_search_fn"},
      {"optimizer/lbfgs/n_iter", -1, TN_ERROR_FORMAT, "n_iter is negative"},
      {"optimizer/lbfgs/n_iter", 0, TN_ERROR_NOT_FOUND, "unexpected optimizer/lbfgs/d"},
      {"optimizer/lbfgs/d", 1, TN_ERROR_SHAPE, "misshapen optimizer/lbfgs/d"},
      {"optimizer/lbfgs/old_dirs", 1, TN_ERROR_SHAPE, "misshapen optimizer/lbfgs/old_dirs"},
      {"optimizer/lbfgs/products", 1, TN_ERROR_SHAPE, "misshapen optimizer/lbfgs/products"},
      {"schedule/cooldown_counter", -1, TN_ERROR_FORMAT, "cooldown_counter is negative"},
      {"loader/epoch", -1, TN_ERROR_FORMAT, "epoch is negative"},
      {"loader/samples", 17, TN_ERROR_FORMAT, "samples is 17, of only 16"},
  };
  for (size_t i = 0; i < COUNT_OF(cases); ++i) {
    FAILS(load_with(r.state, file, cases[i].key, VECTOR(TN_INT64, cases[i].value)), cases[i].code,
          cases[i].text);
  }
  const bytes plain = saved((run[]){start(1, 3, tn_lbfgs_options_create)});
  FAILS(tn_training_state_load_from_memory(r.state, plain.data, plain.size, NULL),
        TN_ERROR_NOT_FOUND, "missing schedule/best");
  assert_true(same(saved(&r), before));
}

// Its layers have yet to learn their sizes.
static run start_lazily(uint64_t seed) {
  run r = {.generator = NEW(generator, tn_generator_create(seed, OUT))};
  r.model = MODULE(tn_module_from_json(
      "{\"type\": \"Sequential\", \"children\": [{\"type\": \"LazyBatchNorm1d\"},"
      "{\"type\": \"LazyLinear\", \"options\": {\"out_features\": 4}}]}",
      r.generator, OUT));
  r.optimizer =
      NEW(optimizer, tn_optimizer_create_for_module(
                         NEW(optimizer_options, tn_adam_options_create(0.1, OUT)), r.model, OUT));
  r.scheduler = scheduler_of(r.optimizer, POLYNOMIAL);
  return with_state(r, seed);
}

static void lazy_layers_take_the_saved_sizes_if_the_whole_file_fits(void) {
  const run whole = start_lazily(1), resumed = start_lazily(2);
  const bytes unused = saved(&whole);
  train(&whole, 2);
  const bytes file = saved(&whole);
  train(&whole, 2);

  OK(tn_training_state_load_from_memory(resumed.state, unused.data, unused.size, NULL));
  const char* const keys[] = {"model.0.bias", "model.1.bias", "optimizer/groups/0/2/exp_avg",
                              "loader/seed"};
  for (size_t i = 0; i < COUNT_OF(keys); ++i) {
    FAILS(load_with(resumed.state, file, keys[i], VECTOR(TN_FLOAT32, 1, 2, 3)), TN_ERROR_SHAPE,
          keys[i]);
    ASSERT_CONTAINS(TEXT(tn_module_to_string(resumed.model, OUT)), "LazyBatchNorm1d");
    assert_true(same(saved(&resumed), unused));
  }
  OK(tn_training_state_load_from_memory(resumed.state, file.data, file.size, NULL));
  ASSERT_SHAPE(state_of(resumed.model, "1.weight"), 4, 4);
  train(&resumed, 2);
  assert_true(same(saved(&resumed), saved(&whole)));
}

static void bad_parts_are_refused(void) {
  const run r = start(1, 2, tn_sgd_options_create);
  FAILS(tn_training_state_add_generator(r.state, "a.b", NULL), TN_ERROR_INVALID_ARGUMENT, "'.'");
  FAILS(tn_training_state_add_generator(r.state, "model", NULL), TN_ERROR_INVALID_ARGUMENT,
        "already is a part");
  FAILS(tn_training_state_add_optimizer(r.state, "again", r.optimizer), TN_ERROR_INVALID_ARGUMENT,
        "the part \"optimizer\"");
  FAILS(tn_training_state_set_int64(r.state, NULL, 1), TN_ERROR_INVALID_ARGUMENT, "key is NULL");
  FAILS(tn_training_state_add_generator(r.state, "\xff", NULL), TN_ERROR_INVALID_ARGUMENT, "UTF-8");
  FAILS(tn_training_state_set_double(r.state, "\xff", 1), TN_ERROR_INVALID_ARGUMENT, "UTF-8");
  FAILS(tn_training_state_set_string(r.state, "note", "caf\xe9"), TN_ERROR_INVALID_ARGUMENT,
        "UTF-8");
  OK(tn_training_state_save(r.state, temp_path("run.safetensors")));
  REFUSES_BAD_HANDLES(tn_training_state_add_module(r.state, "x", BAD_HANDLE));
  REFUSES_BAD_HANDLES(tn_training_state_add_lr_scheduler(r.state, "x", BAD_HANDLE));
  REFUSES_BAD_HANDLES(tn_training_state_save(BAD_HANDLE, temp_path("x")));
  REFUSES_BAD_HANDLES(tn_training_state_load(BAD_HANDLE, temp_path("x"), NULL));
  assert_ptr_equal(OWN(training_state, tn_training_state_retain(r.state)), r.state);
}

TEST_MAIN(TEST(every_optimizer_resumes_bit_for_bit), TEST(every_schedule_resumes_bit_for_bit),
          TEST(values_come_back_exactly), TEST(a_module_loads_from_a_training_state),
          TEST(parts_may_share_modules), TEST(a_failed_load_changes_nothing),
          TEST(damaged_values_are_refused),
          TEST(lazy_layers_take_the_saved_sizes_if_the_whole_file_fits),
          TEST(bad_parts_are_refused))
