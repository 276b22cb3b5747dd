/**
 * @file
 * Images and sound: reading their files, classifying images, and transcribing speech. These
 * functions are in `libtenon_pretrained` (pkg-config `tenon-pretrained`), and tenon.h does not
 * include this header.
 *
 * An *image* is a uint8 tensor of (height, width, channels), where the channels are grey, grey and
 * alpha, RGB or RGBA; or of (height, width). A *sound* is a tensor of (frames) or (frames,
 * channels), which is floating-point from -1 to 1, or int16.
 */
#ifndef TENON_MEDIA_H
#define TENON_MEDIA_H

#include <tenon/pretrained.h>

TN_BEGIN_DECLS

/** What was said in a sound, in which language, and when. */
typedef struct tn_transcript tn_transcript;

/** @name Images
 * @{ */

/**
 * Reads a JPEG or PNG file as uint8 RGB of shape (height, width, 3). It is turned upright as its
 * EXIF data says. Alpha and colour profiles are dropped.
 *
 * Fails with ::TN_ERROR_IO if the file cannot be read, with ::TN_ERROR_FORMAT if it is damaged or
 * no image, with ::TN_ERROR_UNIMPLEMENTED for another image format, and with ::TN_ERROR_LIMIT past
 * 65,536 pixels on a side or 268,435,456 in all.
 */
TN_API TN_MUST_USE tn_error* tn_image_load(const char* path, tn_tensor** out);
/** Does what tn_image_load() does, for the bytes of a file, and fails as it does. */
TN_API TN_MUST_USE tn_error* tn_image_decode(const void* data, size_t size, tn_tensor** out);

/**
 * Resizes, crops and normalises images as the folder's `preprocessor_config.json` says. It gives
 * the module's input `pixel_values`, which is float32 (count, channels, height, width).
 *
 * Fails with ::TN_ERROR_SHAPE or ::TN_ERROR_INVALID_ARGUMENT unless there are images and each is
 * uint8 (height, width) or (height, width, 1 to 4), and with ::TN_ERROR_UNIMPLEMENTED for a setting
 * that Tenon lacks, which it names.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_prepare_images(const tn_pretrained* model,
                                                          tn_tensor* const* images, size_t count,
                                                          tn_tensor** out);
/**
 * Gives each image's probability of each label, as float32 (count, labels). Many threads may call
 * it at once. Progress counts images. It fails as tn_pretrained_prepare_images() does, and for a
 * model that does not classify images.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_classify_images(const tn_pretrained* model,
                                                           tn_tensor* const* images, size_t count,
                                                           TN_OPTIONAL const tn_monitor* monitor,
                                                           tn_tensor** out);

/** @} */

/** @name Sound
 * @{ */

/**
 * Reads a WAV, FLAC, MP3 or Ogg file as float32 of shape (frames). Its channels are averaged, and
 * it is resampled to `rate` frames a second. Whisper's rate is 16000. Progress counts the file's
 * frames.
 *
 * Fails with ::TN_ERROR_IO if the file cannot be read, with ::TN_ERROR_FORMAT if it is damaged or
 * of another format, with ::TN_ERROR_INVALID_ARGUMENT for a rate outside 1,000 to 1,536,000, and
 * with ::TN_ERROR_LIMIT if the result would pass 1,073,741,824 frames.
 */
TN_API TN_MUST_USE tn_error* tn_audio_load(const char* path, int64_t rate,
                                           TN_OPTIONAL const tn_monitor* monitor, tn_tensor** out);
/** Does what tn_audio_load() does, for the bytes of a file, and fails as it does. */
TN_API TN_MUST_USE tn_error* tn_audio_decode(const void* data, size_t size, int64_t rate,
                                             TN_OPTIONAL const tn_monitor* monitor,
                                             tn_tensor** out);

/**
 * Gives the log-mel spectrogram of a sound with `rate` frames a second, as the folder's
 * `preprocessor_config.json` says. It is the module's input `input_features`, float32 (1, bands,
 * steps). A sound that is shorter than the model's window, of 30 seconds, is padded with silence.
 *
 * Fails with ::TN_ERROR_SHAPE unless the sound is (frames) or (frames, 1 to 1024 channels), and
 * with ::TN_ERROR_INVALID_ARGUMENT unless it is int16, or floating-point and finite.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_prepare_audio(const tn_pretrained* model,
                                                         const tn_tensor* audio, int64_t rate,
                                                         tn_tensor** out);
/**
 * Writes down the speech in a sound of any length, which has `rate` frames a second. `language` is
 * a code or an English name, such as "de" or "german". Without one it is the folder's own, or else
 * detected. With `timestamps`, and always past 30 seconds, the model also cuts the speech into
 * timed segments. Many threads may call it at once. Progress counts hundredths of a second.
 *
 * It fails as tn_pretrained_prepare_audio() does; with ::TN_ERROR_INVALID_ARGUMENT for a language
 * that the model lacks; and with ::TN_ERROR_UNIMPLEMENTED for a generation setting that Tenon
 * lacks, which it names.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_transcribe(const tn_pretrained* model,
                                                      const tn_tensor* audio, int64_t rate,
                                                      TN_OPTIONAL const char* language,
                                                      bool timestamps,
                                                      TN_OPTIONAL const tn_monitor* monitor,
                                                      tn_transcript** out);
/**
 * Does what tn_pretrained_transcribe() does, but writes an English translation. `language` is the
 * one that is spoken. Fails with ::TN_ERROR_INVALID_ARGUMENT if the model knows only English.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_translate_speech(const tn_pretrained* model,
                                                            const tn_tensor* audio, int64_t rate,
                                                            TN_OPTIONAL const char* language,
                                                            bool timestamps,
                                                            TN_OPTIONAL const tn_monitor* monitor,
                                                            tn_transcript** out);

/** Adds a reference to a ::tn_transcript and returns it, or NULL if it is not one. */
TN_API tn_transcript* tn_transcript_retain(TN_OPTIONAL tn_transcript* handle);
/** Drops a reference to a ::tn_transcript. The last one frees it. */
TN_API void tn_transcript_destroy(TN_OPTIONAL tn_transcript* handle);

/** Gives the whole text, without spaces around it. */
TN_API TN_MUST_USE tn_error* tn_transcript_text(const tn_transcript* transcript, tn_string** out);
/** Gives the code of the spoken language, such as "en". It is empty for a sound without frames. */
TN_API TN_MUST_USE tn_error* tn_transcript_language(const tn_transcript* transcript,
                                                    tn_string** out);
/** Lists the text of each segment. Without timestamps, a short sound is one segment. */
TN_API TN_MUST_USE tn_error* tn_transcript_segments(const tn_transcript* transcript,
                                                    tn_strings** out);
/** Gives two numbers for each segment: the seconds at which it starts and ends. */
TN_API TN_MUST_USE tn_error* tn_transcript_times(const tn_transcript* transcript, tn_doubles** out);
/** Gives the tokens that the model wrote, with those of timestamps, and without the prompts. */
TN_API TN_MUST_USE tn_error* tn_transcript_ids(const tn_transcript* transcript, tn_ints** out);

/** @} */

TN_END_DECLS

#endif
