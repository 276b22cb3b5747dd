#include "ops/quantile.h"

#include <cmath>

#include "core/node.h"
#include "ops/checks.h"
#include "ops/copy.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/reduce.h"
#include "ops/sort.h"
#include "ops/view.h"

namespace tenon::ops {

Tensor median(const Tensor& x) {
  const Tensor all = flatten(x, 0, -1);
  if (all.size(0) == 0 && is_floating(x.dtype())) return full_beside(x, {}, double{NAN}, x.dtype());
  Tensor value = median(all.detached(), 0, false).values;
  if (!Node::wanted(x)) return value;
  // The elements that equal it share its gradient.
  const Tensor ties = eq(all, value);
  const Tensor share = masked_fill(all, logical_not(logical_and(ties, is_finite(all))), 0);
  return add(value, div(sum(sub(share, share.detached())), maximum(sum(ties), 1)));
}

Ranked median(const Tensor& x, int64_t dim, bool keepdim) {
  if (x.rank() == 0) return max_dim(x, dim, keepdim);
  const int64_t count = known_size(x, dim);
  TN_REQUIRE(count > 0, kShape, "an empty dimension has no median, got shape {}", x.shape_text());
  Tensor place = narrow(argsort(x, dim, false), dim, (count - 1) / 2, 1);
  if (is_floating(x.dtype())) {
    const Ranked nan = max_dim(is_nan(x), dim, true);
    place = where(nan.values, nan.indices, place);
  }
  const Tensor value = gather(x, dim, place);
  return keepdim ? Ranked{value, clone(place)}
                 : Ranked{squeeze(value, dim), clone(squeeze(place, dim))};
}

Tensor quantiles(const Tensor& x, std::span<const double> shares, int64_t dim, bool keepdim,
                 Interpolation between) {
  require_real(x, "the input");
  TN_REQUIRE(between >= Interpolation::kLinear && between <= Interpolation::kMidpoint,
             kInvalidArgument, "interpolation is {}, which is no tn_quantile_interpolation",
             static_cast<int32_t>(between));
  const int axis = wrap_dim(dim, x.rank());
  const Tensor sorted =
      sort(x.rank() == 0 ? unsqueeze(x, 0) : movedim(x, axis, 0), 0, false).values;
  const int64_t count = known_size(sorted, 0);
  TN_REQUIRE(count > 0, kShape, "an empty dimension has no quantile, got shape {}", x.shape_text());
  std::vector<double> ranks;
  for (const double share : shares) {
    TN_REQUIRE(share >= 0 && share <= 1, kInvalidArgument, "q must be from 0 to 1, got {}", share);
    const auto last = static_cast<double>(count - 1);
    // PyTorch works ranks out in the input's type, which decides the side of a tie.
    const bool is_narrow = x.dtype() == DType::kFloat32 && count <= 1 << 24;
    ranks.push_back(is_narrow ? static_cast<float>(share) * static_cast<float>(last)
                              : share * last);
  }
  const Tensor rank = from_host(ranks.data(), {std::ssize(ranks)}, DType::kFloat64, x.device());
  const auto at = [&](const Tensor& place) {
    return index_select(sorted, 0, cast(place, DType::kInt64));
  };
  Tensor result = at(between == Interpolation::kHigher    ? ceil(rank)
                     : between == Interpolation::kNearest ? round(rank)
                                                          : floor(rank));
  if (between == Interpolation::kLinear || between == Interpolation::kMidpoint) {
    Dims sizes(sorted.rank(), 1);
    sizes[0] = rank.size(0);
    const Tensor weight =
        between == Interpolation::kLinear ? sub(rank, floor(rank)) : full_like(rank, 0.5);
    result = add(result, mul(sub(at(ceil(rank)), result), reshape(cast(weight, x.dtype()), sizes)));
  }
  const Tensor largest = narrow(sorted, 0, count - 1, 1);
  result = where(is_nan(largest), largest, result);
  return keepdim && x.rank() > 0 ? unsqueeze(result, axis + 1) : result;
}

}  // namespace tenon::ops
