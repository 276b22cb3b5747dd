#include "cpu/conv/weights.h"

#include <algorithm>
#include <cstring>

#include "cpu/gemm/stored_matrix.h"
#include "cpu/kernels/transpose.h"
#include "cpu/runtime/parallel.h"

namespace tenon::cpu::conv {
namespace {

// The longest run of taps that is transposed in one piece: a 5x5x5 kernel.
constexpr int64_t kMaxTapRun = 128;

void copy_row(const float* from, float* to, int64_t width) {
  // A fixed size compiles to a few vector moves.
  if (width == 16) return void(std::memcpy(to, from, 16 * sizeof(float)));
  if (width == 32) return void(std::memcpy(to, from, 32 * sizeof(float)));
  std::copy_n(from, width, to);
}

// For a matrix whose output channels are adjacent. A panel takes one cache line from each row, so
// all panels are packed a band of rows at a time, while the next band is fetched.
void pack_rows(const Problem& p, Range rows, int64_t width, float* packed) {
  constexpr int64_t kBand = 8;
  const int64_t step = p.weight_in_step;
  const int64_t end = rows.first + rows.count;
  for (int64_t row = rows.first; row < end; row += kBand) {
    const int64_t count = std::min(kBand, end - row);
    const int64_t ahead = row + 2 * kBand <= end ? kBand : 0;
    for (int64_t k = 0; k < p.out_channels; k += width) {
      const float* from = p.weight_of(0) + row * step + k;
      float* to = packed + k * p.in_channels + row * width;
      if (k + width > p.out_channels) {
        pack_panel(p, std::array<int64_t, 1>{}, 0, k / width, row, count, RowOrder::kTapMajor, to);
        break;
      }
      for (int64_t r = 0; r < count; ++r, from += step, to += width) {
        __builtin_prefetch(from + ahead * step);
        __builtin_prefetch(to + ahead * width, 1);
        copy_row(from, to, width);
      }
    }
  }
}

// The weight is contiguous, so each of its output channels takes one run of [channel][tap].
void store_block(const Problem& p, const GradientBlock& block, const float* sums, int64_t width) {
  const int64_t taps = p.taps();
  for (int64_t panel = 0; panel < block.panels; ++panel) {
    const int64_t k = (block.first_panel + panel) * width;
    const int64_t columns = std::min(width, p.out_channels - k);
    const float* from = sums + panel * block.panel_step;
    float* to = p.weight_of(block.group) + k * p.weight_out_step + block.first_channel * taps;
    if (taps == 1) {
      transpose(*p.device, from, width, block.channels, columns, to, p.weight_out_step);
      continue;
    }
    for (int64_t c = 0; c < block.channels; ++c) {
      transpose(*p.device, from + c * width, block.tap_step, taps, columns, to + c * taps,
                p.weight_out_step);
    }
  }
}

}  // namespace

Ref<Storage> allocate_floats(Device& device, int64_t count) {
  return device.allocate(size_mul(count, sizeof(float)));
}

prepared_weights::Key weight_key(const Problem& p, Form form,
                                 std::initializer_list<int64_t> details) {
  prepared_weights::Key key{static_cast<int64_t>(form),
                            panel_width(*p.device),
                            p.weight.offset() + p.weight_offset,
                            p.groups,
                            p.in_channels,
                            p.out_channels,
                            p.weight_group_step,
                            p.weight_in_step,
                            p.weight_out_step};
  for (const Axis& axis : p.axes) key.append(std::array{axis.taps, axis.tap_step});
  key.append({details.begin(), details.size()});
  return key;
}

Ref<Storage> prepared(const Problem& p, Form form, int64_t bytes,
                      FunctionRef<Ref<Storage>(bool)> prepare) {
  if (!p.keeps_forms) return prepare(false);
  return prepared_weights::get(p.weight.storage(), {weight_key(p, form), bytes}, prepare);
}

void pack_panel(const Problem& p, std::span<const int64_t> tap_offsets, int64_t group,
                int64_t panel, int64_t first, int64_t count, RowOrder order, float* to) {
  Device& device = *p.device;
  const int64_t width = panel_width(device);
  const auto taps = static_cast<int64_t>(tap_offsets.size());
  const int64_t tap_step = order == RowOrder::kTapMajor ? p.in_channels * width : width;
  const int64_t channel_step = order == RowOrder::kTapMajor ? width : taps * width;
  const int64_t columns = std::min(width, p.out_channels - panel * width);
  const int64_t k_step = p.weight_out_step;
  const float* from = p.weight_of(group) + panel * width * k_step + first * p.weight_in_step;
  const auto [lowest, highest] = std::ranges::minmax(tap_offsets);
  const int64_t run = highest - lowest + 1;

  if (columns == width && p.weight_in_step == 1) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      transpose(device, from + tap_offsets[tap], k_step, width, count, to + tap * tap_step,
                channel_step);
    }
  } else if (columns == width && k_step != 1 && run >= 4 && run <= std::min(kMaxTapRun, 3 * taps)) {
    alignas(64) float rows[kMaxTapRun * kMaxPanel];
    for (int64_t c = 0; c < count; ++c) {
      transpose(device, from + c * p.weight_in_step + lowest, k_step, width, run, rows, width);
      for (int64_t tap = 0; tap < taps; ++tap) {
        copy_row(rows + (tap_offsets[tap] - lowest) * width, to + c * channel_step + tap * tap_step,
                 width);
      }
    }
  } else {
    for (int64_t c = 0; c < count; ++c) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const float* source = from + c * p.weight_in_step + tap_offsets[tap];
        float* row = to + c * channel_step + tap * tap_step;
        if (columns == width && k_step == 1) {
          copy_row(source, row, width);
          continue;
        }
        for (int64_t k = 0; k < columns; ++k) row[k] = source[k * k_step];
        std::fill(row + columns, row + width, 0.0F);
      }
    }
  }
}

void pack_stage(const Problem& p, std::span<const int64_t> tap_offsets, int64_t group,
                int64_t panel, Range taps, Range channels, float* to) {
  if (!p.small_weight)
    return pack_panel(p, tap_offsets.subspan(taps.first, taps.count), group, panel, channels.first,
                      channels.count, RowOrder::kTapMajor, to);
  constexpr int64_t kSteps = 128;
  const int64_t width = panel_width(*p.device);
  const int64_t columns = std::min(width, p.out_channels - panel * width);
  alignas(64) float rows[kMaxPanel * (kSteps + 16)];
  std::fill(rows + columns * (kSteps + 16), rows + width * (kSteps + 16), 0.0F);
  for (int64_t done = 0; done < channels.count; done += kSteps) {
    const int64_t steps = std::min(kSteps, channels.count - done);
    p.small_weight->widen(panel * width, columns, channels.first + done, steps, rows, kSteps + 16);
    transpose(*p.device, rows, kSteps + 16, width, steps, to + done * width, width);
  }
}

Ref<Storage> packed_panels(const Problem& p, bool only_to_keep) {
  const int64_t width = panel_width(*p.device);
  const int64_t panels = ceil_div(p.out_channels, width);
  const int64_t panel_size = p.taps() * p.in_channels * width;
  const int64_t bytes = size_mul(size_mul(p.groups * panels, panel_size), sizeof(float));
  return prepared(p, Form::kPanels, bytes, [&](bool kept) {
    if (only_to_keep && !kept) return Ref<Storage>();
    Ref<Storage> packed = p.device->allocate(bytes);
    if (panel_size == 0) return packed;
    const std::vector<int64_t> offsets = p.tap_offsets();
    if (p.taps() == 1 && p.groups == 1 && p.weight_out_step == 1 && !p.small_weight) {
      parallel_ranges(*p.device, p.in_channels, panels * width, [&](int64_t begin, int64_t end) {
        pack_rows(p, {begin, end - begin}, width, floats(packed));
      });
      return packed;
    }
    parallel_ranges(*p.device, p.groups * panels, panel_size, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        pack_stage(p, offsets, i / panels, i % panels, {0, p.taps()}, {0, p.in_channels},
                   floats(packed) + i * panel_size);
      }
    });
    return packed;
  });
}

void reduce_gradient(const Problem& p, const GradientSplit& split, int64_t scratch_floats,
                     FunctionRef<void(GradientBlock&, int64_t, float*)> sum) {
  Device& device = *p.device;
  const int64_t width = panel_width(device);
  const int64_t panels = ceil_div(p.out_channels, width);
  const int64_t across = ceil_div(panels, split.panels);
  const int64_t down = ceil_div(p.in_channels, split.channels);
  const int64_t blocks = p.groups * down * across;
  const auto block_at = [&](int64_t index) {
    const int64_t channel = index % down * split.channels;
    const int64_t panel = index / down % across * split.panels;
    return GradientBlock{index / down / across, channel,
                         std::min(split.channels, p.in_channels - channel), panel,
                         std::min(split.panels, panels - panel)};
  };
  // Slices leave their sums here as [block][panel][slice][tap][channel][width].
  const int64_t tap_size = split.channels * width;
  const int64_t slice_size = p.taps() * tap_size;
  const Ref<Storage> partial =
      split.slices > 1 ? allocate_floats(device, blocks * split.panels * split.slices * slice_size)
                       : nullptr;

  parallel_for(device, blocks * split.slices, size_mul(scratch_floats, sizeof(float)),
               [&](int64_t task, std::byte* scratch) {
                 const FlushDenormals flush;
                 auto* sums = reinterpret_cast<float*>(scratch);
                 const int64_t index = task % blocks;
                 const int64_t slice = task / blocks;
                 GradientBlock block = block_at(index);
                 sum(block, slice, sums);
                 if (!partial) return store_block(p, block, sums, width);
                 for (int64_t panel = 0; panel < block.panels; ++panel) {
                   float* to = floats(partial) +
                               ((index * split.panels + panel) * split.slices + slice) * slice_size;
                   for (int64_t tap = 0; tap < p.taps(); ++tap) {
                     std::copy_n(sums + panel * block.panel_step + tap * block.tap_step,
                                 block.channels * width, to + tap * tap_size);
                   }
                 }
               });
  if (!partial) return;

  parallel_ranges(
      device, blocks * split.panels, split.slices * slice_size, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          GradientBlock block = block_at(i / split.panels);
          if (i % split.panels >= block.panels) continue;
          block = {block.group,
                   block.first_channel,
                   block.channels,
                   block.first_panel + i % split.panels,
                   1,
                   tap_size};
          float* total = floats(partial) + i * split.slices * slice_size;
          for (int64_t tap = 0; tap < p.taps(); ++tap) {
            float* __restrict to = total + tap * tap_size;
            for (int64_t slice = 1; slice < split.slices; ++slice) {
              const float* __restrict from = total + slice * slice_size + tap * tap_size;
              for (int64_t j = 0; j < block.channels * width; ++j) to[j] += from[j];
            }
          }
          store_block(p, block, total, width);
        }
      });
}

}  // namespace tenon::cpu::conv
