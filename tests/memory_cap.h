// A cap on the memory of the running test.
#pragma once

#include <stdio.h>
#include <sys/resource.h>
#include <tenon.h>
#include <unistd.h>

#include "support/test.h"

// AddressSanitizer cannot run under a cap on address space, and makes a million entries slow.
#if defined(__SANITIZE_ADDRESS__)
enum { SANITIZED = 1 };
#else
enum { SANITIZED = 0 };
#endif

enum { MB = 1 << 20, MILLION = 1000000 };

static struct rlimit usual_limit;

static inline void lift_cap(void) {
  setrlimit(RLIMIT_AS, &usual_limit);
  tn_error_destroy(tn_memory_set_max_bytes(0));
}

// From now on the process may grow by that much, and tensors may take a quarter of it.
static inline void cap_memory(size_t bytes) {
  // A worker's stack and heap would count.
  OK(tn_device_set_threads(NULL, 1));
  if (usual_limit.rlim_max == 0) assert_int_equal(getrlimit(RLIMIT_AS, &usual_limit), 0);
  at_test_end(lift_cap);
  OK(tn_memory_set_max_bytes((int64_t)bytes / 4));
  FILE* file = fopen("/proc/self/statm", "r");
  unsigned long pages = 0;
  assert_int_equal(fscanf(file, "%lu", &pages), 1);
  fclose(file);
  const struct rlimit cap = {pages * sysconf(_SC_PAGESIZE) + bytes, usual_limit.rlim_max};
  if (!SANITIZED) assert_int_equal(setrlimit(RLIMIT_AS, &cap), 0);
}
