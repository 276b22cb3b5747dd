// Batch, instance and group normalisation. Sums are split by shape alone and combined in a fixed
// order, so results repeat exactly.
#include "core/primitives/norm.h"

#include <limits>

#include "kernels/activation.h"
#include "kernels/norm_tiles.h"

namespace tenon::cuda {
namespace {

// ---- Statistics of channels ----

// For a block that combines this many partial results.
int combining_threads(int64_t partials) { return partials > 4 * kWarp ? kBlockThreads : kWarp; }

// The sums of the deviations of `count` values from a pivot, and of their squares.
template <class T>
struct Deviations {
  Pair<T> sums;
  T pivot;
  T count;
};

template <class T, int N>
struct SumDeviations {
  static constexpr int kMaxThreads = kBlockThreads;

  TN_HD void operator()(const Block& block) const {
    sum_tile<T, N>(
        tiling, block,
        [&](const Strip& strip, Pair<T>(&sums)[N]) {
          T pivots[N];
          TN_UNROLL
          for (int lane = 0; lane < N; ++lane) pivots[lane] = pivot(strip, lane);
          tiling.for_each_vector<T, N>(strip, x, [&](int64_t /*cell*/, const Vector<T, N>* values) {
            TN_UNROLL
            for (int lane = 0; lane < N; ++lane) {
              const T deviation = values[0][lane] - pivots[lane];
              sums[lane] = sums[lane] + Pair<T>{deviation, deviation * deviation};
            }
          });
        },
        [&](const Strip& strip, int lane, const Pair<T>& total) {
          partials[tiling.partial_at(strip.channel + lane, strip.sample, strip.chunk)] = {
              total, pivot(strip, lane), static_cast<T>(strip.end - strip.begin)};
        });
  }

  // Sums of squares lose no digits around a value near the mean, so take that of a few cells.
  TN_HD T pivot(const Strip& strip, int lane) const {
    T total = 0;
    TN_UNROLL
    for (int pick = 1; pick < 8; pick += 2) {
      total += x[0].template at<T>(strip, strip.begin + pick * (strip.end - strip.begin) /
                                                            8)[tiling.channels_last ? lane : 0];
    }
    return std::isfinite(total) ? total / 4 : 0;
  }

  NormTiling tiling;
  NormOperand x[1];
  Deviations<T>* partials;
};

// A block for each statistic, which moves its partial sums to one pivot in float64.
template <class T>
struct FinishMoments {
  static constexpr int kMaxThreads = kBlockThreads;

  TN_HD void operator()(const Block& block) const {
    const double pivot = partials[tiling.partial_of(block.x, 0)].pivot;
    const Pair<double> total = block.reduce([&](int thread) {
      Pair<double> sums{};
      for (int64_t i = thread; i < tiling.partials_per_statistic(); i += block.threads) {
        const Deviations<T> part = partials[tiling.partial_of(block.x, i)];
        const double shift = part.pivot - pivot;
        const double sum = part.sums.first + part.count * shift;
        sums = sums + Pair<double>{sum, part.sums.second + shift * (part.sums.first + sum)};
      }
      return sums;
    });
    block.each([&](int thread) {
      if (thread > 0) return;
      const double shift = total.first / tiling.population();
      mean[block.x] = static_cast<T>(pivot + shift);
      var[block.x] =
          static_cast<T>(not_below(total.second / tiling.population() - shift * shift, 0));
    });
  }

  NormTiling tiling;
  const Deviations<T>* partials;
  T* mean;
  T* var;
};

// Gives zeros for an empty input, and returns whether it was.
bool zeroed_if_empty(Call& call) {
  if (call.input(0).numel() > 0) return false;
  for (int i = 0; i < call.output_count(); ++i) fill_elements(call, call.output(i), 0);
  return true;
}

void moments_kernel(const prim::Moments& /*moments*/, Call& call) {
  if (zeroed_if_empty(call)) return;
  NormTiling tiling(call.input(0), call.spec(0).sizes);
  const NormOperand x = tiling.admit(call, call.input(0));
  visit_vector(call.spec(0).dtype, tiling.can_pack, [&]<class T, int N>(const Vector<T, N>&) {
    tiling.arrange(N);
    auto* partials = call.scratch<Deviations<T>>(tiling.channels * tiling.partials_per_channel());
    launch_tile_sums<T, N>(call, tiling, SumDeviations<T, N>{tiling, {x}, partials});
    launch_blocks(
        call, {tiling.statistics()}, combining_threads(tiling.partials_per_statistic()), 0,
        FinishMoments<T>{tiling, partials, call.output(0).data<T>(), call.output(1).data<T>()});
  });
}

// ---- Normalising channels ----

// Only the functions of prim::norm_can_fuse. Activation's calls to the others would cost these
// kernels registers and a stack.
template <class T>
class FusedActivation {
  using Function = prim::Unary::Function;

 public:
  explicit FusedActivation(const prim::Unary& unary)
      : is_leaky_(unary.function == Function::kLeakyRelu), slope_(static_cast<T>(unary.alpha)) {
    if (unary.function == Function::kRelu) low_ = 0;
    if (unary.function == Function::kHardtanh) {
      low_ = static_cast<T>(unary.alpha);
      high_ = static_cast<T>(unary.beta);
    }
  }

  TN_HD T operator()(T z) const {
    if (is_leaky_) return z > 0 ? z : z * slope_;
    return within(z, low_, high_);
  }
  TN_HD T gradient(T grad, T z) const {
    if (is_leaky_) return z > 0 ? grad : grad * slope_;
    return z <= low_ || z >= high_ ? 0 : grad;
  }

 private:
  bool is_leaky_;
  T slope_;
  // NaN is no bound, even for an infinite value.
  T low_ = std::numeric_limits<T>::quiet_NaN();
  T high_ = std::numeric_limits<T>::quiet_NaN();
};

// What a lane needs to normalise its values. The gradient computes them again in just the same way,
// so that it sees the same side of the activation's corners.
template <class T>
struct Affine {
  TN_HD T operator()(T x) const { return std::fma(x - mean, scale, bias); }

  T mean;
  T scale;
  T bias;
};

template <class T>
struct Normalization {
  // From the call's inputs mean, var, weight? and bias?, which start at `first`.
  Normalization(Call& call, int first, const NormTiling& tiles, double epsilon,
                const prim::Unary& unary)
      : tiling(tiles),
        mean(with_layout(call, call.input(first)).data<T>()),
        var(with_layout(call, call.input(first + 1)).data<T>()),
        weight(with_layout(call, call.input(first + 2)).data<T>()),
        bias(with_layout(call, call.input(first + 3)).data<T>()),
        eps(static_cast<T>(epsilon)),
        activation(unary) {}

  TN_HD T inverse_deviation(int64_t statistic) const { return 1 / std::sqrt(var[statistic] + eps); }
  TN_HD T weight_of(int64_t channel) const { return weight ? weight[channel] : 1; }

  template <int N>
  TN_HD void find_affines(const Strip& strip, Affine<T> (&affines)[N]) const {
    TN_UNROLL
    for (int lane = 0; lane < N; ++lane) {
      const int64_t channel = tiling.channel_of(strip, lane);
      const int64_t statistic = tiling.statistic_of(strip.sample, channel);
      affines[lane] = {mean[statistic], inverse_deviation(statistic) * weight_of(channel),
                       bias ? bias[channel] : 0};
    }
  }

  NormTiling tiling;
  const T* mean;
  const T* var;
  const T* weight;
  const T* bias;
  T eps;
  FusedActivation<T> activation;
};

template <class T, int N>
struct NormalizeTiles {
  static constexpr int kMaxThreads = kBlockThreads;

  TN_HD void operator()(const Block& block) const {
    block.each([&](int thread) {
      const Strip strip = norm.tiling.strip(block.x, thread, N);
      if (!strip.is_active) return;
      Affine<T> affines[N];
      norm.find_affines(strip, affines);
      norm.tiling.template for_each_vector<T, N>(
          strip, x, [&](int64_t cell, const Vector<T, N>* values) {
            Vector<T, N> result;
            TN_UNROLL
            for (int lane = 0; lane < N; ++lane)
              result[lane] = norm.activation(affines[lane](values[0][lane]));
            store_vector(y.at<T>(strip, cell), result);
          });
    });
  }

  Normalization<T> norm;
  NormOperand x[1];
  NormOperand y;
};

template <class P>
void normalize_kernel(const P& primitive, Call& call) {
  NormTiling tiling(call.input(0), call.input(1).sizes);
  const NormOperand x = tiling.admit(call, call.input(0));
  const NormOperand y = tiling.admit(call, call.output(0, tiling.layout()));
  visit_vector(call.spec(0).dtype, tiling.can_pack, [&]<class T, int N>(const Vector<T, N>&) {
    tiling.arrange(N);
    const Normalization<T> norm(call, 1, tiling, primitive.eps, primitive.activation);
    launch_blocks(call, tiling.grid(), kBlockThreads, 0, NormalizeTiles<T, N>{norm, {x}, y});
  });
}

// With g the gradient before the activation, sums g and g * (x - mean).
template <class T, int N>
struct SumGradients {
  static constexpr int kMaxThreads = kBlockThreads;

  TN_HD void operator()(const Block& block) const {
    sum_tile<T, N>(
        norm.tiling, block,
        [&](const Strip& strip, Pair<T>(&sums)[N]) {
          Affine<T> affines[N];
          norm.find_affines(strip, affines);
          norm.tiling.template for_each_vector<T, N>(
              strip, grad_and_x, [&](int64_t /*cell*/, const Vector<T, N>* values) {
                TN_UNROLL
                for (int lane = 0; lane < N; ++lane) {
                  const T x = values[1][lane];
                  const T g = norm.activation.gradient(values[0][lane], affines[lane](x));
                  sums[lane] = sums[lane] + Pair<T>{g, g * (x - affines[lane].mean)};
                }
              });
        },
        [&](const Strip& strip, int lane, const Pair<T>& total) {
          partials[norm.tiling.partial_at(strip.channel + lane, strip.sample, strip.chunk)] = total;
        });
  }

  Normalization<T> norm;
  NormOperand grad_and_x[2];
  Pair<T>* partials;
};

// A block for each channel gives the parameters' gradients. Any further blocks, one for each
// statistic, give the part of x's gradient that passes through it: offset + slope * (x - mean).
template <class T>
struct FinishGradients {
  static constexpr int kMaxThreads = kBlockThreads;

  TN_HD void operator()(const Block& block) const {
    const NormTiling& tiling = norm.tiling;
    const bool is_channel = block.x < tiling.channels;
    const int64_t statistic = block.x - tiling.channels;
    const int64_t count =
        is_channel ? tiling.partials_per_channel() : tiling.partials_per_statistic();
    const Pair<double> total = block.reduce([&](int thread) {
      Pair<double> sums{};
      for (int64_t i = thread; i < count; i += block.threads) {
        const int64_t at = is_channel ? block.x * count + i : tiling.partial_of(statistic, i);
        const Division slot = {at / tiling.partials_per_channel(),
                               at % tiling.partials_per_channel()};
        const int64_t sample = tiling.chunks.divide(slot.remainder).quotient;
        const double weight = is_channel ? 1 : norm.weight_of(slot.quotient);
        const double inverse = norm.inverse_deviation(tiling.statistic_of(sample, slot.quotient));
        sums = sums +
               Pair<double>{weight * partials[at].first, weight * inverse * partials[at].second};
      }
      return sums;
    });
    block.each([&](int thread) {
      if (thread > 0) return;
      if (is_channel) {
        of_bias[block.x] = static_cast<T>(total.first);
        of_weight[block.x] = static_cast<T>(total.second);
        return;
      }
      const double inverse = norm.inverse_deviation(statistic);
      const double factor = -inverse / tiling.population();
      corrections[statistic] = {static_cast<T>(factor * total.first),
                                static_cast<T>(factor * inverse * total.second)};
    });
  }

  Normalization<T> norm;
  const Pair<T>* partials;
  T* of_weight;
  T* of_bias;
  Pair<T>* corrections;
};

template <class T, int N>
struct InputGradient {
  static constexpr int kMaxThreads = kBlockThreads;

  TN_HD void operator()(const Block& block) const {
    const NormTiling& tiling = norm.tiling;
    block.each([&](int thread) {
      const Strip strip = tiling.strip(block.x, thread, N);
      if (!strip.is_active) return;
      Affine<T> affines[N];
      norm.find_affines(strip, affines);
      Pair<T> own[N] = {};
      TN_UNROLL
      for (int lane = 0; lane < N; ++lane) {
        if (corrections)
          own[lane] =
              corrections[tiling.statistic_of(strip.sample, tiling.channel_of(strip, lane))];
      }
      tiling.for_each_vector<T, N>(
          strip, grad_and_x, [&](int64_t cell, const Vector<T, N>* values) {
            Vector<T, N> grads;
            TN_UNROLL
            for (int lane = 0; lane < N; ++lane) {
              const T x = values[1][lane];
              grads[lane] =
                  norm.activation.gradient(values[0][lane], affines[lane](x)) * affines[lane].scale;
              if (corrections)
                grads[lane] += own[lane].first + own[lane].second * (x - affines[lane].mean);
            }
            store_vector(result.at<T>(strip, cell), grads);
          });
    });
  }

  Normalization<T> norm;
  NormOperand grad_and_x[2];
  const Pair<T>* corrections;  // null if the statistics do not depend on x
  NormOperand result;
};

void normalize_gradient_kernel(const prim::NormalizeGradient& gradient, Call& call) {
  if (zeroed_if_empty(call)) return;
  const bool needs_input = call.output_count() > 2;
  const bool corrects = needs_input && gradient.statistics_of_input;
  NormTiling tiling(call.input(1), call.input(2).sizes);
  const NormOperand grad = tiling.admit(call, call.input(0));
  const NormOperand x = tiling.admit(call, call.input(1));
  const NormOperand result =
      needs_input ? tiling.admit(call, call.output(2, tiling.layout())) : NormOperand{};
  visit_vector(call.spec(0).dtype, tiling.can_pack, [&]<class T, int N>(const Vector<T, N>&) {
    tiling.arrange(N);
    const Normalization<T> norm(call, 2, tiling, gradient.eps, gradient.activation);
    auto* partials = call.scratch<Pair<T>>(tiling.channels * tiling.partials_per_channel());
    auto* corrections = corrects ? call.scratch<Pair<T>>(tiling.statistics()) : nullptr;
    launch_tile_sums<T, N>(call, tiling, SumGradients<T, N>{norm, {grad, x}, partials});
    launch_blocks(call, {tiling.channels + (corrects ? tiling.statistics() : 0)},
                  combining_threads(tiling.partials_per_statistic()), 0,
                  FinishGradients<T>{norm, partials, call.output(0).data<T>(),
                                     call.output(1).data<T>(), corrections});
    if (!needs_input) return;
    launch_blocks(call, tiling.grid(), kBlockThreads, 0,
                  InputGradient<T, N>{norm, {grad, x}, corrections, result});
  });
}

// One block, so that the count of batches changes only after every thread has read it.
template <class T>
struct TrackRunning {
  TN_HD void operator()(const Block& block) const {
    const auto next_count = [&] { return !count ? 1 : *count < INT64_MAX ? *count + 1 : *count; };
    block.each([&](int thread) {
      const double share = averages_batches ? 1 / static_cast<double>(next_count()) : momentum;
      for (int64_t i = thread; i < 2 * channels; i += block.threads) {
        const int which = i < channels ? 0 : 1;
        const int64_t channel = i - which * channels;
        double total = 0;
        for (int64_t n = 0; n < samples; ++n) total += moments[which][n * channels + channel];
        T& value = running[which][channel * running_strides[which]];
        value = static_cast<T>((1 - share) * value +
                               share * factors[which] * total / static_cast<double>(samples));
      }
    });
    block.each([&](int thread) {
      if (thread == 0 && count) *count = next_count();
    });
  }

  // The mean's, then the variance's.
  const T* moments[2];
  T* running[2];
  int64_t running_strides[2];
  double factors[2];
  int64_t* count;
  int64_t samples;
  int64_t channels;
  bool averages_batches;
  double momentum;
};

void track_moments_kernel(const prim::TrackMoments& tracking, Call& call) {
  const View mean = call.input(0);
  const auto population = static_cast<double>(tracking.population);
  visit_real(mean.dtype, [&]<class T>(T) {
    launch_blocks(
        call, {}, kBlockThreads, 0,
        TrackRunning<T>{.moments = {mean.data<T>(), call.input(1).data<T>()},
                        .running = {call.output(0).data<T>(), call.output(1).data<T>()},
                        .running_strides = {call.output(0).stride(0), call.output(1).stride(0)},
                        .factors = {1, population / (population - 1)},
                        .count = call.output_count() > 2 ? call.output(2).data<int64_t>() : nullptr,
                        .samples = mean.rank() == 2 ? mean.size(0) : 1,
                        .channels = tracking.population == 0 ? 0 : call.output(0).size(0),
                        .averages_batches = !tracking.momentum,
                        .momentum = tracking.momentum.value_or(0)});
  });
}

const Register<moments_kernel> kMoments;
const Register<normalize_kernel<prim::BatchNorm>> kBatchNorm;
const Register<normalize_kernel<prim::Normalize>> kNormalize;
const Register<normalize_gradient_kernel> kNormalizeGradient;
const Register<track_moments_kernel> kTrackMoments;

}  // namespace
}  // namespace tenon::cuda
