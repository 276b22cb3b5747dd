// Tensors of more than 2^31 elements. scripts/check-large runs this, in 19 GB of memory.
#include "hosts/sparse.h"

static const int64_t kRows = 32768 + 32;
static const int64_t kColumns = 65536;
static const int64_t kCount = (32768 + 32) * INT64_C(65536);

// Runs the next statement, and then frees what it made.
#define BRIEFLY for (size_t mark = scope_mark(), done = 0; !done; drop_since(mark), done = 1)

static double total(const tn_tensor* x) { return item_of(TENSOR(tn_sum(x, EMPTY, false, OUT))); }
static tn_tensor* at(const tn_tensor* x, int64_t i) { return TENSOR(tn_select(x, 0, i, OUT)); }

// Zeros, but for a 1 at the start and a 7 next to the end.
static tn_tensor* marked(tn_dtype dtype) {
  tn_tensor* x = sparse_zeros(dtype, kLargePages, (int64_t[]){1}, DIMS(kCount));
  OK(tn_tensor_fill_inplace(at(x, 0), 1));
  OK(tn_tensor_fill_inplace(at(x, -2), 7));
  return x;
}

static void assert_marked(const tn_tensor* x, double offset) {
  ASSERT_SHAPE(x, kCount);
  ASSERT_VALUES(at(x, 0), 1 + offset);
  ASSERT_VALUES(TENSOR(tn_narrow(x, 0, kCount - 3, 3, OUT)), offset, 7 + offset, offset);
  ASSERT_NEAR(total(x), 8 + offset * (double)kCount, dtype_of(x) == TN_FLOAT32 ? 1e-6 : 0);
}

static void fills_copies_and_casts(void) {
  BRIEFLY ASSERT_NEAR(total(TENSOR(tn_full(DIMS(kCount), 3, TN_UINT8, NULL, OUT))), 3. * kCount, 0);
  const tn_tensor* x = marked(TN_UINT8);
  BRIEFLY assert_marked(TENSOR(tn_tensor_clone(x, OUT)), 0);
  BRIEFLY assert_marked(TENSOR(tn_tensor_to_dtype(x, TN_INT16, OUT)), 0);
  const tn_tensor* matrix = TENSOR(tn_reshape(x, DIMS(kRows, kColumns), OUT));
  const tn_tensor* turned =
      TENSOR(tn_tensor_contiguous(TENSOR(tn_transpose(matrix, 0, 1, OUT)), OUT));
  ASSERT_VALUES(at(at(turned, -2), -1), 7);
  ASSERT_NEAR(total(turned), 8, 0);
}

static void element_wise_work(void) {
  BRIEFLY assert_marked(TENSOR(tn_add_scalar_int64(marked(TN_UINT8), 2, OUT)), 2);
  BRIEFLY assert_marked(TENSOR(tn_relu(marked(TN_FLOAT32), OUT)), 0);
  BRIEFLY assert_marked(TENSOR(tn_add(marked(TN_FLOAT32), VECTOR(TN_FLOAT32, 2), OUT)), 2);
}

static void reductions(void) {
  const tn_tensor* x = marked(TN_UINT8);
  ASSERT_VALUES(TENSOR(tn_amax(x, EMPTY, false, OUT)), 7);
  ASSERT_NEAR(item_of(TENSOR(tn_argmax(x, 0, false, OUT))), kCount - 2, 0);
  const tn_tensor* matrix = TENSOR(tn_reshape(x, DIMS(kRows, kColumns), OUT));
  ASSERT_VALUES(at(TENSOR(tn_sum(matrix, DIMS(0), false, OUT)), -2), 7);
  ASSERT_VALUES(at(TENSOR(tn_sum(matrix, DIMS(1), false, OUT)), -1), 7);
  const tn_tensor* twos = TENSOR(tn_expand(VECTOR(TN_FLOAT32, 2), DIMS(kCount), OUT));
  ASSERT_VALUES(TENSOR(tn_mean(twos, EMPTY, false, OUT)), 2);
}

static void indexing_and_padding(void) {
  const tn_tensor* x = marked(TN_UINT8);
  BRIEFLY ASSERT_VALUES(TENSOR(tn_narrow(TENSOR(tn_flip(x, DIMS(0), OUT)), 0, 0, 2, OUT)), 0, 7);
  BRIEFLY ASSERT_VALUES(
      at(TENSOR(tn_scatter_scalar(x, 0, VECTOR(TN_INT64, kCount - 1), 9, OUT)), -1), 9);
  BRIEFLY ASSERT_VALUES(at(TENSOR(tn_roll(x, (int64_t[]){-1}, DIMS(0), OUT)), -3), 7);
  const tn_tensor* row = TENSOR(tn_unsqueeze(x, 0, OUT));
  const tn_tensor* padded = at(TENSOR(tn_pad(row, DIMS(1, 1), TN_PAD_MODE_REFLECT, 0, OUT)), 0);
  assert_marked(TENSOR(tn_narrow(padded, 0, 1, kCount, OUT)), 0);
  ASSERT_VALUES(at(padded, -1), 7);
}

static void saving_and_loading(void) {
  const tn_tensor* x = marked(TN_UINT8);
  for (tn_file_format format = 0; format <= TN_FILE_FORMAT_NPZ; ++format) {
    OK(tn_tensor_save(x, temp_path("large"), format));
    BRIEFLY assert_marked(TENSOR(tn_tensor_load(temp_path("large"), OUT)), 0);
  }
}

static void matmul_past_32_bits(void) {
  const tn_tensor* x = marked(TN_FLOAT32);
  ASSERT_VALUES(TENSOR(tn_matmul(x, x, OUT)), 50);
  const tn_tensor* one = f32(DIMS(1, 1), DOUBLES(1));
  BRIEFLY assert_marked(at(TENSOR(tn_matmul(one, TENSOR(tn_unsqueeze(x, 0, OUT)), OUT)), 0), 0);
  BRIEFLY assert_marked(TENSOR(tn_matmul(TENSOR(tn_unsqueeze(x, 1, OUT)), at(one, 0), OUT)), 0);
}

static tn_tensor* last_corner(const tn_tensor* x, int64_t side) {
  const tn_tensor* rows = TENSOR(tn_narrow(x, 2, sizes_of(x)[2] - side, side, OUT));
  return TENSOR(tn_narrow(rows, 3, sizes_of(x)[3] - side, side, OUT));
}

// The image is zero but for its last corner, so the layer must give what it gives on a crop.
static void check_image_layer(const char* type, const char* options, int64_t channels) {
  const size_t mark = scope_mark();
  set_context("%s %s", type, options);
  const char* json = format_text("{\"type\": \"%s\", \"options\": {%s}}", type, options);
  const tn_module* module = MODULE(tn_module_from_json(json, NULL, OUT));
  const tn_tensor* x =
      sparse_zeros(TN_FLOAT32, kLargePages, (int64_t[]){kCount, 1, kColumns, channels},
                   DIMS(1, channels, kRows, kColumns / channels));
  assign(last_corner(x, 16), random_tensor(TN_FLOAT32, DIMS(1, channels, 16, 16)));
  const tn_tensor* expected = infer(module, row_major(last_corner(x, 32)));
  const tn_tensor* y = infer(module, x);
  ASSERT_CLOSE(last_corner(y, sizes_of(expected)[2]), expected, 1e-4);
  ASSERT_NEAR(total(y), total(expected), 1e-2);
  drop_since(mark);
}

static void pooling(void) {
  check_image_layer("MaxPool2d", "\"kernel_size\": 2", 1);
  check_image_layer("AvgPool2d", "\"kernel_size\": 3, \"stride\": 1, \"padding\": 1", 16);
}

#define CONV(in, out, rest) \
  "\"in_channels\": " #in ", \"out_channels\": " #out ", \"bias\": false, " rest

static void convolution(void) {
  check_image_layer("Conv2d", CONV(16, 16, "\"kernel_size\": 1"), 16);
  check_image_layer("Conv2d", CONV(16, 16, "\"kernel_size\": 3, \"padding\": 1"), 16);
  check_image_layer("Conv2d", CONV(16, 16, "\"kernel_size\": 3, \"groups\": 16"), 16);
  check_image_layer("Conv2d", CONV(4, 2, "\"kernel_size\": 4, \"stride\": 4"), 4);
}

TEST_MAIN(TEST(fills_copies_and_casts), TEST(element_wise_work), TEST(reductions),
          TEST(indexing_and_padding), TEST(saving_and_loading), TEST(matmul_past_32_bits),
          TEST(pooling), TEST(convolution))
