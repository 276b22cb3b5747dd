// The CPU's streams: the same words, turned into numbers by the same formulas.
#include "core/formulas/random.h"

#include "kernels/activation.h"
#include "kernels/copy.h"
#include "kernels/philox.h"
#include "kernels/sort.h"
#include "launch.h"

namespace tenon::cuda {
namespace {

using Distribution = prim::Random::Distribution;
constexpr int kCounters = prim::Random::kBlockCounters;
constexpr int kWords = prim::Random::kBlockWords;

// The word's top bits as a fraction in [0, 1), rounded if there are more than 24.
template <int kBits>
TN_HD float fraction(uint32_t word) {
  return static_cast<float>(word >> (32 - kBits)) * (1.0F / (uint32_t{1} << kBits));
}

template <class... Rest>
TN_HD float polynomial(float x, float highest, Rest... rest) {
  ((highest = std::fma(highest, x, rest)), ...);
  return highest;
}

// The two polynomials of Giles, "Approximating the erfinv function".
TN_HD_CALL float inverse_erf(float x) {
  const float w = std::abs(std::log(not_below((1 - x) * (1 + x), 0x1p-24F)));
  if (w < 5) {
    return x * polynomial(w - 2.5F, 2.81022636e-08F, 3.43273939e-07F, -3.5233877e-06F,
                          -4.39150654e-06F, 0.00021858087F, -0.00125372503F, -0.00417768164F,
                          0.246640727F, 1.50140941F);
  }
  return x * polynomial(std::sqrt(w) - 3, -0.000200214257F, 0.000100950558F, 0.00134934322F,
                        -0.00367342844F, 0.00573950773F, -0.0076224613F, 0.00943887047F,
                        1.00167406F, 2.83297682F);
}

// Each thread turns one counter into four elements.
struct DrawFloats {
  DrawFloats(const prim::Random& random, const View& values)
      : distribution(random.distribution),
        start(random.start),
        low(static_cast<float>(random.low)),
        high(static_cast<float>(random.high)),
        most(std::nextafter(high, low)),
        mean(static_cast<float>(random.mean)),
        deviation(static_cast<float>(random.std)),
        probability(static_cast<float>(random.probability)),
        out(values.data<float>()),
        count(values.numel()) {
    if (distribution != Distribution::kTruncatedNormal) return;
    const double scale = random.std * std::numbers::sqrt2;
    const double from = std::erf((random.low - random.mean) / scale);
    erf_scale = static_cast<float>(scale);
    erf_low = static_cast<float>(from);
    erf_width = static_cast<float>(std::erf((random.high - random.mean) / scale) - from);
  }

  TN_HD void operator()(int64_t counter) const {
    const Philox bits = philox(start, counter);
    float values[4];
    if (distribution == Distribution::kNormal) {
      // Box and Muller: a radius from the block's first half, and an angle from its second.
      TN_UNROLL
      for (int i = 0; i < 2; ++i) {
        const float radius =
            deviation * std::sqrt(std::abs(2 * std::log(fraction<31>(bits.words[i]) + 0x1p-32F)));
        const float angle = fraction<24>(bits.words[i + 2]) * (2 * std::numbers::pi_v<float>);
        values[i] = std::fma(radius, std::cos(angle), mean);
        values[i + 2] = std::fma(radius, std::sin(angle), mean);
      }
    } else {
      TN_UNROLL
      for (int i = 0; i < 4; ++i) values[i] = from_fraction(fraction<24>(bits.words[i]));
    }
    int64_t at = counter / kCounters * kWords + counter % kCounters;
    TN_UNROLL
    for (const float value : values) {
      if (at < count) out[at] = value;
      at += kCounters;
    }
  }

  TN_HD float from_fraction(float u) const {
    if (distribution == Distribution::kBernoulli) return u < probability ? high : 0;
    if (distribution == Distribution::kUniform)
      return not_above(std::fma(u, high - low, low), most);
    return within(std::fma(inverse_erf(std::fma(u, erf_width, erf_low)), erf_scale, mean), low,
                  high);
  }

  Distribution distribution;
  Generator::State start;
  float low, high, most, mean, deviation, probability;
  float erf_scale = 0, erf_low = 0, erf_width = 0;
  float* out;
  int64_t count;
};

// The other draws take two of these for each element.
TN_HD_CALL uint64_t random_bits(Generator::State start, int64_t position) {
  return uint64_t{random_word(start, 2 * position)} << 32 | random_word(start, 2 * position + 1);
}

struct DrawDoubles {
  DrawDoubles(const Call& call, const prim::Random& attributes, const View& values)
      : random(attributes),
        // A range above the mean is mirrored below it, where the distribution function is precise.
        scale(random.low > random.mean ? -random.std : random.std),
        from(normal_cdf((random.low - random.mean) / scale)),
        to(normal_cdf((random.high - random.mean) / scale)),
        most(std::nextafter(random.high, random.low)),
        holds_probabilities(call.input(1)),
        out(values.data<double>()),
        bad_probability(
            call.fault(Code::kInvalidArgument, "a probability must be from 0 to 1, got {}")) {}

  TN_HD void operator()(int64_t index) const {
    const double u = fraction_at(2 * index);
    if (random.distribution == Distribution::kUniform) {
      out[index] = not_above(random.low + u * (random.high - random.low), most);
    } else if (random.distribution == Distribution::kNormal) {
      const double angle = 2 * std::numbers::pi * fraction_at(2 * index + 1);
      out[index] = random.mean + random.std * std::sqrt(-2 * std::log(1 - u)) * std::cos(angle);
    } else if (random.distribution == Distribution::kTruncatedNormal) {
      out[index] = within(random.mean + scale * normal_quantile(from + u * (to - from)), random.low,
                          random.high);
    } else {
      const double p = holds_probabilities ? out[index] : random.probability;
      if (!(p >= 0 && p <= 1)) bad_probability.raise(p);
      out[index] = u < p ? random.high : 0;
    }
  }

  TN_HD double fraction_at(int64_t position) const {
    return static_cast<double>(random_bits(random.start, position) >> 11) * 0x1p-53;
  }

  prim::Random random;
  double scale, from, to, most;
  bool holds_probabilities;  // in `out`, where each is replaced by its outcome
  double* out;
  Fault bad_probability;
};

// Without `choices`, it draws the partners of a shuffle, from the last element down.
struct DrawIntegers {
  __extension__ using Wide = unsigned __int128;

  TN_HD void operator()(int64_t index) const {
    if (choices != 0) {
      out[index] = first + below(index, choices);
    } else {
      out[index] = below(count - 1 - index, index + 1);
    }
  }

  // From 128 bits, which leaves no bias that could be measured.
  TN_HD uint64_t below(int64_t draw, uint64_t bound) const {
    const Wide upper = Wide{random_bits(start, 2 * draw)} * bound;
    return static_cast<uint64_t>((upper + (Wide{random_bits(start, 2 * draw + 1)} * bound >> 64)) >>
                                 64);
  }

  Generator::State start;
  uint64_t first, choices;
  int64_t count;
  uint64_t* out;
};

// Fisher and Yates swap each element, from the last down, with a partner at or below it. An element
// ends with what its partner's place then held. That came from the latest earlier swap with the
// same partner, if there was one, so each thread follows such swaps back to an untouched place.
struct Unshuffle {
  TN_HD void operator()(int64_t index) const {
    Entry sought{order[index], index + 1};
    while (true) {
      const int64_t at = count_before(swaps, count, sought);
      if (at == count || swaps[at].key != sought.key) break;
      sought = {swaps[at].position, swaps[at].position + 1};
    }
    order[index] = sought.key;
  }

  const Entry* swaps;  // (partner, element), sorted
  int64_t count;
  int64_t* order;  // at first, the partners
};

void random_kernel(const prim::Random& random, Call& call) {
  const View& output = call.output(0);
  const DType dtype = drawn_type(random, output.dtype, call.input(1).present);
  const bool direct = output.dtype == dtype && output.is_contiguous();
  const View values = direct ? output : call.scratch(output.sizes, dtype);
  const int64_t count = values.numel();
  if (random.distribution == Distribution::kPermutation) {
    launch(call, count, DrawIntegers{random.start, 0, 0, count, values.data<uint64_t>()});
    launch(call, count, Unshuffle{sort_lines(call, values, {}), count, values.data<int64_t>()});
  } else if (random.distribution == Distribution::kInteger) {
    const auto first = static_cast<uint64_t>(random.first);
    const uint64_t choices = static_cast<uint64_t>(random.last) - first + 1;
    launch(call, count, DrawIntegers{random.start, first, choices, count, values.data<uint64_t>()});
  } else if (dtype == DType::kFloat64) {
    if (call.input(1)) copy_elements(call, values, call.input(1));
    launch(call, count, DrawDoubles(call, random, values));
  } else {
    launch(call, ceil_div(count, kWords) * kCounters, DrawFloats(random, values));
  }
  if (!direct) copy_elements(call, output, values);
}

const Register<random_kernel> kRandom;

}  // namespace
}  // namespace tenon::cuda
