// Segments a scan with an nnU-Net results folder, and prints how large each label is.
#include <stdio.h>
#include <tenon.h>
#include <tenon/segment.h>

#include "support/example.h"

int main(int argc, char** argv) {
  if (argc != 4) die("usage: segment RESULTS_FOLDER SCAN MASK");
  tn_scope* scope;
  tn_segmenter* segmenter;
  tn_volume *scan, *mask;
  tn_doubles* milliliters;
  CHECK(tn_scope_create(&scope));

  KEEP(scope, segmenter, tn_segmenter_open(argv[1], NULL, 0, NULL, NULL, &segmenter));
  KEEP(scope, scan, tn_volume_load(argv[2], NULL, &scan));
  KEEP(scope, mask, tn_segmenter_segment(segmenter, scan, NULL, &mask));
  CHECK(tn_volume_save(mask, argv[3], NULL));

  KEEP(scope, milliliters, tn_volume_milliliters(mask, &milliliters));
  size_t count;
  CHECK(tn_doubles_size(milliliters, &count));
  for (size_t label = 1; label < count; ++label) {
    printf("label %zu: %.1f ml\n", label, tn_doubles_data(milliliters)[label]);
  }
  tn_scope_destroy(scope);
  return 0;
}
