// How batch, instance and group normalisation share (N, C, ...) out among blocks and threads.
#pragma once

#include <bit>
#include <optional>
#include <utility>

#include "kernels/copy.h"
#include "kernels/packs.h"
#include "launch.h"

namespace tenon::cuda {

// The step from cell to cell, if one step serves for all.
inline std::optional<int64_t> step_between_cells(const View& x, bool joins_samples) {
  std::optional<int64_t> stride;
  int64_t cells = 1;
  for (int dim = x.rank() - 1; dim >= (joins_samples ? 0 : 2); --dim) {
    if (dim == 1 || x.size(dim) == 1) continue;
    if (!stride) stride = x.stride(dim);
    if (x.stride(dim) != *stride * cells) return std::nullopt;
    cells *= x.size(dim);
  }
  return stride.value_or(0);
}

// A thread's share of a tile: the vectors at cells `cell`, `cell` + Tiling::step and so on.
struct Strip {
  int64_t sample;
  int64_t channel;
  int64_t chunk;
  int64_t begin;  // the tile's cells
  int64_t end;
  int64_t cell;
  int row;  // which of the threads that have these channels
  bool is_active;
};

// A tensor as (samples, channels, cells).
struct NormOperand {
  template <class T>
  TN_HD T* at(const Strip& strip, int64_t cell) const {
    return static_cast<T*>(data) + strip.sample * sample_stride + strip.channel * channel_stride +
           cell * cell_stride;
  }

  void* data;
  int64_t sample_stride;
  int64_t channel_stride;
  int64_t cell_stride;
};

// Each block takes a tile: a chunk of the cells of some channels of one sample. Its threads stand
// in columns, which keep their channels and so their constants, and rows, which share out the
// cells. A vector holds four channels if they are last, and otherwise four cells.
struct NormTiling {
  // Enough blocks to fill a large GPU, however few the channels.
  static constexpr int64_t kWantedBlocks = 1024;
  // How many vectors a thread loads at once, and the most that it may sum in float32.
  static constexpr int kBurst = 4;
  static constexpr int64_t kLongestStrip = 128;

  NormTiling(const View& x, const Dims& statistics)
      : samples(x.size(0)),
        channels(x.size(1)),
        cells(x.numel() / samples / channels),
        groups(statistics.back()),
        group_size(channels / groups),
        per_sample(statistics.size() == 2),
        channels_last(cells == 1 || x.nearest_layout() == Layout::kChannelsLast) {
    if (joins_samples()) cells *= std::exchange(samples, 1);
    can_pack = (channels_last ? channels : cells) % kFloatLanes == 0;
  }

  bool joins_samples() const { return channels_last && !per_sample; }
  Layout layout() const { return channels_last ? Layout::kChannelsLast : Layout::kContiguous; }

  // Copies a tensor whose strides do not suit, and notes whether it can be read as vectors.
  NormOperand admit(Call& call, const View& tensor) {
    const std::optional<int64_t> stride = step_between_cells(tensor, joins_samples());
    const bool suits =
        channels_last ? stride && (channels == 1 || tensor.stride(1) == 1) : stride == 1;
    const View held = suits ? tensor : with_layout(call, tensor, layout());
    const NormOperand operand{held.address, samples > 1 ? held.stride(0) : 0,
                              channels > 1 ? held.stride(1) : 0,
                              step_between_cells(held, joins_samples()).value_or(0)};
    const int64_t outer = channels_last ? operand.cell_stride : operand.channel_stride;
    can_pack =
        can_pack && is_aligned(operand.data) && (operand.sample_stride | outer) % kFloatLanes == 0;
    return operand;
  }

  void arrange(int lanes) {
    const int64_t all_columns = channels_last ? channels / lanes : channels;
    if (channels_last) {
      columns = static_cast<int>(ceil_div(all_columns, ceil_div(all_columns, kWarp)));
      rows = kBlockThreads / columns;
    } else {
      const int64_t wanted = std::min<int64_t>(ceil_div(cells, lanes * kBurst), kBlockThreads);
      rows = std::max(static_cast<int>(std::bit_ceil(static_cast<uint64_t>(wanted))), 8);
      columns = kBlockThreads / rows;
    }
    row_span = static_cast<int>(std::bit_ceil(static_cast<unsigned>(rows)));
    step = channels_last ? rows : rows * lanes;
    bands = Divider(ceil_div(all_columns, columns));
    const int64_t length =
        ceil_div(cells, step * ceil_div(kWantedBlocks, samples * bands.divisor()));
    chunk = step * std::min(round_up(length, kBurst), kLongestStrip);
    chunks = Divider(ceil_div(cells, chunk));
  }

  Grid grid() const { return {samples * chunks.divisor() * bands.divisor()}; }

  TN_HD Strip strip(int64_t tile, int thread, int lanes) const {
    Strip strip;
    const int64_t column =
        bands.peel(tile) * columns + (channels_last ? thread % columns : thread / rows);
    strip.channel = channels_last ? column * lanes : column;
    strip.chunk = chunks.peel(tile);
    strip.sample = tile;
    strip.begin = strip.chunk * chunk;
    strip.end = std::min(strip.begin + chunk, cells);
    strip.row = channels_last ? thread / columns : thread % rows;
    strip.cell = strip.begin + (channels_last ? strip.row : strip.row * lanes);
    strip.is_active = strip.channel < channels && strip.row < rows;
    return strip;
  }

  // Calls visit(cell, a vector of each operand) along a strip.
  template <class T, int N, int kOperands, class Visit>
  TN_HD void for_each_vector(const Strip& strip, const NormOperand (&operands)[kOperands],
                             const Visit& visit) const {
    for (int64_t cell = strip.cell; cell < strip.end; cell += kBurst * step) {
      Vector<T, N> values[kBurst][kOperands] = {};
      TN_UNROLL
      for (int k = 0; k < kBurst; ++k) {
        TN_UNROLL
        for (int i = 0; i < kOperands; ++i) {
          if (cell + k * step < strip.end)
            values[k][i] = load_vector<N>(operands[i].template at<T>(strip, cell + k * step));
        }
      }
      TN_UNROLL
      for (int k = 0; k < kBurst; ++k) {
        if (cell + k * step < strip.end) visit(cell + k * step, values[k]);
      }
    }
  }

  TN_HD int channels_in_vector(int lanes) const { return channels_last ? lanes : 1; }
  TN_HD int64_t channel_of(const Strip& strip, int lane) const {
    return strip.channel + (channels_last ? lane : 0);
  }
  TN_HD int64_t statistic_of(int64_t sample, int64_t channel) const {
    return per_sample ? sample * groups + group_size.divide(channel).quotient : channel;
  }
  TN_HD int64_t statistics() const { return per_sample ? samples * groups : channels; }
  TN_HD double population() const {
    return static_cast<double>(cells * (per_sample ? group_size.divisor() : samples));
  }

  // A tile leaves a partial result for each of its channels.
  TN_HD int64_t partials_per_channel() const { return samples * chunks.divisor(); }
  TN_HD int64_t partials_per_statistic() const {
    return per_sample ? group_size.divisor() * chunks.divisor() : partials_per_channel();
  }
  TN_HD int64_t partial_at(int64_t channel, int64_t sample, int64_t chunk_index) const {
    return (channel * samples + sample) * chunks.divisor() + chunk_index;
  }
  // Where a statistic's partial result `i` is.
  TN_HD int64_t partial_of(int64_t statistic, int64_t i) const {
    if (!per_sample) return statistic * partials_per_channel() + i;
    const Division within = chunks.divide(i);
    return partial_at(statistic % groups * group_size.divisor() + within.quotient,
                      statistic / groups, within.remainder);
  }

  int64_t samples;
  int64_t channels;
  int64_t cells;
  int64_t groups;
  Divider group_size;
  bool per_sample;
  bool channels_last;
  bool can_pack;
  int columns = 1;
  int rows = 1;
  int row_span = 1;  // the power of two that holds the rows
  int64_t step = 1;
  int64_t chunk = 1;
  Divider bands;  // how many tiles lie side by side
  Divider chunks;
};

// Runs sum(strip, a pair for each lane) in each thread of a tile, then write(strip, lane, total)
// for each of the tile's channels. It needs a pair for each lane of each thread in shared memory.
template <class T, int N, class Sum, class Write>
TN_HD void sum_tile(const NormTiling& tiling, const Block& block, const Sum& sum,
                    const Write& write) {
  PerThread<Strip> strips;
  Pair<T>* shared = block.shared<Pair<T>>();
  block.each([&](int thread) {
    const Strip& strip = strips[thread] = tiling.strip(block.x, thread, N);
    Pair<T> sums[N] = {};
    if (strip.is_active) sum(strip, sums);
    TN_UNROLL
    for (int lane = 0; lane < N; ++lane) {
      if (lane > 0 && !tiling.channels_last) sums[0] = sums[0] + sums[lane];
    }
    TN_UNROLL
    for (int lane = 0; lane < N; ++lane) shared[lane * kBlockThreads + thread] = sums[lane];
  });
  const int lanes = tiling.channels_in_vector(N);
  const int row_pitch = tiling.channels_last ? tiling.columns : 1;
  for (int half = tiling.row_span / 2; half > 0; half /= 2) {
    block.each([&](int thread) {
      if (strips[thread].row >= half || strips[thread].row + half >= tiling.rows) return;
      for (int lane = 0; lane < lanes; ++lane) {
        Pair<T>* own = shared + lane * kBlockThreads + thread;
        *own = *own + own[half * row_pitch];
      }
    });
  }
  block.each([&](int thread) {
    if (!strips[thread].is_active || strips[thread].row > 0) return;
    TN_UNROLL
    for (int lane = 0; lane < N; ++lane) {
      if (lane < lanes) write(strips[thread], lane, shared[lane * kBlockThreads + thread]);
    }
  });
}

template <class T, int N, class Body>
void launch_tile_sums(const Call& call, const NormTiling& tiling, const Body& body) {
  launch_blocks(call, tiling.grid(), kBlockThreads, N * kBlockThreads * sizeof(Pair<T>), body);
}

}  // namespace tenon::cuda
