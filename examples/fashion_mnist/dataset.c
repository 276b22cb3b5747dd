#include "dataset.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/elementwise.h>
#include <tenon/tensor.h>
#include <zlib.h>

#include "support/example.h"

enum { kIdxBytes = 0x800, kMaxCount = 1000000 };

static uint32_t big_endian(const uint8_t* bytes) {
  return (uint32_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

// An IDX file is a big-endian header (a tag with the rank, then the sizes) and the bytes.
static tn_tensor* read_idx(tn_scope* scope, const char* folder, const char* part, bool images,
                           int64_t* count) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s-%s-ubyte.gz", folder, part,
           images ? "images-idx3" : "labels-idx1");
  gzFile file = gzopen(path, "rb");
  if (!file) {
    die("cannot open %s: %s. Debian's dataset-fashion-mnist has the data.", path, strerror(errno));
  }
  const size_t rank = images ? 3 : 1;
  uint8_t header[4][4];
  if (gzfread(header, sizeof *header, rank + 1, file) != rank + 1 ||
      big_endian(header[0]) != kIdxBytes + rank ||
      (images && (big_endian(header[2]) != kSide || big_endian(header[3]) != kSide))) {
    die("%s is not an IDX file of %s", path, images ? "28x28 images" : "labels");
  }
  *count = big_endian(header[1]);
  if (*count < 1 || *count > kMaxCount) die("%s must hold 1 to %d items", path, kMaxCount);

  const size_t size = (size_t)*count * (images ? kSide * kSide : 1);
  // Asking for one byte more reaches the checksum.
  uint8_t* data = allocate(size + 1, 1);
  if (gzfread(data, 1, size + 1, file) != size || gzclose(file) != Z_OK) die("%s is damaged", path);
  tn_tensor *bytes, *values;
  const int64_t sizes[] = {*count, 1, kSide, kSide};
  CHECK(tn_tensor_create(data, size, sizes, images ? 4 : 1, TN_UINT8, NULL, &bytes));
  KEEP(scope, values, tn_tensor_to_dtype(bytes, images ? TN_FLOAT32 : TN_INT64, &values));
  tn_tensor_destroy(bytes);
  free(data);
  return values;
}

Dataset read_dataset(tn_scope* scope, const char* folder, const char* part) {
  Dataset data;
  int64_t label_count;
  data.images = read_idx(scope, folder, part, true, &data.count);
  data.labels = read_idx(scope, folder, part, false, &label_count);
  if (label_count != data.count)
    die("%s/%s has unequal numbers of images and labels", folder, part);
  CHECK(tn_tensor_div_scalar_inplace(data.images, 255));
  return data;
}
