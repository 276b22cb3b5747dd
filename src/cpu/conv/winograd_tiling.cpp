#include "cpu/conv/winograd_tiling.h"

#include <algorithm>
#include <cmath>

#include "cpu/conv/weights.h"

namespace tenon::cpu::conv {
namespace {

// Costs are in cycles of a core that does two vector multiply-adds a cycle.
constexpr double kTransformPass = 1.2;  // for each vector, along one axis
constexpr double kWeightFetch = 0.18;   // for each float of transformed weights
constexpr double kNarrowFetch = 0.3;    // the same for a tile's points, with up to 8 lanes
constexpr double kGradientFold = 0.45;  // for each float of transformed weight gradient
constexpr double kPointOverhead = 6;    // for each point of a tile
// Past this, the transformed weights would not stay a small multiple of the tensors' own memory.
constexpr double kMaxTransformedFloats = 1 << 26;

// Below this contrast, too many outputs of ordinary data would be computed twice.
constexpr double kLeastContrast = 2;

struct Sizes {
  double lanes;
  double in;    // vectors of input channels
  double out;   // vectors of output channels, in whole panels
  double fmas;  // for one pixel and tap, or one tile and point
};

double direct_cycles(const Problem& p, const Sizes& sizes) {
  const auto taps = static_cast<double>(p.taps());
  const double gather = static_cast<double>(p.in_channels) / sizes.lanes;
  return static_cast<double>(p.pixels()) * taps * (sizes.fmas / 2 + gather) +
         taps * sizes.fmas * sizes.lanes * kWeightFetch;
}

double winograd_cycles(const Tiling& tiling, const Sizes& sizes, Product product) {
  const double points = tiling.points();
  const auto tiles = static_cast<double>(tiling.tiles);
  const double passes = tiling.axes[0].points() > 1 ? 3 : 2;
  const double weights = points * sizes.fmas * sizes.lanes;
  if (weights > kMaxTransformedFloats) return INFINITY;
  // With fewer than four rows a register block waits on the latency of its multiply-adds.
  const double products =
      (product == Product::kOutput ? std::max(tiles, 4.0) : tiles) * points * sizes.fmas / 2;
  const double transforms =
      tiles * points * ((sizes.in + sizes.out) * passes * kTransformPass + kPointOverhead);
  const double fetch = sizes.lanes <= 8 ? kNarrowFetch : kWeightFetch;
  return products + transforms + weights * (product == Product::kOutput ? fetch : kGradientFold);
}

}  // namespace

double tolerated_contrast(const Problem& p, const Tiling& tiling, double concentration) {
  constexpr double kPromisedError = 1e-5;
  // The largest error that the worst data gave in measurements, with a margin.
  constexpr double kRoundingError = 3.5e-7;
  constexpr double kMostContrast = 64;
  // A longer sum over the channels has more roundings.
  double error =
      kRoundingError * concentration * std::sqrt(1 + static_cast<double>(p.in_channels) / 32);
  for (const TiledAxis& axis : tiling.axes) error *= kSchemes[axis.scheme].noise_gain;
  return std::min(kPromisedError / error, kMostContrast);
}

std::optional<Tiling> choose_tiling(const Problem& p, Product product, double concentration) {
  if (!p.device->winograd || p.taps() < 2 || p.in_channels == 0 || p.input.numel() == 0)
    return std::nullopt;
  std::array<InlineVector<TiledAxis, kSchemeCount>, 3> choices;
  for (int d = 0; d < 3; ++d) {
    const Axis& axis = p.axes[d];
    // The width is read in runs, so only the other two may skip cells.
    if (axis.stride != 1 && (axis.taps != 1 || d == 2)) return std::nullopt;
    for (int scheme = 0; scheme < kSchemeCount; ++scheme) {
      if (kSchemes[scheme].taps != axis.taps) continue;
      choices[d].push_back(
          {scheme, std::min(axis.dilation, axis.out_size),
           ceil_div(ceil_div(axis.out_size, axis.dilation), kSchemes[scheme].outputs)});
    }
  }
  const int64_t width = panel_width(*p.device);
  const int64_t lanes = width / 2;
  const auto out = static_cast<double>(2 * ceil_div(p.out_channels, width));
  const Sizes sizes{static_cast<double>(lanes), static_cast<double>(ceil_div(p.in_channels, lanes)),
                    out, out * static_cast<double>(p.in_channels)};
  std::optional<Tiling> best;
  double least = direct_cycles(p, sizes);
  for (const TiledAxis& z : choices[0]) {
    for (const TiledAxis& y : choices[1]) {
      for (const TiledAxis& x : choices[2]) {
        // A 5-tap scheme loses too much accuracy to be nested three deep.
        if (z.taps() == 5 && y.points() > 1 && x.points() > 1) continue;
        const Tiling tiling{{z, y, x}, p.batch * z.tiles() * y.tiles() * x.tiles()};
        const double cycles = winograd_cycles(tiling, sizes, product);
        const bool accurate = product == Product::kWeightGradient ||
                              tolerated_contrast(p, tiling, concentration) >= kLeastContrast;
        if (cycles < least && accurate) {
          least = cycles;
          best = tiling;
        }
      }
    }
  }
  return best;
}

}  // namespace tenon::cpu::conv
