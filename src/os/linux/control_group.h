// What Linux's control groups, such as a container's, allow this process. Each call reads the
// process's own group and those above it, in version 1 or 2.
#pragma once

#include <cstdint>

namespace tenon::os {

// The tightest CPU quota, rounded up to whole CPUs. INT64_MAX if there is none.
int64_t cpu_quota() noexcept;

}  // namespace tenon::os
