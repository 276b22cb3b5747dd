// Second derivatives, optimizers, initialisers and data loaders on a CUDA device.
#include "module_helpers.h"
#include "transfers.h"

// ---- Second derivatives ----

// The input of the expression that `slope` gets.
static tn_tensor* varied;

// The gradient of the sum of y's squares, which the comparison differentiates again.
static tn_tensor* slope(const tn_tensor* y) {
  tn_tensor* sum = TENSOR(tn_sum(TENSOR(tn_square(y, OUT)), EMPTY, false, OUT));
  return entry(NEW(tensors, tn_gradients_with_graph(&sum, NULL, 1, &varied, 1, OUT)), 0);
}

#define CURVES(x, expression) READS_CLOSE(0, 5e-4, (varied = ON(x), slope(expression)))

static void layers_on_images_have_second_derivatives(void) {
  tn_tensor *x = REAL(2, 4, 6, 5), *weight = REAL(3, 4, 3, 3), *scale = REAL(4);
  tn_tensor* grid = REAL(2, 3, 3, 2);
  tn_conv_options* conv = NEW(conv_options, tn_conv2d_options_create(4, 3, DIMS(3), OUT));
  tn_avg_pool_options* avg = NEW(avg_pool_options, tn_avg_pool2d_options_create(DIMS(2), OUT));
  tn_max_pool_options* max = NEW(max_pool_options, tn_max_pool2d_options_create(DIMS(2), OUT));
  tn_upsample_options* up = NEW(upsample_options, tn_upsampling_bilinear2d_options_create(OUT));
  OK(tn_upsample_options_set_size(up, DIMS(7, 9)));
  CURVES(x, TENSOR(tn_conv(varied, ON(weight), NULL, conv, OUT)));
  CURVES(x, TENSOR(tn_avg_pool(varied, avg, OUT)));
  CURVES(x, TENSOR(tn_max_pool(varied, max, OUT)));
  CURVES(x, TENSOR(tn_interpolate(varied, up, OUT)));
  CURVES(x, TENSOR(tn_group_norm(varied, 2, ON(scale), ON(scale), 1e-5, OUT)));
  CURVES(x, TENSOR(tn_batch_norm(varied, NULL, NULL, ON(scale), ON(scale), true, 0.1, 0.1, OUT)));
  CURVES(grid, TENSOR(tn_grid_sample(ON(x), varied, TN_GRID_MODE_BILINEAR, TN_GRID_PADDING_ZEROS,
                                     false, OUT)));
}

static void layers_on_sequences_have_second_derivatives(void) {
  tn_tensor *x = REAL(3, 2, 4), *weight = REAL(5, 4), *scale = REAL(4), *classes = BELOW(2, 3, 4);
  tn_attention_options* attention = NEW(attention_options, tn_attention_options_create(OUT));
  CURVES(x, TENSOR(tn_linear(varied, ON(weight), NULL, OUT)));
  CURVES(x, TENSOR(tn_gelu(varied, TN_GELU_APPROXIMATION_NONE, OUT)));
  CURVES(x, TENSOR(tn_softmax(varied, -1, OUT)));
  CURVES(x, TENSOR(tn_layer_norm(varied, DIMS(4), ON(scale), NULL, 1e-5, OUT)));
  CURVES(x, TENSOR(tn_cross_entropy_loss(varied, ON(classes), NULL, OUT)));
  CURVES(x, TENSOR(tn_scaled_dot_product_attention(varied, varied, ON(x), NULL, attention, NULL,
                                                   OUT)));
  for (int gated = 0; gated < 2; ++gated) {
    tn_rnn_options* options =
        NEW(rnn_options, (gated ? tn_gru_options_create : tn_lstm_options_create)(4, 3, OUT));
    const tn_module* layer = MODULE(tn_rnn_create(options, NULL, OUT));
    CURVES(x, FORWARD(moved(layer), varied));
  }
}

// ---- Optimizers ----

static tn_tensor* after_steps(const tn_optimizer_options* options, tn_tensor* weight,
                              const tn_tensor* gradient) {
  tn_optimizer* optimizer =
      NEW(optimizer, tn_optimizer_create(options, TENSORS(with_grad(weight)), OUT));
  // RAdam changes its rule at the sixth.
  for (int step = 0; step < 7; ++step) {
    OK(tn_optimizer_zero_grad(optimizer, true));
    send_back(TENSOR(tn_square(weight, OUT)), gradient);
    OK(tn_optimizer_step(optimizer));
  }
  return TENSOR(tn_tensor_detach(weight, OUT));
}

static void every_optimizer_steps_without_the_host(void) {
  tn_error* (*const create[])(double, tn_optimizer_options**) = {
      tn_sgd_options_create,     tn_adam_options_create,     tn_adamw_options_create,
      tn_rmsprop_options_create, tn_adagrad_options_create,  tn_adadelta_options_create,
      tn_adamax_options_create,  tn_nadam_options_create,    tn_radam_options_create,
      tn_muon_options_create,    tn_adafactor_options_create};
  for (size_t i = 0; i < 2 * COUNT_OF(create); ++i) {
    const tn_dtype dtype = i % 2 ? TN_FLOAT64 : TN_FLOAT32;
    tn_optimizer_options* options = NEW(optimizer_options, create[i / 2](0.01, OUT));
    OK(tn_optimizer_options_set_weight_decay(options, 0.1));
    const tn_tensor* weight = random_between(dtype, 1, 2, DIMS(5, 7));
    const tn_tensor* gradient = random_between(dtype, 1, 2, DIMS(5, 7));
    set_context("%s", TEXT(tn_optimizer_options_to_string(options, OUT)));
    // Muon rounds to bfloat16, which magnifies a difference in the last bit.
    const double tolerance = create[i / 2] == tn_muon_options_create ? 5e-3 : 1e-5;
    READS_CLOSE(0, tolerance, after_steps(options, ON_FIXED(weight), ON_FIXED(gradient)));
  }
}

static tn_error* sum_of_cosh(uintptr_t user, double* loss) {
  tn_tensor* point = (tn_tensor*)user;
  tn_tensor* sum = TENSOR(tn_sum(TENSOR(tn_cosh(point, OUT)), EMPTY, false, OUT));
  OK(tn_tensor_set_grad(point, NULL));
  send_back(sum, NULL);
  return tn_tensor_item(sum, loss);
}

static tn_tensor* after_lbfgs(tn_tensor* point, tn_line_search search) {
  tn_optimizer_options* options = NEW(optimizer_options, tn_lbfgs_options_create(1, OUT));
  OK(tn_optimizer_options_set_max_iter(options, 4));
  OK(tn_optimizer_options_set_line_search_fn(options, search));
  tn_optimizer* optimizer =
      NEW(optimizer, tn_optimizer_create(options, TENSORS(with_grad(point)), OUT));
  double loss = 0;
  OK(tn_optimizer_step_with_closure(optimizer, sum_of_cosh, (uintptr_t)point, &loss));
  return TENSOR(tn_tensor_detach(point, OUT));
}

// One vector has 16,000 bytes.
static void lbfgs_reads_only_inner_products(void) {
  const tn_tensor* start = random_tensor(TN_FLOAT64, DIMS(2000));
  READS_CLOSE(800, 1e-9, after_lbfgs(ON_FIXED(start), TN_LINE_SEARCH_NONE));
  READS_CLOSE(800, 1e-9, after_lbfgs(ON_FIXED(start), TN_LINE_SEARCH_STRONG_WOLFE));
}

// ---- Initialisers ----

static tn_generator* seeded(void) { return NEW(generator, tn_generator_create(3, OUT)); }

#define FILLS(x, call) READS(0, (varied = ON_FIXED(x), OK(call), varied))

static void initialisers_fill_as_on_the_cpu(void) {
  tn_tensor *matrix = REAL(6, 4), *filters = REAL(4, 2, 3, 3);
  FILLS(matrix, tn_init_eye(varied));
  FILLS(matrix, tn_init_sparse(varied, 0.5, 1, seeded()));
  FILLS(filters, tn_init_dirac(varied, 2));
  FILLS(filters, tn_init_orthogonal(varied, 2, seeded()));
}

// ---- Data ----

// Workers call it, so it cannot use the test's scope.
static tn_error* append_row(uintptr_t user, int64_t index, tn_generator* generator,
                            tn_tensors* sample) {
  (void)generator;
  tn_tensor* row = NULL;
  TRY(tn_select((const tn_tensor*)user, 0, index, &row));
  tn_error* error = tn_tensors_append(sample, NULL, row);
  tn_tensor_destroy(row);
  return error;
}

// Gives its last batch, and compares the others too.
static tn_tensor* one_epoch(tn_tensor* rows, bool by_callback, int64_t workers) {
  tn_dataset* dataset =
      NEW(dataset, by_callback ? tn_dataset_create(10, append_row, (uintptr_t)rows, NULL, OUT)
                               : tn_dataset_from_tensors(&rows, 1, OUT));
  tn_data_loader_options* options = NEW(data_loader_options, tn_data_loader_options_create(4, OUT));
  OK(tn_data_loader_options_set_shuffle(options, true));
  OK(tn_data_loader_options_set_num_workers(options, workers));
  tn_data_loader* loader = NEW(data_loader, tn_data_loader_create(dataset, options, OUT));
  for (int i = 0; i < 2; ++i) ALSO(entry(NEW(tensors, tn_data_loader_next(loader, NULL, OUT)), 0));
  tn_tensor* last = entry(NEW(tensors, tn_data_loader_next(loader, NULL, OUT)), 0);
  drop(loader);
  return last;
}

static void a_loader_batches_on_the_device(void) {
  const tn_tensor* rows = REAL(10, 3, 2);
  for (int i = 0; i < 4; ++i) READS_CLOSE(0, 0, one_epoch(ON_FIXED(rows), i & 1, i & 2));
}

TEST_MAIN(TEST(layers_on_images_have_second_derivatives),
          TEST(layers_on_sequences_have_second_derivatives),
          TEST(every_optimizer_steps_without_the_host), TEST(lbfgs_reads_only_inner_products),
          TEST(initialisers_fill_as_on_the_cpu), TEST(a_loader_batches_on_the_device))
