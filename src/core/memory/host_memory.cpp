#include "core/memory/host_memory.h"

#include "core/float_mode.h"
#include "core/fork.h"
#include "core/memory/block_cache.h"
#include "core/memory/prepared_weights.h"
#include "os/machine.h"

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) static_cast<void>(bytes)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes) static_cast<void>(bytes)
#endif

namespace tenon::host_memory {

std::atomic<int64_t> max_bytes{0};
std::atomic<int64_t> max_physical_bytes{0};

namespace {

// Below this, malloc reuses memory well by itself.
constexpr int64_t kSmallBytes = 32 << 10;
constexpr int64_t kAlignment = 64;
// A gap after each block: it keeps equal-sized tensors out of each other's cache sets, and gives
// AddressSanitizer something to guard.
constexpr int64_t kGap = 64;

std::atomic<int64_t> bytes_live{0};
std::atomic<int64_t> count_live{0};
std::atomic<int64_t> bytes_peak{0};

struct Collector final : Object {
  Collector(void (*function)(uintptr_t), UserData owned) noexcept
      : collect(function), user(std::move(owned)) {}
  void (*collect)(uintptr_t);
  UserData user;
};
Mutex collector_mutex;
// Not released at exit, when the host's run time may be gone.
Collector* collector = nullptr;

void collect_garbage() {
  // What a collector allocates does not call it again.
  static thread_local bool collecting = false;
  Ref<Collector> current;
  {
    const ForkSafeLock locked(collector_mutex);
    current = Ref<Collector>(collector);
  }
  if (!current || collecting) return;
  collecting = true;
  call_host(current->collect, current->user.value());
  collecting = false;
}

// Frees memory, what costs least to lose first, until `attempt` succeeds.
bool retry_with_room(FunctionRef<bool()> attempt) {
  do {
    block_cache::clear();
    if (attempt()) return true;
  } while (prepared_weights::release(1) > 0);
  collect_garbage();
  block_cache::clear();
  return attempt();
}

// A container that passes its limit is killed, and no allocation fails first. So this looks at the
// limit before `fresh` bytes become resident, once there are enough to pay for the look.
void stay_within_container(int64_t fresh) noexcept {
  constexpr int64_t kInterval = 16 << 20;
  constexpr int64_t kReserve = 4 * kInterval;
  static std::atomic<int64_t> unchecked{0};
  if (fresh == 0 || (unchecked += fresh) < kInterval) return;
  unchecked = 0;
  const os::MemoryQuota quota = os::memory_quota();
  block_cache::set_container_limit(quota.limit);
  if (quota.limit == INT64_MAX) return;
  int64_t lacking = fresh + kReserve - std::min(quota.left, quota.limit - os::resident_bytes());
  if (lacking > 0) lacking -= block_cache::release(lacking);
  if (lacking > 0 && prepared_weights::release(lacking) > 0) block_cache::clear();
}

// Counts `bytes` as live for as long as it exists.
class Tally {
 public:
  // `fresh` bytes are not resident yet.
  Tally(int64_t bytes, int64_t fresh) : bytes_(bytes) {
    TN_REQUIRE(bytes < int64_t{1} << 52, kOutOfMemory, "cannot allocate {} bytes", bytes);
    if (try_add(fresh) || retry_with_room([&] { return try_add(fresh); })) return;
    const int64_t most = max_bytes;
    TN_REQUIRE(most == 0 || live_bytes() + bytes <= most, kOutOfMemory,
               "cannot allocate {} bytes: {} are live, and the limit on total bytes is {}", bytes,
               live_bytes(), most);
    fail(Code::kOutOfMemory,
         "cannot allocate {} bytes: {} are resident, and the limit on physical bytes is {}", bytes,
         os::resident_bytes(), max_physical_bytes.load());
  }
  Tally() noexcept = default;
  Tally(Tally&& other) noexcept : bytes_(std::exchange(other.bytes_, -1)) {}
  ~Tally() {
    if (bytes_ < 0) return;
    bytes_live.fetch_sub(bytes_, std::memory_order_relaxed);
    count_live.fetch_sub(1, std::memory_order_relaxed);
  }

 private:
  bool try_add(int64_t fresh) const noexcept {
    const int64_t most_physical = max_physical_bytes.load(std::memory_order_relaxed);
    if (most_physical > 0 && os::resident_bytes() + fresh > most_physical) return false;
    const int64_t most = max_bytes.load(std::memory_order_relaxed);
    const int64_t total = bytes_live.fetch_add(bytes_, std::memory_order_relaxed) + bytes_;
    if (most > 0 && total > most) {
      bytes_live.fetch_sub(bytes_, std::memory_order_relaxed);
      return false;
    }
    count_live.fetch_add(1, std::memory_order_relaxed);
    int64_t peak = bytes_peak.load(std::memory_order_relaxed);
    while (total > peak &&
           !bytes_peak.compare_exchange_weak(peak, total, std::memory_order_relaxed)) {
    }
    return true;
  }

  int64_t bytes_ = -1;
};

// The data follows the object, in one allocation.
class SmallStorage final : public Storage {
 public:
  static Ref<Storage> create(int64_t bytes, Tally tally) {
    auto* space =
        static_cast<std::byte*>(::operator new(sizeof(SmallStorage) + kAlignment + bytes));
    std::byte* data = space + sizeof(SmallStorage);
    data += -reinterpret_cast<uintptr_t>(data) % kAlignment;
    ASAN_POISON_MEMORY_REGION(data + bytes, space + sizeof(SmallStorage) + kAlignment - data);
    return Ref<Storage>::adopt(new (space) SmallStorage(data, bytes, std::move(tally)));
  }

 private:
  SmallStorage(std::byte* data, int64_t bytes, Tally tally) noexcept
      : Storage(data, bytes), tally_(std::move(tally)) {}
  void dispose() const noexcept override {
    this->~SmallStorage();
    ::operator delete(const_cast<SmallStorage*>(this));
  }
  Tally tally_;
};

struct TakenBlock {
  ~TakenBlock() {
    if (block) block_cache::give_back(block);
  }
  block_cache::Block* block;
};

class CachedStorage final : public Storage {
 public:
  CachedStorage(TakenBlock& taken, int64_t bytes, Tally tally) noexcept
      : Storage(block_cache::address(taken.block), bytes),
        taken_{std::exchange(taken.block, nullptr)},
        tally_(std::move(tally)) {
    ASAN_UNPOISON_MEMORY_REGION(data(), bytes + kGap);
    ASAN_POISON_MEMORY_REGION(data() + bytes, kGap);
  }
  ~CachedStorage() override { ASAN_UNPOISON_MEMORY_REGION(data(), bytes() + kGap); }

 private:
  TakenBlock taken_;
  Tally tally_;
};

class WrappedStorage final : public Storage {
 public:
  WrappedStorage(void* data, int64_t bytes, UserData owner, Tally tally) noexcept
      : Storage(data, bytes), owner_(std::move(owner)), tally_(std::move(tally)) {}

 private:
  UserData owner_;
  Tally tally_;
};

}  // namespace

Ref<Storage> allocate(int64_t bytes) {
  Tally tally(bytes, bytes);
  if (bytes <= kSmallBytes) return SmallStorage::create(bytes, std::move(tally));
  TakenBlock taken{};
  int64_t fresh = 0;
  const auto take = [&] {
    taken.block = block_cache::take(bytes + kGap, fresh);
    return taken.block != nullptr;
  };
  TN_REQUIRE(take() || retry_with_room(take), kOutOfMemory,
             "cannot allocate {} bytes: the system refused them", bytes);
  stay_within_container(fresh);
  return make<CachedStorage>(taken, bytes, std::move(tally));
}

Ref<Storage> wrap(void* data, int64_t bytes, UserData owner, bool counted) {
  return make<WrappedStorage>(data, bytes, std::move(owner), counted ? Tally(bytes, 0) : Tally());
}

int64_t live_bytes() noexcept { return bytes_live; }
int64_t live_count() noexcept { return count_live; }
int64_t peak_bytes() noexcept { return bytes_peak; }
void reset_peak_bytes() noexcept { bytes_peak = live_bytes(); }

void set_collector(void (*collect)(uintptr_t), UserData user) {
  Ref<Collector> replacement = collect ? make<Collector>(collect, std::move(user)) : nullptr;
  Ref<Collector> replaced;
  const ForkSafeLock locked(collector_mutex);
  replaced =
      Ref<Collector>::adopt(std::exchange(collector, static_cast<Collector*>(replacement.leak())));
}

}  // namespace tenon::host_memory
