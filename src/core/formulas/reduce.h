// Where a reduction starts, and what it gives for no elements.
#pragma once

#include <cmath>
#include <limits>

#include "core/dtype.h"
#include "core/primitives/reduce.h"

namespace tenon {

template <class T>
T identity_of(prim::Reduce::Function function) {
  using enum prim::Reduce::Function;
  using Limits = std::numeric_limits<T>;
  if (function == kMax) return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  if (function == kMin) return Limits::has_infinity ? Limits::infinity() : Limits::max();
  return function == kProd ? 1 : 0;
}

inline Scalar result_of_nothing(prim::Reduce::Function function, DType dtype) {
  using enum prim::Reduce::Function;
  if (function == kMean) return double{NAN};
  if (dtype == DType::kBool) return function == kMin ? 1 : 0;
  return identity_of<double>(function);
}

}  // namespace tenon
