#include "segment/volume.h"

#include <algorithm>
#include <cmath>

namespace tenon::segment {
namespace {

// The two ends of each axis of the world, the positive one second.
constexpr std::string_view kDirections = "LRPAIS";

Sizes flipped_dims(const Axes& axes) {
  Sizes dims;
  for (int d = 0; d < 3; ++d) {
    if (axes.is_flipped[d]) dims.push_back(d + 1);
  }
  return dims;
}

// For each of i, j and k, the place in kDirections of where it leads most nearly.
Triple<size_t> directions_of(const Placement& placement) {
  Triple<size_t> world{0, 1, 2};
  Triple<size_t> best{};
  double best_fit = -1;
  do {
    double fit = 0;
    for (int d = 0; d < 3; ++d)
      fit += std::abs(placement.steps[d][world[d]]) / length(placement.steps[d]);
    if (fit <= best_fit) continue;
    best_fit = fit;
    for (int d = 0; d < 3; ++d) best[d] = 2 * world[d] + (placement.steps[d][world[d]] > 0);
  } while (std::ranges::next_permutation(world).found);
  return best;
}

}  // namespace

double dot(const Vector& a, const Vector& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
double length(const Vector& vector) { return std::sqrt(dot(vector, vector)); }
Vector cross(const Vector& a, const Vector& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}
Vector difference(const Vector& a, const Vector& b) {
  return {a[0] - b[0], a[1] - b[1], a[2] - b[2]};
}
Vector scaled(const Vector& vector, double factor) {
  return {vector[0] * factor, vector[1] * factor, vector[2] * factor};
}

bool Placement::spans_volume() const {
  return std::isnormal(dot(cross(steps[0], steps[1]), steps[2])) && std::isfinite(length(origin));
}

Grid placed_grid(const Triple<int64_t>& sizes, const Placement& placement) {
  const auto& [i, j, k] = placement.steps;
  return {sizes, {length(i), length(j), length(k)}, placement};
}

Volume Volume::with_voxels(const Tensor& others) const {
  const Sizes given = sizes_of(others);
  const Sizes own(grid.sizes.rbegin(), grid.sizes.rend());
  REQUIRE((given.size() == 3 || (given.size() == 4 && given[0] > 0)) &&
              std::equal(own.begin(), own.end(), given.end() - 3),
          SHAPE, "expected voxels of shape {}, or channels of that, got {}", shape_text(own),
          shape_text(given));
  return {given.size() == 3 ? get(tn_unsqueeze, others, 0) : others, grid, name};
}

void require_aligned(const Volume& a, const Volume& b) {
  const auto require = [&](bool holds, const char* what) {
    REQUIRE(holds, SHAPE,
            "{} and {} have different {}, so their voxels do not match; resample one onto the "
            "other's grid",
            a.name, b.name, what);
  };
  if (!a.grid.placement || !b.grid.placement) return;
  const Placement& first = *a.grid.placement;
  const Placement& second = *b.grid.placement;
  // Headers round their numbers, so the limits are about half a degree and a quarter of a voxel.
  double least_step = INFINITY;
  double drift = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const double own = length(first.steps[axis]);
    const double other = length(second.steps[axis]);
    require(length(difference(scaled(first.steps[axis], 1 / own),
                              scaled(second.steps[axis], 1 / other))) <= 0.01,
            "orientations");
    least_step = std::min(least_step, own);
    drift = std::max(drift, std::abs(own - other) * static_cast<double>(a.grid.sizes[axis] - 1));
  }
  if (a.grid.sizes != b.grid.sizes) return;
  require(drift <= least_step / 4, "spacings");
  require(length(difference(first.origin, second.origin)) <= least_step / 4, "origins");
}

void require_same_grid(const Volume& a, const Volume& b) {
  const auto text = [](const Grid& grid) {
    return fmt::format("{} x {} x {}", grid.sizes[0], grid.sizes[1], grid.sizes[2]);
  };
  REQUIRE(a.grid.sizes == b.grid.sizes, SHAPE,
          "{} has {} voxels, but {} has {}; resample one onto the other's grid", a.name,
          text(a.grid), b.name, text(b.grid));
  require_aligned(a, b);
}

Volume stacked(const std::vector<Volume>& volumes) {
  REQUIRE(!volumes.empty(), INVALID_ARGUMENT, "expected at least one volume");
  std::vector<Tensor> parts;
  for (const Volume& volume : volumes) {
    require_same_grid(volumes[0], volume);
    parts.push_back(volume.voxels);
  }
  const auto dtype_of = [](const Tensor& x) { return get(tn_tensor_dtype, x); };
  if (std::ranges::count(parts, dtype_of(parts[0]), dtype_of) < std::ssize(parts)) {
    for (Tensor& part : parts) part = cast(part, TN_FLOAT32);
  }
  return volumes[0].with_voxels(concatenated(parts, 0));
}

std::vector<double> milliliters(const Volume& mask) {
  REQUIRE(mask.channels() == 1, INVALID_ARGUMENT, "a mask has one channel, got {}",
          mask.channels());
  std::vector<double> amounts(1);
  for (int64_t k = 0; k < mask.grid.sizes[2]; ++k) {
    for (const double label : values_of<double>(narrowed(mask.voxels, 1, k, 1))) {
      REQUIRE(label >= 0 && label <= UINT16_MAX && label == static_cast<uint16_t>(label),
              INVALID_ARGUMENT, "a label is a whole number from 0 to 65535, got {}", label);
      const auto index = static_cast<size_t>(label);
      if (index >= amounts.size()) amounts.resize(index + 1);
      ++amounts[index];
    }
  }
  const Grid& grid = mask.grid;
  // A tilted gantry shears the voxels.
  const double voxel = grid.placement
                           ? std::abs(dot(cross(grid.placement->steps[0], grid.placement->steps[1]),
                                          grid.placement->steps[2]))
                           : grid.spacing[0] * grid.spacing[1] * grid.spacing[2];
  for (double& amount : amounts) amount *= voxel / 1000;
  return amounts;
}

void Axes::check(const std::string& orientation) {
  unsigned seen = 0;
  for (const char letter : orientation) {
    if (const size_t place = kDirections.find(letter); place != kDirections.npos)
      seen |= 1U << place / 2;
  }
  REQUIRE(orientation == "kji" || orientation == "ijk" || (orientation.size() == 3 && seen == 7),
          INVALID_ARGUMENT,
          "an orientation is kji, ijk, or three letters such as RAS and LPS, got '{}'",
          orientation);
}

Axes::Axes(const std::string& orientation, const Volume& volume) {
  if (orientation == "ijk") {
    source = {2, 1, 0};
  } else if (orientation != "kji") {
    const std::optional<Placement>& placement = volume.grid.placement;
    if (!placement)
      fail("{} does not say how it is oriented, and the model needs to know", volume.name);
    const Triple<size_t> own = directions_of(*placement);
    for (int d = 0; d < 3; ++d) {
      const size_t wanted = kDirections.find(orientation[d]);
      for (int axis = 0; axis < 3; ++axis) {
        if (own[axis] / 2 != wanted / 2) continue;
        source[d] = 2 - axis;
        is_flipped[d] = own[axis] != wanted;
      }
    }
  }
  for (int d = 0; d < 3; ++d) spacing[d] = volume.grid.spacing[2 - source[d]];
}

void Axes::transpose(const Triple<int64_t>& order) {
  const Axes former = *this;
  for (int d = 0; d < 3; ++d) {
    source[d] = former.source[order[d]];
    is_flipped[d] = former.is_flipped[order[d]];
    spacing[d] = former.spacing[order[d]];
  }
}

Tensor Axes::turn(const Tensor& voxels) const {
  return flipped(permuted(voxels, {0, source[0] + 1, source[1] + 1, source[2] + 1}),
                 flipped_dims(*this));
}

Tensor Axes::turn_back(const Tensor& turned) const {
  Sizes dims(4, 0);
  for (int d = 0; d < 3; ++d) dims[source[d] + 1] = d + 1;
  return permuted(flipped(turned, flipped_dims(*this)), dims);
}

}  // namespace tenon::segment
