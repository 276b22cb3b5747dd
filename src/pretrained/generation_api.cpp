// The C functions that generate text.
#include "pretrained/decoding/generation.h"

using namespace tenon::pretrained;

namespace {

class SharedOptions {
 public:
  static constexpr const char* kKind = "tn_generation_options";

  explicit SharedOptions(GenerationOptions options = {}) : options_(std::move(options)) {}
  GenerationOptions copy() const {
    const std::lock_guard lock(mutex_);
    return options_;
  }
  template <class Change>
  void change(const Change& change) {
    const std::lock_guard lock(mutex_);
    change(options_);
  }

 private:
  mutable std::mutex mutex_;
  GenerationOptions options_;
};

SharedOptions& options_arg(const tn_generation_options* handle, const char* name = "options") {
  return object_arg<SharedOptions>(handle, name);
}

GenerationOptions options_for(const Model& model, const tn_generation_options* options) {
  Generation::require_generator(model);
  return options ? options_arg(options).copy() : GenerationOptions::of(model);
}

std::unique_ptr<Generation> from_prompt(const tn_pretrained* handle, const char* prompt,
                                        const tn_generation_options* options) {
  const Model& model = model_arg(handle);
  GenerationOptions own = options_for(model, options);
  return std::make_unique<Generation>(
      model, model.tokenizer().encode(text_arg(prompt, "prompt")).ids, std::move(own));
}

std::unique_ptr<Generation> from_chat(const tn_pretrained* handle,
                                      std::span<const ChatMessage> messages,
                                      const tn_generation_options* options) {
  const Model& model = model_arg(handle);
  GenerationOptions own = options_for(model, options);
  own.stop_tokens.push_back(model.tokenizer().end_of_turn());
  return std::make_unique<Generation>(model, model.tokenizer().encode_chat(messages),
                                      std::move(own));
}

std::string whole_text(Generation& generation, const tn_monitor* monitor) {
  check_monitor(monitor);
  generation.finish(monitor);
  return generation.text();
}

// Refuses a second thread, and a progress callback that comes back in.
class GenerationInUse {
 public:
  explicit GenerationInUse(const tn_generation* handle)
      : generation_(object_arg<Generation>(handle, "generation")) {
    REQUIRE(!generation_.is_in_use.test_and_set(), BUSY, "the generation is in use");
  }
  GenerationInUse(const GenerationInUse&) = delete;
  GenerationInUse& operator=(const GenerationInUse&) = delete;
  ~GenerationInUse() { generation_.is_in_use.clear(); }
  Generation* operator->() const { return &generation_; }

 private:
  Generation& generation_;
};

template <class Change>
tn_error* change_options(const char* function, tn_generation_options* options,
                         const Change& change) {
  return guard(function, [&] { options_arg(options).change(change); });
}

}  // namespace

TENON_DEFINE_HANDLE(generation)
TENON_DEFINE_HANDLE(generation_options)

tn_error* tn_pretrained_generate(const tn_pretrained* model, const char* prompt,
                                 const tn_generation_options* options, const tn_monitor* monitor,
                                 tn_string** out) {
  return produce(__func__, out,
                 [&] { return whole_text(*from_prompt(model, prompt, options), monitor); });
}

tn_error* tn_pretrained_chat(const tn_pretrained* model, const char* message,
                             const tn_generation_options* options, const tn_monitor* monitor,
                             tn_string** out) {
  return produce(__func__, out, [&] {
    const ChatMessage turn{"user", text_arg(message, "message")};
    return whole_text(*from_chat(model, {&turn, 1}, options), monitor);
  });
}

tn_error* tn_generation_create(const tn_pretrained* model, const char* prompt,
                               const tn_generation_options* options, tn_generation** out) {
  return produce(__func__, out, [&] { return from_prompt(model, prompt, options); });
}

tn_error* tn_generation_from_chat(const tn_pretrained* model, const char* const* roles,
                                  size_t role_count, const char* const* messages,
                                  size_t message_count, const tn_generation_options* options,
                                  tn_generation** out) {
  return produce(__func__, out, [&] {
    const std::vector<std::string> speakers = texts_arg(roles, role_count, "roles");
    const std::vector<std::string> texts = texts_arg(messages, message_count, "messages");
    REQUIRE(role_count == message_count, INVALID_ARGUMENT,
            "expected a role for each of {} messages, got {}", message_count, role_count);
    std::vector<ChatMessage> turns(role_count);
    for (size_t i = 0; i < role_count; ++i) turns[i] = {speakers[i], texts[i]};
    return from_chat(model, turns, options);
  });
}

tn_error* tn_generation_from_ids(const tn_pretrained* model, const int64_t* ids, size_t count,
                                 const tn_generation_options* options, tn_generation** out) {
  return produce(__func__, out, [&] {
    const Model& own = model_arg(model);
    REQUIRE(count > 0, INVALID_ARGUMENT, "there are no ids");
    return std::make_unique<Generation>(own, array_arg(ids, count, "ids"),
                                        options_for(own, options));
  });
}

tn_error* tn_generation_next(tn_generation* generation, const tn_monitor* monitor,
                             tn_string** out) {
  return produce(__func__, out, [&] { return GenerationInUse(generation)->next(monitor); });
}

tn_error* tn_generation_is_done(const tn_generation* generation, bool* out) {
  return produce(__func__, out, [&] { return GenerationInUse(generation)->is_done(); });
}

tn_error* tn_generation_finish_reason(const tn_generation* generation, tn_finish_reason* out) {
  return produce(__func__, out, [&]() -> tn_finish_reason {
    const GenerationInUse own(generation);
    if (!own->is_done()) return TN_FINISH_REASON_NONE;
    return own->is_stopped() ? TN_FINISH_REASON_STOP : TN_FINISH_REASON_LENGTH;
  });
}

tn_error* tn_generation_ids(const tn_generation* generation, tn_ints** out) {
  return produce(__func__, out, [&] { return GenerationInUse(generation)->ids(); });
}

tn_error* tn_generation_text(const tn_generation* generation, tn_string** out) {
  return produce(__func__, out, [&] { return GenerationInUse(generation)->text(); });
}

tn_error* tn_generation_options_create(tn_generation_options** out) {
  return produce(__func__, out, [] { return std::make_unique<SharedOptions>(); });
}

tn_error* tn_pretrained_generation_options(const tn_pretrained* model,
                                           tn_generation_options** out) {
  return produce(__func__, out, [&] {
    return std::make_unique<SharedOptions>(options_for(model_arg(model), nullptr));
  });
}

tn_error* tn_generation_options_to_string(const tn_generation_options* options, tn_string** out) {
  return produce(__func__, out, [&] { return options_arg(options).copy().text(); });
}

tn_error* tn_generation_options_equal(const tn_generation_options* a,
                                      const tn_generation_options* b, bool* out) {
  return produce(__func__, out,
                 [&] { return options_arg(a, "a").copy() == options_arg(b, "b").copy(); });
}

#define TENON_GENERATION_GETTER(Type, name)                                          \
  tn_error* tn_generation_options_get_##name(const tn_generation_options* options,   \
                                             std::add_pointer_t<Type> out) {         \
    return produce(__func__, out, [&] { return options_arg(options).copy().name; }); \
  }
#define TENON_GENERATION_OPTION(Type, name)                                                      \
  TENON_GENERATION_GETTER(Type, name)                                                            \
  tn_error* tn_generation_options_set_##name(tn_generation_options* options, Type value) {       \
    return change_options(__func__, options, [&](GenerationOptions& own) { own.name = value; }); \
  }

TENON_GENERATION_OPTION(int64_t, min_new_tokens)
TENON_GENERATION_OPTION(double, temperature)
TENON_GENERATION_OPTION(int64_t, top_k)
TENON_GENERATION_OPTION(double, top_p)
TENON_GENERATION_OPTION(double, min_p)
TENON_GENERATION_OPTION(double, repetition_penalty)
TENON_GENERATION_OPTION(int64_t, no_repeat_ngram_size)
TENON_GENERATION_GETTER(int64_t, max_new_tokens)
TENON_GENERATION_GETTER(tn_ints*, stop_tokens)
TENON_GENERATION_GETTER(tn_strings*, stop_strings)

tn_error* tn_generation_options_set_max_new_tokens(tn_generation_options* options, int64_t value) {
  return change_options(__func__, options, [&](GenerationOptions& own) {
    own.max_new_tokens = value;
    own.max_length.reset();
  });
}

tn_error* tn_generation_options_set_seed(tn_generation_options* options, uint64_t value) {
  return change_options(__func__, options, [&](GenerationOptions& own) { own.seed = value; });
}

tn_error* tn_generation_options_clear_seed(tn_generation_options* options) {
  return change_options(__func__, options, [](GenerationOptions& own) { own.seed.reset(); });
}

tn_error* tn_generation_options_get_seed(const tn_generation_options* options, bool* is_set,
                                         uint64_t* out) {
  if (is_set) *is_set = false;
  return produce(__func__, out, [&] {
    const std::optional<uint64_t> seed = options_arg(options).copy().seed;
    REQUIRE(is_set, INVALID_ARGUMENT, "an out-parameter is NULL");
    *is_set = seed.has_value();
    return seed.value_or(0);
  });
}

tn_error* tn_generation_options_set_stop_tokens(tn_generation_options* options,
                                                const int64_t* values, size_t count) {
  return change_options(__func__, options, [&](GenerationOptions& own) {
    own.stop_tokens = array_arg(values, count, "values");
  });
}

tn_error* tn_generation_options_set_stop_strings(tn_generation_options* options,
                                                 const char* const* values, size_t count) {
  return change_options(__func__, options, [&](GenerationOptions& own) {
    own.stop_strings = texts_arg(values, count, "values");
  });
}
