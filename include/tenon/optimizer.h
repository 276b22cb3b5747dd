/**
 * @file
 * Optimizers and gradient clipping.
 */
#ifndef TENON_OPTIMIZER_H
#define TENON_OPTIMIZER_H

#include <tenon/base.h>

TN_BEGIN_DECLS

/**
 * The algorithm and options of a group of parameters. Setting or getting a field that the algorithm
 * lacks is an error. The values are checked when an optimizer takes them.
 */
typedef struct tn_optimizer_options tn_optimizer_options;

/** How LBFGS picks the length of a step: one of ::tn_line_search_values. */
typedef int32_t tn_line_search;
/** The values of ::tn_line_search. */
enum tn_line_search_values {
  TN_LINE_SEARCH_NONE = 0,        /**< It is `lr`. */
  TN_LINE_SEARCH_STRONG_WOLFE = 1 /**< By a search for the strong Wolfe conditions. */
};

/** What Muon multiplies the rate of a matrix by: one of ::tn_lr_adjustment_values. */
typedef int32_t tn_lr_adjustment;
/** The values of ::tn_lr_adjustment. */
enum tn_lr_adjustment_values {
  TN_LR_ADJUSTMENT_ORIGINAL = 0,       /**< sqrt(max(1, rows / columns)). */
  TN_LR_ADJUSTMENT_MATCH_RMS_ADAMW = 1 /**< 0.2 sqrt(max(rows, columns)), for AdamW's rates. */
};

/** Creates the options of SGD. PyTorch's default for `lr` is 0.001. */
TN_API TN_MUST_USE tn_error* tn_sgd_options_create(TN_DEFAULT(0.001) double lr,
                                                   tn_optimizer_options** out);
/** Creates the options of Adam. PyTorch's default for `lr` is 0.001. */
TN_API TN_MUST_USE tn_error* tn_adam_options_create(TN_DEFAULT(0.001) double lr,
                                                    tn_optimizer_options** out);
/** Creates the options of AdamW. PyTorch's default for `lr` is 0.001. */
TN_API TN_MUST_USE tn_error* tn_adamw_options_create(TN_DEFAULT(0.001) double lr,
                                                     tn_optimizer_options** out);
/** Creates the options of RMSprop. PyTorch's default for `lr` is 0.01. */
TN_API TN_MUST_USE tn_error* tn_rmsprop_options_create(TN_DEFAULT(0.01) double lr,
                                                       tn_optimizer_options** out);
/** Creates the options of Adagrad. PyTorch's default for `lr` is 0.01. */
TN_API TN_MUST_USE tn_error* tn_adagrad_options_create(TN_DEFAULT(0.01) double lr,
                                                       tn_optimizer_options** out);
/** Creates the options of Adadelta. PyTorch's default for `lr` is 1. */
TN_API TN_MUST_USE tn_error* tn_adadelta_options_create(TN_DEFAULT(1) double lr,
                                                        tn_optimizer_options** out);
/** Creates the options of Adamax. PyTorch's default for `lr` is 0.002. */
TN_API TN_MUST_USE tn_error* tn_adamax_options_create(TN_DEFAULT(0.002) double lr,
                                                      tn_optimizer_options** out);
/** Creates the options of NAdam. PyTorch's default for `lr` is 0.002. */
TN_API TN_MUST_USE tn_error* tn_nadam_options_create(TN_DEFAULT(0.002) double lr,
                                                     tn_optimizer_options** out);
/** Creates the options of RAdam. PyTorch's default for `lr` is 0.001. */
TN_API TN_MUST_USE tn_error* tn_radam_options_create(TN_DEFAULT(0.001) double lr,
                                                     tn_optimizer_options** out);
/** Creates the options of Adafactor. PyTorch's default for `lr` is 0.01. */
TN_API TN_MUST_USE tn_error* tn_adafactor_options_create(TN_DEFAULT(0.01) double lr,
                                                         tn_optimizer_options** out);
/** Creates the options of Muon, which takes only matrices. PyTorch's default for `lr` is 0.001. */
TN_API TN_MUST_USE tn_error* tn_muon_options_create(TN_DEFAULT(0.001) double lr,
                                                    tn_optimizer_options** out);
/**
 * Creates the options of LBFGS, which has one group and steps through
 * tn_optimizer_step_with_closure(). PyTorch's default for `lr` is 1.
 */
TN_API TN_MUST_USE tn_error* tn_lbfgs_options_create(TN_DEFAULT(1) double lr,
                                                     tn_optimizer_options** out);
/** Adds a reference to a ::tn_optimizer_options and returns it, or NULL if it is not one. */
TN_API tn_optimizer_options* tn_optimizer_options_retain(TN_OPTIONAL tn_optimizer_options* handle);
/** Drops a reference to a ::tn_optimizer_options. The last one frees it. */
TN_API void tn_optimizer_options_destroy(TN_OPTIONAL tn_optimizer_options* handle);
/** Prints the algorithm, `lr`, and each option that is not at its default. */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_to_string(const tn_optimizer_options* options,
                                                            tn_string** out);
/** Tells whether two sets of options are of one type and equal in every field. */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_equal(const tn_optimizer_options* a,
                                                        const tn_optimizer_options* b, bool* out);

/** Sets the learning rate, which may not be negative. */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_lr(tn_optimizer_options* options,
                                                         double value);
/** Gives `lr`: the learning rate. */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_lr(const tn_optimizer_options* options,
                                                         double* out);
/**
 * Sets the L2 penalty, or the decay of AdamW, Adafactor and Muon. The default is 0, but 0.01 for
 * AdamW and 0.1 for Muon. LBFGS has none. Fails with ::TN_ERROR_INVALID_ARGUMENT for a type that
 * has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_weight_decay(tn_optimizer_options* options,
                                                                   double value);
/**
 * Gives `weight_decay`: the L2 penalty, or the decay of AdamW, Adafactor and Muon. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_weight_decay(
    const tn_optimizer_options* options, double* out);
/**
 * Sets whether to climb the gradient. The default is false. Muon and LBFGS cannot. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_maximize(tn_optimizer_options* options,
                                                               bool value);
/**
 * Gives `maximize`: whether to climb the gradient. Fails with ::TN_ERROR_INVALID_ARGUMENT for a
 * type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_maximize(const tn_optimizer_options* options,
                                                               bool* out);
/**
 * Sets the momentum of SGD, RMSprop or Muon. The default is 0, but 0.95 for Muon. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_momentum(tn_optimizer_options* options,
                                                               double value);
/**
 * Gives `momentum`: the momentum of SGD, RMSprop or Muon. Fails with ::TN_ERROR_INVALID_ARGUMENT
 * for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_momentum(const tn_optimizer_options* options,
                                                               double* out);
/**
 * Sets the dampening of SGD's momentum. The default is 0. Fails with ::TN_ERROR_INVALID_ARGUMENT
 * for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_dampening(tn_optimizer_options* options,
                                                                double value);
/**
 * Gives `dampening`: the dampening of SGD's momentum. Fails with ::TN_ERROR_INVALID_ARGUMENT for a
 * type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_dampening(const tn_optimizer_options* options,
                                                                double* out);
/**
 * Sets whether SGD or Muon uses Nesterov momentum. SGD then needs momentum and no dampening. The
 * default is true only for Muon. Fails with ::TN_ERROR_INVALID_ARGUMENT for a type that has no such
 * field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_nesterov(tn_optimizer_options* options,
                                                               bool value);
/**
 * Gives `nesterov`: whether SGD or Muon uses Nesterov momentum. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_nesterov(const tn_optimizer_options* options,
                                                               bool* out);
/**
 * Sets what keeps a denominator from zero. The default is 1e-8, but 1e-10 for Adagrad, 1e-6 for
 * Adadelta and 1e-7 for Muon. SGD, Adafactor and LBFGS have none. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_eps(tn_optimizer_options* options,
                                                          double value);
/**
 * Gives `eps`: what keeps a denominator from zero. Fails with ::TN_ERROR_INVALID_ARGUMENT for a
 * type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_eps(const tn_optimizer_options* options,
                                                          double* out);
/**
 * Sets whether Adam or AdamW divides by the largest second moment so far. The default is false.
 * Fails with ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_amsgrad(tn_optimizer_options* options,
                                                              bool value);
/**
 * Gives `amsgrad`: whether Adam or AdamW divides by the largest second moment so far. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_amsgrad(const tn_optimizer_options* options,
                                                              bool* out);
/**
 * Sets whether Adam, NAdam or RAdam decays the weights as AdamW does. The default is false. Fails
 * with ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_decoupled_weight_decay(
    tn_optimizer_options* options, bool value);
/**
 * Gives `decoupled_weight_decay`: whether Adam, NAdam or RAdam decays the weights as AdamW does.
 * Fails with ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_decoupled_weight_decay(
    const tn_optimizer_options* options, bool* out);
/**
 * Sets RMSprop's smoothing constant. The default is 0.99. Fails with ::TN_ERROR_INVALID_ARGUMENT
 * for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_alpha(tn_optimizer_options* options,
                                                            double value);
/**
 * Gives `alpha`: RMSprop's smoothing constant. Fails with ::TN_ERROR_INVALID_ARGUMENT for a type
 * that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_alpha(const tn_optimizer_options* options,
                                                            double* out);
/**
 * Sets whether RMSprop divides by the gradient's deviation. The default is false. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_centered(tn_optimizer_options* options,
                                                               bool value);
/**
 * Gives `centered`: whether RMSprop divides by the gradient's deviation. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_centered(const tn_optimizer_options* options,
                                                               bool* out);
/**
 * Sets the decay of the two moments of Adam, AdamW, Adamax, NAdam or RAdam. Each is in [0, 1). The
 * default is 0.9, 0.999. Fails with ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_betas(tn_optimizer_options* options,
                                                            double beta1, double beta2);
/**
 * Gives `betas`: the decay of the two moments of Adam, AdamW, Adamax, NAdam or RAdam. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_betas(const tn_optimizer_options* options,
                                                            double* beta1, double* beta2);
/**
 * Sets how fast Adagrad's rate falls with the steps. The default is 0. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_lr_decay(tn_optimizer_options* options,
                                                               double value);
/**
 * Gives `lr_decay`: how fast Adagrad's rate falls with the steps. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_lr_decay(const tn_optimizer_options* options,
                                                               double* out);
/**
 * Sets what Adagrad's sum of squares starts from. The default is 0. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_initial_accumulator_value(
    tn_optimizer_options* options, double value);
/**
 * Gives `initial_accumulator_value`: what Adagrad's sum of squares starts from. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_initial_accumulator_value(
    const tn_optimizer_options* options, double* out);
/**
 * Sets Adadelta's smoothing constant. It is in [0, 1]. The default is 0.9. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_rho(tn_optimizer_options* options,
                                                          double value);
/**
 * Gives `rho`: Adadelta's smoothing constant. Fails with ::TN_ERROR_INVALID_ARGUMENT for a type
 * that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_rho(const tn_optimizer_options* options,
                                                          double* out);
/**
 * Sets how fast NAdam's momentum warms up. The default is 0.004. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_momentum_decay(tn_optimizer_options* options,
                                                                     double value);
/**
 * Gives `momentum_decay`: how fast NAdam's momentum warms up. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_momentum_decay(
    const tn_optimizer_options* options, double* out);
/**
 * Sets the power of the step count that gives a new gradient's share in Adafactor's variance. It
 * may not be positive. The default is -0.8. Fails with ::TN_ERROR_INVALID_ARGUMENT for a type that
 * has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_beta2_decay(tn_optimizer_options* options,
                                                                  double value);
/**
 * Gives `beta2_decay`: the power of the step count that gives a new gradient's share in Adafactor's
 * variance. Fails with ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_beta2_decay(
    const tn_optimizer_options* options, double* out);
/**
 * Sets the least deviation that Adafactor divides by. It is the first of PyTorch's `eps`. When it
 * is unset, as at first, the epsilon of the parameter's type is used. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_eps1(tn_optimizer_options* options,
                                                           double value);
/**
 * Unsets `eps1`. When it is unset, as at first, the epsilon of the parameter's type is used. Fails
 * with ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_clear_eps1(tn_optimizer_options* options);
/**
 * Gives `eps1`, if it is set: the least deviation that Adafactor divides by. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_eps1(const tn_optimizer_options* options,
                                                           bool* is_set, double* out);
/**
 * Sets the least size that Adafactor takes a parameter to have. It is the second of PyTorch's
 * `eps`. The default is 0.001. Fails with ::TN_ERROR_INVALID_ARGUMENT for a type that has no such
 * field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_eps2(tn_optimizer_options* options,
                                                           double value);
/**
 * Gives `eps2`: the least size that Adafactor takes a parameter to have. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_eps2(const tn_optimizer_options* options,
                                                           double* out);
/**
 * Sets the root mean square that Adafactor clips an update to. It is at least 1, which is the
 * default. Fails with ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_d(tn_optimizer_options* options,
                                                        double value);
/**
 * Gives `d`: the root mean square that Adafactor clips an update to. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_d(const tn_optimizer_options* options,
                                                        double* out);
/**
 * Sets the three coefficients of Muon's Newton-Schulz polynomial. The default is 3.4445, -4.775,
 * 2.0315. Fails with ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_ns_coefficients(tn_optimizer_options* options,
                                                                      const double* values,
                                                                      size_t count);
/**
 * Gives `ns_coefficients`: the three coefficients of Muon's Newton-Schulz polynomial. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_ns_coefficients(
    const tn_optimizer_options* options, tn_doubles** out);
/**
 * Sets the number of Muon's Newton-Schulz iterations. It is from 0 to 99. The default is 5. Fails
 * with ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_ns_steps(tn_optimizer_options* options,
                                                               int64_t value);
/**
 * Gives `ns_steps`: the number of Muon's Newton-Schulz iterations. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_ns_steps(const tn_optimizer_options* options,
                                                               int64_t* out);
/**
 * Sets how Muon fits the rate to a matrix's shape. The default is ::TN_LR_ADJUSTMENT_ORIGINAL.
 * Fails with ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_adjust_lr_fn(tn_optimizer_options* options,
                                                                   tn_lr_adjustment value);
/**
 * Gives `adjust_lr_fn`: how Muon fits the rate to a matrix's shape. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_adjust_lr_fn(
    const tn_optimizer_options* options, tn_lr_adjustment* out);
/**
 * Sets the most iterations in one step of LBFGS. The default is 20. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_max_iter(tn_optimizer_options* options,
                                                               int64_t value);
/**
 * Gives `max_iter`: the most iterations in one step of LBFGS. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_max_iter(const tn_optimizer_options* options,
                                                               int64_t* out);
/**
 * Sets the number of calls of the closure after which a step of LBFGS ends. When it is unset, as at
 * first, it is 5/4 of `max_iter`. Fails with ::TN_ERROR_INVALID_ARGUMENT for a type that has no
 * such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_max_eval(tn_optimizer_options* options,
                                                               int64_t value);
/**
 * Unsets `max_eval`. When it is unset, as at first, it is 5/4 of `max_iter`. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_clear_max_eval(tn_optimizer_options* options);
/**
 * Gives `max_eval`, if it is set: the number of calls of the closure after which a step of LBFGS
 * ends. Fails with ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_max_eval(const tn_optimizer_options* options,
                                                               bool* is_set, int64_t* out);
/**
 * Sets the largest element of the gradient at which LBFGS stops. The default is 1e-7. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_tolerance_grad(tn_optimizer_options* options,
                                                                     double value);
/**
 * Gives `tolerance_grad`: the largest element of the gradient at which LBFGS stops. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_tolerance_grad(
    const tn_optimizer_options* options, double* out);
/**
 * Sets the change in the loss or the parameters at which LBFGS stops. The default is 1e-9. Fails
 * with ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_tolerance_change(
    tn_optimizer_options* options, double value);
/**
 * Gives `tolerance_change`: the change in the loss or the parameters at which LBFGS stops. Fails
 * with ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_tolerance_change(
    const tn_optimizer_options* options, double* out);
/**
 * Sets how many past iterations LBFGS remembers. Each takes twice the parameters' memory. The
 * default is 100. Fails with ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_history_size(tn_optimizer_options* options,
                                                                   int64_t value);
/**
 * Gives `history_size`: how many past iterations LBFGS remembers. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_history_size(
    const tn_optimizer_options* options, int64_t* out);
/**
 * Sets how LBFGS picks the length of a step. The default is ::TN_LINE_SEARCH_NONE. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_set_line_search_fn(tn_optimizer_options* options,
                                                                     tn_line_search value);
/**
 * Gives `line_search_fn`: how LBFGS picks the length of a step. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for a type that has no such field.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_options_get_line_search_fn(
    const tn_optimizer_options* options, tn_line_search* out);

/**
 * Creates an optimizer whose group 0 holds `parameters`. It retains them, and steps a tensor that
 * is listed twice once. The options are copied. Fails with ::TN_ERROR_INVALID_ARGUMENT for invalid
 * options, no parameters, or one that is not a floating-point leaf.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_create(const tn_optimizer_options* options,
                                                 tn_tensor* const* parameters, size_t count,
                                                 tn_optimizer** out);
/**
 * Creates an optimizer whose group 0 holds all the parameters that `module` and those below it have
 * now. It retains them. The options are copied. Fails with ::TN_ERROR_INVALID_ARGUMENT for invalid
 * options, no parameters, or one that is not a floating-point leaf.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_create_for_module(const tn_optimizer_options* options,
                                                            const tn_module* module,
                                                            tn_optimizer** out);
/** Adds a reference to a ::tn_optimizer and returns it, or NULL if it is not one. */
TN_API tn_optimizer* tn_optimizer_retain(TN_OPTIONAL tn_optimizer* handle);
/** Drops a reference to a ::tn_optimizer. The last one frees it. */
TN_API void tn_optimizer_destroy(TN_OPTIONAL tn_optimizer* handle);

/**
 * Adds a group of parameters with options of their own. Fails with ::TN_ERROR_INVALID_ARGUMENT for
 * options that are invalid or of another algorithm, or a parameter that is in a group already or is
 * not a floating-point leaf; and for LBFGS, which has one group.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_add_group(tn_optimizer* optimizer,
                                                    const tn_optimizer_options* options,
                                                    tn_tensor* const* parameters, size_t count);
/**
 * Adds all the parameters of `module` as a group with options of their own. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for options that are invalid or of another algorithm, or a parameter
 * that is in a group already or is not a floating-point leaf; and for LBFGS, which has one group.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_add_group_for_module(tn_optimizer* optimizer,
                                                               const tn_optimizer_options* options,
                                                               const tn_module* module);
/** Gives the number of parameter groups. */
TN_API TN_MUST_USE tn_error* tn_optimizer_group_count(const tn_optimizer* optimizer, size_t* out);
/** Lists a group's parameters. Fails with ::TN_ERROR_OUT_OF_RANGE if there is no such group. */
TN_API TN_MUST_USE tn_error* tn_optimizer_group_parameters(const tn_optimizer* optimizer,
                                                           TN_DEFAULT(0) size_t group,
                                                           tn_tensors** out);
/** Copies a group's options. Fails with ::TN_ERROR_OUT_OF_RANGE if there is no such group. */
TN_API TN_MUST_USE tn_error* tn_optimizer_get_options(const tn_optimizer* optimizer,
                                                      TN_DEFAULT(0) size_t group,
                                                      tn_optimizer_options** out);
/**
 * Replaces a group's options with others of the same algorithm. The state stays. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT for options that are invalid or of another algorithm, and with
 * ::TN_ERROR_OUT_OF_RANGE if there is no such group.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_set_options(tn_optimizer* optimizer, size_t group,
                                                      const tn_optimizer_options* options);
/** Gives a group's learning rate. Fails with ::TN_ERROR_OUT_OF_RANGE if there is no such group. */
TN_API TN_MUST_USE tn_error* tn_optimizer_get_lr(const tn_optimizer* optimizer,
                                                 TN_DEFAULT(0) size_t group, double* out);
/**
 * Sets a group's learning rate. Fails with ::TN_ERROR_INVALID_ARGUMENT if `lr` is negative, and
 * with ::TN_ERROR_OUT_OF_RANGE if there is no such group.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_set_lr(tn_optimizer* optimizer, size_t group, double lr);
/**
 * Copies what the optimizer keeps for `parameter`, under PyTorch's names: `step`, `exp_avg`,
 * `momentum_buffer` and so on. The list is empty before the parameter's first step. LBFGS keeps all
 * of its state under its first parameter. Fails with ::TN_ERROR_NOT_FOUND if it is not one of the
 * optimizer's parameters.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_state(const tn_optimizer* optimizer,
                                                const tn_tensor* parameter, tn_tensors** out);

/**
 * Updates each parameter that requires a gradient and has one. After a failure, no parameter and no
 * state has changed. Fails with ::TN_ERROR_INVALID_ARGUMENT if such a parameter is not float32 or
 * float64 or the optimizer is LBFGS, and with ::TN_ERROR_BUSY if another call is using one.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_step(tn_optimizer* optimizer);

/**
 * Clears the gradients, computes the loss and its gradients, and stores the loss in `loss`. An
 * error that it returns is passed on.
 */
typedef tn_error* (*tn_closure_fn)(uintptr_t user, double* loss);

/**
 * Takes a step with the gradients that `closure` computes, and gives the loss of its first call.
 * LBFGS calls it many times, and the other algorithms once. It runs on this thread, and may use the
 * optimizer and the parameters. After a failure, the parameters and the state are as they were.
 *
 * It passes on the closure's error. Fails with ::TN_ERROR_CALLBACK if the closure stores no loss,
 * with ::TN_ERROR_INVALID_ARGUMENT if a parameter is not float32 or float64, and with
 * ::TN_ERROR_BUSY if another call is using one or a step of LBFGS is under way.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_step_with_closure(tn_optimizer* optimizer,
                                                            tn_closure_fn closure, uintptr_t user,
                                                            double* loss);
/** Drops the parameters' gradients if `set_to_none`, which is the faster way, or zeroes them. */
TN_API TN_MUST_USE tn_error* tn_optimizer_zero_grad(tn_optimizer* optimizer,
                                                    TN_DEFAULT(true) bool set_to_none);

/**
 * Scales the gradients of `parameters` in place, so that their joint norm is at most `max_norm`,
 * and gives the norm that they had. `norm_type` is 2 for the usual norm, or infinity for the
 * largest magnitude.
 *
 * Fails with ::TN_ERROR_INVALID_ARGUMENT if `max_norm` is negative or `norm_type` is not positive;
 * and with ::TN_ERROR_STATE if `error_if_nonfinite` is set and the norm is NaN or infinite,
 * changing nothing.
 */
TN_API TN_MUST_USE tn_error* tn_clip_grad_norm(tn_tensor* const* parameters, size_t count,
                                               double max_norm, TN_DEFAULT(2) double norm_type,
                                               TN_DEFAULT(false) bool error_if_nonfinite,
                                               double* out);
/**
 * Clamps the gradients of `parameters` to [-clip_value, clip_value], in place. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT if `clip_value` is negative.
 */
TN_API TN_MUST_USE tn_error* tn_clip_grad_value(tn_tensor* const* parameters, size_t count,
                                                double clip_value);
/**
 * Scales the gradients of all the optimizer's parameters in place, so that their joint norm is at
 * most `max_norm`, and gives the norm that they had. `norm_type` is 2 for the usual norm, or
 * infinity for the largest magnitude.
 *
 * Fails with ::TN_ERROR_INVALID_ARGUMENT if `max_norm` is negative or `norm_type` is not positive;
 * and with ::TN_ERROR_STATE if `error_if_nonfinite` is set and the norm is NaN or infinite,
 * changing nothing.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_clip_grad_norm(tn_optimizer* optimizer, double max_norm,
                                                         TN_DEFAULT(2) double norm_type,
                                                         TN_DEFAULT(false) bool error_if_nonfinite,
                                                         double* out);
/**
 * Clamps the gradients of all the optimizer's parameters to [-clip_value, clip_value], in place.
 * Fails with ::TN_ERROR_INVALID_ARGUMENT if `clip_value` is negative.
 */
TN_API TN_MUST_USE tn_error* tn_optimizer_clip_grad_value(tn_optimizer* optimizer,
                                                          double clip_value);

TN_END_DECLS

#endif
