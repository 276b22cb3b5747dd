// This folder holds what the CPU's and CUDA's kernels must compute alike, so nvcc reads it too.
#pragma once

#include <cstring>

// TN_HD marks every function that a GPU calls, unless it is constexpr. Lambdas inside such a
// function need no mark. TN_HD_CALL is the same, but is never inlined on a GPU.
#ifdef __CUDACC__
#define TN_HD __host__ __device__ __forceinline__
#define TN_HD_CALL inline __host__ __device__ __noinline__
#else
#define TN_HD inline
#define TN_HD_CALL inline
#endif

namespace tenon {

template <class To, class From>
TN_HD To bits_as(const From& value) {
  static_assert(sizeof(To) == sizeof(From));
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}

}  // namespace tenon
