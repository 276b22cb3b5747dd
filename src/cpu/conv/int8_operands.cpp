#include "cpu/conv/int8_operands.h"

#include <bit>
#include <cstring>
#include <string_view>

#include "cpu/conv/stages.h"
#include "cpu/conv/weights.h"
#include "cpu/kernels/cast.h"
#include "cpu/kernels/copy.h"
#include "cpu/runtime/parallel.h"
#include "os/machine.h"

namespace tenon::cpu::conv {
namespace {

// With this in its top bit, a byte of either kind reads as unsigned, and that much larger.
int unsigned_shift(const Tensor& bytes) { return bytes.dtype() == DType::kInt8 ? 128 : 0; }

// The instruction for four bytes reads the input as unsigned on x86, and as signed on Arm.
#if defined(__aarch64__)
constexpr int kLeastQuadInput = -128;
bool multiplies_quads(Device& device) {
  return as_cpu(device).vector_target == VectorTarget::kNeon && os::has_dot_product();
}
#else
constexpr int kLeastQuadInput = 0;
bool multiplies_quads(Device& device) { return has_vnni(device); }
#endif

// What the input's bytes gain on the way to that range.
int quad_shift(const Tensor& bytes) { return unsigned_shift(bytes) + kLeastQuadInput; }

// One value is repeated, and none is zero.
std::vector<int32_t> by_channel(const Tensor& values, int64_t count, int64_t room = 0) {
  std::vector<int32_t> list(count + room);
  if (values)
    cast_run(count, values.dtype(), values.data(), values.numel() == 1 ? 0 : values.stride(-1),
             DType::kInt32, reinterpret_cast<std::byte*>(list.data()), 1);
  return list;
}

// (N, channels, spatial...) with adjacent channels, where Linear's rows are the batch.
Tensor as_image(const Tensor& x, int spatial_rank) {
  if (spatial_rank > 0) return x;
  return x.alias({x.numel() / x.size(-1), x.size(-1)}, {x.size(-1), 1}, x.offset());
}

// From a row-major image of a few channels, which would be slow to transpose first.
template <class T>
void from_planes(Device& device, const Tensor& x, int64_t padded, int shift, int less, T* words) {
  const int64_t channels = x.size(1);
  const int64_t cells = x.stride(1);
  for (int64_t image = 0; image < x.size(0); ++image) {
    parallel_ranges(device, cells, 4 * channels, [=, &x](int64_t begin, int64_t end) {
      T* const to = words + image * cells * padded;
      std::fill(to + begin * padded, to + end * padded, 0);
      for (int64_t c = 0; c < channels; ++c) {
        const uint8_t* const from = x.data<uint8_t>() + (image * channels + c) * cells;
        for (int64_t i = begin; i < end; ++i)
          to[i * padded + c] = static_cast<T>((from[i] ^ shift) - less);
      }
    });
  }
}

// Each group's channels are padded to whole words.
Tensor as_words(Device& device, const Tensor& x, int64_t groups, bool has_quads, int zero) {
  const int64_t channels = x.size(1) / groups;
  const int64_t words = ceil_div(channels, has_quads ? 4 : 2);
  const int shift = has_quads ? quad_shift(x) & 0xFF : unsigned_shift(x);
  Dims sizes = x.sizes();
  sizes[1] = groups * words;
  const Dims strides = dense_strides(sizes, Layout::kChannelsLast);
  if (has_quads && shift == 0 && channels % 4 == 0 && x.has_layout(Layout::kChannelsLast) &&
      x.offset() % 4 == 0 && reinterpret_cast<uintptr_t>(x.data()) % 4 == 0)
    return Tensor::over(x.body().storage, x.offset() / 4, sizes, strides, DType::kInt32, device);

  Tensor result = Tensor::empty(sizes, strides, DType::kInt32, device);
  const auto convert = [&]<class T>(T, int less) {
    const int64_t padded = words * 4 / sizeof(T);
    if (!x.has_layout(Layout::kChannelsLast))
      return from_planes(device, x, padded, shift, less, result.data<T>());
    parallel_ranges(device, x.numel() / channels, channels, [&](int64_t begin, int64_t end) {
      const int64_t length = padded == channels ? (end - begin) * channels : channels;
      const auto flip = static_cast<uint8_t>(shift);
      const auto offset = static_cast<T>(less);
      for (int64_t run = begin; run < (padded == channels ? begin + 1 : end); ++run) {
        const uint8_t* __restrict from = x.data<uint8_t>() + run * channels;
        T* __restrict to = result.data<T>() + run * padded;
        for (int64_t i = 0; i < length; ++i) to[i] = static_cast<T>((from[i] ^ flip) - offset);
        for (int64_t i = channels; i < padded; ++i) to[i] = 0;
      }
    });
  };
  has_quads ? convert(uint8_t{}, 0) : convert(int16_t{}, zero + shift);
  return result;
}

template <class T>
void pack_filter(const Problem& p, std::span<const int64_t> taps, const uint8_t* from, int zero,
                 int64_t width, int32_t* column) {
  constexpr int64_t kPerWord = 4 / sizeof(T);
  const int shift = unsigned_shift(p.weight);
  uint32_t sum = 0;
  int32_t* to = column;
  for (const int64_t tap : taps) {
    for (int64_t first = 0; first < p.in_channels; first += kPerWord) {
      T word[kPerWord] = {};
      for (int64_t i = 0; i < std::min(kPerWord, p.in_channels - first); ++i) {
        word[i] =
            static_cast<T>((from[tap + (first + i) * p.weight_in_step] ^ shift) - shift - zero);
        sum += word[i];
      }
      std::memcpy(to += width, word, sizeof word);
    }
  }
  *column = static_cast<int32_t>(sum);
}

// Zero where Winograd's algorithm does not apply, or would save too little.
int64_t tile_count(const Problem& p, bool could_split) {
  const auto& [depth, height, width] = p.axes;
  const auto suits = [](const Axis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (!p.device->winograd || !suits(height) || !suits(width) || depth.taps != 1 ||
      depth.out_size != 1 || depth.origin != 0 || p.input.numel() == 0 || p.in_channels < 32 ||
      p.in_channels > Int8Operands::kMostTiledChannels)
    return 0;
  const int64_t tiles = p.batch * ceil_div(height.out_size, 2) * ceil_div(width.out_size, 2);
  // Against split quads, more tiles must share the transformed weights, which are 3.5 times larger.
  return tiles >= (could_split ? 32 : 12) && 3 * tiles <= p.pixels() ? tiles : 0;
}

// In place, from 3x3 taps of `size` values each to 4x4 points.
void transform_filters(int16_t* values, int64_t size) {
  for (int16_t* at = values; at < values + size; ++at) {
    const auto spread = [](int a, int b, int c) {
      return std::array{2 * a, a + b + c, a - b + c, 2 * c};
    };
    std::array<int, 4> lines[3];
    for (int i = 0; i < 3; ++i)
      lines[i] = spread(at[3 * i * size], at[(3 * i + 1) * size], at[(3 * i + 2) * size]);
    for (int j = 0; j < 4; ++j) {
      const std::array points = spread(lines[0][j], lines[1][j], lines[2][j]);
      for (int i = 0; i < 4; ++i) at[(4 * i + j) * size] = static_cast<int16_t>(points[i]);
    }
  }
}

// Halves the large pairs of one vector of words, and says whether it had any.
bool split_pairs(int8_t* weights, int64_t count, int8_t* halves) {
  int largest = 0;
  for (int64_t i = 0; i < count; i += 2)
    largest = std::max(largest, std::abs(weights[i] + weights[i + 1]));
  if (largest <= 128) return false;
  for (int64_t i = 0; i < count; ++i) {
    halves[i] = static_cast<int8_t>(weights[i] / 2);
    weights[i] = static_cast<int8_t>(weights[i] - halves[i]);
  }
  return true;
}

// `rows` is a panel's first set.
void split_panel(const Stages& stages, int64_t width, int32_t* rows) {
  const int64_t depth = stages.taps * stages.channels;
  const int64_t lanes = width / 2;
  for (int64_t stage = 0; stage < stages.count(); ++stage) {
    const Range own = stages.depth_of(stage);
    auto* const steps = reinterpret_cast<uint16_t*>(rows + 2 * depth * width + stage + own.first);
    const auto vector_at = [&](int64_t row, int v) {
      return reinterpret_cast<int8_t*>(rows + (own.first + row) * width + v * lanes);
    };
    int64_t counts[2] = {};
    for (int v = 0; v < 2; ++v) {
      for (int64_t k = 0; k < own.count; ++k) {
        if (split_pairs(vector_at(k, v), 4 * lanes, vector_at(depth + counts[v], v)))
          steps[2 + 2 * counts[v]++ + v] = static_cast<uint16_t>(k);
      }
    }
    steps[0] = static_cast<uint16_t>(std::max(counts[0], counts[1]));
    for (int v = 0; v < 2; ++v) {
      for (int64_t i = counts[v]; i < steps[0]; ++i) {
        std::fill_n(vector_at(depth + i, v), 4 * lanes, 0);
        steps[2 + 2 * i + v] = 0;
      }
    }
  }
}

// The problem's channels are still bytes, and `stages` counts words.
Ref<Storage> packed_filters(const Int8Operands& operands, const Stages& stages,
                            const std::vector<int32_t>& zeros) {
  const Problem& p = operands.problem;
  const bool has_quads = operands.has_quads;
  const int64_t panel_size = operands.panel_size;
  const int64_t width = panel_width(*p.device);
  const int64_t panels = ceil_div(p.out_channels, width);
  const int64_t bytes = size_mul(size_mul(p.groups * panels, panel_size), sizeof(int32_t));
  // The zero points are part of the form, and another tensor.
  const auto hash = static_cast<int64_t>(std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(zeros.data()), zeros.size() * sizeof(int32_t)}));
  const prepared_weights::Key key = weight_key(
      p, Form::kInt8,
      {has_quads, operands.is_split, operands.tiles > 0, unsigned_shift(p.weight), hash});
  return prepared_weights::get(p.weight.storage(), {key, bytes}, [&](bool) {
    Ref<Storage> packed = p.device->allocate(bytes);
    const std::vector<int64_t> taps = p.tap_offsets();
    const auto pack = has_quads ? pack_filter<int8_t> : pack_filter<int16_t>;
    parallel_ranges(*p.device, p.groups * panels, 8 * panel_size, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        int32_t* const panel = reinterpret_cast<int32_t*>(packed->data()) + i * panel_size;
        const int64_t group = i / panels;
        const int64_t first = i % panels * width;
        if (first + width > p.out_channels) std::fill_n(panel, panel_size, 0);
        for (int64_t k = first; k < std::min(first + width, p.out_channels); ++k)
          pack(p, taps, p.weight_of<uint8_t>(group) + k * p.weight_out_step,
               zeros[group * p.out_channels + k], width, panel + k - first);
        if (operands.is_split) split_panel(stages, width, panel + width);
        if (operands.tiles > 0)
          transform_filters(reinterpret_cast<int16_t*>(panel + width),
                            round_up(p.in_channels, 2) * width);
      }
    });
    return packed;
  });
}

}  // namespace

Int8Operands::Int8Operands(const prim::IntegerProduct& attributes, KernelCall& call) {
  Device& device = call.device();
  const Layout layout = attributes.rank() > 0 ? Layout::kChannelsLast : Layout::kContiguous;
  const Tensor& given = call.input(0);
  const bool has_planes = attributes.rank() > 0 && attributes.groups == 1 && given.size(1) <= 4 &&
                          given.is_contiguous();
  const Tensor x =
      has_planes ? given : as_image(with_layout(device, given, layout), attributes.rank());
  const Tensor& weight = call.input(1);
  const int64_t filters = weight.size(0);
  const int zero = by_channel(call.input(prim::IntegerProduct::kInputZero), 1)[0];
  const std::vector<int32_t> weight_zeros =
      by_channel(call.input(prim::IntegerProduct::kWeightZeros), filters);
  const Tensor y = as_image(call.output(0, layout), attributes.rank());
  const bool is_symmetric =
      std::ranges::count(weight_zeros, 128 - unsigned_shift(weight)) == filters;
  has_quads = is_symmetric && multiplies_quads(device);
  // Winograd's points need 16 bits, so against one instruction for quads they would save nothing.
  if (!has_quads) {
    const VectorTarget target = as_cpu(device).vector_target;
    const bool could_split =
        is_symmetric && (target == VectorTarget::kAvx2 || target == VectorTarget::kAvx512);
    tiles = tile_count(describe(device, attributes, x, weight, y), could_split);
    has_quads = is_split = could_split && tiles == 0;
  }

  problem = describe(device, attributes, as_words(device, x, attributes.groups, has_quads, zero),
                     weight, y);
  const int64_t words = problem.input.size(1) / attributes.groups;
  const int64_t width = panel_width(device);
  const int64_t channels = std::exchange(problem.in_channels, words);
  const Stages stages(problem);
  problem.in_channels = channels;
  const int64_t depth = (tiles > 0 ? kTilePoints : problem.taps()) * words;
  panel_size =
      size_mul(1 + depth + (is_split ? depth + ceil_div(depth + stages.count(), width) : 0), width);
  weights = packed_filters(*this, stages, weight_zeros);
  problem.in_channels = words;
  offsets = by_channel(call.input(prim::IntegerProduct::kIntegerBias), filters, kMaxPanel);
  if (!has_quads) return;

  const auto shifted_zero = static_cast<uint32_t>(zero + quad_shift(x));
  problem.padding = std::bit_cast<float>((shifted_zero & 0xFF) * 0x01010101U);
  const auto* sums = reinterpret_cast<const uint32_t*>(weights->data());
  for (int64_t group = 0; group < problem.groups; ++group) {
    int32_t* const own = &offsets[group * problem.out_channels];
    for (int64_t first = 0; first < problem.out_channels; first += width, sums += panel_size) {
      for (int64_t k = 0; k < std::min(width, problem.out_channels - first); ++k)
        own[first + k] = static_cast<int32_t>(own[first + k] - shifted_zero * sums[k]);
    }
  }
}

}  // namespace tenon::cpu::conv
