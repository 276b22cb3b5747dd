// The convolutions' options, modules, shapes, gradients and errors. test_conv_kernels.c has the
// algorithms' numbers.
#include <math.h>
#include <tenon/conv.h>
#include <tenon/pad.h>

#include "module_helpers.h"

static tn_conv_options* options_of(size_t rank, bool transposed, int64_t in, int64_t out,
                                   int64_t kernel) {
  tn_error* (*const create[2][3])(int64_t, int64_t, const int64_t*, size_t, tn_conv_options**) = {
      {tn_conv1d_options_create, tn_conv2d_options_create, tn_conv3d_options_create},
      {tn_conv_transpose1d_options_create, tn_conv_transpose2d_options_create,
       tn_conv_transpose3d_options_create}};
  return NEW(conv_options, create[transposed][rank - 1](in, out, DIMS(kernel), OUT));
}

static tn_conv_options* forward_options(size_t rank) { return options_of(rank, false, 4, 6, 3); }
static tn_conv_options* transposed_options(size_t rank) { return options_of(rank, true, 4, 6, 3); }
static tn_module* layer(const tn_conv_options* o) { return MODULE(tn_conv_create(o, NULL, OUT)); }
static const char* printed(const tn_conv_options* o) {
  return TEXT(tn_module_to_string(layer(o), OUT));
}

#define RANDOM(...) random_tensor(TN_FLOAT32, DIMS(__VA_ARGS__))
// One sample with one channel, or a weight between single channels.
#define SIGNAL(...) TENSOR(tn_reshape(VECTOR(TN_FLOAT32, __VA_ARGS__), DIMS(1, 1, -1), OUT))

// ---- Options and modules ----

static void options_hold_every_field(void) {
  tn_conv_options* o = NEW(conv_options, tn_conv2d_options_create(4, 6, DIMS(3, 5), OUT));
  CHECK_OPTIONS(conv, o, forward_options(2),
                "Conv2d(in_channels=4, out_channels=6, kernel_size=[3, 5], stride=[1, 1])");
  ASSERT_INTS(tn_conv_options_get_stride(o, OUT), DIMS(1, 1));
  ASSERT_INTS(tn_conv_options_get_padding(o, OUT), DIMS(0, 0));
  ASSERT_INTS(tn_conv_options_get_dilation(o, OUT), DIMS(1, 1));
  CHECK_FIELD(conv, o, in_channels, int64_t, 4, 8);
  CHECK_FIELD(conv, o, out_channels, int64_t, 6, 2);
  CHECK_FIELD(conv, o, groups, int64_t, 1, 2);
  CHECK_FIELD(conv, o, bias, bool, true, false);
  CHECK_FIELD(conv, o, padding_mode, tn_pad_mode, TN_PAD_MODE_CONSTANT, TN_PAD_MODE_CIRCULAR);
  CHECK_INTS_FIELD(conv, o, kernel_size, 1, 2);
  CHECK_INTS_FIELD(conv, o, stride, 2, 3);
  CHECK_INTS_FIELD(conv, o, padding, 4, 5);
  CHECK_INTS_FIELD(conv, o, dilation, 6, 7);
  CHECK_OPTIONS_FROM_MODULE(conv, o, layer(o));
  CHECK_FIELD(conv, o, padding_rule, tn_padding_rule, TN_PADDING_RULE_EXPLICIT,
              TN_PADDING_RULE_SAME);

  tn_conv_options* t = transposed_options(3);
  assert_false(GET(bool, tn_conv_options_equal(t, forward_options(3), OUT)));
  ASSERT_INTS(tn_conv_options_get_kernel_size(t, OUT), DIMS(3, 3, 3));
  ASSERT_INTS(tn_conv_options_get_output_padding(t, OUT), DIMS(0, 0, 0));
  CHECK_INTS_FIELD(conv, t, output_padding, 1, 0, 2);
}

static void setters_refuse_what_no_layer_can_hold(void) {
  tn_conv_options* o = forward_options(2);
  const tn_code invalid = TN_ERROR_INVALID_ARGUMENT;
  FAILS(tn_conv3d_options_create(1, 1, DIMS(3, 3), OUT), invalid, "kernel_size needs 1 or 3");
  FAILS(tn_conv1d_options_create(1, 1, EMPTY, OUT), invalid, "kernel_size needs 1 value");
  FAILS(tn_conv_options_set_stride(o, DIMS(1, 2, 3)), invalid, "stride needs 1 or 2");
  FAILS(tn_conv_options_set_padding_mode(o, 4), invalid, "padding_mode is 4");
  FAILS(tn_conv_options_set_padding_rule(o, -1), invalid, "padding_rule is -1");
  FAILS(tn_conv_options_set_output_padding(o, DIMS(1)), invalid, "no option output_padding");
  FAILS(tn_conv_options_set_padding_rule(transposed_options(2), TN_PADDING_RULE_SAME), invalid,
        "no option padding_rule");
  assert_true(GET(bool, tn_conv_options_equal(o, forward_options(2), OUT)));
}

// Fresh options, after one setter, make no module.
#define REFUSED(options, setter, text)                                    \
  do {                                                                    \
    tn_conv_options* o = options;                                         \
    OK(setter);                                                           \
    FAILS(tn_conv_create(o, NULL, OUT), TN_ERROR_INVALID_ARGUMENT, text); \
  } while (0)

static void invalid_options_make_no_module(void) {
  REFUSED(forward_options(2), tn_conv_options_set_in_channels(o, -1), "negative, got -1 and 6");
  REFUSED(forward_options(2), tn_conv_options_set_out_channels(o, -1), "negative, got 4 and -1");
  REFUSED(forward_options(2), tn_conv_options_set_kernel_size(o, DIMS(3, 0)), "kernel_size must");
  REFUSED(forward_options(2), tn_conv_options_set_stride(o, DIMS(0)), "stride must be from 1");
  REFUSED(forward_options(2), tn_conv_options_set_padding(o, DIMS(-1)), "padding must be from 0");
  REFUSED(forward_options(2), tn_conv_options_set_dilation(o, DIMS(0)), "dilation must be from 1");
  REFUSED(forward_options(2), tn_conv_options_set_dilation(o, DIMS(1LL << 31)), "to 2147483647");
  REFUSED(forward_options(2), tn_conv_options_set_groups(o, 0), "groups must be positive");
  REFUSED(forward_options(2), tn_conv_options_set_groups(o, 3), "3 groups must divide");
  REFUSED(forward_options(2), tn_conv_options_set_groups(o, 4), "4 groups must divide");
  REFUSED(transposed_options(2), tn_conv_options_set_output_padding(o, DIMS(0, 1)),
          "must be smaller than stride");
  REFUSED(transposed_options(2), tn_conv_options_set_output_padding(o, DIMS(-1)), "from 0");
  REFUSED(transposed_options(2), tn_conv_options_set_padding_mode(o, TN_PAD_MODE_REFLECT),
          "must be \"zeros\"");
  tn_conv_options* same = forward_options(1);
  OK(tn_conv_options_set_padding_rule(same, TN_PADDING_RULE_SAME));
  REFUSED(same, tn_conv_options_set_stride(o, DIMS(2)), "needs a stride of 1");
  REFUSED(same, tn_conv_options_set_padding(o, DIMS(1)), "cannot be combined");
  REFUSES_BAD_HANDLES(tn_conv_create(BAD_HANDLE, NULL, OUT));
  FAILS(tn_conv_create(forward_options(1), wrong_handle(), OUT), TN_ERROR_INVALID_HANDLE,
        "generator");
}

static void modules_print_what_is_not_at_its_default(void) {
  tn_conv_options* o = forward_options(1);
  assert_string_equal(printed(o),
                      "Conv1d(in_channels=4, out_channels=6, kernel_size=[3], stride=[1])");
  OK(tn_conv_options_set_padding_rule(o, TN_PADDING_RULE_SAME));
  OK(tn_conv_options_set_dilation(o, DIMS(2)));
  OK(tn_conv_options_set_groups(o, 2));
  OK(tn_conv_options_set_bias(o, false));
  OK(tn_conv_options_set_padding_mode(o, TN_PAD_MODE_REFLECT));
  ASSERT_CONTAINS(printed(o),
                  "[1], padding_rule=same, dilation=[2], groups=2, bias=false, "
                  "padding_mode=reflect)");
  o = transposed_options(2);
  OK(tn_conv_options_set_stride(o, DIMS(2)));
  OK(tn_conv_options_set_padding(o, DIMS(1, 0)));
  OK(tn_conv_options_set_output_padding(o, DIMS(1)));
  assert_string_equal(printed(o),
                      "ConvTranspose2d(in_channels=4, out_channels=6, kernel_size=[3, 3], "
                      "stride=[2, 2], padding=[1, 0], output_padding=[1, 1])");
}

static void assert_fills_range(const tn_tensor* tensor, double bound) {
  const double* values = values_of(tensor);
  double low = 0, high = 0;
  for (size_t i = 0, count = count_of(tensor); i < count; ++i) {
    low = fmin(low, values[i] / bound);
    high = fmax(high, values[i] / bound);
  }
  assert_true(low >= -1.000001 && low < -0.9 && high > 0.9 && high <= 1.000001);
}

// PyTorch's fan-in is dimension 1 of the weight times the kernel, for a ConvTranspose too.
static void parameters_start_within_pytorchs_bounds(void) {
  for (int transposed = 0; transposed < 2; ++transposed) {
    tn_conv_options* o = options_of(2, transposed, 8, 400, 3);
    OK(tn_conv_options_set_groups(o, 2));
    tn_generator* generator = NEW(generator, tn_generator_create(5, OUT));
    tn_module* conv = MODULE(tn_conv_create(o, generator, OUT));
    const int64_t seen = transposed ? 200 : 4;
    ASSERT_SHAPE(parameter(conv, "weight"), transposed ? 8 : 400, seen, 3, 3);
    ASSERT_SHAPE(parameter(conv, "bias"), 400);
    assert_fills_range(parameter(conv, "weight"), 1 / sqrt(9.0 * (double)seen));
    assert_fills_range(parameter(conv, "bias"), 1 / sqrt(9.0 * (double)seen));

    tn_module* twin = MODULE(tn_conv_create(o, NEW(generator, tn_generator_create(5, OUT)), OUT));
    ASSERT_SAME(parameter(twin, "weight"), parameter(conv, "weight"));
    OK(tn_module_reset(twin, generator));
    assert_true(differ(parameter(twin, "weight"), parameter(conv, "weight")));
    OK(tn_conv_options_set_bias(o, false));
    assert_string_equal(TENSOR_NAMES(tn_module_named_parameters(layer(o), true, OUT)), "weight");
  }
}

// Options with a random geometry, and an input that fits them.
typedef struct {
  tn_conv_options* options;
  tn_tensor *x, *weight, *bias;
} problem;

static problem random_problem(size_t rank, bool transposed, tn_dtype dtype) {
  const int64_t groups = random_int(1, 2), in = groups * random_int(1, 2);
  int64_t sizes[5] = {random_int(1, 2), in};
  int64_t kernel[3], stride[3], padding[3], dilation[3], extra[3];
  for (size_t d = 0; d < rank; ++d) {
    kernel[d] = random_int(1, rank == 3 ? 2 : 3);
    stride[d] = random_int(1, 3);
    dilation[d] = random_int(1, rank == 3 ? 2 : 3);
    const int64_t span = (kernel[d] - 1) * dilation[d] + 1;
    padding[d] = random_int(0, (span - 1) / 2);
    extra[d] = random_int(0, (stride[d] > dilation[d] ? stride[d] : dilation[d]) - 1);
    sizes[2 + d] = random_int(0, 2) + (transposed ? 1 : span);
  }
  tn_conv_options* o = options_of(rank, transposed, in, groups * random_int(1, 2), 1);
  OK(tn_conv_options_set_kernel_size(o, kernel, rank));
  OK(tn_conv_options_set_stride(o, stride, rank));
  OK(tn_conv_options_set_padding(o, padding, rank));
  OK(tn_conv_options_set_dilation(o, dilation, rank));
  OK(tn_conv_options_set_groups(o, groups));
  if (transposed) OK(tn_conv_options_set_output_padding(o, extra, rank));
  const size_t skip = random_int(0, 3) == 0;
  const tn_module* conv = randomize(layer(o));
  const problem p = {o, either_layout(random_tensor(dtype, sizes + skip, rank + 2 - skip)),
                     as_dtype(parameter(conv, "weight"), dtype),
                     as_dtype(parameter(conv, "bias"), dtype)};
  set_context("%s on rank %zu", printed(o), rank_of(p.x));
  return p;
}

static void modules_are_their_functions(void) {
  for (size_t round = 0; round < 36; ++round) {
    const bool transposed = round % 2;
    const problem p = random_problem(1 + round % 3, transposed, TN_FLOAT32);
    tn_module* conv = layer(p.options);
    assign(parameter(conv, "weight"), p.weight);
    assign(parameter(conv, "bias"), p.bias);
    ASSERT_CLOSE(
        forward(conv, p.x),
        TENSOR((transposed ? tn_conv_transpose : tn_conv)(p.x, p.weight, p.bias, p.options, OUT)),
        1e-6);
    CHECK_MODULE(conv, p.x);
    CHECK_AGAINST_FLOAT64(conv, 1e-5, p.x);
  }
}

// ---- Values ----

static void null_options_are_the_defaults(void) {
  tn_tensor *x = SIGNAL(1, 2, 3), *weight = SIGNAL(1, 10), *bias = VECTOR(TN_FLOAT32, 100);
  ASSERT_VALUES(TENSOR(tn_conv(x, weight, NULL, NULL, OUT)), 21, 32);
  ASSERT_VALUES(TENSOR(tn_conv(x, weight, bias, NULL, OUT)), 121, 132);
  ASSERT_VALUES(TENSOR(tn_conv_transpose(x, weight, bias, NULL, OUT)), 101, 112, 123, 130);
  ASSERT_VALUES(TENSOR(tn_conv_input_gradient(DIMS(1, 1, 4), weight, x, NULL, OUT)), 1, 12, 23, 30);
  ASSERT_VALUES(TENSOR(tn_conv_weight_gradient(x, DIMS(1, 1, 2), weight, NULL, OUT)), 21, 32);
  tn_tensor* y = TENSOR(tn_conv(RANDOM(2, 4, 5, 6), RANDOM(3, 4, 2, 2), NULL, NULL, OUT));
  assert_true(GET(bool, tn_tensor_is_contiguous(y, TN_MEMORY_FORMAT_CHANNELS_LAST, OUT)));
}

static void same_puts_the_odd_cell_last_and_valid_pads_nothing(void) {
  tn_tensor *x = SIGNAL(1, 2, 3, 4), *weight = SIGNAL(1, 10);
  tn_conv_options* o = forward_options(1);
  OK(tn_conv_options_set_padding_rule(o, TN_PADDING_RULE_VALID));
  ASSERT_VALUES(TENSOR(tn_conv(x, weight, NULL, o, OUT)), 21, 32, 43);
  OK(tn_conv_options_set_padding_rule(o, TN_PADDING_RULE_SAME));
  ASSERT_VALUES(TENSOR(tn_conv(x, weight, NULL, o, OUT)), 21, 32, 43, 4);
  OK(tn_conv_options_set_dilation(o, DIMS(3)));
  ASSERT_VALUES(TENSOR(tn_conv(x, weight, NULL, o, OUT)), 30, 41, 2, 3);
  ASSERT_VALUES(TENSOR(tn_conv_input_gradient(DIMS(1, 1, 4), weight, x, o, OUT)), 2, 3, 14, 20);
  ASSERT_VALUES(TENSOR(tn_conv_weight_gradient(x, DIMS(1, 1, 2), x, o, OUT)), 20, 11);
  OK(tn_conv_options_set_padding_mode(o, TN_PAD_MODE_CIRCULAR));
  ASSERT_VALUES(TENSOR(tn_conv(x, weight, NULL, o, OUT)), 34, 41, 12, 23);
}

static void padding_modes_pad_before_convolving(void) {
  const double expected[4][4] = {
      {10, 21, 32, 3}, {12, 21, 32, 23}, {11, 21, 32, 33}, {13, 21, 32, 13}};
  const tn_pad_mode modes[] = {TN_PAD_MODE_CONSTANT, TN_PAD_MODE_REFLECT, TN_PAD_MODE_REPLICATE,
                               TN_PAD_MODE_CIRCULAR};
  for (tn_pad_mode mode = 0; mode < 4; ++mode) {
    tn_conv_options* o = forward_options(1);
    OK(tn_conv_options_set_padding(o, DIMS(1)));
    OK(tn_conv_options_set_padding_mode(o, mode));
    ASSERT_VALUES_CLOSE(TENSOR(tn_conv(SIGNAL(1, 2, 3), SIGNAL(1, 10), NULL, o, OUT)),
                        expected[mode], 4, 0);

    o = options_of(3, false, 2, 2, 2);
    OK(tn_conv_options_set_padding(o, DIMS(0, 1, 2)));
    OK(tn_conv_options_set_padding_mode(o, mode));
    tn_module* conv = layer(o);
    tn_tensor *x = RANDOM(1, 2, 2, 3, 3), *weight = parameter(conv, "weight");
    tn_tensor* padded = TENSOR(tn_pad(x, DIMS(2, 2, 1, 1, 0, 0), modes[mode], 0, OUT));
    tn_tensor* y = forward(conv, x);
    ASSERT_CLOSE(y, TENSOR(tn_conv(padded, weight, parameter(conv, "bias"), NULL, OUT)), 1e-6);
    ASSERT_CLOSE(TENSOR(tn_conv_weight_gradient(x, DIMS_OF(weight), y, o, OUT)),
                 TENSOR(tn_conv_weight_gradient(padded, DIMS_OF(weight), y, NULL, OUT)), 1e-5);
    CHECK_MODULE(conv, x);
    CHECK_MODULE_GRADIENTS(conv, x);
  }
}

static void output_padding_extends_the_end(void) {
  tn_tensor *x = SIGNAL(1, 2), *weight = SIGNAL(1, 10, 100), *bias = VECTOR(TN_FLOAT32, 0.5);
  tn_conv_options* o = transposed_options(1);
  OK(tn_conv_options_set_stride(o, DIMS(2)));
  OK(tn_conv_options_set_output_padding(o, DIMS(1)));
  ASSERT_VALUES(TENSOR(tn_conv_transpose(x, weight, bias, o, OUT)), 1.5, 10.5, 102.5, 20.5, 200.5,
                0.5);
  // With padding, the added cell is one that the padding would have cut off.
  OK(tn_conv_options_set_padding(o, DIMS(1)));
  ASSERT_VALUES(TENSOR(tn_conv_transpose(x, weight, NULL, o, OUT)), 10, 102, 20, 200);
}

static void a_second_input_sets_the_output_size(void) {
  tn_conv_options* o = options_of(1, true, 1, 1, 3);
  OK(tn_conv_options_set_stride(o, DIMS(2)));
  tn_module* up = layer(o);
  tn_tensor *x = SIGNAL(1, 2), *like = constant(RANDOM(1, 7, 6));
  ASSERT_SHAPE(FORWARD(up, x, NULL), 1, 1, 5);
  ASSERT_SHAPE(FORWARD(up, x, RANDOM(5)), 1, 1, 5);
  OK(tn_conv_options_set_output_padding(o, DIMS(1)));
  ASSERT_SAME(FORWARD(up, x, like),
              TENSOR(tn_conv_transpose(x, parameter(up, "weight"), parameter(up, "bias"), o, OUT)));
  CHECK_MODULE(up, x, like);
  CHECK_MODULE_GRADIENTS(up, x, like);
  FAILS(tn_module_forward_many(up, TENSORS(x, RANDOM(7)), OUT), TN_ERROR_SHAPE,
        "must be 5 or up to 1 more, but 7");
  FAILS(tn_module_forward_many(up, TENSORS(x, RANDOM(4)), OUT), TN_ERROR_SHAPE, "but 4");
  FAILS(tn_module_forward_many(layer(transposed_options(2)), TENSORS(RANDOM(4, 2, 2), RANDOM(4)),
                               OUT),
        TN_ERROR_SHAPE, "rank 2 or more");
}

static void function_options_need_only_the_rank(void) {
  tn_conv_options* o = NEW(conv_options, tn_conv_options_create(1, OUT));
  OK(tn_conv_options_set_stride(o, DIMS(2)));
  ASSERT_VALUES(TENSOR(tn_conv(SIGNAL(1, 2, 3, 4), SIGNAL(1, 10), NULL, o, OUT)), 21, 43);
  o = NEW(conv_options, tn_conv_transpose_options_create(1, OUT));
  OK(tn_conv_options_set_stride(o, DIMS(2)));
  ASSERT_VALUES(TENSOR(tn_conv_transpose(SIGNAL(1, 2), SIGNAL(1, 10), NULL, o, OUT)), 1, 10, 2, 20);
  FAILS(tn_conv_options_create(0, OUT), TN_ERROR_INVALID_ARGUMENT, "from 1 to 3, got 0");
  FAILS(tn_conv_transpose_options_create(4, OUT), TN_ERROR_INVALID_ARGUMENT, "from 1 to 3, got 4");
}

static void output_padding_may_reach_the_stride_below_the_dilation(void) {
  tn_tensor *x = with_grad(SIGNAL(1, 2)), *weight = with_grad(SIGNAL(1, 10));
  tn_conv_options* o = transposed_options(1);
  OK(tn_conv_options_set_dilation(o, DIMS(3)));
  OK(tn_conv_options_set_output_padding(o, DIMS(2)));
  tn_tensor* y = TENSOR(tn_conv_transpose(x, weight, NULL, o, OUT));
  ASSERT_VALUES(y, 1, 2, 0, 10, 20, 0, 0);
  send_back(y, SIGNAL(1, 2, 3, 4, 5, 6, 7));
  ASSERT_VALUES(grad_of(x), 41, 52);
  ASSERT_VALUES(grad_of(weight), 5, 14);

  // Enough channels for the fast algorithms.
  o = options_of(2, true, 24, 24, 3);
  OK(tn_conv_options_set_dilation(o, DIMS(2, 3)));
  OK(tn_conv_options_set_output_padding(o, DIMS(1, 2)));
  CHECK_AGAINST_FLOAT64(layer(o), 3e-5, RANDOM(1, 24, 14, 15));
}

// ---- Shapes ----

static void an_unbatched_input_is_a_batch_of_one(void) {
  for (int transposed = 0; transposed < 2; ++transposed) {
    tn_module* conv = layer(options_of(2, transposed, 4, 6, 3));
    tn_tensor* x = RANDOM(4, 5, 6);
    tn_tensor* batched = forward(conv, TENSOR(tn_unsqueeze(x, 0, OUT)));
    ASSERT_SAME(forward(conv, x), TENSOR(tn_squeeze(batched, 0, OUT)));
  }
}

static void assert_zeros(const tn_tensor* actual, const tn_tensor* model) {
  ASSERT_SAME(actual, TENSOR(tn_zeros_like(model, OUT)));
}

static void empty_batches_and_channels_pass_through(void) {
  const int64_t cases[][3] = {{0, 4, 6}, {2, 0, 6}, {2, 4, 0}};  // batch, in, out
  for (size_t i = 0; i < 4 * COUNT_OF(cases); ++i) {
    const int64_t batch = cases[i / 4][0], in = cases[i / 4][1], out = cases[i / 4][2];
    const bool transposed = i & 1;
    const tn_dtype dtype = i & 2 ? TN_FLOAT64 : TN_FLOAT32;
    set_context("case %zu", i);
    tn_module* conv = randomize(layer(options_of(2, transposed, in, out, 3)));
    OK(tn_module_to_dtype(conv, dtype));
    tn_tensor* x = with_grad(random_tensor(dtype, DIMS(batch, in, 5, 5)));
    tn_tensor* y = forward(conv, x);
    const int64_t size = transposed ? 7 : 3;
    tn_tensor* bias = TENSOR(tn_reshape(parameter(conv, "bias"), DIMS(out, 1, 1), OUT));
    ASSERT_SAME(y, TENSOR(tn_expand(bias, DIMS(batch, out, size, size), OUT)));
    send_back(y, NULL);
    assert_zeros(grad_of(x), x);
    assert_zeros(grad_of(parameter(conv, "weight")), parameter(conv, "weight"));
    ASSERT_SAME(grad_of(parameter(conv, "bias")),
                TENSOR(tn_full(DIMS(out), (double)(batch * size * size), dtype, NULL, OUT)));
  }
  FAILS(tn_module_forward(layer(forward_options(1)), RANDOM(1, 4, 0), OUT), TN_ERROR_SHAPE,
        "may be empty");
  FAILS(tn_module_forward(layer(transposed_options(1)), RANDOM(1, 4, 0), OUT), TN_ERROR_SHAPE,
        "may be empty");
}

static void partial_shapes_give_what_can_be_known(void) {
  const int64_t any = TN_UNKNOWN;
  tn_conv_options *o = forward_options(2), *t = transposed_options(2);
  OK(tn_conv_options_set_stride(o, DIMS(2)));
  OK(tn_conv_options_set_stride(t, DIMS(2)));
  assert_string_equal(output_shape(layer(o), SHAPE(any, any, 9, any)), "(*, 6, 4, *)");
  assert_string_equal(output_shape(layer(t), SHAPE(any, any, 9, any)), "(*, 6, 19, *)");
  assert_string_equal(output_shape(layer(o), SHAPE(any, any, 3)), "(6, *, 1)");
  assert_string_equal(output_shape(layer(o), NEW(shape, tn_shape_create_unknown(OUT))), "(*)");
  FAILS(tn_module_output_shape(layer(o), SHAPE(any, 5, any, any), TN_FLOAT32, OUT), TN_ERROR_SHAPE,
        "Conv2d: expected 4 input channels, got shape (*, 5, *, *)");
  FAILS(tn_module_output_shape(layer(o), SHAPE(any, any, any, 2), TN_FLOAT32, OUT), TN_ERROR_SHAPE,
        "the kernel spans 3 cells of dimension 3");
}

// ---- Gradients ----

static void gradients_match_finite_differences(void) {
  for (size_t round = 0; round < 36; ++round) {
    const bool transposed = round % 2;
    const problem p = random_problem(1 + round % 3, transposed, TN_FLOAT64);
    CHECK_GRADIENTS(
        TENSOR((transposed ? tn_conv_transpose : tn_conv)(p.x, p.weight, p.bias, p.options, OUT)),
        p.x, p.weight, p.bias);
  }
}

static void the_gradient_functions_match_backward_and_have_gradients(void) {
  for (size_t round = 0; round < 15; ++round) {
    const problem p = random_problem(1 + round % 3, false, TN_FLOAT64);
    tn_tensor* y = TENSOR(tn_conv(with_grad(p.x), with_grad(p.weight), NULL, p.options, OUT));
    tn_tensor* grad = random_tensor(TN_FLOAT64, DIMS_OF(y));
    send_back(y, grad);
    ASSERT_CLOSE(TENSOR(tn_conv_input_gradient(DIMS_OF(p.x), p.weight, grad, p.options, OUT)),
                 grad_of(p.x), 1e-12);
    ASSERT_CLOSE(TENSOR(tn_conv_weight_gradient(p.x, DIMS_OF(p.weight), grad, p.options, OUT)),
                 grad_of(p.weight), 1e-12);
    CHECK_GRADIENTS(TENSOR(tn_conv_input_gradient(DIMS_OF(p.x), p.weight, grad, p.options, OUT)),
                    p.weight, grad);
    CHECK_GRADIENTS(TENSOR(tn_conv_weight_gradient(p.x, DIMS_OF(p.weight), grad, p.options, OUT)),
                    p.x, grad);
  }
}

// ---- Errors ----

static void functions_name_what_does_not_fit(void) {
  tn_tensor *x = RANDOM(2, 4, 5), *weight = RANDOM(6, 4, 3), *y = RANDOM(2, 6, 3);
  const tn_code shape = TN_ERROR_SHAPE, invalid = TN_ERROR_INVALID_ARGUMENT;
  FAILS(tn_conv(y, weight, NULL, NULL, OUT), shape, "4 input channels, got shape (2, 6, 3)");
  FAILS(tn_conv_transpose(x, weight, NULL, NULL, OUT), shape, "expected 6 input channels");
  FAILS(tn_conv(RANDOM(5), weight, NULL, NULL, OUT), shape, "an input of rank 2 or 3");
  FAILS(tn_conv(x, RANDOM(6, 4), NULL, NULL, OUT), shape, "a weight of rank 3 to 5");
  FAILS(tn_conv(x, weight, NULL, forward_options(2), OUT), shape, "a weight of rank 4");
  FAILS(tn_conv(x, RANDOM(6, 4, 0), NULL, NULL, OUT), shape, "a kernel with sizes from 1");
  FAILS(tn_conv(x, RANDOM(6, 4, 6), NULL, NULL, OUT), shape, "the kernel spans 6 cells");
  FAILS(tn_conv(x, weight, RANDOM(4), NULL, OUT), shape, "a bias of shape (6)");
  FAILS(tn_conv_transpose(y, weight, RANDOM(6), NULL, OUT), shape, "a bias of shape (4)");
  FAILS(tn_conv(as_dtype(x, TN_INT64), weight, NULL, NULL, OUT), invalid, "float32 or float64");
  FAILS(tn_conv(x, as_dtype(weight, TN_FLOAT64), NULL, NULL, OUT), invalid,
        "the weight is float64");
  FAILS(tn_conv(x, weight, as_dtype(RANDOM(6), TN_FLOAT64), NULL, OUT), invalid,
        "the bias is float64");
  FAILS(tn_conv(x, weight, NULL, transposed_options(1), OUT), invalid, "of a ConvTranspose1d");
  FAILS(tn_conv_transpose(y, weight, NULL, forward_options(1), OUT), invalid, "of a Conv1d");

  tn_conv_options* o = forward_options(1);
  OK(tn_conv_options_set_groups(o, 4));
  FAILS(tn_conv(x, RANDOM(6, 1, 3), NULL, o, OUT), shape, "4 groups do not divide");
  OK(tn_conv_options_set_stride(o, DIMS(0)));
  FAILS(tn_conv(x, weight, NULL, o, OUT), invalid, "stride must be from 1");
  o = transposed_options(1);
  OK(tn_conv_options_set_padding(o, DIMS(3)));
  FAILS(tn_conv_transpose(y, weight, NULL, o, OUT), shape, "leaves no output");

  REFUSES_BAD_HANDLES(tn_conv(BAD_HANDLE, weight, NULL, NULL, OUT));
  REFUSES_BAD_HANDLES(tn_conv(x, BAD_HANDLE, NULL, NULL, OUT));
  REFUSES_BAD_HANDLES(tn_conv_transpose(BAD_HANDLE, weight, NULL, NULL, OUT));
  FAILS(tn_conv(x, weight, wrong_handle(), NULL, OUT), TN_ERROR_INVALID_HANDLE, "bias");
  FAILS(tn_conv(x, weight, NULL, wrong_handle(), OUT), TN_ERROR_INVALID_HANDLE, "options");
}

static void the_gradient_functions_check_the_sizes_they_are_given(void) {
  tn_tensor *x = RANDOM(2, 4, 5), *weight = RANDOM(6, 4, 3), *y = RANDOM(2, 6, 3);
  const tn_code shape = TN_ERROR_SHAPE;
  FAILS(tn_conv_input_gradient(DIMS(2, 4, 6), weight, y, NULL, OUT), shape, "shape (2, 6, 4)");
  FAILS(tn_conv_input_gradient(DIMS(4, 5), weight, y, NULL, OUT), shape, "input_sizes [4, 5]");
  FAILS(tn_conv_weight_gradient(x, DIMS(6, 4, 2), y, NULL, OUT), shape, "shape (2, 6, 4)");
  FAILS(tn_conv_weight_gradient(x, DIMS(6, 3, 3), y, NULL, OUT), shape, "3 input channels");
  for (size_t i = 0; i < 3; ++i) {
    int64_t input_sizes[] = {2, 4, 5}, weight_sizes[] = {6, 4, 3};
    input_sizes[i] = weight_sizes[i] = -1;
    FAILS(tn_conv_input_gradient(input_sizes, 3, weight, y, NULL, OUT), shape, "input_sizes");
    FAILS(tn_conv_weight_gradient(x, weight_sizes, 3, y, NULL, OUT), shape, "weight_sizes");
  }
  FAILS(tn_conv_weight_gradient(x, DIMS(6, 4, 3), as_dtype(y, TN_FLOAT64), NULL, OUT),
        TN_ERROR_INVALID_ARGUMENT, "gradient to be float32");
  tn_conv_options* o = forward_options(1);
  FAILS(tn_conv_weight_gradient(x, EMPTY, y, o, OUT), shape, "a weight of rank 3");
  OK(tn_conv_options_set_padding_mode(o, TN_PAD_MODE_REPLICATE));
  FAILS(tn_conv_input_gradient(DIMS(2, 4, 5), weight, y, o, OUT), TN_ERROR_UNIMPLEMENTED,
        "replicate");
  REFUSES_BAD_HANDLES(tn_conv_input_gradient(DIMS(2, 4, 5), BAD_HANDLE, y, NULL, OUT));
  REFUSES_BAD_HANDLES(tn_conv_input_gradient(DIMS(2, 4, 5), weight, BAD_HANDLE, NULL, OUT));
  REFUSES_BAD_HANDLES(tn_conv_weight_gradient(BAD_HANDLE, DIMS(6, 4, 3), y, NULL, OUT));
  REFUSES_BAD_HANDLES(tn_conv_weight_gradient(x, DIMS(6, 4, 3), BAD_HANDLE, NULL, OUT));
}

static void overflowing_sizes_are_refused(void) {
  const tn_code limit = TN_ERROR_LIMIT;
  FAILS(tn_conv_create(options_of(1, false, 1LL << 40, 1LL << 40, 1), NULL, OUT), limit,
        "overflow");
  FAILS(tn_conv_create(options_of(3, true, 1, 1, INT32_MAX), NULL, OUT), limit, "overflow");
  tn_tensor *x = RANDOM(1, 1, 2, 2, 2), *weight = RANDOM(1, 1, 1, 1, 1);
  tn_conv_options *o = options_of(3, false, 1, 1, 1), *t = options_of(3, true, 1, 1, 1);
  OK(tn_conv_options_set_padding(o, DIMS(INT32_MAX)));
  OK(tn_conv_options_set_stride(t, DIMS(INT32_MAX)));
  FAILS(tn_conv(x, weight, NULL, o, OUT), limit, "overflow");
  FAILS(tn_conv_transpose(x, weight, NULL, t, OUT), limit, "overflow");
  FAILS(tn_conv_input_gradient(DIMS(1, 1, INT64_MAX, 1, 1), weight, x, o, OUT), limit, "overflow");
  FAILS(tn_module_output_shape(layer(t), SHAPE(1, 1, 1LL << 40, 1, 1), TN_FLOAT32, OUT), limit,
        "overflow");
}

static void lift_the_memory_limit(void* unused) {
  (void)unused;
  tn_error_destroy(tn_memory_set_max_bytes(0));
}

// The results are tiny, so the work and the memory must be too.
static void the_largest_steps_cost_nothing(void) {
  own(scratch(1, 1), lift_the_memory_limit);
  OK(tn_memory_set_max_bytes(64 << 20));
  for (size_t i = 0; i < 18; ++i) {
    const size_t rank = 1 + i % 3, kind = i / 3 % 3;
    const int64_t channels = 16;
    tn_conv_options* o = options_of(rank, kind == 2, channels, channels, kind == 2 ? 2 : 3);
    OK(tn_conv_options_set_groups(o, i < 9 ? 1 : channels));
    OK((kind == 1 ? tn_conv_options_set_dilation : tn_conv_options_set_stride)(o, DIMS(INT32_MAX)));
    if (kind < 2) OK(tn_conv_options_set_padding(o, DIMS(INT32_MAX)));
    set_context("%s", printed(o));
    const int64_t size = kind == 2 ? 1 : 4;
    const int64_t sizes[] = {1, channels, size, size, size};
    CHECK_AGAINST_FLOAT64(layer(o), 1e-5, random_tensor(TN_FLOAT32, sizes, rank + 2));
  }
}

TEST_MAIN(TEST(options_hold_every_field), TEST(setters_refuse_what_no_layer_can_hold),
          TEST(invalid_options_make_no_module), TEST(modules_print_what_is_not_at_its_default),
          TEST(parameters_start_within_pytorchs_bounds), TEST(modules_are_their_functions),
          TEST(null_options_are_the_defaults),
          TEST(same_puts_the_odd_cell_last_and_valid_pads_nothing),
          TEST(padding_modes_pad_before_convolving), TEST(output_padding_extends_the_end),
          TEST(a_second_input_sets_the_output_size), TEST(function_options_need_only_the_rank),
          TEST(output_padding_may_reach_the_stride_below_the_dilation),
          TEST(an_unbatched_input_is_a_batch_of_one), TEST(empty_batches_and_channels_pass_through),
          TEST(partial_shapes_give_what_can_be_known), TEST(gradients_match_finite_differences),
          TEST(the_gradient_functions_match_backward_and_have_gradients),
          TEST(functions_name_what_does_not_fit),
          TEST(the_gradient_functions_check_the_sizes_they_are_given),
          TEST(overflowing_sizes_are_refused), TEST(the_largest_steps_cost_nothing))
