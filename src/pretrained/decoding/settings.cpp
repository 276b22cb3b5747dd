#include "pretrained/decoding/settings.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "client/text.h"

namespace tenon::pretrained {
namespace {

// Older folders keep these settings in config.json.
Entry generation_settings(const Model& model) {
  return model.folder.entry("generation_config.json").otherwise(model.folder.config);
}

void refuse_what_is_lacking(const Entry& settings) {
  const Json followed{{"num_beams", 1},
                      {"num_beam_groups", 1},
                      {"num_return_sequences", 1},
                      {"typical_p", 1},
                      {"epsilon_cutoff", 0},
                      {"eta_cutoff", 0},
                      {"penalty_alpha", 0},
                      {"guidance_scale", 1},
                      {"encoder_repetition_penalty", 1},
                      {"encoder_no_repeat_ngram_size", 0},
                      {"min_length", 0},
                      {"token_healing", false},
                      {"bad_words_ids", nullptr},
                      {"force_words_ids", nullptr},
                      {"sequence_bias", nullptr},
                      {"exponential_decay_length_penalty", nullptr},
                      {"dola_layers", nullptr},
                      {"top_h", nullptr},
                      {"watermarking_config", nullptr}};
  for (auto rule = followed.begin(); rule != followed.end(); ++rule) {
    if (const Entry own = settings[rule.key()]; own && own.json() != rule.value())
      own.refuse("Tenon lacks that; give options of your own", TN_ERROR_UNIMPLEMENTED);
  }
}

}  // namespace

GenerationOptions GenerationOptions::of(const Model& model) {
  const Entry settings = generation_settings(model);
  refuse_what_is_lacking(settings);
  GenerationOptions options;
  if (settings["do_sample"].flag(false)) options.temperature = settings["temperature"].real(1);
  options.top_k = settings["top_k"].integer(0, INT32_MAX, 50);
  options.top_p = settings["top_p"].real(1);
  options.min_p = settings["min_p"].real(0);
  options.repetition_penalty = settings["repetition_penalty"].real(1);
  options.no_repeat_ngram_size = settings["no_repeat_ngram_size"].integer(0, INT32_MAX, 0);
  options.min_new_tokens = settings["min_new_tokens"].integer(0, INT32_MAX, 0);
  // Old versions wrote their default of 20 into every file.
  const int64_t total = settings["max_length"].integer(0, INT32_MAX, 20);
  if (total != 20 && !settings["max_new_tokens"]) options.max_length = total;
  options.max_new_tokens = settings["max_new_tokens"].integer(
      0, INT32_MAX, options.max_length.value_or(options.max_new_tokens));
  const Entry stops = settings["stop_strings"];
  for (const Entry& stop : stops.is_text() ? std::vector{stops} : stops.items())
    options.stop_strings.push_back(stop.text());
  about((model.folder.path / "generation_config.json").string(), [&] { options.validate(); });
  return options;
}

void GenerationOptions::validate() const {
  constexpr size_t kMostStops = 256;
  const auto within = [](const char* name, auto value, double least, double most) {
    REQUIRE(static_cast<double>(value) >= least && static_cast<double>(value) <= most,
            INVALID_ARGUMENT, "{} must be from {} to {}, got {}", name, least, most, value);
  };
  within("max_new_tokens", max_new_tokens, 0, INFINITY);
  within("min_new_tokens", min_new_tokens, 0, INFINITY);
  within("temperature", temperature, 0, 1e6);
  within("top_k", top_k, 0, INFINITY);
  within("top_p", top_p, 0, 1);
  within("min_p", min_p, 0, 1);
  within("repetition_penalty", repetition_penalty, 1e-6, 1e6);
  within("no_repeat_ngram_size", no_repeat_ngram_size, 0, kMostRows);
  for (const int64_t id : stop_tokens) within("a stop token", id, 0, INFINITY);
  REQUIRE(stop_strings.size() <= kMostStops, LIMIT, "there may be {} stop strings, got {}",
          kMostStops, stop_strings.size());
  for (const std::string& stop : stop_strings)
    within("a stop string's length", stop.size(), 1, 1024);
}

std::string GenerationOptions::text() const {
  const GenerationOptions usual{};
  std::vector<std::string> fields;
  const auto show = [&](const char* name, auto field) {
    if (this->*field != usual.*field) fields.push_back(fmt::format("{}={}", name, this->*field));
  };
  show("max_new_tokens", &GenerationOptions::max_new_tokens);
  show("min_new_tokens", &GenerationOptions::min_new_tokens);
  if (max_length) fields.push_back(fmt::format("max_length={}", *max_length));
  show("temperature", &GenerationOptions::temperature);
  show("top_k", &GenerationOptions::top_k);
  show("top_p", &GenerationOptions::top_p);
  show("min_p", &GenerationOptions::min_p);
  show("repetition_penalty", &GenerationOptions::repetition_penalty);
  show("no_repeat_ngram_size", &GenerationOptions::no_repeat_ngram_size);
  if (seed) fields.push_back(fmt::format("seed={}", *seed));
  show("stop_tokens", &GenerationOptions::stop_tokens);
  show("stop_strings", &GenerationOptions::stop_strings);
  return "GenerationOptions(" + joined(fields) + ")";
}

TokenRules::TokenRules(const Model& model) {
  const Entry settings = generation_settings(model);
  const auto ids = [&](const char* key) {
    return settings[key].otherwise(model.folder.config[key]).integers(0, kMostRows);
  };
  const auto id = [&](const char* key) {
    const Sizes listed = ids(key);
    return listed.empty() ? std::nullopt : std::optional(listed[0]);
  };
  stop = ids("eos_token_id");
  suppressed = ids("suppress_tokens");
  suppressed_at_first = ids("begin_suppress_tokens");
  if (model.encoder) {
    forced_first = id("forced_bos_token_id");
    start = id("decoder_start_token_id");
  }
  if (!start) start = id("bos_token_id");
}

}  // namespace tenon::pretrained
