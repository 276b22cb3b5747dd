#include "core/memory/block_cache.h"

#include <algorithm>
#include <memory>

#include "core/dims.h"
#include "core/fork.h"
#include "core/memory/host_memory.h"
#include "os/machine.h"
#include "os/pages.h"

// Blocks are cut from large mappings by best fit, and merge again when freed. Memory is so reused
// across sizes, and the resident peak stays near the live one.
namespace tenon::block_cache {

struct Block {
  int64_t resident() const noexcept { return warm_end - warm_begin; }
  // How many of its first `bytes` are not resident.
  int64_t cold(int64_t bytes) const noexcept {
    return bytes - (std::min(warm_end, bytes) - std::min(warm_begin, bytes));
  }

  std::byte* start = nullptr;
  int64_t size = 0;
  bool free = false;
  // Of a free block: the offsets between which pages may be resident.
  int64_t warm_begin = 0;
  int64_t warm_end = 0;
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
// Negative until the user sets it.
std::atomic<int64_t> chosen_limit{-1};
// A training step frees nearly all that it used, and a larger machine trains larger models.
const int64_t kMachineLimit = std::max(os::total_physical_bytes() / 4, int64_t{1} << 30);
std::atomic<int64_t> container_limit{INT64_MAX};

void list(Block* block) noexcept {
  block->free = true;
  block->previous_free = nullptr;
  block->next_free = std::exchange(free_blocks, block);
  if (block->next_free) block->next_free->previous_free = block;
  cached += block->resident();
}

void unlist(Block* block) noexcept {
  block->free = false;
  (block->previous_free ? block->previous_free->next_free : free_blocks) = block->next_free;
  if (block->next_free) block->next_free->previous_free = block->previous_free;
  cached -= block->resident();
}

Block* absorb_next(Block* block) noexcept {
  const std::unique_ptr<Block> next(block->after);
  if (next->resident() > 0) {
    if (block->resident() == 0) block->warm_begin = block->size + next->warm_begin;
    block->warm_end = block->size + next->warm_end;
  }
  block->size += next->size;
  block->after = next->after;
  if (block->after) block->after->before = block;
  return block;
}

// Gives the last `bytes` of a free block's resident part back to the system.
void cool(Block& block, int64_t bytes) noexcept {
  const auto start = reinterpret_cast<int64_t>(block.start);
  const int64_t kept_end = std::max(block.warm_end - round_up(bytes, kHugePage), block.warm_begin);
  const int64_t first = round_up(start + kept_end, kPage);
  const int64_t last = (start + block.size) / kPage * kPage;
  if (first < last) os::discard_pages(reinterpret_cast<std::byte*>(first), last - first);
  cached -= std::exchange(block.warm_end, kept_end) - kept_end;
}

// The blocks that have been free the longest go first.
void trim(int64_t target) noexcept {
  Block* block = free_blocks;
  while (block && block->next_free) block = block->next_free;
  for (Block* newer = nullptr; block && (cached > target || target == 0); block = newer) {
    newer = block->previous_free;
    if (!block->before && !block->after && block->resident() <= cached - target) {
      unlist(block);
      os::unmap_pages(block->start, block->size);
      delete block;
    } else if (block->resident() > 0) {
      cool(*block, cached - target);
    }
  }
}

// Blocks of ever new sizes fit no hole, so without the second bound the holes would pile up.
void keep_within_bounds() noexcept {
  constexpr int64_t kSlack = 64 << 20;
  const int64_t peak = host_memory::peak_bytes();
  const int64_t most =
      std::min(limit(), std::max<int64_t>(peak + peak / 2 + kSlack - host_memory::live_bytes(), 0));
  if (cached > most) trim(most);
}

bool map(Block& block, int64_t bytes) noexcept {
  block.start = os::map_pages(bytes);
  block.size = bytes;
  return block.start != nullptr;
}

// Memory that has been touched comes before memory that has not, and then the smaller block.
Block* best_fit(int64_t bytes) noexcept {
  const auto rank = [&](const Block* block) { return std::pair(block->cold(bytes), block->size); };
  Block* best = nullptr;
  for (Block* block = free_blocks; block; block = block->next_free) {
    if (block->size >= bytes && (!best || rank(block) < rank(best))) best = block;
  }
  return best;
}

}  // namespace

Block* take(int64_t bytes, int64_t& fresh) {
  if (bytes > INT64_MAX - kHugePage) return nullptr;
  bytes = round_up(bytes, kGrain);
  auto rest = std::make_unique<Block>();
  const ForkSafeLock locked(mutex);
  Block* block = best_fit(bytes);
  if (block) {
    unlist(block);
  } else {
    auto mapping = std::make_unique<Block>();
    const int64_t least = round_up(bytes, kHugePage);
    if (!map(*mapping, std::max(least, kMappingBytes))) {
      trim(0);
      if (!map(*mapping, least)) return nullptr;
    }
    block = mapping.release();
  }
  fresh = block->cold(bytes);
  if (block->size > bytes) {
    *rest = {.start = block->start + bytes,
             .size = block->size - bytes,
             .warm_begin = std::max<int64_t>(block->warm_begin - bytes, 0),
             .warm_end = std::max<int64_t>(block->warm_end - bytes, 0),
             .before = block,
             .after = block->after};
    if (block->after) block->after->before = rest.get();
    block->size = bytes;
    block->after = rest.get();
    list(rest.release());
  }
  keep_within_bounds();
  return block;
}

std::byte* address(const Block* block) noexcept { return block->start; }

void give_back(Block* block) noexcept {
  const ForkSafeLock locked(mutex);
  block->warm_begin = 0;
  block->warm_end = block->size;
  if (block->after && block->after->free) {
    unlist(block->after);
    absorb_next(block);
  }
  if (block->before && block->before->free) {
    unlist(block->before);
    block = absorb_next(block->before);
  }
  list(block);
  keep_within_bounds();
}

int64_t cached_bytes() noexcept { return cached; }

int64_t limit() noexcept {
  const int64_t chosen = chosen_limit;
  return chosen >= 0 ? chosen : std::min(kMachineLimit, container_limit / 4);
}

void set_limit(int64_t bytes) noexcept {
  const ForkSafeLock locked(mutex);
  chosen_limit = bytes;
  trim(bytes);
}

void set_container_limit(int64_t bytes) noexcept { container_limit = bytes; }

int64_t release(int64_t bytes) noexcept {
  const ForkSafeLock locked(mutex);
  const int64_t before = cached;
  trim(std::max<int64_t>(before - bytes, 0));
  return before - cached;
}

void clear() noexcept {
  const ForkSafeLock locked(mutex);
  trim(0);
}

}  // namespace tenon::block_cache
