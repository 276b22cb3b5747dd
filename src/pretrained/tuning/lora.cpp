#include "pretrained/tuning/lora.h"

#include <algorithm>
#include <cmath>

#include "client/tensors.h"
#include "os/disk.h"
#include "pretrained/saving.h"
#include "pretrained/weights.h"

namespace tenon::pretrained {
namespace {

using Layers = std::map<std::string, Module>;

constexpr int64_t kMostRank = 4096;
constexpr const char* kScaleKey = "lora_scale";
constexpr std::string_view kPeftPrefix = "base_model.model.";

Layers layers_where(const Module& root, bool (*is_wanted)(const Module&)) {
  tn_modules* listed = nullptr;
  check(tn_module_named_modules(root, nullptr, false, &listed));
  const Handle<tn_modules> list(listed, tn_modules_destroy);
  Layers layers;
  for (size_t i = 0; i < get(tn_modules_size, list); ++i) {
    const Module layer = get(tn_modules_get, list, i);
    if (is_wanted(layer)) layers[get(tn_modules_name, list, i)] = layer;
  }
  return layers;
}

bool is_linear_layer(const Module& layer) { return get(tn_module_is, layer, "Linear"); }
bool is_adapted(const Module& layer) {
  return std::ranges::count(get(tn_module_metadata_keys, layer), kScaleKey) > 0;
}

bool is_in_head(const Model& model, const std::string& key) {
  return std::ranges::any_of(model.head_paths, [&](const std::string& path) {
    return (key + ".").starts_with(path + ".");
  });
}

bool is_adapter_key(const std::string& key) {
  return key.ends_with(".lora_A.weight") || key.ends_with(".lora_B.weight");
}

// (out, in), whatever form the weight has.
Sizes linear_shape(const Module& layer) {
  const Json options = Entry::parse(get(tn_module_to_json, layer), "layer")["options"].json();
  return {options.at("out_features").get<int64_t>(), options.at("in_features").get<int64_t>()};
}

Module linear_of(const Tensor& weight, const Tensor& bias) {
  const Sizes sizes = sizes_of(weight);
  const Json description{
      {"type", "Linear"},
      {"options", {{"in_features", sizes[1]}, {"out_features", sizes[0]}, {"bias", !!bias}}}};
  NamedTensors state{{"weight", weight}};
  if (bias) state.emplace_back("bias", bias);
  return get(tn_module_from_json_with_state, description.dump().c_str(), new_list(state));
}

Module adapted(const Module& base, const Tensor& down, const Tensor& up, double scale,
               double dropout, tn_generator* generator) {
  const Device device = device_of(base);
  const auto factor = [&](const Tensor& weight) {
    const Tensor own = get(tn_tensor_to_device, on_host(weight, TN_FLOAT32), device);
    check(tn_tensor_set_requires_grad(own, true));
    return linear_of(own, {});
  };
  Module graph = get(tn_graph_create);
  check(tn_graph_input(graph, "input"));
  if (dropout > 0) {
    const Json description{{"type", "Dropout"}, {"options", {{"p", dropout}}}};
    check(tn_graph_module(graph, "lora_dropout",
                          get(tn_module_from_json, description.dump().c_str(), generator),
                          nullptr));
  }
  check(tn_graph_module(graph, "lora_A", factor(down), nullptr));
  check(tn_graph_operator(graph, "scaled", "mul_scalar", nullptr,
                          Json{{"value", scale}}.dump().c_str()));
  check(tn_graph_module(graph, "lora_B", factor(up), nullptr));
  check(tn_graph_module(graph, "base_layer", base, "input"));
  check(tn_graph_add(graph, "sum", "base_layer, lora_B"));
  check(tn_module_set_metadata(graph, kScaleKey, Json(scale).dump().c_str()));
  check(tn_module_train(graph, get(tn_module_is_training, base)));
  return graph;
}

Tensor merged_weight(const Module& layer) {
  const double scale =
      Entry::parse(get(tn_module_get_metadata, layer, kScaleKey), kScaleKey).real();
  const Tensor up = get(tn_mul_scalar, real_weight(layer, "lora_B.weight"), scale);
  // A product of this type is exact whatever precision the device is set to.
  const Tensor change =
      get(tn_matmul, cast(up, TN_FLOAT64), cast(real_weight(layer, "lora_A.weight"), TN_FLOAT64));
  return get(tn_add, real_weight(layer, "base_layer.weight"), cast(change, TN_FLOAT32));
}

tn_error* put_layer(const Module& root, const std::string& path, const Module& layer) {
  const size_t dot = path.rfind('.');
  const std::string parent = dot == path.npos ? "" : path.substr(0, dot);
  return tn_module_replace_module(get(tn_module_get_module, root, parent.c_str()),
                                  path.substr(dot + 1).c_str(), layer);
}

// Puts the layers in and calls `then`, or else puts the old ones back.
void replace_layers(const Module& root, const Layers& layers, const std::function<void()>& then) {
  Layers old;
  try {
    for (const auto& [path, layer] : layers) {
      old[path] = get(tn_module_get_module, root, path.c_str());
      check(put_layer(root, path, layer));
    }
    then();
  } catch (...) {
    for (const auto& [path, layer] : old) tn_error_destroy(put_layer(root, path, layer));
    throw;
  }
}

Tensor parameter_if_any(const Module& layer, const std::string& wanted) {
  for (const auto& [key, tensor] : get(tn_module_named_parameters, layer, true)) {
    if (key == wanted) return tensor;
  }
  return {};
}

// A head can only train, or take an adapter's values, in float32.
void widen_head(const Model& model) {
  for (const auto& [path, layer] : layers_where(model.module, is_linear_layer)) {
    if (!is_in_head(model, path)) continue;
    const Tensor weight = parameter_if_any(layer, "weight");
    if (weight && get(tn_tensor_dtype, weight) == TN_FLOAT32) continue;
    const Module wide = linear_of(real_weight(layer, "weight"), parameter_if_any(layer, "bias"));
    check(tn_module_train(wide, get(tn_module_is_training, layer)));
    check(put_layer(model.module, path, wide));
  }
}

void train_adapters_and_head(const Model& model) {
  for (const auto& [key, tensor] : get(tn_module_named_parameters, model.module, true))
    check(tn_tensor_set_requires_grad(tensor, is_adapter_key(key) || is_in_head(model, key)));
}

void require_adapters(const Model& model, bool wanted) {
  model.require_family("adapt");
  REQUIRE(model.adapter_config.is_null() != wanted, STATE, "the model {}",
          wanted ? "has no adapters" : "has adapters already; merge them first");
}

bool is_target(const std::string& path, const std::string& target) {
  return path == target || path.ends_with("." + target);
}

const char* peft_task(const Model& model) {
  switch (model.head) {
    case Head::kSequenceClassification: return "SEQ_CLS";
    case Head::kTokenClassification: return "TOKEN_CLS";
    case Head::kQuestionAnswering: return "QUESTION_ANS";
    case Head::kCausalLM: return "CAUSAL_LM";
    default: return nullptr;
  }
}

void refuse_other_adapters(const Entry& config) {
  if (config["peft_type"].text() != "LORA")
    config["peft_type"].refuse("Tenon has only LORA", TN_ERROR_UNIMPLEMENTED);
  for (const char* key : {"use_dora", "use_qalora", "use_bdlora", "lora_bias", "rank_pattern",
                          "alpha_pattern", "layer_replication", "trainable_token_indices",
                          "target_parameters", "alora_invocation_tokens", "arrow_config"}) {
    if (config[key] && config[key].json() != false && !config[key].json().empty())
      config[key].refuse("Tenon has only plain LoRA", TN_ERROR_UNIMPLEMENTED);
  }
  const Entry start = config["init_lora_weights"];
  if (start.is_text() && start.text() != "gaussian" && start.text() != "eva" &&
      start.text() != "orthogonal")
    start.refuse("that changes the base model's weights; have PEFT save it as plain LoRA",
                 TN_ERROR_UNIMPLEMENTED);
}

Weights read_adapter_weights(const Path& folder) {
  Path path = folder / "adapter_model.safetensors";
  if (!os::disk::exists(path) && os::disk::exists(folder / "adapter_model.bin"))
    path.replace_extension(".bin");
  if (os::disk::is_regular_file(path)) require_content(path);
  Weights weights;
  for (const auto& [key, tensor] :
       get(tn_tensor_file_tensors, get(tn_tensor_file_load, path.string().c_str(), nullptr), ""))
    weights[key.substr(key.starts_with(kPeftPrefix) ? kPeftPrefix.size() : 0)] = tensor;
  return weights;
}

// Takes the adapters' tensors out of `weights`.
Layers loaded_adapters(const Model& model, const Entry& config, Weights& weights) {
  const int64_t rank = config["r"].integer(1, kMostRank);
  const auto divisor = static_cast<double>(rank);
  const double scale = config["lora_alpha"].real(8) /
                       (config["use_rslora"].flag(false) ? std::sqrt(divisor) : divisor);
  Layers layers;
  for (const auto& [path, base] : layers_where(model.module, is_linear_layer)) {
    if (!weights.contains(path + ".lora_A.weight")) continue;
    const auto take = [&, &layer = path](const char* name, const Sizes& shape) {
      auto node = weights.extract(layer + name);
      REQUIRE(node, NOT_FOUND, "it lacks {}{}", layer, name);
      REQUIRE(sizes_of(node.mapped()) == shape, SHAPE, "{} has shape {}, but the model needs {}",
              node.key(), shape_text(sizes_of(node.mapped())), shape_text(shape));
      return node.mapped();
    };
    const Sizes shape = linear_shape(base);
    layers[path] = adapted(base, take(".lora_A.weight", {rank, shape[1]}),
                           take(".lora_B.weight", {shape[0], rank}), scale,
                           config["lora_dropout"].real(0), nullptr);
  }
  REQUIRE(!layers.empty(), NOT_FOUND, "none of its adapters fits a layer of a {}",
          model.architecture);
  return layers;
}

// Copies the rest of an adapter's file, such as a head, into the model.
void load_other_tensors(const Module& module, const Weights& weights) {
  const NamedTensors listed = get(tn_module_state_dict, module);
  const Weights own(listed.begin(), listed.end());
  for (const auto& [key, tensor] : weights) {
    const auto found = own.find(key);
    REQUIRE(found != own.end(), NOT_FOUND, "the model has no place for {}", key);
    REQUIRE(sizes_of(found->second) == sizes_of(tensor), SHAPE,
            "{} has shape {}, but the model's has {}; open the model with the adapter's head", key,
            shape_text(sizes_of(tensor)), shape_text(sizes_of(found->second)));
  }
  tn_load_report* report = nullptr;
  check(tn_module_load_state_dict_lenient(module, new_list({weights.begin(), weights.end()}),
                                          &report));
  tn_load_report_destroy(report);
}

}  // namespace

void add_lora(Model& model, LoraSettings settings, tn_generator* generator) {
  const std::lock_guard lock(model.adapter_mutex);
  require_adapters(model, false);
  REQUIRE(
      settings.rank >= 1 && settings.rank <= kMostRank && std::isfinite(settings.alpha) &&
          settings.dropout >= 0 && settings.dropout <= 1,
      INVALID_ARGUMENT,
      "expected a rank from 1 to {}, a finite alpha and a dropout from 0 to 1, got {}, {} and {}",
      kMostRank, settings.rank, settings.alpha, settings.dropout);
  Layers layers = layers_where(model.module, is_linear_layer);
  std::erase_if(layers, [&](const auto& layer) { return is_in_head(model, layer.first); });
  const auto is_unused = [&](const std::string& target) {
    return std::ranges::none_of(layers,
                                [&](auto& layer) { return is_target(layer.first, target); });
  };
  std::vector<std::string>& targets = settings.targets;
  if (targets.empty()) {
    targets = {"query", "value", "q_lin", "v_lin", "q_proj", "v_proj", "q", "v", "c_attn"};
    std::erase_if(targets, is_unused);
    REQUIRE(!targets.empty(), NOT_FOUND, "a {} has no attention to adapt", model.architecture);
  }
  for (const std::string& target : targets)
    REQUIRE(!is_unused(target), NOT_FOUND, "the model has no Linear named '{}'", target);
  std::erase_if(layers, [&](const auto& layer) {
    return std::ranges::none_of(targets,
                                [&](auto& target) { return is_target(layer.first, target); });
  });

  for (auto& [path, layer] : layers) {
    const Sizes shape = linear_shape(layer);
    const Tensor down = empty({settings.rank, shape[1]}, TN_FLOAT32);
    const double bound = 1 / std::sqrt(static_cast<double>(shape[1]));
    check(tn_init_uniform(down, -bound, bound, generator));
    layer =
        adapted(layer, down, zeros({shape[0], settings.rank}, TN_FLOAT32),
                settings.alpha / static_cast<double>(settings.rank), settings.dropout, generator);
  }
  Json config{{"peft_type", "LORA"},
              {"task_type", peft_task(model) ? Json(peft_task(model)) : Json()},
              {"base_model_name_or_path", model.folder.path.string()},
              {"r", settings.rank},
              {"lora_alpha", settings.alpha},
              {"lora_dropout", settings.dropout},
              {"target_modules", targets},
              {"modules_to_save", model.head_paths.empty() ? Json() : Json(model.head_paths)},
              {"fan_in_fan_out", !model.transposed.empty()},
              {"bias", "none"},
              {"inference_mode", true}};
  widen_head(model);
  replace_layers(model.module, layers, [&] { train_adapters_and_head(model); });
  model.adapter_config = std::move(config);
}

void load_lora(Model& model, const Path& folder) {
  const std::lock_guard lock(model.adapter_mutex);
  require_adapters(model, false);
  const Entry config = Entry::read(folder / "adapter_config.json");
  refuse_other_adapters(config);
  Weights weights = read_adapter_weights(folder);
  about(folder.string(), [&] {
    const Layers layers = loaded_adapters(model, config, weights);
    for (auto& [key, tensor] : weights) {
      if (model.transposed.contains(key) && sizes_of(tensor).size() == 2)
        tensor = transposed_copy(tensor);
    }
    std::set<std::string> keys;
    for (const auto& [key, tensor] : weights) keys.insert(key);
    Json own = config.json();
    widen_head(model);
    replace_layers(model.module, layers, [&] { load_other_tensors(model.module, weights); });
    model.adapter_config = std::move(own);
    model.adapter_keys = std::move(keys);
    train_adapters_and_head(model);
  });
}

void save_lora(const Model& model, const Path& folder) {
  const std::lock_guard lock(model.adapter_mutex);
  require_adapters(model, true);
  Weights weights;
  for (const auto& [key, tensor] : widened_state(model.module)) {
    if (is_adapter_key(key) || is_in_head(model, key) || model.adapter_keys.contains(key))
      weights[std::string(kPeftPrefix) + key] =
          model.transposed.contains(key) ? transposed_copy(tensor) : tensor;
  }
  write_folder(folder, {{"adapter_config.json", json_text(model.adapter_config)}},
               {{"adapter_model.safetensors", weights}});
}

void merge_lora(Model& model) {
  const std::lock_guard lock(model.adapter_mutex);
  require_adapters(model, true);
  Layers layers = layers_where(model.module, is_adapted);
  for (auto& [path, layer] : layers) {
    const bool is_training = get(tn_module_is_training, layer);
    layer = linear_of(merged_weight(layer), parameter_if_any(layer, "base_layer.bias"));
    check(tn_module_train(layer, is_training));
  }
  replace_layers(model.module, layers, [] {});
  model.adapter_config = nullptr;
  model.adapter_keys.clear();
}

void freeze_base(Model& model, bool frozen) {
  model.require_family("find the base model of");
  const std::lock_guard lock(model.adapter_mutex);
  widen_head(model);
  const std::string& base = model.setup.value().base;
  for (const auto& [key, tensor] : get(tn_module_named_parameters, model.module, true)) {
    const bool is_base = key.starts_with(base) && !is_adapter_key(key) && !is_in_head(model, key);
    const bool can_train = get(tn_tensor_dtype, tensor) == TN_FLOAT32;
    if (can_train) check(tn_tensor_set_requires_grad(tensor, !(is_base && frozen)));
  }
}

Weights merged_state(const Model& model) {
  const std::lock_guard lock(model.adapter_mutex);
  Weights state = widened_state(model.module);
  for (const auto& [path, layer] : layers_where(model.module, is_adapted)) {
    state[path + ".weight"] = merged_weight(layer);
    if (auto bias = state.extract(path + ".base_layer.bias")) state[path + ".bias"] = bias.mapped();
    for (const char* name : {".base_layer.weight", ".lora_A.weight", ".lora_B.weight"})
      state.erase(path + name);
  }
  return state;
}

}  // namespace tenon::pretrained
