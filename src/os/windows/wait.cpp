#include "os/wait.h"

#include <windows.h>

namespace tenon::os {
namespace {

void* address_of(const std::atomic<uint32_t>& word) noexcept {
  return const_cast<std::atomic<uint32_t>*>(&word);
}

}  // namespace

void wait_while(const std::atomic<uint32_t>& word, uint32_t seen) noexcept {
  WaitOnAddress(address_of(word), &seen, sizeof seen, INFINITE);
}

void wait_while(const std::atomic<uint32_t>& word, uint32_t seen, int64_t nanoseconds) noexcept {
  WaitOnAddress(address_of(word), &seen, sizeof seen, static_cast<DWORD>(nanoseconds / 1'000'000));
}

void wake(const std::atomic<uint32_t>& word, int count) noexcept {
  constexpr int kFew = 8;
  if (count > kFew) return WakeByAddressAll(address_of(word));
  while (count-- > 0) WakeByAddressSingle(address_of(word));
}

}  // namespace tenon::os
