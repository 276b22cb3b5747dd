// Interpolation. Its gradient gathers from the outputs that read a cell, so it repeats exactly.
#include "core/primitives/upsample.h"

#include "core/formulas/sampling.h"
#include "kernels/copy.h"
#include "kernels/volume.h"
#include "launch.h"

namespace tenon::cuda {
namespace {

// Along one axis, each output cell is a weighted sum of consecutive input cells. The tables are
// built on the device. Positions are worked out in T, as on the CPU, so the same cells are chosen.
template <class T>
struct AxisMap {
  using Filter = prim::Interpolate::Filter;

  AxisMap() = default;
  AxisMap(const prim::Interpolate& how, int axis, int64_t inputs, int64_t outputs)
      : input_size(inputs), output_size(outputs) {
    const bool skips_equal_sizes = how.antialias || how.filter == Filter::kLinear;
    if (skips_equal_sizes && inputs == outputs) return;
    is_identity = false;
    filter = how.filter;
    align_corners = how.align_corners;
    antialias = how.antialias;
    if (align_corners) {
      step = outputs > 1 ? static_cast<T>(inputs - 1) / static_cast<T>(outputs - 1) : 0;
    } else {
      step = how.scales[axis] > 0 ? static_cast<T>(1 / how.scales[axis])
                                  : static_cast<T>(inputs) / static_cast<T>(outputs);
    }
    taps = filter == Filter::kCubic ? 4 : filter == Filter::kLinear ? 2 : 1;
    if (antialias)
      taps = static_cast<int64_t>(std::min(2 * reach() + 2, static_cast<double>(inputs)));
  }

  TN_HD void build(int64_t index) const {
    const auto at = static_cast<T>(index);
    const T center = step * (at + T{0.5});
    if (is_identity) return set_taps(index, index, 0);
    if (antialias) return set_widened(index, center);
    if (taps == 1) {
      return set_taps(index, static_cast<int64_t>(filter == Filter::kNearest ? step * at : center),
                      0);
    }
    T position = align_corners ? step * at : center - T{0.5};
    if (filter == Filter::kLinear) position = std::max<T>(position, 0);
    const T before = filter == Filter::kCubic ? 1 : 0;
    set_taps(index, static_cast<int64_t>(std::floor(position)) - static_cast<int64_t>(before),
             position - std::floor(position) + before);
  }

  // Weights for the cells from `cell` on, which is `distance` before the position. Those outside
  // the input go to its edge.
  TN_HD void set_taps(int64_t index, int64_t cell, T distance) const {
    const auto inside = [&](int64_t any) {
      return std::min(std::max<int64_t>(any, 0), input_size - 1);
    };
    const int64_t first = inside(cell);
    sources[index] = {first, inside(cell + taps - 1) - first + 1};
    T* row = weights + index * taps;
    for (int i = 0; i < taps; ++i) row[i] = 0;
    for (int i = 0; i < taps; ++i) {
      const T away = distance - static_cast<T>(i);
      row[inside(cell + i) - first] += filter == Filter::kCubic ? cubic(away) : 1 - std::abs(away);
    }
  }

  TN_HD double widening() const { return step > 1 ? step : 1; }
  TN_HD double reach() const { return filter == Filter::kLinear ? widening() : 2 * widening(); }

  // The filter, stretched over the cells that shrink into one, and scaled to sum to 1.
  TN_HD void set_widened(int64_t index, double center) const {
    const int64_t first = std::max<int64_t>(llround(center - reach()), 0);
    const int64_t end = std::min<int64_t>(llround(center + reach()), input_size);
    sources[index] = {first, end - first};
    T* row = weights + index * taps;
    double total = 0;
    for (int64_t cell = first; cell < end; ++cell) {
      const double distance = (static_cast<double>(cell) + 0.5 - center) / widening();
      const double weight =
          filter == Filter::kLinear ? std::max(1 - std::abs(distance), 0.0) : cubic(distance, -0.5);
      row[cell - first] = static_cast<T>(weight);
      total += weight;
    }
    for (int64_t i = 0; total != 0 && i < end - first; ++i) row[i] = static_cast<T>(row[i] / total);
  }

  // Sources start and end in order, so the outputs that read a cell are consecutive too.
  TN_HD void find_readers(int64_t cell) const {
    const auto first_past = [&](bool by_end) {
      int64_t low = 0;
      for (int64_t high = output_size; low < high;) {
        const int64_t middle = low + (high - low) / 2;
        if ((by_end ? sources[middle].end() : sources[middle].first) > cell) {
          high = middle;
        } else {
          low = middle + 1;
        }
      }
      return low;
    };
    const int64_t first = first_past(true);
    readers[cell] = {first, first_past(false) - first};
  }

  // With readers the map is transposed: it goes from the output's cells to the input's.
  TN_HD Span span(int64_t target) const { return readers ? readers[target] : sources[target]; }
  TN_HD T weight(int64_t target, int64_t source) const {
    const int64_t output = readers ? source : target;
    return weights[output * taps + (readers ? target : source) - sources[output].first];
  }

  int64_t input_size = 1;
  int64_t output_size = 1;
  bool is_identity = true;
  Filter filter = Filter::kNearest;
  bool align_corners = false;
  bool antialias = false;
  T step = 1;               // input cells for each output cell
  int64_t taps = 1;         // the most cells that an output reads
  Span* sources = nullptr;  // of each output cell
  T* weights = nullptr;     // `taps` for each output cell
  Span* readers = nullptr;  // of each input cell
};

template <class T>
struct BuildMaps {
  TN_HD void operator()(int64_t index) const {
    const AxisMap<T>& map = maps[index % 3];
    if (transposes) {
      if (index / 3 < map.input_size) map.find_readers(index / 3);
    } else if (index / 3 < map.output_size) {
      map.build(index / 3);
    }
  }

  AxisMap<T> maps[3];
  bool transposes;
};

template <class T>
struct ApplyMaps {
  TN_HD void operator()(int64_t index) const {
    const Site site = sweep(index);
    const Span depths = maps[0].span(site.cell[0]);
    const Span rows = maps[1].span(site.cell[1]);
    const Span columns = maps[2].span(site.cell[2]);
    const T* origin = from.origin(site);
    Channels<T> totals{};
    for (int64_t z = depths.first; z < depths.end(); ++z) {
      for (int64_t y = rows.first; y < rows.end(); ++y) {
        Channels<T> row{};
        for (int64_t x = columns.first; x < columns.end(); ++x) {
          add_scaled(row, from.load(origin + from.offset(z, y, x), site.lanes),
                     maps[2].weight(site.cell[2], x));
        }
        add_scaled(totals, row, maps[0].weight(site.cell[0], z) * maps[1].weight(site.cell[1], y));
      }
    }
    to.store(to.at(site), site.lanes, totals);
  }

  AxisMap<T> maps[3];
  Volume<T> from;
  Volume<T> to;
  Sweep sweep;
};

void resample(Call& call, const prim::Interpolate& how, Layout layout, bool is_gradient) {
  const View input = call.input(0);
  const View& output = call.output(0, layout);
  if (input.numel() == 0) return fill_elements(call, output, 0);
  const int rank = input.rank() - 2;
  visit_real(input.dtype, [&]<class T>(T) {
    const Volume<T> from(input, rank);
    const Volume<T> to(output, rank);
    BuildMaps<T> build{};
    int64_t longest = 1;
    for (int i = 0; i < 3; ++i) {
      AxisMap<T>& map = build.maps[i];
      if (i >= 3 - rank) {
        map = AxisMap<T>(how, i - (3 - rank), (is_gradient ? to : from).sizes[i],
                         (is_gradient ? from : to).sizes[i]);
      }
      map.sources = call.scratch<Span>(map.output_size);
      map.weights = call.scratch<T>(size_mul(map.output_size, map.taps));
      if (is_gradient) map.readers = call.scratch<Span>(map.input_size);
      longest = std::max({longest, map.input_size, map.output_size});
    }
    launch(call, 3 * longest, build);
    build.transposes = true;
    if (is_gradient) launch(call, 3 * longest, build);
    const Sweep sweep(to, layout);
    launch(call, sweep.count(),
           ApplyMaps<T>{{build.maps[0], build.maps[1], build.maps[2]}, from, to, sweep});
  });
}

void interpolate_kernel(const prim::Interpolate& how, Call& call) {
  resample(call, how, call.input(0).nearest_layout(), false);
}

void interpolate_gradient_kernel(const prim::InterpolateGradient& gradient, Call& call) {
  resample(call, gradient.interpolation, gradient.layout, true);
}

const Register<interpolate_kernel> kInterpolate;
const Register<interpolate_gradient_kernel> kInterpolateGradient;

}  // namespace
}  // namespace tenon::cuda
