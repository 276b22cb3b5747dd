#include "pretrained/tasks/pooling.h"

#include <utf8proc.h>

#include <algorithm>
#include <cmath>

#include "client/tensors.h"

namespace tenon::pretrained {
namespace {

// Each mode, and its flag in older files. Several are joined in this order.
constexpr std::pair<const char*, const char*> kPoolingModes[] = {
    {"cls", "pooling_mode_cls_token"},
    {"max", "pooling_mode_max_tokens"},
    {"mean", "pooling_mode_mean_tokens"},
    {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
    {"weightedmean", "pooling_mode_weightedmean_tokens"},
    {"lasttoken", "pooling_mode_lasttoken"},
};

// "Pooling" of "sentence_transformers.models.Pooling".
std::string last_word(const std::string& name) { return name.substr(name.rfind('.') + 1); }

Entry module_config(const Folder& folder, const Entry& module) {
  return folder.entry(module["path"].text("") + "/config.json");
}

// What is not UTF-8 stays, for the tokenizer to refuse.
std::string in_lower_case(const std::string& text) {
  std::string lowered;
  const auto* const bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  for (int64_t at = 0; at < std::ssize(text);) {
    utf8proc_int32_t letter = 0;
    const int64_t length = utf8proc_iterate(bytes + at, std::ssize(text) - at, &letter);
    if (length < 0) return text;
    utf8proc_uint8_t encoded[4];
    lowered.append(encoded, encoded + utf8proc_encode_char(utf8proc_tolower(letter), encoded));
    at += length;
  }
  return lowered;
}

float token_weight(const std::string& mode, int64_t place, int64_t length) {
  const auto count = static_cast<float>(length);
  if (mode == "max") return place < length ? 0 : -INFINITY;
  if (place >= length) return 0;
  if (mode == "mean") return 1 / count;
  if (mode == "cls") return place == 0 ? 1 : 0;
  if (mode == "lasttoken") return place == length - 1 ? 1 : 0;
  if (mode == "weightedmean") return 2 * static_cast<float>(place + 1) / (count * (count + 1));
  return 1 / std::sqrt(count);
}

}  // namespace

std::map<std::string, Module> read_dense_layers(const Folder& folder) {
  std::map<std::string, Module> layers;
  for (const Entry& module : folder.entry("modules.json").items()) {
    if (last_word(module["type"].text()) != "Dense") continue;
    const Entry config = module_config(folder, module);
    const Path path = folder.path / module["path"].text();
    const std::optional<Weights> weights = read_weights(path, nullptr);
    if (!weights)
      fail(TN_ERROR_IO, "{}: it has no model.safetensors or pytorch_model.bin", path.string());
    Blueprint dense;
    dense.layer("linear", "Linear",
                {{"in_features", config["in_features"].integer(1, kMostWidth)},
                 {"out_features", config["out_features"].integer(1, kMostWidth)},
                 {"bias", config["bias"].flag(true)}},
                {dense.input("input")});
    NamedTensors state;
    for (const auto& [key, tensor] : *weights) {
      if (dense.holds(key)) state.emplace_back(key, cast(tensor, TN_FLOAT32));
    }
    const Module layer = about(path.string(), [&] { return dense.build(state); });
    check(tn_module_set_requires_grad(layer, false));
    layers[module["path"].text()] = layer;
  }
  return layers;
}

Embedder::Embedder(const Model& model) : model_(model) {
  const Folder& folder = model.folder;
  const Entry general = folder.entry("config_sentence_transformers.json");
  if (const Entry name = general["default_prompt_name"])
    prompt_ = general["prompts"][name.text()].text();
  lowers_case_ = folder.entry("sentence_bert_config.json")["do_lower_case"].flag(false);
  const Entry modules = folder.entry("modules.json");
  for (const Entry& module : modules.items()) {
    const std::string type = last_word(module["type"].text());
    if (type == "Transformer" || type == "Dropout") continue;
    const Entry config = module_config(folder, module);
    for (const char* key : {"module_input_name", "module_output_name"}) {
      if (config[key].text("sentence_embedding") != "sentence_embedding")
        config[key].refuse("Tenon follows only sentence_embedding", TN_ERROR_UNIMPLEMENTED);
    }
    if (type == "Pooling" && modes_.empty()) {
      REQUIRE(config, IO, "{}: {}/config.json is missing; download the folder with its subfolders",
              folder.path.string(), module["path"].text(""));
      read_pooling(config);
    } else if (type == "Normalize") {
      steps_.emplace_back();
    } else if (type == "Dense") {
      if (config["use_residual"].flag(false))
        config["use_residual"].refuse("Tenon lacks that", TN_ERROR_UNIMPLEMENTED);
      const Entry activation = config["activation_function"];
      const std::string name = last_word(activation.text("Tanh"));
      const std::map<std::string, decltype(Step::activation)> known{
          {"Identity", nullptr}, {"Tanh", tn_tanh}, {"ReLU", tn_relu}, {"Sigmoid", tn_sigmoid}};
      if (!known.contains(name))
        activation.refuse("Tenon has only Identity, Tanh, ReLU and Sigmoid",
                          TN_ERROR_UNIMPLEMENTED);
      steps_.push_back({model.dense_layers.at(module["path"].text()), known.at(name)});
    } else {
      module["type"].refuse("Tenon has only Transformer, one Pooling, Dense and Normalize",
                            TN_ERROR_UNIMPLEMENTED);
    }
  }
  if (modes_.empty()) modes_ = {"mean"};
}

void Embedder::read_pooling(const Entry& config) {
  if (!prompt_.empty() && !config["include_prompt"].flag(true))
    config["include_prompt"].refuse("Tenon pools a default prompt too", TN_ERROR_UNIMPLEMENTED);
  const Entry named = config["pooling_mode"];
  for (const Entry& mode : named.is_text() ? std::vector{named} : named.items()) {
    if (std::ranges::none_of(kPoolingModes, [&](auto& row) { return mode.text() == row.first; }))
      mode.refuse("Tenon lacks that pooling", TN_ERROR_UNIMPLEMENTED);
    if (modes_.size() == std::size(kPoolingModes)) named.refuse("a mode is repeated");
    modes_.push_back(mode.text());
  }
  for (const auto& [mode, flag] : kPoolingModes) {
    if (!named && config[flag].flag(false)) modes_.emplace_back(mode);
  }
}

Texts Embedder::prepared(Texts texts) const {
  for (std::string& text : texts.first) text.insert(0, prompt_);
  for (std::vector<std::string>* list : {&texts.first, &texts.second}) {
    if (lowers_case_) std::ranges::transform(*list, list->begin(), in_lower_case);
  }
  return texts;
}

Tensor Embedder::pool(const std::string& mode, const Batch& batch, const Tensor& tokens) {
  std::vector<float> weights;
  for (const int64_t length : batch.lengths) {
    for (int64_t place = 0; place < batch.longest; ++place)
      weights.push_back(token_weight(mode, place, length));
  }
  const Tensor column = tensor_of(weights, {std::ssize(batch.lengths), batch.longest, 1},
                                  get(tn_tensor_device, tokens));
  const int64_t dim = 1;
  return mode == "max" ? get(tn_amax, get(tn_add, tokens, column), &dim, 1, false)
                       : get(tn_sum, get(tn_mul, tokens, column), &dim, 1, false);
}

Tensor Embedder::embed(const Batch& batch, Pass pass) const {
  const Tensor tokens = run_batch(model_, batch, Head::kNone, pass);
  std::vector<Tensor> parts(modes_.size());
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = pool(modes_[i], batch, tokens);
  Tensor x = concatenated(parts, 1);
  for (const Step& step : steps_) {
    if (!step.layer) {
      x = get(tn_normalize, x, 2, 1, 1e-12);
      continue;
    }
    // These small layers stay on the host, wherever the model is moved.
    const Device device = get(tn_tensor_device, x);
    x = get(tn_module_forward, step.layer, get(tn_tensor_to_device, x, nullptr));
    x = get(tn_tensor_to_device, step.activation ? get(step.activation, x) : x, device);
  }
  return x;
}

}  // namespace tenon::pretrained
