// Keeps `fork` from copying a lock whose holder will not exist in the child.
#pragma once

#include "core/use_lock.h"

namespace tenon {

// A `fork` on another thread waits until this ends, so it must not span a user's callback or a
// wait for the thread pool. It may nest.
class ForkDelay {
 public:
  ForkDelay() noexcept;
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

// Puts that wait ahead of the fork handlers of every library that is loaded so far.
void delay_forks_first() noexcept;

// How many forks lie between the first process and this one.
uint64_t fork_depth() noexcept;

// Locks a mutex that a child may need. `Locked` does for one that lives only as long as a call.
class ForkSafeLock {
 public:
  explicit ForkSafeLock(Mutex& mutex) noexcept : locked_(mutex) {}

 private:
  ForkDelay delay_;
  Locked locked_;
};

// What the lambda `make` pointed to on its first call. A plain static has a lock of its own.
template <class Make>
auto& made_once(Make make) {
  static constinit std::atomic<decltype(make())> ready{nullptr};
  if (auto* made = ready.load(std::memory_order_acquire)) return *made;
  const ForkDelay delay;
  static auto* const made = make();
  ready.store(made, std::memory_order_release);
  return *made;
}

}  // namespace tenon
