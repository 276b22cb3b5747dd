// What the machine has, and how much of it this process may use.
#pragma once

#include <cstdint>

namespace tenon::os {

// Within the process's affinity and a container's quota. At least 1.
int64_t usable_cpus() noexcept;
// Whether an Arm CPU has SDOT.
bool has_dot_product() noexcept;

// What the process holds in memory, without the files that it maps. These give 0 if they fail.
int64_t resident_bytes() noexcept;
int64_t total_physical_bytes() noexcept;
int64_t available_physical_bytes() noexcept;

// The limit past which a container is killed. Both are INT64_MAX if there is none.
struct MemoryQuota {
  int64_t limit = INT64_MAX;
  // What its processes may still take. The kernel's file cache gives way, so it is free.
  int64_t left = INT64_MAX;
};
MemoryQuota memory_quota() noexcept;

}  // namespace tenon::os
