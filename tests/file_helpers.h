// Files made by hand, for the suites that read them.
#pragma once

#include <string.h>
#include <tenon/files.h>

#include "support/test.h"

// A string literal's bytes and their count.
#define BYTES(literal) literal, sizeof(literal) - 1

#define LOAD_FAILS(path, code, text) \
  FAILS(tn_tensor_file_load(path, NULL, OUT), TN_ERROR_##code, text)

// A safetensors file of that header and `data_size` bytes that count up from 1.
static inline const char* safetensors(const char* header, size_t data_size) {
  const uint64_t length = strlen(header);
  char* bytes = scratch(8 + length + 1 + data_size, 1);
  memcpy(bytes, &length, 8);
  memcpy(bytes + 8, header, length + 1);
  for (size_t i = 0; i < data_size; ++i) bytes[8 + length + i] = (char)(i + 1);
  write_file(temp_path("made"), bytes, 8 + length + data_size);
  return temp_path("made");
}

static inline const char* npy(const char* header, size_t data_size) {
  const size_t length = strlen(header);
  char* bytes = scratch(10 + length + 1 + data_size, 1);
  memcpy(bytes, "\x93NUMPY\1", 8);
  bytes[8] = (char)length;
  memcpy(bytes + 10, header, length + 1);
  write_file(temp_path("made"), bytes, 10 + length + data_size);
  return temp_path("made");
}

// torch.save's older format around the opcodes of one value.
static inline const char* pickled(const char* opcodes, size_t size) {
  static const char before[] = "\x80\2\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.M\xe9\3.}.";
  char* bytes = scratch(sizeof before + size + 3, 1);
  memcpy(bytes, BYTES(before));
  memcpy(bytes + sizeof before - 1, opcodes, size);
  memcpy(bytes + sizeof before - 1 + size, ".].", 4);
  write_file(temp_path("made"), bytes, sizeof before + size + 2);
  return temp_path("made");
}

static inline void count_name(const char* name, void* count) {
  (void)name;
  ++*(int*)count;
}

static inline int files_in_folder(void) {
  int count = 0;
  assert_true(list_folder(temp_path("."), count_name, &count));
  return count;
}
