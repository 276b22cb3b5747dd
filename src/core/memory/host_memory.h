// Memory on the host: allocation, counts and limits. All CPU devices share it.
#pragma once

#include "core/error.h"
#include "core/memory/storage.h"

namespace tenon::host_memory {

// Uninitialised and aligned to 64 bytes. Past a limit it empties the cache, drops prepared weights,
// calls the collector, and then gives a kOutOfMemory error.
Ref<Storage> allocate(int64_t bytes);

// Someone else's memory, which `owner` frees. It counts as live, and limits apply, if `counted`.
// The caller marks it exposed or read-only as fits.
Ref<Storage> wrap(void* data, int64_t bytes, UserData owner, bool counted);

int64_t live_bytes() noexcept;
int64_t live_count() noexcept;
// The most bytes that were live at once since the last reset.
int64_t peak_bytes() noexcept;
void reset_peak_bytes() noexcept;

// Zero switches a limit off.
extern std::atomic<int64_t> max_bytes;
extern std::atomic<int64_t> max_physical_bytes;

// The host's "collect now". A null function removes it.
void set_collector(void (*collect)(uintptr_t user), UserData user);

}  // namespace tenon::host_memory
