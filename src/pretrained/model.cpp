#include "pretrained/model.h"

#include <tenon/onnx.h>

#include <algorithm>

#include "client/tensors.h"
#include "os/disk.h"
#include "pretrained/tasks/pooling.h"
#include "pretrained/weights.h"

namespace tenon::pretrained {
namespace {

constexpr int64_t kMostLabels = 1 << 20;

bool has_labels(Head head) {
  return head == Head::kSequenceClassification || head == Head::kTokenClassification ||
         head == Head::kImageClassification;
}

std::vector<std::string> labels_in(const Entry& config) {
  const Entry names = config["id2label"];
  const auto count =
      names ? std::ssize(names.members())
            : config["num_labels"].otherwise(config["_num_labels"]).integer(1, kMostLabels, 2);
  if (count == 0) names.refuse("a classifier needs labels");
  std::vector<std::string> labels(count);
  for (int64_t i = 0; i < count; ++i)
    labels[i] = names ? names[std::to_string(i)].text() : fmt::format("LABEL_{}", i);
  return labels;
}

// The files then describe the model with its new head.
void note_new_head(Folder& folder, const Family& family, const Opening& opening, Head head) {
  REQUIRE(has_head(family, head), UNIMPLEMENTED, "{}: Tenon has no {}", folder.path.string(),
          class_name(family, head));
  REQUIRE(has_labels(head) != opening.labels.empty(), INVALID_ARGUMENT, "a {} {}",
          class_name(family, head), has_labels(head) ? "needs labels" : "takes no labels");
  Json config = folder.config.json();
  for (const char* key : {"id2label", "label2id", "num_labels", "_num_labels", "problem_type"})
    config.erase(key);
  config["architectures"] = Json::array({class_name(family, head)});
  for (size_t i = 0; i < opening.labels.size(); ++i) {
    const std::string& label = opening.labels[i];
    REQUIRE(!config["label2id"].contains(label), INVALID_ARGUMENT, "the label '{}' is given twice",
            label);
    config["id2label"][std::to_string(i)] = label;
    config["label2id"][label] = i;
  }
  folder.files["config.json"] = config.dump(2, ' ', false, Json::error_handler_t::replace);
  folder.config = folder.entry("config.json");
  if (head == Head::kNone) return;
  std::erase_if(folder.files, [](const auto& file) {
    const std::string& name = file.first;
    return name == "modules.json" || name.find("sentence_") != name.npos ||
           name.find('/') != name.npos;
  });
}

bool pools_tokens(const Folder& folder) {
  return std::ranges::any_of(folder.entry("modules.json").items(), [](const Entry& module) {
    return module["type"].text().ends_with("Pooling");
  });
}

std::optional<Path> export_in(const Folder& folder) {
  for (const Path& place : {folder.model_path, folder.model_path / "onnx"}) {
    for (const char* name : {"model.onnx", "decoder_model_merged.onnx", "decoder_model.onnx"}) {
      if (os::disk::exists(place / name)) return place / name;
    }
  }
  return std::nullopt;
}

Module opened_export(const Path& file, [[maybe_unused]] const tn_monitor* monitor) {
  if (os::disk::is_regular_file(file)) require_content(file);
#if TENON_HAS_ONNX
  return get(tn_onnx_open, file.string().c_str(), monitor);
#else
  fail(TN_ERROR_UNIMPLEMENTED, "{}: this build of Tenon has no ONNX importer", file.string());
#endif
}

[[noreturn]] void fail_to_open(const Folder& folder, const Family* family, bool knows_head) {
  const std::string advice =
      fmt::format("Export it with `optimum-cli export onnx --model {} NEW`, and open that folder",
                  folder.path.string());
  if (!family) {
    folder.config["model_type"].refuse(fmt::format("Tenon has only {}. {}", family_names(), advice),
                                       TN_ERROR_UNIMPLEMENTED);
  }
  if (!knows_head) {
    folder.config["architectures"].refuse("Tenon lacks that head. " + advice,
                                          TN_ERROR_UNIMPLEMENTED);
  }
  fail(TN_ERROR_IO,
       "{}: it has no model.safetensors, pytorch_model.bin, index of shards or model.onnx; "
       "download the weights into it",
       folder.model_path.string());
}

}  // namespace

Model::Model(const Path& path, const Opening& opening, const tn_monitor* monitor) : folder(path) {
  const Family* const known = find_family(folder.config["model_type"].text(""));
  if (known && opening.head) note_new_head(folder, *known, opening, *opening.head);
  const std::optional<Head> own = !known                 ? std::nullopt
                                  : pools_tokens(folder) ? Head::kNone
                                                         : head_of(*known, folder.config);
  std::optional<Weights> weights;
  if (own) {
    if (const Entry quantized = folder.config["quantization_config"];
        quantized && !export_in(folder))
      quantized.refuse("Tenon opens only checkpoints that are not quantized",
                       TN_ERROR_UNIMPLEMENTED);
    weights = read_weights(folder.model_path, monitor);
  }
  if (own && weights) {
    family = known;
    head = *own;
    // Some configurations still name the head that the weights were pretrained with.
    if (head == Head::kMaskedLM && !opening.head && !has_prefix(*weights, family->base))
      head = Head::kNone;
    open_family(std::move(*weights), opening);
  } else if (const std::optional<Path> file = export_in(folder)) {
    REQUIRE(!opening.head, UNIMPLEMENTED, "{}: an ONNX export cannot take a new head",
            file->string());
    open_export(*file, monitor);
  } else {
    fail_to_open(folder, known, own.has_value());
  }
  if (opening.frozen) check(tn_module_set_requires_grad(module, false));
  open_text_settings();
  dense_layers = read_dense_layers(folder);
}

void Model::open_family(Weights weights, const Opening& opening) {
  architecture = class_name(*family, head);
  if (has_labels(head)) labels = labels_in(folder.config);
  const std::string base = head == Head::kNone ? "" : family->base + std::string(".");
  weights = renamed(weights, family->base, base);
  auto keys = std::make_shared<std::set<std::string>>();
  for (const auto& [key, tensor] : weights) keys->insert(key);
  Network net(setup.emplace(Network::Setup{folder.config, head, base, std::ssize(labels), keys}));
  family->write(net);
  std::vector<std::string> drawn;
  module = about(folder.path.string(),
                 [&] { return net.build(state_for(net, std::move(weights), opening, drawn)); });
  transposed = net.transposed;
  ties = net.ties;
  position_limit = net.max_length;
  if (!has_labels(head) && head != Head::kQuestionAnswering) return;
  std::set<std::string> paths;
  for (const auto& [key, slot] : net.slots) {
    if (!key.starts_with(base)) paths.insert(key.substr(0, key.find('.')));
  }
  if (std::ranges::count(drawn, base + "pooler.dense.weight") > 0) paths.insert(base + "pooler");
  head_paths.assign(paths.begin(), paths.end());
}

void Model::open_export(const Path& file, const tn_monitor* monitor) {
  module = opened_export(file, monitor);
  std::vector<std::string> inputs = get(tn_graph_input_names, module);
  const std::vector<std::string> outputs = get(tn_graph_output_names, module);
  const auto takes = [&](const char* name) { return std::ranges::count(inputs, name) > 0; };
  architecture = folder.config["architectures"][0].text("model");
  // An export may leave out the head that the configuration names.
  if (std::ranges::count(outputs, "logits") > 0) {
    head = head_named(architecture).value_or(Head::kNone);
    if (takes("past_key_values.0.key")) head = Head::kCausalLM;
  }
  if (takes("encoder_hidden_states")) {
    encoder = opened_export(file.parent_path() / "encoder_model.onnx", monitor);
    head = Head::kConditionalGeneration;
    inputs = get(tn_graph_input_names, encoder);
  }
  if (has_labels(head)) labels = labels_in(folder.config);
  const Entry places =
      folder.config["max_position_embeddings"].otherwise(folder.config["n_positions"]);
  // A model with relative positions names no limit, or -1.
  if (takes("input_ids"))
    position_limit = places.real(-1) > 0 ? places.integer(1, kMostRows) : kMostRows;
}

void Model::open_text_settings() {
  try {
    if (position_limit > 0 || Tokenizer::is_in(folder.model_path))
      tokenizer_ = Tokenizer::load(folder.model_path);
  } catch (const Failure& failure) {
    tokenizer_failure_ = failure;
  }
  const int64_t usual = tokenizer_ ? tokenizer_->model_max_length() : 0;
  const int64_t wanted =
      folder.entry("sentence_bert_config.json")["max_seq_length"].integer(1, INT64_MAX / 2, usual);
  max_length = wanted > 0 ? std::min(wanted, position_limit) : position_limit;
}

const Tokenizer& Model::tokenizer() const {
  if (tokenizer_) return *tokenizer_;
  if (tokenizer_failure_) throw Failure(*tokenizer_failure_);
  fail(TN_ERROR_IO, "{}: it has no tokenizer.json", folder.path.string());
}

void Model::require_task(bool can, const char* task) const {
  REQUIRE(can, INVALID_ARGUMENT, "{}: a {} cannot {}", folder.path.string(), architecture, task);
}

void Model::require_family(const char* action) const {
  REQUIRE(family, UNIMPLEMENTED, "{}: Tenon cannot {} an ONNX export", folder.path.string(),
          action);
}

const View& Model::view(const std::string& name, Form form,
                        const std::function<void(Network&)>& write) const {
  return once<View>("view " + name, [&] {
    Network::Setup own = setup.value();
    own.form = form;
    Network net(own);
    write(net);
    return View{net.build_over(module), net.cache_shape};
  });
}

const View& Model::view(Form form, Head with) const {
  return once<View>(fmt::format("form {} {}", static_cast<int>(form), static_cast<int>(with)), [&] {
    Network::Setup own = setup.value();
    own.form = form;
    own.head = with;
    Network net(own);
    family->write(net);
    return View{net.build_over(module), net.cache_shape};
  });
}

Tensor label_scores(const Model& model, const Tensor& logits) {
  const std::string problem = model.folder.config["problem_type"].text("");
  if (problem == "regression") return logits;
  if (problem == "multi_label_classification" || sizes_of(logits).back() == 1)
    return get(tn_sigmoid, logits);
  return get(tn_softmax, logits, -1);
}

}  // namespace tenon::pretrained
