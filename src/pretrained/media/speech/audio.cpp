#include "pretrained/media/speech/audio.h"

#include <sndfile.h>
#include <soxr.h>

#include <cmath>
#include <mutex>
#include <numeric>

#include "client/barrier.h"
#include "client/json.h"
#include "os/disk.h"

namespace tenon::pretrained {
using namespace client;
namespace {

constexpr int64_t kLeastSampleRate = 1000;
constexpr int64_t kMostSampleRate = 1536000;
constexpr int64_t kMostSamples = int64_t{1} << 30;
constexpr int64_t kMostAudioChannels = 1024;
constexpr int64_t kAudioBlock = 1 << 16;

// Averages the channels and resamples, a block at a time, so that only the result is held whole.
class Downmixer {
 public:
  Downmixer(int64_t channels, int64_t its_rate, int64_t rate)
      : channels_(channels), its_rate_(its_rate), rate_(rate) {
    for (const int64_t each : {its_rate, rate}) {
      REQUIRE(each >= kLeastSampleRate && each <= kMostSampleRate, INVALID_ARGUMENT,
              "a sample rate is from {} to {} Hz, got {}", kLeastSampleRate, kMostSampleRate, each);
    }
    if (its_rate == rate) return;
    const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
    resampler_.reset(soxr_create(its_rate, rate, 1, nullptr, nullptr, &quality, nullptr));
    if (!resampler_) throw std::bad_alloc();
  }

  int64_t block_frames() const { return kAudioBlock / channels_; }

  void require_room(int64_t frames) const {
    REQUIRE(frames <= kMostSamples * its_rate_ / rate_, LIMIT,
            "the sound is longer than the limit of {} samples, which is {:.1f} hours", kMostSamples,
            kMostSamples / 3600.0 / rate_);
  }

  void add(std::span<const float> frames) {
    Samples mono(frames.size() / channels_);
    for (size_t i = 0; i < mono.size(); ++i) {
      const float* const frame = &frames[i * channels_];
      mono[i] = std::accumulate(frame, frame + channels_, 0.0F) / channels_;
      REQUIRE(std::isfinite(mono[i]), INVALID_ARGUMENT, "the sound holds NaN or infinity");
    }
    require_room(frames_ += std::ssize(mono));
    if (resampler_)
      resample(mono.data(), mono.size());
    else
      samples_.insert(samples_.end(), mono.begin(), mono.end());
  }

  Samples finish() && {
    if (resampler_) resample(nullptr, 0);
    return std::move(samples_);
  }

 private:
  // Without input, it drains the filter.
  void resample(const float* input, size_t count) {
    Samples block(kAudioBlock);
    size_t made = 0;
    do {
      size_t used = 0;
      const soxr_error_t error =
          soxr_process(resampler_.get(), input, count, &used, block.data(), block.size(), &made);
      REQUIRE(!error, INTERNAL, "cannot resample the sound: {}", error);
      samples_.insert(samples_.end(), block.data(), block.data() + made);
      if (input) input += used;
      count -= used;
    } while (input ? count > 0 : made > 0);
  }

  int64_t channels_, its_rate_, rate_;
  int64_t frames_ = 0;
  std::unique_ptr<soxr, void (*)(soxr_t)> resampler_{nullptr, soxr_delete};
  Samples samples_;
};

// A file in memory, as libsndfile reads one.
struct SoundBytes {
  std::string_view bytes;
  sf_count_t place = 0;

  static SoundBytes& of(void* user) { return *static_cast<SoundBytes*>(user); }
  static sf_count_t length(void* user) { return std::ssize(of(user).bytes); }
  static sf_count_t tell(void* user) { return of(user).place; }
  static sf_count_t seek(sf_count_t offset, int whence, void* user) {
    const sf_count_t base = whence == SEEK_CUR ? tell(user) : whence == SEEK_END ? length(user) : 0;
    if (offset < -base || offset > INT64_MAX - base) return -1;
    return of(user).place = base + offset;
  }
  static sf_count_t read(void* into, sf_count_t count, void* user) {
    SoundBytes& file = of(user);
    if (file.place >= length(user) || count <= 0) return 0;
    const auto got =
        static_cast<sf_count_t>(file.bytes.copy(static_cast<char*>(into), count, file.place));
    file.place += got;
    return got;
  }
};

template <class Open>
Samples read_sound(const Open& open, int64_t rate, const tn_monitor* monitor) {
  SF_INFO info{};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file(nullptr, sf_close);
  {
    // libsndfile keeps the reason why a file did not open in a global.
    static std::mutex opening;
    const std::lock_guard lock(opening);
    file.reset(open(&info));
    // It says that a file does not exist if that is named as an MP3 and is none.
    const bool is_foreign =
        !file && (sf_error(nullptr) == SF_ERR_UNRECOGNISED_FORMAT ||
                  std::string_view(sf_strerror(nullptr)).starts_with("File does not exist"));
    REQUIRE(!is_foreign, FORMAT,
            "it is not a WAV, FLAC, MP3 or Ogg file; convert it to one of those");
    REQUIRE(file, FORMAT, "cannot decode the sound: {}", sf_strerror(nullptr));
  }
  Downmixer mixer(info.channels, info.samplerate, rate);
  Samples block(kAudioBlock);
  int64_t done = 0;
  while (const int64_t got = sf_readf_float(file.get(), block.data(), mixer.block_frames())) {
    done += got;
    if (sf_error(file.get()) != SF_ERR_NO_ERROR) break;
    mixer.add(std::span(block).first(got * info.channels));
    check(tn_monitor_report(monitor, done, std::max<int64_t>(done, info.frames)));
  }
  REQUIRE(sf_error(file.get()) == SF_ERR_NO_ERROR, FORMAT, "the sound is damaged after {:.1f} s",
          static_cast<double>(done) / info.samplerate);
  // Only FLAC's stated length can be trusted: a streamed WAV has none, and an MP3's is a guess.
  const bool is_cut = (info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_FLAC &&
                      info.frames != SF_COUNT_MAX && done < info.frames;
  REQUIRE(!is_cut, FORMAT, "the sound ends early, after {} of {} frames", done, info.frames);
  return std::move(mixer).finish();
}

}  // namespace

Samples load_audio(const std::string& path, int64_t rate, const tn_monitor* monitor) {
  return about(path, [&] {
    std::error_code error;
    const uintmax_t size = os::disk::file_size(path, error);
    REQUIRE(!error, IO, "cannot read the file: {}", error.message());
    if (!os::File(path, os::File::Mode::kRead)) fail_on(path, "read the file");
    REQUIRE(size > 0, FORMAT, "the sound's file is empty");
    require_content(path);
    // libsndfile takes "-" for the standard input.
    const Path name = os::disk::openable(path == "-" ? "./-" : path);
#if defined(_WIN32)
    constexpr auto open = sf_wchar_open;
#else
    constexpr auto open = sf_open;
#endif
    return read_sound([&](SF_INFO* info) { return open(name.c_str(), SFM_READ, info); }, rate,
                      monitor);
  });
}

Samples decode_audio(std::string_view bytes, int64_t rate, const tn_monitor* monitor) {
  REQUIRE(!bytes.empty(), FORMAT, "the sound's file is empty");
  SoundBytes file{bytes};
  SF_VIRTUAL_IO calls{SoundBytes::length, SoundBytes::seek, SoundBytes::read, nullptr,
                      SoundBytes::tell};
  return read_sound([&](SF_INFO* info) { return sf_open_virtual(&calls, SFM_READ, info, &file); },
                    rate, monitor);
}

Samples resample_audio(const Tensor& sound, int64_t its_rate, int64_t rate,
                       const tn_monitor* monitor) {
  const Sizes sizes = sizes_of(sound);
  const int64_t channels = sizes.size() == 2 ? sizes[1] : 1;
  REQUIRE(
      (sizes.size() == 1 || sizes.size() == 2) && channels > 0 && channels <= kMostAudioChannels,
      SHAPE, "a sound is (frames) or (frames, 1 to {} channels), got shape {}", kMostAudioChannels,
      shape_text(sizes));
  const tn_dtype dtype = get(tn_tensor_dtype, sound);
  REQUIRE(is_floating(dtype) || dtype == TN_INT16, INVALID_ARGUMENT,
          "a sound's type is floating-point or int16");
  Downmixer mixer(channels, its_rate, rate);
  mixer.require_room(sizes[0]);
  for (int64_t start = 0; start < sizes[0]; start += mixer.block_frames()) {
    check_monitor(monitor);
    const int64_t count = std::min(mixer.block_frames(), sizes[0] - start);
    Samples block = values_of<float>(narrowed(sound, 0, start, count));
    if (dtype == TN_INT16) {
      for (float& sample : block) sample /= 32768;
    }
    mixer.add(block);
  }
  return std::move(mixer).finish();
}

}  // namespace tenon::pretrained
