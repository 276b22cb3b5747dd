// LayerNorm and RMSNorm. Sums are split by shape alone, so results repeat exactly.
#include <bit>

#include "core/primitives/norm.h"
#include "kernels/copy.h"
#include "kernels/packs.h"
#include "launch.h"

namespace tenon::cuda {
namespace {

// A group of `width` threads for each row, which stays in the cache between their passes. With
// `grad`, the result is the gradient of x, and each row's mean and scale are kept.
template <class T, int N>
struct NormalizeRows {
  static constexpr int kMaxThreads = kBlockThreads;

  TN_HD void operator()(const Block& block) const {
    const auto row_of = [&](int thread) {
      return block.x * (kBlockThreads / width) + thread / width;
    };
    // Calls visit(the row's first element, column) for each of the thread's vectors.
    const auto for_each_vector = [&](int thread, const auto& visit) {
      if (row_of(thread) >= rows) return;
      for (int64_t column = thread % width * N; column < length; column += width * N)
        visit(row_of(thread) * length, column);
    };
    // Gives use(thread, the row's means) of term(thread, x, weighted gradient).
    const auto average = [&](bool reads_grad, const auto& term, const auto& use) {
      block.reduce_groups(
          width,
          [&](int thread) {
            Pair<T> sums{};
            for_each_vector(thread, [&](int64_t first, int64_t column) {
              const Vector<T, N> values = load_vector<N>(x + first + column);
              const Vector<T, N> grads =
                  reads_grad ? weighted(load_vector<N>(grad + first + column), column)
                             : Vector<T, N>{};
              Pair<T> terms{};
              TN_UNROLL
              for (int lane = 0; lane < N; ++lane)
                terms = terms + term(thread, values[lane], grads[lane]);
              sums = sums + terms;
            });
            return sums;
          },
          Plus{},
          [&](int thread, const Pair<T>& total) {
            use(thread, Pair<T>{total.first / static_cast<T>(length),
                                total.second / static_cast<T>(length)});
          });
    };

    PerThread<T> mean;
    PerThread<T> offset;
    // Summing around one of the values keeps the digits that a large offset would take.
    block.each([&](int thread) {
      mean[thread] = centered && row_of(thread) < rows ? x[row_of(thread) * length] : 0;
      offset[thread] = 0;
    });
    if (centered) {
      average(
          grad != nullptr,
          [&](int thread, T value, T g) {
            return Pair<T>{value - mean[thread], g};
          },
          [&](int thread, const Pair<T>& means) {
            mean[thread] += means.first;
            offset[thread] = means.second;
          });
    }
    average(
        grad != nullptr,
        [&](int thread, T value, T g) {
          const T deviation = value - mean[thread];
          return Pair<T>{deviation * deviation, g * deviation};
        },
        [&](int thread, const Pair<T>& means) {
          const T scale = 1 / std::sqrt(means.first + eps);
          if (grad && thread % width == 0 && row_of(thread) < rows)
            kept[row_of(thread)] = {mean[thread], scale};
          for_each_vector(thread, [&](int64_t first, int64_t column) {
            write(first, column, mean[thread], scale, offset[thread], means.second * scale);
          });
        });
  }

  TN_HD Vector<T, N> weighted(Vector<T, N> values, int64_t column) const {
    if (!weight) return values;
    const Vector<T, N> factors = load_vector<N>(weight + column);
    TN_UNROLL
    for (int lane = 0; lane < N; ++lane) values[lane] *= factors[lane];
    return values;
  }

  TN_HD void write(int64_t first, int64_t column, T mean, T scale, T offset, T slope) const {
    Vector<T, N> values = load_vector<N>(x + first + column);
    TN_UNROLL
    for (int lane = 0; lane < N; ++lane) values[lane] = (values[lane] - mean) * scale;
    if (grad) {
      const Vector<T, N> grads = weighted(load_vector<N>(grad + first + column), column);
      TN_UNROLL
      for (int lane = 0; lane < N; ++lane)
        values[lane] = (grads[lane] - (values[lane] * slope + offset)) * scale;
    } else {
      const Vector<T, N> shifts = bias ? load_vector<N>(bias + column) : Vector<T, N>{};
      values = weighted(values, column);
      TN_UNROLL
      for (int lane = 0; lane < N; ++lane) values[lane] += shifts[lane];
    }
    store_vector(result + first + column, values);
  }

  const T* x;
  const T* weight;
  const T* bias;
  const T* grad;
  T* result;
  Pair<T>* kept;
  int64_t rows;
  int64_t length;
  int width;
  T eps;
  bool centered;
};

// The gradients of the weight and the bias, first for each chunk of rows and then in all.
template <class T>
struct SumColumns {
  TN_HD void operator()(int64_t index) const {
    if (finishes) {
      Pair<double> total{};
      for (int64_t i = index; i < chunks * length; i += length)
        total = total + Pair<double>{partials[i].first, partials[i].second};
      of_weight[index] = static_cast<T>(total.first);
      of_bias[index] = static_cast<T>(total.second);
      return;
    }
    const int64_t column = index % length;
    const int64_t first = index / length * chunk;
    Pair<T> sums{};
    for (int64_t row = first; row < std::min(first + chunk, rows); ++row) {
      const T g = grad[row * length + column];
      sums =
          sums + Pair<T>{g * ((x[row * length + column] - kept[row].first) * kept[row].second), g};
    }
    partials[index] = sums;
  }

  const T* grad;
  const T* x;
  const Pair<T>* kept;
  Pair<T>* partials;
  T* of_weight;
  T* of_bias;
  int64_t rows;
  int64_t length;
  int64_t chunk;
  int64_t chunks;
  bool finishes = false;
};

// The tensors are contiguous. It is the gradient if `grad` is present.
void normalize_rows(Call& call, const prim::LayerNorm& norm, const View& x, const View& weight,
                    const View& bias, const View& grad) {
  const int64_t length = size_product({x.sizes.end() - norm.rank, x.sizes.end()});
  const int64_t rows = x.numel() / length;
  const View& result = call.output(0);
  bool can_pack = length % kFloatLanes == 0;
  for (const View* view : {&x, &weight, &bias, &grad, &result})
    can_pack = can_pack && is_aligned(view->address);
  visit_vector(x.dtype, can_pack, [&]<class T, int N>(const Vector<T, N>&) {
    const auto width =
        static_cast<int>(std::bit_ceil(std::min<uint64_t>(ceil_div(length, 2 * N), kBlockThreads)));
    auto* kept = grad ? call.scratch<Pair<T>>(rows) : nullptr;
    launch_blocks(call, {ceil_div(rows, kBlockThreads / width)}, kBlockThreads, 0,
                  NormalizeRows<T, N>{x.data<T>(), weight.data<T>(), bias.data<T>(), grad.data<T>(),
                                      result.data<T>(), kept, rows, length, width,
                                      static_cast<T>(norm.eps), norm.centered});
    if (!grad) return;
    const int64_t chunk = std::clamp<int64_t>(rows / 128, 16, 1024);
    const int64_t chunks = ceil_div(rows, chunk);
    SumColumns<T> sums{grad.data<T>(),
                       x.data<T>(),
                       kept,
                       call.scratch<Pair<T>>(chunks * length),
                       call.output(1).data<T>(),
                       call.output(2).data<T>(),
                       rows,
                       length,
                       chunk,
                       chunks};
    launch(call, chunks * length, sums);
    sums.finishes = true;
    launch(call, length, sums);
  });
}

void layer_norm_kernel(const prim::LayerNorm& norm, Call& call) {
  const View x = with_layout(call, call.input(0));
  const View weight = with_layout(call, call.input(1));
  normalize_rows(call, norm, x, weight, with_layout(call, call.input(2)), {});
}

void layer_norm_gradient_kernel(const prim::LayerNormGradient& gradient, Call& call) {
  const View grad = with_layout(call, call.input(0));
  const View x = with_layout(call, call.input(1));
  normalize_rows(call, gradient.norm, x, with_layout(call, call.input(2)), {}, grad);
}

const Register<layer_norm_kernel> kLayerNorm;
const Register<layer_norm_gradient_kernel> kLayerNormGradient;

}  // namespace
}  // namespace tenon::cuda
