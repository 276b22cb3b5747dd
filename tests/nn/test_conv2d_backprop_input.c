#include <tenon/conv2d_backprop_input.h>

#include "module_helpers.h"

typedef tn_conv2d_backprop_input_options attributes;

#define RANDOM(...) random_tensor(TN_FLOAT32, DIMS(__VA_ARGS__))
#define SET(o, field, ...) OK(tn_conv2d_backprop_input_options_set_##field(o, __VA_ARGS__))

static attributes* strided(int64_t rows, int64_t columns, tn_padding_rule padding) {
  return NEW(conv2d_backprop_input_options,
             tn_conv2d_backprop_input_options_create(DIMS(1, rows, columns, 1), padding, OUT));
}

// For a result of one row.
static attributes* along_a_row(int64_t width, int64_t stride, tn_padding_rule padding) {
  attributes* o = strided(1, stride, padding);
  SET(o, input_sizes, DIMS(1, width));
  return o;
}

static tn_tensor* compute(const tn_tensor* filter, const tn_tensor* y, const attributes* o) {
  return TENSOR(tn_conv2d_backprop_input(filter, y, o, OUT));
}

static tn_module* layer(const attributes* o) {
  return MODULE(tn_conv2d_backprop_input_create(o, OUT));
}

static void options_hold_every_field(void) {
  attributes* o = along_a_row(6, 2, TN_PADDING_RULE_SAME);
  CHECK_OPTIONS(conv2d_backprop_input, o, along_a_row(6, 2, TN_PADDING_RULE_VALID),
                "Conv2DBackpropInput(input_sizes=[1, 6], strides=[1, 1, 2, 1], padding=SAME)");
  ASSERT_INTS(tn_conv2d_backprop_input_options_get_dilations(o, OUT), DIMS(1, 1, 1, 1));
  ASSERT_INTS(tn_conv2d_backprop_input_options_get_explicit_paddings(o, OUT), EMPTY);
  CHECK_FIELD(conv2d_backprop_input, o, padding, tn_padding_rule, TN_PADDING_RULE_SAME,
              TN_PADDING_RULE_EXPLICIT);
  CHECK_FIELD(conv2d_backprop_input, o, use_cudnn_on_gpu, bool, true, false);
  CHECK_FIELD(conv2d_backprop_input, o, data_format, tn_data_format, TN_DATA_FORMAT_NHWC,
              TN_DATA_FORMAT_NCHW);
  CHECK_INTS_FIELD(conv2d_backprop_input, o, input_sizes, 2, 3, 8, 9);
  CHECK_INTS_FIELD(conv2d_backprop_input, o, strides, 1, 1, 2, 3);
  CHECK_INTS_FIELD(conv2d_backprop_input, o, dilations, 1, 1, 3, 2);
  CHECK_INTS_FIELD(conv2d_backprop_input, o, explicit_paddings, 0, 0, 0, 0, 1, 2, 3, 4);
  CHECK_OPTIONS_FROM_MODULE(conv2d_backprop_input, o, layer(o));
  ASSERT_CONTAINS(TEXT(tn_module_to_string(layer(o), OUT)),
                  "padding=EXPLICIT, use_cudnn_on_gpu=false, explicit_paddings=[0, 0, 0, 0, 1, 2, "
                  "3, 4], data_format=NCHW, dilations=[1, 1, 3, 2])");
  FAILS(tn_conv2d_backprop_input_options_set_data_format(o, 2), TN_ERROR_INVALID_ARGUMENT,
        "data_format is 2");
  FAILS(tn_conv2d_backprop_input_options_create(DIMS(1, 1, 1, 1), 3, OUT),
        TN_ERROR_INVALID_ARGUMENT, "padding is 3");
}

static void each_padding_rule_places_the_filter(void) {
  tn_tensor* filter = f32(DIMS(1, 3, 1, 1), DOUBLES(1, 10, 100));
  tn_tensor* two = f32(DIMS(1, 1, 2, 1), DOUBLES(1, 2));
  tn_tensor* three = f32(DIMS(1, 1, 3, 1), DOUBLES(1, 2, 3));
  ASSERT_VALUES(compute(filter, two, along_a_row(6, 2, TN_PADDING_RULE_VALID)), 1, 10, 102, 20, 200,
                0);
  // SAME pads 6 cells by 0 and 1, 5 cells by 1 and 1, and never by less than nothing.
  ASSERT_VALUES(compute(filter, three, along_a_row(6, 2, TN_PADDING_RULE_SAME)), 1, 10, 102, 20,
                203, 30);
  ASSERT_VALUES(compute(filter, three, along_a_row(5, 2, TN_PADDING_RULE_SAME)), 10, 102, 20, 203,
                30);
  ASSERT_VALUES(compute(filter, two, along_a_row(10, 5, TN_PADDING_RULE_SAME)), 1, 10, 100, 0, 0, 2,
                20, 200, 0, 0);
  attributes* o = along_a_row(3, 2, TN_PADDING_RULE_EXPLICIT);
  SET(o, explicit_paddings, DIMS(0, 0, 0, 0, 2, 0, 0, 0));
  ASSERT_VALUES(compute(filter, two, o), 102, 20, 200);
}

// Sizes and steps are by axis: the height's, then the width's.
typedef struct {
  int64_t batch, groups, in, out;  // channels in each group
  int64_t size[2], kernel[2], stride[2], dilation[2], before[2], after[2], output[2];
  tn_padding_rule padding;
} geometry;

static geometry random_geometry(int64_t most_channels, int64_t largest) {
  geometry g = {.batch = random_int(1, 2),
                .groups = random_bool() ? 1 : random_int(2, 3),
                .in = random_int(1, most_channels),
                .out = random_int(1, most_channels),
                .padding = (tn_padding_rule)random_int(0, 2)};
  for (size_t d = 0; d < 2; ++d) {
    g.kernel[d] = random_int(1, 4);
    g.stride[d] = random_int(1, 3);
    g.dilation[d] = random_int(1, 2);
    const int64_t span = (g.kernel[d] - 1) * g.dilation[d] + 1;
    g.size[d] = random_int(1, largest) + (g.padding == TN_PADDING_RULE_SAME ? 0 : span - 1);
    if (g.padding == TN_PADDING_RULE_EXPLICIT) {
      g.before[d] = random_int(0, span + 1);
      g.after[d] = random_int(0, span + 1);
    }
    g.output[d] = (g.size[d] + g.before[d] + g.after[d] - span + g.stride[d]) / g.stride[d];
    if (g.padding == TN_PADDING_RULE_SAME) {
      g.output[d] = (g.size[d] + g.stride[d] - 1) / g.stride[d];
      const int64_t total = (g.output[d] - 1) * g.stride[d] + span - g.size[d];
      g.before[d] = total > 0 ? total / 2 : 0;
    }
  }
  return g;
}

static attributes* attributes_of(const geometry* g, tn_data_format format) {
  const size_t height = format == TN_DATA_FORMAT_NHWC ? 1 : 2;
  int64_t sizes[4] = {g->batch}, strides[] = {1, 1, 1, 1}, dilations[] = {1, 1, 1, 1};
  int64_t paddings[8] = {0};
  sizes[format == TN_DATA_FORMAT_NHWC ? 3 : 1] = g->groups * g->in;
  for (size_t d = 0; d < 2; ++d) {
    sizes[height + d] = g->size[d];
    strides[height + d] = g->stride[d];
    dilations[height + d] = g->dilation[d];
    paddings[2 * (height + d)] = g->before[d];
    paddings[2 * (height + d) + 1] = g->after[d];
  }
  attributes* o = strided(1, 1, g->padding);
  SET(o, data_format, format);
  SET(o, strides, strides, 4);
  SET(o, dilations, dilations, 4);
  SET(o, explicit_paddings, paddings, g->padding == TN_PADDING_RULE_EXPLICIT ? 8 : 0);
  const bool brief = g->groups == 1 && random_bool();
  SET(o, input_sizes, brief ? g->size : sizes, brief ? 2 : 4);
  set_context("%s", TEXT(tn_conv2d_backprop_input_options_to_string(o, OUT)));
  return o;
}

static tn_tensor* filter_of(const geometry* g) {
  return RANDOM(g->kernel[0], g->kernel[1], g->in, g->groups * g->out);
}

static tn_tensor* out_backprop_of(const geometry* g) {
  return RANDOM(g->batch, g->output[0], g->output[1], g->groups * g->out);
}

static tn_tensor* in_format(const tn_tensor* nhwc, tn_data_format format) {
  return row_major(format == TN_DATA_FORMAT_NHWC ? nhwc : TENSOR(tn_movedim(nhwc, 3, 1, OUT)));
}

// The definition, in NHWC.
static tn_tensor* scattered_sums(const geometry* g, const tn_tensor* filter, const tn_tensor* y) {
  const int64_t inputs = g->groups * g->in, outputs = g->groups * g->out;
  const size_t count = (size_t)(g->batch * g->size[0] * g->size[1] * inputs);
  const double *weights = values_of(filter), *ys = values_of(y);
  double* x = scratch(count, sizeof(double));
  for (int64_t i = 0, end = (int64_t)count_of(y); i < end; ++i) {
    const int64_t o = i % outputs, pixel = i / outputs, n = pixel / g->output[1] / g->output[0];
    for (int64_t tap = 0; tap < g->kernel[0] * g->kernel[1]; ++tap) {
      const int64_t row = pixel / g->output[1] % g->output[0] * g->stride[0] +
                          tap / g->kernel[1] * g->dilation[0] - g->before[0];
      const int64_t column =
          pixel % g->output[1] * g->stride[1] + tap % g->kernel[1] * g->dilation[1] - g->before[1];
      if (row < 0 || row >= g->size[0] || column < 0 || column >= g->size[1]) continue;
      double* cell = x + ((n * g->size[0] + row) * g->size[1] + column) * inputs;
      for (int64_t c = 0; c < g->in; ++c) {
        cell[o / g->out * g->in + c] += ys[i] * weights[(tap * g->in + c) * outputs + o];
      }
    }
  }
  return f64(DIMS(g->batch, g->size[0], g->size[1], inputs), x, count);
}

static void both_formats_match_the_definition(void) {
  for (int round = 0; round < 80; ++round) {
    const size_t mark = scope_mark();
    const geometry g = random_geometry(round % 4 == 0 ? 20 : 3, 10);
    tn_tensor *filter = filter_of(&g), *nhwc = out_backprop_of(&g);
    const tn_tensor* sums = scattered_sums(&g, filter, nhwc);
    for (tn_data_format format = TN_DATA_FORMAT_NHWC; format <= TN_DATA_FORMAT_NCHW; ++format) {
      const attributes* o = attributes_of(&g, format);
      const tn_tensor *y = in_format(nhwc, format), *expected = in_format(sums, format);
      ASSERT_CLOSE(compute(as_dtype(filter, TN_FLOAT64), as_dtype(y, TN_FLOAT64), o), expected,
                   1e-12);
      FOR_EACH_VECTOR_TARGET ASSERT_CLOSE(compute(filter, y, o), expected, 3e-5);
    }
    drop_since(mark);
  }
}

static void the_module_takes_both_inputs_and_gives_both_gradients(void) {
  for (int round = 0; round < 12; ++round) {
    const geometry g = random_geometry(2, 3);
    const attributes* o = attributes_of(&g, round % 2);
    tn_tensor *filter = filter_of(&g), *y = in_format(out_backprop_of(&g), round % 2);
    tn_module* module = layer(o);
    ASSERT_SAME(FORWARD(module, filter, y), compute(filter, y, o));
    CHECK_MODULE(module, filter, y);
    CHECK_MODULE(SEQUENCE(module, relu()), filter, y);
    CHECK_MODULE_GRADIENTS(module, filter, y);
    CHECK_AGAINST_FLOAT64(module, 1e-5, filter, y);
    FAILS(tn_module_forward(module, filter, OUT), TN_ERROR_INVALID_ARGUMENT, "expected 2 inputs");
  }
}

static void an_empty_out_backprop_gives_zeros(void) {
  // The result's batch and width, the filter's width and outputs, and out_backprop's width. The
  // output's size is truncated toward zero: (1 - 4 + 2) / 2 is 0.
  const int64_t cases[][5] = {
      {2, 2, 3, 4, 0}, {2, 1, 4, 4, 0}, {2, 5, 3, 0, 2}, {0, 5, 3, 4, 2}, {2, 0, 1, 4, 0}};
  for (size_t i = 0; i < 2 * COUNT_OF(cases); ++i) {
    const int64_t* c = cases[i / 2];
    const tn_dtype dtype = i % 2 ? TN_FLOAT64 : TN_FLOAT32;
    set_context("case %zu", i);
    tn_tensor* filter = with_grad(random_tensor(dtype, DIMS(1, c[2], 3, c[3])));
    tn_tensor* y = with_grad(random_tensor(dtype, DIMS(c[0], 1, c[4], c[3])));
    tn_tensor* x = compute(filter, y, along_a_row(c[1], 2, TN_PADDING_RULE_VALID));
    ASSERT_SAME(x, TENSOR(tn_zeros(DIMS(c[0], 1, c[1], 3), dtype, NULL, OUT)));
    send_back(x, NULL);
    ASSERT_SAME(grad_of(filter), TENSOR(tn_zeros_like(filter, OUT)));
    ASSERT_DIMS(grad_of(y), DIMS_OF(y));
  }
}

static void an_output_of_padding_alone_gets_a_zero_gradient(void) {
  attributes* o = along_a_row(0, 1, TN_PADDING_RULE_EXPLICIT);
  SET(o, explicit_paddings, DIMS(0, 0, 0, 0, 1, 1, 0, 0));
  tn_tensor* y = with_grad(RANDOM(1, 1, 2, 1));
  send_back(compute(RANDOM(1, 1, 1, 1), y, o), NULL);
  ASSERT_VALUES(grad_of(y), 0, 0);
}

// Both the function and the module's constructor refuse the options once `field` is set.
#define REFUSED(padding, code, text, field, ...)                                                 \
  do {                                                                                           \
    attributes* o = along_a_row(1, 1, padding);                                                  \
    SET(o, field, __VA_ARGS__);                                                                  \
    FAILS(tn_conv2d_backprop_input_create(o, OUT), code, text);                                  \
    FAILS(tn_conv2d_backprop_input(RANDOM(1, 1, 1, 1), RANDOM(1, 1, 1, 1), o, OUT), code, text); \
  } while (0)

static void invalid_attributes_are_refused(void) {
  const tn_padding_rule valid = TN_PADDING_RULE_VALID, given = TN_PADDING_RULE_EXPLICIT;
  const tn_code invalid = TN_ERROR_INVALID_ARGUMENT, unimplemented = TN_ERROR_UNIMPLEMENTED;
  FAILS(tn_conv2d_backprop_input_create(strided(1, 1, valid), OUT), invalid, "input_sizes must");
  REFUSED(valid, invalid, "2 or 4 values", input_sizes, DIMS(1, 1, 1));
  REFUSED(valid, invalid, "input_sizes must be from 0", input_sizes, DIMS(1, -1));
  REFUSED(valid, invalid, "to 2147483647", input_sizes, DIMS(1, 1LL << 31));
  REFUSED(valid, invalid, "strides must have 4 values", strides, DIMS(1, 1));
  REFUSED(valid, invalid, "strides must be from 1", strides, DIMS(1, 0, 1, 1));
  REFUSED(valid, unimplemented, "batch and the channels", strides, DIMS(2, 1, 1, 1));
  REFUSED(valid, unimplemented, "batch and the channels", strides, DIMS(1, 1, 1, 2));
  REFUSED(valid, invalid, "dilations must have 4 values", dilations, DIMS(1));
  REFUSED(valid, invalid, "dilations must be from 1", dilations, DIMS(1, 1, -1, 1));
  REFUSED(valid, unimplemented, "batch and the channels", dilations, DIMS(2, 1, 1, 1));
  REFUSED(valid, unimplemented, "batch and the channels", dilations, DIMS(1, 1, 1, 2));
  REFUSED(valid, invalid, "empty with VALID", explicit_paddings, DIMS(0, 0, 0, 0, 0, 0, 0, 0));
  REFUSED(given, invalid, "must have 8 values", explicit_paddings, EMPTY);
  REFUSED(given, invalid, "must be from 0", explicit_paddings, DIMS(0, 0, -1, 1, 0, 0, 0, 0));
  REFUSED(given, invalid, "0 for the batch", explicit_paddings, DIMS(0, 1, 0, 0, 0, 0, 0, 0));
  REFUSED(given, invalid, "0 for the batch", explicit_paddings, DIMS(0, 0, 0, 0, 0, 0, 1, 0));
  // In NCHW the second value is the channels'.
  attributes* nchw = strided(2, 1, valid);
  SET(nchw, input_sizes, DIMS(1, 1));
  SET(nchw, data_format, TN_DATA_FORMAT_NCHW);
  FAILS(tn_conv2d_backprop_input_create(nchw, OUT), unimplemented, "batch and the channels");
  REFUSES_BAD_HANDLES(tn_conv2d_backprop_input_create(BAD_HANDLE, OUT));
}

static void shapes_that_do_not_fit_are_refused(void) {
  attributes* o = strided(1, 1, TN_PADDING_RULE_VALID);
  SET(o, input_sizes, DIMS(2, 5, 6, 4));
  tn_tensor *filter = RANDOM(3, 3, 2, 6), *y = RANDOM(2, 3, 4, 6);
  ASSERT_SHAPE(compute(filter, y, o), 2, 5, 6, 4);
  const struct {
    tn_tensor *filter, *y;
    const char* text;
  } cases[] = {
      {RANDOM(3, 2, 6), y, "must have rank 4"},
      {filter, RANDOM(3, 4, 6), "must have rank 4"},
      {filter, RANDOM(1, 3, 4, 6), "a batch of 2"},
      {filter, RANDOM(2, 3, 4, 8), "the filter has 6 output channels"},
      {filter, RANDOM(2, 4, 4, 6), "height of 5 gives an output of 3"},
      {filter, RANDOM(2, 3, 3, 6), "width of 6 gives an output of 4"},
      {RANDOM(3, 3, 3, 6), y, "4 channels are no multiple"},
      {RANDOM(3, 3, 0, 6), y, "4 channels are no multiple"},
      {RANDOM(3, 3, 1, 6), y, "4 groups do not divide"},
      {RANDOM(7, 3, 2, 6), RANDOM(2, 0, 4, 6), "the filter spans 7 cells"},
  };
  for (size_t i = 0; i < COUNT_OF(cases); ++i) {
    FAILS(tn_conv2d_backprop_input(cases[i].filter, cases[i].y, o, OUT), TN_ERROR_SHAPE,
          cases[i].text);
  }
  FAILS(tn_conv2d_backprop_input(as_dtype(filter, TN_FLOAT64), y, o, OUT),
        TN_ERROR_INVALID_ARGUMENT, "float64");
  REFUSES_BAD_HANDLES(tn_conv2d_backprop_input(BAD_HANDLE, y, o, OUT));
  REFUSES_BAD_HANDLES(tn_conv2d_backprop_input(filter, BAD_HANDLE, o, OUT));
  REFUSES_BAD_HANDLES(tn_conv2d_backprop_input(filter, y, BAD_HANDLE, OUT));

  o = strided(INT32_MAX, INT32_MAX, TN_PADDING_RULE_SAME);
  SET(o, input_sizes, DIMS(INT32_MAX, INT32_MAX));
  FAILS(tn_conv2d_backprop_input(filter, RANDOM(2, 1, 1, 6), o, OUT), TN_ERROR_LIMIT, "overflow");
}

TEST_MAIN(TEST(options_hold_every_field), TEST(each_padding_rule_places_the_filter),
          TEST(both_formats_match_the_definition),
          TEST(the_module_takes_both_inputs_and_gives_both_gradients),
          TEST(an_empty_out_backprop_gives_zeros),
          TEST(an_output_of_padding_alone_gets_a_zero_gradient),
          TEST(invalid_attributes_are_refused), TEST(shapes_that_do_not_fit_are_refused))
