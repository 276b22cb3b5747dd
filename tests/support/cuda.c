#include "support/cuda.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/autograd.h>
#include <tenon/device.h>
#include <tenon/error.h>
#include <tenon/lists.h>
#include <tenon/module.h>
#include <tenon/tensor.h>

#include "support/gpu.h"

enum { kMaxRank = 16, kVectorBytes = 16, kRunsUntilReplay = 3 };

// ---- The device ----

// The library reads the variable once, and a test may ask about CUDA before it asks for a device.
__attribute__((constructor)) static void default_to_the_emulator(void) {
  default_variable("TENON_CUDA_PLUGIN", BUILD_FOLDER "/cuda/libtenon_cuda_emulator.so");
}

static tn_device* device_under_test;

static void release_device(void) {
  // A test that failed may leave a fault behind, which is not the next one's.
  tn_error_destroy(tn_device_synchronize(device_under_test));
  tn_device_destroy(device_under_test);
  device_under_test = NULL;
}

tn_device* cuda_device(void) {
  if (!HAS_CUDA_EMULATOR) skip();
  if (!device_under_test) {
    device_under_test = GET(tn_device*, tn_device_create_cuda(0, OUT));
    at_test_end(release_device);
  }
  return device_under_test;
}

bool on_gpu(void) { return cuda_device() && nvidia_driver_is_loaded(); }

void skip_without_gpu(void) {
  if (!on_gpu()) skip();
}

void skip_on_gpu(void) {
  if (on_gpu()) skip();
}

// ---- Copies ----

// In elements, past a vector's boundary.
static int64_t misalignment_of(const tn_tensor* tensor) {
  tn_mapping* mapping = NEW(mapping, tn_tensor_map(tensor, TN_ACCESS_READ, OUT));
  const uintptr_t address = (uintptr_t)tn_mapping_data(mapping);
  drop(mapping);
  return (int64_t)(address % kVectorBytes / tn_dtype_size(dtype_of(tensor)));
}

// An unwritten view on `device`, laid out like `tensor` but of size 1 where that is broadcast.
static tn_tensor* blank_like(const tn_tensor* tensor, tn_device* device) {
  const size_t rank = rank_of(tensor);
  const int64_t* sizes = sizes_of(tensor);
  const int64_t* strides = tn_ints_data(NEW(ints, tn_tensor_strides(tensor, OUT)));
  int64_t place[kMaxRank] = {0};
  size_t dim_at[kMaxRank] = {0};
  for (size_t d = 0; d < rank; ++d) {
    for (size_t other = 0; other < rank; ++other) {
      place[d] += strides[other] > strides[d] || (strides[other] == strides[d] && other < d);
    }
    dim_at[place[d]] = d;
  }
  int64_t lengths[kMaxRank];
  int64_t steps[kMaxRank];
  int64_t padded[kMaxRank];
  int64_t span = 1;
  int64_t count = 1;
  for (size_t p = rank; p-- > 0;) {
    const size_t d = dim_at[p];
    lengths[d] = strides[d] == 0 ? 1 : sizes[d];
    steps[d] = lengths[d] > 1 && strides[d] != span ? 2 : 1;
    if (lengths[d] > 1) span = strides[d] * lengths[d];
    padded[p] = (lengths[d] - 1) * steps[d] + 1;
    count *= padded[p];
  }
  // A kernel that reads a gap meets a value that shows.
  const tn_dtype dtype = dtype_of(tensor);
  const int64_t offset = misalignment_of(tensor);
  tn_tensor* view =
      TENSOR(tn_full(DIMS(offset + count), is_floating(dtype) ? NAN : 1, dtype, device, OUT));
  view = TENSOR(tn_narrow(view, 0, offset, count, OUT));
  view = TENSOR(tn_reshape(view, padded, rank, OUT));
  view = TENSOR(tn_permute(view, place, rank, OUT));
  for (size_t d = 0; d < rank; ++d) {
    view = TENSOR(tn_slice(view, (int64_t)d, 0, INT64_MAX, steps[d], OUT));
  }
  return view;
}

static tn_tensor* copy_to(const tn_tensor* tensor, tn_device* device) {
  if (!tensor) return NULL;
  const tn_tensor* source = TENSOR(tn_tensor_detach(tensor, OUT));
  if (count_of(source) == 0) {
    return TENSOR(tn_empty(DIMS_OF(source), dtype_of(source), device, OUT));
  }
  tn_tensor* copy = blank_like(source, device);
  const int64_t* lengths = sizes_of(copy);
  for (size_t d = 0; d < rank_of(copy); ++d) {
    source = TENSOR(tn_narrow(source, (int64_t)d, 0, lengths[d], OUT));
  }
  assign(copy, TENSOR(tn_tensor_to_device(source, device, OUT)));
  return TENSOR(tn_tensor_detach(TENSOR(tn_expand(copy, DIMS_OF(tensor), OUT)), OUT));
}

tn_tensor* to_cuda(const tn_tensor* tensor) { return copy_to(tensor, cuda_device()); }

tn_tensor* to_cpu(const tn_tensor* tensor) {
  return TENSOR(tn_tensor_to_device(TENSOR(tn_tensor_detach(tensor, OUT)), NULL, OUT));
}

// ---- Expressions ----

// One side's evaluation. `inputs` holds `leaves`.
typedef struct {
  tn_tensors* inputs;
  tn_tensors* leaves;
  tn_tensors* outputs;
  tn_tensors* gradients;
} evaluation;

static struct {
  double tolerance;
  size_t mark;
  uint64_t random_start;
  bool on_device;
  evaluation cpu;
  evaluation latest;
} comparison;

static size_t length_of(const tn_tensors* list) { return GET(size_t, tn_tensors_size(list, OUT)); }

static tn_tensor* entry_of(const tn_tensors* list, size_t index) {
  return TENSOR(tn_tensors_get(list, index, OUT));
}

static bool requires_grad(const tn_tensor* tensor) {
  return GET(bool, tn_tensor_requires_grad(tensor, OUT));
}

static tn_tensors* empty_list(void) { return NEW(tensors, tn_tensors_create(OUT)); }

static void begin_evaluation(bool on_device) {
  comparison.on_device = on_device;
  comparison.latest = (evaluation){empty_list(), empty_list(), empty_list(), empty_list()};
  *random_state() = comparison.random_start;
}

void begin_comparison(double tolerance) {
  comparison.tolerance = tolerance;
  comparison.mark = scope_mark();
  comparison.random_start = *random_state();
  begin_evaluation(false);
}

tn_device* compared_device(void) { return comparison.on_device ? cuda_device() : NULL; }

tn_tensor* compared_input(const tn_tensor* tensor, bool with_gradient) {
  if (!tensor) return NULL;
  tn_tensor* copy = copy_to(tensor, compared_device());
  OK(tn_tensors_append(comparison.latest.inputs, NULL, copy));
  if (with_gradient && is_floating(dtype_of(copy))) {
    OK(tn_tensors_append(comparison.latest.leaves, NULL, with_grad(copy)));
  }
  return copy;
}

tn_tensor* compared_output(tn_tensor* tensor) {
  OK(tn_tensors_append(comparison.latest.outputs, NULL, tensor));
  return tensor;
}

static void find_gradients(evaluation* side) {
  tn_tensor** roots = scratch(length_of(side->outputs), sizeof *roots);
  tn_tensor** weights = scratch(length_of(side->outputs), sizeof *weights);
  size_t count = 0;
  for (size_t i = 0; i < length_of(side->outputs); ++i) {
    tn_tensor* output = entry_of(side->outputs, i);
    if (!requires_grad(output)) continue;
    const tn_tensor* drawn = either_layout(random_tensor(dtype_of(output), DIMS_OF(output)));
    roots[count] = output;
    weights[count++] = copy_to(drawn, compared_device());
  }
  const size_t leaf_count = length_of(side->leaves);
  if (count == 0 || leaf_count == 0) return;
  tn_tensor** leaves = scratch(leaf_count, sizeof *leaves);
  for (size_t i = 0; i < leaf_count; ++i) leaves[i] = entry_of(side->leaves, i);
  side->gradients =
      NEW(tensors, tn_gradients(roots, weights, count, leaves, leaf_count, false, OUT));
}

static void compare_lists(const char* what, const tn_tensors* actual, const tn_tensors* expected) {
  if (length_of(actual) != length_of(expected)) {
    fail_test("%s: the device gives %zu, the CPU %zu", what, length_of(actual),
              length_of(expected));
  }
  for (size_t i = 0; i < length_of(actual); ++i) {
    const char* name = format_text("%s[%zu]", what, i);
    const tn_tensor* got = entry_of(actual, i);
    const tn_tensor* wanted = entry_of(expected, i);
    const char* place = TEXT(tn_device_name(NEW(device, tn_tensor_device(got, OUT)), OUT));
    if (strcmp(place, "cuda:0") != 0) fail_test("%s is on %s", name, place);
    if (dtype_of(got) != dtype_of(wanted)) {
      fail_test("%s is %s, expected %s", name, tn_dtype_name(dtype_of(got)),
                tn_dtype_name(dtype_of(wanted)));
    }
    got = to_cpu(got);
    const bool floating = is_floating(dtype_of(wanted));
    assert_named_close(name, got, wanted, floating ? comparison.tolerance : 0);
    if (!floating) assert_same(got, wanted);
  }
}

bool continue_comparison(tn_tensor* result) {
  if (result) compared_output(result);
  find_gradients(&comparison.latest);
  if (!is_possible(HAS_CUDA_EMULATOR)) return false;
  if (!comparison.on_device) {
    comparison.cpu = comparison.latest;
    begin_evaluation(true);
    return true;
  }
  OK(tn_device_synchronize(cuda_device()));
  if (length_of(comparison.cpu.outputs) + length_of(comparison.cpu.inputs) == 0) {
    fail_test("the expression gives nothing to compare");
  }
  compare_lists("the outputs", comparison.latest.outputs, comparison.cpu.outputs);
  compare_lists("the gradients", comparison.latest.gradients, comparison.cpu.gradients);
  compare_lists("the inputs afterwards", comparison.latest.inputs, comparison.cpu.inputs);
  drop_since(comparison.mark);
  return false;
}

// ---- Modules ----

static tn_module* compared_clone(const tn_module* module) {
  tn_module* clone = MODULE(tn_module_clone(module, OUT));
  OK(tn_module_to_device(clone, compared_device()));
  return clone;
}

static tn_tensor** compared_inputs(tn_tensor* const* inputs, size_t count, bool with_gradients) {
  tn_tensor** copies = scratch(count, sizeof *copies);
  for (size_t i = 0; i < count; ++i) {
    copies[i] = compared_input(inputs[i], with_gradients && !is_constant(inputs[i]));
  }
  return copies;
}

static void compare_all(const tn_tensors* list) {
  for (size_t i = 0; i < length_of(list); ++i) compared_output(entry_of(list, i));
}

void check_module_on_cuda(const tn_module* module, double tolerance, tn_tensor* const* inputs,
                          size_t count) {
  begin_comparison(tolerance);
  do {
    const tn_module* clone = compared_clone(module);
    tn_tensor** copies = compared_inputs(inputs, count, true);
    const tn_tensors* parameters = NEW(tensors, tn_module_parameters(clone, true, OUT));
    for (size_t i = 0; i < length_of(parameters); ++i) {
      const tn_tensor* parameter = entry_of(parameters, i);
      if (!requires_grad(parameter)) continue;
      OK(tn_tensors_append(comparison.latest.leaves, NULL, parameter));
    }
    compare_all(NEW(tensors, tn_module_forward_many(clone, copies, count, OUT)));
    compare_all(NEW(tensors, tn_module_buffers(clone, true, OUT)));
  } while (continue_comparison(NULL));
}

void check_inference_on_cuda(const tn_module* module, double tolerance, tn_tensor* const* inputs,
                             size_t count) {
  begin_comparison(tolerance);
  do {
    const tn_module* clone = compared_clone(module);
    tn_tensor** copies = compared_inputs(inputs, count, false);
    for (int run = 0; run < kRunsUntilReplay; ++run) {
      compare_all(NEW(tensors, tn_module_infer_many(clone, copies, count, NULL, OUT)));
    }
  } while (continue_comparison(NULL));
}
