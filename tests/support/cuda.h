// The CUDA device under test, and comparisons of it with the CPU.
//
// A suite that uses this header runs on the back end that TENON_CUDA_PLUGIN names, and by default
// in the emulator's. It fails if that back end gives no device. In a build without the emulator,
// a test that needs the device counts as skipped.
#pragma once

#include <tenon/cuda.h>

#include "support/test.h"

// ---- The device ----

// "cuda:0". It is one handle, with default settings, for the whole of a test.
tn_device* cuda_device(void);
bool on_gpu(void);
// Each ends the test, which counts as skipped, on the other kind of back end.
void skip_without_gpu(void);
void skip_on_gpu(void);

// A copy that keeps the order of the dimensions in memory, and which of them are broadcast. If the
// tensor has gaps or an unaligned start, so has the copy. NULL gives NULL.
tn_tensor* to_cuda(const tn_tensor* tensor);
tn_tensor* to_cpu(const tn_tensor* tensor);

// ---- Expressions ----

// Evaluates an expression on the CPU and then on the device, and compares the results, the
// gradients of the inputs and the inputs afterwards. Each input is a CPU tensor inside ON:
//
//   CHECK_ON_CUDA(1e-5, TENSOR(tn_linear(ON(x), ON(weight), NULL, OUT)));
//
// The expression may call a function that uses the macros below. Both evaluations draw the same
// random numbers, and what they make is freed. Floating values are close as in ASSERT_CLOSE, and
// all else is equal.
#define CHECK_ON_CUDA(tolerance, expression)    \
  do {                                          \
    HERE;                                       \
    begin_comparison(tolerance);                \
    while (continue_comparison((expression))) { \
    }                                           \
  } while (0)

// A copy of an input, as by `to_cuda`, on the side that is being evaluated. A floating one
// requires a gradient.
#define ON(tensor) compared_input(tensor, true)
// The same without a gradient: for masks, targets, and what is written in place.
#define ON_FIXED(tensor) compared_input(tensor, false)
// Compares a further result, such as indices, and returns it. Gradients flow back from it too.
#define ALSO(tensor) compared_output(tensor)
// The side that is being evaluated, for calls that take a device.
tn_device* compared_device(void);

// ---- Modules ----

// CHECK_MODULE_ON_CUDA(module, 1e-5, x): a clone on the device gives the outputs, gradients and
// buffers of one on the CPU, in the module's mode. `constant` marks an input without a gradient.
#define CHECK_MODULE_ON_CUDA(module, tolerance, ...) \
  (HERE, check_module_on_cuda(module, tolerance, TENSORS(__VA_ARGS__)))
// The same for tn_module_infer, which is called until it has replayed a graph.
#define CHECK_INFERENCE_ON_CUDA(module, tolerance, ...) \
  (HERE, check_inference_on_cuda(module, tolerance, TENSORS(__VA_ARGS__)))

// ---- What the macros expand to ----

void begin_comparison(double tolerance);
bool continue_comparison(tn_tensor* result);
tn_tensor* compared_input(const tn_tensor* tensor, bool with_gradient);
tn_tensor* compared_output(tn_tensor* tensor);
void check_module_on_cuda(const tn_module* module, double tolerance, tn_tensor* const* inputs,
                          size_t count);
void check_inference_on_cuda(const tn_module* module, double tolerance, tn_tensor* const* inputs,
                             size_t count);
