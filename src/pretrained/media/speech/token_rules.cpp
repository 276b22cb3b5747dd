#include "pretrained/media/speech/token_rules.h"

#include <cmath>

namespace tenon::pretrained {
namespace {

void forbid(std::span<float> logits, int64_t begin, int64_t end) {
  end = std::min<int64_t>(end, std::ssize(logits));
  if (begin < end) std::fill(&logits[begin], &logits[begin] + (end - begin), -INFINITY);
}

// In lanes, which the compiler turns into vectors.
float highest_logit(std::span<const float> logits) {
  std::array<float, 16> lanes;
  lanes.fill(-INFINITY);
  for (; logits.size() >= lanes.size(); logits = logits.subspan(lanes.size())) {
    for (size_t i = 0; i < lanes.size(); ++i)
      lanes[i] = logits[i] > lanes[i] ? logits[i] : lanes[i];
  }
  for (const float logit : logits) lanes[0] = std::max(lanes[0], logit);
  return std::ranges::max(lanes);
}

// A window starts with a timestamp. Later ones come in pairs, which end a segment and start the
// next, and never run backwards.
void keep_timestamps_in_order(const SpeechSettings& settings, std::span<const int64_t> written,
                              std::span<float> logits) {
  const int64_t zero = settings.no_timestamps + 1;
  logits[settings.no_timestamps] = -INFINITY;
  if (written.empty()) {
    forbid(logits, 0, zero);
    return forbid(logits, zero + settings.latest_first_timestamp + 1, INT64_MAX);
  }
  const auto is_timestamp = [&](int64_t id) { return settings.is_timestamp(id); };
  const bool follows_timestamp = is_timestamp(written.back());
  const bool ends_segment =
      follows_timestamp && written.size() > 1 && !is_timestamp(written.end()[-2]);
  if (ends_segment)
    forbid(logits, 0, settings.end);
  else if (follows_timestamp)
    forbid(logits, zero, INT64_MAX);
  const auto latest = std::find_if(written.rbegin(), written.rend(), is_timestamp);
  if (latest != written.rend()) forbid(logits, zero, *latest + (ends_segment ? 0 : 1));
}

}  // namespace

double log_sum_exp(std::span<const float> logits) {
  const float peak = highest_logit(logits);
  if (std::isinf(peak)) return peak;
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - peak);
  return peak + std::log(sum);
}

int64_t next_speech_token(const SpeechSettings& settings, bool timestamps,
                          std::span<const int64_t> written, std::span<float> logits) {
  for (const int64_t id : settings.suppressed) logits[id] = -INFINITY;
  if (written.empty()) {
    for (const int64_t id : settings.suppressed_first) logits[id] = -INFINITY;
  }
  if (timestamps) keep_timestamps_in_order(settings, written, logits);
  const std::span<float> text = logits.first(settings.no_timestamps + 1);
  const std::span<float> times = logits.subspan(text.size());
  float peak = highest_logit(text);
  // The timestamps share their probability, so together they compete with each other token.
  if (timestamps && log_sum_exp(times) > peak) std::ranges::fill(text, peak = -INFINITY);
  peak = std::max(peak, highest_logit(times));
  REQUIRE(std::isfinite(peak), INVALID_ARGUMENT, "the model gave no token a finite score");
  return std::ranges::find(logits, peak) - logits.begin();
}

}  // namespace tenon::pretrained
