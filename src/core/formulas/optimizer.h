// The scalar part of an optimizer's step, worked out once for all its elements.
#pragma once

#include <cmath>

#include "core/primitives/optimizer.h"

namespace tenon {

// What decoupled weight decay multiplies a parameter by.
inline double shrink_factor(const prim::OptimizerStep& step) {
  return step.decoupled_weight_decay ? 1 - step.lr * step.weight_decay : 1;
}

// Folds Adam's bias corrections into `lr` and `eps`.
inline prim::OptimizerStep with_bias_corrections(prim::OptimizerStep step) {
  if (step.algorithm != prim::OptimizerStep::Algorithm::kAdam) return step;
  const auto count = static_cast<double>(step.step);
  const double correction = std::sqrt(1 - std::pow(step.beta2, count));
  step.lr *= correction / (1 - std::pow(step.beta1, count));
  step.eps *= correction;
  return step;
}

}  // namespace tenon
