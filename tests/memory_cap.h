// A cap on the memory of the running test.
#pragma once

#include <tenon.h>

#include "support/test.h"

// AddressSanitizer cannot run under a cap on address space, and makes a million entries slow.
#if defined(__SANITIZE_ADDRESS__)
enum { SANITIZED = 1 };
#else
enum { SANITIZED = 0 };
#endif

enum { MB = 1 << 20, MILLION = 1000000 };

static inline void lift_cap(void) {
  lift_growth_cap();
  tn_error_destroy(tn_memory_set_max_bytes(0));
}

// From now on the process may grow by that much, and tensors may take a quarter of it.
static inline void cap_memory(size_t bytes) {
  // A worker's stack and heap would count.
  OK(tn_device_set_threads(NULL, 1));
  at_test_end(lift_cap);
  OK(tn_memory_set_max_bytes((int64_t)bytes / 4));
  if (!SANITIZED) assert_true(cap_growth(bytes));
}
