// Memory straight from the system.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tenon::os {

// Null if the system refuses. Pages become resident as they are touched.
std::byte* map_pages(int64_t bytes) noexcept;
// The whole of what map_pages gave.
void unmap_pages(std::byte* start, int64_t bytes) noexcept;
// Whole pages, which lose their content and stop being resident, but stay usable.
void discard_pages(std::byte* start, int64_t bytes) noexcept;

}  // namespace tenon::os
