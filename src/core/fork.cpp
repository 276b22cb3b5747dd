#include "core/fork.h"

#include <thread>

#include "os/thread.h"

namespace tenon {
namespace {

constexpr uint64_t kOneFork = uint64_t{1} << 32;
// The forks under way, times kOneFork, plus the threads that delay them.
alignas(64) constinit std::atomic<uint64_t> fork_gate{0};
constinit std::atomic<uint64_t> forks_passed{0};
thread_local int delays_held = 0;
thread_local int fork_handlers_run = 0;

// The forking thread then counts as holding a delay, since other handlers may call Tenon.
void before_fork() {
  if (fork_handlers_run++ > 0) return;
  const uint64_t own = delays_held++ > 0;
  fork_gate.fetch_add(kOneFork);
  while (fork_gate.load() % kOneFork > own) std::this_thread::yield();
}

void after_fork_in_parent() {
  if (--fork_handlers_run > 0) return;
  --delays_held;
  fork_gate.fetch_sub(kOneFork);
}

void after_fork_in_child() {
  if (--fork_handlers_run > 0) return;
  ++forks_passed;
  fork_gate = --delays_held > 0;
}

[[gnu::constructor]] void delay_forks_from_load() { delay_forks_first(); }

}  // namespace

ForkDelay::ForkDelay() noexcept {
  if (delays_held++ > 0) return;
  while (fork_gate.fetch_add(1, std::memory_order_acquire) >= kOneFork) {
    fork_gate.fetch_sub(1, std::memory_order_relaxed);
    while (fork_gate.load(std::memory_order_relaxed) >= kOneFork) std::this_thread::yield();
  }
}

ForkDelay::~ForkDelay() {
  if (--delays_held == 0) fork_gate.fetch_sub(1, std::memory_order_release);
}

uint64_t fork_depth() noexcept { return forks_passed; }

void delay_forks_first() noexcept {
  os::on_fork(before_fork, after_fork_in_parent, after_fork_in_child);
}

}  // namespace tenon
