// The U-Net and segmentation examples, run on small generated volumes.
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <tenon/activation.h>
#include <tenon/module.h>

#include "models/unet.h"
#include "support/test.h"

enum { kHeaderBytes = 352, kUint8 = 2, kInt16 = 4 };

typedef struct {
  int16_t dims[8];  // the rank, and then the sizes
  int16_t type;
  int16_t bytes_each;
  float slope, intercept;
} nifti_header;

// Writes the fields at the offsets that the NIfTI-1 standard gives them.
static const char* write_nifti(const char* name, nifti_header header, const void* data,
                               size_t size) {
  char* bytes = scratch(kHeaderBytes + size, 1);
  memcpy(bytes, &(int32_t){348}, 4);
  memcpy(bytes + 40, header.dims, sizeof header.dims);
  memcpy(bytes + 70, (int16_t[]){header.type, (int16_t)(8 * header.bytes_each)}, 4);
  memcpy(bytes + 76, (float[]){1, 1, 1, 1, 1, 1, 1, 1}, 32);
  memcpy(bytes + 108, (float[]){kHeaderBytes, header.slope, header.intercept}, 12);
  memcpy(bytes + 344, "n+1", 4);
  memcpy(bytes + kHeaderBytes, data, size);
  write_file(temp_path(name), bytes, kHeaderBytes + size);
  return temp_path(name);
}

static void the_network_has_the_right_gradients(void) {
  tn_module* model = own_module(unet_create(DIMS(16, 32), NULL));
  tn_tensor* x = random_tensor(TN_FLOAT32, DIMS(2, 1, 4, 6, 8));
  ASSERT_DIMS(FORWARD(model, x), DIMS_OF(x));
  CHECK_MODULE(model, x);
  // Rounding can put a value on the other side of a ReLU's corner, so float32 gets a smooth curve.
  const char* const blocks[] = {"encoder0", "encoder1", "decoder0"};
  for (size_t i = 0; i < COUNT_OF(blocks); ++i) {
    tn_module* block = MODULE(tn_module_get_module(model, blocks[i], OUT));
    OK(tn_module_replace_module(block, "2", MODULE(tn_tanh_create(OUT))));
    OK(tn_module_replace_module(block, "5", MODULE(tn_tanh_create(OUT))));
  }
  CHECK_AGAINST_FLOAT64(model, 1e-4, x);
  CHECK_MODULE_GRADIENTS(own_module(unet_create(DIMS(2, 3), NULL)),
                         random_tensor(TN_FLOAT32, DIMS(2, 1, 2, 4, 4)));
}

// A noisy ellipsoid, as image.nii and mask.nii. From slice `spoiled` on, the image is inverted.
static const char* write_head(int16_t ni, int16_t nj, int16_t nk, int spoiled) {
  const size_t count = (size_t)ni * nj * nk;
  int16_t* image = scratch(count, sizeof *image);
  uint8_t* mask = scratch(count, sizeof *mask);
  for (size_t v = 0; v < count; ++v) {
    const int i = (int)v % ni, j = (int)v / ni % nj, k = (int)v / ni / nj;
    const double radius =
        hypot(hypot((i + 0.5) / ni - 0.5, (j + 0.5) / nj - 0.5), (k + 0.5) / nk - 0.5);
    const bool inside = radius < 0.42;
    mask[v] = (j < spoiled ? inside : !inside) ? 7 : 0;
    image[v] = (int16_t)((mask[v] ? 300 : 0) + (int)(v * 2654435761U % 101));
  }
  return format_text(
      "'%s' '%s'",
      write_nifti("image.nii", (nifti_header){{3, ni, nj, nk}, kInt16, 2, 0.5F, -20}, image,
                  2 * count),
      write_nifti("mask.nii", (nifti_header){{3, ni, nj, nk}, kUint8, 1, 0, 0}, mask, count));
}

static const char* run_unet(int status, const char* options, const char* files) {
  return run_built(status, "examples/unet",
                   format_text("--output '%s' --patch 16 %s %s", temp_path(""), options, files));
}

static void learns_a_simple_shape(void) {
  const char* output = run_unet(0, "--steps 30", write_head(27, 35, 21, 35));
  ASSERT_CONTAINS(output, "27 x 35 x 21 voxels");
  ASSERT_CONTAINS(output, "step   30/30");
  ASSERT_CONTAINS(output, "Dice on the held-out slices: ");
  double dice = 0;
  assert_int_equal(sscanf(strstr(output, "held-out slices: "), "held-out slices: %lf", &dice), 1);
  if (!(dice > 0.8)) FAIL("the score is low:\n%s", output);
  assert_memory_equal(read_file(temp_path("unet.png"), NULL), "\x89PNG", 4);
  tn_module* model = MODULE(tn_module_open(temp_path("unet.safetensors"), NULL, OUT));
  tn_tensor* x = random_tensor(TN_FLOAT32, DIMS(1, 1, 16, 32, 16));
  ASSERT_DIMS(TENSOR(tn_module_infer(model, x, OUT)), DIMS_OF(x));
}

// These volumes are also smaller than a patch. Of their 20 slices, 13 are for training.
static void held_out_slices_never_reach_the_model(void) {
  const int spoiled[] = {20, 13, 12};
  const char* models[3];
  size_t size = 0;
  for (int i = 0; i < 3; ++i) {
    ASSERT_CONTAINS(run_unet(0, "--steps 1", write_head(9, 20, 7, spoiled[i])), "training on 13 ");
    models[i] = read_file(temp_path("unet.safetensors"), &size);
  }
  assert_true(memcmp(models[0], models[1], size) == 0);
  assert_true(memcmp(models[0], models[2], size) != 0);
}

static const char* flat_volume(const char* name, int16_t nj, int16_t volumes, uint8_t value,
                               size_t size) {
  const nifti_header header = {{4, 4, nj, 4, volumes}, kUint8, 1, 0, 0};
  return write_nifti(name, header, memset(scratch(size, 1), value, size), size);
}

static void expect_refusal(const char* image, const char* mask, const char* text) {
  ASSERT_CONTAINS(run_unet(1, "", format_text("'%s' '%s'", image, mask)), text);
}

static void explains_bad_files(void) {
  const char* ones = flat_volume("ones.nii", 4, 1, 1, 64);
  write_file(temp_path("text.nii"), "no volume", 9);
  expect_refusal(temp_path("absent.nii"), ones, "absent.nii: cannot read the file: No such");
  expect_refusal(temp_path("text.nii"), ones, "text.nii: it does not start with");
  expect_refusal(flat_volume("short.nii", 4, 1, 1, 10), ones, "short.nii: the file is truncated");
  expect_refusal(flat_volume("series.nii", 4, 2, 1, 128), ones, "several volumes");
  expect_refusal(flat_volume("long.nii", 5, 1, 1, 80), ones, "has 4 x 5 x 4 voxels, but");
  expect_refusal(ones, flat_volume("zeros.nii", 4, 1, 0, 64), "the mask is empty");
  expect_refusal(ones, ones, "the image is blank");
}

static void explains_bad_options(void) {
  ASSERT_CONTAINS(run_unet(0, "--help", ""), "usage: unet");
  ASSERT_CONTAINS(run_unet(1, "--steps 0", ""), "--steps takes a whole number from 1");
  ASSERT_CONTAINS(run_unet(1, "--seed 3x", ""), "not '3x'");
  ASSERT_CONTAINS(run_unet(1, "--patch 24", ""), "multiple of 16");
  ASSERT_CONTAINS(run_unet(1, "--colour", ""), "usage: unet");
  ASSERT_CONTAINS(run_unet(1, "", "only.nii"), "both an image and a mask");
  ASSERT_CONTAINS(run_unet(1, "--output", format_text("'%s'", temp_path("absent"))),
                  "not a folder");
}

static void a_results_folder_segments_a_scan(void) {
  const char* folder = TEST_DATA "/nnunet/flat";
  const char* arguments =
      format_text("'%s' '%s/scan_0000.nii.gz' '%s'", folder, folder, temp_path("mask.nii"));
  ASSERT_CONTAINS(run_built(0, "examples/segment", arguments), "label 1: ");
  assert_memory_equal((const char*)read_file(temp_path("mask.nii"), NULL) + 344, "n+1", 4);
}

TEST_MAIN(TEST(the_network_has_the_right_gradients), TEST(learns_a_simple_shape),
          TEST(held_out_slices_never_reach_the_model), TEST(explains_bad_files),
          TEST(explains_bad_options), TEST(a_results_folder_segments_a_scan))
