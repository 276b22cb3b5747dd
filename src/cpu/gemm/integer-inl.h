// The register-blocked product in integers. A *word* is 32 bits in the place of a float: two int16,
// or four bytes. So operands are laid out, gathered and blocked as floats are.
#if defined(TENON_CPU_GEMM_INTEGER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_GEMM_INTEGER_INL_H
#undef TENON_CPU_GEMM_INTEGER_INL_H
#else
#define TENON_CPU_GEMM_INTEGER_INL_H
#endif

#include "cpu/gemm/gemm-inl.h"
#include "cpu/loops/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

// Highway 1.0 has no VNNI, and given the plain form GCC 12 reorders the adds and spills the sums.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
struct Pairs {
  static HWY_INLINE Vec add(Vec sum, Vec a, Vec b) {
    Vec product;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
        : "+v"(sum.raw), "=&v"(product.raw)
        : "v"(a.raw), "v"(b.raw));
    return sum;
  }
};

#undef TN_VNNI
#if HWY_TARGET == HWY_AVX2
#define TN_VNNI(name) "%{vex%} " name " %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw)
#else
#define TN_VNNI(name) name " %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw)
#endif

struct VnniPairs {
  static HWY_INLINE Vec add(Vec sum, Vec a, Vec b) {
    asm(TN_VNNI("vpdpwssd"));
    return sum;
  }
};

// Unsigned bytes times signed ones. Unlike AVX2's own instruction for them, it does not saturate.
struct Quads {
  static HWY_INLINE Vec add(Vec sum, Vec a, Vec b) {
    asm(TN_VNNI("vpdpbusd"));
    return sum;
  }
};
#elif HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON
// SMLAL widens as it multiplies, so it takes the words' low halves and then their high ones.
struct Pairs {
  static HWY_INLINE Vec arrange(Vec b) {
    const int32x4_t words = as_ints(b).raw;
    return Vec(vreinterpretq_f32_s16(vshrn_high_n_s32(vmovn_s32(words), words, 16)));
  }
  template <int kLane>
  static HWY_INLINE Vec add_lane(Vec sum, Vec a, Vec b) {
    // The constraint "x" is the first 16 registers, which alone can give a lane of 16 bits.
    asm("smlal %0.4s, %1.4h, %2.h[%3]\n\tsmlal2 %0.4s, %1.8h, %2.h[%4]"
        : "+&w"(sum.raw)
        : "w"(b.raw), "x"(a.raw), "i"(2 * kLane), "i"(2 * kLane + 1));
    return sum;
  }
  static HWY_INLINE Vec add(Vec sum, Vec a, Vec b) { return add_lane<0>(sum, a, arrange(b)); }
};
using VnniPairs = Pairs;

// SDOT: signed bytes times signed ones.
struct Quads {
  static HWY_INLINE Vec arrange(Vec b) { return b; }
  template <int kLane>
  static HWY_INLINE Vec add_lane(Vec sum, Vec a, Vec b) {
#if defined(__ARM_FEATURE_DOTPROD)
    return as_floats(IntVec(vdotq_laneq_s32(as_ints(sum).raw, vreinterpretq_s8_f32(b.raw),
                                            vreinterpretq_s8_f32(a.raw), kLane)));
#else
    // It is encoded here, since assemblers take its name only for Armv8.2, and the rest of the
    // file must run on older CPUs.
    asm(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,"
        "16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        ".set .Ltenon_v\\n, \\n\n.endr\n"
        ".inst %c3 | .Ltenon_%0 | (.Ltenon_%1 << 5) | (.Ltenon_%2 << 16)"
        : "+w"(sum.raw)
        : "w"(b.raw), "w"(a.raw), "i"(0x4F80E000 | kLane % 2 << 21 | kLane / 2 << 11));
    return sum;
#endif
  }
};
#else
struct Pairs {
  static HWY_INLINE Vec add(Vec sum, Vec a, Vec b) {
#if HWY_TARGET == HWY_SSE4
    return as_floats(hn::Add(as_ints(sum), IntVec{_mm_madd_epi16(as_ints(a).raw, as_ints(b).raw)}));
#else
    const IntVec lows = hn::Mul(low_half(a), low_half(b));
    const IntVec highs = hn::Mul(hn::ShiftRight<16>(as_ints(a)), hn::ShiftRight<16>(as_ints(b)));
    return as_floats(hn::Add(as_ints(sum), hn::Add(lows, highs)));
#endif
  }
  static HWY_INLINE IntVec low_half(Vec x) {
    return hn::ShiftRight<16>(hn::ShiftLeft<16>(as_ints(x)));
  }
};
// No CPU that these targets are the best of has VNNI.
using VnniPairs = Pairs;
using Quads = Pairs;
#endif

// Multiplies `rows` by one panel. For each register block it calls sink.prefetch(row), and then
// sink.take(first row, count, sums), where the sums are (count, kPanel) words.
template <class Product, class Sink, bool kRowsAdjacent = false>
HWY_NOINLINE void multiply_words(const Operands& operands, int64_t rows, const Sink& sink) {
  alignas(64) float tile[kRows * kPanel];
  for_row_blocks(rows, [&](int64_t first, auto count) HWY_ATTR {
    constexpr int kCount = decltype(count)::value;
    Vec sum[kCount][2];
    for (int r = 0; r < kCount; ++r) sink.prefetch(first + r);
#pragma GCC unroll 12
    for (int r = 0; r < kCount; ++r) sum[r][0] = sum[r][1] = zeros();
    accumulate<kRowsAdjacent, Product>(operands.from_row<kRowsAdjacent>(first), sum);
#pragma GCC unroll 12
    for (int r = 0; r < kCount; ++r) {
      for (int v = 0; v < 2; ++v) store(sum[r][v], tile + r * kPanel + v * kLanes);
    }
    sink.take(first, kCount, tile);
  });
}

// The best `multiply_words` for int16 that the device has.
template <class Sink, bool kRowsAdjacent = false>
auto pairs_kernel(Device& device) {
  auto kernel = &multiply_words<Pairs, Sink, kRowsAdjacent>;
  if (has_vnni(device)) kernel = &multiply_words<VnniPairs, Sink, kRowsAdjacent>;
  return kernel;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
