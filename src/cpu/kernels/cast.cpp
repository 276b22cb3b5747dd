#include "cpu/kernels/cast.h"

#include <algorithm>

#include "core/formulas/cast.h"
#include "cpu/loops/move_run.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/cast.cpp"
#include <hwy/foreach_target.h>

#include "cpu/loops/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

enum class Float16 : uint16_t {};
enum class BFloat16 : uint16_t {};
// Outside memory may hold any byte, which C++'s bool may not.
enum class Bool : uint8_t {};

// Every cast goes through the narrowest of four types that holds its source exactly. That takes far
// fewer loops than one for each pair, and the compiler vectorises them.
HWY_INLINE float widen(BFloat16 value) { return from_bfloat16(static_cast<uint16_t>(value)); }
HWY_INLINE float widen(Float16 value) { return from_float16(static_cast<uint16_t>(value)); }
HWY_INLINE int32_t widen(Bool value) { return value != Bool{}; }

template <class T>
HWY_INLINE auto widen(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return value;
  } else {
    constexpr bool kFits = sizeof(T) < 4 || std::is_same_v<T, int32_t>;
    return static_cast<std::conditional_t<kFits, int32_t, int64_t>>(value);
  }
}

template <class To, class From>
HWY_INLINE To narrow(From value) {
  if constexpr (std::is_same_v<To, Float16>) {
    return To{to_float16(static_cast<float>(value))};
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return To{to_bfloat16(static_cast<float>(value))};
  } else if constexpr (std::is_same_v<To, Bool>) {
    return static_cast<To>(value != 0);
  } else {
    return convert<To>(value);
  }
}

template <class Body>
HWY_INLINE void visit(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::kFloat32: return body(float{});
    case DType::kFloat64: return body(double{});
    case DType::kInt64: return body(int64_t{});
    case DType::kInt32: return body(int32_t{});
    case DType::kInt16: return body(int16_t{});
    case DType::kInt8: return body(int8_t{});
    case DType::kUInt8: return body(uint8_t{});
    case DType::kUInt16: return body(uint16_t{});
    case DType::kUInt32: return body(uint32_t{});
    case DType::kUInt64: return body(uint64_t{});
    case DType::kBool: return body(Bool{});
    case DType::kFloat16: return body(Float16{});
    case DType::kBFloat16: return body(BFloat16{});
  }
}

template <class From, class Wide>
HWY_NOINLINE void widen_all(const From* __restrict from, int64_t count, Wide* __restrict to) {
  int64_t i = 0;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  if constexpr (std::is_same_v<From, Float16>) {
    const auto* const halves = reinterpret_cast<const hwy::float16_t*>(from);
    for (const hn::Rebind<hwy::float16_t, Floats> tag; i + kLanes <= count; i += kLanes)
      store(hn::PromoteTo(kFloats, hn::LoadU(tag, halves + i)), to + i);
  }
#endif
  for (; i < count; ++i) to[i] = widen(from[i]);
}

template <class Wide, class To>
HWY_NOINLINE void narrow_all(const Wide* __restrict from, int64_t count, To* __restrict to) {
  int64_t i = 0;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  if constexpr (std::is_same_v<To, Float16> && !std::is_same_v<Wide, float>) {
    alignas(64) float block[kCastBlock];
    narrow_all(from, count, block);
    return narrow_all(block, count, to);
  } else if constexpr (std::is_same_v<To, Float16>) {
    auto* const halves = reinterpret_cast<hwy::float16_t*>(to);
    for (const hn::Rebind<hwy::float16_t, Floats> tag; i + kLanes <= count; i += kLanes)
      hn::StoreU(hn::DemoteTo(tag, load(from + i)), tag, halves + i);
  }
#endif
  if constexpr (std::is_floating_point_v<Wide> && std::is_integral_v<To>) {
    // Only a conversion to int32 has a vector instruction everywhere.
    using Flag = std::conditional_t<sizeof(Wide) == 4, int32_t, int64_t>;
    Flag too_large = 0;
    for (int64_t j = 0; j < count; ++j) too_large |= std::fabs(from[j]) < Wide{0x1p31} ? 0 : 1;
    if (too_large == 0) {
      for (; i < count; ++i) to[i] = static_cast<To>(static_cast<int32_t>(from[i]));
    }
  } else if constexpr (std::is_same_v<Wide, int64_t> && std::is_floating_point_v<To>) {
    // The same holds for a conversion from int32.
    uint64_t bits = 0;
    for (int64_t j = 0; j < count; ++j) bits |= static_cast<uint64_t>(from[j]) + (1U << 31);
    if (bits >> 32 == 0) {
      for (; i < count; ++i) to[i] = static_cast<To>(static_cast<int32_t>(from[i]));
    }
  }
  for (; i < count; ++i) to[i] = narrow<To>(from[i]);
}

template <class Wide>
HWY_NOINLINE void narrow_to(const Wide* from, int64_t count, DType dtype, std::byte* to) {
  visit(dtype, [&]<class To>(To) HWY_ATTR { narrow_all(from, count, reinterpret_cast<To*>(to)); });
}

void cast_adjacent(int64_t count, DType from, const std::byte* source, DType to,
                   std::byte* target) {
  visit(from, [&]<class From>(From) HWY_ATTR {
    using Wide = decltype(widen(From{}));
    const auto* const values = reinterpret_cast<const From*>(source);
    if constexpr (std::is_integral_v<From> && sizeof(From) < 4) {
      if (to == DType::kBool) return narrow_all(values, count, reinterpret_cast<Bool*>(target));
      if (to == DType::kFloat32) return narrow_all(values, count, reinterpret_cast<float*>(target));
    }
    if constexpr (std::is_same_v<From, Wide>) {
      narrow_to(values, count, to, target);
    } else if (to == (std::is_same_v<Wide, float>     ? DType::kFloat32
                      : std::is_same_v<Wide, int32_t> ? DType::kInt32
                                                      : DType::kInt64)) {
      widen_all(values, count, reinterpret_cast<Wide*>(target));
    } else {
      alignas(64) Wide block[kCastBlock];
      widen_all(values, count, block);
      narrow_to(block, count, to, target);
    }
  });
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void cast_run(int64_t count, DType from, const std::byte* source, int64_t source_step, DType to,
              std::byte* target, int64_t target_step) {
  // Every version gives the same values, so the best one serves all devices.
  const auto cast = TN_DISPATCH(default_device(), cast_adjacent);
  for (int64_t first = 0; first < count; first += kCastBlock) {
    const int64_t length = std::min(kCastBlock, count - first);
    const std::byte* const in = source + first * source_step * element_size(from);
    std::byte* const out = target + first * target_step * element_size(to);
    if (source_step == 1 && target_step == 1) {
      cast(length, from, in, to, out);
      continue;
    }
    constexpr int64_t kPiece = 128;
    alignas(64) std::byte gathered[kPiece * 8];
    alignas(64) std::byte results[kPiece * 8];
    for (int64_t done = 0; done < length; done += kPiece) {
      const int64_t piece = std::min(kPiece, length - done);
      move_run(element_size(from), piece, in + done * source_step * element_size(from), source_step,
               gathered, 1);
      std::byte* const place = out + done * target_step * element_size(to);
      cast(piece, from, gathered, to, target_step == 1 ? place : results);
      if (target_step != 1) move_run(element_size(to), piece, results, 1, place, target_step);
    }
  }
}

}  // namespace tenon::cpu
#endif
