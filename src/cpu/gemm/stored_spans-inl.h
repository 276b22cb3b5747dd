// With 8 lanes, widening codes takes longer than reading them. So one input is multiplied by the
// bare codes of a *span*, and the sums are scaled afterwards.
#if defined(TENON_CPU_GEMM_STORED_SPANS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_GEMM_STORED_SPANS_INL_H
#undef TENON_CPU_GEMM_STORED_SPANS_INL_H
#else
#define TENON_CPU_GEMM_STORED_SPANS_INL_H
#endif

#include <bit>

#include "cpu/gemm/stored_formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE::stored {

#if HWY_TARGET == HWY_AVX2
inline constexpr int kSpanVectors = 8;
inline constexpr int64_t kSpan = kSpanVectors * kLanes;
// A span of x, after a vector with the negated sum of each lane.
inline constexpr int64_t kArrangedSpan = kLanes + kSpan;
inline constexpr int kSpanRows = 4;

// A span's two halves may be in different blocks.
struct SpanBlocks {
  HWY_INLINE Vec of_halves(const float* values) const {
    return hn::ConcatUpperLower(kFloats, splat(values[index[1]]), splat(values[index[0]]));
  }

  const BlockScales<kSpanRows>& run;
  int64_t index[2];
  bool has_zeros;
};

// GCC would otherwise finish each row before the next, and wait on every FMA.
HWY_INLINE void keep_in_order(Vec& sum) { asm volatile("" : "+x"(sum.raw)); }

// Each lane takes a word of 8 codes, and masks them where they lie. x makes up for their places.
HWY_INLINE void add_span(Int4 /*format*/, const std::byte* const* codes, const float* x,
                         const SpanBlocks& blocks, Vec* sums) {
  IntVec words[kSpanRows];
  Vec parts[kSpanRows];
#pragma GCC unroll 4
  for (int r = 0; r < kSpanRows; ++r) {
    words[r] = hn::LoadU(kInts, reinterpret_cast<const int32_t*>(codes[r]));
    parts[r] =
        hn::Mul(load(x), blocks.has_zeros ? blocks.of_halves(blocks.run.zeros[r]) : splat(8));
  }
#pragma GCC unroll 8
  for (int place = 0; place < kSpanVectors; ++place) {
    const Vec value = load(x + (place + 1) * kLanes);
#pragma GCC unroll 4
    for (int r = 0; r < kSpanRows; ++r) {
      if (place == 4) words[r] = hn::ShiftRight<16>(words[r]);
      const IntVec code = hn::And(words[r], hn::Set(kInts, 15 << place % 4 * 4));
      parts[r] = hn::MulAdd(to_floats(code), value, parts[r]);
      keep_in_order(parts[r]);
    }
  }
#pragma GCC unroll 4
  for (int r = 0; r < kSpanRows; ++r)
    sums[r] = hn::MulAdd(parts[r], blocks.of_halves(blocks.run.scales[r]), sums[r]);
}

HWY_INLINE void add_span(Int8 /*format*/, const std::byte* const* codes, const float* x,
                         const SpanBlocks& blocks, Vec* sums) {
  Vec parts[kSpanRows];
#pragma GCC unroll 8
  for (int v = 0; v < kSpanVectors; ++v) {
    const Vec value = load(x + (v + 1) * kLanes);
#pragma GCC unroll 4
    for (int r = 0; r < kSpanRows; ++r) {
      const Vec code = Int8::widen(reinterpret_cast<const int8_t*>(codes[r]) + v * kLanes);
      parts[r] = v % 4 == 0 ? hn::Mul(code, value) : hn::MulAdd(code, value, parts[r]);
      keep_in_order(parts[r]);
      if (v % 4 == 3)
        sums[r] = hn::MulAdd(parts[r], splat(blocks.run.scales[r][blocks.index[v / 4]]), sums[r]);
    }
  }
}

// Null if the matrix does not suit, or if x is so large that an unscaled sum could overflow.
inline Tensor arrange_spans(const StoredMatrix& m, const float* x) {
  const bool has_nibbles = m.values.dtype() == DType::kUInt8;
  if (!m.scales || m.depth % kSpan != 0 ||
      !std::has_single_bit(static_cast<uint64_t>(m.depth / m.blocks)))
    return {};
  Tensor result = Tensor::empty({1, m.depth / kSpan * kArrangedSpan}, DType::kFloat32, m.device);
  const IntVec words = hn::ShiftLeft<3>(hn::Iota(kInts, 0));
  float* to = result.data<float>();
  for (int64_t k = 0; k < m.depth; k += kSpan, to += kArrangedSpan) {
    Vec sum = zeros();
    for (int v = 0; v < kSpanVectors; ++v) {
      const Vec value =
          has_nibbles ? hn::GatherIndex(kFloats, x + k + v, words) : load(x + k + v * kLanes);
      if (!hn::AllTrue(kFloats, hn::Lt(hn::Abs(value), splat(0x1p100F)))) return {};
      sum = hn::Sub(sum, value);
      const int place = has_nibbles ? 1 << v % 4 * 4 : 1;
      store(hn::Mul(value, splat(1 / static_cast<float>(place))), to + (v + 1) * kLanes);
    }
    store(sum, to);
  }
  return result;
}

template <class Format>
void dot_spans(const StoredMatrix& m, const float* x, int64_t first_row, int64_t rows, float* to) {
  constexpr int64_t kBytes = kSpan / kChunk * Format::kBytes;
  const int block_bits = std::countr_zero(static_cast<uint64_t>(m.depth / m.blocks));
  const auto has_zeros = static_cast<bool>(m.zeros);
  BlockScales<kSpanRows> run(m, false);
  for (int64_t row = 0; row < rows; row += kSpanRows) {
    const std::byte* codes[kSpanRows];
    Vec sums[kSpanRows];
#pragma GCC unroll 4
    for (int r = 0; r < kSpanRows; ++r) {
      codes[r] = m.values.data() + (first_row + std::min(row + r, rows - 1)) * m.row_bytes;
      sums[r] = zeros();
    }
    uintptr_t ahead =
        reinterpret_cast<uintptr_t>(codes[0]) + std::max<int64_t>(kSpanRows * m.row_bytes, 4096);
    const float* span = x;
    for (int64_t first = 0; first < m.blocks; first += kMostBlocks) {
      const int64_t count = std::min(m.blocks - first, kMostBlocks);
      run.fetch(first_row + row, rows - row, first, count);
      for (int64_t step = 0; step < count << block_bits; step += kSpan, span += kArrangedSpan) {
#pragma GCC unroll 4
        for (int64_t line = 0; line < kSpanRows * kBytes; line += 64, ahead += 64)
          __builtin_prefetch(reinterpret_cast<const void*>(ahead));
        add_span(Format(), codes, span,
                 {run, {step >> block_bits, (step + kSpan / 2) >> block_bits}, has_zeros}, sums);
#pragma GCC unroll 4
        for (const std::byte*& next : codes) next += kBytes;
      }
    }
#pragma GCC unroll 4
    for (int r = 0; r < kSpanRows; ++r) {
      if (row + r < rows) to[row + r] = sum_lanes(sums[r]);
    }
  }
}
#endif

}  // namespace tenon::cpu::HWY_NAMESPACE::stored
HWY_AFTER_NAMESPACE();

#endif
