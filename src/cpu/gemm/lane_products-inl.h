// NEON's inner loops of the matrix product. It multiplies by one lane of a register, so one load of
// the left operand serves several rows or several steps in depth, and none is broadcast.
#if defined(TENON_CPU_GEMM_LANE_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_GEMM_LANE_PRODUCTS_INL_H
#undef TENON_CPU_GEMM_LANE_PRODUCTS_INL_H
#else
#define TENON_CPU_GEMM_LANE_PRODUCTS_INL_H
#endif

#include "cpu/loops/simd-inl.h"

#if HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON
HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

// A Product here has `arrange(right)`, done once for a vector of the right operand, and
// `add_lane<kLane>(sum, left, arranged)`.

// One, two or four lanes, touching no memory past them.
template <int kCount>
HWY_INLINE Vec load_lanes(const float* from) {
  if constexpr (kCount == 4) return load(from);
  if constexpr (kCount == 2) return Vec(vcombine_f32(vld1_f32(from), vdup_n_f32(0)));
  return splat(*from);
}

template <class Product, int V>
HWY_INLINE void load_arranged(const float* from, Vec (&right)[V]) {
  for (int v = 0; v < V; ++v) right[v] = Product::arrange(load(from + v * kLanes));
}

template <class Product, int kLane, int V>
HWY_INLINE void add_row(Vec left, const Vec (&right)[V], Vec (&sum)[V]) {
  for (int v = 0; v < V; ++v) sum[v] = Product::template add_lane<kLane>(sum[v], left, right[v]);
}

// One step in depth for the rows from kFirst on, which are adjacent: the lanes are rows.
template <class Product, int kFirst = 0, int R, int V>
HWY_INLINE void add_adjacent_rows(const float* a, const Vec (&right)[V], Vec (&sum)[R][V]) {
  if constexpr (kFirst < R) {
    constexpr int kCount = R - kFirst >= 4 ? 4 : R - kFirst >= 2 ? 2 : 1;
    const Vec left = load_lanes<kCount>(a + kFirst);
    add_row<Product, 0>(left, right, sum[kFirst]);
    if constexpr (kCount > 1) add_row<Product, 1>(left, right, sum[kFirst + 1]);
    if constexpr (kCount > 2) {
      add_row<Product, 2>(left, right, sum[kFirst + 2]);
      add_row<Product, 3>(left, right, sum[kFirst + 3]);
    }
    add_adjacent_rows<Product, kFirst + kCount>(a, right, sum);
  }
}

// Calls add(r, read(r)) for each of R rows, reading one row ahead. Left to itself, GCC reads all
// the rows first, and spills the sums to make room.
template <int R, class Read, class Add>
HWY_INLINE void for_each_row(const Read& read, const Add& add) {
  Vec next = read(0);
#pragma GCC unroll 12
  for (int r = 0; r < R; ++r) {
    const Vec left = next;
    if (r + 1 < R) next = read(r + 1);
    add(r, left);
    if (R > 8) asm volatile("" :);
  }
}

// One step in depth for rows that are apart. `place(r)` is the address of a row's element.
template <class Product, class Place, int R, int V>
HWY_INLINE void add_one_step(const Place& place, const Vec (&right)[V], Vec (&sum)[R][V]) {
  for_each_row<R>([&](int r) TN_VECTOR_LAMBDA { return load_lanes<1>(place(r)); },
                  [&](int r, Vec left)
                      TN_VECTOR_LAMBDA { add_row<Product, 0>(left, right, sum[r]); });
}

// Two steps for such rows: the lanes are steps. Four steps would take eight registers for the right
// operand, and with 24 sums leave none for the left.
template <class Product, int R, int V>
HWY_INLINE void add_two_steps(const float* a, int64_t row_step, const Vec (&first)[V],
                              const Vec (&second)[V], Vec (&sum)[R][V]) {
  for_each_row<R>([&](int r) TN_VECTOR_LAMBDA { return load_lanes<2>(a + r * row_step); },
                  [&](int r, Vec left) TN_VECTOR_LAMBDA {
                    add_row<Product, 0>(left, first, sum[r]);
                    add_row<Product, 1>(left, second, sum[r]);
                  });
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
