// Each convolution algorithm, on every vector target, against direct summation in double.
#include <math.h>
#include <tenon/conv.h>
#include <tenon/device.h>
#include <tenon/tensor.h>

#include "support/test.h"

// The last `rank` of the three axes are in use.
typedef struct {
  size_t rank;
  int64_t batch, groups, in, out;  // channels in each group
  int64_t size[3], kernel[3], stride[3], padding[3], dilation[3];
} shape;

typedef struct {
  tn_conv_options* options;
  tn_tensor *x, *weight, *bias, *grad;
} problem;

typedef struct {
  tn_tensor *y, *grad_x, *grad_weight;
} results;

static shape cube(size_t rank, int64_t in, int64_t out, int64_t size, int64_t kernel) {
  shape s = {rank, 1, 1, in, out, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}, {0, 0, 0}, {1, 1, 1}};
  for (size_t d = 3 - rank; d < 3; ++d) {
    s.size[d] = size;
    s.kernel[d] = kernel;
    s.padding[d] = kernel / 2;
  }
  return s;
}

static int64_t span(const shape* s, size_t d) { return (s->kernel[d] - 1) * s->dilation[d] + 1; }
static int64_t output_size(const shape* s, size_t d) {
  return (s->size[d] + 2 * s->padding[d] - span(s, d)) / s->stride[d] + 1;
}

// Gives each axis random padding, and a size of up to `largest` that the kernel fits.
static void vary_sizes(shape* s, int64_t largest) {
  for (size_t d = 3 - s->rank; d < 3; ++d) {
    s->padding[d] = random_int(0, span(s, d) / 2 + 1);
    s->size[d] = random_int(1, largest);
    if (s->size[d] + 2 * s->padding[d] < span(s, d)) s->size[d] = span(s, d) - 2 * s->padding[d];
  }
}

static tn_tensor* random_of(const shape* s, int64_t first, int64_t second, const int64_t* spatial) {
  int64_t sizes[5] = {first, second};
  for (size_t d = 0; d < s->rank; ++d) sizes[2 + d] = spatial[3 - s->rank + d];
  return random_tensor(TN_FLOAT32, sizes, s->rank + 2);
}

static const char* three(const int64_t* sizes) {
  return format_text("%dx%dx%d", (int)sizes[0], (int)sizes[1], (int)sizes[2]);
}

static problem pose(const shape* s) {
  set_context(
      "batch %d, %d groups of %d to %d, size %s, kernel %s, stride %s, padding %s, dilation %s",
      (int)s->batch, (int)s->groups, (int)s->in, (int)s->out, three(s->size), three(s->kernel),
      three(s->stride), three(s->padding), three(s->dilation));
  const size_t skip = 3 - s->rank;
  problem p;
  p.options = NEW(conv_options, (s->rank == 1   ? tn_conv1d_options_create
                                 : s->rank == 2 ? tn_conv2d_options_create
                                                : tn_conv3d_options_create)(0, 0, DIMS(1), OUT));
  OK(tn_conv_options_set_stride(p.options, s->stride + skip, s->rank));
  OK(tn_conv_options_set_padding(p.options, s->padding + skip, s->rank));
  OK(tn_conv_options_set_dilation(p.options, s->dilation + skip, s->rank));
  OK(tn_conv_options_set_groups(p.options, s->groups));
  const int64_t output[3] = {output_size(s, 0), output_size(s, 1), output_size(s, 2)};
  p.x = either_layout(random_of(s, s->batch, s->groups * s->in, s->size));
  p.weight = either_layout(random_of(s, s->groups * s->out, s->in, s->kernel));
  p.bias = random_tensor(TN_FLOAT32, DIMS(s->groups * s->out));
  p.grad = either_layout(random_of(s, s->batch, s->groups * s->out, output));
  return p;
}

static results compute(const problem* p) {
  return (results){
      TENSOR(tn_conv(p->x, p->weight, p->bias, p->options, OUT)),
      TENSOR(tn_conv_input_gradient(DIMS_OF(p->x), p->weight, p->grad, p->options, OUT)),
      TENSOR(tn_conv_weight_gradient(p->x, DIMS_OF(p->weight), p->grad, p->options, OUT))};
}

static results compute_in_float64(const problem* p) {
  const problem wide = {p->options, as_dtype(p->x, TN_FLOAT64), as_dtype(p->weight, TN_FLOAT64),
                        as_dtype(p->bias, TN_FLOAT64), as_dtype(p->grad, TN_FLOAT64)};
  return compute(&wide);
}

// The input cell under a tap of an output pixel, both counted in row-major order, or -1 in the
// padding.
static int64_t cell_under(const shape* s, int64_t pixel, int64_t tap) {
  int64_t cell = 0;
  for (int64_t d = 2, step = 1; d >= 0; step *= s->size[d--]) {
    const int64_t at = pixel % output_size(s, d) * s->stride[d] +
                       tap % s->kernel[d] * s->dilation[d] - s->padding[d];
    if (at < 0 || at >= s->size[d]) return -1;
    cell += at * step;
    pixel /= output_size(s, d);
    tap /= s->kernel[d];
  }
  return cell;
}

static results sum_plainly(const shape* s, const problem* p) {
  const int64_t cells = s->size[0] * s->size[1] * s->size[2];
  const int64_t pixels = output_size(s, 0) * output_size(s, 1) * output_size(s, 2);
  const int64_t taps = s->kernel[0] * s->kernel[1] * s->kernel[2];
  const int64_t outputs = s->groups * s->out;
  const double *x = values_of(p->x), *weight = values_of(p->weight), *bias = values_of(p->bias),
               *grad = values_of(p->grad);
  double* y = scratch(count_of(p->grad), sizeof(double));
  double* grad_x = scratch(count_of(p->x), sizeof(double));
  double* grad_weight = scratch(count_of(p->weight), sizeof(double));
  for (int64_t i = 0; i < s->batch * outputs * pixels; ++i) {
    const int64_t k = i / pixels % outputs;
    y[i] = bias[k];
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t cell = cell_under(s, i % pixels, tap);
      for (int64_t c = 0; c < s->in && cell >= 0; ++c) {
        const int64_t from = (i / pixels / s->out * s->in + c) * cells + cell;
        const int64_t by = (k * s->in + c) * taps + tap;
        y[i] += x[from] * weight[by];
        grad_x[from] += grad[i] * weight[by];
        grad_weight[by] += grad[i] * x[from];
      }
    }
  }
  return (results){f64(DIMS_OF(p->grad), y, count_of(p->grad)),
                   f64(DIMS_OF(p->x), grad_x, count_of(p->x)),
                   f64(DIMS_OF(p->weight), grad_weight, count_of(p->weight))};
}

static void assert_results(results actual, results expected, double tolerance) {
  assert_named_close("the output", actual.y, expected.y, tolerance);
  assert_named_close("the input gradient", actual.grad_x, expected.grad_x, tolerance);
  assert_named_close("the weight gradient", actual.grad_weight, expected.grad_weight, tolerance);
}

static void assert_float32(const problem* p, results expected, double tolerance) {
  FOR_EACH_VECTOR_TARGET {
    const size_t mark = scope_mark();
    assert_results(compute(p), expected, tolerance);
    drop_since(mark);
  }
}

// Small shapes check the float64 path too, which larger ones then rely on.
static void check_plainly(const shape* s) {
  const size_t mark = scope_mark();
  const problem p = pose(s);
  const results expected = sum_plainly(s, &p);
  assert_results(compute_in_float64(&p), expected, 1e-12);
  assert_float32(&p, expected, 3e-5);
  drop_since(mark);
}

static void check(const shape* s) {
  const size_t mark = scope_mark();
  const problem p = pose(s);
  assert_float32(&p, compute_in_float64(&p), 3e-5);
  drop_since(mark);
}

static bool differ(const tn_tensor* a, const tn_tensor* b) {
  const double *first = values_of(a), *second = values_of(b);
  for (size_t i = 0, count = count_of(a); i < count; ++i) {
    if (first[i] != second[i]) return true;
  }
  return false;
}

static shape any_geometry(void) {
  shape s = cube((size_t)random_int(1, 3), 1, 1, 1, 1);
  s.batch = random_int(1, 3);
  for (size_t d = 3 - s.rank; d < 3; ++d) {
    s.kernel[d] = random_int(1, 6 - (int64_t)s.rank);
    s.stride[d] = random_bool() ? 1 : random_int(2, 4);
    s.dilation[d] = random_bool() ? 1 : random_int(2, 3);
  }
  vary_sizes(&s, s.rank == 1 ? 300 : s.rank == 2 ? 17 : 7);
  return s;
}

static void any_geometry_matches_plain_sums(void) {
  for (int round = 0; round < 120; ++round) {
    shape s = any_geometry();
    s.groups = random_bool() ? 1 : random_int(2, 3);
    s.in = random_int(1, random_bool() ? 3 : 20);
    s.out = random_int(1, random_bool() ? 3 : 40);
    check_plainly(&s);
  }
}

static void depthwise_matches_plain_sums(void) {
  for (int round = 0; round < 50; ++round) {
    shape s = any_geometry();
    s.groups = random_int(2, round % 8 == 0 ? 300 : 70);
    check_plainly(&s);
  }
}

// Rows shorter and longer than a block of pixels, with more padding than the kernel reaches too.
static void depthwise_slides_along_rows_of_any_length(void) {
  for (int64_t width = 1; width <= 26; ++width) {
    for (int64_t kernel = 3; kernel <= 7; kernel += 2) {
      shape s = cube(2, 1, 1, 3, kernel);
      s.groups = random_int(16, 40);
      s.size[2] = width;
      s.stride[2] = random_int(1, 2);
      s.padding[2] += width % 5 == 0 ? 12 : random_int(0, 1);
      check_plainly(&s);
    }
  }
}

static void winograd_takes_any_channels_and_sizes(void) {
  const int64_t kernels[] = {3, 3, 3, 3, 1, 2, 5};
  for (int round = 0; round < 60; ++round) {
    shape s = cube((size_t)random_int(1, 3), random_int(8, 45), random_int(8, 45), 1, 1);
    s.batch = random_int(1, 2);
    s.groups = round % 5 == 0 ? 2 : 1;
    for (size_t d = 3 - s.rank; d < 3; ++d) {
      s.kernel[d] = kernels[random_int(0, 6)];
      s.dilation[d] = round % 4 == 0 ? random_int(1, 3) : 1;
    }
    vary_sizes(&s, s.rank == 1 ? 900 : s.rank == 2 ? 36 : 11);
    check(&s);
  }
}

static void strided_kernels_split_into_phases(void) {
  for (int round = 0; round < 16; ++round) {
    shape s = cube((size_t)random_int(2, 3), random_int(14, 36), random_int(14, 36), 1,
                   random_int(2, 6 - round % 2 * 2));
    for (size_t d = 3 - s.rank; d < 3; ++d) s.stride[d] = 2;
    vary_sizes(&s, s.rank == 2 ? 40 : 12);
    check(&s);
  }
}

static void many_channels_go_in_stages_and_blocks(void) {
  const shape shapes[] = {cube(2, 803, 70, 5, 1),  cube(2, 790, 19, 3, 3), cube(2, 20, 1100, 4, 1),
                          cube(2, 130, 135, 7, 3), cube(3, 70, 66, 5, 3),  cube(1, 9, 530, 40, 3),
                          cube(2, 1, 3, 24, 21)};
  for (size_t i = 0; i < COUNT_OF(shapes); ++i) check(&shapes[i]);
}

static void many_pixels_go_in_slices(void) {
  shape shapes[] = {cube(2, 17, 16, 90, 3), cube(3, 16, 9, 25, 3), cube(3, 1, 16, 22, 3),
                    cube(2, 24, 10, 70, 1), cube(2, 1, 1, 60, 3)};
  shapes[4].groups = 20;
  for (size_t i = 0; i < COUNT_OF(shapes); ++i) check(&shapes[i]);
}

static void views_need_no_particular_strides(void) {
  for (int round = 0; round < 12; ++round) {
    shape s = round % 2 == 0 ? cube(2, 16, 20, 12, 3) : any_geometry();
    s.groups = round % 3 == 0 ? 4 : 1;
    problem p = pose(&s);
    const results expected = sum_plainly(&s, &p);
    p = (problem){p.options, scattered(p.x), scattered(p.weight), scattered(p.bias),
                  scattered(p.grad)};
    assert_float32(&p, expected, 3e-5);
  }
}

static void the_switch_turns_winograd_off(void) {
  const shape s = cube(3, 32, 32, 12, 3);
  const problem p = pose(&s);
  const results fast = compute(&p);
  OK(tn_device_set_winograd(NULL, false));
  const results direct = compute(&p);
  OK(tn_device_set_winograd(NULL, true));
  assert_results(direct, compute_in_float64(&p), 2e-6);
  assert_true(differ(fast.y, direct.y));
  assert_true(differ(fast.grad_x, direct.grad_x));
  assert_true(differ(fast.grad_weight, direct.grad_weight));
}

static void poison(tn_tensor* tensor, double value) {
  double* values = values_of(tensor);
  values[random_int(0, (int64_t)count_of(tensor) - 1)] = value;
  assign(tensor, f32(DIMS_OF(tensor), values, count_of(tensor)));
}

static void infinity_and_nan_stay_where_direct_sums_put_them(void) {
  for (int round = 0; round < 8; ++round) {
    shape s = cube(2 + (size_t)round % 2, 16, 16, round % 2 == 0 ? 19 : 10, 3);
    // Without padding, no zero meets an infinity.
    s.padding[0] = s.padding[1] = s.padding[2] = 0;
    const problem p = pose(&s);
    poison(round < 4 ? p.x : p.grad, round % 4 < 2 ? INFINITY : NAN);
    assert_float32(&p, sum_plainly(&s, &p), 3e-5);
  }
}

static void results_repeat_across_threads_and_cached_weights(void) {
  const int64_t threads = GET(int64_t, tn_device_get_threads(NULL, OUT));
  shape shapes[] = {cube(3, 20, 40, 18, 3), cube(2, 100, 100, 7, 3), cube(2, 70, 90, 40, 1),
                    cube(2, 1, 1, 40, 3)};
  shapes[3].groups = 40;
  for (size_t i = 0; i < COUNT_OF(shapes); ++i) {
    const problem p = pose(&shapes[i]);
    OK(tn_device_set_threads(NULL, 1));
    const results alone = compute(&p);
    for (int64_t count = 2; count <= 64; count = count * 3 + 1) {
      OK(tn_device_set_threads(NULL, count));
      assert_results(compute(&p), alone, 0);
    }
  }
  OK(tn_device_set_threads(NULL, threads));
}

static void cached_weights_follow_writes(void) {
  shape shapes[] = {cube(2, 32, 32, 16, 3), cube(2, 8, 8, 6, 1), cube(2, 1, 1, 6, 3)};
  shapes[2].groups = 8;
  for (size_t i = 0; i < COUNT_OF(shapes); ++i) {
    const problem p = pose(&shapes[i]);
    for (int use = 0; use < 3; ++use) compute(&p);
    assign(p.weight, random_tensor(TN_FLOAT32, DIMS_OF(p.weight)));
    assert_float32(&p, sum_plainly(&shapes[i], &p), 3e-5);
  }
}

static void denormal_weights_count_as_zero_and_the_callers_mode_stays(void) {
  tn_tensor* weight = f32(DIMS(1, 1, 1), DOUBLES(1e-40));
  assert_true(
      item_of(TENSOR(tn_conv(f32(DIMS(1, 1, 1), DOUBLES(1e30)), weight, NULL, NULL, OUT))) == 0);
  volatile float tiny = 1e-40F;
  assert_true(tiny * 2 > tiny);
}

TEST_MAIN(TEST(any_geometry_matches_plain_sums), TEST(depthwise_matches_plain_sums),
          TEST(depthwise_slides_along_rows_of_any_length),
          TEST(winograd_takes_any_channels_and_sizes), TEST(strided_kernels_split_into_phases),
          TEST(many_channels_go_in_stages_and_blocks), TEST(many_pixels_go_in_slices),
          TEST(views_need_no_particular_strides), TEST(the_switch_turns_winograd_off),
          TEST(infinity_and_nan_stay_where_direct_sums_put_them),
          TEST(results_repeat_across_threads_and_cached_weights),
          TEST(cached_weights_follow_writes),
          TEST(denormal_weights_count_as_zero_and_the_callers_mode_stays))
