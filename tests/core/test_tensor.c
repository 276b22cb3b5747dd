// Making, reading, writing and printing tensors, and the autograd calls.
#include <math.h>
#include <tenon/autograd.h>
#include <tenon/device.h>
#include <tenon/elementwise.h>
#include <tenon/lists.h>
#include <tenon/module.h>
#include <tenon/shape.h>
#include <tenon/tensor.h>
#include <tenon/user_module.h>

#include "support/life_cycle.h"
#include "support/test.h"

// The first integer that a double cannot hold.
#define ODD_GIANT ((INT64_C(1) << 53) + 1)
#define ASSERT_PRINTS(tensor, text) \
  assert_string_equal(TEXT(tn_tensor_to_string(tensor, OUT)), text)

static int64_t integer_in(const tn_tensor* tensor) {
  return GET(int64_t, tn_tensor_item_int64(tensor, OUT));
}
static bool shares(const tn_tensor* a, const tn_tensor* b) {
  return GET(bool, tn_tensor_shares_memory(a, b, OUT));
}

static void data_types_have_names_and_sizes(void) {
  assert_string_equal(tn_dtype_name(TN_BFLOAT16), "bfloat16");
  assert_int_equal(tn_dtype_size(TN_INT16), 2);
  assert_null(tn_dtype_name(-1));
  assert_int_equal(tn_dtype_size(TN_UINT64 + 1), 0);
}

static void a_tensor_copies_its_data_and_describes_itself(void) {
  int16_t values[] = {1, 2, 3, 4, 5, 6};
  tn_device* device = NEW(device, tn_device_create_cpu(OUT));
  tn_tensor* x = TENSOR(tn_tensor_create(values, sizeof values, DIMS(2, 3), TN_INT16, device, OUT));
  values[0] = 9;
  CHECK_LIFE_CYCLE(tensor, x);
  ASSERT_VALUES(x, 1, 2, 3, 4, 5, 6);
  assert_int_equal(GET(int64_t, tn_tensor_rank(x, OUT)), 2);
  assert_int_equal(GET(int64_t, tn_tensor_numel(x, OUT)), 6);
  assert_int_equal(GET(int64_t, tn_tensor_size(x, -1, OUT)), 3);
  assert_int_equal(GET(int64_t, tn_tensor_stride(x, 0, OUT)), 3);
  ASSERT_INTS(tn_tensor_sizes(x, OUT), DIMS(2, 3));
  ASSERT_INTS(tn_tensor_strides(x, OUT), DIMS(3, 1));
  assert_int_equal(GET(tn_dtype, tn_tensor_dtype(x, OUT)), TN_INT16);
  assert_ptr_equal(NEW(device, tn_tensor_device(x, OUT)), device);
  assert_false(GET(bool, tn_tensor_is_meta(x, OUT)));
  FAILS(tn_tensor_size(x, 2, OUT), TN_ERROR_OUT_OF_RANGE, "dimension 2");
  ASSERT_SHAPE(TENSOR(tn_tensor_create(NULL, 0, DIMS(3, 0), TN_FLOAT32, NULL, OUT)), 3, 0);

  FAILS(tn_tensor_create(values, 10, DIMS(2, 3), TN_INT16, NULL, OUT), TN_ERROR_SHAPE,
        "takes 12 bytes, but bytes is 10");
  FAILS(tn_tensor_create(NULL, 12, DIMS(2, 3), TN_INT16, NULL, OUT), TN_ERROR_INVALID_ARGUMENT,
        "data is NULL");
  FAILS(tn_tensor_create(values, 12, DIMS(-2, -3), TN_INT16, NULL, OUT), TN_ERROR_INVALID_ARGUMENT,
        "negative");
  FAILS(tn_tensor_create(values, 0, DIMS(INT64_C(1) << 32, INT64_C(1) << 32), TN_INT8, NULL, OUT),
        TN_ERROR_LIMIT, "overflows");
  FAILS(tn_tensor_create(values, 2, EMPTY, 13, NULL, OUT), TN_ERROR_INVALID_ARGUMENT,
        "no tn_dtype");
  FAILS(tn_tensor_create(values, 2, EMPTY, TN_INT16, wrong_handle(), OUT), TN_ERROR_INVALID_HANDLE,
        "tn_device");
}

static void constants_keep_every_bit(void) {
  ASSERT_SHAPE(TENSOR(tn_empty(DIMS(2, 5), TN_BOOL, NULL, OUT)), 2, 5);
  for (tn_dtype dtype = 0; dtype <= TN_BFLOAT16; ++dtype) {
    tn_tensor* zeros = TENSOR(tn_zeros(DIMS(2), dtype, NULL, OUT));
    ASSERT_SAME(zeros, VECTOR(dtype, 0, 0));
    ASSERT_SAME(TENSOR(tn_ones(DIMS(2), dtype, NULL, OUT)), VECTOR(dtype, 1, 1));
    ASSERT_SAME(TENSOR(tn_ones_like(zeros, OUT)), VECTOR(dtype, 1, 1));
    ASSERT_SAME(TENSOR(tn_zeros_like(VECTOR(dtype, 1, 1), OUT)), zeros);
  }
  ASSERT_VALUES(TENSOR(tn_full(DIMS(2), -INFINITY, TN_FLOAT32, NULL, OUT)), -INFINITY, -INFINITY);
  ASSERT_VALUES(TENSOR(tn_full_like(VECTOR(TN_INT32, 0, 0), -2.9, OUT)), -2, -2);
  tn_tensor* scalar = TENSOR(tn_tensor_create_scalar(0.1, TN_FLOAT64, NULL, OUT));
  ASSERT_DIMS(scalar, EMPTY);
  ASSERT_NEAR(GET(double, tn_tensor_item(scalar, OUT)), 0.1, 0);

  tn_tensor* giant = TENSOR(tn_tensor_create_scalar_int64(ODD_GIANT, TN_INT64, NULL, OUT));
  assert_int_equal(integer_in(giant), ODD_GIANT);
  assert_int_equal(integer_in(TENSOR(tn_full_int64(DIMS(1, 1), INT64_MAX, TN_INT64, NULL, OUT))),
                   INT64_MAX);
  assert_int_equal(integer_in(TENSOR(tn_full_like_int64(giant, INT64_MIN, OUT))), INT64_MIN);
  OK(tn_tensor_fill_int64_inplace(giant, -ODD_GIANT));
  assert_int_equal(integer_in(giant), -ODD_GIANT);
  assert_int_equal(integer_in(VECTOR(TN_FLOAT32, -2.5)), -2);

  FAILS(tn_full(DIMS(1), 128, TN_INT8, NULL, OUT), TN_ERROR_OUT_OF_RANGE, "128 does not fit int8");
  FAILS(tn_full(DIMS(1), 1e39, TN_FLOAT32, NULL, OUT), TN_ERROR_OUT_OF_RANGE, "float32");
  FAILS(tn_tensor_fill_inplace(giant, NAN), TN_ERROR_OUT_OF_RANGE, "nan");
  FAILS(tn_tensor_item_int64(VECTOR(TN_FLOAT32, 1e19), OUT), TN_ERROR_OUT_OF_RANGE, "int64");
  FAILS(tn_tensor_item(VECTOR(TN_FLOAT32, 1, 2), OUT), TN_ERROR_SHAPE, "one element");
  FAILS(tn_zeros(DIMS(-1), TN_FLOAT32, NULL, OUT), TN_ERROR_INVALID_ARGUMENT, "negative");
  FAILS(tn_zeros(DIMS(INT64_MAX, 2), TN_FLOAT32, NULL, OUT), TN_ERROR_LIMIT, "overflows");
  FAILS(tn_empty(scratch(17, 8), 17, TN_FLOAT32, NULL, OUT), TN_ERROR_LIMIT, "16");
}

static void ranges_stop_short_of_their_end(void) {
  ASSERT_SAME(TENSOR(tn_arange(0, 1, 0.25, TN_FLOAT32, NULL, OUT)),
              VECTOR(TN_FLOAT32, 0, 0.25, 0.5, 0.75));
  ASSERT_VALUES(TENSOR(tn_arange(1, -1.1, -1, TN_FLOAT64, NULL, OUT)), 1, 0, -1);
  ASSERT_SAME(TENSOR(tn_arange_int64(5, 0, -2, TN_INT8, NULL, OUT)), VECTOR(TN_INT8, 5, 3, 1));
  ASSERT_SHAPE(TENSOR(tn_arange_int64(3, 3, 1, TN_INT64, NULL, OUT)), 0);
  assert_int_equal(
      integer_in(TENSOR(tn_arange_int64(ODD_GIANT, ODD_GIANT + 1, 1, TN_INT64, NULL, OUT))),
      ODD_GIANT);
  int64_t wide[3];
  OK(tn_tensor_read(TENSOR(tn_arange_int64(INT64_MIN, INT64_MAX, INT64_MAX, TN_INT64, NULL, OUT)),
                    wide, sizeof wide));
  assert_memory_equal(wide, ((int64_t[]){INT64_MIN, -1, INT64_MAX - 1}), sizeof wide);
  FAILS(tn_arange(0, 1, 0, TN_FLOAT32, NULL, OUT), TN_ERROR_INVALID_ARGUMENT, "steps of 0");
  FAILS(tn_arange(0, NAN, 1, TN_FLOAT32, NULL, OUT), TN_ERROR_INVALID_ARGUMENT, "nan");
  FAILS(tn_arange_int64(0, 5, -1, TN_INT64, NULL, OUT), TN_ERROR_INVALID_ARGUMENT, "steps of -1");
  FAILS(tn_arange(0, 1, 1e-30, TN_FLOAT32, NULL, OUT), TN_ERROR_LIMIT, "elements");
  FAILS(tn_arange_int64(0, 200, 1, TN_INT8, NULL, OUT), TN_ERROR_OUT_OF_RANGE, "199");
  FAILS(tn_arange(0, 2, 1, TN_BOOL, NULL, OUT), TN_ERROR_INVALID_ARGUMENT, "bool");
}

static void reading_and_writing_use_the_logical_order(void) {
  tn_tensor* x = counting_tensor(TN_INT32, DIMS(2, 3));
  tn_tensor* turned = TENSOR(tn_transpose(x, 0, 1, OUT));
  int32_t values[6];
  OK(tn_tensor_read(turned, values, sizeof values));
  assert_memory_equal(values, ((int32_t[]){0, 3, 1, 4, 2, 5}), sizeof values);
  OK(tn_tensor_write(turned, (int32_t[]){1, 2, 3, 4, 5, 6}, sizeof values));
  ASSERT_VALUES(x, 1, 3, 5, 2, 4, 6);
  FAILS(tn_tensor_read(x, values, 20), TN_ERROR_SHAPE, "takes 24 bytes");
  FAILS(tn_tensor_write(x, NULL, 24), TN_ERROR_INVALID_ARGUMENT, "data is NULL");
}

static void writes_in_place_broadcast_cast_and_survive_overlap(void) {
  tn_tensor* x = counting_tensor(TN_FLOAT32, DIMS(2, 3));
  OK(tn_tensor_copy_inplace(TENSOR(tn_narrow(x, 1, 1, 2, OUT)),
                            TENSOR(tn_narrow(x, 1, 0, 2, OUT))));
  ASSERT_VALUES(x, 0, 0, 1, 3, 3, 4);
  OK(tn_tensor_copy_inplace(x, VECTOR(TN_INT8, 7, 8, 9)));
  OK(tn_tensor_fill_inplace(TENSOR(tn_select(x, 1, 1, OUT)), 0.5));
  ASSERT_VALUES(x, 7, 0.5, 9, 7, 0.5, 9);
  FAILS(tn_tensor_copy_inplace(VECTOR(TN_FLOAT32, 1, 2, 3), x), TN_ERROR_SHAPE, "(2, 3)");
  FAILS(tn_tensor_copy_inplace(TENSOR(tn_expand(x, DIMS(2, 2, 3), OUT)), x),
        TN_ERROR_INVALID_ARGUMENT, "overlap");
  FAILS(tn_tensor_fill_inplace(with_grad(x), 0), TN_ERROR_STATE, "detach");
}

static void conversions_copy_only_when_they_must(void) {
  tn_tensor* x = counting_tensor(TN_FLOAT32, DIMS(2, 3, 4, 5));
  tn_tensor* last = TENSOR(tn_tensor_to_memory_format(x, TN_MEMORY_FORMAT_CHANNELS_LAST, OUT));
  ASSERT_SAME(last, x);
  ASSERT_INTS(tn_tensor_strides(last, OUT), DIMS(60, 1, 15, 3));
  assert_true(GET(bool, tn_tensor_is_contiguous(last, TN_MEMORY_FORMAT_CHANNELS_LAST, OUT)));
  assert_false(GET(bool, tn_tensor_is_contiguous(last, TN_MEMORY_FORMAT_CONTIGUOUS, OUT)));
  ASSERT_INTS(tn_tensor_strides(TENSOR(tn_tensor_contiguous(last, OUT)), OUT), DIMS(60, 20, 5, 1));
  assert_true(shares(TENSOR(tn_tensor_contiguous(x, OUT)), x));
  FAILS(tn_tensor_to_memory_format(x, 2, OUT), TN_ERROR_INVALID_ARGUMENT, "tn_memory_format");

  tn_tensor* clone = TENSOR(tn_tensor_clone(last, OUT));
  ASSERT_SAME(clone, x);
  assert_false(shares(clone, last));
  assert_true(GET(bool, tn_tensor_is_contiguous(clone, TN_MEMORY_FORMAT_CHANNELS_LAST, OUT)));
  assert_true(shares(TENSOR(tn_tensor_to_dtype(x, TN_FLOAT32, OUT)), x));
  ASSERT_SAME(TENSOR(tn_tensor_to_dtype(VECTOR(TN_FLOAT32, -1.9, 0, 2.5), TN_INT16, OUT)),
              VECTOR(TN_INT16, -1, 0, 2));
  // On each side of int32's limits.
  const double wholes[] = {0x1p31 - 1, 0x1p31, -0x1p31, -0x1p31 - 1, 0x1p32 + 5, -0x1p63};
  for (size_t i = 0; i < COUNT_OF(wholes); ++i)
    ASSERT_SAME(TENSOR(tn_tensor_to_dtype(VECTOR(TN_INT64, -3, wholes[i]), TN_FLOAT64, OUT)),
                VECTOR(TN_FLOAT64, -3, wholes[i]));
  ASSERT_VALUES(TENSOR(tn_tensor_to_dtype(VECTOR(TN_FLOAT32, 0.5, 0, NAN), TN_BOOL, OUT)), 1, 0, 1);
  ASSERT_VALUES(TENSOR(tn_tensor_to_dtype(VECTOR(TN_FLOAT32, 2049, 1e6), TN_FLOAT16, OUT)), 2048,
                INFINITY);

  tn_device* device = NEW(device, tn_device_create_cpu(OUT));
  tn_tensor* moved = TENSOR(tn_tensor_to_device(x, device, OUT));
  assert_ptr_equal(NEW(device, tn_tensor_device(moved, OUT)), device);
  assert_true(shares(moved, x));

  tn_tensor* leaf = random_tensor(TN_FLOAT64, DIMS(2, 3, 2));
  CHECK_GRADIENTS(TENSOR(tn_tensor_clone(leaf, OUT)), leaf);
  CHECK_GRADIENTS(TENSOR(tn_tensor_to_memory_format(leaf, TN_MEMORY_FORMAT_CHANNELS_LAST, OUT)),
                  leaf);
  CHECK_GRADIENTS(TENSOR(tn_tensor_to_device(leaf, device, OUT)), leaf);
}

static void a_mapping_locks_the_memory(void) {
  tn_tensor* x = VECTOR(TN_FLOAT32, 1, 2, 3);
  tn_tensor* tail = TENSOR(tn_narrow(x, 0, 1, 2, OUT));
  tn_mapping* reading = NEW(mapping, tn_tensor_map(tail, TN_ACCESS_READ, OUT));
  CHECK_LIFE_CYCLE(mapping, reading);
  ASSERT_NEAR(*(float*)tn_mapping_data(reading), 2, 0);
  ASSERT_VALUES(x, 1, 2, 3);
  FAILS(tn_tensor_fill_inplace(x, 0), TN_ERROR_BUSY, "mapped");
  FAILS(tn_tensor_map(x, TN_ACCESS_READ_WRITE, OUT), TN_ERROR_BUSY, "mapped");
  OK(tn_mapping_unmap(reading));
  OK(tn_mapping_unmap(reading));
  assert_null(tn_mapping_data(reading));

  tn_mapping* writing = NEW(mapping, tn_tensor_map(tail, TN_ACCESS_READ_WRITE, OUT));
  drop(tail);
  *(float*)tn_mapping_data(writing) = 7;
  FAILS(tn_tensor_clone(x, OUT), TN_ERROR_BUSY, "mapped for writing");
  drop(writing);
  ASSERT_VALUES(x, 1, 7, 3);

  assert_null(tn_mapping_data(
      NEW(mapping, tn_tensor_map(counting_tensor(TN_INT8, DIMS(0)), TN_ACCESS_READ, OUT))));
  assert_null(tn_mapping_data(wrong_handle()));
  FAILS(tn_tensor_map(x, 2, OUT), TN_ERROR_INVALID_ARGUMENT, "tn_access");
  FAILS(tn_tensor_map(with_grad(x), TN_ACCESS_READ_WRITE, OUT), TN_ERROR_STATE, "detach");
  REFUSES_BAD_HANDLES(tn_mapping_unmap(BAD_HANDLE));
}

static void small_tensors_print_as_in_pytorch(void) {
  ASSERT_PRINTS(f32(EMPTY, DOUBLES(1.5)), "tensor(1.5000)");
  ASSERT_PRINTS(VECTOR(TN_FLOAT32, 1, 2, 30), "tensor([ 1.,  2., 30.])");
  ASSERT_PRINTS(scattered(f32(DIMS(2, 2), DOUBLES(1.5, -2.25, 0, 100))),
                "tensor([[  1.5000,  -2.2500],\n        [  0.0000, 100.0000]])");
  ASSERT_PRINTS(VECTOR(TN_FLOAT32, 1e-5, 1, 0), "tensor([1.0000e-05, 1.0000e+00, 0.0000e+00])");
  ASSERT_PRINTS(VECTOR(TN_FLOAT32, 1, 2000), "tensor([1.0000e+00, 2.0000e+03])");
  ASSERT_PRINTS(VECTOR(TN_FLOAT32, 1e9), "tensor([1.0000e+09])");
  ASSERT_PRINTS(VECTOR(TN_FLOAT32, NAN, INFINITY, -INFINITY, 1), "tensor([nan, inf, -inf, 1.])");
  ASSERT_PRINTS(VECTOR(TN_FLOAT32, NAN, 0), "tensor([nan, 0.])");
  ASSERT_PRINTS(VECTOR(TN_FLOAT32, -0.0, 0.5), "tensor([-0.0000, 0.5000])");
  ASSERT_PRINTS(VECTOR(TN_INT64, 1, -20, 300), "tensor([  1, -20, 300])");
  ASSERT_PRINTS(VECTOR(TN_BOOL, 1, 0), "tensor([ True, False])");
  ASSERT_PRINTS(VECTOR(TN_UINT8, 1, 2), "tensor([1, 2], dtype=uint8)");
  ASSERT_PRINTS(VECTOR(TN_FLOAT16, 0.5), "tensor([0.5000], dtype=float16)");
  ASSERT_PRINTS(counting_tensor(TN_FLOAT32, DIMS(0)), "tensor([])");
  ASSERT_PRINTS(counting_tensor(TN_INT64, DIMS(0, 3)), "tensor([], size=(0, 3), dtype=int64)");
  ASSERT_PRINTS(counting_tensor(TN_INT64, DIMS(2, 2, 2)),
                "tensor([[[0, 1],\n         [2, 3]],\n\n        [[4, 5],\n         [6, 7]]])");
}

static void long_tensors_wrap_and_large_ones_are_summarised(void) {
  ASSERT_PRINTS(counting_tensor(TN_FLOAT32, DIMS(30)),
                "tensor([ 0.,  1.,  2.,  3.,  4.,  5.,  6.,  7.,  8.,  9., 10., 11., 12., 13.,\n"
                "        14., 15., 16., 17., 18., 19., 20., 21., 22., 23., 24., 25., 26., 27.,\n"
                "        28., 29.])");
  ASSERT_PRINTS(with_grad(counting_tensor(TN_FLOAT64, DIMS(14))),
                "tensor([ 0.,  1.,  2.,  3.,  4.,  5.,  6.,  7.,  8.,  9., 10., 11., 12., 13.],\n"
                "       dtype=float64, requires_grad=True)");
  ASSERT_PRINTS(counting_tensor(TN_INT64, DIMS(1001)),
                "tensor([   0,    1,    2,  ...,  998,  999, 1000])");
  ASSERT_PRINTS(counting_tensor(TN_INT32, DIMS(7, 1, 200)),
                "tensor([[[   0,    1,    2,  ...,  197,  198,  199]],\n\n"
                "        [[ 200,  201,  202,  ...,  397,  398,  399]],\n\n"
                "        [[ 400,  401,  402,  ...,  597,  598,  599]],\n\n"
                "        ...,\n\n"
                "        [[ 800,  801,  802,  ...,  997,  998,  999]],\n\n"
                "        [[1000, 1001, 1002,  ..., 1197, 1198, 1199]],\n\n"
                "        [[1200, 1201, 1202,  ..., 1397, 1398, 1399]]], dtype=int32)");
  tn_tensor* one = VECTOR(TN_INT64, 1);
  ASSERT_PRINTS(TENSOR(tn_expand(one, DIMS(INT64_C(1) << 60), OUT)),
                "tensor([1, 1, 1,  ..., 1, 1, 1])");
  FAILS(tn_tensor_to_string(TENSOR(tn_expand(one, DIMS(9, 9, 9, 9, 9, 9, 9), OUT)), OUT),
        TN_ERROR_LIMIT, "65536");
}

static void tensors_refuse_bad_handles(void) {
  tn_tensor* x = VECTOR(TN_FLOAT32, 1);
  float value = 0;
  REFUSES_BAD_HANDLES(tn_zeros_like(BAD_HANDLE, OUT));
  REFUSES_BAD_HANDLES(tn_tensor_rank(BAD_HANDLE, OUT));
  REFUSES_BAD_HANDLES(tn_tensor_strides(BAD_HANDLE, OUT));
  REFUSES_BAD_HANDLES(tn_tensor_shares_memory(x, BAD_HANDLE, OUT));
  REFUSES_BAD_HANDLES(tn_tensor_to_string(BAD_HANDLE, OUT));
  REFUSES_BAD_HANDLES(tn_tensor_read(BAD_HANDLE, &value, sizeof value));
  REFUSES_BAD_HANDLES(tn_tensor_item(BAD_HANDLE, OUT));
  REFUSES_BAD_HANDLES(tn_tensor_map(BAD_HANDLE, TN_ACCESS_READ, OUT));
  REFUSES_BAD_HANDLES(tn_tensor_to_dtype(BAD_HANDLE, TN_INT8, OUT));
  REFUSES_BAD_HANDLES(tn_tensor_copy_inplace(x, BAD_HANDLE));
  REFUSES_BAD_HANDLES(tn_tensor_fill_inplace(BAD_HANDLE, 0));
  REFUSES_BAD_HANDLES(tn_tensor_detach(BAD_HANDLE, OUT));
  REFUSES_BAD_HANDLES(tn_tensor_get_grad(BAD_HANDLE, OUT));
  REFUSES_BAD_HANDLES(tn_tensor_set_grad(BAD_HANDLE, x));
  REFUSES_BAD_HANDLES(tn_tensor_backward(BAD_HANDLE, NULL, false));
  FAILS(tn_backward(&x, TENSORS(wrong_handle()), false), TN_ERROR_INVALID_HANDLE, "grads[0]");
}

static void leaves_collect_gradients(void) {
  tn_tensor* x = VECTOR(TN_FLOAT32, 1, 2);
  assert_false(GET(bool, tn_tensor_requires_grad(x, OUT)));
  FAILS(tn_tensor_backward(x, x, false), TN_ERROR_STATE, "does not require gradients");
  OK(tn_tensor_set_requires_grad(x, true));
  tn_tensor* square = TENSOR(tn_mul(x, x, OUT));
  assert_true(GET(bool, tn_tensor_requires_grad(square, OUT)));
  assert_true(GET(bool, tn_tensor_is_leaf(x, OUT)));
  assert_false(GET(bool, tn_tensor_is_leaf(square, OUT)));
  assert_null(GET(tn_tensor*, tn_tensor_get_grad(x, OUT)));
  FAILS(tn_tensor_set_requires_grad(square, false), TN_ERROR_STATE, "leaf");
  FAILS(tn_tensor_set_requires_grad(VECTOR(TN_INT32, 1), true), TN_ERROR_INVALID_ARGUMENT, "int32");
  FAILS(tn_tensor_backward(square, NULL, true), TN_ERROR_INVALID_ARGUMENT, "needs a gradient");
  FAILS(tn_tensor_backward(square, VECTOR(TN_FLOAT32, 1), true), TN_ERROR_SHAPE, "(1)");

  tn_tensor* weights = VECTOR(TN_FLOAT32, 1, 10);
  OK(tn_tensor_backward(square, weights, true));
  ASSERT_VALUES(TENSOR(tn_tensor_get_grad(x, OUT)), 2, 40);
  OK(tn_tensor_backward(square, weights, false));
  ASSERT_VALUES(grad_of(x), 4, 80);
  ASSERT_VALUES(weights, 1, 10);
  FAILS(tn_tensor_backward(square, weights, false), TN_ERROR_STATE, "retain the graph");

  OK(tn_tensor_set_grad(x, weights));
  assert_true(shares(grad_of(x), weights));
  FAILS(tn_tensor_set_grad(x, VECTOR(TN_FLOAT32, 1)), TN_ERROR_SHAPE, "does not fit");
  FAILS(tn_tensor_set_grad(x, VECTOR(TN_FLOAT64, 1, 2)), TN_ERROR_INVALID_ARGUMENT, "float64");
  OK(tn_tensor_set_grad(x, NULL));
  assert_null(grad_of(x));
}

static void a_write_through_a_detached_tensor_is_noticed(void) {
  tn_tensor* x = with_grad(VECTOR(TN_FLOAT32, 3));
  tn_tensor* square = TENSOR(tn_mul(x, x, OUT));
  tn_tensor* detached = TENSOR(tn_tensor_detach(x, OUT));
  assert_false(GET(bool, tn_tensor_requires_grad(detached, OUT)));
  OK(tn_tensor_fill_inplace(detached, 4));
  ASSERT_VALUES(x, 4);
  FAILS(tn_tensor_backward(square, NULL, false), TN_ERROR_STATE, "changed in place");

  square = TENSOR(tn_mul(x, x, OUT));
  drop(NEW(mapping, tn_tensor_map(detached, TN_ACCESS_READ_WRITE, OUT)));
  FAILS(tn_tensor_backward(square, NULL, false), TN_ERROR_STATE, "changed in place");
}

static void several_roots_and_chosen_targets(void) {
  tn_tensor* x = with_grad(VECTOR(TN_FLOAT64, 3));
  tn_tensor* unused = with_grad(VECTOR(TN_FLOAT64, 1, 1));
  tn_tensor* square = TENSOR(tn_mul(x, x, OUT));
  tn_tensor* roots[] = {square, TENSOR(tn_mul(square, x, OUT))};
  tn_tensor* grads[] = {NULL, VECTOR(TN_FLOAT64, 10)};

  tn_tensors* found =
      NEW(tensors, tn_gradients(roots, grads, 2, TENSORS(x, square, unused), true, OUT));
  ASSERT_VALUES(TENSOR(tn_tensors_get(found, 0, OUT)), 276);
  ASSERT_VALUES(TENSOR(tn_tensors_get(found, 1, OUT)), 31);
  ASSERT_VALUES(TENSOR(tn_tensors_get(found, 2, OUT)), 0, 0);
  assert_null(grad_of(x));
  FAILS(tn_gradients(roots, NULL, 2, TENSORS(grads[1]), true, OUT), TN_ERROR_STATE, "target 0");
  FAILS(tn_gradients(roots, NULL, 2, TENSORS(NULL), true, OUT), TN_ERROR_INVALID_HANDLE,
        "targets[0]");
  FAILS(tn_backward(NULL, NULL, 1, true), TN_ERROR_INVALID_ARGUMENT, "roots is NULL");
  OK(tn_backward(roots, NULL, 2, false));
  ASSERT_VALUES(grad_of(x), 33);
}

static tn_error* square_input(uintptr_t user, tn_call* call) {
  (void)user;
  tn_tensor* x = TENSOR(tn_call_input(call, 0, OUT));
  return tn_call_set_output(call, 0, TENSOR(tn_mul(x, x, OUT)));
}

static tn_error* send_back_the_input(uintptr_t root, tn_call* call) {
  return tn_tensor_backward((tn_tensor*)root, TENSOR(tn_call_input(call, 0, OUT)), false);
}

static void a_gradient_without_data_is_refused(void) {
  tn_tensor* root = with_grad(VECTOR(TN_FLOAT32, 1, 2));
  tn_module* module =
      MODULE(tn_user_module_create("Sender", send_back_the_input, (uintptr_t)root, NULL, OUT));
  FAILS(tn_module_output_shape(module, NEW(shape, tn_shape_create(DIMS(2), OUT)), TN_FLOAT32, OUT),
        TN_ERROR_STATE, "has no data");
}

static void detaching_lets_an_inferred_result_into_training(void) {
  tn_module* module = MODULE(tn_user_module_create("Square", square_input, 0, NULL, OUT));
  tn_tensor* features = TENSOR(tn_module_infer(module, VECTOR(TN_FLOAT32, 3), OUT));
  tn_tensor* weight = with_grad(VECTOR(TN_FLOAT32, 2));
  OK(tn_tensor_backward(TENSOR(tn_mul(TENSOR(tn_tensor_detach(features, OUT)), weight, OUT)), NULL,
                        false));
  ASSERT_VALUES(grad_of(weight), 9);
}

static void even_steps_and_identities_are_made(void) {
  ASSERT_SAME(TENSOR(tn_linspace(1, -1, 5, TN_FLOAT32, NULL, OUT)),
              VECTOR(TN_FLOAT32, 1, 0.5, 0, -0.5, -1));
  assert_true(values_of(TENSOR(tn_linspace(0.1, 0.7, 50, TN_FLOAT64, NULL, OUT)))[49] == 0.7);
  ASSERT_VALUES(TENSOR(tn_linspace(3, 9, 1, TN_FLOAT64, NULL, OUT)), 3);
  ASSERT_SHAPE(TENSOR(tn_linspace(3, 9, 0, TN_FLOAT64, NULL, OUT)), 0);
  FAILS(tn_linspace(0, 1, -1, TN_FLOAT32, NULL, OUT), TN_ERROR_INVALID_ARGUMENT, "-1 steps");
  FAILS(tn_linspace(0, INFINITY, 2, TN_FLOAT32, NULL, OUT), TN_ERROR_INVALID_ARGUMENT, "inf");
  FAILS(tn_linspace(0, 1, 2, TN_INT64, NULL, OUT), TN_ERROR_INVALID_ARGUMENT, "int64");
  FAILS(tn_linspace(0, 1, INT64_MAX, TN_FLOAT32, NULL, OUT), TN_ERROR_LIMIT, "overflows");

  ASSERT_SAME(TENSOR(tn_eye(2, 3, TN_INT64, NULL, OUT)),
              i64(DIMS(2, 3), DOUBLES(1, 0, 0, 0, 1, 0)));
  ASSERT_VALUES(TENSOR(tn_eye(3, 2, TN_FLOAT32, NULL, OUT)), 1, 0, 0, 1, 0, 0);
  ASSERT_SHAPE(TENSOR(tn_eye(0, 2, TN_BOOL, NULL, OUT)), 0, 2);
  FAILS(tn_eye(2, INT64_MIN, TN_FLOAT32, NULL, OUT), TN_ERROR_INVALID_ARGUMENT, "negative");
}

TEST_MAIN(TEST(data_types_have_names_and_sizes),
          TEST(a_tensor_copies_its_data_and_describes_itself), TEST(constants_keep_every_bit),
          TEST(ranges_stop_short_of_their_end), TEST(reading_and_writing_use_the_logical_order),
          TEST(writes_in_place_broadcast_cast_and_survive_overlap),
          TEST(conversions_copy_only_when_they_must), TEST(a_mapping_locks_the_memory),
          TEST(small_tensors_print_as_in_pytorch),
          TEST(long_tensors_wrap_and_large_ones_are_summarised), TEST(tensors_refuse_bad_handles),
          TEST(leaves_collect_gradients), TEST(a_write_through_a_detached_tensor_is_noticed),
          TEST(several_roots_and_chosen_targets), TEST(a_gradient_without_data_is_refused),
          TEST(detaching_lets_an_inferred_result_into_training),
          TEST(even_steps_and_identities_are_made))
