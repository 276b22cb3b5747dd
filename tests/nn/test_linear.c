#include <math.h>

#include "module_helpers.h"

#define RANDOM(...) random_tensor(TN_FLOAT32, DIMS(__VA_ARGS__))

static tn_linear_options* options_of(int64_t in, int64_t out) {
  return NEW(linear_options, tn_linear_options_create(in, out, OUT));
}

static void options_hold_every_field(void) {
  tn_linear_options* o = options_of(3, 4);
  CHECK_OPTIONS(linear, o, options_of(4, 3), "Linear(in_features=3, out_features=4, bias=true)");
  CHECK_FIELD(linear, o, in_features, int64_t, 3, 5);
  CHECK_FIELD(linear, o, out_features, int64_t, 4, 2);
  CHECK_FIELD(linear, o, bias, bool, true, false);
  tn_module* layer = MODULE(tn_linear_create(o, NULL, OUT));
  CHECK_OPTIONS_FROM_MODULE(linear, o, layer);
  assert_string_equal(TEXT(tn_module_to_string(layer, OUT)),
                      "Linear(in_features=5, out_features=2, bias=false)");
  assert_string_equal(TENSOR_NAMES(tn_module_named_parameters(layer, true, OUT)), "weight");
  CHECK_MODULE(layer, RANDOM(3, 5));
}

static void parameters_start_within_pytorchs_bounds(void) {
  tn_module* layers[2];
  for (size_t i = 0; i < 2; ++i) {
    tn_generator* generator = NEW(generator, tn_generator_create(7, OUT));
    layers[i] = MODULE(tn_linear_create(options_of(25, 400), generator, OUT));
  }
  ASSERT_SHAPE(parameter(layers[0], "weight"), 400, 25);
  ASSERT_SHAPE(parameter(layers[0], "bias"), 400);
  for (size_t i = 0; i < 2; ++i) {
    const char* name = i == 0 ? "weight" : "bias";
    const tn_tensor* tensor = parameter(layers[0], name);
    ASSERT_SAME(parameter(layers[1], name), tensor);
    const double* values = values_of(tensor);
    double low = 0, high = 0;
    for (size_t j = 0, count = count_of(tensor); j < count; ++j) {
      low = fmin(low, values[j]);
      high = fmax(high, values[j]);
    }
    assert_true(low >= -0.200001 && low < -0.19 && high > 0.19 && high <= 0.200001);
  }
}

static void it_multiplies_by_the_transpose_and_adds_the_bias(void) {
  tn_tensor* weight = f32(DIMS(3, 2), DOUBLES(1, 10, 2, 20, 3, 30));
  tn_tensor* y = TENSOR(tn_linear(VECTOR(TN_FLOAT32, 1, 2), weight, NULL, OUT));
  ASSERT_SAME(y, VECTOR(TN_FLOAT32, 21, 42, 63));
  tn_tensor* x = f32(DIMS(2, 1, 2), DOUBLES(1, 2, 3, 4));
  y = TENSOR(tn_linear(x, weight, VECTOR(TN_FLOAT32, 100, 200, 300), OUT));
  ASSERT_SAME(y, f32(DIMS(2, 1, 3), DOUBLES(121, 242, 363, 143, 286, 429)));
}

static tn_tensor* summed_plainly(const tn_tensor* x, const tn_tensor* weight,
                                 const tn_tensor* bias) {
  const size_t out = (size_t)sizes_of(weight)[0], in = (size_t)sizes_of(weight)[1];
  const size_t count = count_of(x) / in * out, rank = rank_of(x);
  const double *xs = values_of(x), *weights = values_of(weight);
  const double* biases = bias ? values_of(bias) : scratch(out, sizeof(double));
  double* y = scratch(count, sizeof(double));
  for (size_t i = 0; i < count; ++i) {
    y[i] = biases[i % out];
    for (size_t k = 0; k < in; ++k) y[i] += xs[i / out * in + k] * weights[i % out * in + k];
  }
  int64_t* sizes = memcpy(scratch(rank, sizeof *sizes), sizes_of(x), rank * sizeof *sizes);
  sizes[rank - 1] = (int64_t)out;
  return f64(sizes, rank, y, count);
}

static void check(const tn_tensor* x, const tn_tensor* weight, const tn_tensor* bias) {
  set_context("%zu values through a weight of %dx%d", count_of(x), (int)sizes_of(weight)[0],
              (int)sizes_of(weight)[1]);
  const tn_tensor* expected = summed_plainly(x, weight, bias);
  ASSERT_CLOSE(TENSOR(tn_linear(as_dtype(x, TN_FLOAT64), scattered(as_dtype(weight, TN_FLOAT64)),
                                bias ? scattered(as_dtype(bias, TN_FLOAT64)) : NULL, OUT)),
               expected, 1e-12);
  FOR_EACH_VECTOR_TARGET {
    // Packed weights are kept from their second use, and the third finds them.
    for (int use = 0; use < 3; ++use) {
      ASSERT_CLOSE(TENSOR(tn_linear(x, weight, bias, OUT)), expected, 1e-5);
    }
  }
}

static tn_tensor* any_strides(tn_tensor* x) { return random_bool() ? x : scattered(x); }

static void random_shapes_and_strides_match_plain_sums(void) {
  for (int round = 0; round < 80; ++round) {
    const size_t mark = scope_mark(), rank = (size_t)random_int(1, 4);
    const int64_t in = random_int(1, random_bool() ? 4 : 70);
    const int64_t out = random_int(1, random_bool() ? 4 : 70);
    const int64_t sizes[] = {random_int(1, 3), random_int(1, 3), random_int(1, 15), in};
    check(any_strides(random_tensor(TN_FLOAT32, sizes + 4 - rank, rank)),
          any_strides(RANDOM(out, in)), random_bool() ? any_strides(RANDOM(out)) : NULL);
    drop_since(mark);
  }
}

static void awkward_shapes_match_plain_sums(void) {
  const int64_t shapes[][3] = {{1, 1, 1},     {1, 4099, 1},  {1, 1, 4099},   {4099, 1, 1},
                               {1, 513, 257}, {3, 2049, 17}, {131, 65, 129}, {1500, 3, 5}};
  for (size_t i = 0; i < COUNT_OF(shapes); ++i) {
    const int64_t rows = shapes[i][0], in = shapes[i][1], out = shapes[i][2];
    check(RANDOM(rows, in), RANDOM(out, in), RANDOM(out));
  }
  check(TENSOR(tn_expand(RANDOM(1, 9), DIMS(5, 9), OUT)),
        TENSOR(tn_expand(RANDOM(20, 1), DIMS(20, 9), OUT)),
        TENSOR(tn_expand(RANDOM(1), DIMS(20), OUT)));
  // Views of one block of memory must not share packed weights.
  tn_tensor *square = RANDOM(24, 24), *x = RANDOM(3, 12);
  for (int64_t i = 0; i < 4; ++i) {
    tn_tensor* view = i < 2 ? square : TENSOR(tn_transpose(square, 0, 1, OUT));
    check(x, TENSOR(tn_narrow(view, 1, i % 2 * 12, 12, OUT)), NULL);
  }
}

static void nan_and_infinity_stay_in_their_rows(void) {
  tn_tensor* x = f32(DIMS(4, 2), DOUBLES(1, NAN, INFINITY, 1, INFINITY, -INFINITY, 1, 2));
  check(x, RANDOM(19, 2), RANDOM(19));
}

static void empty_sizes_give_the_bias_and_zero_gradients(void) {
  const int64_t shapes[][3] = {{0, 3, 4}, {2, 0, 4}, {2, 3, 0}};
  for (size_t i = 0; i < 2 * COUNT_OF(shapes); ++i) {
    const int64_t rows = shapes[i / 2][0], in = shapes[i / 2][1], out = shapes[i / 2][2];
    const tn_dtype dtype = i % 2 ? TN_FLOAT64 : TN_FLOAT32;
    tn_module* layer = randomize(linear(in, out));
    OK(tn_module_to_dtype(layer, dtype));
    tn_tensor *weight = parameter(layer, "weight"), *bias = parameter(layer, "bias");
    tn_tensor* x = with_grad(random_tensor(dtype, DIMS(5, rows, in)));
    tn_tensor* y = forward(layer, x);
    ASSERT_SAME(y, TENSOR(tn_expand(bias, DIMS(5, rows, out), OUT)));
    send_back(y, NULL);
    ASSERT_SAME(grad_of(x), TENSOR(tn_zeros_like(x, OUT)));
    ASSERT_SAME(grad_of(weight), TENSOR(tn_zeros_like(weight, OUT)));
    ASSERT_SAME(grad_of(bias), TENSOR(tn_full_like(bias, 5.0 * (double)rows, OUT)));
  }
}

static void gradients_match_finite_differences(void) {
  const int64_t sizes[] = {2, 3, 4};
  for (size_t rank = 1; rank <= 3; ++rank) {
    tn_tensor* x = scattered(random_tensor(TN_FLOAT64, sizes + 3 - rank, rank));
    tn_tensor* weight = random_tensor(TN_FLOAT64, DIMS(5, 4));
    tn_tensor* bias = random_tensor(TN_FLOAT64, DIMS(5));
    CHECK_GRADIENTS(TENSOR(tn_linear(x, weight, bias, OUT)), x, weight, bias);
    CHECK_GRADIENTS(TENSOR(tn_linear(x, weight, NULL, OUT)), x);
    CHECK_GRADIENTS(TENSOR(tn_linear(x, weight, NULL, OUT)), weight);
    CHECK_GRADIENTS(TENSOR(tn_linear(x, weight, bias, OUT)), bias);
  }
}

static void the_module_keeps_every_modules_promises(void) {
  tn_module* layer = linear(37, 21);
  CHECK_MODULE(layer, RANDOM(2, 3, 37));
  CHECK_AGAINST_FLOAT64(layer, 1e-5, channels_last(RANDOM(2, 9, 37)));
  CHECK_MODULE_GRADIENTS(linear(3, 2), RANDOM(4, 3));
  assert_string_equal(output_shape(layer, SHAPE(TN_UNKNOWN, 3, TN_UNKNOWN)), "(*, 3, 21)");
}

static void errors_name_what_does_not_fit(void) {
  tn_tensor *x = RANDOM(2, 3), *weight = RANDOM(4, 3);
  const tn_code shape = TN_ERROR_SHAPE, invalid = TN_ERROR_INVALID_ARGUMENT;
  FAILS(tn_linear(RANDOM(3, 2), weight, NULL, OUT), shape, "3 input features, got shape (3, 2)");
  FAILS(tn_linear(random_tensor(TN_FLOAT32, EMPTY), weight, NULL, OUT), shape, "got shape ()");
  FAILS(tn_linear(x, RANDOM(3), NULL, OUT), shape, "a weight of rank 2");
  FAILS(tn_linear(x, weight, RANDOM(3), OUT), shape, "a bias of shape (4)");
  FAILS(tn_linear(as_dtype(x, TN_INT32), weight, NULL, OUT), invalid, "float32 or float64");
  FAILS(tn_linear(as_dtype(x, TN_FLOAT64), weight, NULL, OUT), invalid,
        "the input is float64, but the weight is float32");
  FAILS(tn_linear(x, weight, as_dtype(RANDOM(4), TN_FLOAT64), OUT), invalid, "the bias is float64");
  FAILS(tn_linear(x, weight, wrong_handle(), OUT), TN_ERROR_INVALID_HANDLE, "bias");
  REFUSES_BAD_HANDLES(tn_linear(BAD_HANDLE, weight, NULL, OUT));
  REFUSES_BAD_HANDLES(tn_linear(x, BAD_HANDLE, NULL, OUT));
  REFUSES_BAD_HANDLES(tn_linear_create(BAD_HANDLE, NULL, OUT));
  FAILS(tn_linear_create(options_of(-1, 2), NULL, OUT), invalid, "negative, got -1 and 2");
  FAILS(tn_linear_create(options_of(2, -1), NULL, OUT), invalid, "negative, got 2 and -1");
  FAILS(tn_linear_create(options_of(1LL << 40, 1LL << 40), NULL, OUT), TN_ERROR_LIMIT, "overflow");
  FAILS(tn_linear(RANDOM(1LL << 40, 0), RANDOM(1LL << 40, 0), NULL, OUT), TN_ERROR_LIMIT,
        "overflow");
}

TEST_MAIN(TEST(options_hold_every_field), TEST(parameters_start_within_pytorchs_bounds),
          TEST(it_multiplies_by_the_transpose_and_adds_the_bias),
          TEST(random_shapes_and_strides_match_plain_sums), TEST(awkward_shapes_match_plain_sums),
          TEST(nan_and_infinity_stay_in_their_rows),
          TEST(empty_sizes_give_the_bias_and_zero_gradients),
          TEST(gradients_match_finite_differences), TEST(the_module_keeps_every_modules_promises),
          TEST(errors_name_what_does_not_fit))
