#include <tenon/memory.h>

#include "capi/abi.h"
#include "core/byte_text.h"
#include "core/memory/host_memory.h"
#include "core/memory/prepared_weights.h"
#include "os/machine.h"

using namespace tenon;
using namespace tenon::capi;

namespace {

int64_t limit_arg(int64_t bytes) {
  TN_REQUIRE(bytes >= 0, kInvalidArgument, "bytes may not be negative, got {}", bytes);
  return bytes;
}

}  // namespace

int64_t tn_memory_live_bytes() { return host_memory::live_bytes(); }

int64_t tn_memory_live_count() { return host_memory::live_count(); }

int64_t tn_memory_peak_bytes() { return host_memory::peak_bytes(); }

void tn_memory_reset_peak_bytes() { host_memory::reset_peak_bytes(); }

tn_error* tn_memory_set_max_bytes(int64_t bytes) {
  return guard(__func__, [&] { host_memory::max_bytes = limit_arg(bytes); });
}

int64_t tn_memory_get_max_bytes() { return host_memory::max_bytes; }

tn_error* tn_memory_set_max_physical_bytes(int64_t bytes) {
  return guard(__func__, [&] { host_memory::max_physical_bytes = limit_arg(bytes); });
}

int64_t tn_memory_get_max_physical_bytes() { return host_memory::max_physical_bytes; }

int64_t tn_memory_prepared_bytes() { return prepared_weights::kept_bytes(); }

tn_error* tn_memory_set_prepared_allowance(int64_t bytes) {
  return guard(__func__, [&] { prepared_weights::set_allowance(bytes); });
}

int64_t tn_memory_get_prepared_allowance() { return prepared_weights::allowance(); }

tn_error* tn_memory_set_collector(tn_collect_fn collect, uintptr_t user, tn_release_fn release) {
  return guard(__func__, [&] { host_memory::set_collector(collect, UserData(user, release)); });
}

int64_t tn_memory_physical_bytes() { return os::resident_bytes(); }

int64_t tn_memory_total_physical_bytes() { return os::total_physical_bytes(); }

int64_t tn_memory_available_physical_bytes() { return os::available_physical_bytes(); }

tn_error* tn_format_bytes(int64_t bytes, tn_string** out) {
  return produce(__func__, out, [&] { return format_bytes(bytes); });
}

tn_error* tn_parse_bytes(const char* text, int64_t base, int64_t* out) {
  return produce(__func__, out, [&] { return parse_bytes(string_arg(text, "text"), base); });
}
