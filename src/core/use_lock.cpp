#include "core/use_lock.h"

#include <thread>

#include "core/error.h"

namespace tenon {

void fail_busy(const char* what, bool writing) {
  if (writing) fail(Code::kBusy, "cannot change {}: it is mapped, or in use by another call", what);
  fail(Code::kBusy, "cannot use {}: it is mapped for writing, or another call is changing it",
       what);
}

void Mutex::lock_contended() noexcept {
  constexpr int kSpins = 200;
  for (int tries = 0; locked_.load(std::memory_order_relaxed) ||
                      locked_.exchange(true, std::memory_order_acquire);) {
    if (tries < kSpins) {
      ++tries;
    } else {
      std::this_thread::yield();
    }
  }
}

}  // namespace tenon
