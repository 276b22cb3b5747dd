#include "core/shape.h"

#include <algorithm>

namespace tenon {
namespace {

// A stride times a size may pass 64 bits.
__extension__ using Wide = __int128;

int64_t common(int64_t a, int64_t b) { return a == b ? a : kUnknown; }

std::string field_text(int64_t value) { return known(value) ? std::to_string(value) : "*"; }

// Orders list the dimensions innermost first.
struct Geometry {
  const Dims& sizes;
  const Dims& strides;

  Wide reach(int64_t dim) const { return Wide{strides[dim]} * sizes[dim]; }

  Dims row_major_order() const {
    Dims order;
    for (int dim = sizes.size() - 1; dim >= 0; --dim) order.push_back(dim);
    return order;
  }

  Dims channels_last_order() const {
    Dims order = row_major_order();
    order.erase(order.size() - 2);
    order.insert(0, 1);
    return order;
  }

  bool is_channels_last() const {
    if (sizes.size() != 4 && sizes.size() != 5) return false;
    if (strides[1] == 0 || reach(2) == strides[1]) return false;
    Wide inner_reach = 0;
    for (const int64_t dim : channels_last_order()) {
      if (sizes[dim] == 0 || strides[dim] < inner_reach) return false;
      inner_reach = reach(dim);
    }
    return true;
  }

  bool is_row_major() const {
    for (int dim = 0; dim < sizes.size(); ++dim) {
      if (strides[dim] != (dim + 1 < sizes.size() ? reach(dim + 1) : 1)) return false;
    }
    return true;
  }

  bool may_overlap() const {
    Dims order = row_major_order();
    std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
      return strides[a] != strides[b] ? strides[a] < strides[b] : a > b;
    });
    for (int i = 1; i < order.size(); ++i) {
      if (sizes[order[i]] != 1 && strides[order[i]] < reach(order[i - 1])) return true;
    }
    return false;
  }
};

}  // namespace

bool is_complete(const Spec& shape) {
  return shape.rank_known && std::ranges::all_of(shape.sizes, known);
}

bool is_complete(const Stride& stride) {
  return known(stride.index) && known(stride.contiguous) && known(stride.stride);
}

bool is_complete(const StrideList& list) {
  return list.rank_known && std::ranges::all_of(list.entries, [](const auto& entry) {
           return entry && is_complete(*entry);
         });
}

bool is_concrete(const StrideList& list) {
  return list.rank_known &&
         std::ranges::all_of(list.entries, [](const auto& entry) { return entry.has_value(); });
}

Spec merged(const Spec& a, const Spec& b) {
  if (!a.rank_known || !b.rank_known || a.sizes.size() != b.sizes.size()) {
    return {{}, a.dtype, false};
  }
  Spec result = a;
  for (int i = 0; i < a.sizes.size(); ++i) result.sizes[i] = common(a.sizes[i], b.sizes[i]);
  return result;
}

Stride merged(const Stride& a, const Stride& b) {
  return {common(a.index, b.index), common(a.contiguous, b.contiguous), common(a.stride, b.stride)};
}

StrideList merged(const StrideList& a, const StrideList& b) {
  if (!a.rank_known || !b.rank_known || a.entries.size() != b.entries.size()) return {{}, false};
  StrideList result;
  for (int i = 0; i < a.entries.size(); ++i) {
    const Stride entry = merged(a.entries[i].value_or(Stride()), b.entries[i].value_or(Stride()));
    result.entries.push_back(entry == Stride() ? std::nullopt : std::optional(entry));
  }
  return result;
}

std::string to_text(const Spec& shape) {
  return shape.rank_known ? shape_text(shape.sizes) : "(*)";
}

std::string to_text(const Stride& stride) {
  return "{" + field_text(stride.index) + ":" + field_text(stride.stride) + "}";
}

std::string to_text(const StrideList& list) {
  if (!list.rank_known) return "(*)";
  std::string text;
  for (const auto& entry : list.entries) {
    text.append(text.empty() ? "" : ", ").append(entry ? to_text(*entry) : "*");
  }
  return "(" + text + ")";
}

StrideList stride_properties(const Dims& sizes, const Dims& strides, bool all_contiguous) {
  for (int dim = 0; dim < sizes.size(); ++dim) {
    TN_REQUIRE(sizes[dim] >= 0 && strides[dim] >= 0, kInvalidArgument,
               "sizes and strides may not be negative, got {} and {}", list_text(sizes),
               list_text(strides));
  }
  const Geometry geometry{sizes, strides};
  Dims order;
  bool overlaps = false;
  if (geometry.is_channels_last()) {
    order = geometry.channels_last_order();
  } else if (geometry.is_row_major()) {
    order = geometry.row_major_order();
  } else {
    order = innermost_first(sizes, strides);
    overlaps = geometry.may_overlap();
  }

  StrideList list;
  Wide inner_reach = 0;
  for (const int64_t dim : order) {
    const bool follows = strides[dim] == 1 || (strides[dim] != 0 && strides[dim] == inner_reach);
    list.entries.push_back(Stride{dim, all_contiguous || (follows && !overlaps), strides[dim]});
    inner_reach = geometry.reach(dim);
  }
  return list;
}

}  // namespace tenon
