#include "nn/loss.h"

#include "ops/checks.h"
#include "ops/copy.h"
#include "ops/elementwise.h"
#include "ops/loss.h"
#include "ops/reduce.h"
#include "ops/view.h"

namespace tenon::nn {
namespace {

const RegisterTypes<Loss> kLossTypes(
    "MSELoss L1Loss SmoothL1Loss HuberLoss BCELoss BCEWithLogitsLoss CrossEntropyLoss NLLLoss "
    "KLDivLoss DiceLoss");

constexpr const char* kReductions[] = {"none", "mean", "sum", "batchmean"};

bool all_true(const Tensor& flags) {
  uint8_t result = 0;
  ops::to_host(ops::all(flags), &result);
  return result != 0;
}

bool same_values(const Tensor& a, const Tensor& b) {
  return a && b ? all_true(ops::eq(a, ops::to_device(b, a.device()))) : !a && !b;
}

Tensor unreduced(const LossOptions& options, const Tensor& x, const Tensor& target,
                 const Tensor& weight, const Tensor& pos_weight) {
  const std::string& type = options.type;
  if (type == "MSELoss") return ops::squared_error(x, target);
  if (type == "L1Loss") return ops::smooth_l1(x, target, 0);
  if (type == "SmoothL1Loss") return ops::smooth_l1(x, target, options.beta);
  if (type == "HuberLoss") return ops::huber(x, target, options.delta);
  if (type == "KLDivLoss") return ops::kl_divergence(x, target, options.log_target);
  if (type == "DiceLoss") return ops::dice(x, target, options.smooth, options.batch);
  return ops::binary_cross_entropy(x, target, type == "BCEWithLogitsLoss", weight, pos_weight);
}

}  // namespace

void LossWeights::assign(const Tensor& source) {
  if (!source) {
    *this = {};
    return;
  }
  ops::require_real(source, "the weights");
  TN_REQUIRE(!source.is_meta(), kState, "the weights have no data");
  const Tensor plain = source.detached().with_mode(Mode::kRecord);
  values = ops::clone(plain.rank() == 0 ? ops::unsqueeze(plain, 0) : plain);
  shape = values.sizes();
}

std::vector<Field> LossOptions::fields() {
  std::vector<Field> list;
  if (takes_weight()) list.push_back({"weight_shape", &weight.shape});
  if (is_over_classes()) list.push_back({"ignore_index", &ignore_index});
  const size_t reductions = type == "KLDivLoss" ? 4 : 3;
  list.push_back({"reduction", Choice{&reduction, {kReductions, reductions}}});
  if (takes_pos_weight()) list.push_back({"pos_weight_shape", &pos_weight.shape});
  if (type == "SmoothL1Loss") list.push_back({"beta", &beta});
  if (type == "HuberLoss") list.push_back({"delta", &delta});
  if (type == "CrossEntropyLoss") list.push_back({"label_smoothing", &label_smoothing});
  if (type == "KLDivLoss") list.push_back({"log_target", &log_target});
  if (type == "DiceLoss") list.insert(list.end(), {{"smooth", &smooth}, {"batch", &batch}});
  return list;
}

void LossOptions::validate() const {
  TN_REQUIRE(beta >= 0, kInvalidArgument, "beta may not be negative, got {}", beta);
  TN_REQUIRE(delta > 0, kInvalidArgument, "delta must be positive, got {}", delta);
  TN_REQUIRE(label_smoothing >= 0 && label_smoothing <= 1, kInvalidArgument,
             "label_smoothing must lie from 0 to 1, got {}", label_smoothing);
  TN_REQUIRE(smooth >= 0, kInvalidArgument, "smooth may not be negative, got {}", smooth);
  TN_REQUIRE(!is_over_classes() || weight.shape.size() <= 1, kShape,
             "expected a weight of rank 1, got shape {}", shape_text(weight.shape));
}

bool LossOptions::equals(const LossOptions& other) const {
  return Options::equals(other) && same_values(weight.values, other.weight.values) &&
         same_values(pos_weight.values, other.pos_weight.values);
}

LossWeights& LossOptions::weights(std::string_view name) {
  const bool positive = name == "pos_weight";
  TN_REQUIRE(positive ? takes_pos_weight() : takes_weight(), kInvalidArgument,
             "{} has no option {}", type, name);
  return positive ? pos_weight : weight;
}

Tensor loss(const LossOptions& options, const Tensor& x, const Tensor& target, const Tensor& weight,
            const Tensor& pos_weight) {
  const ops::ClassLoss classes{weight, options.ignore_index, options.label_smoothing,
                               options.reduction};
  if (options.type == "CrossEntropyLoss") return ops::cross_entropy(x, target, classes);
  if (options.type == "NLLLoss") return ops::negative_log_likelihood(x, target, classes);
  return ops::reduce_losses(unreduced(options, x, target, weight, pos_weight), options.reduction);
}

Loss::Loss(LossOptions options) : ModuleOf(std::move(options)) {
  const auto add = [&](const char* name, const LossWeights& weights) {
    if (weights.shape.empty()) return;
    const Tensor& values = weights.values;
    if (!values) return add_buffer(name, weights.shape, DType::kFloat32);
    Device& device = values.device().is_host() ? default_device() : values.device();
    register_buffer(name, Tensor::empty(weights.shape, values.dtype(), device));
  };
  add("weight", config().weight);
  add("pos_weight", config().pos_weight);
}

void Loss::initialize(Generator& /*generator*/) {
  // A description has no values: weights that it left at zero become ones, and loaded ones stay.
  const auto restore = [&](const Tensor& held, const Tensor& values) {
    if (!held) return;
    const Tensor buffer = held.detached();
    if (values) return ops::copy_into(buffer, ops::to_device(values, buffer.device()));
    if (all_true(ops::eq(buffer, 0))) ops::fill_into(buffer, 1);
  };
  restore(tensor("weight"), config().weight.values);
  restore(tensor("pos_weight"), config().pos_weight.values);
}

Tensors Loss::forward(const Call& /*call*/, Inputs inputs) const {
  return {loss(config(), inputs[0], inputs[1], tensor("weight"), tensor("pos_weight"))};
}

LossOptions Loss::current_options() const {
  const UseLock::Hold hold = lock.read("the module");
  LossOptions options = config();
  options.weight.assign(tensor("weight"));
  options.pos_weight.assign(tensor("pos_weight"));
  return options;
}

}  // namespace tenon::nn
