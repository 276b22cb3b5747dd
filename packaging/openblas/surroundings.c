/* What the private OpenBLAS for Linux calls outside itself and the C library. */
#include <stddef.h>
#include <string.h>

char* __real_getenv(const char* name);

/* Tenon runs OpenBLAS only on the calling thread, so this copy starts none of its own. */
char* __wrap_getenv(const char* name) {
  static char one[] = "1";
  return strcmp(name, "OPENBLAS_NUM_THREADS") == 0 ? one : __real_getenv(name);
}

/* OpenBLAS would otherwise ask the program's OpenMP, to warn of threads inside threads. */
int omp_in_parallel(void) { return 0; }

/* Fortran's // operator, which is all that LAPACK needs of libgfortran. Blanks fill the rest. */
void _gfortran_concat_string(size_t size, char* out, size_t left_size, const char* left,
                             size_t right_size, const char* right) {
  for (size_t i = 0; i < size; ++i) {
    out[i] = i < left_size ? left[i] : i - left_size < right_size ? right[i - left_size] : ' ';
  }
}

/* Fills the tables' entries for complex numbers and the like, which no real routine reads. */
void tenon_unused_kernel(void) { __builtin_trap(); }
