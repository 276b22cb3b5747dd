// Images, sound and their models, against what tests/fixtures/make_media.py got from the peers.
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <tenon.h>
#include <tenon/media.h>

#include "support/life_cycle.h"
#include "support/test.h"

#define MEDIA TEST_DATA "/pretrained/media/"

enum { kRate = 16000 };

static tn_tensor* expected(const char* name, const char* ending) {
  tn_tensor_file* file =
      NEW(tensor_file, tn_tensor_file_load(MEDIA "expected.safetensors", NULL, OUT));
  return TENSOR(tn_tensor_file_get(file, format_text("%s%s", name, ending), OUT));
}

static const char* fixture(const char* name) { return format_text(MEDIA "%s", name); }

static tn_pretrained* open_model(const char* folder) {
  return NEW(pretrained, tn_pretrained_open(folder, NULL, OUT));
}

// A copy of a folder in which one file holds `text`, or with NULL is gone.
static const char* changed(const char* folder, const char* file, const char* text) {
  static int copies;
  const char* copy = temp_path(format_text("copy%d", copies++));
  const char* path = format_text("%s/%s", copy_path(fixture(folder), copy), file);
  if (text) {
    write_file(path, text, strlen(text));
  } else {
    assert_true(remove_path(path));
  }
  return copy;
}

static tn_tensor* image(const char* name) {
  return TENSOR(tn_image_load(format_text(MEDIA "images/%s", name), OUT));
}

static tn_tensor* long_sound(void) {
  return TENSOR(tn_audio_load(MEDIA "sounds/long.flac", kRate, NULL, OUT));
}

static tn_tensor* short_sound(void) { return TENSOR(tn_narrow(long_sound(), 0, 0, 12000, OUT)); }

static void media_may_be_at_any_path(void) {
  const char* path = format_text("%s/\u00e9t\u00e9", awkward_folder());
  ASSERT_SAME(TENSOR(tn_image_load(copy_path(fixture("images/RGB.jpg"), path), OUT)),
              image("RGB.jpg"));
  copy_path(fixture("sounds/long.flac"), path);
  ASSERT_SAME(TENSOR(tn_audio_load(path, kRate, NULL, OUT)), long_sound());
}

// ---- Images ----

static void images_have_pillows_pixels(void) {
  const char* names[] = {"RGB.png",     "L.png",       "P.png",           "1.png",
                         "RGBA.png",    "LA.png",      "deep.png",        "RGB.jpg",
                         "L.jpg",       "CMYK.jpg",    "progressive.jpg", "turned2.jpg",
                         "turned3.jpg", "turned4.jpg", "turned5.jpg",     "turned6.jpg",
                         "turned7.jpg", "turned8.jpg", "turned8.png"};
  for (size_t i = 0; i < COUNT_OF(names); ++i) {
    set_context("%s", names[i]);
    ASSERT_SAME(image(names[i]), expected(names[i], ""));
    size_t size;
    const char* bytes = read_file(format_text(MEDIA "images/%s", names[i]), &size);
    ASSERT_SAME(TENSOR(tn_image_decode(bytes, size, OUT)), expected(names[i], ""));
  }
}

static void bad_images_are_refused(void) {
  FAILS(tn_image_load(MEDIA "absent.jpg", OUT), TN_ERROR_IO, "absent.jpg");
  FAILS(tn_image_load(MEDIA "images", OUT), TN_ERROR_IO, "images");
  FAILS(tn_image_load(MEDIA "sounds/mono.mp3", OUT), TN_ERROR_FORMAT, "mono.mp3: it is not a JPEG");
  FAILS(tn_image_decode(NULL, 0, OUT), TN_ERROR_FORMAT, "empty");
  FAILS(tn_image_decode(NULL, 4, OUT), TN_ERROR_INVALID_ARGUMENT, "data");
  FAILS(tn_image_decode("RIFF....WEBPVP8 ", 16, OUT), TN_ERROR_UNIMPLEMENTED, "WebP");
  size_t size;
  const char* png = read_file(MEDIA "images/RGB.png", &size);
  for (size_t cut = 4; cut < size - 24; cut += 7)
    FAILS(tn_image_decode(png, cut, OUT), TN_ERROR_FORMAT, "ends early");
  char* jpeg = read_file(MEDIA "images/RGB.jpg", &size);
  for (size_t cut = 3; cut < size - 8; cut += 7)
    FAILS(tn_image_decode(jpeg, cut, OUT), TN_ERROR_FORMAT, "JPEG");
  char* frame = jpeg;
  while (memcmp(frame, "\xFF\xC0", 2) != 0) ++frame;
  memset(frame + 5, 0xF0, 4);
  FAILS(tn_image_decode(jpeg, size, OUT), TN_ERROR_LIMIT, "61680 by 61680");
}

static tn_tensor* classified(tn_pretrained* model) {
  return TENSOR(tn_pretrained_classify_images(model, TENSORS(image("large.png"), image("RGB.png")),
                                              NULL, OUT));
}

static void check_gradient(tn_module* module, tn_tensor* logits, const char* name,
                           const char* weight) {
  ASSERT_CLOSE(logits, expected(name, ".logits"), 1e-5);
  send_back(TENSOR(tn_square(logits, OUT)), NULL);
  ASSERT_CLOSE(grad_of(state_of(module, weight)), expected(name, ".gradient"), 1e-4);
}

static void classifiers_match_transformers(void) {
  const char* names[] = {"vit", "resnet", "resnet_basic"};
  for (size_t i = 0; i < COUNT_OF(names); ++i) {
    set_context("%s", names[i]);
    tn_pretrained* model = open_model(fixture(names[i]));
    tn_tensor* pixels = TENSOR(
        tn_pretrained_prepare_images(model, TENSORS(image("large.png"), image("RGB.png")), OUT));
    ASSERT_CLOSE(pixels, expected(names[i], ".pixels"), 1e-6);
    tn_tensor* probabilities = TENSOR(tn_softmax(expected(names[i], ".logits"), 1, OUT));
    ASSERT_CLOSE(classified(model), probabilities, 1e-5);

    tn_module* module = MODULE(tn_pretrained_module(model, OUT));
    check_gradient(module, FORWARD(module, pixels), names[i],
                   i == 0 ? "vit.embeddings.patch_embeddings.projection.weight"
                          : "resnet.embedder.embedder.convolution.weight");
    OK(tn_pretrained_save(model, temp_path(names[i])));
    ASSERT_CLOSE(classified(open_model(temp_path(names[i]))), probabilities, 1e-5);
    OK(tn_module_quantize(module, TN_WEIGHT_FORMAT_INT8));
    ASSERT_CLOSE(classified(model), probabilities, 0.05);
  }
}

static void classifiers_take_new_heads(void) {
  const char* names[] = {"vit", "resnet"};
  for (size_t i = 0; i < COUNT_OF(names); ++i) {
    tn_pretrained* model = NEW(
        pretrained, tn_pretrained_open_with_head(fixture(names[i]), TN_HEAD_IMAGE_CLASSIFICATION,
                                                 ARRAY(const char*, "a", "b"), NULL, NULL, OUT));
    ASSERT_SHAPE(classified(model), 2, 2);
    model = NEW(pretrained, tn_pretrained_open_with_head(fixture(names[i]), TN_HEAD_NONE, EMPTY,
                                                         NULL, NULL, OUT));
    tn_tensor* pixels = TENSOR(tn_pretrained_prepare_images(model, TENSORS(image("L.png")), OUT));
    tn_tensor* states = FORWARD(MODULE(tn_pretrained_module(model, OUT)), pixels);
    if (i == 0) ASSERT_SHAPE(states, 1, 10, 8);
    if (i == 1) ASSERT_SHAPE(states, 1, 16, 2, 2);
    FAILS(tn_pretrained_classify_images(model, TENSORS(image("L.png")), NULL, OUT),
          TN_ERROR_INVALID_ARGUMENT, "cannot classify images");
  }
}

static void images_come_from_memory_in_any_form(void) {
  tn_pretrained* model = open_model(MEDIA "resnet");
  tn_tensor* rgb = image("L.png");
  tn_tensor* alpha = random_between(TN_UINT8, 0, 255, DIMS(9, 13, 1));
  tn_tensor* grey = TENSOR(tn_narrow(rgb, 2, 0, 1, OUT));
  tn_tensor* forms[] = {scattered(rgb), grey, TENSOR(tn_select(rgb, 2, 0, OUT)),
                        TENSOR(tn_cat(TENSORS(grey, alpha), 2, OUT)),
                        TENSOR(tn_cat(TENSORS(rgb, alpha), 2, OUT))};
  for (size_t i = 0; i < COUNT_OF(forms); ++i) {
    ASSERT_SAME(TENSOR(tn_pretrained_prepare_images(model, &forms[i], 1, OUT)),
                TENSOR(tn_pretrained_prepare_images(model, &rgb, 1, OUT)));
  }
  tn_tensor* many[11];
  for (size_t i = 0; i < COUNT_OF(many); ++i) many[i] = image(i == 9 ? "large.png" : "RGB.png");
  tn_tensor* all = TENSOR(tn_pretrained_classify_images(model, many, COUNT_OF(many), NULL, OUT));
  ASSERT_CLOSE(TENSOR(tn_narrow(all, 0, 9, 2, OUT)), classified(model), 1e-6);

  FAILS(tn_pretrained_prepare_images(model, EMPTY, OUT), TN_ERROR_INVALID_ARGUMENT, "no images");
  FAILS(tn_pretrained_prepare_images(model, TENSORS(rgb, as_dtype(rgb, TN_FLOAT32)), OUT),
        TN_ERROR_INVALID_ARGUMENT, "image 1: an image's type is uint8");
  FAILS(tn_pretrained_prepare_images(model, TENSORS(TENSOR(tn_transpose(rgb, 0, 2, OUT))), OUT),
        TN_ERROR_SHAPE, "(3, 13, 9)");
  FAILS(tn_pretrained_prepare_images(model, TENSORS(TENSOR(tn_narrow(rgb, 0, 0, 0, OUT))), OUT),
        TN_ERROR_SHAPE, "(0, 13, 3)");
  FAILS(tn_pretrained_prepare_images(open_model(MEDIA "whisper"), &rgb, 1, OUT),
        TN_ERROR_INVALID_ARGUMENT, "cannot take images");
}

static void unknown_preprocessing_is_refused_by_name(void) {
  const struct {
    const char *settings, *word;
    tn_code code;
  } cases[] = {
      {"{\"resample\": 1}", "resample", TN_ERROR_UNIMPLEMENTED},
      {"{\"do_pad\": true}", "do_pad", TN_ERROR_UNIMPLEMENTED},
      {"{\"size\": {\"longest_edge\": 9}}", "longest_edge", TN_ERROR_UNIMPLEMENTED},
      {"{\"image_processor_type\": \"DonutImageProcessor\"}", "Donut", TN_ERROR_UNIMPLEMENTED},
      {"{\"image_std\": [1, 0, 1]}", "image_std", TN_ERROR_FORMAT},
      {"{\"image_mean\": [1, 2]}", "3 channels", TN_ERROR_FORMAT},
      {NULL, "no preprocessor_config.json", TN_ERROR_NOT_FOUND},
  };
  for (size_t i = 0; i < COUNT_OF(cases); ++i) {
    tn_pretrained* model =
        open_model(changed("vit", "preprocessor_config.json", cases[i].settings));
    FAILS(tn_pretrained_prepare_images(model, TENSORS(image("L.png")), OUT), cases[i].code,
          cases[i].word);
  }
}

// ---- Sound ----

static void sounds_are_mixed_and_resampled(void) {
  const char* names[] = {"stereo.wav", "three.flac", "mono.mp3"};
  for (size_t i = 0; i < COUNT_OF(names); ++i) {
    set_context("%s", names[i]);
    const char* path = format_text(MEDIA "sounds/%s", names[i]);
    tn_tensor* sound = TENSOR(tn_audio_load(path, kRate, NULL, OUT));
    ASSERT_CLOSE(sound, expected(names[i], ""), 1e-5);
    size_t size;
    const char* bytes = read_file(path, &size);
    ASSERT_SAME(TENSOR(tn_audio_decode(bytes, size, kRate, NULL, OUT)), sound);
  }
  ASSERT_SHAPE(TENSOR(tn_audio_load(MEDIA "sounds/long.flac", 96000, NULL, OUT)), 316800);
}

static void bad_sounds_are_refused(void) {
  FAILS(tn_audio_load(MEDIA "absent.wav", kRate, NULL, OUT), TN_ERROR_IO, "absent.wav");
  FAILS(tn_audio_load(MEDIA "images/L.png", kRate, NULL, OUT), TN_ERROR_FORMAT, "not a WAV");
  FAILS(tn_audio_load(MEDIA "sounds/mono.mp3", 16, NULL, OUT), TN_ERROR_INVALID_ARGUMENT, "got 16");
  write_file(temp_path("page.mp3"), "<html>Not found</html>", 22);
  FAILS(tn_audio_load(temp_path("page.mp3"), kRate, NULL, OUT), TN_ERROR_FORMAT, "not a WAV");
  FAILS(tn_audio_decode(NULL, 0, kRate, NULL, OUT), TN_ERROR_FORMAT, "empty");
  size_t size;
  const char* flac = read_file(MEDIA "sounds/long.flac", &size);
  FAILS(tn_audio_decode(flac, size / 2, kRate, NULL, OUT), TN_ERROR_FORMAT, "the sound");
  FAILS(tn_audio_decode(read_file(MEDIA "sounds/stereo.wav", NULL), 30, kRate, NULL, OUT),
        TN_ERROR_FORMAT, "cannot decode");

  tn_pretrained* model = open_model(MEDIA "whisper");
  FAILS(tn_pretrained_prepare_audio(model, VECTOR(TN_FLOAT32, 0, NAN), kRate, OUT),
        TN_ERROR_INVALID_ARGUMENT, "NaN");
  FAILS(tn_pretrained_prepare_audio(model, VECTOR(TN_INT32, 0, 1), kRate, OUT),
        TN_ERROR_INVALID_ARGUMENT, "int16");
  FAILS(tn_pretrained_prepare_audio(model, random_tensor(TN_FLOAT32, DIMS(2, 2000)), kRate, OUT),
        TN_ERROR_SHAPE, "(2, 2000)");
  tn_tensor* endless = TENSOR(tn_expand(VECTOR(TN_FLOAT32, 0), DIMS(INT64_C(1) << 31), OUT));
  FAILS(tn_pretrained_prepare_audio(model, endless, kRate, OUT), TN_ERROR_LIMIT, "18.6 hours");
  FAILS(tn_pretrained_transcribe(open_model(MEDIA "vit"), endless, kRate, NULL, false, NULL, OUT),
        TN_ERROR_INVALID_ARGUMENT, "cannot transcribe");
}

static tn_tensor* features_of(tn_pretrained* model, tn_tensor* sound, int64_t rate) {
  return TENSOR(tn_pretrained_prepare_audio(model, sound, rate, OUT));
}

static void spectrograms_match_transformers(void) {
  tn_pretrained* model = open_model(MEDIA "whisper");
  ASSERT_CLOSE(features_of(model, long_sound(), kRate), expected("long", ".features"), 1e-4);
  tn_tensor* sound = short_sound();
  tn_tensor* features = features_of(model, sound, kRate);
  ASSERT_CLOSE(features, expected("short", ".features"), 1e-4);

  tn_tensor* levels = as_dtype(TENSOR(tn_mul_scalar(sound, 32768, OUT)), TN_INT16);
  ASSERT_SAME(features_of(model, TENSOR(tn_stack(TENSORS(levels, levels), 1, OUT)), kRate),
              features);
  const char* path = MEDIA "sounds/three.flac";
  ASSERT_CLOSE(features_of(model, TENSOR(tn_audio_load(path, 8000, NULL, OUT)), 8000),
               features_of(model, TENSOR(tn_audio_load(path, kRate, NULL, OUT)), kRate), 1e-6);
}

static tn_transcript* transcribed(tn_pretrained* model, tn_tensor* sound, const char* language,
                                  bool timestamps) {
  return NEW(transcript,
             tn_pretrained_transcribe(model, sound, kRate, language, timestamps, NULL, OUT));
}

static void check_transcript(tn_transcript* transcript, const char* name) {
  set_context("%s", name);
  tn_tensor* ids = expected(name, ".ids");
  int64_t* values = scratch(count_of(ids), sizeof *values);
  OK(tn_tensor_read(ids, values, count_of(ids) * sizeof *values));
  ASSERT_INTS(tn_transcript_ids(transcript, OUT), values, count_of(ids));
  tn_tensor* times = expected(name, ".times");
  tn_doubles* found = NEW(doubles, tn_transcript_times(transcript, OUT));
  ASSERT_VALUES_CLOSE(times, tn_doubles_data(found), GET(size_t, tn_doubles_size(found, OUT)),
                      1e-6);
}

static void check_transcripts(tn_pretrained* model) {
  check_transcript(transcribed(model, short_sound(), NULL, false), "short");
  check_transcript(transcribed(model, short_sound(), "German", true), "timed");
  check_transcript(transcribed(model, long_sound(), NULL, false), "long");
  check_transcript(NEW(transcript, tn_pretrained_translate_speech(model, short_sound(), kRate, "fr",
                                                                  false, NULL, OUT)),
                   "translated");
}

static void whisper_matches_transformers(void) {
  tn_pretrained* model = open_model(MEDIA "whisper");
  check_transcripts(model);
  tn_module* module = MODULE(tn_pretrained_module(model, OUT));
  tn_tensor* features = expected("short", ".features");
  tn_tensor* ids = i64(DIMS(1, 5), DOUBLES(41, 42, 46, 3, 25));
  check_gradient(module, FORWARD(module, features, ids), "whisper", "model.encoder.conv1.weight");
  OK(tn_pretrained_save(model, temp_path("saved")));
  check_transcripts(open_model(temp_path("saved")));

  OK(tn_module_quantize(module, TN_WEIGHT_FORMAT_INT8));
  ASSERT_CLOSE(FORWARD(module, features, ids), expected("whisper", ".logits"), 0.05);
  assert_true(
      strlen(TEXT(tn_transcript_text(transcribed(model, short_sound(), NULL, false), OUT))));
}

static void transcripts_follow_adapters(void) {
  tn_pretrained* model = open_model(MEDIA "whisper");
  check_transcript(transcribed(model, short_sound(), NULL, false), "short");
  const char* before = TEXT(tn_transcript_text(transcribed(model, long_sound(), "en", true), OUT));
  OK(tn_pretrained_add_lora(model, 2, 16, 0, EMPTY, NULL));
  check_transcript(transcribed(model, short_sound(), NULL, false), "short");
  tn_tensors* parameters =
      NEW(tensors, tn_module_parameters(MODULE(tn_pretrained_module(model, OUT)), true, OUT));
  for (size_t i = 0; i < GET(size_t, tn_tensors_size(parameters, OUT)); ++i) {
    tn_tensor* parameter = TENSOR(tn_tensors_get(parameters, i, OUT));
    if (GET(bool, tn_tensor_requires_grad(parameter, OUT)))
      assign(parameter, random_tensor(TN_FLOAT32, DIMS_OF(parameter)));
  }
  const char* after = TEXT(tn_transcript_text(transcribed(model, long_sound(), "en", true), OUT));
  assert_string_not_equal(after, before);
  OK(tn_pretrained_merge_lora(model));
  assert_string_equal(TEXT(tn_transcript_text(transcribed(model, long_sound(), "en", true), OUT)),
                      after);
}

static void transcripts_hold_text_and_language(void) {
  tn_pretrained* model = open_model(MEDIA "whisper");
  tn_transcript* transcript = transcribed(model, short_sound(), "<|DE|>", true);
  CHECK_LIFE_CYCLE(transcript, transcript);
  assert_string_equal(TEXT(tn_transcript_language(transcript, OUT)), "de");
  assert_string_equal(TEXT(tn_transcript_text(transcript, OUT)), "qqo tqqo t");
  tn_strings* segments = NEW(strings, tn_transcript_segments(transcript, OUT));
  assert_int_equal(GET(size_t, tn_strings_size(segments, OUT)), 2);
  assert_string_equal(tn_strings_data(segments, 0), "qqo t");
  REFUSES_BAD_HANDLES(tn_transcript_text(BAD_HANDLE, OUT));

  tn_tensor* nothing = TENSOR(tn_narrow(long_sound(), 0, 0, 0, OUT));
  assert_string_equal(TEXT(tn_transcript_text(transcribed(model, nothing, NULL, true), OUT)), "");
  FAILS(tn_pretrained_transcribe(model, nothing, kRate, "Klingon", false, NULL, OUT),
        TN_ERROR_INVALID_ARGUMENT, "no language \"klingon\"; it has de, en, fr");
}

static void the_folders_generation_settings_hold(void) {
  const char* names[] = {"earlier_text", "penalties", "own_language", "silence", "english"};
  tn_pretrained* model = NULL;
  for (size_t i = 0; i < COUNT_OF(names); ++i) {
    const char* settings = read_file(format_text(MEDIA "settings/%s.json", names[i]), NULL);
    model = open_model(changed("whisper", "generation_config.json", settings));
    check_transcript(transcribed(model, long_sound(), NULL, true), names[i]);
  }
  check_transcript(transcribed(model, long_sound(), "en", true), "english");
  FAILS(tn_pretrained_transcribe(model, short_sound(), kRate, "de", false, NULL, OUT),
        TN_ERROR_INVALID_ARGUMENT, "only English");

  // An older folder leaves the languages and the special tokens to its tokenizer.
  model = open_model(changed("whisper", "generation_config.json", "{\"is_multilingual\": true}"));
  tn_transcript* transcript = transcribed(model, short_sound(), "french", false);
  assert_string_equal(TEXT(tn_transcript_language(transcript, OUT)), "fr");
  model = open_model(changed("whisper", "generation_config.json", "{\"num_beams\": 5}"));
  FAILS(tn_pretrained_transcribe(model, short_sound(), kRate, NULL, false, NULL, OUT),
        TN_ERROR_UNIMPLEMENTED, "num_beams");
}

static void exports_run_the_same_tasks(void) {
  if (!TENON_HAS_ONNX) return;
  ASSERT_CLOSE(classified(open_model(MEDIA "vit_export")), classified(open_model(MEDIA "vit")),
               1e-5);
  check_transcripts(open_model(MEDIA "whisper_export"));
  check_transcripts(open_model(changed("whisper_export", "decoder_model_merged.onnx", NULL)));
}

// ---- Monitors and threads ----

typedef struct {
  tn_monitor* monitor;
  int64_t done, total, cancel_from;
} progress;

static void note_progress(uintptr_t user, int64_t done, int64_t total) {
  progress* seen = (progress*)user;
  assert_in_range(done, seen->done, total);
  seen->done = done;
  seen->total = total;
  if (done >= seen->cancel_from) OK(tn_monitor_cancel(seen->monitor));
}

static tn_monitor* watching(progress* seen, int64_t cancel_from) {
  *seen = (progress){NULL, 0, 0, cancel_from};
  return seen->monitor = NEW(monitor, tn_monitor_create(note_progress, (uintptr_t)seen, NULL, OUT));
}

static void tasks_report_and_cancel(void) {
  progress seen;
  tn_pretrained* model = open_model(MEDIA "whisper");
  tn_monitor* monitor = watching(&seen, INT64_MAX);
  check_transcript(NEW(transcript, tn_pretrained_transcribe(model, long_sound(), kRate, NULL, true,
                                                            monitor, OUT)),
                   "long");
  assert_true(seen.done == 330 && seen.total == 330);
  FAILS(tn_pretrained_transcribe(model, long_sound(), kRate, NULL, true, watching(&seen, 1), OUT),
        TN_ERROR_CANCELLED, "cancel");
  assert_true(seen.done < 330);
  FAILS(tn_audio_load(MEDIA "sounds/long.flac", kRate, watching(&seen, 1), OUT), TN_ERROR_CANCELLED,
        "cancel");
  FAILS(tn_pretrained_classify_images(open_model(MEDIA "vit"), TENSORS(image("L.png")),
                                      watching(&seen, 1), OUT),
        TN_ERROR_CANCELLED, "cancel");
  assert_int_equal(seen.total, 1);
}

typedef struct {
  tn_pretrained* model;
  tn_tensor* sound;
  tn_transcript* transcript;
  tn_error* error;
} job;

static void* run_job(void* argument) {
  job* own_job = argument;
  own_job->error = tn_pretrained_transcribe(own_job->model, own_job->sound, kRate, NULL, true, NULL,
                                            &own_job->transcript);
  return NULL;
}

static void threads_share_one_model(void) {
  const job first = {open_model(MEDIA "whisper"), long_sound(), NULL, NULL};
  job jobs[] = {first, first, first, first};
  pthread_t threads[COUNT_OF(jobs)];
  for (size_t i = 0; i < COUNT_OF(jobs); ++i)
    assert_int_equal(pthread_create(&threads[i], NULL, run_job, &jobs[i]), 0);
  for (size_t i = 0; i < COUNT_OF(jobs); ++i) pthread_join(threads[i], NULL);
  for (size_t i = 0; i < COUNT_OF(jobs); ++i) {
    OK(jobs[i].error);
    check_transcript(OWN(transcript, jobs[i].transcript), "long");
  }
}

TEST_MAIN(TEST(images_have_pillows_pixels), TEST(bad_images_are_refused),
          TEST(media_may_be_at_any_path), TEST(classifiers_match_transformers),
          TEST(classifiers_take_new_heads), TEST(images_come_from_memory_in_any_form),
          TEST(unknown_preprocessing_is_refused_by_name), TEST(sounds_are_mixed_and_resampled),
          TEST(bad_sounds_are_refused), TEST(spectrograms_match_transformers),
          TEST(whisper_matches_transformers), TEST(transcripts_follow_adapters),
          TEST(transcripts_hold_text_and_language), TEST(the_folders_generation_settings_hold),
          TEST(exports_run_the_same_tasks), TEST(tasks_report_and_cancel),
          TEST(threads_share_one_model))
