#include "support/example.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <tenon/error.h>
#include <tenon/tensor.h>
#include <tenon/view.h>
#include <time.h>

void exit_on_error(tn_error* error) {
  if (error) die("%s", tn_error_message(error));
}

void die(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fflush(stdout);
  fputs("error: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  exit(1);
}

double element(const tn_tensor* tensor, int64_t index) {
  tn_tensor *flat, *one;
  double value;
  CHECK(tn_reshape(tensor, INTS(-1), &flat));
  CHECK(tn_select(flat, 0, index, &one));
  CHECK(tn_tensor_item(one, &value));
  tn_tensor_destroy(one);
  tn_tensor_destroy(flat);
  return value;
}

void* allocate(size_t count, size_t size) {
  void* memory = calloc(count ? count : 1, size);
  if (!memory) die("there is no memory for %.0f bytes", (double)count * (double)size);
  return memory;
}

int64_t parse_integer(const char* option, const char* text, int64_t least, int64_t most) {
  char* end;
  errno = 0;
  const int64_t value = strtoll(text, &end, 10);
  if (errno || end == text || *end || value < least || value > most) {
    die("%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'", option, least, most,
        text);
  }
  return value;
}

double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
