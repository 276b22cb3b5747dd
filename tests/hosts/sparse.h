// Tensors over gigabytes of zeros that cost nothing until they are written.
#pragma once

#include "hosts/workload.h"

typedef struct {
  void* start;
  size_t size;
} sparse_mapping;

static inline void unmap_sparse(uintptr_t user) {
  sparse_mapping* mapping = (sparse_mapping*)user;
  unmap_zeros(mapping->start, mapping->size);
}

// Small pages suit a few scattered elements, and large ones are quick to read.
enum { kSmallPages, kLargePages };

static inline tn_tensor* sparse_zeros(tn_dtype dtype, int pages, const int64_t* strides,
                                      const int64_t* sizes, size_t rank) {
  int64_t count = 1;
  for (size_t i = 0; i < rank; ++i) count += (sizes[i] - 1) * strides[i];
  sparse_mapping* mapping = scratch(1, sizeof *mapping);
  mapping->size = (size_t)count * (size_t)tn_dtype_size(dtype);
  mapping->start = map_zeros(mapping->size, pages == kLargePages);
  // Windows promises no more than its memory and its paging file hold.
  if (kOnWindows && !mapping->start) skip();
  assert_non_null(mapping->start);
  tn_buffer* buffer = NEW(buffer, tn_buffer_wrap(mapping->start, count, dtype, TN_ACCESS_READ_WRITE,
                                                 (uintptr_t)mapping, unmap_sparse, OUT));
  return TENSOR(tn_tensor_from_buffer(buffer, sizes, strides, rank, NULL, OUT));
}
