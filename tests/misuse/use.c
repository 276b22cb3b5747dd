#include "misuse/use.h"

#include <string.h>

#include "misuse/isolate.h"
#include "support/calls.h"

static void use_tensor(tn_tensor* tensor) {
  tn_string* text = NULL;
  tn_tensor *copy = NULL, *ones = NULL;
  int64_t count = 0;
  if (TRY(tn_tensor_numel(tensor, &count))) finding("the result has an unknown size");
  TRY(tn_tensor_to_string(tensor, &text));
  TRY(tn_tensor_clone(tensor, &copy));
  if (copy && GET(bool, tn_tensor_requires_grad(tensor, OUT)) && !TRY(tn_ones_like(tensor, &ones)))
    TRY(tn_tensor_backward(tensor, ones, false));
  tn_string_destroy(text);
  tn_tensor_destroy(copy);
  tn_tensor_destroy(ones);
}

enum { MAX_INPUTS = 4 };

// Trains, infers and asks for shapes. Gives the code of the forward pass.
static tn_code run_module(tn_module* module, tn_tensor* const* inputs, size_t count) {
  tn_tensors *outputs = NULL, *inferred = NULL;
  const tn_code code = TRY(tn_module_forward_many(module, inputs, count, &outputs));
  if (code == TN_ERROR_SHAPE || code == TN_ERROR_INVALID_ARGUMENT) return code;
  if (outputs && tn_tensors_data(outputs, 0)) use_tensor(tn_tensors_data(outputs, 0));
  TRY(tn_module_infer_many(module, inputs, count, NULL, &inferred));
  tn_shape* shapes[MAX_INPUTS];
  tn_dtype dtypes[MAX_INPUTS];
  for (size_t i = 0; i < count; ++i) {
    shapes[i] = GET(tn_shape*, tn_tensor_shape(inputs[i], OUT));
    dtypes[i] = GET(tn_dtype, tn_tensor_dtype(inputs[i], OUT));
  }
  tn_summary* summary = NULL;
  TRY(tn_module_summarize(module, shapes, dtypes, count, &summary));
  for (size_t i = 0; i < count; ++i) tn_shape_destroy(shapes[i]);
  tn_summary_destroy(summary);
  tn_tensors_destroy(outputs);
  tn_tensors_destroy(inferred);
  return code;
}

// The ranks of a module's inputs, up to the first 0. A negative one is of indices.
static const int kInputRanks[][MAX_INPUTS] = {
    {4},     {3},     {5},     {2},     {-2},    {3, 3},    {4, 4},          {3, 3, 3},
    {2, -1}, {3, -3}, {4, -4}, {5, -5}, {2, -2}, {2, 2, 1}, {3, -2, -1, -1},
};

static void use_description(tn_module* module) {
  tn_string* text = NULL;
  tn_buffer* saved = NULL;
  tn_module* opened = NULL;
  TRY(tn_module_to_string(module, &text));
  if (!TRY(tn_module_save_to_buffer(module, &saved))) {
    const size_t size = (size_t)GET(int64_t, tn_buffer_get_limit(saved, OUT));
    TRY(tn_module_open_from_memory(tn_buffer_data(saved), size, NULL, &opened));
  }
  tn_string_destroy(text);
  tn_buffer_destroy(saved);
  tn_module_destroy(opened);
}

// Whether it ran.
static bool use_module(tn_module* module) {
  use_description(module);
  tn_code code = TN_ERROR_SHAPE;
  for (size_t i = 0;
       i < COUNT_OF(kInputRanks) && (code == TN_ERROR_SHAPE || code == TN_ERROR_INVALID_ARGUMENT);
       ++i) {
    tn_tensor* inputs[MAX_INPUTS];
    size_t count = 0;
    for (; count < MAX_INPUTS && kInputRanks[i][count]; ++count) {
      const int rank = kInputRanks[i][count];
      inputs[count] = make_tensor(rank > 0 ? (tensor_form){"", rank, TN_FLOAT32, true, 2}
                                           : (tensor_form){"", -rank, TN_INT64, false, 2});
    }
    code = run_module(module, inputs, count);
    while (count) tn_tensor_destroy(inputs[--count]);
  }
  return code == TN_OK;
}

static void use_optimizer(tn_optimizer* optimizer) {
  tn_tensors* parameters = GET(tn_tensors*, tn_optimizer_group_parameters(optimizer, 0, OUT));
  tn_tensor *first = tn_tensors_data(parameters, 0), *ones = NULL;
  if (first && !TRY(tn_ones_like(first, &ones))) TRY(tn_tensor_set_grad(first, ones));
  double loss = 0;
  TRY(tn_optimizer_step(optimizer));
  TRY(tn_optimizer_step_with_closure(optimizer, fresh_closure(), 0, &loss));
  tn_tensor_destroy(ones);
  tn_tensors_destroy(parameters);
}

// Past the end of a short epoch, and then the last batch of any.
static void use_loader(tn_data_loader* loader) {
  const int64_t size = GET(int64_t, tn_data_loader_size(loader, OUT));
  for (int step = 0; step < 4; ++step) {
    tn_tensors* batch = NULL;
    if (step == 3) TRY(tn_data_loader_seek(loader, 0, size - 1));
    TRY(tn_data_loader_next(loader, NULL, &batch));
    tn_tensors_destroy(batch);
  }
}

static void use_dataset(tn_dataset* dataset) {
  tn_data_loader_options* options =
      GET(tn_data_loader_options*, tn_data_loader_options_create(2, OUT));
  for (int shuffle = 0; shuffle < 2; ++shuffle) {
    OK(tn_data_loader_options_set_shuffle(options, shuffle));
    tn_data_loader* loader = GET(tn_data_loader*, tn_data_loader_create(dataset, options, OUT));
    use_loader(loader);
    tn_data_loader_destroy(loader);
  }
  tn_data_loader_options_destroy(options);
}

static bool use_handle(typed_handle handle);

// Calls `function` with the handle in place of that variant of a parameter. Whether all of it ran.
static bool pass_to(const api_function* function, int parameter, int variant, void* handle) {
  const choice* chosen = find_valid(function, parameter, variant);
  if (!chosen) return false;
  call c;
  begin_call(&c, function, chosen);
  c.values[parameter].pointer = handle;
  bool ran = invoke(&c, 1) == TN_OK;
  const int out = first_out(function);
  if (ran && out >= 0 && ends_with(function->parameters[parameter].type, "_options"))
    ran = use_handle((typed_handle){c.results[out].pointer, function->parameters[out].type});
  end_call(&c);
  return ran;
}

static int use_options(typed_handle options, int variant) {
  int runs = 0;
  for (const api_function* f = kFunctions; f < kFunctions + kFunctionCount; ++f) {
    if (strstr(f->name, "_options_")) continue;
    for (int i = 0; i < f->parameter_count; ++i)
      if (!f->parameters[i].out && named(f->parameters[i].type, options.type))
        runs += pass_to(f, i, variant, options.pointer);
  }
  return runs;
}

// Calls each function of the handle's type that takes nothing else.
static void use_methods(typed_handle handle) {
  for (const api_function* f = kFunctions; f < kFunctions + kFunctionCount; ++f) {
    if (f->result != RETURNS_ERROR || !f->parameter_count || first_handle(f) != 0 ||
        f->parameters[0].array)
      continue;
    if ((f->parameter_count == 1 || first_out(f) == 1) &&
        named(f->parameters[0].type, handle.type) && !named(f->header, "cuda"))
      pass_to(f, 0, 0, handle.pointer);
  }
}

static bool use_handle(typed_handle handle) {
  const char* type = handle.type;
  if (named(type, "tn_module")) return use_module(handle.pointer);
  if (named(type, "tn_tensor")) {
    use_tensor(handle.pointer);
  } else if (named(type, "tn_optimizer")) {
    use_optimizer(handle.pointer);
  } else if (named(type, "tn_lr_scheduler")) {
    for (int step = 0; step < 3; ++step) TRY(tn_lr_scheduler_step_with_metric(handle.pointer, 1));
  } else if (named(type, "tn_dataset")) {
    use_dataset(handle.pointer);
  } else if (named(type, "tn_data_loader")) {
    use_loader(handle.pointer);
  } else if (!named(type, "tn_string")) {
    use_methods(handle);
  }
  return true;
}

int use_results(call* c, const choice* chosen) {
  const api_function* function = c->function;
  if (function->result != RETURNS_ERROR || !function->parameter_count) return 0;
  const int out = first_out(function);
  // A function without a result changes its first argument.
  const api_parameter* p = &function->parameters[out < 0 ? 0 : out];
  const typed_handle handle = {out < 0 ? c->values[0].pointer : c->results[out].pointer, p->type};
  if (p->kind != KIND_HANDLE || p->array || !handle.pointer || is_lent(p->type)) return 0;
  if (ends_with(function->name, "_options_create")) {
    const int variant = variant_made_by(function);
    complete_options(p->type, handle.pointer, variant);
    return use_options(handle, variant);
  }
  if (ends_with(p->type, "_options")) return out < 0 ? use_options(handle, chosen->variants[0]) : 0;
  return use_handle(handle);
}
