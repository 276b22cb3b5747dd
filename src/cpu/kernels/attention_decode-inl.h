// Attention for the one query, or the few, of a decoding step. The lanes run along the width, keys
// and values are read in place, and a long cache is shared among threads in spans of keys.
#if defined(TENON_CPU_ATTENTION_DECODE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_ATTENTION_DECODE_INL_H
#undef TENON_CPU_ATTENTION_DECODE_INL_H
#else
#define TENON_CPU_ATTENTION_DECODE_INL_H
#endif

#include <algorithm>
#include <cmath>

#include "cpu/kernels/attention-inl.h"
#include "cpu/runtime/parallel.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

inline constexpr int64_t kMostDecodedQueries = 4;
inline constexpr int64_t kSpan = 256;

// One query's part of the softmax over a span of keys.
class QuerySpan {
 public:
  QuerySpan(const Problem& problem, int64_t item, int64_t query, int64_t first_key)
      : problem_(problem), item_(item), query_(query), first_key_(first_key) {
    const int64_t visible =
        problem.attributes.causal ? std::min(query + 1, problem.keys) : problem.keys;
    keys_ = std::clamp<int64_t>(visible - first_key, 0, kSpan);
  }

  // Writes the largest score, the sum of the weights relative to it, and the weighted values.
  void run(float* part) {
    score();
    for (const int input : {kMask, kSecondMask}) {
      if (problem_.inputs[input]) add_mask(problem_.inputs[input]);
    }
    std::fill_n(scores_ + keys_, kLanes, -INFINITY);
    Vec peaks = splat(-INFINITY);
    for (int64_t j = 0; j < keys_; j += kLanes) peaks = hn::Max(peaks, load(scores_ + j));
    part[0] = hn::GetLane(hn::MaxOfLanes(kFloats, peaks));
    const Vec peak = splat(part[0] == -INFINITY ? 0 : part[0]);
    Vec total = zeros();
    for (int64_t j = 0; j < keys_; j += kLanes) {
      const Vec weight = decay(hn::Sub(load(scores_ + j), peak));
      store(weight, scores_ + j);
      total = hn::Add(total, weight);
    }
    part[1] = sum_lanes(total);
    int64_t e = 0;
    // NEON has the registers for 16 sums, and up to four pipes to keep busy.
    if constexpr (HWY_ARCH_ARM_A64) {
      for (; e + 16 * kLanes <= problem_.value_width; e += 16 * kLanes) add_values<16>(e, part + 2);
    }
    for (; e + 4 * kLanes <= problem_.value_width; e += 4 * kLanes) add_values<4>(e, part + 2);
    for (; e < problem_.value_width; e += kLanes) add_values<1>(e, part + 2);
  }

 private:
  Matrix rows(int input, int64_t first) const {
    return problem_.matrix(problem_.inputs[input], item_).from_row(first);
  }

  void score() {
    const float* const query = rows(kQuery, query_).data;
    const Matrix keys = rows(kKey, first_key_);
    const int64_t width = problem_.key_width;
    const auto scale = static_cast<float>(problem_.attributes.scale);
    for (int64_t j = 0; j < keys_; ++j) {
      const float* const key = keys.data + j * keys.row_step;
      Vec sum = zeros();
      int64_t e = 0;
      for (; e + kLanes <= width; e += kLanes)
        sum = hn::MulAdd(load(query + e), load(key + e), sum);
      if (e < width)
        sum = hn::MulAdd(load_first(query + e, width - e), load_first(key + e, width - e), sum);
      scores_[j] = sum_lanes(sum) * scale;
    }
  }

  void add_mask(const Tensor& mask) {
    const int64_t step = mask_step(mask, 1);
    const int64_t start =
        problem_.offset(mask, item_) + query_ * mask_step(mask, 2) + first_key_ * step;
    if (mask.dtype() != DType::kBool) {
      const float* const biases = mask.data<float>() + start;
      for (int64_t j = 0; j < keys_; ++j) scores_[j] += biases[j * step];
      return;
    }
    const uint8_t* const flags = mask.data<uint8_t>() + start;
    const bool hides = problem_.attributes.true_hides;
    for (int64_t j = 0; j < keys_; ++j)
      scores_[j] += (flags[j * step] != 0) == hides ? -INFINITY : 0;
  }

  template <int V>
  void add_values(int64_t first, float* to) const {
    const Matrix values = rows(kValue, first_key_);
    const int64_t count = V > 1 ? kLanes : problem_.value_width - first;
    Vec sums[V];
    for (Vec& sum : sums) sum = zeros();
    for (int64_t j = 0; j < keys_; ++j) {
      const float* const value = values.data + j * values.row_step + first;
      for (int v = 0; v < V; ++v)
        sums[v] = hn::MulAdd(splat(scores_[j]), load_first(value + v * kLanes, count), sums[v]);
    }
    for (int v = 0; v < V; ++v) store_first(sums[v], to + first + v * kLanes, count);
  }

  const Problem& problem_;
  int64_t item_;
  int64_t query_;
  int64_t first_key_;
  int64_t keys_;
  float scores_[kSpan + kLanes];
};

// The problems have the same queries, and each a share of the keys. False if they do not suit, or a
// row's softmax is undefined, which the blocked kernel settles.
inline bool try_few_queries(std::span<const Problem> problems, const Tensor& output,
                            const Tensor& statistics) {
  int64_t spans = 0;
  int64_t keys = 0;
  for (const Problem& p : problems) {
    const auto is_adjacent = [&](int input) { return p.inputs[input].stride(-1) == 1; };
    if (p.queries > kMostDecodedQueries || p.inputs[kSeed] || !is_adjacent(kQuery) ||
        !is_adjacent(kKey) || !is_adjacent(kValue))
      return false;
    spans += ceil_div(p.keys, kSpan);
    keys += p.keys;
  }
  if (keys == 0) return false;
  const Problem& p = problems[0];
  const int64_t rows = p.items * p.queries;
  const int64_t size = p.value_width + 2;
  const Tensor parts = Tensor::empty({rows, spans, size}, DType::kFloat32, p.device);
  parallel_ranges(p.device, rows * spans, keys / spans * (p.key_width + p.value_width),
                  [&](int64_t begin, int64_t end) HWY_ATTR {
                    const FlushDenormals flush;
                    for (int64_t task = begin; task < end; ++task) {
                      const int64_t row = task / spans;
                      int64_t span = task % spans;
                      const Problem* own = problems.data();
                      for (; span * kSpan >= own->keys; ++own) span -= ceil_div(own->keys, kSpan);
                      QuerySpan(*own, row / p.queries, row % p.queries, span * kSpan)
                          .run(parts.data<float>() + task * size);
                    }
                  });

  for (int64_t row = 0; row < rows; ++row) {
    float* const first = parts.data<float>() + row * spans * size;
    float* const end = first + spans * size;
    float peak = -INFINITY;
    for (const float* part = first; part < end; part += size) peak = std::max(peak, part[0]);
    for (float* part = first; part < end; part += size) {
      const float factor = std::exp(part[0] - peak);
      for (int64_t e = 1; e < size; ++e)
        first[e] = (part == first ? 0 : first[e]) + factor * part[e];
    }
    if (!(first[1] > 0)) return false;
    const float share = 1 / first[1];
    const Matrix out = p.matrix(output, row / p.queries).from_row(row % p.queries);
    for (int64_t e = 0; e < p.value_width; ++e)
      out.data[e * out.column_step] = first[e + 2] * share;
    float* const saved = p.matrix(statistics, row / p.queries).data + row % p.queries;
    saved[0] = peak;
    saved[p.queries] = share;
  }
  return true;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
