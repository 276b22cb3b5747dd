#include "os/machine.h"

#include <mach/mach.h>
#include <sys/sysctl.h>

namespace tenon::os {
namespace {

// One of 32 bits fills the low half.
int64_t setting(const char* name, int64_t fallback) noexcept {
  int64_t value = 0;
  size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : fallback;
}

}  // namespace

// The efficiency cores would hold up the end of every kernel.
int64_t usable_cpus() noexcept {
  return setting("hw.perflevel0.logicalcpu", setting("hw.logicalcpu", 1));
}

// Every Mac with an Arm CPU has it.
bool has_dot_product() noexcept { return true; }

int64_t resident_bytes() noexcept {
  task_vm_info_data_t info{};
  mach_msg_type_number_t count = TASK_VM_INFO_COUNT;
  task_info(mach_task_self(), TASK_VM_INFO, reinterpret_cast<task_info_t>(&info), &count);
  return static_cast<int64_t>(info.phys_footprint);
}

int64_t total_physical_bytes() noexcept { return setting("hw.memsize", 0); }

int64_t available_physical_bytes() noexcept {
  vm_statistics64_data_t pages{};
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  const mach_port_t host = mach_host_self();
  host_statistics64(host, HOST_VM_INFO64, reinterpret_cast<host_info64_t>(&pages), &count);
  mach_port_deallocate(mach_task_self(), host);
  return (int64_t{pages.free_count} + pages.inactive_count) * setting("hw.pagesize", 0);
}

MemoryQuota memory_quota() noexcept { return {}; }

}  // namespace tenon::os
