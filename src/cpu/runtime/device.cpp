#include "cpu/runtime/device.h"

#include <hwy/targets.h>

#if HWY_ARCH_X86
#include <cpuid.h>
#endif

#include <algorithm>
#include <new>

#include "core/fork.h"
#include "core/memory/host_memory.h"
#include "os/machine.h"

namespace tenon {
namespace cpu {
namespace {

const int64_t kAvailableTargets = hwy::SupportedTargets() & HWY_TARGETS;

VectorTarget best_target() noexcept {
  int target = kVectorTargetCount - 1;
  while (!is_supported(static_cast<VectorTarget>(target))) --target;
  return static_cast<VectorTarget>(target);
}

bool best_target_has_vnni() noexcept {
#if HWY_ARCH_X86
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  if (best_target() == VectorTarget::kAvx512)
    return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ecx & bit_AVX512VNNI);
  if (best_target() == VectorTarget::kAvx2)
    return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax & bit_AVXVNNI);
#endif
  return false;
}

const bool kHasVnni = best_target_has_vnni();

}  // namespace

const char* vector_target_name(VectorTarget target) noexcept {
  constexpr const char* kNames[kVectorTargetCount] = {"portable", "sse4", "avx2", "avx512", "neon"};
  return kNames[static_cast<int>(target)];
}

bool is_supported(VectorTarget target) noexcept {
  constexpr int64_t kBits[kVectorTargetCount] = {0, HWY_SSE4, HWY_AVX2, HWY_AVX3, HWY_NEON};
  return target == VectorTarget::kPortable ||
         (kAvailableTargets & kBits[static_cast<int>(target)]) != 0;
}

bool has_vnni(Device& device) noexcept {
  return kHasVnni && as_cpu(device).vector_target == best_target();
}

int available_threads() noexcept {
  return static_cast<int>(std::min<int64_t>(os::usable_cpus(), kMaxThreads));
}

CpuDevice::CpuDevice() noexcept
    : Device(Backend::kCpu, 0), threads(available_threads()), vector_target(best_target()) {}

Ref<Storage> CpuDevice::allocate(int64_t bytes) { return host_memory::allocate(bytes); }

}  // namespace cpu

Device& default_device() {
  alignas(cpu::CpuDevice) static std::byte space[sizeof(cpu::CpuDevice)];
  return made_once([] {
    auto* created = new (space) cpu::CpuDevice;
    created->make_immortal();
    return created;
  });
}

}  // namespace tenon
