// tokenize, embed, classify, generate and transcribe.
#include "commands.h"

#if TENON_HAS_PRETRAINED
#include <fmt/format.h>
#include <tenon/media.h>
#include <tenon/pretrained.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "client/json.h"
#include "model.h"
#include "os/console.h"
#include "terminal.h"
#include "text.h"
#include "text_inputs.h"

TENON_ADOPT(encoding)
TENON_ADOPT(generation)
TENON_ADOPT(generation_options)
TENON_ADOPT(pretrained)
TENON_ADOPT(tokenizer)
TENON_ADOPT(transcript)

namespace tenon::cli {
namespace {

using Pretrained = Handle<tn_pretrained>;

std::vector<const char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].c_str();
  return pointers;
}

// ASCII alone, so that a terminal acts on none of it.
std::string json_line(const Json& value) {
  return value.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';
}

// One result as it is. For several, each key has a list.
std::string json_results(const std::vector<Json>& results) {
  if (results.size() == 1) return json_line(results[0]);
  Json lists;
  for (const Json& result : results) {
    for (auto field = result.begin(); field != result.end(); ++field)
      lists[field.key()].push_back(field.value());
  }
  return json_line(lists);
}

// A model's words, of which a terminal acts only on the line ends and tabs.
std::string shown_words(std::string_view text) {
  if (!os::is_terminal(os::Stream::kOutput)) return std::string(text);
  std::string shown;
  for (size_t end = 0; (end = text.find_first_of("\n\t")) != text.npos; text.remove_prefix(end + 1))
    shown += printable(text.substr(0, end)) + text[end];
  return shown + printable(text);
}

Pretrained open_pretrained(const Arguments& arguments) {
  const Device device = chosen_device(arguments);
  const Progress progress("opening");
  // Only decoding gains by 16-bit weights, and small ones are made from them as well.
  const bool keeps_halves =
      arguments.command >= Arguments::Command::kGenerate || arguments.weight_format;
  Pretrained model = get(keeps_halves ? tn_pretrained_open_frozen : tn_pretrained_open,
                         arguments.source.c_str(), progress.monitor());
  if (!arguments.task.adapter.empty()) {
    check(tn_pretrained_load_lora(model, arguments.task.adapter.c_str()));
    check(tn_pretrained_merge_lora(model));
  }
  const Module module = get(tn_pretrained_module, model);
  if (arguments.weight_format) check(tn_module_quantize(module, *arguments.weight_format));
  if (arguments.cuda_index) check(tn_module_to_device(module, device));
  return model;
}

std::string tokenize_texts(const Arguments& arguments) {
  const Handle<tn_tokenizer> tokenizer = get(tn_tokenizer_load, arguments.source.c_str());
  std::vector<Json> results;
  std::string lines;
  for (const std::string& text : input_texts(arguments)) {
    const Handle<tn_encoding> encoding = get(tn_tokenizer_encode, tokenizer, text.c_str(), true);
    const Sizes ids = get(tn_encoding_ids, encoding);
    if (arguments.json) {
      results.push_back({{"ids", ids}, {"tokens", get(tn_encoding_tokens, encoding)}});
    } else {
      lines += fmt::format("{}\n", fmt::join(ids, " "));
    }
  }
  return arguments.json ? json_results(results) : lines;
}

std::string embed_texts(const Arguments& arguments, const Pretrained& model) {
  const std::vector<std::string> texts = input_texts(arguments);
  const Progress progress("embedding");
  const std::vector<float> values = values_of<float>(
      get(tn_pretrained_embed, model, pointers_to(texts).data(), texts.size(), progress.monitor()));
  if (!std::ranges::all_of(values, [](float x) { return std::isfinite(x); }))
    fail("the model gave NaN or infinity");
  const size_t width = values.size() / texts.size();
  std::vector<std::string> rows(texts.size());
  for (size_t i = 0; i < rows.size(); ++i)
    rows[i] = fmt::to_string(
        fmt::join(std::span(values).subspan(i * width, width), arguments.json ? "," : " "));
  return arguments.json ? "{\"embeddings\":[[" + joined(rows, "],[") + "]]}\n"
                        : joined(rows, "\n") + '\n';
}

std::string rank_texts(const Arguments& arguments, const Pretrained& model,
                       const std::string& query) {
  const std::vector<std::string> texts = input_texts(arguments);
  const Progress progress("ranking");
  const std::vector<double> scores =
      get(tn_pretrained_rerank, model, query.c_str(), pointers_to(texts).data(), texts.size(),
          progress.monitor());
  return arguments.json ? json_line({{"scores", scores}})
                        : fmt::format("{:.4f}\n", fmt::join(scores, "\n"));
}

// A few at a time, so that many photographs need little memory.
Tensor image_scores(const Pretrained& model, const std::vector<std::string>& paths) {
  constexpr size_t kImagesAtOnce = 8;
  Progress progress("classifying");
  std::vector<Tensor> scores;
  for (size_t first = 0; first < paths.size(); first += kImagesAtOnce) {
    progress.report(static_cast<int64_t>(first), std::ssize(paths));
    std::vector<Tensor> images;
    for (size_t i = first; i < std::min(first + kImagesAtOnce, paths.size()); ++i)
      images.push_back(get(tn_image_load, paths[i].c_str()));
    const std::vector<tn_tensor*> handles(images.begin(), images.end());
    scores.push_back(
        get(tn_pretrained_classify_images, model, handles.data(), handles.size(), nullptr));
  }
  return concatenated(scores, 0);
}

Tensor text_scores(const Pretrained& model, const std::vector<std::string>& texts) {
  const Progress progress("classifying");
  return get(tn_pretrained_classify, model, pointers_to(texts).data(), texts.size(), nullptr, 0,
             progress.monitor());
}

std::string classify_inputs(const Arguments& arguments, const Pretrained& model) {
  const bool takes_images = get(tn_pretrained_architecture, model).ends_with("ImageClassification");
  if (!takes_images && arguments.task.query)
    return rank_texts(arguments, model, *arguments.task.query);
  const std::vector<double> scores =
      values_of<double>(takes_images ? image_scores(model, input_paths(arguments))
                                     : text_scores(model, input_texts(arguments)));
  const std::vector<std::string> labels = get(tn_pretrained_labels, model);
  if (labels.empty() || scores.size() % labels.size() != 0)
    fail("the model's outputs do not fit the {} labels in its config.json", labels.size());
  Json results = Json::array();
  std::string lines;
  for (size_t first = 0; first < scores.size(); first += labels.size()) {
    Sizes order(labels.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return scores[first + i]; });
    order.resize(std::min<int64_t>(std::ssize(order), arguments.task.top));
    Json best = Json::array();
    std::vector<std::string> cells;
    for (const int64_t i : order) {
      best.push_back({{"label", labels[i]}, {"score", scores[first + i]}});
      cells.push_back(fmt::format("{}\t{:.4f}", printable(labels[i]), scores[first + i]));
    }
    results.push_back(std::move(best));
    lines += joined(cells, "\t") + '\n';
  }
  return arguments.json ? json_line({{"results", results}}) : lines;
}

Handle<tn_generation_options> generation_options(const Pretrained& model,
                                                 const TaskArguments& task) {
  Handle<tn_generation_options> options;
  try {
    options = get(tn_pretrained_generation_options, model);
  } catch (const Failure& failure) {
    if (failure.code != TN_ERROR_UNIMPLEMENTED) throw;
    if (!task.temperature) fail("{}, with --temperature", failure.what());
    print_notice(fmt::format("the folder's generation settings are not used: {}", failure.what()));
    options = get(tn_generation_options_create);
  }
  if (task.max_tokens) check(tn_generation_options_set_max_new_tokens(options, *task.max_tokens));
  if (task.temperature) check(tn_generation_options_set_temperature(options, *task.temperature));
  if (task.top_k) check(tn_generation_options_set_top_k(options, *task.top_k));
  if (task.top_p) check(tn_generation_options_set_top_p(options, *task.top_p));
  if (task.seed) check(tn_generation_options_set_seed(options, static_cast<uint64_t>(*task.seed)));
  if (!task.stops.empty())
    check(tn_generation_options_set_stop_strings(options, pointers_to(task.stops).data(),
                                                 task.stops.size()));
  return options;
}

Handle<tn_generation> start_generation(const Pretrained& model, const TaskArguments& task,
                                       const std::string& text,
                                       const tn_generation_options* options) {
  if (!task.chat) return get(tn_generation_create, model, text.c_str(), options);
  const std::string system = task.system.value_or("");
  const char* const roles[] = {"system", "user"};
  const char* const messages[] = {system.c_str(), text.c_str()};
  const size_t first = task.system ? 0 : 1;
  return get(tn_generation_from_chat, model, &roles[first], 2 - first, &messages[first], 2 - first,
             options);
}

std::string generate_texts(const Arguments& arguments, const Pretrained& model) {
  const Handle<tn_generation_options> options = generation_options(model, arguments.task);
  std::vector<Json> results;
  for (const std::string& text : input_texts(arguments)) {
    const Handle<tn_generation> generation = start_generation(model, arguments.task, text, options);
    while (!get(tn_generation_is_done, generation)) {
      const std::string piece = get(tn_generation_next, generation, nullptr);
      if (!arguments.json) print_result(shown_words(piece));
    }
    if (!arguments.json) print_result("\n");
    const bool stopped = get(tn_generation_finish_reason, generation) == TN_FINISH_REASON_STOP;
    results.push_back({{"ids", get(tn_generation_ids, generation)},
                       {"text", get(tn_generation_text, generation)},
                       {"finish_reason", stopped ? "stop" : "length"}});
  }
  return arguments.json ? json_results(results) : "";
}

std::string transcribe_files(const Arguments& arguments, const Pretrained& model) {
  constexpr int64_t kRate = 16000;
  const TaskArguments& task = arguments.task;
  std::vector<Json> results;
  for (const std::string& path : input_paths(arguments)) {
    const Handle<tn_transcript> transcript = [&] {
      const Tensor sound = get(tn_audio_load, path.c_str(), kRate, nullptr);
      const Progress progress("transcribing");
      return get(task.translates ? tn_pretrained_translate_speech : tn_pretrained_transcribe, model,
                 sound, kRate, task.language.empty() ? nullptr : task.language.c_str(),
                 task.timestamps, progress.monitor());
    }();
    const std::string text = get(tn_transcript_text, transcript);
    const std::vector<std::string> parts = get(tn_transcript_segments, transcript);
    const std::vector<double> times = get(tn_transcript_times, transcript);
    Json segments = Json::array();
    std::string lines;
    for (size_t i = 0; i < parts.size(); ++i) {
      segments.push_back({{"start", times[2 * i]}, {"end", times[2 * i + 1]}, {"text", parts[i]}});
      lines += fmt::format("{:.2f}\t{:.2f}\t{}\n", times[2 * i], times[2 * i + 1], parts[i]);
    }
    if (!arguments.json) print_result(shown_words(task.timestamps ? lines : text + '\n'));
    results.push_back({{"text", text},
                       {"language", get(tn_transcript_language, transcript)},
                       {"segments", segments},
                       {"ids", get(tn_transcript_ids, transcript)}});
  }
  return arguments.json ? json_results(results) : "";
}

}  // namespace

std::string run_task(const Arguments& arguments) {
  using enum Arguments::Command;
  if (arguments.command == kTokenize) return tokenize_texts(arguments);
  const Pretrained model = open_pretrained(arguments);
  switch (arguments.command) {
    case kEmbed: return embed_texts(arguments, model);
    case kClassify: return classify_inputs(arguments, model);
    case kGenerate: return generate_texts(arguments, model);
    default: return transcribe_files(arguments, model);
  }
}

}  // namespace tenon::cli
#else
std::string tenon::cli::run_task(const Arguments& /*arguments*/) {
  fail("this build of Tenon lacks libtenon_pretrained, which that command needs");
}
#endif
