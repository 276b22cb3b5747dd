#include "os/machine.h"

#include <windows.h>

// It needs windows.h first.
#include <psapi.h>

#include <algorithm>
#include <bit>

namespace tenon::os {
namespace {

MEMORYSTATUSEX memory() noexcept {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  GlobalMemoryStatusEx(&status);
  return status;
}

}  // namespace

int64_t usable_cpus() noexcept {
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  // A mask covers only one group of 64.
  if (GetProcessAffinityMask(GetCurrentProcess(), &own, &all) && own != all)
    return std::popcount(own);
  return std::max<int64_t>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1);
}

bool has_dot_product() noexcept { return false; }

// The first counts mapped files, and the second counts pages that were never touched.
int64_t resident_bytes() noexcept {
  PROCESS_MEMORY_COUNTERS counters{};
  K32GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
  return static_cast<int64_t>(std::min(counters.WorkingSetSize, counters.PagefileUsage));
}

int64_t total_physical_bytes() noexcept { return static_cast<int64_t>(memory().ullTotalPhys); }
int64_t available_physical_bytes() noexcept { return static_cast<int64_t>(memory().ullAvailPhys); }

// Past a job's limit, an allocation fails and the process lives.
MemoryQuota memory_quota() noexcept { return {}; }

}  // namespace tenon::os
