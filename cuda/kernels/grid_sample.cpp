// Sampling at the positions of a grid, and the grid of an affine map.
#include "core/primitives/grid_sample.h"

#include "core/formulas/sampling.h"
#include "kernels/copy.h"
#include "kernels/volume.h"
#include "launch.h"

namespace tenon::cuda {
namespace {

// The cells that one coordinate reads along its axis, without those that are outside the input.
template <class T>
struct AxisTaps {
  using Filter = prim::GridSample::Filter;

  TN_HD void find(const prim::GridSample& how, T coordinate, int64_t size, int64_t stride) {
    const auto last = static_cast<T>(size - 1);
    T slope = (how.align_corners ? last : last + 1) / 2;
    T position =
        how.align_corners ? (coordinate + 1) * slope : ((coordinate + 1) * (last + 1) - 1) / 2;
    const auto add = [&](T cell, T weight, T weight_slope) {
      // A NaN position reads as a cell outside.
      if (!(cell >= 0 && cell <= last)) return;
      offsets[count] = std::min(static_cast<int64_t>(cell), size - 1) * stride;
      weights[count] = weight;
      slopes[count++] = weight_slope * slope;
    };
    count = 0;
    if (how.filter == Filter::kCubic) {
      for (int i = -1; i < 3; ++i) {
        T unused = 1;
        const T cell = std::floor(position) + static_cast<T>(i);
        add(bring_inside(how, cell, last, unused), cubic(position - cell),
            cubic_slope(position - cell));
      }
      return;
    }
    position = bring_inside(how, position, last, slope);
    if (how.filter == Filter::kNearest) return add(std::nearbyint(position), 1, 0);
    const T cell = std::floor(position);
    add(cell, 1 - (position - cell), -1);
    add(cell + 1, position - cell, 1);
  }

  // An absent axis keeps this one cell.
  int count = 1;
  int64_t offsets[4] = {};
  T weights[4] = {1};
  T slopes[4] = {};  // of the weights, with respect to the coordinate
};

enum class GridPass { kSample, kInputGradient, kGridGradient };

// `x` and `y` are the input and the output, or their gradients. The grids are contiguous.
template <class T>
struct GridSampling {
  TN_HD void operator()(int64_t index) const {
    const Site site = sweep(index);
    int64_t point = site.sample;
    TN_UNROLL
    for (int axis = 0; axis < 3; ++axis) point = point * y.sizes[axis] + site.cell[axis];
    AxisTaps<T> taps[3];
    for (int i = 0; i < rank; ++i)
      taps[2 - i].find(how, grid[point * rank + i], x.sizes[2 - i], x.strides[2 - i]);

    T* origin = x.origin(site);
    // The output's channels, or the gradients of the coordinates.
    Channels<T> totals{};
    for (int k = 0; k < taps[0].count; ++k) {
      for (int j = 0; j < taps[1].count; ++j) {
        const T outer = taps[0].weights[k] * taps[1].weights[j];
        for (int i = 0; i < taps[2].count; ++i) {
          T* cell = origin + taps[0].offsets[k] + taps[1].offsets[j] + taps[2].offsets[i];
          const T inner = taps[2].weights[i];
          if (pass == GridPass::kSample) {
            add_scaled(totals, x.load(cell, site.lanes), outer * inner);
          } else if (pass == GridPass::kInputGradient) {
            scatter(site, cell, outer * inner);
          } else {
            add_scaled(totals,
                       {{outer * taps[2].slopes[i], taps[0].weights[k] * taps[1].slopes[j] * inner,
                         taps[0].slopes[k] * taps[1].weights[j] * inner}},
                       product_with_gradient(site, cell));
          }
        }
      }
    }
    if (pass == GridPass::kSample) y.store(y.at(site), site.lanes, totals);
    TN_UNROLL
    for (int i = 0; i < 3; ++i) {
      if (pass == GridPass::kGridGradient && i < rank) grid_gradient[point * rank + i] = totals[i];
    }
  }

  // Only the grid's values say which points share a cell, so this sum has no fixed order.
  TN_HD void scatter(const Site& site, T* cell, T weight) const {
    const T* grads = y.at(site);
    for (int lane = 0; lane < site.lanes; ++lane) {
      atomic_add(cell + lane * x.channel_stride, weight * grads[lane * y.channel_stride]);
    }
  }

  TN_HD T product_with_gradient(const Site& site, const T* cell) const {
    const T* grads = y.at(site);
    T total = 0;
    for (int64_t c = 0; c < x.channels; ++c)
      total += cell[c * x.channel_stride] * grads[c * y.channel_stride];
    return total;
  }

  prim::GridSample how;
  GridPass pass;
  int rank;
  Volume<T> x;
  Volume<T> y;
  const T* grid;
  T* grid_gradient;
  Sweep sweep;
};

void sample_grid(Call& call, const prim::GridSample& how, GridPass pass, const View& x,
                 const View& y) {
  const View grid = with_layout(call, call.input(1));
  const int rank = x.rank() - 2;
  visit_real(x.dtype, [&]<class T>(T) {
    const Volume<T> output(y, rank);
    Volume<T> sites = output;
    // A thread of the grid's gradient goes through all the channels.
    if (pass == GridPass::kGridGradient) sites.channels = 1;
    T* grid_gradient = pass == GridPass::kGridGradient ? call.output(0).data<T>() : nullptr;
    const Sweep sweep(sites, y.nearest_layout());
    launch(call, sweep.count(),
           GridSampling<T>{how, pass, rank, Volume<T>(x, rank), output, grid.data<T>(),
                           grid_gradient, sweep});
  });
}

void grid_sample_kernel(const prim::GridSample& how, Call& call) {
  const View x = call.input(0);
  sample_grid(call, how, GridPass::kSample, x, call.output(0, x.nearest_layout()));
}

void input_gradient_kernel(const prim::GridSampleInputGradient& gradient, Call& call) {
  const View grad = call.input(0);
  const View& result = call.output(0, grad.nearest_layout());
  fill_elements(call, result, 0);
  sample_grid(call, gradient.sampling, GridPass::kInputGradient, result, grad);
}

void grid_gradient_kernel(const prim::GridSampleGridGradient& gradient, Call& call) {
  const View x = call.input(2);
  if (gradient.sampling.filter == prim::GridSample::Filter::kNearest || x.size(1) == 0) {
    return fill_elements(call, call.output(0), 0);
  }
  sample_grid(call, gradient.sampling, GridPass::kGridGradient, x, call.input(0));
}

// A thread for each coordinate of each point.
template <class T>
struct MapPoints {
  TN_HD void operator()(int64_t index) const {
    int64_t rest = index;
    const int64_t coordinate = rank.peel(rest);
    T position[3];
    TN_UNROLL
    for (int i = 0; i < 3; ++i) {
      const int64_t size = sizes[i].divisor();
      const int64_t cell = sizes[i].peel(rest);
      position[i] = size == 1 ? 0
                              : static_cast<T>(2 * cell + 1 - size) /
                                    static_cast<T>(align_corners ? size - 1 : size);
    }
    const int64_t dims = rank.divisor();
    const T* row = theta + (rest * dims + coordinate) * (dims + 1);
    grid[index] = row[0] * position[0] + row[1] * position[1] +
                  (dims == 3 ? row[2] * position[2] : 0) + row[dims];
  }

  const T* theta;
  T* grid;
  Divider rank;
  Divider sizes[3];  // width, height and depth
  bool align_corners;
};

void affine_grid_kernel(const prim::AffineGrid& affine, Call& call) {
  const View theta = with_layout(call, call.input(0));
  const View& grid = call.output(0);
  const int64_t rank = grid.size(-1);
  visit_real(theta.dtype, [&]<class T>(T) {
    launch(call, grid.numel(),
           MapPoints<T>{theta.data<T>(),
                        grid.data<T>(),
                        Divider(rank),
                        {Divider(grid.size(-2)), Divider(grid.size(-3)),
                         Divider(rank == 3 ? grid.size(1) : 1)},
                        affine.align_corners});
  });
}

const Register<grid_sample_kernel> kGridSample;
const Register<input_gradient_kernel> kInputGradient;
const Register<grid_gradient_kernel> kGridGradient;
const Register<affine_grid_kernel> kAffineGrid;

}  // namespace
}  // namespace tenon::cuda
