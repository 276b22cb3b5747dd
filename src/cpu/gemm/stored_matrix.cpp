#include "cpu/gemm/stored_matrix.h"

#include <algorithm>

#include "core/formulas/cast.h"
#include "core/primitives/linear.h"
#include "cpu/kernels/cast.h"
#include "cpu/kernels/copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/gemm/stored_matrix.cpp"
#include <hwy/foreach_target.h>

#include "cpu/loops/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// The formats. Each widens a chunk of a row to two vectors, before any scale but for Int4.
constexpr int64_t kChunk = 2 * kLanes;
struct Chunk {
  Vec first;
  Vec second;
};

template <class T, class Self>
struct Elements {
  static constexpr int64_t kBytes = kChunk * sizeof(T);
  static constexpr bool kScaled = std::is_same_v<T, int8_t>;
  static constexpr bool kNibbles = false;
  static HWY_INLINE Chunk read(const std::byte* from) {
    const T* const values = reinterpret_cast<const T*>(from);
    return {Self::widen(values), Self::widen(values + kLanes)};
  }
};

struct Float32 : Elements<float, Float32> {
  static HWY_INLINE Vec widen(const float* from) { return load(from); }
};

struct Float16 : Elements<uint16_t, Float16> {
  static HWY_INLINE Vec widen(const uint16_t* from) {
#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) || HWY_TARGET == HWY_NEON
    return hn::PromoteTo(kFloats, hn::LoadU(hn::Rebind<hwy::float16_t, Floats>(),
                                            reinterpret_cast<const hwy::float16_t*>(from)));
#else
    // Highway's emulation loses infinity and NaN.
    float lanes[kLanes];
    for (int i = 0; i < kLanes; ++i) lanes[i] = from_float16(from[i]);
    return load(lanes);
#endif
  }
};

struct BFloat16 : Elements<uint16_t, BFloat16> {
  static HWY_INLINE Vec widen(const uint16_t* from) {
    return as_floats(hn::ShiftLeft<16>(load_narrow(from)));
  }
};

struct Int8 : Elements<int8_t, Int8> {
  static HWY_INLINE Vec widen(const int8_t* from) { return to_floats(load_narrow(from)); }
};

// The even steps come first, and then the odd ones.
struct Int4 {
  static constexpr int64_t kBytes = kLanes;
  static constexpr bool kScaled = true;
  static constexpr bool kNibbles = true;
  static HWY_INLINE Chunk read(const std::byte* from, Vec scale, Vec zero) {
    const IntVec bytes = load_narrow(reinterpret_cast<const uint8_t*>(from));
#if HWY_TARGET == HWY_AVX3
    // A vector holds all 16 values, and a look-up ignores the higher bits of its index.
    const Vec values = hn::Mul(hn::Sub(to_floats(hn::Iota(kInts, 0)), zero), scale);
    return {Vec{_mm512_maskz_permutexvar_ps(0xFFFF, bytes.raw, values.raw)},
            Vec{_mm512_maskz_permutexvar_ps(0xFFFF, hn::ShiftRight<4>(bytes).raw, values.raw)}};
#else
    const Vec shift = hn::Mul(scale, zero);
    return {hn::MulSub(to_floats(hn::And(bytes, hn::Set(kInts, 15))), scale, shift),
            hn::MulSub(to_floats(hn::ShiftRight<4>(bytes)), scale, shift)};
#endif
  }
};

// Walks along kCount rows at a time.
template <class Format, int kCount>
class RowReader {
 public:
  HWY_INLINE explicit RowReader(const StoredMatrix& matrix)
      : m_(matrix), data_(m_.values.data()), block_(m_.depth / m_.blocks) {
    if constexpr (Format::kNibbles) {
      for (auto& row : zeros_) std::ranges::fill(row, 8.0F);
    }
    if (m_.scales && m_.scales.dtype() == DType::kBFloat16) {
      short_scales_ = m_.scales.template data<uint16_t>();
      scale_count_ = m_.scales.numel();
    }
  }

  // Calls take(step, row among kCount, chunk) over these steps. Rows past `rows` repeat the last
  // one, and a chunk past the depth has zeros there.
  template <class Take>
  HWY_INLINE void for_each_chunk(int64_t row, int64_t rows, int64_t step, int64_t end,
                                 const Take& take) {
    const std::byte* starts[kCount];
    for (int r = 0; r < kCount; ++r)
      starts[r] = data_ + (row + std::min<int64_t>(r, rows - 1)) * m_.row_bytes;
    int64_t own = 0;  // the block among those fetched
    const auto visit = [&](int r, const std::byte* from) TN_VECTOR_LAMBDA {
      if constexpr (Format::kNibbles) {
        take(step, r, Format::read(from, splat(scales_[r][own]), splat(zeros_[r][own])));
      } else if constexpr (Format::kScaled) {
        const Vec scale = splat(scales_[r][own]);
        const Chunk codes = Format::read(from);
        take(step, r, {hn::Mul(codes.first, scale), hn::Mul(codes.second, scale)});
      } else {
        take(step, r, Format::read(from));
      }
    };
    int64_t byte = step / kChunk * Format::kBytes;
    // Later rows are fetched in their order in memory, as fast as these are read.
    uintptr_t ahead = reinterpret_cast<uintptr_t>(starts[0] + byte) +
                      std::max<int64_t>(kCount * m_.row_bytes, 2048);
    for (int64_t first = step == 0 ? 0 : step / block_; step < end; first += kMostBlocks) {
      const int64_t count =
          std::min({m_.blocks - first, (end - step) / prim::kWeightBlock + 1, kMostBlocks});
      if constexpr (Format::kScaled) fetch(row, rows, first, count);
      const int64_t stop = std::min(end, (first + count) * block_);
      int64_t block_end = (first + 1) * block_;
      for (own = 0; step + kChunk <= stop; step += kChunk, byte += Format::kBytes) {
        if (Format::kScaled && step == block_end) ++own, block_end += block_;
        for (int64_t line = 0; line < kCount * Format::kBytes; line += 64)
          __builtin_prefetch(reinterpret_cast<const void*>(ahead + line));
        ahead += kCount * Format::kBytes;
#pragma GCC unroll 4
        for (int r = 0; r < kCount; ++r) visit(r, starts[r] + byte);
      }
      if (step == stop) continue;
#pragma GCC unroll 4
      for (int r = 0; r < kCount; ++r) {
        alignas(64) std::byte rest[Format::kBytes] = {};
        std::memcpy(rest, starts[r] + byte, (stop - step) * Format::kBytes / kChunk);
        visit(r, rest);
      }
      return;
    }
  }

 private:
  static constexpr int64_t kMostBlocks = 64;

  // The scales and zero points of a run of blocks, in float32.
  HWY_INLINE void fetch(int64_t row, int64_t rows, int64_t first, int64_t count) {
    for (int64_t r = 0; r < kCount; ++r) {
      const int64_t start = (row + std::min(r, rows - 1)) * m_.blocks + first;
      if (start + count + kLanes <= scale_count_) {
        __builtin_prefetch(short_scales_ + std::min(start + 256, scale_count_));
        for (int64_t i = 0; i < count; i += kLanes)
          store(BFloat16::widen(short_scales_ + start + i), scales_[r] + i);
      } else {
        cast_some(m_.scales, start, count, scales_[r]);
      }
      if (m_.zeros) cast_some(m_.zeros, start, count, zeros_[r]);
    }
  }

  static void cast_some(const Tensor& from, int64_t start, int64_t count, float* to) {
    if (from.dtype() == DType::kFloat32) {
      const float* const values = from.data<float>() + start;
      for (int64_t i = 0; i < count; i += kLanes) store(load_first(values + i, count - i), to + i);
      return;
    }
    cast_run(count, from.dtype(), from.data() + start * element_size(from.dtype()), 1,
             DType::kFloat32, reinterpret_cast<std::byte*>(to), 1);
  }

  const StoredMatrix& m_;
  const std::byte* data_;
  int64_t block_;
  const uint16_t* short_scales_ = nullptr;
  int64_t scale_count_ = 0;
  alignas(64) float scales_[kCount][kMostBlocks];
  alignas(64) float zeros_[kCount][kMostBlocks];
};

template <class Body>
HWY_INLINE void visit_format(const StoredMatrix& m, const Body& body) {
  switch (m.values.dtype()) {
    case DType::kFloat16: return body(Float16());
    case DType::kBFloat16: return body(BFloat16());
    case DType::kInt8: return body(Int8());
    case DType::kUInt8: return body(Int4());
    default: return body(Float32());
  }
}

void widen_rows(const StoredMatrix& m, int64_t first_row, int64_t rows, int64_t first_step,
                int64_t steps, float* to, int64_t stride) {
  const int64_t end = first_step + steps;
  visit_format(m, [&]<class Format>(Format) HWY_ATTR {
    RowReader<Format, 1> reader(m);
    for (int64_t row = 0; row < rows; ++row) {
      float* const out = to + row * stride;
      reader.for_each_chunk(first_row + row, 1, first_step, end,
                            [&](int64_t step, int /*r*/, const Chunk& chunk) TN_VECTOR_LAMBDA {
                              float* const at = out + (step - first_step);
                              if constexpr (Format::kNibbles) {
                                hn::StoreInterleaved2(chunk.first, chunk.second, kFloats, at);
                              } else {
                                store_first(chunk.first, at, end - step);
                                if (end - step > kLanes)
                                  store_first(chunk.second, at + kLanes, end - step - kLanes);
                              }
                            });
    }
  });
}

// kInputs rows of x by kCount rows of the matrix at a time.
template <class Format, int kInputs, int kCount>
HWY_NOINLINE void dot_block(const StoredMatrix& m, const float* x, int64_t x_stride,
                            int64_t first_row, int64_t rows, float* to, int64_t stride) {
  // One input alone needs two sums for each row, to hide the latency of FMA.
  constexpr int kSums = kInputs == 1 ? 2 : 1;
  RowReader<Format, kCount> reader(m);
  for (int64_t row = 0; row < rows; row += kCount) {
    Vec sums[kInputs][kCount][kSums];
#pragma GCC unroll 16
    for (int i = 0; i < kInputs * kCount; ++i) {
      for (Vec& sum : sums[i / kCount][i % kCount]) sum = zeros();
    }
    reader.for_each_chunk(first_row + row, rows - row, 0, m.depth,
                          [&](int64_t step, int r, const Chunk& chunk) TN_VECTOR_LAMBDA {
#pragma GCC unroll 4
                            for (int i = 0; i < kInputs; ++i) {
                              const float* const own = x + i * x_stride + step;
                              Vec(&sum)[kSums] = sums[i][r];
                              sum[0] = hn::MulAdd(chunk.first, load(own), sum[0]);
                              sum[kSums - 1] =
                                  hn::MulAdd(chunk.second, load(own + kLanes), sum[kSums - 1]);
                            }
                          });
#pragma GCC unroll 16
    for (int i = 0; i < kInputs * kCount; ++i) {
      const Vec(&sum)[kSums] = sums[i / kCount][i % kCount];
      if (row + i % kCount < rows)
        to[i / kCount * stride + row + i % kCount] =
            sum_lanes(kSums == 1 ? sum[0] : hn::Add(sum[0], sum[kSums - 1]));
    }
  }
}

void dot_rows(const StoredMatrix& m, const Tensor& x, int64_t first_row, int64_t rows, float* to,
              int64_t stride) {
  visit_format(m, [&]<class Format>(Format) HWY_ATTR {
    // NEON has the registers for 16 sums, unless it must hold scales as well.
    constexpr int kRowsForFour = HWY_ARCH_ARM_A64 && !Format::kScaled ? 4 : 2;
    for (int64_t i = 0, count = 0; i < x.size(0); i += count) {
      const int64_t left = x.size(0) - i;
      count = left >= 4 ? 4 : left >= 2 ? 2 : 1;
      const auto block = count == 4   ? dot_block<Format, 4, kRowsForFour>
                         : count == 2 ? dot_block<Format, 2, 4>
                                      : dot_block<Format, 1, 4>;
      block(m, x.data<float>() + i * x.size(1), x.size(1), first_row, rows, to + i * stride,
            stride);
    }
  });
}

Tensor arrange_rows(const StoredMatrix& m, const float* x, int64_t count) {
  const int64_t padded = round_up(m.depth, kChunk);
  Tensor result = Tensor::empty({count, padded}, DType::kFloat32, m.device);
  for (float* to = result.data<float>(); count > 0; --count, x += m.depth, to += padded) {
    if (m.values.dtype() != DType::kUInt8) {
      std::fill(std::copy_n(x, m.depth, to), to + padded, 0.0F);
      continue;
    }
    for (int64_t k = 0; k < m.depth; k += kChunk) {
      Vec even;
      Vec odd;
      hn::LoadInterleaved2(kFloats, x + k, even, odd);
      store(even, to + k);
      store(odd, to + k + kLanes);
    }
  }
  return result;
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

StoredMatrix::StoredMatrix(Device& where, const Tensor& given, const Tensor& given_scales,
                           const Tensor& given_zeros)
    : device(where),
      values(given.stride(1) == 1 ? given : with_layout(where, given)),
      scales(with_layout(where, given_scales)),
      zeros(with_layout(where, given_zeros)),
      depth(values.size(1) * (values.dtype() == DType::kUInt8 ? 2 : 1)),
      row_bytes(values.stride(0) * element_size(values.dtype())),
      blocks(scales ? scales.size(1) : 1) {}

void StoredMatrix::widen(int64_t first_row, int64_t rows, int64_t first_step, int64_t steps,
                         float* to, int64_t stride) const {
  TN_DISPATCH(device, widen_rows)(*this, first_row, rows, first_step, steps, to, stride);
}

Tensor StoredMatrix::arranged(const float* x, int64_t count) const {
  return TN_DISPATCH(device, arrange_rows)(*this, x, count);
}

void StoredMatrix::dot(const Tensor& x, int64_t first_row, int64_t rows, float* to,
                       int64_t stride) const {
  TN_DISPATCH(device, dot_rows)(*this, x, first_row, rows, to, stride);
}

}  // namespace tenon::cpu
#endif
