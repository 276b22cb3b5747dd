// The operators that are composed of others on a CUDA device, and those that refuse it.
#include "module_helpers.h"
#include "transfers.h"

static tn_tensor* positive(const tn_tensor* x) {
  return TENSOR(tn_add_scalar(TENSOR(tn_abs(x, OUT)), 0.5, OUT));
}

static tn_tensor* above_zero(const tn_tensor* x) { return TENSOR(tn_gt_scalar(x, 0, OUT)); }

// ---- Results sized by data ----

static void selections_read_only_a_count(void) {
  tn_tensor* x = REAL(3, 40, 7);
  tn_tensor* const masks[] = {above_zero(x), scattered(above_zero(x)), above_zero(REAL(0, 3)),
                              TENSOR(tn_gt_scalar(x, 99, OUT)),
                              TENSOR(tn_sum(x, EMPTY, false, OUT))};
  for (size_t i = 0; i < COUNT_OF(masks); ++i) {
    READS(8, TENSOR(tn_nonzero(ON_FIXED(masks[i]), OUT)));
  }
  READS(8, TENSOR(tn_masked_select(ON(x), ON(masks[0]), OUT)));
  READS(8, TENSOR(tn_masked_scatter(ON(x), ON(masks[0]), ON(x), OUT)));
}

// Some have their corners in the other order.
static tn_tensor* random_boxes(int64_t images, int64_t count) {
  tn_tensor* corners = random_between(TN_FLOAT32, 0, 60, DIMS(images, count, 2));
  tn_tensor* extents = random_between(TN_FLOAT32, -4, 20, DIMS(images, count, 2));
  return TENSOR(tn_cat(TENSORS(corners, TENSOR(tn_add(corners, extents, OUT))), 2, OUT));
}

// The boxes alone have 9,600 bytes.
static void suppression_reads_only_counts_and_flags(void) {
  for (int64_t count = 0; count <= 600; count += 600) {
    tn_tensor* boxes = TENSOR(tn_squeeze(random_boxes(1, count), 0, OUT));
    tn_tensor* scores = as_dtype(BELOW(50, count), TN_FLOAT32);
    READS(128, TENSOR(tn_nms(ON_FIXED(boxes), ON_FIXED(scores), 0.3, OUT)));
  }
  const char* const attributes[] = {"{\"iou_threshold\":0.2,\"score_threshold\":0.1,\"count\":9}",
                                    "{\"iou_threshold\":0.5,\"centered\":true}",
                                    "{\"score_threshold\":50}"};
  for (size_t i = 0; i < COUNT_OF(attributes); ++i) {
    tn_module* graph = MODULE(tn_graph_create(OUT));
    OK(tn_graph_input(graph, "boxes"));
    OK(tn_graph_input(graph, "scores"));
    OK(tn_graph_operator(graph, "kept", "non_max_suppression", "boxes, scores", attributes[i]));
    CHECK_INFERENCE_ON_CUDA(graph, 0, random_boxes(2, 30), REAL(2, 3, 30));
  }
}

static void box_pooling_reads_only_the_boxes(void) {
  tn_tensor* x = REAL(2, 3, 9, 9);
  tn_tensor* boxes = f32(DIMS(2, 5), DOUBLES(0, 1, 1, 6, 7, 1, 0, 2.5, 8, 5));
  READS(80, TENSOR(tn_roi_align(ON(x), ON_FIXED(boxes), 2, 3, 1, 0, true, OUT)));
  READS(80, TENSOR(tn_roi_pool(ON(x), ON_FIXED(boxes), 2, 2, 1, OUT)));
}

// ---- Those that never wait ----

static void signals_and_special_functions_stay(void) {
  tn_tensor* complex_rows = REAL(3, 12, 2);
  tn_tensor* x = REAL(2, 30);
  tn_tensor* above = positive(x);
  STAYS(tn_fft(ON(complex_rows), -1, 1, OUT));
  STAYS(tn_irfft(ON(complex_rows), -1, 1, OUT));
  STAYS(tn_rfft(ON(x), 7, 1, OUT));
  STAYS(tn_stft(ON(x), 8, 4, NULL, true, true, OUT));
  STAYS(tn_lgamma(ON(above), OUT));
  STAYS(tn_digamma(ON(above), OUT));
}

static void algebra_and_indexing_stay(void) {
  tn_tensor *a = REAL(2, 3, 3), *b = REAL(2, 4, 3), *weight = REAL(5, 3, 3), *row = REAL(9);
  tn_tensor *index = BELOW(2, 5), *rows = REAL(5, 3, 3);
  tn_tensor* sorted = counting_tensor(TN_FLOAT32, DIMS(6));
  STAYS(tn_det(ON(a), OUT));
  STAYS(tn_cdist(ON(a), ON(b), 2, OUT));
  STAYS(tn_diag_embed(ON(a), 1, OUT));
  STAYS(tn_diagonal(ON(b), -1, 1, 2, OUT));
  STAYS(tn_einsum("bij,bkj->ik", TENSORS(ON(a), ON(b)), OUT));
  STAYS(tn_bilinear(ON(a), ON(a), ON(weight), NULL, OUT));
  STAYS(tn_index(ON(a), TENSORS(ON(index)), OUT));
  STAYS(tn_index_put(ON(a), TENSORS(ON(index)), ON(rows), true, OUT));
  STAYS(tn_unfold_dim(ON(row), 0, 3, 2, OUT));
  STAYS(tn_median(ON(row), OUT));
  STAYS(tn_quantile(ON(b), DOUBLES(0.2, 0.5), 1, false, TN_QUANTILE_INTERPOLATION_LINEAR, OUT));
  STAYS(tn_searchsorted(ON_FIXED(sorted), ON_FIXED(row), true, OUT));
}

static void losses_stay(void) {
  tn_tensor *x = REAL(4, 5), *y = REAL(4, 5), *z = REAL(4, 5), *classes = BELOW(5, 4);
  tn_tensor *signs = TENSOR(tn_sign(y, OUT)), *above = positive(z);
  tn_tensor* labels = i64(DIMS(1, 5), DOUBLES(3, 0, -1, 1, 2));
  tn_tensor* pairs = VECTOR(TN_FLOAT32, 1, -1, -1, 1);
  tn_tensor* first = TENSOR(tn_narrow(x, 0, 0, 1, OUT));
  STAYS(tn_poisson_nll_loss(ON(x), ON_FIXED(above), NULL, OUT));
  STAYS(tn_gaussian_nll_loss(ON(x), ON(y), ON(above), NULL, OUT));
  STAYS(tn_soft_margin_loss(ON(x), ON_FIXED(signs), NULL, OUT));
  STAYS(tn_multi_margin_loss(ON(x), ON(classes), NULL, OUT));
  STAYS(tn_multilabel_margin_loss(ON(first), ON(labels), NULL, OUT));
  STAYS(tn_hinge_embedding_loss(ON(x), ON_FIXED(signs), NULL, OUT));
  STAYS(tn_margin_ranking_loss(ON(x), ON(z), ON_FIXED(signs), NULL, OUT));
  STAYS(tn_multilabel_soft_margin_loss(ON(x), ON_FIXED(above), NULL, OUT));
  STAYS(tn_cosine_embedding_loss(ON(x), ON(z), ON_FIXED(pairs), NULL, OUT));
  STAYS(tn_triplet_margin_loss(ON(x), ON(y), ON(z), NULL, OUT));
}

static void ctc_reads_only_the_longest_and_shortest_lengths(void) {
  tn_tensor* log_probs = TENSOR(tn_log_softmax(REAL(6, 2, 4), 2, OUT));
  tn_tensor* targets = i64(DIMS(2, 3), DOUBLES(1, 1, 2, 3, 2, 0));
  tn_tensor *inputs = VECTOR(TN_INT64, 6, 4), *lengths = VECTOR(TN_INT64, 3, 2);
  READS(32, TENSOR(tn_ctc_loss(ON(log_probs), ON(targets), ON(inputs), ON(lengths), NULL, OUT)));
}

static void bags_and_parametrised_layers_match(void) {
  tn_tensor *table = REAL(7, 3), *words = BELOW(7, 9), *offsets = VECTOR(TN_INT64, 0, 4, 4);
  STAYS(tn_embedding_bag(ON(words), ON(table), ON(offsets), NULL, NULL, OUT));
  tn_module *normed = randomize(linear(3, 4)), *spectral = randomize(linear(4, 2));
  OK(tn_module_add_weight_norm(normed, "weight", 0));
  OK(tn_module_add_spectral_norm(spectral, "weight", 1, 1e-12, -1, NULL));
  CHECK_MODULE_ON_CUDA(SEQUENCE(normed, spectral), 1e-4, table);
  READS(0, FORWARD(moved(SEQUENCE(normed, spectral)), ON(table)));
}

static tn_tensor* fractional_maxima(const tn_tensor* x) {
  tn_fractional_max_pool_options* options =
      NEW(fractional_max_pool_options, tn_fractional_max_pool2d_options_create(DIMS(2), OUT));
  OK(tn_fractional_max_pool_options_set_output_size(options, DIMS(4, 3)));
  tn_generator* generator = NEW(generator, tn_generator_create(5, OUT));
  tn_tensor *values = NULL, *places = NULL;
  OK(tn_fractional_max_pool(x, options, NULL, generator, &values, &places));
  ALSO(own_tensor(places));
  return own_tensor(values);
}

static void rarer_layers_stay(void) {
  tn_tensor *x = REAL(2, 3, 7, 6), *a = REAL(4, 5), *b = REAL(4, 5);
  READS(0, fractional_maxima(ON(x)));
  STAYS(tn_rrelu(ON(x), 0.1, 0.3, true, NEW(generator, tn_generator_create(5, OUT)), OUT));
  READS(0, FORWARD(MODULE(tn_softmax2d_create(OUT)), ON(x)));
  tn_local_response_norm_options* across =
      NEW(local_response_norm_options, tn_cross_map_lrn2d_options_create(2, OUT));
  READS(0, FORWARD(MODULE(tn_local_response_norm_create(across, OUT)), ON(x)));
  tn_distance_options* const distances[] = {
      NEW(distance_options, tn_cosine_similarity_options_create(OUT)),
      NEW(distance_options, tn_pairwise_distance_options_create(OUT))};
  for (size_t i = 0; i < COUNT_OF(distances); ++i) {
    READS(0, FORWARD(MODULE(tn_distance_create(distances[i], OUT)), ON(a), ON(b)));
  }
}

static void a_lazy_layer_makes_its_weights_on_the_device(void) {
  tn_linear_options* options = NEW(linear_options, tn_lazy_linear_options_create(3, OUT));
  tn_module* layer = MODULE(tn_linear_create(options, NULL, OUT));
  OK(tn_module_to_device(layer, cuda_device()));
  tn_tensor* x = REAL(2, 5);
  const tn_tensor* y = forward(layer, to_cuda(x));
  OK(tn_module_to_device(layer, NULL));
  ASSERT_CLOSE(to_cpu(y), forward(layer, x), 1e-5);
}

static void adaptive_softmax_reads_only_a_count_for_each_cluster(void) {
  tn_adaptive_softmax_options* options =
      NEW(adaptive_softmax_options, tn_adaptive_softmax_options_create(16, 9, DIMS(3, 6), OUT));
  const tn_module* layer = MODULE(tn_adaptive_softmax_create(options, NULL, OUT));
  tn_tensor *x = REAL(20, 16), *classes = BELOW(9, 20);
  READS(0, FORWARD(moved(layer), ON(x)));
  READS(24, FORWARD(moved(layer), ON(x), ON(classes)));
}

static tn_tensor* over_packed(tn_module* layer, const tn_tensor* x, const tn_tensor* lengths) {
  const tn_tensors* packed = NEW(tensors, tn_pack_padded_sequence(x, lengths, false, OUT));
  tn_tensor *sizes = entry(packed, 1), *order = entry(packed, 2), *padded = NULL, *again = NULL;
  const tn_tensor* data = FORWARD(layer, entry(packed, 0), NULL, sizes, order);
  OK(tn_pad_packed_sequence(data, sizes, order, false, 0, 0, &padded, &again));
  ALSO(own_tensor(again));
  return own_tensor(padded);
}

static void packing_reads_only_three_lengths(void) {
  tn_rnn_options* options = NEW(rnn_options, tn_gru_options_create(3, 4, OUT));
  OK(tn_rnn_options_set_bidirectional(options, true));
  const tn_module* layer = MODULE(tn_rnn_create(options, NULL, OUT));
  tn_tensor *x = REAL(5, 4, 3), *lengths = VECTOR(TN_INT64, 2, 5, 1, 4);
  READS(24, over_packed(moved(layer), ON(x), ON(lengths)));
}

// ---- Quantized forms ----

static void small_weights_stay(void) {
  tn_embedding_options* words = NEW(embedding_options, tn_embedding_options_create(7, 64, OUT));
  tn_conv_options* conv = NEW(conv_options, tn_conv1d_options_create(16, 2, DIMS(4), OUT));
  tn_tensor* ids = BELOW(7, 2, 16);
  for (tn_weight_format format = 0; format <= TN_WEIGHT_FORMAT_INT4; ++format) {
    set_context("format %d", format);
    tn_module* model = SEQUENCE(MODULE(tn_embedding_create(words, NULL, OUT)), linear(64, 8),
                                MODULE(tn_conv_create(conv, NULL, OUT)));
    OK(tn_module_quantize(model, format));
    READS(0, FORWARD(moved(model), ON(ids)));
    CHECK_INFERENCE_ON_CUDA(model, 1e-4, ids);
  }
}

static void products_of_bytes_stay(void) {
  tn_module* graph = MODULE(tn_graph_create(OUT));
  OK(tn_graph_input(graph, "x"));
  OK(tn_graph_input(graph, "filters"));
  OK(tn_graph_input(graph, "matrix"));
  const char* const steps[][4] = {{"q", "dynamic_quantize", "x", NULL},
                                  {"sums", "integer_conv", "q, filters, q:2", NULL},
                                  {"scale", "constant", "", "{\"values\":1024.0}"},
                                  {"codes", "quantize", "sums, scale", "{\"dtype\":\"int8\"}"},
                                  {"product", "integer_matmul", "codes, matrix", NULL},
                                  {"y", "dequantize", "product, scale", NULL}};
  for (size_t i = 0; i < COUNT_OF(steps); ++i) {
    OK(tn_graph_operator(graph, steps[i][0], steps[i][1], steps[i][2], steps[i][3]));
  }
  // With whole numbers that span the bytes, no rounding is a close call.
  tn_tensor* x = as_dtype(random_between(TN_INT64, -100, 155, DIMS(1, 3, 5, 6)), TN_FLOAT32);
  assign(TENSOR(tn_narrow(TENSOR(tn_flatten(x, 0, -1, OUT)), 0, 0, 2, OUT)),
         VECTOR(TN_FLOAT32, -100, 155));
  tn_tensor* filters = random_between(TN_INT8, -128, 127, DIMS(2, 3, 3, 3));
  tn_tensor* matrix = random_between(TN_INT8, -128, 127, DIMS(4, 5));
  READS(0, FORWARD(moved(graph), ON_FIXED(x), ON(filters), ON(matrix)));
  CHECK_INFERENCE_ON_CUDA(graph, 0, x, filters, matrix);
}

// ---- Those of the CPU alone ----

static void a_model_with_a_factorisation_does_not_move(void) {
  const char* const operators[] = {"inv",  "solve", "solve_triangular", "lstsq", "cholesky", "qr",
                                   "eigh", "svd"};
  for (size_t i = 0; i < COUNT_OF(operators); ++i) {
    tn_module* graph = MODULE(tn_graph_create(OUT));
    OK(tn_graph_input(graph, "x"));
    OK(tn_graph_operator(graph, "factor", operators[i], i >= 1 && i <= 3 ? "x, x" : "x",
                         i == 2 ? "{\"upper\":true}" : NULL));
    tn_module* model = SEQUENCE(linear(2, 2), graph);
    FAILS(tn_module_to_device(model, cuda_device()), TN_ERROR_DEVICE,
          format_text("1 (Graph): step 'factor' cannot run on cuda:0: %s runs only on the CPU",
                      operators[i]));
    tn_device* place = NEW(device, tn_tensor_device(parameter(model, "0.weight"), OUT));
    assert_string_equal(TEXT(tn_device_name(place, OUT)), "cpu");
    OK(tn_module_to_device(model, NULL));
  }
  FAILS(tn_inv(to_cuda(REAL(2, 2)), OUT), TN_ERROR_UNIMPLEMENTED, "inv runs only on the CPU");
}

TEST_MAIN(TEST(selections_read_only_a_count), TEST(suppression_reads_only_counts_and_flags),
          TEST(box_pooling_reads_only_the_boxes), TEST(signals_and_special_functions_stay),
          TEST(algebra_and_indexing_stay), TEST(losses_stay),
          TEST(ctc_reads_only_the_longest_and_shortest_lengths),
          TEST(bags_and_parametrised_layers_match), TEST(rarer_layers_stay),
          TEST(a_lazy_layer_makes_its_weights_on_the_device),
          TEST(adaptive_softmax_reads_only_a_count_for_each_cluster),
          TEST(packing_reads_only_three_lengths), TEST(small_weights_stay),
          TEST(products_of_bytes_stay), TEST(a_model_with_a_factorisation_does_not_move))
