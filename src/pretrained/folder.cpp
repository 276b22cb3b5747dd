#include "pretrained/folder.h"

#include <algorithm>
#include <set>

#include "client/text.h"
#include "os/disk.h"
#include "os/path.h"

namespace tenon::pretrained {
namespace {

// tokenizer.json and its older forms may be large. Any other file of settings has Entry's limit.
constexpr int64_t kMostVocabularyBytes = int64_t{128} << 20;
constexpr int64_t kMostSettingsBytes = int64_t{16} << 20;
constexpr size_t kMostModules = 16;

constexpr const char* kVocabularies[] = {
    "tokenizer.json",          "vocab.json",     "vocab.txt", "merges.txt",
    "sentencepiece.bpe.model", "tokenizer.model"};
constexpr const char* kSettings[] = {"added_tokens.json",
                                     "chat_template.jinja",
                                     "config.json",
                                     "config_sentence_transformers.json",
                                     "generation_config.json",
                                     "normalizer.json",
                                     "preprocessor_config.json",
                                     "processor_config.json",
                                     "sentence_bert_config.json",
                                     "special_tokens_map.json",
                                     "tokenizer_config.json"};

// A link into the hub's cache whose file is gone counts, so that reading it names the cause.
bool is_there(const Path& path) { return os::disk::has_entry(path); }

void require_folder(const Path& path) {
  if (os::disk::is_directory(path)) return;
  REQUIRE(!os::disk::exists(path), IO, "{}: it is a file; give the folder that holds config.json",
          path.string());
  const std::string name = path.string();
  const bool is_hub_name = path.is_relative() && std::ranges::count(name, '/') == 1 &&
                           !name.starts_with('.') && !name.ends_with('/');
  fail(TN_ERROR_IO, "{}: there is no such folder{}", name,
       is_hub_name ? fmt::format(". Tenon downloads nothing: run `hf download {} --local-dir "
                                 "FOLDER`, and give that folder",
                                 name)
                   : "");
}

[[noreturn]] void fail_without_config(const Path& path) {
  const char* advice = "is not a Hugging Face model's folder";
  if (os::disk::exists(path / "adapter_config.json"))
    advice = "holds only an adapter: open its base model, and load the adapter into that";
  if (os::disk::is_directory(path / "snapshots"))
    advice = "is the hub's cache: give a folder in snapshots/";
  fail(TN_ERROR_FORMAT, "{}: it has no config.json, and {}", path.string(), advice);
}

void require_shards(const Path& index) {
  std::set<std::string> shards;
  for (const auto& [key, shard] : Entry::read(index)["weight_map"].members())
    shards.insert(shard.text());
  for (const std::string& shard : shards) {
    const Path path = index.parent_path() / shard;
    REQUIRE(os::disk::exists(path), IO, "{}: the shard {} is missing; download the folder again",
            index.string(), shard);
    if (os::disk::is_regular_file(path)) require_content(path);
  }
}

}  // namespace

Folder::Folder(const Path& where) : path(where), model_path(where), config(nullptr, "") {
  require_folder(path);
  const auto keep = [&](const Path& name, const Path& from, int64_t most) {
    if (is_there(from)) files[name.generic_string()] = read_file(from, most);
  };
  keep("modules.json", path / "modules.json", kMostSettingsBytes);
  const Entry modules = entry("modules.json");
  if (modules.items().size() > kMostModules)
    modules.refuse(fmt::format("the limit is {} modules", kMostModules), TN_ERROR_LIMIT);
  for (const Entry& module : modules.items()) {
    const std::string name = module["path"].text("");
    if (!os::is_plain_name(name)) module["path"].refuse("a module must lie in the folder");
    if (module["type"].text().ends_with("Transformer")) {
      if (!name.empty()) model_path = path / name;
    } else if (!name.empty()) {
      keep(Path(name) / "config.json", path / name / "config.json", kMostSettingsBytes);
    }
  }
  for (const char* name : kSettings)
    keep(name, (is_there(model_path / name) ? model_path : path) / name, kMostSettingsBytes);
  if (!has("config.json")) fail_without_config(path);
  config = entry("config.json");
  if (!config.is_object()) config.refuse("an object is needed");
  for (const char* name : kVocabularies) {
    // Only the tasks need these, and they say what is wrong with one.
    try {
      keep(name, model_path / name, kMostVocabularyBytes);
    } catch (const Failure&) {
      continue;
    }
  }
}

Entry Folder::entry(const std::string& name) const {
  const auto found = files.find(name);
  const std::string shown = (path / name).string();
  return found == files.end() ? Entry(nullptr, shown) : Entry::parse(found->second, shown);
}

std::optional<Weights> read_weights(const Path& folder, const tn_monitor* monitor) {
  for (const char* name : {"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
                           "pytorch_model.bin.index.json"}) {
    const Path path = folder / name;
    if (!is_there(path)) continue;
    if (os::disk::is_regular_file(path)) require_content(path);
    if (has_extension(name, ".json")) require_shards(path);
    const TensorFile file = get(tn_tensor_file_load, path.string().c_str(), monitor);
    const NamedTensors tensors = get(tn_tensor_file_tensors, file, "");
    return Weights(tensors.begin(), tensors.end());
  }
  return std::nullopt;
}

}  // namespace tenon::pretrained
