#include "cpu/gemm/repeated_product.h"

#include <algorithm>

#include "core/memory/prepared_weights.h"
#include "cpu/gemm/matmul.h"
#include "cpu/kernels/copy.h"
#include "cpu/runtime/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/gemm/repeated_product.cpp"
#include <hwy/foreach_target.h>

#include "cpu/gemm/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// A few rows take V vectors at once, to have enough independent sums.
template <int R, int V>
void multiply_wide(Operands operands, float* result, int64_t result_stride) {
  for (int64_t i = 0; i < operands.b_stride; i += V * kLanes, operands.b += V * kLanes) {
    Vec sums[R][V];
    for (int j = 0; j < R * V; ++j) sums[j / V][j % V] = zeros();
    accumulate<false>(operands, sums);
    for (int j = 0; j < R * V; ++j)
      store(sums[j / V][j % V], result + j / V * result_stride + i + j % V * kLanes);
  }
}

void multiply_strip(const float* left, int64_t rows, int64_t depth, const float* strip,
                    int64_t width, float* result, int64_t result_stride) {
  Operands operands{left, depth, strip, width, depth};
  if (rows == 1 && width >= 8 * kLanes) return multiply_wide<1, 8>(operands, result, result_stride);
  if (rows == 1 && width >= 4 * kLanes) return multiply_wide<1, 4>(operands, result, result_stride);
  if constexpr (HWY_ARCH_ARM_A64) {
    if (rows == 2 && width >= 8 * kLanes)
      return multiply_wide<2, 8>(operands, result, result_stride);
  }
  if (rows == 2 && width >= 4 * kLanes) return multiply_wide<2, 4>(operands, result, result_stride);
  for (int64_t i = 0; i < width; i += kPanel, operands.b += kPanel)
    multiply_panel(operands, rows, result + i, result_stride, false);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

// As (strips, depth, width). It may have been kept from an earlier call.
Tensor packed(Device& device, const Tensor& matrix, int64_t width) {
  const int64_t depth = matrix.size(0);
  const int64_t columns = matrix.size(1);
  const int64_t depth_step = matrix.stride(0);
  const int64_t column_step = matrix.stride(1);
  const Dims sizes{ceil_div(columns, width), depth, width};
  const int64_t bytes = size_mul(size_product(sizes), sizeof(float));
  const auto pack = [&](bool /*kept*/) {
    Ref<Storage> strips = device.allocate(bytes);
    parallel_ranges(device, sizes[0], depth * width, [&](int64_t begin, int64_t end) {
      float* to = reinterpret_cast<float*>(strips->data()) + begin * depth * width;
      for (int64_t first = begin * width; first < end * width; first += width) {
        const float* from = matrix.data<float>() + first * column_step;
        for (int64_t k = 0; k < depth; ++k) {
          for (int64_t i = 0; i < width; ++i) {
            *to++ = first + i < columns ? from[k * depth_step + i * column_step] : 0;
          }
        }
      }
    });
    return strips;
  };
  // A convolution's keys are longer.
  const prepared_weights::Key key{matrix.offset(), depth, columns, depth_step, column_step, width};
  return Tensor::over(prepared_weights::get(matrix.storage(), {key, bytes}, pack), 0, sizes,
                      dense_strides(sizes), DType::kFloat32, device);
}

}  // namespace

RepeatedProduct::RepeatedProduct(Device& device, int64_t rows, const Tensor& right, int64_t repeats)
    : device_(device), left_(Tensor::empty({rows, right.size(0)}, right.dtype(), device)) {
  const bool packs = right.dtype() == DType::kFloat32 && repeats > 2;
  // Either is a whole number of panels on every vector target.
  const int64_t width = rows <= 2 ? 64 : 32;
  right_ = packs ? packed(device, right, width) : right;
  result_ =
      Tensor::empty({rows, round_up(right.size(1), packs ? width : 1)}, right.dtype(), device);
}

void RepeatedProduct::run() const {
  if (right_.rank() == 2) return multiply_matrices(device_, left_, right_, result_);
  const int64_t rows = left_.size(0);
  parallel_ranges(device_, right_.size(0), (rows + 3) * right_.stride(0) / 8,
                  [&](int64_t begin, int64_t end) {
                    const FlushDenormals flush;
                    multiply(0, rows, begin, end);
                  });
}

bool RepeatedProduct::is_small() const { return right_.rank() == 3 && right_.numel() <= 1 << 16; }

void RepeatedProduct::run_rows(int64_t first, int64_t count) const {
  multiply(first, count, 0, right_.sizes()[0]);
}

void RepeatedProduct::multiply(int64_t first, int64_t rows, int64_t begin, int64_t end) const {
  const auto kernel = TN_DISPATCH(device_, multiply_strip);
  const int64_t depth = right_.sizes()[1];
  const int64_t width = right_.sizes()[2];
  const int64_t stride = result_.sizes()[1];
  for (int64_t strip = begin; strip < end; ++strip)
    kernel(left_.data<float>() + first * depth, rows, depth,
           right_.data<float>() + strip * depth * width, width,
           result_.data<float>() + first * stride + strip * width, stride);
}

}  // namespace tenon::cpu
#endif
