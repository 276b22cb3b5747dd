#include "core/overlap.h"

#include <algorithm>

namespace tenon {
namespace {

// The bytes from a tensor's first element to just past its last.
std::pair<const std::byte*, const std::byte*> extent_of(const Tensor& x) {
  int64_t last = 0;
  for (int dim = 0; dim < x.rank(); ++dim) last += (x.sizes()[dim] - 1) * x.strides()[dim];
  return {x.data(), x.data() + (last + 1) * element_size(x.dtype())};
}

bool overlaps_itself(const Tensor& x) {
  if (x.is_contiguous()) return false;
  InlineVector<std::pair<int64_t, int64_t>, kMaxRank> axes;
  for (int dim = 0; dim < x.rank(); ++dim) {
    const std::pair axis(x.strides()[dim], x.sizes()[dim]);
    if (axis.second > 1) axes.insert(std::ranges::upper_bound(axes, axis) - axes.begin(), axis);
  }
  int64_t reach = 0;
  for (const auto& [stride, size] : axes) {
    if (stride <= reach) return true;
    reach += stride * (size - 1);
  }
  return false;
}

}  // namespace

bool overlaps_partly(const Tensor& a, const Tensor& b) {
  if (a.numel() == 0 || b.numel() == 0) return false;
  const auto [a_begin, a_end] = extent_of(a);
  const auto [b_begin, b_end] = extent_of(b);
  const bool same = a_begin == b_begin && a.dtype() == b.dtype() && a.sizes() == b.sizes() &&
                    a.strides() == b.strides();
  return !same && a_begin < b_end && b_begin < a_end;
}

void require_separate_elements(const Tensor& target) {
  TN_REQUIRE(!overlaps_itself(target), kInvalidArgument,
             "cannot write to shape {} with strides {}, whose elements overlap; clone it first",
             target.shape_text(), list_text(target.strides()));
}

void require_one_memory(std::string_view user, const Device& a, const Device& b) {
  TN_REQUIRE(a.shares_memory_with(b), kDevice, "{} got tensors on {} and on {}", user, a.name(),
             b.name());
}

}  // namespace tenon
