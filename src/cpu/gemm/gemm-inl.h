// The register-blocked matrix product under the convolutions, Linear and attention.
#if defined(TENON_CPU_GEMM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_GEMM_INL_H
#undef TENON_CPU_GEMM_INL_H
#else
#define TENON_CPU_GEMM_INL_H
#endif

#include <type_traits>

#include "cpu/gemm/lane_products-inl.h"
#include "cpu/loops/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

// The others have 16.
inline constexpr bool kHas32Registers = kLanes == 16 || (HWY_ARCH_ARM_A64 && kLanes == 4);

// A register block is up to kRows rows of two vectors, which leaves registers for the operands.
inline constexpr int kPanel = 2 * kLanes;
inline constexpr int kRows = kHas32Registers ? 12 : 6;

// The left operand is read one element at a time; the right one is a panel, kPanel columns wide.
struct Operands {
  const float* a;
  int64_t a_stride;  // between rows; or between steps in depth, if the rows are adjacent
  const float* b;
  int64_t b_stride;  // between steps in depth
  int64_t depth;
  // Memory that will be needed next, fetched on the way at `ahead_step` bytes for each step.
  const void* ahead = nullptr;
  int64_t ahead_step = 0;

  // For the register block that starts at this row, which fetches its share of what is ahead.
  template <bool kRowsAdjacent>
  HWY_INLINE Operands from_row(int64_t row) const {
    Operands block = *this;
    block.a += row * (kRowsAdjacent ? 1 : a_stride);
    if (ahead)
      block.ahead = static_cast<const char*>(ahead) + ceil_div(row, kRows) * ahead_step * depth;
    return block;
  }
};

#if HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON
struct FloatProduct {
  static HWY_INLINE Vec arrange(Vec b) { return b; }
  template <int kLane>
  static HWY_INLINE Vec add_lane(Vec sum, Vec a, Vec b) {
    return Vec(vfmaq_laneq_f32(sum.raw, b.raw, a.raw, kLane));
  }
};

// sum += a * b, for R rows and the panel's first V vectors.
template <bool kRowsAdjacent, class Product = FloatProduct, int R, int V>
HWY_INLINE void accumulate(const Operands& operands, Vec (&sum)[R][V]) {
  const float* a = operands.a;
  const float* b = operands.b;
  uintptr_t ahead = reinterpret_cast<uintptr_t>(operands.ahead ? operands.ahead : operands.b);
  const auto next = [&](Vec(&right)[V]) TN_VECTOR_LAMBDA {
    load_arranged<Product>(b, right);
    __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
    b += operands.b_stride;
    ahead += operands.ahead_step;
  };
  Vec right[V];
  int64_t k = operands.depth;
  if constexpr (kRowsAdjacent) {
    for (; k > 0; --k, a += operands.a_stride) {
      next(right);
      add_adjacent_rows<Product>(a, right, sum);
    }
    return;
  } else if constexpr (V <= 2) {
    for (; k > 1; k -= 2, a += 2) {
      Vec second[V];
      next(right);
      next(second);
      add_two_steps<Product>(a, operands.a_stride, right, second, sum);
    }
  }
  for (; k > 0; --k, ++a) {
    next(right);
    add_one_step<Product>([&](int r) { return a + r * operands.a_stride; }, right, sum);
  }
}
#else
struct FloatProduct {
  static HWY_INLINE Vec add(Vec sum, Vec a, Vec b) { return hn::MulAdd(a, b, sum); }
};

// sum += a * b, for R rows and the panel's first V vectors.
template <bool kRowsAdjacent, class Product = FloatProduct, int R, int V>
HWY_INLINE void accumulate(const Operands& operands, Vec (&sum)[R][V]) {
  const int64_t row_step = kRowsAdjacent ? 1 : operands.a_stride;
  const int64_t depth_step = kRowsAdjacent ? operands.a_stride : 1;
  const float* a = operands.a;
  const float* b = operands.b;
  uintptr_t ahead = reinterpret_cast<uintptr_t>(operands.ahead ? operands.ahead : operands.b);
  const auto step = [&]() TN_VECTOR_LAMBDA {
    Vec right[V];
    for (int v = 0; v < V; ++v) right[v] = load(b + v * kLanes);
    __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
#pragma GCC unroll 12
    for (int r = 0; r < R; ++r) {
      const Vec left = splat(a[r * row_step]);
      for (int v = 0; v < V; ++v) sum[r][v] = Product::add(sum[r][v], left, right[v]);
    }
    a += depth_step;
    b += operands.b_stride;
    ahead += operands.ahead_step;
  };
  // Unrolling nearly triples the code, so the blocks at a matrix's edge go without.
  if constexpr (kLanes > 1 && (R % (kRows / 2) == 0 || V > 2)) {
#pragma GCC unroll 2
    for (int64_t k = operands.depth; k > 0; --k) step();
  } else {
    for (int64_t k = operands.depth; k > 0; --k) step();
  }
}
#endif

// Calls body(first row, std::integral_constant of the row count) on blocks that cover `rows`. The
// last two blocks share what is left, because a block of few rows cannot hide the latency of FMA.
template <int kMost = kRows, class Body>
HWY_INLINE void for_row_blocks(int64_t rows, const Body& body, int64_t first = 0) {
  const auto fits = [&] {
    const int64_t left = rows - first;
    return left >= kMost && (kMost < kRows || left == kMost || left > 2 * kMost - 2);
  };
  for (; fits(); first += kMost) body(first, std::integral_constant<int, kMost>());
  if constexpr (kMost > 1) {
    // Above 6, odd counts are left out to keep the code small.
    if (first < rows) for_row_blocks<(kMost > 6 ? kMost - 2 : kMost - 1)>(rows, body, first);
  }
}

// c (rows, kPanel) = a * b, or += if `add`. With kRowsAdjacent, `a` is stored transposed.
template <bool kRowsAdjacent = false>
HWY_NOINLINE void multiply_panel(const Operands& operands, int64_t rows, float* c, int64_t c_stride,
                                 bool add) {
  for_row_blocks(rows, [&](int64_t first, auto count) HWY_ATTR {
    constexpr int kCount = decltype(count)::value;
    float* const out = c + first * c_stride;
    Vec sum[kCount][2];
#pragma GCC unroll 12
    for (int r = 0; r < kCount; ++r) {
      for (int v = 0; v < 2; ++v) sum[r][v] = add ? load(out + r * c_stride + v * kLanes) : zeros();
    }
    accumulate<kRowsAdjacent>(operands.from_row<kRowsAdjacent>(first), sum);
#pragma GCC unroll 12
    for (int r = 0; r < kCount; ++r) {
      for (int v = 0; v < 2; ++v) store(sum[r][v], out + r * c_stride + v * kLanes);
    }
  });
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
