// Whether a CUDA device is a GPU. The suites, the conformance runner and the benchmark all ask.
#pragma once

#include <stdbool.h>

#if defined(__linux__)
#include <dlfcn.h>

// The real back end loads NVIDIA's driver, and the emulator does not. Ask once a device exists.
static inline bool nvidia_driver_is_loaded(void) {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return driver && dlclose(driver) == 0;
}
#else
// Only Linux has a CUDA back end.
static inline bool nvidia_driver_is_loaded(void) { return false; }
#endif
