// Mutations that keep a file's lengths and checksums right, so that its contents are reached. Each
// changes `size` bytes in place, and gives the new size, which is at most `room`.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef size_t (*mutation)(uint8_t* data, size_t size, size_t room, unsigned* seed);

// libFuzzer's own.
size_t mutate_bytes(uint8_t* data, size_t size, size_t room, unsigned* seed);
// Also swaps numbers for extreme ones, and strings and objects for others of the same text.
size_t mutate_text(uint8_t* data, size_t size, size_t room, unsigned* seed);
// Changes the text whose length is in the `width` bytes at `offset`, and which follows them.
size_t mutate_header(uint8_t* data, size_t size, size_t room, unsigned* seed, size_t offset,
                     size_t width);
// Also overwrites a field of a binary header with an extreme integer or real number.
size_t mutate_numbers(uint8_t* data, size_t size, size_t room, unsigned* seed);
// Changes one chunk of a PNG image.
size_t mutate_png(uint8_t* data, size_t size, size_t room, unsigned* seed);
// Changes one entry of a zip archive, most often its pickle. Another file goes to `inner` whole.
size_t mutate_zip(uint8_t* data, size_t size, size_t room, unsigned* seed, mutation inner);
// Changes, repeats or drops one field of a protobuf message, at any depth.
size_t mutate_protobuf(uint8_t* data, size_t size, size_t room, unsigned* seed);

// One input in ten goes to libFuzzer's mutations instead, which also damage the frame.
#define MUTATE_WITH(expression)                                                             \
  size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned state) { \
    unsigned* seed = &state;                                                                \
    return state % 10 == 0 ? mutate_bytes(data, size, room, seed) : (expression);           \
  }
