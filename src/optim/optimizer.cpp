#include "optim/optimizer.h"

#include <unordered_map>

#include "core/primitives/copy.h"
#include "nn/tree.h"
#include "ops/copy.h"
#include "optim/clip.h"
#include "optim/muon.h"

namespace tenon::optim {
namespace {

NamedTensors tensors_of(const Group& group, const Slot& slot) {
  NamedTensors state;
  if (slot.steps == 0) return state;
  state.push_back({"step", ops::full({}, slot.steps, DType::kInt64, default_device())});
  if (group.has_mu_product())
    state.push_back(
        {"mu_product", ops::full({}, slot.mu_product, DType::kFloat64, default_device())});
  for (int i = 0; i < kMomentCount; ++i) {
    if (slot.moments[i]) state.push_back({kMomentNames[i], slot.moments[i]});
  }
  return state;
}

}  // namespace

Optimizer::Optimizer(const OptimizerOptions& options, Inputs parameters) : Object(kKind) {
  TN_REQUIRE(parameters.size() > 0, kInvalidArgument, "an optimizer needs at least one parameter");
  add_group(options, parameters);
}

void Optimizer::check_options(const OptimizerOptions& options) const {
  options.validate();
  TN_REQUIRE(groups.empty() || options.type == groups[0].options.type, kInvalidArgument,
             "the options are for {}, but the optimizer is {}", options.type,
             groups[0].options.type);
}

void Optimizer::add_group(const OptimizerOptions& options, Inputs parameters) {
  check_options(options);
  TN_REQUIRE(groups.empty() || !is_lbfgs(), kInvalidArgument,
             "LBFGS has one group; give it all its parameters when you create it");
  std::unordered_map<const TensorBody*, size_t> homes;
  for (size_t index = 0; index < groups.size(); ++index) {
    for (const Slot& slot : groups[index].slots) homes.emplace(&slot.parameter.body(), index);
  }
  Group added{options};
  for (int i = 0; i < parameters.size(); ++i) {
    const Tensor& parameter = parameters[i];
    const UseLock::Hold hold = parameter.body().lock.read("the tensor");
    TN_REQUIRE(parameter.is_leaf() && !parameter.is_meta(), kInvalidArgument,
               "parameter {} is the result of an operator; only leaves can be optimized", i);
    TN_REQUIRE(is_floating(parameter.dtype()), kInvalidArgument,
               "parameter {} is {}, expected a floating-point type", i,
               dtype_name(parameter.dtype()));
    if (options.method == OptimizerOptions::Method::kMuon) require_muon_matrix(parameter);
    const auto [home, is_new] = homes.emplace(&parameter.body(), groups.size());
    TN_REQUIRE(home->second == groups.size(), kInvalidArgument,
               "parameter {} is already in group {}", i, home->second);
    if (is_new) added.slots.push_back({parameter});
  }
  groups.push_back(std::move(added));
}

Group& Optimizer::group(size_t index) {
  TN_REQUIRE(index < groups.size(), kOutOfRange, "group is {}, but the optimizer has {}", index,
             groups.size());
  return groups[index];
}

void Optimizer::set_options(size_t index, OptimizerOptions options) {
  check_options(options);
  group(index).options = std::move(options);
}

Tensors Optimizer::parameters() const {
  Tensors all;
  for (const Group& group : groups) {
    for (const Slot& slot : group.slots) all.push_back(slot.parameter);
  }
  return all;
}

NamedTensors Optimizer::state_of(const Tensor& parameter) const {
  for (const Group& group : groups) {
    for (const Slot& slot : group.slots) {
      if (!slot.parameter.is(parameter)) continue;
      NamedTensors state = tensors_of(group, slot);
      if (is_lbfgs() && &slot == group.slots.data()) state = lbfgs.tensors();
      for (Named<Tensor>& entry : state) entry.value = ops::clone(entry.value);
      return state;
    }
  }
  fail(Code::kNotFound, "the tensor is not one of the optimizer's parameters");
}

void Optimizer::step() {
  TN_REQUIRE(!is_lbfgs(), kInvalidArgument,
             "LBFGS needs a closure that computes the loss; call tn_optimizer_step_with_closure");
  ops::WriteBatch batch;
  std::vector<UseLock::Hold> holds;
  std::vector<std::pair<Slot*, Slot>> stepped;
  for (Group& group : groups) {
    for (Slot& slot : group.slots) {
      holds.push_back(slot.parameter.body().lock.read("the tensor"));
      const Tensor grad = slot.parameter.grad();
      if (!grad || !slot.parameter.requires_grad()) continue;
      stepped.emplace_back(&slot, prepare_update(batch, group.options, slot, nn::snapshot(grad)));
    }
  }
  batch.run();
  for (auto& [slot, after] : stepped) *slot = std::move(after);
}

double Optimizer::step_with(Closure closure) {
  UseLock::Hold hold = lock.read("the optimizer");
  if (!is_lbfgs()) {
    hold = {};
    const double loss = closure();
    hold = lock.write("the optimizer");
    step();
    return loss;
  }
  const UseLock::Hold only_step = stepping.write("the optimizer");
  const OptimizerOptions options = groups[0].options;
  const Tensors all = parameters();
  LbfgsState state = lbfgs;
  hold = {};
  return lbfgs_step(options, all, state, closure, [&] {
    const UseLock::Hold change = lock.write("the optimizer");
    std::swap(lbfgs, state);
  });
}

void Optimizer::zero_grad(bool set_to_none) const {
  if (set_to_none) {
    for (const Tensor& parameter : parameters()) parameter.set_grad({});
    return;
  }
  ops::WriteBatch batch;
  for (const Tensor& grad : gradients_of(parameters())) batch.add(prim::Fill{}, {}, {grad});
  batch.run();
}

}  // namespace tenon::optim
