// Takes the place of src/cpu/gemm/openblas.cpp where OpenBLAS is linked in.
// TENON_OPENBLAS_FUNCTIONS has EACH(name) for every function that Tenon calls.
#include <cstring>

#include "cpu/gemm/openblas.h"

#define EACH(function) extern "C" void function();
TENON_OPENBLAS_FUNCTIONS
#undef EACH

void* tenon::cpu::blas::find_function(const char* name) {
#define EACH(function) \
  if (std::strcmp(name, #function) == 0) return reinterpret_cast<void*>(function);
  TENON_OPENBLAS_FUNCTIONS
#undef EACH
  return nullptr;
}
