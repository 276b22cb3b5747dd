#include "core/float_mode.h"

#include <cstdint>
#include <utility>

namespace tenon {
namespace {

// Null unless this thread has left the host's mode.
thread_local std::fenv_t* host_float_mode = nullptr;

#if defined(__x86_64__)
constexpr unsigned kNothingTraps = 0x1f80;
#endif

// Saving the whole environment is slow, so the usual case reads one register.
bool in_default_float_mode() noexcept {
#if defined(__x86_64__)
  constexpr unsigned kStatusFlags = 0x3f;
  return (__builtin_ia32_stmxcsr() & ~kStatusFlags) == kNothingTraps;
#elif defined(__aarch64__)
  uint64_t control = 0;
  asm volatile("mrs %0, fpcr" : "=r"(control));
  return control == 0;
#else
  return false;
#endif
}

void save_and_reset_float_mode(std::fenv_t* saved) noexcept {
#if defined(__x86_64__)
  const unsigned vector_mode = __builtin_ia32_stmxcsr();
#endif
  std::fegetenv(saved);
  std::fesetenv(FE_DFL_ENV);
#if defined(__x86_64__)
  // MinGW's functions handle only the x87 unit.
  saved->__mxcsr = vector_mode;
  __builtin_ia32_ldmxcsr(kNothingTraps);
#endif
}

void restore_float_mode(const std::fenv_t* saved) noexcept {
  std::fesetenv(saved);
#if defined(__x86_64__)
  __builtin_ia32_ldmxcsr(saved->__mxcsr);
#endif
}

}  // namespace

DefaultFloatMode::DefaultFloatMode() noexcept : switched_(!in_default_float_mode()) {
  if (!switched_) return;
  save_and_reset_float_mode(&host_);
  outer_ = std::exchange(host_float_mode, &host_);
}

void DefaultFloatMode::restore() noexcept {
  host_float_mode = outer_;
  restore_float_mode(&host_);
}

HostFloatMode::HostFloatMode() noexcept : host_(std::exchange(host_float_mode, nullptr)) {
  if (host_) restore_float_mode(host_);
}

HostFloatMode::~HostFloatMode() {
  host_float_mode = host_;
  if (host_) save_and_reset_float_mode(host_);
}

}  // namespace tenon
