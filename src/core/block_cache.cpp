#include "core/block_cache.h"

#include <sys/mman.h>

#include <algorithm>
#include <memory>

#include "core/dims.h"
#include "core/fork.h"
#include "core/host_memory.h"

// Blocks are cut from large mappings by best fit, and merge again when freed. Memory is so reused
// across sizes, and the resident peak stays near the live one.
namespace tenon::block_cache {

struct Block {
  std::byte* start = nullptr;
  int64_t size = 0;
  bool free = false;
  int64_t resident = 0;     // of a free block: the bytes that have been in use
  Block* before = nullptr;  // neighbours in the mapping
  Block* after = nullptr;
  Block* previous_free = nullptr;
  Block* next_free = nullptr;
};

namespace {

constexpr int64_t kPage = 64 << 10;  // the largest among the systems that we run on
constexpr int64_t kGrain = 4096;
constexpr int64_t kHugePage = 2 << 20;
constexpr int64_t kMappingBytes = 256 << 20;

Mutex mutex;
Block* free_blocks = nullptr;
std::atomic<int64_t> cached{0};
// A training step frees nearly all that it used, and a larger machine trains larger models.
std::atomic<int64_t> cache_limit{
    std::max(host_memory::total_physical_bytes() / 4, int64_t{1} << 30)};

void list(Block* block) noexcept {
  block->free = true;
  block->previous_free = nullptr;
  block->next_free = std::exchange(free_blocks, block);
  if (block->next_free) block->next_free->previous_free = block;
  cached += block->resident;
}

void unlist(Block* block) noexcept {
  block->free = false;
  (block->previous_free ? block->previous_free->next_free : free_blocks) = block->next_free;
  if (block->next_free) block->next_free->previous_free = block->previous_free;
  cached -= block->resident;
}

Block* absorb_next(Block* block) noexcept {
  const std::unique_ptr<Block> next(block->after);
  block->size += next->size;
  block->resident += next->resident;
  block->after = next->after;
  if (block->after) block->after->before = block;
  return block;
}

void trim(int64_t target) noexcept {
  for (Block *block = free_blocks, *next = nullptr; block && (cached > target || target == 0);
       block = next) {
    next = block->next_free;
    if (!block->before && !block->after) {
      unlist(block);
      munmap(block->start, block->size);
      delete block;
    } else if (block->resident > 0) {
      const auto start = reinterpret_cast<int64_t>(block->start);
      const int64_t first = round_up(start, kPage);
      const int64_t last = (start + block->size) / kPage * kPage;
      if (first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_DONTNEED);
      cached -= std::exchange(block->resident, 0);
    }
  }
}

bool map(Block& block, int64_t bytes) noexcept {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return false;
  madvise(start, bytes, MADV_HUGEPAGE);
  block.start = static_cast<std::byte*>(start);
  block.size = bytes;
  return true;
}

// Memory that has been touched comes before memory that has not, and then the smaller block.
Block* best_fit(int64_t bytes) noexcept {
  const auto rank = [&](const Block* block) {
    return std::pair(std::max<int64_t>(bytes - block->resident, 0), block->size);
  };
  Block* best = nullptr;
  for (Block* block = free_blocks; block; block = block->next_free) {
    if (block->size >= bytes && (!best || rank(block) < rank(best))) best = block;
  }
  return best;
}

}  // namespace

Block* take(int64_t bytes) {
  if (bytes > INT64_MAX - kHugePage) return nullptr;
  bytes = round_up(bytes, kGrain);
  auto rest = std::make_unique<Block>();
  const ForkSafeLock locked(mutex);
  Block* block = best_fit(bytes);
  if (block) {
    unlist(block);
  } else {
    auto fresh = std::make_unique<Block>();
    const int64_t least = round_up(bytes, kHugePage);
    if (!map(*fresh, std::max(least, kMappingBytes))) {
      trim(0);
      if (!map(*fresh, least)) return nullptr;
    }
    block = fresh.release();
  }
  if (block->size > bytes) {
    *rest = {.start = block->start + bytes,
             .size = block->size - bytes,
             .resident = std::max<int64_t>(block->resident - bytes, 0),
             .before = block,
             .after = block->after};
    if (block->after) block->after->before = rest.get();
    block->size = bytes;
    block->after = rest.get();
    list(rest.release());
  }
  return block;
}

std::byte* address(const Block* block) noexcept { return block->start; }

void give_back(Block* block) noexcept {
  const ForkSafeLock locked(mutex);
  block->resident = block->size;
  if (block->after && block->after->free) {
    unlist(block->after);
    absorb_next(block);
  }
  if (block->before && block->before->free) {
    unlist(block->before);
    block = absorb_next(block->before);
  }
  list(block);
  if (cached > cache_limit) trim(cache_limit);
}

int64_t cached_bytes() noexcept { return cached; }

int64_t limit() noexcept { return cache_limit; }

void set_limit(int64_t bytes) noexcept {
  const ForkSafeLock locked(mutex);
  cache_limit = bytes;
  trim(bytes);
}

void clear() noexcept {
  const ForkSafeLock locked(mutex);
  trim(0);
}

}  // namespace tenon::block_cache
