// The text families, their tasks and fine-tuning, against what tests/fixtures/make_text.py saved.
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <tenon.h>
#include <tenon/pretrained.h>

#include "support/cuda.h"

#define FOLDER(name) TEST_DATA "/pretrained/text/" name
#define TEXTS(...) ARRAY(const char* const, __VA_ARGS__)
#define THREE TEXTS("The kettle is on.", "no", "A ferry left the harbour at seven")
#define PROMPT DIMS(7, 80, 41, 200, 9, 33, 150, 12, 99, 310, 64)
#define PROMPT_ROW i64(DIMS(1, 11), DOUBLES(7, 80, 41, 200, 9, 33, 150, 12, 99, 310, 64))
#define SET(options, name, ...) OK(tn_generation_options_set_##name(options, __VA_ARGS__))

static const char* const kDecoders[] = {"chat", "gpt2", "qwen2", "qwen3", "mistral"};

static tn_pretrained* opened(const char* path) {
  return NEW(pretrained, tn_pretrained_open(path, NULL, OUT));
}
static tn_pretrained* named(const char* name) { return opened(format_text(FOLDER("%s"), name)); }
static tn_module* module_of(const tn_pretrained* model) {
  return MODULE(tn_pretrained_module(model, OUT));
}
static tn_tensor_file* weights_in(const char* path) {
  return NEW(tensor_file, tn_tensor_file_load(path, NULL, OUT));
}
static tn_tensor* expected(const char* key) {
  return TENSOR(tn_tensor_file_get(weights_in(FOLDER("expected.safetensors")), key, OUT));
}
static tn_tensor* embedded(const tn_pretrained* model) {
  return TENSOR(tn_pretrained_embed(model, THREE, NULL, OUT));
}
static tn_tensor* classified(const tn_pretrained* model) {
  return TENSOR(tn_pretrained_classify(model, THREE, EMPTY, NULL, OUT));
}
static tn_tensor* last_logits(const tn_pretrained* model, tn_tensor* ids) {
  tn_tensor* logits = TENSOR(tn_module_infer(module_of(model), ids, OUT));
  return TENSOR(tn_select(TENSOR(tn_select(logits, 0, 0, OUT)), 0, -1, OUT));
}
static bool trains(const tn_pretrained* model, const char* key) {
  return GET(bool, tn_tensor_requires_grad(
                       TENSOR(tn_module_get_parameter(module_of(model), key, OUT)), OUT));
}

// A copy of a folder, as "copy", that the test may change.
static const char* copied(const char* name) {
  return copy_path(format_text("%s%s", FOLDER(""), name), temp_path("copy"));
}
static void write_text(const char* name, const char* text) {
  write_file(temp_path(name), text, strlen(text));
}
// Adds members to the end of a JSON object, where they override earlier ones.
static void amend(const char* name, const char* members) {
  char* text = read_file(temp_path(name), NULL);
  *strrchr(text, '}') = 0;
  write_text(name, format_text("%s, %s}", text, members));
}

static tn_generation_options* at_most(int64_t tokens) {
  tn_generation_options* options = NEW(generation_options, tn_generation_options_create(OUT));
  SET(options, max_new_tokens, tokens);
  return options;
}
static tn_generation* started(const tn_pretrained* model, const tn_generation_options* options) {
  return NEW(generation, tn_generation_from_ids(model, PROMPT, options, OUT));
}
// The new ids. The streamed pieces must join to the text.
static tn_tensor* finished(tn_generation* generation) {
  const char* text = TEXT(tn_generation_text(generation, OUT));
  while (!GET(bool, tn_generation_is_done(generation, OUT)))
    text = format_text("%s%s", text, TEXT(tn_generation_next(generation, NULL, OUT)));
  assert_string_equal(text, TEXT(tn_generation_text(generation, OUT)));
  tn_ints* ids = NEW(ints, tn_generation_ids(generation, OUT));
  const size_t count = GET(size_t, tn_ints_size(ids, OUT));
  return TENSOR(
      tn_tensor_create(tn_ints_data(ids), count * 8, DIMS((int64_t)count), TN_INT64, NULL, OUT));
}

// ---- Opening and saving ----

static void encoders_match_transformers_in_every_kind_of_checkpoint(void) {
  const char* const names[] = {"old_bert", "roberta", "tagger", "answerer"};
  for (size_t i = 0; i < COUNT_OF(names); ++i) {
    set_context("%s", names[i]);
    tn_pretrained* model = named(names[i]);
    tn_tokenizer* tokenizer = NEW(tokenizer, tn_pretrained_tokenizer(model, OUT));
    tn_tensors* inputs =
        NEW(tensors, tn_tokenizer_encode_batch(tokenizer, TEXTS("no"), EMPTY, OUT));
    tn_tensors* outputs = NEW(tensors, tn_graph_infer_named(module_of(model), inputs, NULL, OUT));
    ASSERT_CLOSE(tn_tensors_data(outputs, 0), expected(names[i]), 1e-5);
    // Beside longer texts, its tokens are packed with theirs.
    tn_tensor* row =
        TENSOR(tn_narrow(TENSOR(tn_pretrained_forward(model, THREE, EMPTY, OUT)), 0, 1, 1, OUT));
    if (i == 3) row = TENSOR(tn_select(row, 2, 0, OUT));
    ASSERT_CLOSE(TENSOR(tn_narrow(row, 1, 0, sizes_of(expected(names[i]))[1], OUT)),
                 expected(names[i]), 1e-5);
  }
}

static void decoders_match_transformers(void) {
  for (size_t i = 0; i < COUNT_OF(kDecoders); ++i) {
    set_context("%s", kDecoders[i]);
    tn_pretrained* model = named(kDecoders[i]);
    ASSERT_CLOSE(last_logits(model, PROMPT_ROW), expected(kDecoders[i]), 1e-5);
    FOR_EACH_VECTOR_TARGET
    ASSERT_SAME(finished(started(model, at_most(20))),
                expected(format_text("%s.ids", kDecoders[i])));
    tn_generation_options* options = at_most(20);
    SET(options, repetition_penalty, 1.7);
    SET(options, no_repeat_ngram_size, 2);
    ASSERT_SAME(finished(started(model, options)),
                expected(format_text("%s.penalised", kDecoders[i])));
  }
}

static void rotary_positions_stretch_in_five_ways(void) {
  const char* const kinds[] = {"linear", "dynamic", "yarn", "llama3", "longrope"};
  const char* copy = copied("chat");
  for (size_t i = 0; i < COUNT_OF(kinds); ++i) {
    set_context("%s", kinds[i]);
    write_text("copy/config.json", read_file(format_text(FOLDER("ropes/%s.json"), kinds[i]), NULL));
    ASSERT_CLOSE(last_logits(opened(copy), counting_tensor(TN_INT64, DIMS(1, 40))),
                 expected(format_text("rope.%s", kinds[i])), 1e-4);
  }
}

static void a_model_is_an_ordinary_module(void) {
  tn_pretrained* model = named("chat");
  assert_string_equal(TEXT(tn_pretrained_architecture(model, OUT)), "LlamaForCausalLM");
  CHECK_MODULE(module_of(model), PROMPT_ROW);
  CHECK_MODULE(module_of(named("reranker")), counting_tensor(TN_INT64, DIMS(2, 5)));
  assert_true(trains(model, "model.layers.1.mlp.gate_proj.weight"));
  assign(state_of(module_of(model), "model.embed_tokens.weight"),
         random_tensor(TN_FLOAT32, DIMS(330, 16)));
  ASSERT_SAME(state_of(module_of(model), "lm_head.weight"),
              state_of(module_of(model), "model.embed_tokens.weight"));
}

static void a_frozen_model_keeps_its_16_bits(void) {
  tn_pretrained* model = NEW(pretrained, tn_pretrained_open_frozen(FOLDER("chat"), NULL, OUT));
  assert_int_equal(dtype_of(state_of(module_of(model), "lm_head.weight")), TN_BFLOAT16);
  assert_false(trains(model, "model.norm.weight"));
  ASSERT_SAME(finished(started(model, at_most(20))), expected("chat.ids"));
}

static void a_saved_folder_opens_as_the_same_model(void) {
  const char* saved = temp_path("new/saved");
  OK(tn_pretrained_save(named("gpt2"), saved));
  ASSERT_CLOSE(last_logits(opened(saved), PROMPT_ROW), expected("gpt2"), 1e-5);
  tn_tensor_file* file = weights_in(temp_path("new/saved/model.safetensors"));
  ASSERT_SHAPE(TENSOR(tn_tensor_file_get(file, "transformer.h.0.mlp.c_fc.weight", OUT)), 8, 32);
  FAILS(tn_tensor_file_get(file, "lm_head.weight", OUT), TN_ERROR_NOT_FOUND, "lm_head");

  tn_pretrained* small = named("gpt2");
  OK(tn_module_quantize(module_of(small), TN_WEIGHT_FORMAT_INT4));
  OK(tn_pretrained_save(small, saved));
  ASSERT_CLOSE(last_logits(opened(saved), PROMPT_ROW), last_logits(small, PROMPT_ROW), 1e-5);

  OK(tn_pretrained_save(named("embedder"), temp_path("embedder")));
  ASSERT_CLOSE(embedded(opened(temp_path("embedder"))), expected("embedder"), 1e-5);
}

static void a_folder_may_be_at_any_path(void) {
  const char* folder = awkward_folder();
  const char* saved = format_text("%s/r\u00e9gl\u00e9", folder);
  const char* copy = copy_path(FOLDER("embedder"), format_text("%s/\u00e5", folder));
  for (int i = 0; i < 2; ++i) OK(tn_pretrained_save(opened(copy), saved));
  ASSERT_CLOSE(embedded(opened(saved)), expected("embedder"), 1e-5);
  assert_string_equal(names_in(folder), "r\u00e9gl\u00e9 \u00e5");
}

static void a_failed_save_changes_nothing(void) {
  temp_folder("out/model.safetensors");
  write_text("out/config.json", "old");
  FAILS(tn_pretrained_save(named("embedder"), temp_path("out")), TN_ERROR_IO, "directory");
  assert_string_equal(names_in(temp_path("out")), "config.json model.safetensors");
  assert_string_equal(read_file(temp_path("out/config.json"), NULL), "old");
  FAILS(tn_pretrained_save(named("chat"), temp_path("out/config.json/a")), TN_ERROR_IO, "create");
}

static void a_broken_folder_says_what_to_do(void) {
  FAILS(tn_pretrained_open("openai/gpt", NULL, OUT), TN_ERROR_IO, "hf download openai/gpt");
  FAILS(tn_pretrained_open(FOLDER("chat/config.json"), NULL, OUT), TN_ERROR_IO, "give the folder");
  FAILS(tn_pretrained_open(FOLDER("adapter"), NULL, OUT), TN_ERROR_FORMAT, "its base model");
  const char* copy = copied("roberta");
  const char* shard = "copy/model-00002-of-00002.safetensors";
  write_text(shard, "version https://git-lfs.github.com/spec/v1\n");
  FAILS(tn_pretrained_open(copy, NULL, OUT), TN_ERROR_FORMAT, "git lfs pull");
  assert_true(remove_path(temp_path(shard)));
  FAILS(tn_pretrained_open(copy, NULL, OUT), TN_ERROR_IO, "00002.safetensors is missing");
  assert_true(remove_path(temp_path("copy/model.safetensors.index.json")));
  FAILS(tn_pretrained_open(copy, NULL, OUT), TN_ERROR_IO, "download the weights");

  copied("chat");
  write_text("copy/tokenizer.json", "version https://git-lfs.github.com/spec/v1\n");
  write_text("copy/config.json",
             format_text("\xEF\xBB\xBF%s\r\n", read_file(FOLDER("chat/config.json"), NULL)));
  tn_pretrained* model = opened(copy);
  ASSERT_SAME(finished(started(model, at_most(20))), expected("chat.ids"));
  FAILS(tn_pretrained_generate(model, "a", NULL, NULL, OUT), TN_ERROR_FORMAT, "git lfs pull");
}

static void a_setting_that_is_not_followed_is_refused_by_name(void) {
  const struct {
    const char* members;
    tn_code code;
    const char* text;
  } cases[] = {
      {"\"model_type\": \"mamba\"", TN_ERROR_UNIMPLEMENTED, "optimum-cli export onnx"},
      {"\"architectures\": [\"LlamaForDancing\"]", TN_ERROR_UNIMPLEMENTED, "lacks that head"},
      {"\"hidden_act\": \"step\"", TN_ERROR_UNIMPLEMENTED, "hidden_act"},
      {"\"rope_scaling\": {\"type\": \"mrope\"}", TN_ERROR_UNIMPLEMENTED, "mrope"},
      {"\"partial_rotary_factor\": 0.5", TN_ERROR_UNIMPLEMENTED, "partial_rotary_factor"},
      {"\"quantization_config\": {\"bits\": 4}", TN_ERROR_UNIMPLEMENTED, "quantization_config"},
      {"\"num_hidden_layers\": 100000", TN_ERROR_FORMAT, "from 1 to 256"},
      {"\"num_hidden_layers\": 3", TN_ERROR_NOT_FOUND, "lack model.layers.2."},
      {"\"num_key_value_heads\": 3", TN_ERROR_FORMAT, "must divide"},
      {"\"vocab_size\": 16000000", TN_ERROR_SHAPE, "asks for (16000000, 16)"},
      {"\"attention_dropout\": 2", TN_ERROR_FORMAT, "probability"},
  };
  for (size_t i = 0; i < COUNT_OF(cases); ++i) {
    const char* copy = copied("chat");
    amend("copy/config.json", cases[i].members);
    FAILS(tn_pretrained_open(copy, NULL, OUT), cases[i].code, cases[i].text);
  }
}

// ---- Embedding, classifying and ranking ----

static void embeddings_follow_the_folders_modules(void) {
  tn_pretrained* model = named("embedder");
  ASSERT_CLOSE(embedded(model), expected("embedder"), 1e-5);
  ASSERT_CLOSE(TENSOR(tn_pretrained_forward(model, THREE, EMPTY, OUT)), expected("embedder"), 1e-5);
  ASSERT_SHAPE(TENSOR(tn_pretrained_embed(model, EMPTY, NULL, OUT)), 0, 6);
  assert_int_equal(GET(int64_t, tn_pretrained_get_max_length(model, OUT)), 12);
  OK(tn_pretrained_set_max_length(model, 3));
  ASSERT_SAME(TENSOR(tn_pretrained_embed(model, TEXTS("the kettle"), NULL, OUT)),
              TENSOR(tn_pretrained_embed(model, TEXTS("the ferry"), NULL, OUT)));
  FAILS(tn_pretrained_set_max_length(model, 43), TN_ERROR_OUT_OF_RANGE, "42 positions");

  const char* copy = copied("embedder");
  write_text("copy/config_sentence_transformers.json",
             "{\"prompts\": {\"q\": \"the \"}, \"default_prompt_name\": \"q\"}");
  ASSERT_SAME(TENSOR(tn_pretrained_embed(opened(copy), TEXTS("kettle"), NULL, OUT)),
              TENSOR(tn_pretrained_embed(named("embedder"), TEXTS("the kettle"), NULL, OUT)));
  write_text("copy/1_Pooling/config.json", "{\"pooling_mode\": \"median\"}");
  FAILS(tn_pretrained_embed(opened(copy), THREE, NULL, OUT), TN_ERROR_UNIMPLEMENTED, "median");
  assert_true(remove_path(temp_path("copy/1_Pooling/config.json")));
  FAILS(tn_pretrained_embed(opened(copy), THREE, NULL, OUT), TN_ERROR_IO, "subfolders");
}

static void note_progress(uintptr_t user, int64_t done, int64_t total) {
  ((int64_t*)user)[0] = done;
  ((int64_t*)user)[1] = total;
}

static void a_text_gets_the_same_row_in_any_company(void) {
  const char* const names[] = {"reranker", "roberta", "qwen2"};
  const char* texts[400];
  for (size_t i = 0; i < COUNT_OF(texts); ++i)
    texts[i] = format_text("%.*s", (int)random_int(1, 48),
                           "A ferry left the harbour at seven in the morning");
  int64_t progress[2] = {0};
  tn_monitor* monitor =
      NEW(monitor, tn_monitor_create(note_progress, (uintptr_t)progress, NULL, OUT));
  for (size_t n = 0; n < COUNT_OF(names); ++n) {
    tn_pretrained* model = named(names[n]);
    tn_tensor* all = TENSOR(tn_pretrained_embed(model, texts, COUNT_OF(texts), monitor, OUT));
    assert_true(progress[0] == 400 && progress[1] == 400);
    for (int64_t i = 0; i < 400; i += 37)
      ASSERT_CLOSE(TENSOR(tn_narrow(all, 0, i, 1, OUT)),
                   TENSOR(tn_pretrained_embed(model, &texts[i], 1, NULL, OUT)), 1e-5);
  }
  OK(tn_monitor_cancel(monitor));
  FAILS(tn_pretrained_embed(named("embedder"), THREE, monitor, OUT), TN_ERROR_CANCELLED, "cancel");
  FAILS(tn_pretrained_open(FOLDER("chat"), monitor, OUT), TN_ERROR_CANCELLED, "cancel");
  FAILS(tn_pretrained_embed(named("chat"), TEXTS("a", ""), NULL, OUT), TN_ERROR_INVALID_ARGUMENT,
        "texts[1] has no tokens");
}

static void texts_are_classified_and_ranked(void) {
  tn_pretrained* model = named("classifier");
  ASSERT_CLOSE(classified(model), expected("classifier"), 1e-5);
  assert_string_equal(tn_strings_data(NEW(strings, tn_pretrained_labels(model, OUT)), 1), "glad");
  tn_pretrained* reranker = named("reranker");
  tn_doubles* scores = NEW(doubles, tn_pretrained_rerank(reranker, "Is it on?", THREE, NULL, OUT));
  ASSERT_VALUES_CLOSE(expected("reranker"), tn_doubles_data(scores), 3, 1e-5);
  ASSERT_NEAR(
      item_of(TENSOR(tn_pretrained_classify(reranker, TEXTS("Is it on?"), TEXTS("no"), NULL, OUT))),
      1 / (1 + exp(-tn_doubles_data(scores)[1])), 1e-5);
  const double* pair =
      values_of(TENSOR(tn_pretrained_classify(model, TEXTS("a"), TEXTS("no"), NULL, OUT)));
  ASSERT_NEAR(
      *tn_doubles_data(NEW(doubles, tn_pretrained_rerank(model, "a", TEXTS("no"), NULL, OUT))),
      log(pair[1] / pair[0]), 1e-4);

  FAILS(tn_pretrained_classify(model, THREE, TEXTS("a"), NULL, OUT), TN_ERROR_INVALID_ARGUMENT,
        "pairs");
  FAILS(tn_pretrained_classify(named("chat"), THREE, EMPTY, NULL, OUT), TN_ERROR_INVALID_ARGUMENT,
        "LlamaForCausalLM cannot classify");
  FAILS(tn_pretrained_generate(model, "a", NULL, NULL, OUT), TN_ERROR_INVALID_ARGUMENT,
        "cannot generate");
  REFUSES_BAD_HANDLES(tn_pretrained_embed(BAD_HANDLE, THREE, NULL, OUT));
}

// ---- Generating ----

static void a_long_cache_gives_what_the_whole_text_gives(void) {
  const char* const names[] = {"chat", "qwen2"};
  // The cache outgrows its memory, and the longer prompt is read in two parts.
  const int64_t lengths[] = {3, 126, 530};
  for (size_t i = 0; i < 6; ++i) {
    tn_pretrained* model = named(names[i % 2]);
    int64_t ids[540];
    const int64_t length = lengths[i / 2];
    for (int64_t at = 0; at < length; ++at) ids[at] = random_int(6, 329);
    tn_generation_options* options = at_most(6);
    SET(options, min_new_tokens, 6);
    const double* fresh = values_of(finished(
        NEW(generation, tn_generation_from_ids(model, ids, (size_t)length, options, OUT))));
    for (int64_t at = length; at < length + 6; ++at) {
      const double* logits = values_of(last_logits(
          model, TENSOR(tn_tensor_create(ids, (size_t)at * 8, DIMS(1, at), TN_INT64, NULL, OUT))));
      ids[at] = (int64_t)fresh[at - length];
      for (int other = 2; other < 330; ++other) assert_true(logits[ids[at]] > logits[other] - 1e-4);
    }
  }
}

static void generation_ends_at_a_stop_or_a_limit(void) {
  tn_pretrained* model = named("qwen3");
  tn_generation_options* options = at_most(20);
  SET(options, no_repeat_ngram_size, 1);
  tn_generation* whole = started(model, options);
  assert_int_equal(GET(tn_finish_reason, tn_generation_finish_reason(whole, OUT)),
                   TN_FINISH_REASON_NONE);
  const double* ids = values_of(finished(whole));
  assert_int_equal(GET(tn_finish_reason, tn_generation_finish_reason(whole, OUT)),
                   TN_FINISH_REASON_LENGTH);
  FAILS(tn_generation_next(whole, NULL, OUT), TN_ERROR_STATE, "done");

  SET(options, stop_tokens, DIMS(5000, (int64_t)ids[4]));
  tn_generation* stopped = started(model, options);
  ASSERT_VALUES_CLOSE(finished(stopped), ids, 5, 0);
  assert_int_equal(GET(tn_finish_reason, tn_generation_finish_reason(stopped, OUT)),
                   TN_FINISH_REASON_STOP);
  SET(options, min_new_tokens, 5);
  assert_true(count_of(finished(started(model, options))) > 5);

  // Two letters in a row, past the start.
  const char* text = TEXT(tn_generation_text(whole, OUT));
  const char* cut = text + 4;
  while (cut[0] && ((cut[0] | cut[1]) & 0x80)) ++cut;
  const char* stop = format_text("%.2s", cut);
  SET(options, stop_tokens, EMPTY);
  SET(options, stop_strings, TEXTS(format_text("%c never", text[0] & 0x7F), stop));
  tn_generation* ended = started(model, options);
  finished(ended);
  assert_string_equal(TEXT(tn_generation_text(ended, OUT)),
                      format_text("%.*s", (int)(strstr(text, stop) - text), text));

  ASSERT_SHAPE(finished(started(model, at_most(0))), 0);
  options = at_most(1000);
  SET(options, min_new_tokens, 1000);
  ASSERT_SHAPE(finished(started(named("gpt2"), options)), 64 - 11);
  FAILS(tn_generation_from_ids(named("gpt2"), scratch(64, 8), 64, NULL, OUT), TN_ERROR_LIMIT,
        "context of 64");
  FAILS(tn_generation_from_ids(model, DIMS(330), NULL, OUT), TN_ERROR_OUT_OF_RANGE, "vocabulary");
  FAILS(tn_generation_from_ids(model, EMPTY, NULL, OUT), TN_ERROR_INVALID_ARGUMENT, "no ids");
}

// How often each of the two likeliest tokens is drawn, and any other.
static void count_draws(const tn_pretrained* model, tn_generation_options* options,
                        const double* likeliest, double shares[3]) {
  shares[0] = shares[1] = shares[2] = 0;
  for (int seed = 0; seed < 250; ++seed) {
    const size_t mark = scope_mark();
    SET(options, seed, seed);
    const double id = item_of(finished(started(model, options)));
    shares[id == likeliest[0] ? 0 : id == likeliest[1] ? 1 : 2] += 1.0 / 250;
    drop_since(mark);
  }
}

static void sampling_follows_the_probabilities(void) {
  tn_pretrained* model = named("gpt2");
  const double* p =
      values_of(TENSOR(tn_softmax(TENSOR(tn_mul_scalar(expected("gpt2"), 2, OUT)), 0, OUT)));
  int best[3] = {0};
  for (int rank = 0; rank < 3; ++rank) {
    double highest = 0;
    for (int id = 0; id < 330; ++id) {
      if (p[id] > highest && (rank == 0 || p[id] < p[best[rank - 1]])) highest = p[best[rank] = id];
    }
  }
  const double likeliest[] = {best[0], best[1]};
  const double both = p[best[0]] + p[best[1]];
  for (int limit = 0; limit < 4; ++limit) {
    set_context("limit %d", limit);
    tn_generation_options* options = at_most(1);
    SET(options, temperature, 0.5);
    if (limit == 1) SET(options, top_k, 2);
    if (limit == 2) SET(options, top_p, both - p[best[1]] / 2);
    if (limit == 3) SET(options, min_p, (p[best[1]] + p[best[2]]) / 2 / p[best[0]]);
    double shares[3];
    count_draws(model, options, likeliest, shares);
    ASSERT_NEAR(shares[0], p[best[0]] / (limit > 0 ? both : 1), 0.09);
    ASSERT_NEAR(shares[2], limit > 0 ? 0 : 1 - both, limit > 0 ? 0 : 0.09);
  }
  tn_generation_options* options = at_most(20);
  SET(options, temperature, 3);
  SET(options, min_new_tokens, 20);
  assert_string_not_equal(TEXT(tn_pretrained_generate(model, "a", options, NULL, OUT)),
                          TEXT(tn_pretrained_generate(model, "a", options, NULL, OUT)));
  SET(options, seed, 4);
  ASSERT_SAME(finished(started(model, options)), finished(started(model, options)));
}

static void a_chat_is_in_the_folders_form(void) {
  tn_pretrained* model = named("chat");
  tn_tokenizer* tokenizer = NEW(tokenizer, tn_pretrained_tokenizer(model, OUT));
  tn_ints* ids =
      NEW(ints, tn_tokenizer_encode_chat(tokenizer, TEXTS("user"), TEXTS("Hi"), true, OUT));
  tn_generation* chat =
      NEW(generation, tn_generation_from_chat(model, TEXTS("user"), TEXTS("Hi"), at_most(9), OUT));
  ASSERT_SAME(finished(chat),
              finished(NEW(generation, tn_generation_from_ids(model, tn_ints_data(ids),
                                                              GET(size_t, tn_ints_size(ids, OUT)),
                                                              at_most(9), OUT))));
  assert_string_equal(TEXT(tn_pretrained_chat(model, "Hi", at_most(9), NULL, OUT)),
                      TEXT(tn_generation_text(chat, OUT)));
  FAILS(tn_generation_from_chat(model, TEXTS("user"), EMPTY, NULL, OUT), TN_ERROR_INVALID_ARGUMENT,
        "a role for each");
  // An empty prompt starts from the model's first token.
  ASSERT_SAME(finished(NEW(generation, tn_generation_create(model, "", at_most(5), OUT))),
              finished(NEW(generation, tn_generation_from_ids(model, DIMS(2), at_most(5), OUT))));
}

static void a_cancelled_generation_can_go_on(void) {
  int64_t progress[2] = {0};
  tn_monitor* monitor =
      NEW(monitor, tn_monitor_create(note_progress, (uintptr_t)progress, NULL, OUT));
  tn_pretrained* model = named("chat");
  TEXT(tn_pretrained_generate(model, "a kettle", at_most(7), monitor, OUT));
  assert_true(progress[0] == 7 && progress[1] == 7);
  tn_generation* generation = started(model, at_most(20));
  drop(model);
  TEXT(tn_generation_next(generation, monitor, OUT));
  OK(tn_monitor_cancel(monitor));
  FAILS(tn_generation_next(generation, monitor, OUT), TN_ERROR_CANCELLED, "cancel");
  ASSERT_SAME(finished(OWN(generation, tn_generation_retain(generation))), expected("chat.ids"));
}

static void options_come_from_the_folder(void) {
  const char* copy = copied("chat");
  amend("copy/generation_config.json",
        "\"do_sample\": true, \"temperature\": 0.7, \"top_p\": 0.9, \"min_p\": 0.1, "
        "\"max_length\": 15,"
        "\"repetition_penalty\": 1.1, \"no_repeat_ngram_size\": 3, \"min_new_tokens\": 4, "
        "\"stop_strings\": \"~~~\"");
  tn_pretrained* model = opened(copy);
  ASSERT_SHAPE(finished(started(model, NULL)), 4);
  tn_generation_options* given =
      NEW(generation_options, tn_pretrained_generation_options(model, OUT));
  ASSERT_NEAR(GET(double, tn_generation_options_get_temperature(given, OUT)), 0.7, 0);
  ASSERT_NEAR(GET(double, tn_generation_options_get_top_p(given, OUT)), 0.9, 0);
  ASSERT_NEAR(GET(double, tn_generation_options_get_min_p(given, OUT)), 0.1, 0);
  ASSERT_NEAR(GET(double, tn_generation_options_get_repetition_penalty(given, OUT)), 1.1, 0);
  assert_int_equal(GET(int64_t, tn_generation_options_get_top_k(given, OUT)), 50);
  assert_int_equal(GET(int64_t, tn_generation_options_get_no_repeat_ngram_size(given, OUT)), 3);
  assert_int_equal(GET(int64_t, tn_generation_options_get_min_new_tokens(given, OUT)), 4);
  assert_int_equal(GET(int64_t, tn_generation_options_get_max_new_tokens(given, OUT)), 15);
  assert_string_equal(
      tn_strings_data(NEW(strings, tn_generation_options_get_stop_strings(given, OUT)), 0), "~~~");

  tn_generation_options* options =
      OWN(generation_options, tn_generation_options_retain(at_most(3)));
  bool is_set = false;
  SET(options, seed, UINT64_MAX);
  assert_int_equal(GET(uint64_t, tn_generation_options_get_seed(options, &is_set, OUT)),
                   UINT64_MAX);
  assert_true(is_set);
  assert_false(GET(bool, tn_generation_options_equal(options, at_most(3), OUT)));
  OK(tn_generation_options_clear_seed(options));
  assert_true(GET(bool, tn_generation_options_equal(options, at_most(3), OUT)));
  SET(options, stop_tokens, DIMS(4, 5));
  ASSERT_INTS(tn_generation_options_get_stop_tokens(options, OUT), DIMS(4, 5));
  assert_string_equal(TEXT(tn_generation_options_to_string(options, OUT)),
                      "GenerationOptions(max_new_tokens=3, stop_tokens=[4, 5])");
  SET(options, temperature, NAN);
  FAILS(tn_generation_create(model, "a", options, OUT), TN_ERROR_INVALID_ARGUMENT, "temperature");

  amend("copy/generation_config.json", "\"num_beams\": 4");
  FAILS(tn_generation_create(opened(copy), "a", NULL, OUT), TN_ERROR_UNIMPLEMENTED, "num_beams");
  const double first = values_of(expected("chat.ids"))[0];
  amend("copy/generation_config.json", format_text("\"suppress_tokens\": [%.0f]", first));
  assert_true(item_of(finished(started(opened(copy), at_most(1)))) != first);
}

typedef struct {
  tn_pretrained* model;
  tn_generation_options* options;
  tn_string* text;
  tn_tensor* rows;
} shared_work;

static void* work_on_model(void* argument) {
  shared_work* work = argument;
  tn_error* error = tn_pretrained_embed(work->model, THREE, NULL, &work->rows);
  return error ? error : tn_pretrained_chat(work->model, "Hi", work->options, NULL, &work->text);
}

static void threads_share_a_model(void) {
  tn_pretrained* model = OWN(pretrained, tn_pretrained_retain(named("chat")));
  shared_work works[4];
  pthread_t threads[4];
  for (int i = 0; i < 4; ++i) {
    works[i] = (shared_work){model, at_most(30), NULL, NULL};
    assert_int_equal(pthread_create(&threads[i], NULL, work_on_model, &works[i]), 0);
  }
  void* errors[4];
  for (int i = 0; i < 4; ++i) pthread_join(threads[i], &errors[i]);
  for (int i = 0; i < 4; ++i) {
    OK(errors[i]);
    ASSERT_CLOSE(own_tensor(works[i].rows), embedded(model), 1e-6);
    assert_string_equal(own_text(works[i].text),
                        TEXT(tn_pretrained_chat(model, "Hi", at_most(30), NULL, OUT)));
  }
}

static void tasks_follow_a_model_to_a_gpu(void) {
  tn_pretrained* decoder = named("qwen2");
  tn_pretrained* embedder = named("embedder");
  OK(tn_module_to_device(module_of(decoder), cuda_device()));
  OK(tn_module_to_device(module_of(embedder), cuda_device()));
  ASSERT_SAME(finished(started(decoder, at_most(4))),
              TENSOR(tn_narrow(expected("qwen2.ids"), 0, 0, 4, OUT)));
  ASSERT_CLOSE(embedded(embedder), expected("embedder"), 1e-4);
}

static void exports_of_other_architectures_do_the_same_tasks(void) {
#if TENON_HAS_ONNX
  ASSERT_CLOSE(embedded(named("export_embedder")), expected("export_embedder"), 1e-5);
  tn_pretrained* classifier = named("export_classifier");
  ASSERT_CLOSE(classified(classifier), expected("export_classifier"), 1e-5);
  ASSERT_CLOSE(
      TENSOR(tn_softmax(TENSOR(tn_pretrained_forward(classifier, THREE, EMPTY, OUT)), 1, OUT)),
      expected("export_classifier"), 1e-5);
  ASSERT_SAME(finished(started(named("export_decoder"), at_most(20))),
              expected("export_decoder.ids"));
  ASSERT_SAME(finished(started(named("export_t5"), at_most(20))), expected("export_t5.ids"));
  FAILS(tn_pretrained_save(classifier, temp_path("saved")), TN_ERROR_UNIMPLEMENTED, "ONNX export");
#else
  FAILS(tn_pretrained_open(FOLDER("export_embedder"), NULL, OUT), TN_ERROR_UNIMPLEMENTED, "ONNX");
#endif
}

// ---- Fine-tuning ----

static tn_tensor* loss_of(const tn_pretrained* model) {
  return TENSOR(tn_cross_entropy_loss(TENSOR(tn_pretrained_forward(model, THREE, EMPTY, OUT)),
                                      VECTOR(TN_INT64, 1, 0, 1), NULL, OUT));
}

static void train_until_the_loss_falls(const tn_pretrained* model) {
  tn_module* module = module_of(model);
  tn_optimizer* optimizer =
      NEW(optimizer, tn_optimizer_create_for_module(
                         NEW(optimizer_options, tn_adamw_options_create(0.03, OUT)), module, OUT));
  const double first = item_of(loss_of(model));
  OK(tn_module_train(module, true));
  for (int step = 0; step < 40; ++step) {
    OK(tn_optimizer_zero_grad(optimizer, true));
    OK(tn_tensor_backward(loss_of(model), NULL, false));
    OK(tn_optimizer_step(optimizer));
  }
  OK(tn_module_eval(module));
  assert_true(item_of(loss_of(model)) < 0.95 * first);
}

static tn_pretrained* with_new_head(const char* folder) {
  return NEW(pretrained, tn_pretrained_open_with_head(folder, TN_HEAD_SEQUENCE_CLASSIFICATION,
                                                      TEXTS("a", "b"), NULL, NULL, OUT));
}

static void gradients_match_pytorch_and_dropout_follows_the_mode(void) {
  tn_pretrained* model = named("classifier");
  OK(tn_tensor_backward(loss_of(model), NULL, false));
  tn_tensor* table = TENSOR(tn_module_get_parameter(
      module_of(model), "distilbert.embeddings.position_embeddings.weight", OUT));
  ASSERT_CLOSE(TENSOR(tn_mul_scalar(TENSOR(tn_tensor_get_grad(table, OUT)), 1e3, OUT)),
               TENSOR(tn_mul_scalar(expected("classifier.gradient"), 1e3, OUT)), 1e-4);
  OK(tn_module_train(module_of(model), true));
  assert_true(item_of(loss_of(model)) != item_of(loss_of(model)));
  ASSERT_CLOSE(classified(model), expected("classifier"), 1e-5);
}

static void a_new_head_trains_on_a_frozen_base(void) {
  tn_pretrained* model = with_new_head(FOLDER("old_bert"));
  tn_tensor* before = embedded(model);
  OK(tn_pretrained_freeze_base(model, true));
  assert_true(trains(model, "bert.pooler.dense.weight"));
  train_until_the_loss_falls(model);
  ASSERT_SAME(embedded(model), before);
  OK(tn_pretrained_freeze_base(model, false));
  assert_true(trains(model, "bert.embeddings.word_embeddings.weight"));
  OK(tn_pretrained_save(model, temp_path("saved")));
  tn_pretrained* again = opened(temp_path("saved"));
  ASSERT_SAME(classified(again), classified(model));
  assert_string_equal(tn_strings_data(NEW(strings, tn_pretrained_labels(again, OUT)), 1), "b");

  ASSERT_CLOSE(
      embedded(NEW(pretrained, tn_pretrained_open_with_head(FOLDER("old_bert"), TN_HEAD_NONE, EMPTY,
                                                            NULL, NULL, OUT))),
      before, 1e-6);
  train_until_the_loss_falls(with_new_head(FOLDER("embedder")));
  FAILS(tn_pretrained_open_with_head(FOLDER("chat"), TN_HEAD_MASKED_LM, EMPTY, NULL, NULL, OUT),
        TN_ERROR_UNIMPLEMENTED, "LlamaForMaskedLM");
  FAILS(tn_pretrained_open_with_head(FOLDER("roberta"), TN_HEAD_TOKEN_CLASSIFICATION, EMPTY, NULL,
                                     NULL, OUT),
        TN_ERROR_INVALID_ARGUMENT, "needs labels");
  FAILS(tn_pretrained_open_with_head(FOLDER("roberta"), TN_HEAD_TOKEN_CLASSIFICATION,
                                     TEXTS("a", "a"), NULL, NULL, OUT),
        TN_ERROR_INVALID_ARGUMENT, "twice");
  FAILS(tn_pretrained_open_with_head(FOLDER("roberta"), 7, EMPTY, NULL, NULL, OUT),
        TN_ERROR_INVALID_ARGUMENT, "tn_head");
}

static void adapters_train_save_load_and_merge(void) {
  const char* const folders[] = {FOLDER("old_bert"), FOLDER("gpt2")};
  for (size_t i = 0; i < 2; ++i) {
    tn_pretrained* model = with_new_head(folders[i]);
    tn_tensor* before = classified(model);
    OK(tn_pretrained_add_lora(model, 2, 4, 0.1, EMPTY, NULL));
    ASSERT_CLOSE(classified(model), before, 1e-6);
    FAILS(tn_pretrained_add_lora(model, 2, 4, 0, EMPTY, NULL), TN_ERROR_STATE, "already");
    train_until_the_loss_falls(model);
    tn_tensor* tuned = classified(model);

    OK(tn_pretrained_save_lora(model, temp_path("lora")));
    tn_pretrained* other = with_new_head(folders[i]);
    OK(tn_pretrained_load_lora(other, temp_path("lora")));
    ASSERT_SAME(classified(other), tuned);
    OK(tn_pretrained_save(model, temp_path("whole")));
    ASSERT_CLOSE(classified(opened(temp_path("whole"))), tuned, 1e-5);
    OK(tn_pretrained_merge_lora(model));
    ASSERT_CLOSE(classified(model), tuned, 1e-5);
    FAILS(tn_pretrained_merge_lora(model), TN_ERROR_STATE, "no adapters");
  }
}

static void an_adapter_sits_beside_small_weights(void) {
  tn_pretrained* model = NEW(pretrained, tn_pretrained_open_frozen(FOLDER("gpt2"), NULL, OUT));
  OK(tn_module_quantize(module_of(model), TN_WEIGHT_FORMAT_INT8));
  FAILS(tn_pretrained_add_lora(model, 2, 2, 0, TEXTS("proj"), NULL), TN_ERROR_NOT_FOUND, "'proj'");
  FAILS(tn_pretrained_add_lora(model, 0, 2, 0, EMPTY, NULL), TN_ERROR_INVALID_ARGUMENT, "rank");
  OK(tn_pretrained_add_lora(model, 2, 2, 0, TEXTS("mlp.c_proj", "lm_head"), NULL));
  assert_true(trains(model, "lm_head.lora_B.weight"));
  assign(state_of(module_of(model), "lm_head.lora_B.weight"),
         random_tensor(TN_FLOAT32, DIMS(330, 2)));
  assign(state_of(module_of(model), "transformer.h.0.mlp.c_proj.lora_B.weight"),
         random_tensor(TN_FLOAT32, DIMS(8, 2)));
  tn_tensor* logits = last_logits(model, PROMPT_ROW);
  tn_tensor* ids = finished(started(model, at_most(5)));
  OK(tn_pretrained_merge_lora(model));
  ASSERT_SAME(finished(started(model, at_most(5))), ids);
  // The output layer is no longer the embedding.
  OK(tn_pretrained_save(model, temp_path("saved")));
  ASSERT_CLOSE(last_logits(opened(temp_path("saved")), PROMPT_ROW), logits, 1e-5);
}

static void a_quantized_head_trains_beside_adapters(void) {
  // Its rows are too short for tn_module_quantize, which would do the same to a real model's.
  tn_pretrained* model = with_new_head(FOLDER("chat"));
  OK(tn_module_to_dtype(MODULE(tn_module_get_module(module_of(model), "score", OUT)), TN_BFLOAT16));
  OK(tn_pretrained_add_lora(model, 2, 2, 0, EMPTY, NULL));
  assert_true(trains(model, "score.weight"));
  assert_int_equal(dtype_of(state_of(module_of(model), "score.weight")), TN_FLOAT32);
}

static void pefts_adapter_loads_or_changes_nothing(void) {
  tn_pretrained* model = named("classifier");
  const char* copy = copied("adapter");
  amend("copy/adapter_config.json", "\"r\": 3");
  FAILS(tn_pretrained_load_lora(model, copy), TN_ERROR_SHAPE, "needs (");
  amend("copy/adapter_config.json", "\"use_dora\": true");
  FAILS(tn_pretrained_load_lora(model, copy), TN_ERROR_UNIMPLEMENTED, "use_dora");
  FAILS(tn_pretrained_load_lora(named("chat"), FOLDER("adapter")), TN_ERROR_NOT_FOUND, "none of");
  tn_pretrained* answerer = named("answerer");
  FAILS(tn_pretrained_load_lora(answerer, FOLDER("adapter")), TN_ERROR_NOT_FOUND,
        "classifier.bias");
  assert_true(trains(answerer, "distilbert.transformer.layer.0.ffn.lin1.weight"));
  FAILS(tn_pretrained_save_lora(model, copy), TN_ERROR_STATE, "no adapters");
  OK(tn_pretrained_load_lora(model, FOLDER("adapter")));
  ASSERT_CLOSE(classified(model), expected("adapter"), 1e-5);
}

TEST_MAIN(TEST(encoders_match_transformers_in_every_kind_of_checkpoint),
          TEST(decoders_match_transformers), TEST(rotary_positions_stretch_in_five_ways),
          TEST(a_model_is_an_ordinary_module), TEST(a_frozen_model_keeps_its_16_bits),
          TEST(a_saved_folder_opens_as_the_same_model), TEST(a_folder_may_be_at_any_path),
          TEST(a_failed_save_changes_nothing), TEST(a_broken_folder_says_what_to_do),
          TEST(a_setting_that_is_not_followed_is_refused_by_name),
          TEST(embeddings_follow_the_folders_modules),
          TEST(a_text_gets_the_same_row_in_any_company), TEST(texts_are_classified_and_ranked),
          TEST(a_long_cache_gives_what_the_whole_text_gives),
          TEST(generation_ends_at_a_stop_or_a_limit), TEST(sampling_follows_the_probabilities),
          TEST(a_chat_is_in_the_folders_form), TEST(a_cancelled_generation_can_go_on),
          TEST(options_come_from_the_folder), TEST(threads_share_a_model),
          TEST(tasks_follow_a_model_to_a_gpu),
          TEST(exports_of_other_architectures_do_the_same_tasks),
          TEST(gradients_match_pytorch_and_dropout_follows_the_mode),
          TEST(a_new_head_trains_on_a_frozen_base), TEST(adapters_train_save_load_and_merge),
          TEST(an_adapter_sits_beside_small_weights), TEST(a_quantized_head_trains_beside_adapters),
          TEST(pefts_adapter_loads_or_changes_nothing))
