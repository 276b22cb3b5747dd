// Work that reaches each family of kernels, and must give the same bits in every kind of host.
// Unlike the rest of the tests' support, `exercise` may run on any thread and in a child process.
#pragma once

#include <tenon.h>

#include "module_helpers.h"

typedef struct {
  const char* json;
  int64_t sizes[5];  // of the input, up to the first zero
} sample_layer;

extern const sample_layer kLayers[];
extern const size_t kLayerCount;

size_t input_rank(const sample_layer* layer);

// Folds bytes, or a tensor's elements, into a hash.
void digest_bytes(const void* bytes, size_t size, uint64_t* digest);
tn_error* digest_tensor(const tn_tensor* tensor, uint64_t* digest);

// Builds the layer, trains it for a step, and saves, opens, clones, prints and infers with it.
tn_error* exercise(const sample_layer* layer, tn_dtype dtype, uint64_t* digest);
// Every layer, in float32 and float64.
tn_error* exercise_all(uint64_t* digest);

static inline uint64_t digest_of_all(void) {
  uint64_t digest = 0;
  OK(exercise_all(&digest));
  return digest;
}
