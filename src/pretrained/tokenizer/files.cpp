// A tokenizer's files: tokenizer.json, or the older vocabularies, and the settings beside them.
#include <algorithm>

#include "client/json.h"
#include "os/disk.h"
#include "pretrained/tokenizer/pipeline.h"

namespace tenon::pretrained {
namespace tokenizing {
namespace {

using client::Json;
using client::Path;
using Roles = std::map<std::string, std::string>;

constexpr const char* kRoleNames[] = {"bos_token", "eos_token", "unk_token", "sep_token",
                                      "pad_token", "cls_token", "mask_token"};

// A class of transformers whose tokenizer can be put together from an older vocabulary.
struct TokenizerClass {
  // The class without "Tokenizer", or the model's type, in lower case and between spaces.
  std::string_view names;
  bool word_piece;
  // "BertProcessing", "RobertaProcessing", or nothing.
  std::string_view processor;
  // The default tokens, in the order of kRoleNames.
  std::array<std::string_view, 7> tokens;
};

constexpr std::string_view kEndOfText = "<|endoftext|>";
constexpr TokenizerClass kClasses[] = {
    {" bert distilbert electra mobilebert ",
     true,
     "BertProcessing",
     {"", "", "[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"}},
    {" mpnet ",
     true,
     "RobertaProcessing",
     {"<s>", "</s>", "[UNK]", "</s>", "<pad>", "<s>", "<mask>"}},
    {" gpt2 ", false, "", {kEndOfText, kEndOfText, kEndOfText}},
    {" whisper ", false, "", {kEndOfText, kEndOfText, kEndOfText}},
    {" qwen2 ", false, "", {"", kEndOfText, kEndOfText, "", kEndOfText}},
    {" roberta bart ",
     false,
     "RobertaProcessing",
     {"<s>", "</s>", "<unk>", "</s>", "<pad>", "<s>", "<mask>"}},
};

// Without the byte order mark and the carriage returns that an editor or Git may have added.
std::string without_windows_marks(std::string text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  size_t kept = 0;
  for (size_t at = 0; at < text.size(); ++at)
    if (text[at] != '\r' || text[at + 1] != '\n') text[kept++] = text[at];
  text.resize(kept);
  return text;
}

// A token is named by its text, or by an object with that and its flags.
const std::string& content_of(const Entry& token) {
  return token.is_object() ? token["content"].text() : token.text();
}

class FolderReader {
 public:
  FolderReader(Path folder, Pipeline& pipeline)
      : folder_(std::move(folder)),
        pipeline_(pipeline),
        config_(optional_entry("tokenizer_config.json")),
        special_map_(optional_entry("special_tokens_map.json")) {}

  void read() {
    if (has_file("tokenizer.json")) {
      read_components(entry("tokenizer.json"), pipeline_);
      add_listed_tokens();
    } else {
      const TokenizerClass& kind = find_class();
      read_components(Entry(kind.word_piece ? word_piece_json() : bpe_json(kind),
                            path_of(kind.word_piece ? "vocab.txt" : "vocab.json")),
                      pipeline_);
      add_listed_tokens();
      set_template(kind);
    }
    const double length = config_["model_max_length"].real(0);
    // transformers writes 1e30 for none.
    pipeline_.model_max_length = length > 0 && length < 1e9 ? static_cast<int64_t>(length) : 0;
    read_chat_form();
  }

 private:
  std::string path_of(const char* name) const { return (folder_ / name).string(); }
  bool has_file(const char* name) const { return os::disk::exists(folder_ / name); }
  const std::string& contents(const char* name) {
    return pipeline_.files[name] = client::read_file(folder_ / name, kLargestFile);
  }
  Entry entry(const char* name) { return Entry::parse(contents(name), path_of(name)); }
  Entry optional_entry(const char* name) {
    return has_file(name) ? entry(name) : Entry(nullptr, path_of(name));
  }

  Json lines(const char* name) {
    const std::string text = without_windows_marks(contents(name));
    REQUIRE(valid_prefix(text) == text.size(), FORMAT, "{}: it is not UTF-8", path_of(name));
    REQUIRE(std::ranges::count(text, '\n') <= kMostTokens, LIMIT, "{}: it has more than {} lines",
            path_of(name), kMostTokens);
    Json found = Json::array();
    for (size_t at = 0, end = 0; at < text.size(); at = end + 1) {
      end = std::min(text.find('\n', at), text.size());
      found.push_back(text.substr(at, end - at));
    }
    return found;
  }

  Entry named_token(const char* role) const { return config_[role].otherwise(special_map_[role]); }
  std::string token_for(const char* role) const {
    if (const Entry token = named_token(role)) return content_of(token);
    return defaults_.contains(role) && !config_.has(role) ? defaults_.at(role) : "";
  }

  const TokenizerClass& find_class() {
    const Entry model = Entry::read_if_present(folder_ / "config.json");
    const Entry named = config_["tokenizer_class"]
                            .otherwise(model["tokenizer_class"])
                            .otherwise(model["model_type"]);
    std::string name = named.text(has_file("vocab.txt") ? "bert" : "gpt2");
    name = " " + name.substr(0, name.find("Tokenizer")) + " ";
    for (char& c : name) c = static_cast<char>(c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c);
    for (const TokenizerClass& kind : kClasses) {
      if (kind.names.find(name) == std::string_view::npos) continue;
      for (size_t i = 0; i < kind.tokens.size(); ++i) defaults_[kRoleNames[i]] = kind.tokens[i];
      return kind;
    }
    named.refuse(
        "its tokenizer is only read from a tokenizer.json, which transformers' save_pretrained "
        "writes",
        TN_ERROR_UNIMPLEMENTED);
  }

  Json word_piece_json() {
    if (!config_["do_basic_tokenize"].flag(true))
      config_["do_basic_tokenize"].refuse("only true is supported", TN_ERROR_UNIMPLEMENTED);
    if (!config_["never_split"].items().empty())
      config_["never_split"].refuse("it is not supported", TN_ERROR_UNIMPLEMENTED);
    Json root;
    Json& vocabulary = root["model"]["vocab"] = Json::object();
    uint64_t id = 0;
    for (const Json& line : lines("vocab.txt")) vocabulary[line.get<std::string>()] = id++;
    root["model"]["type"] = root["decoder"]["type"] = "WordPiece";
    root["model"]["unk_token"] = token_for("unk_token");
    root["pre_tokenizer"]["type"] = "BertPreTokenizer";
    const bool lower = config_["do_lower_case"].flag(true);
    root["normalizer"] = {{"type", "BertNormalizer"},
                          {"lowercase", lower},
                          {"strip_accents", config_["strip_accents"].flag(lower)},
                          {"handle_chinese_chars", config_["tokenize_chinese_chars"].flag(true)}};
    return root;
  }

  Json bpe_json(const TokenizerClass& kind) {
    Json root;
    root["model"]["vocab"] = entry("vocab.json").json();
    Json& merges = root["model"]["merges"] = Json::array();
    for (Json& line : lines("merges.txt")) {
      const std::string& text = line.get_ref<const std::string&>();
      if (!text.empty() && !text.starts_with("#version")) merges.push_back(std::move(line));
    }
    root["decoder"]["type"] = "ByteLevel";
    const bool qwen = kind.names == " qwen2 ";
    Json& steps = root["pre_tokenizer"]["pretokenizers"];
    root["pre_tokenizer"]["type"] = "Sequence";
    if (qwen) {
      root["normalizer"]["type"] = "NFC";
      steps[0]["type"] = "Split";
      steps[0]["pattern"]["Regex"] = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|)"
                                     R"(\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
    }
    steps.push_back({{"type", "ByteLevel"},
                     {"use_regex", !qwen},
                     {"add_prefix_space", config_["add_prefix_space"].flag(false)}});
    return root;
  }

  void set_template(const TokenizerClass& kind) {
    const auto id = [&](const std::string& token) {
      const int32_t found = pipeline_.id_of(token);
      REQUIRE(found != kNoToken, FORMAT, "{}: the vocabulary lacks the token \"{}\"",
              folder_.string(), token);
      return found;
    };
    PostProcessor& made = pipeline_.post_processor;
    const auto surround = [&](const std::string& token, bool before) {
      for (auto* parts : {&made.single, &made.pair})
        parts->insert(before ? parts->begin() : parts->end(), {id(token), 0});
    };
    if (!kind.processor.empty()) {
      Json step = {{"type", kind.processor},
                   {"add_prefix_space", config_["add_prefix_space"].flag(false)},
                   {"trim_offsets", config_["trim_offsets"].flag(true)}};
      step["cls"][1] = id(token_for("cls_token"));
      step["sep"][1] = id(token_for("sep_token"));
      made = read_post_processor(Entry(std::move(step), folder_.string()));
    } else if (kind.names == " whisper ") {
      surround("<|notimestamps|>", true);
      surround("<|startoftranscript|>", true);
      surround(token_for("eos_token"), false);
      made.pair.back().type_id = 1;
    } else if (config_["add_bos_token"].flag(false)) {
      surround(token_for("bos_token"), true);
      made.pair.insert(made.pair.end() - 1, {made.single[0].id, 1});
    }
  }

  void add_token(const Entry& token) {
    if (pipeline_.added.vocabulary().id_of(token["content"].text()) == kNoToken)
      pipeline_.added.add(token, pipeline_.model->vocabulary(), pipeline_.normalizers);
  }

  // Gives its id.
  int32_t add_special_token(const std::string& content, const Entry& flags, bool lstrip = false) {
    Json token = flags.is_object() ? flags.json() : Json{{"lstrip", lstrip}};
    token["content"] = content;
    token["special"] = true;
    add_token(Entry(std::move(token), folder_.string()));
    const int32_t id = pipeline_.id_of(content);
    pipeline_.added.make_special(id);
    return id;
  }

  // transformers adds the tokens that these files name, if tokenizer.json lacks them.
  void add_listed_tokens() {
    std::multimap<std::pair<size_t, std::string>, Entry> by_id;
    for (const auto& [id, token] : config_["added_tokens_decoder"].members())
      by_id.insert({{id.size(), id}, token});
    if (by_id.empty() && !has_file("tokenizer.json")) {
      for (const auto& [content, number] : optional_entry("added_tokens.json").members()) {
        const std::string id = std::to_string(number.integer(0, kMostTokens - 1));
        by_id.insert({{id.size(), id}, Entry({{"content", content}}, folder_.string())});
      }
    }
    for (const auto& item : by_id) add_token(item.second);
    for (const std::string_view role : kRoleNames) {
      const std::string content = token_for(role.data());
      if (content.empty()) continue;
      pipeline_.special_ids[role.data()] = add_special_token(
          content, named_token(role.data()), role == "mask_token" && content == "<mask>");
    }
    for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
      const Entry list = config_[key].otherwise(special_map_[key]);
      if (!list.is_list()) continue;
      for (const Entry& token : list.items())
        if (!content_of(token).empty()) add_special_token(content_of(token), token);
    }
  }

  void read_chat_form() {
    Entry chosen = config_["chat_template"];
    if (chosen.is_list()) {
      for (const Entry& named : config_["chat_template"].items())
        if (named["name"].text() == "default") chosen = named["template"];
    }
    if (has_file("chat_template.jinja"))
      pipeline_.chat = {without_windows_marks(contents("chat_template.jinja")),
                        token_for("bos_token")};
    else if (chosen.is_text())
      pipeline_.chat = {chosen.text(), token_for("bos_token")};
    // No message may spell these, even if the files do not call them special.
    for (const char* token :
         {"<|im_start|>", "<|im_end|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"})
      pipeline_.added.reserve(token);
  }

  Path folder_;
  Pipeline& pipeline_;
  Entry config_, special_map_;
  Roles defaults_;
};

// Many folders leave the special tokens to their class's defaults.
void complete(Pipeline& pipeline) {
  pipeline.added.prepare();
  for (const TokenizerClass& kind : kClasses) {
    for (size_t i = 0; i < kind.tokens.size(); ++i) {
      const int32_t id = pipeline.id_of(kind.tokens[i]);
      if (kind.names != " qwen2 " && pipeline.added.is_special(id))
        pipeline.special_ids.emplace(kRoleNames[i], id);
    }
  }
  if (!pipeline.padding.enabled && pipeline.special_ids.contains("pad_token"))
    pipeline.padding.id = pipeline.special_ids.at("pad_token");
}

std::shared_ptr<Pipeline> read_lone_file(std::string json, std::string name) {
  auto pipeline = std::make_shared<Pipeline>();
  read_components(Entry::parse(json, std::move(name)), *pipeline);
  pipeline->files["tokenizer.json"] = std::move(json);
  complete(*pipeline);
  return pipeline;
}

}  // namespace
}  // namespace tokenizing

bool Tokenizer::is_in(const std::filesystem::path& folder) {
  return exists(folder / "tokenizer.json") || exists(folder / "vocab.txt") ||
         (exists(folder / "vocab.json") && exists(folder / "merges.txt"));
}

Tokenizer Tokenizer::load(const std::filesystem::path& path) {
  if (!is_directory(path))
    return Tokenizer(tokenizing::read_lone_file(client::read_file(path, tokenizing::kLargestFile),
                                                path.string()));
  REQUIRE(is_in(path), IO,
          "{}: the folder has no tokenizer.json, vocab.txt, or vocab.json with merges.txt; "
          "download tokenizer.json too, or write it with transformers' save_pretrained",
          path.string());
  auto pipeline = std::make_shared<tokenizing::Pipeline>();
  tokenizing::FolderReader(path, *pipeline).read();
  tokenizing::complete(*pipeline);
  return Tokenizer(std::move(pipeline));
}

Tokenizer Tokenizer::from_json(std::string json) {
  REQUIRE(std::ssize(json) <= tokenizing::kLargestFile, LIMIT,
          "the JSON has {} bytes, and the limit is {}", json.size(), tokenizing::kLargestFile);
  return Tokenizer(tokenizing::read_lone_file(std::move(json), "json"));
}

void Tokenizer::save(const std::filesystem::path& folder) const {
  for (const auto& [name, contents] : pipeline_->files) client::write_file(folder / name, contents);
}

}  // namespace tenon::pretrained
