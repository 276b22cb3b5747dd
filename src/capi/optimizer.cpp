#include <tenon/optimizer.h>

#include <bit>

#include "capi/held_object.h"
#include "capi/options.h"
#include "nn/tree.h"
#include "optim/clip.h"
#include "optim/optimizer.h"

using namespace tenon;
using namespace tenon::capi;
using optim::Optimizer;
using optim::OptimizerOptions;

namespace {

tn_error* create_options(const char* function, const char* type, double lr,
                         tn_optimizer_options** out) {
  return produce(function, out, [&] {
    OptimizerOptions options(type);
    options.lr = lr;
    return new_options(std::move(options));
  });
}

HeldObject<Optimizer> to_read(const tn_optimizer* optimizer) {
  return read_arg<Optimizer>(optimizer, "optimizer", "the optimizer");
}

HeldObject<Optimizer> to_write(tn_optimizer* optimizer) {
  return write_arg<Optimizer>(optimizer, "optimizer", "the optimizer");
}

Tensors parameters_of(const tn_module* module) {
  Tensors parameters;
  for (const auto& entry : nn::Tree(object_arg<nn::Module>(module, "module")).parameters()) {
    if (is_floating(nn::snapshot(entry.value).dtype())) parameters.push_back(entry.value);
  }
  return parameters;
}

double run_closure(tn_closure_fn closure, uintptr_t user) {
  // A NaN that no arithmetic gives.
  constexpr uint64_t kUnsetLoss = 0x7ff8'6c6f'7373'0000;
  auto loss = std::bit_cast<double>(kUnsetLoss);
  throw_if_error(call_host(closure, user, &loss));
  TN_REQUIRE(std::bit_cast<uint64_t>(loss) != kUnsetLoss, kCallback, "the closure stored no loss");
  return loss;
}

}  // namespace

TN_DEFINE_OPTIONS(optimizer, OptimizerOptions)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, lr, double)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, weight_decay, double)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, maximize, bool)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, momentum, double)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, dampening, double)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, nesterov, bool)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, eps, double)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, amsgrad, bool)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, decoupled_weight_decay, bool)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, alpha, double)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, centered, bool)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, lr_decay, double)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, initial_accumulator_value, double)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, rho, double)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, momentum_decay, double)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, beta2_decay, double)
TN_DEFINE_OPTIONAL_FIELD(optimizer, OptimizerOptions, eps1, double)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, eps2, double)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, d, double)
TN_DEFINE_DOUBLES_FIELD(optimizer, OptimizerOptions, ns_coefficients)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, ns_steps, int64_t)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, adjust_lr_fn, tn_lr_adjustment)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, max_iter, int64_t)
TN_DEFINE_OPTIONAL_FIELD(optimizer, OptimizerOptions, max_eval, int64_t)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, tolerance_grad, double)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, tolerance_change, double)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, history_size, int64_t)
TN_DEFINE_FIELD(optimizer, OptimizerOptions, line_search_fn, tn_line_search)
TN_DEFINE_HANDLE(optimizer, Optimizer)

tn_error* tn_sgd_options_create(double lr, tn_optimizer_options** out) {
  return create_options(__func__, "SGD", lr, out);
}

tn_error* tn_adam_options_create(double lr, tn_optimizer_options** out) {
  return create_options(__func__, "Adam", lr, out);
}

tn_error* tn_adamw_options_create(double lr, tn_optimizer_options** out) {
  return create_options(__func__, "AdamW", lr, out);
}

tn_error* tn_rmsprop_options_create(double lr, tn_optimizer_options** out) {
  return create_options(__func__, "RMSprop", lr, out);
}

tn_error* tn_adagrad_options_create(double lr, tn_optimizer_options** out) {
  return create_options(__func__, "Adagrad", lr, out);
}

tn_error* tn_adadelta_options_create(double lr, tn_optimizer_options** out) {
  return create_options(__func__, "Adadelta", lr, out);
}

tn_error* tn_adamax_options_create(double lr, tn_optimizer_options** out) {
  return create_options(__func__, "Adamax", lr, out);
}

tn_error* tn_nadam_options_create(double lr, tn_optimizer_options** out) {
  return create_options(__func__, "NAdam", lr, out);
}

tn_error* tn_radam_options_create(double lr, tn_optimizer_options** out) {
  return create_options(__func__, "RAdam", lr, out);
}

tn_error* tn_adafactor_options_create(double lr, tn_optimizer_options** out) {
  return create_options(__func__, "Adafactor", lr, out);
}

tn_error* tn_muon_options_create(double lr, tn_optimizer_options** out) {
  return create_options(__func__, "Muon", lr, out);
}

tn_error* tn_lbfgs_options_create(double lr, tn_optimizer_options** out) {
  return create_options(__func__, "LBFGS", lr, out);
}

tn_error* tn_optimizer_options_set_betas(tn_optimizer_options* options, double beta1,
                                         double beta2) {
  return set_option<OptimizerOptions>(__func__, options, "betas", [&](OptimizerOptions& o) {
    o.betas = {beta1, beta2};
  });
}

tn_error* tn_optimizer_options_get_betas(const tn_optimizer_options* options, double* beta1,
                                         double* beta2) {
  return produce(__func__, beta1, beta2, [&] {
    const std::vector<double> betas = options_with<OptimizerOptions>(options, "betas").betas;
    return std::pair(betas[0], betas[1]);
  });
}

tn_error* tn_optimizer_create(const tn_optimizer_options* options, tn_tensor* const* parameters,
                              size_t count, tn_optimizer** out) {
  return produce(__func__, out, [&] {
    return make<Optimizer>(options_copy<OptimizerOptions>(options),
                           tensors_arg(parameters, count, "parameters").tensors);
  });
}

tn_error* tn_optimizer_create_for_module(const tn_optimizer_options* options,
                                         const tn_module* module, tn_optimizer** out) {
  return produce(__func__, out, [&] {
    return make<Optimizer>(options_copy<OptimizerOptions>(options), parameters_of(module));
  });
}

tn_error* tn_optimizer_add_group(tn_optimizer* optimizer, const tn_optimizer_options* options,
                                 tn_tensor* const* parameters, size_t count) {
  return guard(__func__, [&] {
    to_write(optimizer)->add_group(options_copy<OptimizerOptions>(options),
                                   tensors_arg(parameters, count, "parameters"));
  });
}

tn_error* tn_optimizer_add_group_for_module(tn_optimizer* optimizer,
                                            const tn_optimizer_options* options,
                                            const tn_module* module) {
  return guard(__func__, [&] {
    to_write(optimizer)->add_group(options_copy<OptimizerOptions>(options), parameters_of(module));
  });
}

tn_error* tn_optimizer_group_count(const tn_optimizer* optimizer, size_t* out) {
  return produce(__func__, out, [&] { return to_read(optimizer)->groups.size(); });
}

tn_error* tn_optimizer_group_parameters(const tn_optimizer* optimizer, size_t group,
                                        tn_tensors** out) {
  return produce(__func__, out, [&] {
    const auto held = to_read(optimizer);
    Tensors parameters;
    for (const optim::Slot& slot : held->group(group).slots) parameters.push_back(slot.parameter);
    return parameters;
  });
}

tn_error* tn_optimizer_get_options(const tn_optimizer* optimizer, size_t group,
                                   tn_optimizer_options** out) {
  return produce(__func__, out,
                 [&] { return new_options(to_read(optimizer)->group(group).options); });
}

tn_error* tn_optimizer_set_options(tn_optimizer* optimizer, size_t group,
                                   const tn_optimizer_options* options) {
  return guard(__func__, [&] {
    to_write(optimizer)->set_options(group, options_copy<OptimizerOptions>(options));
  });
}

tn_error* tn_optimizer_get_lr(const tn_optimizer* optimizer, size_t group, double* out) {
  return produce(__func__, out, [&] { return to_read(optimizer)->group(group).options.lr; });
}

tn_error* tn_optimizer_set_lr(tn_optimizer* optimizer, size_t group, double lr) {
  return guard(__func__, [&] {
    const auto held = to_write(optimizer);
    OptimizerOptions options = held->group(group).options;
    options.lr = lr;
    held->set_options(group, std::move(options));
  });
}

tn_error* tn_optimizer_state(const tn_optimizer* optimizer, const tn_tensor* parameter,
                             tn_tensors** out) {
  return produce(__func__, out,
                 [&] { return to_read(optimizer)->state_of(tensor_arg(parameter, "parameter")); });
}

tn_error* tn_optimizer_step(tn_optimizer* optimizer) {
  return guard(__func__, [&] { to_write(optimizer)->step(); });
}

tn_error* tn_optimizer_step_with_closure(tn_optimizer* optimizer, tn_closure_fn closure,
                                         uintptr_t user, double* loss) {
  return produce(__func__, loss, [&] {
    // The closure may drop the caller's reference.
    const Ref<Optimizer> kept(&object_arg<Optimizer>(optimizer, "optimizer"));
    TN_REQUIRE(closure, kInvalidArgument, "closure is NULL, expected a function");
    return kept->step_with([&] { return run_closure(closure, user); });
  });
}

tn_error* tn_optimizer_zero_grad(tn_optimizer* optimizer, bool set_to_none) {
  return guard(__func__, [&] { to_read(optimizer)->zero_grad(set_to_none); });
}

tn_error* tn_clip_grad_norm(tn_tensor* const* parameters, size_t count, double max_norm,
                            double norm_type, bool error_if_nonfinite, double* out) {
  return produce(__func__, out, [&] {
    return optim::clip_grad_norm(tensors_arg(parameters, count, "parameters"), max_norm, norm_type,
                                 error_if_nonfinite);
  });
}

tn_error* tn_clip_grad_value(tn_tensor* const* parameters, size_t count, double clip_value) {
  return guard(__func__, [&] {
    optim::clip_grad_value(tensors_arg(parameters, count, "parameters"), clip_value);
  });
}

tn_error* tn_optimizer_clip_grad_norm(tn_optimizer* optimizer, double max_norm, double norm_type,
                                      bool error_if_nonfinite, double* out) {
  return produce(__func__, out, [&] {
    return optim::clip_grad_norm(to_read(optimizer)->parameters(), max_norm, norm_type,
                                 error_if_nonfinite);
  });
}

tn_error* tn_optimizer_clip_grad_value(tn_optimizer* optimizer, double clip_value) {
  return guard(__func__,
               [&] { optim::clip_grad_value(to_read(optimizer)->parameters(), clip_value); });
}
