#include "os/thread.h"

#include <pthread.h>

#include <bit>
#include <csignal>

namespace tenon::os {

std::optional<Thread> Thread::start(void* (*run)(void*), void* argument,
                                    [[maybe_unused]] const char* name) noexcept {
  pthread_attr_t attributes;
  if (pthread_attr_init(&attributes) != 0) return std::nullopt;
#if defined(__APPLE__)
  // A user's callback may expect the main thread's stack, and the default is 512 KiB.
  pthread_attr_setstacksize(&attributes, 8 << 20);
#endif
  pthread_t thread{};
  const int status = pthread_create(&thread, &attributes, run, argument);
  pthread_attr_destroy(&attributes);
  if (status != 0) return std::nullopt;
#if defined(__linux__)
  pthread_setname_np(thread, name);
#endif
  return Thread(std::bit_cast<uintptr_t>(thread));
}

bool Thread::is_current() const noexcept {
  return pthread_equal(std::bit_cast<pthread_t>(handle_), pthread_self()) != 0;
}

void Thread::join() const noexcept { pthread_join(std::bit_cast<pthread_t>(handle_), nullptr); }
void Thread::detach() const noexcept { pthread_detach(std::bit_cast<pthread_t>(handle_)); }

bool start_background_thread(void* (*run)(void*)) noexcept {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const std::optional<Thread> thread = Thread::start(run, nullptr, "tenon");
  if (thread) thread->detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread.has_value();
}

void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) noexcept {
  pthread_atfork(before, in_parent, in_child);
}

}  // namespace tenon::os
