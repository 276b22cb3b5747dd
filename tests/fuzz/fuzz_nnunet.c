// The plans and the labels of an nnU-Net results folder. The first line names a file among the
// fixtures, and the rest takes its place in a copy of that folder.
#include <tenon/segment.h>

#include "harness.h"
#include "mutate.h"
#include "scratch.h"

MUTATE_WITH(mutate_text(data, size, room, seed))

void run_target(const uint8_t* data, size_t size) {
  if (!copy_with_change("tests/data/nnunet/*", data, size)) return;
  tn_segmenter* segmenter =
      TRY(segmenter, tn_segmenter_open(scratch_path(""), NULL, 0, NULL, NULL, OUT));
  if (!segmenter) return;
  const tn_strings* names = MUST(strings, tn_segmenter_label_names(segmenter, OUT));
  for (size_t i = 0; tn_strings_data(names, i); ++i)
    TRY(ints, tn_segmenter_label_values(segmenter, tn_strings_data(names, i), OUT));

  must_pass(tn_segmenter_set_mirroring(segmenter, false));
  static const double kAffine[] = {1, 0, 0, 0, 0, -1.5, 0, 0, 0, 0, 5, 0};
  for (int64_t channels = 1; channels <= 2; ++channels) {
    const tn_tensor* voxels = small_input((const int64_t[]){channels, 2, 4, 5}, 4, TN_INT16);
    const tn_volume* scan = TRY(volume, tn_volume_create(voxels, kAffine, 12, OUT));
    TRY(volume, tn_segmenter_segment(segmenter, scan, NULL, OUT));
  }
}
