// Sleeping until a word changes.
#pragma once

#include <atomic>
#include <cstdint>

namespace tenon::os {

// It returns at once if the word is not `seen`, and may return early.
void wait_while(const std::atomic<uint32_t>& word, uint32_t seen) noexcept;
// The same, for at most that long, which is less than a second.
void wait_while(const std::atomic<uint32_t>& word, uint32_t seen, int64_t nanoseconds) noexcept;
// Wakes at least `count` sleepers, if there are that many.
void wake(const std::atomic<uint32_t>& word, int count) noexcept;

}  // namespace tenon::os
