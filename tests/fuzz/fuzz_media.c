// Files of images and of sound.
#include <string.h>
#include <tenon/media.h>

#include "harness.h"
#include "mutate.h"

MUTATE_WITH(size > 4 && memcmp(data, "\x89PNG", 4) == 0 ? mutate_png(data, size, room, seed)
                                                        : mutate_numbers(data, size, room, seed))

// A few bytes of FLAC may stand for hours of silence.
static void cancel_if_long(uintptr_t user, int64_t done, int64_t total) {
  (void)total;
  if (done > 1 << 16) must_pass(tn_monitor_cancel(*(tn_monitor**)user));
}

void run_target(const uint8_t* data, size_t size) {
  const tn_tensor* image = TRY(tensor, tn_image_decode(data, size, OUT));
  int64_t channels = 3;
  if (image) must_pass(tn_tensor_size(image, 2, &channels));
  if (channels != 3) finding("an image is not RGB", "it has other channels");

  tn_monitor* monitor = NULL;
  monitor = MUST(monitor, tn_monitor_create(cancel_if_long, (uintptr_t)&monitor, NULL, OUT));
  TRY(tensor, tn_audio_decode(data, size, 8000, monitor, OUT));
}
