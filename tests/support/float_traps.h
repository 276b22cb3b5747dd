// The parts of the floating-point mode that C does not name.
#pragma once

#include <fenv.h>
#include <stdint.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

static inline int64_t control_bits(void) { return _mm_getcsr() & ~_MM_EXCEPT_MASK; }

// MinGW's fesetenv leaves the vector unit as it is.
static inline void reset_float_mode(void) {
  fesetenv(FE_DFL_ENV);
  _mm_setcsr(_MM_MASK_MASK);
}

static inline void trap_errors_and_flush_denormals(void) {
  _mm_setcsr((_mm_getcsr() | _MM_FLUSH_ZERO_ON) &
             ~(_MM_MASK_INVALID | _MM_MASK_DIV_ZERO | _MM_MASK_OVERFLOW));
}
#else
static inline int64_t control_bits(void) {
  int64_t bits = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}

static inline void reset_float_mode(void) { fesetenv(FE_DFL_ENV); }

// Most Arm CPUs ignore the traps.
static inline void trap_errors_and_flush_denormals(void) {
  const int64_t flush_to_zero = 1 << 24, traps = 7 << 8;
  __asm__ volatile("msr fpcr, %0" : : "r"(control_bits() | flush_to_zero | traps));
}
#endif

static inline int64_t float_mode(void) {
  int64_t mode = (int64_t)fegetround() << 32 | control_bits();
#if defined(__GLIBC__)
  mode |= (int64_t)fegetexcept() << 56;
#endif
  return mode;
}

// glibc also sets the traps of the x87 unit, which `long double` uses.
static inline void trap_float_errors(void) {
#if defined(__GLIBC__)
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
#endif
  trap_errors_and_flush_denormals();
}
