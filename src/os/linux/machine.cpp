#include "os/machine.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "os/linux/control_group.h"

namespace tenon::os {

int64_t usable_cpus() noexcept {
  cpu_set_t cpus;
  // It fails on a machine with more CPUs than the set holds.
  const int64_t allowed =
      sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
  return std::min(allowed, cpu_quota());
}

bool has_dot_product() noexcept {
#if defined(__aarch64__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

int64_t resident_bytes() noexcept {
  // fopen allocates, and this is needed most when memory is short.
  const int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  char text[128] = {};
  const bool has_text = read(file, text, sizeof text - 1) > 0;
  close(file);
  long long resident = 0;
  long long shared = 0;
  if (!has_text || std::sscanf(text, "%*d %lld %lld", &resident, &shared) != 2) return 0;
  return (resident - shared) * sysconf(_SC_PAGESIZE);
}

int64_t total_physical_bytes() noexcept {
  struct sysinfo info {};
  return sysinfo(&info) == 0 ? static_cast<int64_t>(info.totalram) * info.mem_unit : 0;
}

int64_t available_physical_bytes() noexcept {
  long long kilobytes = -1;
  if (FILE* file = std::fopen("/proc/meminfo", "re")) {
    char line[128];
    while (kilobytes < 0 && std::fgets(line, sizeof line, file))
      std::sscanf(line, "MemAvailable: %lld", &kilobytes);
    std::fclose(file);
  }
  if (kilobytes >= 0) return kilobytes * 1024;
  struct sysinfo info {};
  return sysinfo(&info) == 0 ? static_cast<int64_t>(info.freeram) * info.mem_unit : 0;
}

}  // namespace tenon::os
