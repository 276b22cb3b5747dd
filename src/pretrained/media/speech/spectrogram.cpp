#include "pretrained/media/speech/spectrogram.h"

#include <cmath>

#include "client/barrier.h"

namespace tenon::pretrained {
using namespace client;
namespace {

// Slaney's scale is linear up to 1 kHz, which is 15 mels, and logarithmic from there.
constexpr double kMelKnee = 15;
constexpr double kMelsInLogStep = 27;
constexpr double kMelLogStep = 6.4;

double hertz_of(double mels) {
  if (mels < kMelKnee) return 1000 * mels / kMelKnee;
  return 1000 * std::pow(kMelLogStep, (mels - kMelKnee) / kMelsInLogStep);
}

// Triangles of equal area, from 0 to 8 kHz.
Tensor mel_filters(int64_t bands, int64_t frequencies, int64_t rate) {
  const double top = kMelKnee + kMelsInLogStep * std::log(8.0) / std::log(kMelLogStep);
  const int64_t highest = rate / 2;
  std::vector<float> weights;
  for (int64_t band = 0; band < bands; ++band) {
    const auto edge = [&](int64_t i) { return hertz_of(top * (band + i) / (bands + 1)); };
    const double low = edge(0), peak = edge(1), high = edge(2);
    for (int64_t i = 0; i < frequencies; ++i) {
      const double hertz = static_cast<double>(highest * i) / (frequencies - 1);
      const double height = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
      weights.push_back(std::max(height, 0.0) * 2 / (high - low));
    }
  }
  return tensor_of(weights, {bands, frequencies});
}

}  // namespace

Spectrogram::Spectrogram(const Entry& settings)
    : rate(settings["sampling_rate"].integer(1000, 192000, 16000)),
      hop(settings["hop_length"].integer(16, 4096, 160)),
      frame_(settings["n_fft"].integer(16, 4096, 400)),
      padded_length_(settings["chunk_length"].integer(1, 300, 30) * rate),
      padding_(static_cast<float>(settings["padding_value"].real(0))) {
  const Entry type = settings["feature_extractor_type"];
  if (type && type.text() != "WhisperFeatureExtractor")
    type.refuse("Tenon has only WhisperFeatureExtractor", TN_ERROR_UNIMPLEMENTED);
  if (settings["dither"].real(0) != 0)
    settings["dither"].refuse("Tenon adds no noise", TN_ERROR_UNIMPLEMENTED);
  if (settings["padding_side"].text("right") != "right")
    settings["padding_side"].refuse("Tenon pads sound only at its end", TN_ERROR_UNIMPLEMENTED);
  if (frame_ % 2 != 0 || std::max(frame_, hop) > padded_length_)
    settings["n_fft"].refuse("it must be even, and with hop_length fit into a chunk");
  window = padded_length_ / hop;
  taper_ = get(tn_hann_window, frame_, true, TN_FLOAT32, nullptr);
  filters_ = mel_filters(settings["feature_size"].integer(1, 1024, 80), frame_ / 2 + 1, rate);
}

Tensor Spectrogram::of(const Samples& samples, const tn_monitor* monitor) const {
  const int64_t length = std::max<int64_t>(std::ssize(samples), padded_length_);
  const auto mirrored = [&](int64_t i) {
    i = i < length ? std::abs(i) : 2 * (length - 1) - i;
    return i < std::ssize(samples) ? samples[i] : padding_;
  };
  const int64_t steps = length / hop;
  const int64_t bands = sizes_of(filters_)[0];
  Tensor result = empty({1, bands, steps}, TN_FLOAT32);
  const Mapped<float> levels(result);

  // A block at a time, since the whole transform would be several times as large as the sound.
  constexpr int64_t kBlock = 1000;
  for (int64_t first = 0; first < steps; first += kBlock) {
    check_monitor(monitor);
    const int64_t count = std::min(kBlock, steps - first);
    Samples piece((count - 1) * hop + frame_);
    for (int64_t i = 0; i < std::ssize(piece); ++i)
      piece[i] = mirrored(first * hop - frame_ / 2 + i);
    const Tensor squares = get(tn_square, get(tn_stft, tensor_of(piece, {std::ssize(piece)}),
                                              frame_, hop, taper_, false, true));
    const Tensor power = get(tn_add, get(tn_select, squares, 2, 0), get(tn_select, squares, 2, 1));
    const std::vector<float> block = values_of<float>(get(tn_matmul, filters_, power));
    for (int64_t band = 0; band < bands; ++band) {
      for (int64_t i = 0; i < count; ++i)
        levels[band * steps + first + i] = std::log10(std::max(block[band * count + i], 1e-10F));
    }
  }
  // It keeps 80 dB below the loudest.
  const float floor = std::ranges::max(levels) - 8;
  REQUIRE(std::isfinite(floor), INVALID_ARGUMENT, "the sound's values must be from -1 to 1");
  for (float& level : levels) level = (std::max(level, floor) + 4) / 4;
  return result;
}

}  // namespace tenon::pretrained
