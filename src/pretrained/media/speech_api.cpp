// The C functions on sound.
#include <tenon/media.h>

#include "pretrained/media/speech/transcribe.h"

using namespace tenon::pretrained;

namespace {

Tensor sound_tensor(const Samples& samples) { return tensor_of(samples, {std::ssize(samples)}); }

const Transcript& transcript_arg(const tn_transcript* handle) {
  return object_arg<Transcript>(handle, "transcript");
}

std::unique_ptr<Transcript> transcript_of(const tn_pretrained* model, const tn_tensor* audio,
                                          int64_t rate, const char* language, const char* task,
                                          bool timestamps, const tn_monitor* monitor) {
  const Model& own = model_arg(model);
  check_monitor(monitor);
  const SpeechRequest request{language ? text_arg(language, "language") : "", task, timestamps};
  return std::make_unique<Transcript>(transcribe(own, retained(audio), rate, request, monitor));
}

}  // namespace

tn_error* tn_audio_load(const char* path, int64_t rate, const tn_monitor* monitor,
                        tn_tensor** out) {
  return produce(__func__, out, [&] {
    check_monitor(monitor);
    return sound_tensor(load_audio(text_arg(path, "path"), rate, monitor));
  });
}

tn_error* tn_audio_decode(const void* data, size_t size, int64_t rate, const tn_monitor* monitor,
                          tn_tensor** out) {
  return produce(__func__, out, [&] {
    check_array(data, size, "data");
    check_monitor(monitor);
    return sound_tensor(decode_audio({static_cast<const char*>(data), size}, rate, monitor));
  });
}

tn_error* tn_pretrained_prepare_audio(const tn_pretrained* model, const tn_tensor* audio,
                                      int64_t rate, tn_tensor** out) {
  return produce(__func__, out, [&] {
    const Spectrogram& spectrogram = spectrogram_of(model_arg(model));
    return spectrogram.of(resample_audio(retained(audio), rate, spectrogram.rate, nullptr),
                          nullptr);
  });
}

tn_error* tn_pretrained_transcribe(const tn_pretrained* model, const tn_tensor* audio, int64_t rate,
                                   const char* language, bool timestamps, const tn_monitor* monitor,
                                   tn_transcript** out) {
  return produce(__func__, out, [&] {
    return transcript_of(model, audio, rate, language, "", timestamps, monitor);
  });
}

tn_error* tn_pretrained_translate_speech(const tn_pretrained* model, const tn_tensor* audio,
                                         int64_t rate, const char* language, bool timestamps,
                                         const tn_monitor* monitor, tn_transcript** out) {
  return produce(__func__, out, [&] {
    return transcript_of(model, audio, rate, language, "translate", timestamps, monitor);
  });
}

TENON_DEFINE_HANDLE(transcript)

tn_error* tn_transcript_text(const tn_transcript* transcript, tn_string** out) {
  return produce(__func__, out, [&] { return transcript_arg(transcript).text; });
}

tn_error* tn_transcript_language(const tn_transcript* transcript, tn_string** out) {
  return produce(__func__, out, [&] { return transcript_arg(transcript).language; });
}

tn_error* tn_transcript_segments(const tn_transcript* transcript, tn_strings** out) {
  return produce(__func__, out, [&] { return transcript_arg(transcript).segments; });
}

tn_error* tn_transcript_times(const tn_transcript* transcript, tn_doubles** out) {
  return produce(__func__, out, [&] { return transcript_arg(transcript).times; });
}

tn_error* tn_transcript_ids(const tn_transcript* transcript, tn_ints** out) {
  return produce(__func__, out, [&] { return transcript_arg(transcript).ids; });
}
