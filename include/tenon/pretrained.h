/**
 * @file
 * Models from Hugging Face folders: embedding, classifying, reranking, generating and fine-tuning.
 * These functions are in `libtenon_pretrained` (pkg-config `tenon-pretrained`), and tenon.h does
 * not include this header.
 *
 * Many threads may run tasks on one model at once. Text is UTF-8.
 */
#ifndef TENON_PRETRAINED_H
#define TENON_PRETRAINED_H

#include <tenon/base.h>
#include <tenon/tokenizer.h>

TN_BEGIN_DECLS

/** A model with its tokenizer and its folder's settings. */
typedef struct tn_pretrained tn_pretrained;
/** How tokens are picked, and when generation stops. */
typedef struct tn_generation_options tn_generation_options;
/** A text that is being generated, a token at a time. One thread may use it at a time. */
typedef struct tn_generation tn_generation;

/** What a model ends with: one of ::tn_head_values. */
typedef int32_t tn_head;
/** The values of ::tn_head. */
enum tn_head_values {
  TN_HEAD_NONE = 0, /**< The base model alone, as transformers' `AutoModel` gives it. */
  TN_HEAD_SEQUENCE_CLASSIFICATION = 1, /**< A logit for each label. */
  TN_HEAD_TOKEN_CLASSIFICATION = 2,    /**< A logit for each token and label. */
  TN_HEAD_QUESTION_ANSWERING = 3,      /**< Logits of the answer's first and last tokens. */
  TN_HEAD_MASKED_LM = 4,               /**< Logits of the token at each place. */
  TN_HEAD_CAUSAL_LM = 5,               /**< Logits of the token after each place. */
  TN_HEAD_IMAGE_CLASSIFICATION = 6     /**< A logit for each label of an image. */
};

/** Why a generation ended: one of ::tn_finish_reason_values. */
typedef int32_t tn_finish_reason;
/** The values of ::tn_finish_reason. */
enum tn_finish_reason_values {
  TN_FINISH_REASON_NONE = 0,  /**< It has not ended yet. */
  TN_FINISH_REASON_STOP = 1,  /**< It met a stop token or a stop string. */
  TN_FINISH_REASON_LENGTH = 2 /**< It reached `max_new_tokens`, or filled the model's context. */
};

/** @name Opening and saving
 * @{ */

/**
 * Opens a folder with `config.json` and weights as safetensors or `.bin`, in float32 and eval mode.
 * The families are BERT, DistilBERT, RoBERTa, XLM-R, MPNet, GPT-2, Llama, Mistral, Qwen2, Qwen3,
 * Whisper, ViT and ResNet. For another, or without such weights, it opens the folder's ONNX export.
 *
 * Fails with ::TN_ERROR_IO if a file is missing, with ::TN_ERROR_FORMAT if one is damaged or a Git
 * LFS pointer, and with ::TN_ERROR_UNIMPLEMENTED for an architecture or a setting that Tenon lacks.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_open(const char* folder,
                                                TN_OPTIONAL const tn_monitor* monitor,
                                                tn_pretrained** out);
/**
 * Does what tn_pretrained_open() does, but freezes the weights: use it for inference, or to train
 * only adapters. Matrices that 16 bits hold exactly are kept so, which halves their memory and the
 * time of decoding. The arithmetic is float32 either way.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_open_frozen(const char* folder,
                                                       TN_OPTIONAL const tn_monitor* monitor,
                                                       tn_pretrained** out);
/**
 * Does what tn_pretrained_open() does, but puts `head` on the folder's base model. A classifier has
 * an output for each of `labels`, and other heads take none. The last layer of a classifier, and
 * what else the folder lacks of the head, is drawn from `generator`.
 *
 * Fails with ::TN_ERROR_UNIMPLEMENTED if the family has no such head.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_open_with_head(const char* folder, tn_head head,
                                                          const char* const* labels, size_t count,
                                                          TN_OPTIONAL tn_generator* generator,
                                                          TN_OPTIONAL const tn_monitor* monitor,
                                                          tn_pretrained** out);
/** Adds a reference to a ::tn_pretrained and returns it, or NULL if it is not one. */
TN_API tn_pretrained* tn_pretrained_retain(TN_OPTIONAL tn_pretrained* handle);
/** Drops a reference to a ::tn_pretrained. The last one frees it. */
TN_API void tn_pretrained_destroy(TN_OPTIONAL tn_pretrained* handle);
/**
 * Writes a folder that transformers and tn_pretrained_open() load, with the tokenizer and the other
 * settings. Adapters are merged in the files, and 8-bit and 4-bit weights are widened. It creates
 * the folder if need be, and replaces all these files or none.
 *
 * Fails with ::TN_ERROR_IO if a file cannot be written, and with ::TN_ERROR_UNIMPLEMENTED for an
 * ONNX export.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_save(const tn_pretrained* model, const char* folder);

/**
 * Gives the model's own module: a Graph with transformers' inputs, outputs and parameter names.
 * What you train, quantize or move there is what the tasks run.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_module(const tn_pretrained* model, tn_module** out);
/** Gives the folder's tokenizer. Fails as tn_tokenizer_load() does if the folder lacks one. */
TN_API TN_MUST_USE tn_error* tn_pretrained_tokenizer(const tn_pretrained* model,
                                                     tn_tokenizer** out);
/** Gives transformers' name of the model's class, such as `BertForSequenceClassification`. */
TN_API TN_MUST_USE tn_error* tn_pretrained_architecture(const tn_pretrained* model,
                                                        tn_string** out);
/** Lists a classifier's labels, in the order of its outputs. Other models have none. */
TN_API TN_MUST_USE tn_error* tn_pretrained_labels(const tn_pretrained* model, tn_strings** out);
/**
 * Sets the count of tokens to which a text or a pair is cut before it is embedded, classified or
 * ranked. The default is the folder's. Fails with ::TN_ERROR_OUT_OF_RANGE unless the model has
 * that many positions.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_set_max_length(tn_pretrained* model, int64_t tokens);
/** Gives the count of tokens to which a text is cut before it is embedded, classified or ranked. */
TN_API TN_MUST_USE tn_error* tn_pretrained_get_max_length(const tn_pretrained* model, int64_t* out);

/** @} */
/** @name Tasks
 * @{ */

/**
 * Gives a float32 row for each text, in the host's memory. The pooling, dense layers and
 * normalisation are those of the folder's `modules.json`; without it, a row is the mean over the
 * tokens. Progress counts texts. Fails with ::TN_ERROR_INVALID_ARGUMENT for a model that takes no
 * text.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_embed(const tn_pretrained* model,
                                                 const char* const* texts, size_t count,
                                                 TN_OPTIONAL const tn_monitor* monitor,
                                                 tn_tensor** out);
/**
 * Gives the probability of each label for each text, as (texts, labels) in the host's memory. There
 * are no `pairs`, or a second text for each. With one label, or labels that do not exclude each
 * other, it is a sigmoid, and a regression gives its plain outputs. Progress counts texts. Fails
 * with ::TN_ERROR_INVALID_ARGUMENT unless the model classifies sequences.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_classify(const tn_pretrained* model,
                                                    const char* const* texts, size_t count,
                                                    TN_DEFAULT(NULL) const char* const* pairs,
                                                    size_t pair_count,
                                                    TN_OPTIONAL const tn_monitor* monitor,
                                                    tn_tensor** out);
/**
 * Gives a cross-encoder's score of each text for the query, where higher is more relevant. It is
 * the logit, or with two labels the second less the first. Progress counts texts. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT unless the model classifies sequences with one label or two.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_rerank(const tn_pretrained* model, const char* query,
                                                  const char* const* texts, size_t count,
                                                  TN_OPTIONAL const tn_monitor* monitor,
                                                  tn_doubles** out);
/**
 * Gives the text that continues `prompt`. Without `options`, it follows the folder's. Progress
 * counts tokens. Fails with ::TN_ERROR_INVALID_ARGUMENT unless the model generates text, and with
 * ::TN_ERROR_LIMIT if the prompt fills its context.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_generate(
    const tn_pretrained* model, const char* prompt,
    TN_OPTIONAL const tn_generation_options* options, TN_OPTIONAL const tn_monitor* monitor,
    tn_string** out);
/**
 * Gives the assistant's answer to one message of a user, in the folder's chat form. It fails as
 * tn_pretrained_generate() and tn_tokenizer_encode_chat() do.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_chat(const tn_pretrained* model, const char* message,
                                                TN_OPTIONAL const tn_generation_options* options,
                                                TN_OPTIONAL const tn_monitor* monitor,
                                                tn_string** out);

/** @} */
/** @name Streamed generation
 * @{ */

/**
 * Starts to continue `prompt`. The model first runs in tn_generation_next(). Without `options`, it
 * follows the folder's. Fails with ::TN_ERROR_INVALID_ARGUMENT unless the model generates text, and
 * with ::TN_ERROR_LIMIT if the prompt fills its context.
 */
TN_API TN_MUST_USE tn_error* tn_generation_create(const tn_pretrained* model, const char* prompt,
                                                  TN_OPTIONAL const tn_generation_options* options,
                                                  tn_generation** out);
/**
 * Does what tn_generation_create() does, for the assistant's next turn in a conversation. It takes
 * roles and messages, and fails, as tn_tokenizer_encode_chat() does.
 */
TN_API TN_MUST_USE tn_error* tn_generation_from_chat(
    const tn_pretrained* model, const char* const* roles, size_t role_count,
    const char* const* messages, size_t message_count,
    TN_OPTIONAL const tn_generation_options* options, tn_generation** out);
/**
 * Does what tn_generation_create() does, for a prompt of token ids. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT if there are none.
 */
TN_API TN_MUST_USE tn_error* tn_generation_from_ids(
    const tn_pretrained* model, const int64_t* ids, size_t count,
    TN_OPTIONAL const tn_generation_options* options, tn_generation** out);
/** Adds a reference to a ::tn_generation and returns it, or NULL if it is not one. */
TN_API tn_generation* tn_generation_retain(TN_OPTIONAL tn_generation* handle);
/** Drops a reference to a ::tn_generation. The last one frees it. */
TN_API void tn_generation_destroy(TN_OPTIONAL tn_generation* handle);
/**
 * Generates one token, and gives the text that it completes. That may be empty, as when a character
 * takes several tokens. A call that is cancelled may be made again. Fails with ::TN_ERROR_STATE
 * once the generation is done, and with ::TN_ERROR_BUSY while another thread uses it.
 */
TN_API TN_MUST_USE tn_error* tn_generation_next(tn_generation* generation,
                                                TN_OPTIONAL const tn_monitor* monitor,
                                                tn_string** out);
/** Tells whether it has met a stop token or a stop string, or has run out of tokens. */
TN_API TN_MUST_USE tn_error* tn_generation_is_done(const tn_generation* generation, bool* out);
/** Tells whether the generation came to a stop of its own, was cut short, or is still going. */
TN_API TN_MUST_USE tn_error* tn_generation_finish_reason(const tn_generation* generation,
                                                         tn_finish_reason* out);
/** Gives the new tokens so far, with the stop token that ended them. */
TN_API TN_MUST_USE tn_error* tn_generation_ids(const tn_generation* generation, tn_ints** out);
/** Gives the new text so far, without special tokens or the stop string. */
TN_API TN_MUST_USE tn_error* tn_generation_text(const tn_generation* generation, tn_string** out);

/** @} */
/** @name Generation options
 * @{ */

/** Creates options for greedy generation, which stops at the model's own stop tokens. */
TN_API TN_MUST_USE tn_error* tn_generation_options_create(tn_generation_options** out);
/**
 * Gives a copy of the options in the folder's `generation_config.json`. Fails with
 * ::TN_ERROR_UNIMPLEMENTED for a setting that Tenon lacks, such as beam search.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_generation_options(const tn_pretrained* model,
                                                              tn_generation_options** out);
/** Adds a reference to a ::tn_generation_options and returns it, or NULL if it is not one. */
TN_API tn_generation_options* tn_generation_options_retain(
    TN_OPTIONAL tn_generation_options* handle);
/** Drops a reference to a ::tn_generation_options. The last one frees it. */
TN_API void tn_generation_options_destroy(TN_OPTIONAL tn_generation_options* handle);
/** Prints the options that are not at their defaults. */
TN_API TN_MUST_USE tn_error* tn_generation_options_to_string(const tn_generation_options* options,
                                                             tn_string** out);
/** Tells whether two sets of options are equal in every field. */
TN_API TN_MUST_USE tn_error* tn_generation_options_equal(const tn_generation_options* a,
                                                         const tn_generation_options* b, bool* out);

/** Sets the most tokens to generate. The default is 256. Generation also ends when the model's
 * context is full. */
TN_API TN_MUST_USE tn_error* tn_generation_options_set_max_new_tokens(
    tn_generation_options* options, int64_t value);
/** Gives `max_new_tokens`: the most tokens to generate. */
TN_API TN_MUST_USE tn_error* tn_generation_options_get_max_new_tokens(
    const tn_generation_options* options, int64_t* out);
/** Sets what the logits are divided by before a token is drawn. The default is 0, which picks the
 * likeliest token. */
TN_API TN_MUST_USE tn_error* tn_generation_options_set_temperature(tn_generation_options* options,
                                                                   double value);
/** Gives `temperature`: what the logits are divided by before a token is drawn. */
TN_API TN_MUST_USE tn_error* tn_generation_options_get_temperature(
    const tn_generation_options* options, double* out);
/** Sets how many of the likeliest tokens may be drawn. The default is 0, which is all. */
TN_API TN_MUST_USE tn_error* tn_generation_options_set_top_k(tn_generation_options* options,
                                                             int64_t value);
/** Gives `top_k`: how many of the likeliest tokens may be drawn. */
TN_API TN_MUST_USE tn_error* tn_generation_options_get_top_k(const tn_generation_options* options,
                                                             int64_t* out);
/** Sets the share of the probability that the tokens to draw from make up. The default is 1. */
TN_API TN_MUST_USE tn_error* tn_generation_options_set_top_p(tn_generation_options* options,
                                                             double value);
/** Gives `top_p`: the share of the probability that the tokens to draw from make up. */
TN_API TN_MUST_USE tn_error* tn_generation_options_get_top_p(const tn_generation_options* options,
                                                             double* out);
/** Sets the least probability of a token to draw, as a share of the highest. The default is 0. */
TN_API TN_MUST_USE tn_error* tn_generation_options_set_min_p(tn_generation_options* options,
                                                             double value);
/** Gives `min_p`: the least probability of a token to draw, as a share of the highest. */
TN_API TN_MUST_USE tn_error* tn_generation_options_get_min_p(const tn_generation_options* options,
                                                             double* out);
/** Sets the factor that lowers the logits of tokens that have occurred. The default is 1. */
TN_API TN_MUST_USE tn_error* tn_generation_options_set_repetition_penalty(
    tn_generation_options* options, double value);
/** Gives `repetition_penalty`: the factor that lowers the logits of tokens that have occurred. */
TN_API TN_MUST_USE tn_error* tn_generation_options_get_repetition_penalty(
    const tn_generation_options* options, double* out);
/** Sets the length of the runs of tokens that may not occur twice. The default is 0, which allows
 * all. */
TN_API TN_MUST_USE tn_error* tn_generation_options_set_no_repeat_ngram_size(
    tn_generation_options* options, int64_t value);
/** Gives `no_repeat_ngram_size`: the length of the runs of tokens that may not occur twice. */
TN_API TN_MUST_USE tn_error* tn_generation_options_get_no_repeat_ngram_size(
    const tn_generation_options* options, int64_t* out);
/** Sets how many tokens come before a stop token may. The default is 0. */
TN_API TN_MUST_USE tn_error* tn_generation_options_set_min_new_tokens(
    tn_generation_options* options, int64_t value);
/** Gives `min_new_tokens`: how many tokens come before a stop token may. */
TN_API TN_MUST_USE tn_error* tn_generation_options_get_min_new_tokens(
    const tn_generation_options* options, int64_t* out);
/** Sets the seed of the draws, so that a generation can be repeated. */
TN_API TN_MUST_USE tn_error* tn_generation_options_set_seed(tn_generation_options* options,
                                                            uint64_t value);
/** Unsets `seed`, so that each generation draws other tokens. That is the default. */
TN_API TN_MUST_USE tn_error* tn_generation_options_clear_seed(tn_generation_options* options);
/** Gives `seed`: the seed of the draws. If it is not set, `is_set` is false and the value is 0. */
TN_API TN_MUST_USE tn_error* tn_generation_options_get_seed(const tn_generation_options* options,
                                                            bool* is_set, uint64_t* out);
/** Sets the tokens that end a generation, beside the model's own. The default is none. */
TN_API TN_MUST_USE tn_error* tn_generation_options_set_stop_tokens(tn_generation_options* options,
                                                                   const int64_t* values,
                                                                   size_t count);
/** Gives `stop_tokens`: the tokens that end a generation, beside the model's own. */
TN_API TN_MUST_USE tn_error* tn_generation_options_get_stop_tokens(
    const tn_generation_options* options, tn_ints** out);
/** Sets the texts that end a generation, and are left out of it. The default is none. */
TN_API TN_MUST_USE tn_error* tn_generation_options_set_stop_strings(tn_generation_options* options,
                                                                    const char* const* values,
                                                                    size_t count);
/** Gives `stop_strings`: the texts that end a generation, and are left out of it. */
TN_API TN_MUST_USE tn_error* tn_generation_options_get_stop_strings(
    const tn_generation_options* options, tn_strings** out);

/** @} */
/** @name Fine-tuning
 * @{ */

/**
 * Tokenizes texts, and runs the model on them in its current mode, recording gradients. There are
 * no `pairs`, or a second text for each. A model without a head gives what tn_pretrained_embed()
 * gives, and another its logits. Logits for each token are padded on the right, and those of the
 * padding mean nothing. Fails with ::TN_ERROR_INVALID_ARGUMENT without texts, or for a model that
 * takes none.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_forward(const tn_pretrained* model,
                                                   const char* const* texts, size_t count,
                                                   TN_DEFAULT(NULL) const char* const* pairs,
                                                   size_t pair_count, tn_tensor** out);
/**
 * Freezes the base model, so that only the head and any adapters train, or thaws it. Fails with
 * ::TN_ERROR_UNIMPLEMENTED for an ONNX export.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_freeze_base(tn_pretrained* model, bool frozen);
/**
 * Adds a LoRA adapter, scaled by `alpha / rank`, to each Linear whose path is one of `targets` or
 * ends in a dot and one. Without targets, those are the attention's queries and values. All else is
 * frozen, but a classifier's head. Create the optimizer afterwards.
 *
 * Fails with ::TN_ERROR_NOT_FOUND if a target names no Linear, with ::TN_ERROR_STATE if the model
 * has adapters, and with ::TN_ERROR_INVALID_ARGUMENT unless `rank` is from 1 to 4096 and `dropout`
 * from 0 to 1.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_add_lora(tn_pretrained* model, int64_t rank,
                                                    double alpha, double dropout,
                                                    TN_DEFAULT(NULL) const char* const* targets,
                                                    size_t count,
                                                    TN_OPTIONAL tn_generator* generator);
/**
 * Writes the adapters, and a classifier's head, to a folder in PEFT's format. Fails with
 * ::TN_ERROR_STATE if the model has no adapters, and with ::TN_ERROR_IO if a file cannot be
 * written.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_save_lora(const tn_pretrained* model,
                                                     const char* folder);
/**
 * Adds the LoRA adapters of a folder in PEFT's format, and takes any head that it holds. A load
 * that fails changes nothing.
 *
 * Fails with ::TN_ERROR_STATE if the model has adapters, with ::TN_ERROR_NOT_FOUND or
 * ::TN_ERROR_SHAPE if they are for another model, and with ::TN_ERROR_UNIMPLEMENTED for a variant
 * that Tenon lacks, such as DoRA.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_load_lora(tn_pretrained* model, const char* folder);
/**
 * Adds the adapters into their layers' weights and removes them, so that they cost no time. Those
 * weights are float32 afterwards. Fails with ::TN_ERROR_STATE if the model has no adapters.
 */
TN_API TN_MUST_USE tn_error* tn_pretrained_merge_lora(tn_pretrained* model);

/** @} */

TN_END_DECLS

#endif
