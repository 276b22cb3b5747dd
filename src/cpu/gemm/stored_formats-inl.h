// The formats of a StoredMatrix, and its scales.
#if defined(TENON_CPU_GEMM_STORED_FORMATS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_GEMM_STORED_FORMATS_INL_H
#undef TENON_CPU_GEMM_STORED_FORMATS_INL_H
#else
#define TENON_CPU_GEMM_STORED_FORMATS_INL_H
#endif

#include <algorithm>

#include "core/formulas/cast.h"
#include "cpu/gemm/stored_matrix.h"
#include "cpu/kernels/cast.h"
#include "cpu/loops/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE::stored {

// Each format widens a chunk of a row to two vectors, before any scale but for Int4.
inline constexpr int64_t kChunk = 2 * kLanes;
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

inline constexpr int64_t kMostBlocks = 64;

// The scales and zero points of a run of blocks of kCount rows, in float32.
template <int kCount>
class BlockScales {
 public:
  HWY_INLINE BlockScales(const StoredMatrix& matrix, bool with_zeros) : m_(matrix) {
    if (with_zeros) {
      for (auto& row : zeros) std::ranges::fill(row, 8.0F);
    }
    if (m_.scales && m_.scales.dtype() == DType::kBFloat16) {
      short_scales_ = m_.scales.template data<uint16_t>();
      scale_count_ = m_.scales.numel();
    }
  }

  HWY_INLINE void fetch(int64_t row, int64_t rows, int64_t first, int64_t count) {
    for (int64_t r = 0; r < kCount; ++r) {
      const int64_t start = (row + std::min(r, rows - 1)) * m_.blocks + first;
      if (start + count + kLanes <= scale_count_) {
        __builtin_prefetch(short_scales_ + std::min(start + 256, scale_count_));
        for (int64_t i = 0; i < count; i += kLanes)
          store(BFloat16::widen(short_scales_ + start + i), scales[r] + i);
      } else {
        cast_some(m_.scales, start, count, scales[r]);
      }
      if (m_.zeros) cast_some(m_.zeros, start, count, zeros[r]);
    }
  }

  alignas(64) float scales[kCount][kMostBlocks];
  alignas(64) float zeros[kCount][kMostBlocks];

 private:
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
  const uint16_t* short_scales_ = nullptr;
  int64_t scale_count_ = 0;
};

}  // namespace tenon::cpu::HWY_NAMESPACE::stored
HWY_AFTER_NAMESPACE();

#endif
