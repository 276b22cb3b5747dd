// Threads that start without throwing, and what a `fork` does to them.
#pragma once

#include <cstdint>
#include <optional>

namespace tenon::os {

// The library is never unloaded once one has started.
class Thread {
 public:
  // `run` must not throw. The thread inherits the caller's signal mask.
  static std::optional<Thread> start(void* (*run)(void*), void* argument,
                                     const char* name) noexcept;
  bool is_current() const noexcept;
  // Call one of these, once.
  void join() const noexcept;
  void detach() const noexcept;

 private:
  explicit Thread(uintptr_t handle) noexcept : handle_(handle) {}
  uintptr_t handle_;
};

// A detached thread that no signal of the host lands on. False if none can be started.
bool start_background_thread(void* (*run)(void*)) noexcept;

// As pthread_atfork, on systems that fork.
void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) noexcept;

}  // namespace tenon::os
