#include "cpu/gemm/openblas.h"

#include "core/error.h"
#include "core/fork.h"
#include "os/library.h"

namespace tenon::cpu::blas {

void* find_function(const char* name) {
  static void* const library = [] {
    std::string failure;
    void* const loaded = os::load_library(TENON_OPENBLAS_LIBRARY, failure);
    TN_REQUIRE(loaded, kDevice, "cannot load OpenBLAS: {}", failure);
    // Its own fork handler stops its threads, which a call that was still running could restart.
    delay_forks_first();
    return loaded;
  }();
  return os::find_symbol(library, name);
}

}  // namespace tenon::cpu::blas
