// NIfTI files. A scan that loads is segmented, drawn, saved and loaded again.
#include <tenon/segment.h>
#include <zlib.h>

#include "harness.h"
#include "mutate.h"
#include "scratch.h"

MUTATE_WITH(mutate_numbers(data, size, room, seed))

static void segment(const tn_volume* scan, bool draws) {
  const tn_module* network = MUST(module, tn_identity_create(OUT));
  tn_segmenter* segmenter =
      MUST(segmenter, tn_segmenter_create(network, "RAS", (const int64_t[]){16, 16, 16}, 3, OUT));
  must_pass(tn_segmenter_set_spacing(segmenter, (const double[]){2}, 1));
  must_pass(tn_segmenter_use_normalization(segmenter, TN_NORMALIZATION_ZSCORE));
  const tn_volume* mask = TRY(volume, tn_segmenter_segment(segmenter, scan, NULL, OUT));
  if (!mask) return;
  MUST(doubles, tn_volume_milliliters(mask, OUT));
  if (draws) passes(tn_volume_save_picture(scan, mask, scratch_path("picture.png")));
}

static tn_shape* shape_of(const tn_volume* volume) {
  return MUST(shape, tn_tensor_shape(MUST(tensor, tn_volume_voxels(volume, OUT)), OUT));
}

void run_target(const uint8_t* data, size_t size) {
  write_scratch("scan.nii", data, size);
  const tn_volume* scan = TRY(volume, tn_volume_load(scratch_path("scan.nii"), NULL, OUT));
  if (!scan) return;
  MUST(doubles, tn_volume_affine(scan, OUT));
  // A picture takes as long as hundreds of other inputs.
  segment(scan, crc32(0, data, size) % 512 == 0);
  if (!must_pass(tn_volume_save(scan, scratch_path("scan.nii"), NULL))) return;
  const tn_volume* again = MUST(volume, tn_volume_load(scratch_path("scan.nii"), NULL, OUT));
  bool same = true;
  if (again) must_pass(tn_shape_equal(shape_of(scan), shape_of(again), &same));
  if (!same) finding("a scan changes when saved", "its shape differs");
}
