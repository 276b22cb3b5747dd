#include "os/pages.h"

#include <windows.h>

namespace tenon::os {

std::byte* map_pages(int64_t bytes) noexcept {
  return static_cast<std::byte*>(
      VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE));
}

void unmap_pages(std::byte* start, int64_t /*bytes*/) noexcept {
  VirtualFree(start, 0, MEM_RELEASE);
}

// They stay committed, since committing them again could fail.
void discard_pages(std::byte* start, int64_t bytes) noexcept {
  VirtualAlloc(start, bytes, MEM_RESET, PAGE_READWRITE);
  // Unlocking pages that are not locked takes them out of the working set.
  VirtualUnlock(start, bytes);
}

}  // namespace tenon::os
