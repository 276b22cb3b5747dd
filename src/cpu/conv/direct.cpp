// Direct summation: the input under the kernel, a row for each pixel, times packed weights.
#include <algorithm>

#include "cpu/conv/algorithms.h"
#include "cpu/conv/padded_input.h"
#include "cpu/conv/stages.h"
#include "cpu/conv/weights.h"
#include "cpu/runtime/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/conv/direct.cpp"
#include <hwy/foreach_target.h>

#include "cpu/conv/epilogue-inl.h"
#include "cpu/conv/patches-inl.h"
#include "cpu/gemm/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using conv::kMaxDepth;
using conv::kMaxRows;
using conv::Problem;
using conv::Range;
using conv::Stages;

constexpr int64_t kMaxPanels = conv::kMaxColumns / kPanel;

// Blocking and packing are compiled once, and know the register block only by these.
static_assert(conv::register_rows(kPanel) == kRows && kMaxRows % kRows == 0);
static_assert(kPanel <= conv::kMaxPanel);

// With few channels a patch is too scattered to be worth gathering. The products then read a
// padded input in place: element k of row r is starts[r][places[k]].
struct Scattered {
  const float* const* starts;
  const int32_t* places;
  const float* b;
  int64_t depth;
};

template <int R, int V>
HWY_INLINE void add_products(const Operands& operands, int64_t first, Vec (&sum)[R][V]) {
  accumulate<false>(operands.from_row<false>(first), sum);
}

template <int R, int V>
HWY_INLINE void add_products(const Scattered& operands, int64_t first, Vec (&sum)[R][V]) {
  const float* starts[R];
  for (int r = 0; r < R; ++r) starts[r] = operands.starts[first + r];
  const float* b = operands.b;
  for (const int32_t place : std::span(operands.places, operands.depth)) {
    Vec right[V];
    for (int v = 0; v < V; ++v) right[v] = load(b + v * kLanes);
#if HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON
    add_one_step<FloatProduct>([&](int r) { return starts[r] + place; }, right, sum);
#else
#pragma GCC unroll 12
    for (int r = 0; r < R; ++r) {
      const Vec left = splat(starts[r][place]);
      for (int v = 0; v < V; ++v) sum[r][v] = hn::MulAdd(left, right[v], sum[r][v]);
    }
#endif
    b += kPanel;
  }
}

#if HWY_ARCH_ARM_A64
// `tile` has that many vectors for each of the pixels at `offsets`.
HWY_NOINLINE void put_tile(const Destination& to, const float* tile,
                           std::span<const int64_t> offsets, int vectors, int64_t columns) {
  for (const int64_t offset : offsets) {
    for (int k = 0; k < vectors * kLanes; k += kLanes, tile += kLanes)
      to.put<false>(load(tile), offset, k, columns - k);
  }
}
#endif

// The last stage for one panel: continues from `partial`, if any, and stores through the epilogue.
template <int V, bool kWhole, class Source>
HWY_NOINLINE void finish_columns(const Source& operands, int64_t rows, const float* partial,
                                 const int64_t* offsets, const Destination& destination,
                                 int64_t columns) {
  for_row_blocks(rows, [&](int64_t first, auto count) HWY_ATTR {
    constexpr int kCount = decltype(count)::value;
    Vec sum[kCount][V];
#pragma GCC unroll 12
    for (int r = 0; r < kCount; ++r) {
      destination.prefetch(offsets[first + r]);
      for (int v = 0; v < V; ++v)
        sum[r][v] = partial ? load(partial + (first + r) * kPanel + v * kLanes) : zeros();
    }
    add_products(operands, first, sum);
    const Destination to = destination;
#if HWY_ARCH_ARM_A64
    if constexpr (!kWhole) {
      // NEON stores part of a vector through a call, across which no sum could stay in a register.
      float tile[kCount * V * kLanes];
#pragma GCC unroll 24
      for (int i = 0; i < kCount * V; ++i) store(sum[i / V][i % V], tile + i * kLanes);
      put_tile(to, tile, {offsets + first, kCount}, V, columns);
      return;
    }
#endif
#pragma GCC unroll 12
    for (int r = 0; r < kCount; ++r) {
      const int64_t offset = offsets[first + r];
      if constexpr (V == 2) to.put<true>(sum[r][0], offset, 0, kLanes);
      to.put<kWhole>(sum[r][V - 1], offset, (V - 1) * kLanes, columns - (V - 1) * kLanes);
    }
  });
}

template <class Source>
void finish_panel(const Source& operands, int64_t rows, const float* partial,
                  const int64_t* offsets, const Destination& destination, int64_t columns) {
  const auto finish = columns >= kPanel  ? finish_columns<2, true, Source>
                      : columns > kLanes ? finish_columns<2, false, Source>
                                         : finish_columns<1, false, Source>;
  finish(operands, rows, partial, offsets, destination, columns);
}

struct Job {
  Problem problem;
  Ref<Storage> weights;  // null where each task packs a panel just before it uses it
  conv::Blocking blocking;
  int64_t input_step;                // where the input is the matrix of patches already
  std::vector<int32_t> places = {};  // where it is read scattered
  // The pixel of each row, where the rows are not all the pixels.
  std::span<const int64_t> pixels = {};

  // Calls take(row among `rows`, pixels) for each run of consecutive pixels.
  template <class Take>
  void for_each_run(Range rows, const Take& take) const {
    if (pixels.empty()) return take(0, rows);
    const int64_t* const listed = &pixels[rows.first];
    for (int64_t row = 0, run = 1; row < rows.count; row += run) {
      run = 1;
      while (row + run < rows.count && listed[row + run] == listed[row] + run) ++run;
      take(row, Range{listed[row], run});
    }
  }

  int64_t scratch_floats() const {
    const Stages stages(problem);
    const int64_t sums = stages.count() > 1 ? blocking.most_panels() * kPanel : 0;
    return blocking.most_rows() * (padded_row(stages.most_depth()) + sums) +
           (weights ? 0 : stages.most_depth() * kPanel);
  }
};

conv::Blocking block_rows(const Problem& p, int64_t rows, int64_t copies, bool is_packed = true) {
  const auto depth = static_cast<double>(p.taps() * p.in_channels);
  return conv::choose_blocking(
      *p.device, rows, ceil_div(p.out_channels, kPanel), copies, kMaxRows, kMaxPanels,
      {.product = depth + 8, .row = depth / 4 + 10, .panel = (is_packed ? 4 : 12) * depth});
}

// One task's share of a job.
struct Block {
  const Job& job;
  const conv::Epilogue& epilogue;
  int64_t group;
  Range rows;
  Range panels;
  const float* weights;
  int64_t panel_size;
  const int64_t* offsets;  // of the rows in the output

  template <class Source>
  void finish(const Source& operands, int64_t panel, const float* partial) const {
    const int64_t k = (panels.first + panel) * kPanel;
    finish_panel(operands, rows.count, partial, offsets,
                 Destination(job.problem, epilogue, group, k), job.problem.out_channels - k);
  }
};

void multiply_scattered(const Block& block) {
  const Problem& p = block.job.problem;
  const float* starts[kMaxRows];
  conv::find_offsets(
      p, block.rows, conv::Side::kInput,
      [&, input = p.input_of(0)](int64_t row, int64_t offset) { starts[row] = input + offset; });
  for (int64_t panel = 0; panel < block.panels.count; ++panel) {
    block.finish(Scattered{starts, block.job.places.data(),
                           block.weights + panel * block.panel_size, std::ssize(block.job.places)},
                 panel, nullptr);
  }
}

// While a panel is multiplied, the next one is fetched from where it is stored.
void fetch_stored_panel(const Problem& p, int64_t panel, bool is_whole, int64_t rows,
                        Operands& operands) {
  const int64_t bytes = kPanel * p.weight_out_step * element_size(p.weight.dtype());
  const bool is_one_run =
      p.weight_in_step == 1 && p.groups == 1 && is_whole && (panel + 1) * kPanel <= p.out_channels;
  operands.ahead = is_one_run ? p.weight.data() + panel * bytes : nullptr;
  operands.ahead_step =
      is_one_run ? std::min<int64_t>(ceil_div(bytes, operands.depth * ceil_div(rows, kRows)), 64)
                 : 0;
}

void multiply_in_stages(const Block& block, float* scratch) {
  constexpr int64_t kResidentWeights = 32 << 10;
  const Problem& p = block.job.problem;
  const Range rows = block.rows;
  const int64_t input_step = block.job.input_step;
  const Stages stages(p);
  const int64_t row_stride = padded_row(stages.most_depth());
  float* const own_panel = scratch;
  if (!block.weights) scratch += stages.most_depth() * kPanel;
  float* partial = scratch + rows.count * row_stride;
  // Small weights stay in the cache, so it is the next task's input that is worth fetching.
  const bool fetch_input = input_step != 0 && input_step <= stages.most_depth() &&
                           block.panels.count * block.panel_size <= kResidentWeights &&
                           rows.first + 2 * rows.count <= p.pixels();

  for (int64_t stage = 0; stage < stages.count(); ++stage) {
    const Range taps = stages.taps_of(stage);
    const Range channels = stages.channels_of(stage);
    const int64_t depth = taps.count * channels.count;
    Operands operands{scratch, row_stride, nullptr, kPanel, depth};
    if (input_step != 0) {
      operands.a = p.input_of(block.group) + rows.first * input_step + channels.first;
      operands.a_stride = input_step;
    } else if (depth > 0) {
      block.job.for_each_run(rows, [&](int64_t row, Range pixels) {
        gather_patches(p, p.input_of(block.group) + channels.first, pixels, taps, channels.count,
                       scratch + row * row_stride, row_stride);
      });
    }
    const float* const weights =
        block.weights ? block.weights + stages.depth_of(stage).first * kPanel : nullptr;
    operands.ahead_step = fetch_input
                              ? ceil_div(kRows * sizeof(float), block.panels.count)
                              : ceil_div(kPanel * sizeof(float), ceil_div(rows.count, kRows));
    for (int64_t panel = 0; panel < block.panels.count; ++panel) {
      operands.b = weights ? weights + panel * block.panel_size : own_panel;
      if (!weights) {
        conv::pack_stage(p, std::array<int64_t, 1>{}, block.group, block.panels.first + panel, taps,
                         channels, own_panel);
        fetch_stored_panel(p, block.panels.first + panel + 1, stages.count() == 1, rows.count,
                           operands);
      } else if (fetch_input) {
        operands.ahead =
            operands.a + (rows.count + panel * rows.count / block.panels.count) * input_step;
      } else {
        operands.ahead = panel + 1 < block.panels.count ? operands.b + block.panel_size
                                                        : weights + depth * kPanel;
      }
      float* sums = partial + panel * rows.count * kPanel;
      if (stage + 1 < stages.count()) {
        multiply_panel(operands, rows.count, sums, kPanel, stage > 0);
      } else {
        block.finish(operands, panel, stage > 0 ? sums : nullptr);
      }
    }
  }
}

void run_task(const Job& job, const conv::Epilogue& epilogue, int64_t group, int64_t task,
              float* scratch) {
  const Problem& p = job.problem;
  const Range rows = job.blocking.rows_of(task);
  const Range panels = job.blocking.panels_of(task);
  const int64_t panel_size = p.taps() * p.in_channels * kPanel;
  int64_t offsets[kMaxRows];
  job.for_each_run(rows, [&](int64_t first, Range pixels) {
    conv::find_offsets(p, pixels, conv::Side::kOutput,
                       [&](int64_t row, int64_t offset) { offsets[first + row] = offset; });
  });
  const Block block{job,
                    epilogue,
                    group,
                    rows,
                    panels,
                    job.weights ? conv::floats(job.weights) +
                                      (group * job.blocking.panels + panels.first) * panel_size
                                : nullptr,
                    panel_size,
                    offsets};
  if (job.places.empty()) {
    multiply_in_stages(block, scratch);
  } else {
    multiply_scattered(block);
  }
  epilogue.activate_rows(p, group, {offsets, offsets + rows.count},
                         {panels.first * kPanel, panels.count * kPanel});
}

// Whether tasks should pack the weights as they go, if no copy is kept. A copy that one block of
// rows reads would only crowd the caches, and a huge one would for a moment undo the memory saved.
bool may_stream(const Problem& p) {
  constexpr int64_t kHuge = 1 << 22;
  const bool is_huge = p.in_channels * p.out_channels > kHuge;
  return p.taps() == 1 && p.in_channels >= 16 &&
         (p.pixels() <= kMaxRows || (is_huge && (p.small_weight || p.pixels() <= 4 * kMaxRows)));
}

void direct(std::span<const Problem> problems, const conv::Epilogue& epilogue) {
  Device& device = *problems[0].device;
  const int64_t groups = problems[0].groups;
  const auto count = static_cast<int64_t>(problems.size());
  std::vector<Job> jobs;
  int64_t most_tasks = 0;
  int64_t scratch = 0;
  for (const Problem& p : problems) {
    const int64_t depth = p.taps() * p.in_channels;
    const Ref<Storage> weights = packed_panels(p, may_stream(p));
    Job& job = jobs.emplace_back(Job{
        p, weights, block_rows(p, p.pixels(), groups * count, !!weights), conv::pointwise_step(p)});
    if (count == 1 && job.input_step == 0 && p.in_channels < 16 && depth > 0 && depth <= kMaxDepth)
      job.places = conv::pad_input(job.problem);
    most_tasks = std::max(most_tasks, job.blocking.tasks());
    scratch = std::max(scratch, job.scratch_floats());
  }
  parallel_for(device, most_tasks * groups * count, scratch * sizeof(float),
               [&](int64_t index, std::byte* memory) {
                 const FlushDenormals flush;
                 const Job& job = jobs[index % count];
                 const int64_t task = index / count / groups;
                 if (task < job.blocking.tasks())
                   run_task(job, epilogue, index / count % groups, task,
                            reinterpret_cast<float*>(memory));
               });
}

void direct_pixels(const Problem& p, const conv::Epilogue& epilogue,
                   std::span<const std::vector<int64_t>> pixels) {
  Ref<Storage> weights;
  for (int64_t group = 0; group < p.groups; ++group) {
    if (pixels[group].empty()) continue;
    if (!weights) weights = packed_panels(p);
    const Job job{p, weights, block_rows(p, std::ssize(pixels[group]), 1), 0, {}, pixels[group]};
    parallel_for(*p.device, job.blocking.tasks(), job.scratch_floats() * sizeof(float),
                 [&](int64_t task, std::byte* memory) {
                   const FlushDenormals flush;
                   run_task(job, epilogue, group, task, reinterpret_cast<float*>(memory));
                 });
  }
}

int64_t panel_width() { return kPanel; }

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu::conv {

void direct(std::span<const Problem> problems, const Epilogue& epilogue) {
  TN_DISPATCH(*problems[0].device, direct)(problems, epilogue);
}

void direct_pixels(const Problem& problem, const Epilogue& epilogue,
                   std::span<const std::vector<int64_t>> pixels) {
  TN_DISPATCH(*problem.device, direct_pixels)(problem, epilogue, pixels);
}

int64_t panel_width(Device& device) { return TN_DISPATCH(device, panel_width)(); }

}  // namespace tenon::cpu::conv
#endif
