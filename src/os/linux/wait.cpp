#include "os/wait.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

namespace tenon::os {

void wait_while(const std::atomic<uint32_t>& word, uint32_t seen) noexcept {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, seen, 0, 0, 0);
}

void wait_while(const std::atomic<uint32_t>& word, uint32_t seen, int64_t nanoseconds) noexcept {
  timespec limit{};
  limit.tv_nsec = nanoseconds;
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, seen, &limit, 0, 0);
}

void wake(const std::atomic<uint32_t>& word, int count) noexcept {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, count, 0, 0, 0);
}

}  // namespace tenon::os
