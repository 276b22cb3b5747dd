#include "pretrained/saving.h"

#include <algorithm>

#include "client/staging.h"
#include "client/tensors.h"
#include "os/disk.h"
#include "pretrained/tuning/lora.h"
#include "pretrained/weights.h"

namespace tenon::pretrained {
namespace {

// Removes the folders that it made, unless they hold something.
class NewFolders {
 public:
  NewFolders() = default;
  NewFolders(const NewFolders&) = delete;
  NewFolders& operator=(const NewFolders&) = delete;
  ~NewFolders() {
    std::error_code error;
    for (; !made_.empty(); made_.pop_back()) os::disk::remove(made_.back(), error);
  }

  void create(const Path& path) {
    if (path.empty() || os::disk::is_directory(path)) return;
    // A drive that does not exist is its own parent.
    if (path.has_relative_path()) create(path.parent_path());
    std::error_code error;
    if (os::disk::create_directory(path, error)) made_.push_back(path);
    REQUIRE(!error, IO, "{}: cannot create the folder: {}", path.string(), error.message());
  }

 private:
  std::vector<Path> made_;
};

void write_weights(const std::string& path, const Weights& weights) {
  const TensorFile file = get(tn_tensor_file_create);
  check(tn_tensor_file_set_metadata(file, "format", "pt"));
  for (const auto& [key, tensor] : weights) check(tn_tensor_file_set(file, key.c_str(), tensor));
  check(tn_tensor_file_save(file, path.c_str(), TN_FILE_FORMAT_SAFETENSORS));
}

}  // namespace

Weights widened_state(const Module& module) {
  constexpr std::string_view kCodes = "_codes";
  Weights state;
  for (const auto& [key, tensor] : get(tn_module_state_dict, module)) {
    if (key.ends_with("weight_codes")) {
      const std::string name = key.substr(0, key.size() - kCodes.size());
      state[name] = real_weight(module, name);
    } else if (!key.ends_with("weight_scales")) {
      state[key] = tensor;
    }
  }
  return state;
}

std::string json_text(const Json& value) {
  return value.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

void write_folder(const Path& folder, const std::map<std::string, std::string>& texts,
                  const std::map<std::string, Weights>& weight_files) {
  REQUIRE(!folder.empty(), INVALID_ARGUMENT, "the folder's path is empty");
  NewFolders folders;
  Staging staging;
  const auto write = [&](const std::string& name, const auto& writer, const auto& content) {
    const Path path = folder / name;
    folders.create(path.parent_path());
    const std::string staged = staging.stage(path.string());
    write_staged(path.string(), staged, [&] { writer(staged, content); });
  };
  for (const auto& [name, text] : texts) write(name, write_file, text);
  for (const auto& [name, weights] : weight_files) write(name, write_weights, weights);
  staging.commit();
}

void save_model(const Model& model, const Path& folder) {
  model.require_family("write a folder for");
  Json config = model.folder.config.json();
  config["architectures"] = Json::array({model.architecture});
  config[config.contains("torch_dtype") ? "torch_dtype" : "dtype"] = "float32";
  if (config.contains("dtype")) config["dtype"] = "float32";

  Weights state = merged_state(model);
  for (const std::string& key : model.transposed) state[key] = transposed_copy(state.at(key));
  const bool is_tied = std::ranges::all_of(model.ties, [&](const auto& tie) {
    return have_equal_values(state.at(tie.first), state.at(tie.second));
  });
  if (!is_tied) config["tie_word_embeddings"] = false;
  for (const auto& [key, source] : model.ties) {
    if (is_tied && config.value("tie_word_embeddings", Json()) != false) state.erase(key);
  }

  std::map<std::string, std::string> texts = model.folder.files;
  texts["config.json"] = json_text(config);
  if (const Entry modules = model.folder.entry("modules.json")) {
    // The transformer goes at the top, wherever it lay.
    Json list = modules.json();
    for (Json& module : list) {
      if (module.value("type", "").ends_with("Transformer")) module["path"] = "";
    }
    texts["modules.json"] = json_text(list);
  }
  std::map<std::string, Weights> weight_files{{"model.safetensors", std::move(state)}};
  for (const auto& [name, layer] : model.dense_layers)
    weight_files[name + "/model.safetensors"] = widened_state(layer);
  write_folder(folder, texts, weight_files);
}

}  // namespace tenon::pretrained
