// The variants of each parameter, and the search for those that a function accepts.
#include <string.h>

#include "misuse/fixtures.h"
#include "misuse/isolate.h"
#include "support/calls.h"

static const int64_t kIntegers[] = {2, 1, 0, -1};
static const double kReals[] = {0.5, 1, 0};
static const char* const kNames[] = {"a", "new", "c", "b", "a, c", "0", "0.weight", "Sequential"};
static const struct {
  int count;
  int64_t values[5];
} kLists[] = {
    {1, {2}},       {1, {1}},          {2, {2, 2}}, {2, {1, 2}},       {4, {1, 1, 1, 1}},
    {2, {1, 0}},    {4, {2, 2, 2, 2}}, {1, {0}},    {4, {2, 2, 1, 1}}, {3, {2, 2, 2}},
    {3, {2, 2, 1}}, {2, {1, 1}},       {0, {0}},    {4, {2, 2, 3, 3}},
};

// The variant to try first, for parameters whose function's name holds `function`.
static const struct {
  const char* function;
  const char* parameter;
  int variant;
} kHints[] = {
    {"", "dim", 1},
    {"", "dims", 1},
    {"", "low", 2},
    {"", "start", 2},
    {"", "min", 2},
    {"", "high", 1},
    {"", "upscale_factor", 1},
    {"", "norm_type", 1},
    {"pad", "padding", 1},
    {"_fold_", "kernel_size", 1},
    {"_fold_", "output_size", 3},
    {"backprop", "strides", 4},
    {"backprop", "padding", TN_PADDING_RULE_SAME},
    {"input_gradient", "input_sizes", 13},
    {"input_gradient", "weight", 3},
    {"input_gradient", "grad_output", 4},
    {"_gradient", "weight_sizes", 8},
    {"", "num_layers", 1},
    {"tn_arange", "end", 0},
    {"max_unpool", "output_size", 12},
    {"affine_grid", "size", 6},
    {"", "running_mean", 2},
    {"", "running_var", 2},
    {"", "bias", 2},
    {"_norm", "weight", 2},
    {"deform", "offset", 0},
    {"", "offset", 1},
    {"tn_roi_", "input", 3},
    {"tn_roi_", "boxes", 17},
    {"tn_nms", "boxes", 15},
    {"tn_nms", "scores", 2},
    {"deform", "input", 3},
    {"tn_volume_", "voxels", 4},
    {"tn_segmenter_", "new_low", 2},
    {"tn_embedding_bag", "input", 6},
    {"tn_embedding_bag", "weight", 1},
    {"", "per_sample_weights", 2},
    {"tn_ctc_loss", "log_probs", 4},
    {"tn_multi_margin_loss", "target", 7},
    {"tn_multilabel_margin_loss", "target", 6},
    {"tn_cosine_embedding_loss", "target", 2},
};

// The first variant of an index vector whose values matter.
static const struct {
  const char* parameter;
  int64_t count;
  int64_t values[2];
} kIndexVectors[] = {
    {"offsets", 2, {0, 1}},        {"lengths", 2, {1, 2}},        {"targets", 2, {1, 1}},
    {"input_lengths", 2, {2, 1}},  {"target_lengths", 2, {1, 1}}, {"batch_sizes", 1, {2}},
    {"sorted_indices", 2, {1, 0}},
};

static int hint_for(const api_function* function, const api_parameter* p) {
  for (size_t i = 0; i < COUNT_OF(kHints); ++i)
    if (named(p->name, kHints[i].parameter) && strstr(function->name, kHints[i].function))
      return kHints[i].variant;
  return 0;
}

// The one string that suits, if there is such.
static const char* fixed_text(const api_function* function, const api_parameter* p) {
  const char* text = pretrained_text(function, p);
  if (text) return text;
  if (named(p->name, "op")) return "relu";
  if (named(p->name, "attributes")) return "{}";
  if (named(p->name, "equation")) return "...ij,...jk";
  if (named(function->name, "tn_module_from_json_with_state"))
    return "{\"type\": \"Module\", \"buffers\": [{\"name\": \"a\", \"shape\": [2, 2]}]}";
  if (named(p->name, "orientation")) return "kji";
  if (named(p->name, "folds")) return "0";
  if (named(p->name, "checkpoint")) return "checkpoint_final.pth";
  if (named(function->name, "tn_segmenter_open")) return RESULTS_FOLDER;
  if (named(function->name, "tn_segmenter_label_values")) return "organ";
  if (named(function->name, "tn_volume_load")) return RESULTS_FOLDER "/mask.nii.gz";
  if (named(function->name, "tn_volume_save")) return "volume.nii";
  if (named(p->name, "json")) return "{\"type\": \"ReLU\"}";
  if (named(function->name, "tn_parse_bytes")) return "50%";
  if (named(function->name, "tn_device_set_vector_target")) {
    static char best[32];
    tn_string* name = GET(tn_string*, tn_device_get_vector_target(NULL, OUT));
    strncpy(best, tn_string_data(name), sizeof best - 1);
    tn_string_destroy(name);
    return best;
  }
  return NULL;
}

static bool is_file_to_read(const api_function* function, const api_parameter* p) {
  const char* name = function->name;
  return (named(p->name, "path") || p->kind == KIND_BYTES) && !fixed_text(function, p) &&
         (strstr(name, "_load") || strstr(name, "_open") || strstr(name, "_file_map"));
}

// The function's first tensor, if it comes before `parameter`. Later ones start as its like.
static int leading_tensor(const api_function* function, int parameter) {
  for (int i = 0; i < parameter; ++i)
    if (named(function->parameters[i].type, "tn_tensor")) return i;
  return -1;
}

int variant_count(const api_function* function, int parameter) {
  const api_parameter* p = &function->parameters[parameter];
  if (p->out) return 1;
  if (is_file_to_read(function, p)) return FILE_COUNT;
  switch (p->kind) {
    case KIND_BOOL: return 2;
    case KIND_ENUM: return p->enum_values;
    case KIND_INT32:
    case KIND_INT64: return p->array ? COUNT_OF(kLists) : COUNT_OF(kIntegers);
    case KIND_DOUBLE: return COUNT_OF(kReals);
    case KIND_STRING: return fixed_text(function, p) ? 1 : COUNT_OF(kNames);
    case KIND_BYTES: return 2;
    case KIND_HANDLE:
      return handle_variants(p->type) +
             (named(p->type, "tn_tensor") && leading_tensor(function, parameter) >= 0);
    default: return 1;
  }
}

static void* tensor_for(call* c, int parameter, const choice* chosen, int variant) {
  const api_parameter* p = &c->function->parameters[parameter];
  if (named(c->function->name, "tn_optimizer_state")) {
    tn_tensors* list =
        GET(tn_tensors*, tn_optimizer_group_parameters(c->values[0].pointer, 0, OUT));
    return tn_tensors_data(hold(c, "tn_tensors", list), 0);
  }
  for (size_t i = 0; i < COUNT_OF(kIndexVectors) && variant == 0 && !p->array; ++i) {
    const int64_t* count = &kIndexVectors[i].count;
    if (named(p->name, kIndexVectors[i].parameter))
      return HELD(tensor,
                  tn_tensor_create(kIndexVectors[i].values, (size_t)*count * sizeof(int64_t), count,
                                   1, TN_INT64, NULL, OUT));
  }
  if (named(c->function->name, "tn_cholesky") && variant == 0) {
    tn_tensor* positive = HELD(tensor, tn_eye(2, 2, TN_FLOAT32, NULL, OUT));
    OK(tn_tensor_set_requires_grad(positive, true));
    return positive;
  }
  if (named(p->name, "images") && variant == 0)
    return HELD(tensor, tn_zeros(DIMS(2, 2, 3), TN_UINT8, NULL, OUT));
  if (named(p->name, "audio") && variant == 0)
    return HELD(tensor, tn_ones(DIMS(2), TN_FLOAT32, NULL, OUT));
  // No form has the sizes that fit a kernel of 2 by 2 on an image of 2 by 2.
  const bool is_offset = named(p->name, "offset");
  if (strstr(c->function->name, "deform") && (is_offset || named(p->name, "mask")) &&
      variant == 0) {
    const int64_t sizes[] = {2, is_offset ? 8 : 4, 1, 1};
    return hold(c, "tn_tensor", GET(tn_tensor*, tn_zeros(sizes, 4, TN_FLOAT32, NULL, OUT)));
  }
  const int leader = leading_tensor(c->function, parameter);
  if (leader >= 0) variant = variant ? variant - 1 : chosen->variants[leader];
  tensor_form form = kTensorForms[variant];
  const tn_dtype usual = form.dtype;
  if (named(p->name, "index") || named(p->name, "indices")) form.dtype = TN_INT64;
  if (named(p->name, "mask") || named(p->name, "condition")) form.dtype = TN_BOOL;
  if (form.dtype != usual || strstr(p->name, "running_")) form.requires_grad = false;
  c->labels[parameter] = form.label;
  return hold(c, "tn_tensor", make_tensor(form));
}

static value dlpack_of(call* c, const char* type) {
  tn_tensor* tensor = make_handle(c, "tn_tensor", 2, NULL);
  if (named(type, "DLManagedTensor"))
    return (value){.pointer = GET(struct DLManagedTensor*, tn_tensor_to_dlpack(tensor, OUT))};
  return (value){
      .pointer = GET(struct DLManagedTensorVersioned*, tn_tensor_to_dlpack_versioned(tensor, OUT))};
}

static value one_value(call* c, int parameter, const choice* chosen, int variant) {
  static double memory[8];
  const api_function* function = c->function;
  const api_parameter* p = &function->parameters[parameter];
  switch (p->kind) {
    case KIND_BOOL: return (value){.integer = !variant};
    case KIND_ENUM: return (value){.integer = variant};
    case KIND_INT32:
    case KIND_INT64: return (value){.integer = named(p->name, "rate") ? 16000 : kIntegers[variant]};
    case KIND_DOUBLE: return (value){.real = kReals[variant]};
    case KIND_STRING:
      if (is_file_to_read(function, p)) return (value){.text = kFileNames[variant]};
      return (value){.text = fixed_text(function, p) ? fixed_text(function, p) : kNames[variant]};
    case KIND_HANDLE:
      if (named(p->type, "tn_tensor"))
        return (value){.pointer = tensor_for(c, parameter, chosen, variant)};
      return (value){.pointer = make_handle(c, p->type, variant, &c->labels[parameter])};
    case KIND_ANY_HANDLE: {
      void* handle = make_handle(c, p->type, 0, NULL);
      if (named(function->name, "tn_scope_detach"))
        OK(tn_scope_attach(c->values[0].pointer, handle));
      return (value){.pointer = handle};
    }
    case KIND_MEMORY: return (value){.pointer = memory};
    case KIND_DLPACK: return dlpack_of(c, p->type);
    case KIND_CALLBACK: return make_callback(p->type);
    case KIND_RELEASE: return (value){.function = (void (*)(void))count_release};
    case KIND_OPAQUE: return (value){.integer = 1};
    default: return (value){0};
  }
}

// Arrays that share a count take it from the first of them.
static void fill_array(call* c, int parameter, const choice* chosen, int variant) {
  const api_parameter* p = &c->function->parameters[parameter];
  int64_t* count = &c->values[p->count].integer;
  if (!*count) *count = p->kind == KIND_INT64 ? kLists[variant].count : !named(p->name, "affine");
  if (named(p->type, "tn_lr_scheduler") || named(c->function->header, "concat") ||
      named(c->function->name, "tn_einsum"))
    *count += p->kind == KIND_HANDLE;
  for (int k = 0; k < *count; ++k) {
    set_value(c, parameter, k,
              p->kind == KIND_INT64 ? (value){.integer = kLists[variant].values[k]}
                                    : one_value(c, parameter, chosen, variant));
  }
}

void begin_call(call* c, const api_function* function, const choice* chosen) {
  assert_true(function->parameter_count <= MAX_PARAMETERS);
  memset(c, 0, sizeof *c);
  c->function = function;
  for (int i = 0; i < function->parameter_count; ++i) {
    const api_parameter* p = &function->parameters[i];
    if (p->kind == KIND_COUNT) continue;
    int variant = chosen->variants[i];
    const int hint = p->out ? 0 : hint_for(function, p);
    if (hint && hint < variant_count(function, i) && variant <= hint)
      variant = variant ? variant - 1 : hint;
    c->values[i].pointer = p->out ? (void*)&c->results[i] : (void*)&c->items[i];
    if (p->out) continue;
    if (p->array) {
      fill_array(c, i, chosen, variant);
    } else if (p->kind != KIND_BYTES) {
      c->values[i] = one_value(c, i, chosen, variant);
    } else if (is_file_to_read(function, p)) {
      size_t size = 0;
      c->values[i].pointer = file_bytes(variant, &size);
      c->values[p->count].integer = (int64_t)size;
    } else if (named(function->header, "media")) {
      size_t size = 0;
      c->values[i].pointer = encoded_bytes(function, &size);
      c->values[p->count].integer = (int64_t)size;
    } else {
      c->values[p->count].integer = variant ? 8 : 16;
    }
  }
}

// ---- The search ----

enum { MAX_VARIANTS = 24, MAX_DISTANCE = 24, MAX_ATTEMPTS = 600, MAX_ATTEMPTS_FOR_OPTIONS = 100 };

typedef struct {
  enum { UNSEARCHED, FOUND, NONE } state;
  choice found;
} answer;

static answer (*answers)[MAX_PARAMETERS + 1][MAX_VARIANTS];

void prepare_searches(void) {
  if (!answers) answers = shared_memory((size_t)kFunctionCount * sizeof *answers);
}

typedef struct {
  const api_function* function;
  int counts[MAX_PARAMETERS];
  int pinned;
  int attempts_left;
  choice tried;
} search;

// Tries each choice whose variants, from `parameter` on, add up to `distance`.
static bool try_choices(search* s, int parameter, int distance) {
  if (s->attempts_left <= 0) return false;
  if (parameter == s->function->parameter_count) {
    if (distance) return false;
    --s->attempts_left;
    call c;
    begin_call(&c, s->function, &s->tried);
    const tn_code code = invoke(&c, 1);
    end_call(&c);
    return code == TN_OK;
  }
  if (parameter == s->pinned) return try_choices(s, parameter + 1, distance);
  for (int variant = 0; variant <= distance && variant < s->counts[parameter]; ++variant) {
    s->tried.variants[parameter] = (uint8_t)variant;
    if (try_choices(s, parameter + 1, distance - variant)) return true;
  }
  return false;
}

const choice* find_valid(const api_function* function, int parameter, int variant) {
  assert_in_range(variant, 0, MAX_VARIANTS - 1);
  answer* known = &answers[function - kFunctions][parameter + 1][variant];
  if (known->state != UNSEARCHED) return known->state == FOUND ? &known->found : NULL;
  known->state = NONE;
  search s = {function, {0}, parameter, MAX_ATTEMPTS, {{0}}};
  bool has_own_options = false;
  for (int i = 0; i < function->parameter_count; ++i) {
    s.counts[i] = variant_count(function, i);
    const api_parameter* p = &function->parameters[i];
    const int own =
        p->out || !ends_with(p->type, "_options") ? -1 : variant_named_after(function, p->type);
    if (own < 0) continue;
    has_own_options = true;
    if (parameter < 0) s.tried.variants[s.pinned = i] = (uint8_t)own;
  }
  bool found = false;
  if (parameter >= 0) {
    const choice* usual = find_valid(function, -1, 0);
    if (!usual) return NULL;
    s.tried = *usual;
    s.tried.variants[parameter] = (uint8_t)variant;
    found = try_choices(&s, function->parameter_count, 0);
    // Other options may need other tensors. Any other handle must fit as the arguments are.
    const bool is_options = ends_with(function->parameters[parameter].type, "_options");
    s.attempts_left = is_options && !has_own_options ? MAX_ATTEMPTS_FOR_OPTIONS : 0;
  }
  for (int distance = 0; !found && distance <= MAX_DISTANCE; ++distance)
    found = try_choices(&s, 0, distance);
  if (found) *known = (answer){FOUND, s.tried};
  return found ? &known->found : NULL;
}
