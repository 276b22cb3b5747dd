// Divides a product's rows and panels among tasks.
#pragma once

#include "cpu/conv/problem.h"

namespace tenon::cpu::conv {

// The rows of a register block, for panels of this width.
#if defined(__aarch64__)
constexpr int64_t register_rows(int64_t panel_width) { return panel_width == 8 ? 12 : 6; }
#else
constexpr int64_t register_rows(int64_t panel_width) { return panel_width == 32 ? 12 : 6; }
#endif

// A task of r rows and p panels takes r * p * product + r * row + p * panel cycles.
struct TaskCosts {
  double product;
  double row;    // to prepare a row, which each part of the panels does again
  double panel;  // to fetch a panel, which each block of the rows does again
};

// Part `index` of `total` items in `parts` near-equal parts, which start at multiples of `grain`.
Range part_of(int64_t total, int64_t parts, int64_t index, int64_t grain = 1);

struct Blocking {
  int64_t rows;
  int64_t panels;
  int64_t grain;
  int64_t row_blocks;
  int64_t panel_parts;

  int64_t tasks() const { return row_blocks * panel_parts; }
  int64_t most_rows() const { return ceil_div(ceil_div(rows, grain), row_blocks) * grain; }
  int64_t most_panels() const { return ceil_div(panels, panel_parts); }
  // Consecutive tasks share their panels.
  Range rows_of(int64_t task) const { return part_of(rows, row_blocks, task % row_blocks, grain); }
  Range panels_of(int64_t task) const { return part_of(panels, panel_parts, task / row_blocks); }
};

// The blocking that finishes soonest on the device's threads, where `copies` such products (groups
// or phases) run side by side, and no task has more than `max_rows` or `max_panels`. It changes
// no result.
Blocking choose_blocking(Device& device, int64_t rows, int64_t panels, int64_t copies,
                         int64_t max_rows, int64_t max_panels, const TaskCosts& costs);

// Into how many slices a weight gradient of this many blocks cuts its `items`, so that there is
// work for many cores, while each slice has at least `least` items to pay for its own sums.
int64_t slice_count(int64_t blocks, int64_t items, int64_t least);

}  // namespace tenon::cpu::conv
