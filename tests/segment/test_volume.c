// Volumes, their files, and the pieces of a training loop.
#include <math.h>
#include <tenon.h>
#include <tenon/segment.h>

#include "support/life_cycle.h"
#include "support/test.h"

// i leads to the left, j to the head and k to the front.
#define OBLIQUE DOUBLES(-2, 0, 0, 7, 0, 0, 5, 8, 0, 10, 0, 9)

static tn_volume* volume_of(tn_tensor* voxels) {
  return NEW(volume, tn_volume_create(voxels, OBLIQUE, OUT));
}
static tn_tensor* voxels_of(const tn_volume* volume) {
  return TENSOR(tn_volume_voxels(volume, OUT));
}

static void a_volume_has_its_geometry(void) {
  tn_volume* volume = volume_of(counting_tensor(TN_INT16, DIMS(2, 3, 4)));
  CHECK_LIFE_CYCLE(volume, volume);
  ASSERT_SHAPE(voxels_of(volume), 1, 2, 3, 4);
  ASSERT_DOUBLES(tn_volume_affine(volume, OUT), OBLIQUE);
  ASSERT_DOUBLES(tn_volume_spacing(volume, OUT), DOUBLES(2, 10, 5));
  FAILS(tn_volume_with_voxels(volume, counting_tensor(TN_INT16, DIMS(4, 3, 2)), OUT),
        TN_ERROR_SHAPE, "(2, 3, 4)");
  FAILS(tn_volume_create(voxels_of(volume), DOUBLES(1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0), OUT),
        TN_ERROR_INVALID_ARGUMENT, "span a volume");
}

static void every_format_keeps_voxels_and_geometry(void) {
  const char* const names[] = {"v.nii", "v.NII.GZ", "v.nrrd", "v.mha"};
  const tn_dtype types[] = {TN_UINT8, TN_INT8,   TN_INT16,   TN_UINT16,  TN_INT32,   TN_UINT32,
                            TN_INT64, TN_UINT64, TN_FLOAT32, TN_FLOAT64, TN_BFLOAT16};
  for (size_t i = 0; i < COUNT_OF(names) * COUNT_OF(types); ++i) {
    if (!is_possible(HAS_ITK || i % COUNT_OF(names) < 2)) continue;
    const char* path = temp_path(names[i % COUNT_OF(names)]);
    set_context("%s, case %zu", path, i);
    tn_tensor* voxels =
        counting_tensor(types[i / COUNT_OF(names)], DIMS(random_int(1, 2), 2, 3, 4));
    OK(tn_volume_save(volume_of(voxels), path, NULL));
    const tn_volume* read = NEW(volume, tn_volume_load(path, NULL, OUT));
    ASSERT_CLOSE(voxels_of(read), voxels, 0);
    ASSERT_DOUBLES(tn_volume_affine(read, OUT), OBLIQUE);
  }
  tn_volume* one = volume_of(counting_tensor(TN_UINT8, DIMS(1, 1, 1)));
  FAILS(tn_volume_save(one, temp_path("v.png"), NULL), TN_ERROR_UNIMPLEMENTED, ".nii.gz");
  FAILS(tn_volume_save(one, temp_path("absent/v.nii"), NULL), TN_ERROR_IO, "absent/v.nii");
  write_file(temp_path("text"), "no scan", 7);
  FAILS(tn_volume_load(temp_path("text"), NULL, OUT), TN_ERROR_UNIMPLEMENTED, "not a scan");
}

static void a_scan_may_be_at_any_path(void) {
  const char* folder = awkward_folder();
  tn_tensor* voxels = counting_tensor(TN_INT16, DIMS(1, 2, 3, 4));
  for (int i = 0; i < 4; ++i) {
    const char* path = format_text("%s/t\u00eate.nii%s", folder, i % 2 ? ".gz" : "");
    OK(tn_volume_save(volume_of(voxels), path, NULL));
    ASSERT_CLOSE(voxels_of(NEW(volume, tn_volume_load(path, NULL, OUT))), voxels, 0);
  }
  assert_string_equal(names_in(folder), "t\u00eate.nii t\u00eate.nii.gz");
}

static void modalities_share_one_grid(void) {
  tn_tensor* voxels = counting_tensor(TN_FLOAT32, DIMS(1, 1, 2));
  tn_volume* first = volume_of(voxels);
  const tn_volume* both = NEW(volume, tn_volume_stack(ARRAY(tn_volume*, first, first), OUT));
  ASSERT_VALUES(voxels_of(both), 0, 1, 0, 1);
  tn_volume* longer = volume_of(counting_tensor(TN_FLOAT32, DIMS(1, 1, 3)));
  OK(tn_volume_require_aligned(first, longer));
  FAILS(tn_volume_stack(ARRAY(tn_volume*, first, longer), OUT), TN_ERROR_SHAPE, "3 x 1 x 1");
  tn_volume* moved =
      NEW(volume, tn_volume_create(voxels, DOUBLES(-2, 0, 0, 8, 0, 0, 5, 8, 0, 10, 0, 9), OUT));
  FAILS(tn_volume_stack(ARRAY(tn_volume*, first, moved), OUT), TN_ERROR_SHAPE, "origins");
}

static void labels_are_measured_and_drawn(void) {
  tn_volume* mask = volume_of(tensor_of(TN_UINT8, DIMS(1, 2, 2), DOUBLES(0, 3, 3, 1)));
  ASSERT_DOUBLES(tn_volume_milliliters(mask, OUT), DOUBLES(0.1, 0.1, 0, 0.2));
  tn_volume* scan = volume_of(f32(DIMS(1, 2, 2), DOUBLES(0.5, 1, NAN, 3)));
  FAILS(tn_volume_milliliters(scan, OUT), TN_ERROR_INVALID_ARGUMENT, "0.5");
  OK(tn_volume_save_picture(scan, mask, temp_path("p.png")));
  assert_memory_equal(read_file(temp_path("p.png"), NULL), "\x89PNG", 4);
}

static void patches_keep_their_channels_in_step(void) {
  tn_tensor* image = counting_tensor(TN_FLOAT32, DIMS(1, 9, 3, 9));
  tn_tensor* pair = TENSOR(tn_cat(TENSORS(image, TENSOR(tn_neg(image, OUT))), 0, OUT));
  tn_tensor* patches = TENSOR(tn_segment_sample_patches(pair, DIMS(4, 5, 4), 40, true, NULL, OUT));
  ASSERT_SHAPE(patches, 40, 2, 4, 5, 4);
  assert_true(item_of(TENSOR(
                  tn_any(TENSOR(tn_sum(patches, DIMS(1), false, OUT)), EMPTY, false, OUT))) == 0);
  // A step along the last axis is one along the first or the last, in either direction.
  const double* values = values_of(patches);
  int seen = 0;
  for (int i = 0; i < 40; ++i) {
    const double step = values[i * 160 + 1] - values[i * 160];
    seen |= step == 1 ? 1 : step == -1 ? 2 : step == 27 ? 4 : step == -27 ? 8 : 16;
  }
  assert_int_equal(seen, 15);
  ASSERT_SAME(TENSOR(tn_segment_sample_patches(image, DIMS(9, 3, 9), 1, false, NULL, OUT)),
              TENSOR(tn_unsqueeze(image, 0, OUT)));
}

static void dice_counts_one_label(void) {
  tn_tensor* a = VECTOR(TN_UINT8, 2, 2, 2, 1);
  tn_tensor* b = VECTOR(TN_FLOAT32, 2, 0, 0, 1);
  ASSERT_NEAR(GET(double, tn_segment_dice(a, b, 2, OUT)), 0.5, 0);
  ASSERT_NEAR(GET(double, tn_segment_dice(a, b, 0, OUT)), 0, 0);
  ASSERT_NEAR(GET(double, tn_segment_dice(a, b, 7, OUT)), 1, 0);
  FAILS(tn_segment_dice(a, VECTOR(TN_UINT8, 1), 1, OUT), TN_ERROR_SHAPE, "(4) and (1)");
}

TEST_MAIN(TEST(a_volume_has_its_geometry), TEST(every_format_keeps_voxels_and_geometry),
          TEST(a_scan_may_be_at_any_path), TEST(modalities_share_one_grid),
          TEST(labels_are_measured_and_drawn), TEST(patches_keep_their_channels_in_step),
          TEST(dice_counts_one_label))
