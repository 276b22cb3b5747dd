// Small networks and checks that the suites on plans and the profiler share.
#pragma once

#include <tenon/conv.h>
#include <tenon/plan.h>
#include <tenon/profiler.h>

#include "module_helpers.h"

#define RANDOM(...) random_tensor(TN_FLOAT32, DIMS(__VA_ARGS__))
#define BY_RANK(prefix, rank)                \
  ((rank) == 1   ? prefix##1d_options_create \
   : (rank) == 2 ? prefix##2d_options_create \
                 : prefix##3d_options_create)

// ---- Layers ----

static inline tn_conv_options* conv_options(size_t rank, bool transposed, int64_t in, int64_t out,
                                            int64_t kernel) {
  tn_conv_options* o =
      NEW(conv_options, (transposed ? BY_RANK(tn_conv_transpose, rank) : BY_RANK(tn_conv, rank))(
                            in, out, DIMS(kernel), OUT));
  OK(tn_conv_options_set_padding(o, DIMS((kernel - 1) / 2)));
  return o;
}

static inline tn_module* conv_of(const tn_conv_options* o) {
  return MODULE(tn_conv_create(o, NULL, OUT));
}
// 3x3, and keeps the size.
static inline tn_module* conv(int64_t in, int64_t out) {
  return conv_of(conv_options(2, false, in, out, 3));
}

static inline tn_module* norm_of(const tn_batch_norm_options* o) {
  tn_module* norm = randomize(MODULE(tn_batch_norm_create(o, OUT)));
  if (!GET(bool, tn_batch_norm_options_get_track_running_stats(o, OUT))) return norm;
  tn_tensor *mean = state_of(norm, "running_mean"), *var = state_of(norm, "running_var");
  assign(mean, random_tensor(TN_FLOAT32, DIMS_OF(mean)));
  assign(var, random_between(TN_FLOAT32, 0.1, 2, DIMS_OF(var)));
  return norm;
}

static inline tn_batch_norm_options* norm_options(size_t rank, int64_t channels) {
  return NEW(batch_norm_options, BY_RANK(tn_batch_norm, rank)(channels, OUT));
}
static inline tn_module* norm(size_t rank, int64_t channels) {
  return norm_of(norm_options(rank, channels));
}

static inline tn_module* graph_with_input(void) {
  tn_module* graph = MODULE(tn_graph_create(OUT));
  OK(tn_graph_input(graph, "x"));
  return graph;
}

// last(norm(product(x)) + x)
static inline tn_module* residual_block(tn_module* product, tn_module* norm, tn_module* last) {
  tn_module* graph = graph_with_input();
  OK(tn_graph_module(graph, "product", product, NULL));
  OK(tn_graph_module(graph, "norm", norm, NULL));
  OK(tn_graph_add(graph, "sum", "x, norm"));
  OK(tn_graph_module(graph, "last", last, NULL));
  return graph;
}

static inline tn_module* small_net(void) {
  return SEQUENCE(conv(3, 16), norm(2, 16), relu(), conv(16, 4));
}

static inline tn_module* user_module(tn_forward_fn forward_fn, void* user, bool traceable) {
  tn_module* module = MODULE(tn_user_module_create("Mine", forward_fn, (uintptr_t)user, NULL, OUT));
  OK(tn_user_module_set_traceable(module, traceable));
  return module;
}

// ---- Checks ----

static inline int64_t plan_count(const tn_module* module) {
  return (int64_t)GET(size_t, tn_module_plan_count(module, OUT));
}

static inline tn_tensors* infer_all(const tn_module* module, tn_tensor* x) {
  return NEW(tensors, tn_module_infer_many(module, &x, 1, NULL, OUT));
}

// What a float64 clone gives in eval mode, without a plan.
static inline tn_tensors* exact_outputs(const tn_module* module, tn_tensor* x) {
  tn_module* wide = MODULE(tn_module_clone(module, OUT));
  OK(tn_module_to_dtype(wide, TN_FLOAT64));
  OK(tn_module_eval(wide));
  if (is_floating(dtype_of(x))) x = as_dtype(x, TN_FLOAT64);
  return NEW(tensors, tn_module_forward_many(wide, &x, 1, OUT));
}

static inline void assert_outputs(const tn_tensors* actual, const tn_tensors* expected) {
  const size_t count = GET(size_t, tn_tensors_size(expected, OUT));
  assert_int_equal(GET(size_t, tn_tensors_size(actual, OUT)), count);
  for (size_t i = 0; i < count; ++i) {
    assert_named_close(format_text("output %zu", i), entry(actual, i), entry(expected, i), 1e-4);
  }
}

// The first run makes the plan, the second keeps packed weights, and the third finds both.
static inline void check(const tn_module* module, tn_tensor* x) {
  const size_t mark = scope_mark();
  const tn_tensors* expected = exact_outputs(module, x);
  FOR_EACH_VECTOR_TARGET {
    for (int run = 0; run < 3; ++run) assert_outputs(infer_all(module, x), expected);
  }
  drop_since(mark);
}

static inline tn_profiler* profile(tn_module* module) {
  tn_profiler* profiler = NEW(profiler, tn_profiler_create(OUT));
  OK(tn_module_set_profiler(module, profiler));
  return profiler;
}

// "0:Conv2d 1:ReLU"
static inline const char* layers_of(const tn_profiler* profiler) {
  const char* text = "";
  for (int64_t i = 0; i < (int64_t)GET(size_t, tn_profiler_layer_count(profiler, OUT)); ++i) {
    tn_string *path = NULL, *type = NULL;
    OK(tn_profiler_layer(profiler, i, &path, &type));
    text = append_word(text, (size_t)i, format_text("%s:%s", own_text(path), own_text(type)));
  }
  return text;
}

// A network whose plan and packed weights are in use.
typedef struct {
  tn_module* net;
  tn_tensor *x, *y;
} planned;

static inline planned plan_a_net(void) {
  planned p = {small_net(), RANDOM(2, 3, 12, 12), NULL};
  check(p.net, p.x);
  p.y = infer(p.net, p.x);
  assert_int_equal(plan_count(p.net), 1);
  return p;
}
