#include <algorithm>

#include "call.h"
#include "indexer.h"

namespace tenon::cuda {
namespace {

bool has_strides(const View& view, const Dims& wanted) {
  for (int dim = 0; dim < view.rank(); ++dim) {
    if (view.sizes[dim] != 1 && view.strides[dim] != wanted[dim]) return view.numel() == 0;
  }
  return true;
}

}  // namespace

bool View::has_layout(Layout layout) const {
  return has_strides(*this, dense_strides(sizes, layout));
}

bool View::is_dense() const { return has_strides(*this, dense_strides_like(sizes, strides)); }

Layout View::nearest_layout() const {
  const bool channels_innermost = rank() > 2 && strides[1] == 1 && sizes[1] > 1;
  return channels_innermost && !is_contiguous() ? Layout::kChannelsLast : Layout::kContiguous;
}

View View::alias(const Dims& new_sizes, const Dims& new_strides, int64_t offset) const {
  return plugin::View{data() + offset * element_size(dtype), new_sizes, new_strides, dtype,
                      present};
}

View View::narrow(int dim, int64_t start, int64_t length) const {
  View part = alias(sizes, strides, start * stride(dim));
  part.sizes[wrap_dim(dim, rank())] = length;
  return part;
}

View View::transposed(int first, int second) const {
  View result = *this;
  first = wrap_dim(first, rank());
  second = wrap_dim(second, rank());
  std::swap(result.sizes[first], result.sizes[second]);
  std::swap(result.strides[first], result.strides[second]);
  return result;
}

View View::expanded(const Dims& new_sizes) const {
  Dims new_strides(new_sizes.size(), 0);
  for (int back = 1; back <= std::min(rank(), new_sizes.size()); ++back) {
    const int dim = new_sizes.size() - back;
    if (size(-back) == new_sizes[dim]) new_strides[dim] = stride(-back);
  }
  return alias(new_sizes, new_strides);
}

Dims detail::merge_dimensions(const Dims& sizes, std::span<const View* const> views, Order order,
                              Dims* strides) {
  InlineVector<Dims, kMaxRank> given;
  for (const View* view : views) {
    given.push_back(view && *view ? view->expanded(sizes).strides : Dims(sizes.size(), 0));
  }
  Dims dims;
  for (int dim = sizes.size() - 1; dim >= 0; --dim) {
    if (sizes[dim] == 1) continue;
    int place = dims.size();
    if (order == Order::kMemory) {
      while (place > 0 && given[0][dim] != 0 && given[0][dim] < given[0][dims[place - 1]]) --place;
    }
    dims.insert(place, dim);
  }

  Dims lengths;
  for (const int64_t dim : dims) {
    bool continues = !lengths.empty();
    for (int i = 0; continues && i < given.size(); ++i) {
      continues = given[i][dim] == strides[i].back() * lengths.back();
    }
    if (continues) {
      lengths.back() *= sizes[dim];
      continue;
    }
    lengths.push_back(sizes[dim]);
    for (int i = 0; i < given.size(); ++i) strides[i].push_back(given[i][dim]);
  }
  if (lengths.empty()) {
    lengths.push_back(1);
    for (int i = 0; i < given.size(); ++i) strides[i].push_back(0);
  }
  return lengths;
}

}  // namespace tenon::cuda
