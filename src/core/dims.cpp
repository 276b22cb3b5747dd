#include "core/dims.h"

#include <algorithm>
#include <cstdlib>

#include "core/error.h"

namespace tenon {
namespace {

std::string joined(std::span<const int64_t> values, bool mark_unknown) {
  std::string text;
  for (const int64_t value : values) {
    if (!text.empty()) text += ", ";
    text += mark_unknown && !known(value) ? "*" : std::to_string(value);
  }
  return text;
}

}  // namespace

void fail_capacity(int capacity) {
  fail(Code::kLimit, "at most {} dimensions or values are supported", capacity);
}

int64_t size_add(int64_t a, int64_t b) {
  if (!known(a) || !known(b)) return kUnknown;
  int64_t sum = 0;
  TN_REQUIRE(!__builtin_add_overflow(a, b, &sum) && known(sum), kLimit,
             "the size {} + {} overflows 64 bits", a, b);
  return sum;
}

int64_t size_mul(int64_t a, int64_t b) {
  if (!known(a) || !known(b)) return kUnknown;
  int64_t product = 0;
  TN_REQUIRE(!__builtin_mul_overflow(a, b, &product) && known(product), kLimit,
             "the size {} * {} overflows 64 bits", a, b);
  return product;
}

int64_t size_product(std::span<const int64_t> sizes) {
  int64_t product = 1;
  for (const int64_t size : sizes) product = size_mul(product, size);
  return product;
}

bool shapes_agree(const Dims& a, const Dims& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), sizes_agree);
}

Dims broadcast_sizes(const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims result = a.size() < b.size() ? b : a;
  for (int i = 0; i < shorter.size(); ++i) {
    int64_t& size = result[result.size() - shorter.size() + i];
    if (shorter[i] == 1) continue;
    TN_REQUIRE(size == 1 || sizes_agree(size, shorter[i]), kShape,
               "shapes {} and {} do not broadcast", shape_text(a), shape_text(b));
    size = size == 1 ? shorter[i] : size_merge(size, shorter[i]);
  }
  return result;
}

bool broadcasts_to(const Dims& from, const Dims& to) {
  return from.size() <= to.size() &&
         std::equal(from.begin(), from.end(), to.end() - from.size(),
                    [](int64_t own, int64_t size) { return own == 1 || sizes_agree(own, size); });
}

int wrap_dim(int64_t dim, int rank) {
  const int count = std::max(rank, 1);
  TN_REQUIRE(dim >= -count && dim < count, kOutOfRange,
             "dimension {} is out of range for rank {} (expected {} to {})", dim, rank, -count,
             count - 1);
  return static_cast<int>(dim < 0 ? dim + count : dim);
}

Dims dense_strides(const Dims& sizes, Layout layout) {
  const bool channels_last = layout == Layout::kChannelsLast && sizes.size() > 2;
  Dims strides = sizes;
  int64_t step = 1;
  const auto place = [&](int dim) {
    strides[dim] = std::exchange(step, size_mul(step, std::max<int64_t>(sizes[dim], 1)));
  };
  if (channels_last) place(1);
  for (int dim = sizes.size() - 1; dim >= 0; --dim) {
    if (!channels_last || dim != 1) place(dim);
  }
  return strides;
}

// An insertion sort, since broadcast dimensions and ties leave no total order.
Dims innermost_first(const Dims& sizes, const Dims& strides) {
  const auto ordered = [&](int64_t dim) { return strides[dim] != 0; };
  Dims order;
  for (int dim = sizes.size() - 1; dim >= 0; --dim) {
    order.push_back(dim);
    if (!ordered(dim)) continue;
    int at = order.size() - 1;
    for (int earlier = at - 1; earlier >= 0; --earlier) {
      const int64_t other = order[earlier];
      if (!ordered(other)) continue;
      const int64_t gap = std::abs(strides[other]) - std::abs(strides[dim]);
      if (gap < 0) break;
      if (gap == 0 && sizes[other] <= sizes[dim]) continue;
      std::swap(order[earlier], order[at]);
      at = earlier;
    }
  }
  return order;
}

Dims dense_strides_like(const Dims& sizes, const Dims& model_strides) {
  Dims strides(sizes.size(), 1);
  int64_t step = 1;
  for (const int64_t dim : innermost_first(sizes, model_strides)) {
    strides[dim] = step;
    step = size_mul(step, std::max<int64_t>(sizes[dim], 1));
  }
  return strides;
}

std::string shape_text(std::span<const int64_t> sizes) { return "(" + joined(sizes, true) + ")"; }

std::string list_text(std::span<const int64_t> values) { return "[" + joined(values, false) + "]"; }

}  // namespace tenon
