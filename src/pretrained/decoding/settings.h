// The options of a generation, and what a folder's generation_config.json says.
#pragma once

#include "pretrained/decoding/sampler.h"
#include "pretrained/model.h"

namespace tenon::pretrained {

struct GenerationOptions : Sampling {
  bool operator==(const GenerationOptions&) const = default;
  // The folder's.
  static GenerationOptions of(const Model& model);

  void validate() const;
  // The fields that are not at their defaults.
  std::string text() const;

  int64_t max_new_tokens = 256;
  int64_t min_new_tokens = 0;
  // A folder's bound on the prompt and the new tokens together, until max_new_tokens is set.
  std::optional<int64_t> max_length;
  std::optional<uint64_t> seed;
  Sizes stop_tokens;
  std::vector<std::string> stop_strings;
};

// What belongs to the model, whatever the options are.
struct TokenRules {
  explicit TokenRules(const Model& model);

  Sizes stop;
  Sizes suppressed;
  Sizes suppressed_at_first;
  std::optional<int64_t> forced_first;
  // What an empty prompt, or a decoder after an encoder, starts with.
  std::optional<int64_t> start;
};

}  // namespace tenon::pretrained
