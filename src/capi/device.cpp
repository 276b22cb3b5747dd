#include <tenon/device.h>

#include "capi/abi.h"
#include "core/memory/block_cache.h"
#include "core/memory/prepared_weights.h"
#include "cpu/gemm/blas.h"
#include "cpu/runtime/device.h"
#include "cuda/device.h"
#include "os/machine.h"

using namespace tenon;
using namespace tenon::capi;

namespace {

cpu::CpuDevice& cpu_arg(const tn_device* handle) {
  Device& device = device_arg(handle);
  TN_REQUIRE(device.backend() == Backend::kCpu, kDevice, "expected a CPU device, got {}",
             device.name());
  return cpu::as_cpu(device);
}

std::vector<cpu::VectorTarget> supported_targets() {
  std::vector<cpu::VectorTarget> targets;
  for (int i = 0; i < cpu::kVectorTargetCount; ++i) {
    if (cpu::is_supported(cpu::VectorTarget{i})) targets.push_back(cpu::VectorTarget{i});
  }
  return targets;
}

}  // namespace

TN_DEFINE_HANDLE(device, Device)

tn_error* tn_device_create_cpu(tn_device** out) {
  return produce(__func__, out, [] { return make<cpu::CpuDevice>(); });
}

tn_error* tn_device_default(tn_device** out) {
  return produce(__func__, out, [] { return Ref<Device>(&default_device()); });
}

tn_error* tn_device_name(const tn_device* device, tn_string** out) {
  return produce(__func__, out, [&] { return device_arg(device).name(); });
}

tn_error* tn_device_set_threads(tn_device* device, int64_t threads) {
  return guard(__func__, [&] {
    TN_REQUIRE(threads >= 0 && threads <= cpu::kMaxThreads, kInvalidArgument,
               "threads must be from 0 to {}, got {}", cpu::kMaxThreads, threads);
    cpu_arg(device).threads = threads > 0 ? static_cast<int>(threads) : cpu::available_threads();
  });
}

tn_error* tn_device_get_threads(const tn_device* device, int64_t* out) {
  return produce(__func__, out, [&] { return cpu_arg(device).threads.load(); });
}

tn_error* tn_device_set_winograd(tn_device* device, bool enabled) {
  return guard(__func__, [&] { device_arg(device).winograd = enabled; });
}

tn_error* tn_device_get_winograd(const tn_device* device, bool* out) {
  return produce(__func__, out, [&] { return device_arg(device).winograd.load(); });
}

tn_error* tn_device_set_plan_limit(tn_device* device, int64_t plans) {
  return guard(__func__, [&] {
    TN_REQUIRE(plans >= 0, kInvalidArgument, "plans may not be negative, got {}", plans);
    device_arg(device).plan_limit = plans;
  });
}

tn_error* tn_device_get_plan_limit(const tn_device* device, int64_t* out) {
  return produce(__func__, out, [&] { return device_arg(device).plan_limit.load(); });
}

tn_error* tn_device_set_cache_limit(tn_device* device, int64_t bytes) {
  return guard(__func__, [&] {
    cpu_arg(device);
    TN_REQUIRE(bytes >= 0, kInvalidArgument, "bytes may not be negative, got {}", bytes);
    block_cache::set_limit(bytes);
  });
}

tn_error* tn_device_get_cache_limit(const tn_device* device, int64_t* out) {
  return produce(__func__, out, [&] {
    cpu_arg(device);
    block_cache::set_container_limit(os::memory_quota().limit);
    return block_cache::limit();
  });
}

tn_error* tn_device_cached_bytes(const tn_device* device, int64_t* out) {
  return produce(__func__, out, [&] {
    if (device_arg(device).is_host()) return block_cache::cached_bytes();
    const plugin::PoolStatistics pool = cuda::gpu_of(device_arg(device)).pool();
    return pool.reserved - pool.in_use;
  });
}

tn_error* tn_device_empty_cache(tn_device* device) {
  return guard(__func__, [&] {
    if (!device_arg(device).is_host()) return cuda::gpu_of(device_arg(device)).empty_pool();
    prepared_weights::release(INT64_MAX);
    block_cache::clear();
  });
}

tn_error* tn_device_vector_targets(const tn_device* device, tn_strings** out) {
  return produce(__func__, out, [&] {
    cpu_arg(device);
    std::vector<std::string> names;
    for (const auto target : supported_targets()) names.emplace_back(vector_target_name(target));
    return names;
  });
}

tn_error* tn_device_set_vector_target(tn_device* device, const char* name) {
  return guard(__func__, [&] {
    cpu::CpuDevice& chosen = cpu_arg(device);
    const std::string_view wanted = string_arg(name, "name");
    std::string choices;
    for (const auto target : supported_targets()) {
      if (wanted == vector_target_name(target)) return chosen.vector_target.store(target);
      choices.append(choices.empty() ? "" : ", ").append(vector_target_name(target));
    }
    fail(Code::kInvalidArgument, "the vector target \"{}\" is not available; there are {}", wanted,
         choices);
  });
}

tn_error* tn_device_get_vector_target(const tn_device* device, tn_string** out) {
  return produce(__func__, out, [&] {
    return std::string(vector_target_name(cpu_arg(device).vector_target.load()));
  });
}

tn_error* tn_device_blas_kernel(const tn_device* device, tn_string** out) {
  return produce(__func__, out, [&] {
    cpu_arg(device);
    return std::string(cpu::blas::kernel_name());
  });
}

tn_error* tn_device_synchronize(tn_device* device) {
  return guard(__func__, [&] { device_arg(device).synchronize(); });
}

tn_error* tn_device_set_precision(tn_device* device, tn_precision precision) {
  return guard(__func__, [&] {
    Device& chosen = device_arg(device);
    TN_REQUIRE(precision >= TN_PRECISION_FLOAT32 && precision <= TN_PRECISION_INT16,
               kInvalidArgument, "precision is {}, which is no tn_precision", precision);
    TN_REQUIRE(
        precision == TN_PRECISION_FLOAT32 || chosen.is_host() == (precision == TN_PRECISION_INT16),
        kDevice,
        "{} lacks that precision: int16 is for the CPU, and tf32 and bfloat16 need a CUDA device",
        chosen.name());
    chosen.precision = precision;
  });
}

tn_error* tn_device_get_precision(const tn_device* device, tn_precision* out) {
  return produce(__func__, out, [&] { return device_arg(device).precision.load(); });
}
