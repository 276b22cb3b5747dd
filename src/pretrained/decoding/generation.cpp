#include "pretrained/decoding/generation.h"

#include <algorithm>
#include <cmath>

#include "client/tensors.h"

namespace tenon::pretrained {
namespace {

// A longer prompt is read in parts, whose intermediate results stay in the cache.
constexpr int64_t kPromptPart = 512;

uint64_t seed_for(const GenerationOptions& options) {
  if (options.seed) return *options.seed;
  std::random_device entropy;
  return uint64_t{entropy()} << 32 | entropy();
}

// It follows the cancellation of `monitor`, but keeps the layers' progress from it.
Handle<tn_monitor> cancelling_with(const tn_monitor* monitor) {
  if (!monitor) return {};
  struct Link {
    const tn_monitor* outer;
    tn_monitor* inner;
  };
  const tn_progress_fn follow = [](uintptr_t user, int64_t /*done*/, int64_t /*total*/) {
    const Link& link = *reinterpret_cast<Link*>(user);
    bool is_cancelled = false;
    tn_error_destroy(tn_monitor_is_cancelled(link.outer, &is_cancelled));
    if (is_cancelled) tn_error_destroy(tn_monitor_cancel(link.inner));
  };
  const tn_release_fn release = [](uintptr_t user) { delete reinterpret_cast<Link*>(user); };
  auto* const link = new Link{monitor, nullptr};
  Handle<tn_monitor> inner =
      get(tn_monitor_create, follow, reinterpret_cast<uintptr_t>(link), release);
  link->inner = inner;
  return inner;
}

}  // namespace

void Generation::require_generator(const Model& model) {
  model.require_task(model.head == Head::kCausalLM || (model.encoder && model.position_limit > 0),
                     "generate from text");
}

Generation::Generation(const Model& model, Sizes prompt, GenerationOptions options)
    : options_(std::move(options)),
      rules_(model.once<TokenRules>("token rules", [&] { return TokenRules(model); })),
      sampler_(options_, seed_for(options_)) {
  options_.validate();
  std::ranges::copy(options_.stop_tokens, std::back_inserter(rules_.stop));
  if (prompt.empty() && rules_.start) prompt = {*rules_.start};
  REQUIRE(!prompt.empty(), INVALID_ARGUMENT, "the prompt has no tokens");
  REQUIRE(std::ssize(prompt) < model.position_limit, LIMIT,
          "the prompt has {} tokens, which leaves no room in the model's context of {}",
          prompt.size(), model.position_limit);
  const int64_t vocabulary = model.folder.config["vocab_size"].integer(1, kMostRows, kMostRows);
  for (const int64_t id : prompt) {
    REQUIRE(id >= 0 && id < vocabulary, OUT_OF_RANGE,
            "the token {} is not in the model's vocabulary of {}", id, vocabulary);
  }
  if (model.encoder) {
    REQUIRE(rules_.start, FORMAT, "{}: it names no decoder_start_token_id",
            model.folder.path.string());
    tokens_ = {rules_.start.value_or(0)};
  } else {
    tokens_.swap(prompt);
  }
  decoder_ = decoder_for(model, std::move(prompt));
  prompt_length_ = std::ssize(tokens_);
  const int64_t total = std::min(model.position_limit, options_.max_length.value_or(INT64_MAX));
  REQUIRE(prompt_length_ < total, LIMIT,
          "the prompt has {} tokens, and the folder's max_length is {}; set max_new_tokens",
          prompt_length_, total);
  most_tokens_ = std::min(options_.max_new_tokens, total - prompt_length_);
  if (model.has_tokenizer() || !options_.stop_strings.empty())
    stream_.emplace(model.tokenizer(), true, tokens_);
}

int64_t Generation::pick(const tn_monitor* monitor) {
  while (read_ < std::ssize(tokens_)) {
    const int64_t left = std::ssize(tokens_) - read_;
    const int64_t parts = decoder_->reads_in_parts() ? (left - 1) / kPromptPart + 1 : 1;
    const int64_t part = left / parts;
    // One token's step is too short to interrupt, and a GPU replays it only without a monitor.
    logits_ = decoder_->read(std::span(tokens_).subspan(read_, part),
                             cancelling_with(part > 1 ? monitor : nullptr));
    read_ += part;
  }
  if (count() == 0 && rules_.forced_first) return *rules_.forced_first;
  std::vector<float> logits = values_of<float>(logits_);
  const auto rule_out = [&](const Sizes& ids) {
    for (const int64_t id : ids) {
      if (id < std::ssize(logits)) logits[id] = -INFINITY;
    }
  };
  rule_out(rules_.suppressed);
  if (count() == 0) rule_out(rules_.suppressed_at_first);
  if (count() < options_.min_new_tokens) rule_out(rules_.stop);
  return sampler_.pick(logits, tokens_);
}

size_t Generation::certain_length() {
  size_t first_stop = text_.npos;
  for (const std::string& stop : options_.stop_strings)
    first_stop = std::min(first_stop, text_.find(stop, given_));
  if (first_stop != text_.npos) {
    is_stopped_ = true;
    return first_stop;
  }
  for (size_t start = given_; !is_done() && start < text_.size(); ++start) {
    const auto may_become = [&](const std::string& stop) {
      return stop.starts_with(std::string_view(text_).substr(start));
    };
    if (std::ranges::any_of(options_.stop_strings, may_become)) return start;
  }
  return text_.size();
}

std::string Generation::next(const tn_monitor* monitor) {
  REQUIRE(!is_done(), STATE, "the generation is done");
  check_monitor(monitor);
  tokens_.push_back(pick(monitor));
  is_stopped_ = std::ranges::count(rules_.stop, tokens_.back()) > 0;
  if (stream_ && !is_stopped_) text_ += stream_->push(tokens_.back());
  if (stream_ && is_done()) text_ += stream_->finish();
  const size_t start = std::exchange(given_, certain_length());
  // A host's garbage collector may keep the handle for long.
  if (is_done()) decoder_.reset();
  return text_.substr(start, given_ - start);
}

void Generation::finish(const tn_monitor* monitor) {
  while (!is_done()) {
    next(monitor);
    check(tn_monitor_report(monitor, is_done() ? most_tokens_ : count(), most_tokens_));
  }
}

}  // namespace tenon::pretrained
