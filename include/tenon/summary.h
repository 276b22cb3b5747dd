/**
 * @file
 * A model's layers, shapes, arithmetic and memory, worked out before any data exists.
 *
 * Operations and memory are ::TN_UNKNOWN unless every input's shape is complete, and every user's
 * module in the tree is declared traceable.
 */
#ifndef TENON_SUMMARY_H
#define TENON_SUMMARY_H

#include <tenon/base.h>
#include <tenon/module.h>
#include <tenon/shape.h>

TN_BEGIN_DECLS

/** What one inference would do. It is immutable. */
typedef struct tn_summary tn_summary;

/**
 * Summarises inference on `count` inputs, each with a shape (NULL if absent) and a type. It takes
 * what tn_module_output_shapes() takes, and fails as that does.
 */
TN_API TN_MUST_USE tn_error* tn_module_summarize(const tn_module* module,
                                                 TN_OPTIONAL tn_shape* const* inputs,
                                                 const tn_dtype* dtypes, size_t count,
                                                 tn_summary** out);
/** Adds a reference to a ::tn_summary and returns it, or NULL if it is not one. */
TN_API tn_summary* tn_summary_retain(TN_OPTIONAL tn_summary* handle);
/** Drops a reference to a ::tn_summary. The last one frees it. */
TN_API void tn_summary_destroy(TN_OPTIONAL tn_summary* handle);

/** Gives the floating-point operations of all layers, as direct summation would take them. */
TN_API TN_MUST_USE tn_error* tn_summary_flops(const tn_summary* summary, double* out);
/**
 * Gives the bytes of the inputs, the outputs, and the block in which the inference plan keeps all
 * that lies between them. Weights and the kernels' workspace are not counted.
 */
TN_API TN_MUST_USE tn_error* tn_summary_activation_bytes(const tn_summary* summary, int64_t* out);
/** Gives the type of one of the model's outputs. Fails if `index` is out of range. */
TN_API TN_MUST_USE tn_error* tn_summary_output_dtype(const tn_summary* summary, size_t index,
                                                     tn_dtype* out);

/** @name Layers
 * There is one for each path in the tree, parent first, so layer 0 is the model itself. The
 * operator steps of graphs follow, in the order in which they run. An `index` past the last is
 * ::TN_ERROR_OUT_OF_RANGE.
 * @{ */

/** Gives the number of layers. */
TN_API TN_MUST_USE tn_error* tn_summary_layer_count(const tn_summary* summary, size_t* out);
/** Gives a layer's dot-joined path and its type. */
TN_API TN_MUST_USE tn_error* tn_summary_layer(const tn_summary* summary, size_t index,
                                              tn_string** path, tn_string** type);
/** Gives the shapes of a layer's outputs in its last run, or none if it does not run. */
TN_API TN_MUST_USE tn_error* tn_summary_layer_shapes(const tn_summary* summary, size_t index,
                                                     tn_shapes** out);
/** Gives a layer's operations in all its runs, without its children's. */
TN_API TN_MUST_USE tn_error* tn_summary_layer_flops(const tn_summary* summary, size_t index,
                                                    double* out);
/** Gives the elements of a layer's own parameters. A shared one counts at its first path. */
TN_API TN_MUST_USE tn_error* tn_summary_layer_parameter_count(const tn_summary* summary,
                                                              size_t index, int64_t* out);

/** @} */

TN_END_DECLS

#endif
