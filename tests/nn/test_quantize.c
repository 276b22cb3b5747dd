// Weights in 16, 8 and 4 bits: their kernels, their errors, and their way through files.
#include <math.h>
#include <tenon.h>

#include "graph_helpers.h"
#include "support/cuda.h"

#define FOR_EACH_FORMAT for (tn_weight_format format = 0; format <= TN_WEIGHT_FORMAT_INT4; ++format)

static tn_module* quantized(const tn_module* module, tn_weight_format format) {
  tn_module* copy = MODULE(tn_module_clone(module, OUT));
  OK(tn_module_quantize(copy, format));
  return copy;
}

static tn_module* layer(const char* type, const char* options) {
  const char* json = format_text("{\"type\": \"%s\", \"options\": {%s}}", type, options);
  return MODULE(tn_module_from_json(json, NULL, OUT));
}

// The matrix that a layer's small weight stands for, as docs/reference/model-format.md defines it.
static tn_tensor* real_weight(const tn_module* module, tn_weight_format format) {
  if (format < TN_WEIGHT_FORMAT_INT8) return as_dtype(state_of(module, "weight"), TN_FLOAT64);
  const tn_tensor *stored = state_of(module, "weight_codes"),
                  *scales = state_of(module, "weight_scales");
  const size_t per_byte = dtype_of(stored) == TN_UINT8 ? 2 : 1;
  const size_t count = count_of(stored) * per_byte, block = count / count_of(scales);
  const double *codes = values_of(stored), *factors = values_of(scales);
  double* values = scratch(count, sizeof(double));
  for (size_t i = 0; i < count; ++i) {
    const double code = per_byte == 1 ? codes[i] : (((int)codes[i / 2] >> (i % 2 * 4)) & 15) - 8;
    values[i] = code * factors[i / block];
  }
  return f64(DIMS(sizes_of(stored)[0], (int64_t)count / sizes_of(stored)[0]), values, count);
}

static double error_of(const tn_tensor* actual, const tn_tensor* expected) {
  return item_of(TENSOR(tn_norm(TENSOR(tn_sub(actual, expected, OUT)), 2, EMPTY, false, OUT))) /
         item_of(TENSOR(tn_norm(expected, 2, EMPTY, false, OUT)));
}

static void a_small_linear_multiplies_by_what_it_stores(void) {
  const int64_t depths[] = {32, 33, 96, 127, 800, 2112};
  const int64_t rows[] = {1, 2, 7, 8, 9, 31};
  for (size_t trial = 0; trial < 2 * COUNT_OF(depths); ++trial) {
    const size_t mark = scope_mark();
    const int64_t depth = depths[trial / 2];
    const tn_module* source = linear(depth, random_int(1, 41));
    FOR_EACH_FORMAT {
      tn_module* small = quantized(source, format);
      const tn_module* net = SEQUENCE(small, relu());
      const tn_tensor* x = RANDOM(rows[(trial + (size_t)format) % COUNT_OF(rows)], depth);
      const tn_tensor* bias = as_dtype(parameter(small, "bias"), TN_FLOAT64);
      const tn_tensor* sums =
          TENSOR(tn_linear(as_dtype(x, TN_FLOAT64), real_weight(small, format), bias, OUT));
      set_context("depth %d, format %d", (int)depth, format);
      FOR_EACH_VECTOR_TARGET {
        ASSERT_CLOSE(forward(small, x), sums, 1e-5);
        ASSERT_CLOSE(infer(net, x), TENSOR(tn_relu(sums, OUT)), 1e-5);
      }
    }
    drop_since(mark);
  }
}

static void one_row_of_any_size_meets_small_weights(void) {
  const int64_t depths[] = {64, 576, 2112};
  const double sizes[] = {1, 1e-25, 1e28, 3e37};
  for (size_t trial = 0; trial < COUNT_OF(depths) * COUNT_OF(sizes); ++trial) {
    const size_t mark = scope_mark();
    const int64_t depth = depths[trial / COUNT_OF(sizes)];
    const double size = sizes[trial % COUNT_OF(sizes)];
    const tn_module* source = linear(depth, random_int(5, 41));
    assign(parameter(source, "bias"), VECTOR(TN_FLOAT32, 0));
    // Values of one sign, whose sum would magnify an error in the zero point.
    const tn_tensor* x = TENSOR(tn_mul_scalar(TENSOR(tn_abs(RANDOM(1, depth), OUT)), size, OUT));
    FOR_EACH_FORMAT {
      tn_module* small = quantized(source, format);
      const tn_tensor* sums =
          TENSOR(tn_linear(as_dtype(x, TN_FLOAT64), real_weight(small, format), NULL, OUT));
      set_context("depth %d, size %g, format %d", (int)depth, size, format);
      FOR_EACH_VECTOR_TARGET
      assert_true(error_of(as_dtype(infer(small, x), TN_FLOAT64), sums) < 2e-6);
    }
    drop_since(mark);
  }
}

static void each_format_is_as_near_as_its_bits_allow(void) {
  const double bounds[] = {3e-4, 2e-3, 6e-3, 0.083};
  const double scales[] = {1, 1e-30, 1e30};
  for (size_t i = 0; i < COUNT_OF(scales); ++i) {
    const tn_module* source = linear(256, 64);
    const tn_tensor* normal = TENSOR(tn_randn(DIMS(64, 256), TN_FLOAT32, NULL, NULL, OUT));
    assign(parameter(source, "weight"), TENSOR(tn_mul_scalar(normal, scales[i], OUT)));
    const tn_tensor* exact = as_dtype(parameter(source, "weight"), TN_FLOAT64);
    FOR_EACH_FORMAT {
      if (i == 0 || format != TN_WEIGHT_FORMAT_FLOAT16)
        assert_true(error_of(real_weight(quantized(source, format), format), exact) <
                    bounds[format]);
    }
  }
  const tn_module* empty = linear(64, 2);
  assign(parameter(empty, "weight"), VECTOR(TN_FLOAT32, 0));
  FOR_EACH_FORMAT
  ASSERT_CLOSE(real_weight(quantized(empty, format), format), parameter(empty, "weight"), 0);
}

static void every_kind_of_layer_runs_clones_and_saves(void) {
  const tn_module* attention = layer("MultiheadAttention", "\"embed_dim\": 32, \"num_heads\": 2");
  const tn_module* table = layer("Embedding", "\"num_embeddings\": 9, \"embedding_dim\": 64");
  const tn_module* lstm = layer("LSTM", "\"input_size\": 32, \"hidden_size\": 32");
  const tn_module* sources[] = {attention, attention, table, lstm, conv(4, 5)};
  tn_tensor *x = RANDOM(3, 2, 32), *other = RANDOM(4, 2, 32);
  tn_tensor* const inputs[][3] = {
      {x, x, x}, {x, other, other}, {VECTOR(TN_INT64, 8, 0, 3)}, {x}, {RANDOM(1, 4, 5, 5)}};
  for (size_t i = 0; i < COUNT_OF(sources); ++i) {
    const size_t count = i < 2 ? 3 : 1;
    const tn_tensor* exact = forward_output((tn_module*)sources[i], inputs[i], count, 0);
    FOR_EACH_FORMAT {
      tn_module* small = quantized(sources[i], format);
      const double error = error_of(forward_output(small, inputs[i], count, 0), exact);
      assert_true(error > 0 && error < (format == TN_WEIGHT_FORMAT_INT4 ? 0.2 : 0.02));
      check_module(small, inputs[i], count);
    }
  }
}

static void a_vocabulary_keeps_eight_bits(void) {
  for (int64_t rows = 16383; rows <= 16384; ++rows) {
    const tn_module* small = quantized(linear(32, rows), TN_WEIGHT_FORMAT_INT4);
    ASSERT_SHAPE(state_of(small, "weight_codes"), rows, rows < 16384 ? 16 : 32);
  }
}

static void weights_stay_small_and_tied(void) {
  FOR_EACH_FORMAT {
    const size_t mark = scope_mark();
    const int64_t before = tn_memory_live_bytes();
    tn_module* table = layer("Embedding", "\"num_embeddings\": 512, \"embedding_dim\": 512");
    tn_module* head = linear(512, 512);
    tn_tensor* tied = parameter(table, "weight");
    OK(tn_module_replace_tensor(head, "weight", tied));
    drop(tied);
    tn_module* net = SEQUENCE(table, head);
    OK(tn_module_quantize(net, format));
    for (int64_t call = 0; call < 6; ++call)
      drop(infer(net, TENSOR(tn_zeros(DIMS(call % 2 ? 1 : 12), TN_INT64, NULL, OUT))));
    const double bits[] = {16, 16, 8.5, 4.5};
    ASSERT_NEAR((double)(tn_memory_live_bytes() - before) * 8 / (512 * 512) / bits[format], 1,
                0.05);
    drop_since(mark);
  }
}

static void gradients_flow_through_to_an_adapter(void) {
  FOR_EACH_FORMAT {
    tn_module* frozen = quantized(linear(64, 5), format);
    tn_module* adapter = linear(3, 64);
    const tn_tensor *x = RANDOM(4, 3), *gradient = RANDOM(4, 5);
    send_back(forward(SEQUENCE(adapter, frozen), x), gradient);
    const tn_tensor* hidden =
        TENSOR(tn_matmul(as_dtype(gradient, TN_FLOAT64), real_weight(frozen, format), OUT));
    ASSERT_CLOSE(grad_of(parameter(adapter, "bias")), TENSOR(tn_sum(hidden, DIMS(0), false, OUT)),
                 1e-5);
    ASSERT_CLOSE(grad_of(parameter(frozen, "bias")), TENSOR(tn_sum(gradient, DIMS(0), false, OUT)),
                 1e-5);
  }
}

static void a_model_cast_to_a_half_type_computes_in_float32(void) {
  tn_module* nets[] = {
      SEQUENCE(conv(4, 6), norm(2, 6), relu(), conv(6, 2)),
      layer("TransformerEncoderLayer", "\"d_model\": 8, \"nhead\": 2, \"dim_feedforward\": 16")};
  const tn_tensor* inputs[] = {RANDOM(2, 4, 5, 5), RANDOM(3, 2, 8)};
  for (int i = 0; i < 4; ++i) {
    const tn_dtype half = i < 2 ? TN_BFLOAT16 : TN_FLOAT16;
    tn_module* net = MODULE(tn_module_clone(nets[i % 2], OUT));
    const tn_tensor* x = as_dtype(inputs[i % 2], half);
    OK(tn_module_to_dtype(net, half));
    const tn_tensor *of_half = infer(net, x), *of_float = infer(net, as_dtype(x, TN_FLOAT32));
    OK(tn_module_to_dtype(net, TN_FLOAT32));
    ASSERT_CLOSE(of_half, infer(net, as_dtype(x, TN_FLOAT32)), 1e-5);
    ASSERT_SAME(of_float, of_half);
  }
}

static void a_graph_reads_a_quantized_weight_by_its_old_path(void) {
  tn_module* graph = graph_with_input();
  OK(tn_module_register_module(graph, "layer", linear(32, 3)));
  OK(tn_graph_tensor(graph, "weight", "layer.weight"));
  STEP(graph, "y", "mul", "x, weight", "");
  OK(tn_module_quantize(graph, TN_WEIGHT_FORMAT_INT4));
  ASSERT_CLOSE(infer(graph, VECTOR(TN_FLOAT32, 1)),
               real_weight(module_at(graph, "layer"), TN_WEIGHT_FORMAT_INT4), 0);
}

static void what_cannot_be_done_is_refused_whole(void) {
  tn_module *first = linear(32, 32), *second = linear(32, 2), *net = SEQUENCE(first, second);
  const tn_module* plain = MODULE(tn_module_clone(net, OUT));
  FAILS(tn_module_quantize(net, 4), TN_ERROR_INVALID_ARGUMENT, "no tn_weight_format");
  REFUSES_BAD_HANDLES(tn_module_quantize(BAD_HANDLE, TN_WEIGHT_FORMAT_INT8));
  assign(parameter(second, "weight"), VECTOR(TN_FLOAT32, 1e6));
  FAILS(tn_module_quantize(net, TN_WEIGHT_FORMAT_FLOAT16), TN_ERROR_OUT_OF_RANGE, "too large");
  assign(parameter(second, "weight"), VECTOR(TN_FLOAT32, NAN));
  FAILS(tn_module_quantize(net, TN_WEIGHT_FORMAT_INT8), TN_ERROR_INVALID_ARGUMENT, "NaN");
  ASSERT_SAME(parameter(net, "0.weight"), parameter(plain, "0.weight"));

  tn_module* small = quantized(plain, TN_WEIGHT_FORMAT_INT8);
  FAILS(tn_module_reset(small, NULL), TN_ERROR_STATE, "quantized");
  FAILS(tn_module_replace_tensor(module_at(small, "1"), "weight", RANDOM(2, 32)), TN_ERROR_STATE,
        "quantized");
  FAILS(tn_module_get_parameter(small, "0.weight", OUT), TN_ERROR_NOT_FOUND, "0.weight_codes");
  OK(tn_module_replace_tensor(module_at(small, "1"), "weight_scales",
                              as_dtype(RANDOM(2, 1), TN_INT32)));
  FAILS(tn_module_infer(small, RANDOM(32), OUT), TN_ERROR_INVALID_ARGUMENT, "real scales");
}

static void a_small_model_runs_on_cuda(void) {
  tn_device* device = cuda_device();
  const tn_tensor* x = RANDOM(3, 64);
  FOR_EACH_FORMAT {
    tn_module* small = quantized(linear(64, 5), format);
    const tn_tensor* expected = infer(small, x);
    OK(tn_module_to_device(small, device));
    ASSERT_CLOSE(to_cpu(infer(small, to_cuda(x))), expected, 1e-5);
  }
}

TEST_MAIN(TEST(a_small_linear_multiplies_by_what_it_stores),
          TEST(one_row_of_any_size_meets_small_weights),
          TEST(each_format_is_as_near_as_its_bits_allow),
          TEST(every_kind_of_layer_runs_clones_and_saves), TEST(a_vocabulary_keeps_eight_bits),
          TEST(weights_stay_small_and_tied), TEST(gradients_flow_through_to_an_adapter),
          TEST(a_model_cast_to_a_half_type_computes_in_float32),
          TEST(a_graph_reads_a_quantized_weight_by_its_old_path),
          TEST(what_cannot_be_done_is_refused_whole), TEST(a_small_model_runs_on_cuda))
