#include "os/pages.h"

#include <sys/mman.h>

namespace tenon::os {

std::byte* map_pages(int64_t bytes) noexcept {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
#if defined(MADV_HUGEPAGE)
  madvise(start, bytes, MADV_HUGEPAGE);
#endif
  return static_cast<std::byte*>(start);
}

void unmap_pages(std::byte* start, int64_t bytes) noexcept { munmap(start, bytes); }

void discard_pages(std::byte* start, int64_t bytes) noexcept {
#if defined(__APPLE__)
  // Its MADV_DONTNEED is only a hint.
  mmap(start, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
#else
  madvise(start, bytes, MADV_DONTNEED);
#endif
}

}  // namespace tenon::os
