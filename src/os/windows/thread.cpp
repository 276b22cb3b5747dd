#include "os/thread.h"

#include <process.h>
#include <windows.h>

#include <new>

namespace tenon::os {
namespace {

struct Task {
  void* (*run)(void*);
  void* argument;
};

unsigned enter(void* owned) {
  const Task task = *static_cast<Task*>(owned);
  delete static_cast<Task*>(owned);
  task.run(task.argument);
  return 0;
}

}  // namespace

std::optional<Thread> Thread::start(void* (*run)(void*), void* argument,
                                    const char* /*name*/) noexcept {
  HMODULE self = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<LPCWSTR>(&enter), &self);
  auto* const task = new (std::nothrow) Task{run, argument};
  if (!task) return std::nullopt;
  // As on Linux. The default is the program's, which is often 1 MiB.
  constexpr unsigned kStackBytes = 8 << 20;
  const uintptr_t handle =
      _beginthreadex(nullptr, kStackBytes, enter, task, STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr);
  if (handle != 0) return Thread(handle);
  delete task;
  return std::nullopt;
}

bool Thread::is_current() const noexcept {
  return GetThreadId(reinterpret_cast<HANDLE>(handle_)) == GetCurrentThreadId();
}

void Thread::join() const noexcept {
  WaitForSingleObject(reinterpret_cast<HANDLE>(handle_), INFINITE);
  detach();
}

void Thread::detach() const noexcept { CloseHandle(reinterpret_cast<HANDLE>(handle_)); }

bool start_background_thread(void* (*run)(void*)) noexcept {
  const std::optional<Thread> thread = Thread::start(run, nullptr, "tenon");
  if (thread) thread->detach();
  return thread.has_value();
}

void on_fork(void (*)(), void (*)(), void (*)()) noexcept {}

}  // namespace tenon::os
