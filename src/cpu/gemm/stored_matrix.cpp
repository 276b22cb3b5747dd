#include "cpu/gemm/stored_matrix.h"

#include <algorithm>

#include "core/primitives/linear.h"
#include "cpu/kernels/copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/gemm/stored_matrix.cpp"
#include <hwy/foreach_target.h>

#include "cpu/gemm/stored_spans-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE::stored {
namespace {

// Walks along kCount rows at a time.
template <class Format, int kCount>
class RowReader {
 public:
  HWY_INLINE explicit RowReader(const StoredMatrix& matrix)
      : m_(matrix),
        data_(m_.values.data()),
        block_(m_.depth / m_.blocks),
        run_(matrix, Format::kNibbles) {}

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
        take(step, r, Format::read(from, splat(run_.scales[r][own]), splat(run_.zeros[r][own])));
      } else if constexpr (Format::kScaled) {
        const Vec scale = splat(run_.scales[r][own]);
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
      if constexpr (Format::kScaled) run_.fetch(row, rows, first, count);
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
  const StoredMatrix& m_;
  const std::byte* data_;
  int64_t block_;
  BlockScales<kCount> run_;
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
#if HWY_TARGET == HWY_AVX2
  // Only an arrangement in spans is longer than a row.
  if (x.size(1) > round_up(m.depth, kChunk)) {
    const auto dot = m.values.dtype() == DType::kUInt8 ? dot_spans<Int4> : dot_spans<Int8>;
    return dot(m, x.data<float>(), first_row, rows, to);
  }
#endif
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
#if HWY_TARGET == HWY_AVX2
  if (Tensor spans = count == 1 ? arrange_spans(m, x) : Tensor()) return spans;
#endif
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
}  // namespace tenon::cpu::HWY_NAMESPACE::stored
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
  TN_DISPATCH(device, stored::widen_rows)(*this, first_row, rows, first_step, steps, to, stride);
}

Tensor StoredMatrix::arranged(const float* x, int64_t count) const {
  return TN_DISPATCH(device, stored::arrange_rows)(*this, x, count);
}

void StoredMatrix::dot(const Tensor& x, int64_t first_row, int64_t rows, float* to,
                       int64_t stride) const {
  TN_DISPATCH(device, stored::dot_rows)(*this, x, first_row, rows, to, stride);
}

}  // namespace tenon::cpu
#endif
