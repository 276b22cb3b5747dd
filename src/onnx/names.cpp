#include "names.h"

#include <tenon/extension.h>
#include <tenon/lists.h>

#include <algorithm>

#include "json.h"

namespace tenon_onnx {
namespace {

constexpr int kMaxPathDepth = 32;
constexpr size_t kMaxPathLength = 1024;
constexpr size_t kMaxHintLength = 200;
constexpr std::string_view kDigits = "0123456789";

bool is_special_in_list(char letter) {
  return letter == ',' || letter == ':' || letter == ' ' || letter == '\\';
}

// The runs of letters in its last dotted part, in lower case: "attn.causalMask_2" gives " causal
// mask ".
std::string words_of(std::string_view name) {
  name = name.substr(name.rfind('.') + 1);
  std::string words = " ";
  bool after_lower = false;
  for (const char letter : name.substr(0, kMaxHintLength)) {
    const bool is_upper = letter >= 'A' && letter <= 'Z';
    const bool is_lower = letter >= 'a' && letter <= 'z';
    if (!is_lower && words.back() != ' ' && (!is_upper || after_lower)) words += ' ';
    if (is_lower || is_upper) words += static_cast<char>(letter | 0x20);
    after_lower = is_lower;
  }
  return words.back() == ' ' ? words : words + ' ';
}

bool has_word(std::string_view name, std::initializer_list<std::string_view> wanted) {
  const std::string words = words_of(name);
  return std::ranges::any_of(wanted, [&](std::string_view word) {
    return words.find(fmt::format(" {} ", word)) != words.npos;
  });
}

// "conv2d_0.w_0" and "conv2d_0.b_0".
bool is_paddle_parameter(std::string_view name) {
  name = name.substr(0, name.find_last_not_of(kDigits) + 1);
  return name.ends_with(".w_") || name.ends_with(".b_");
}

}  // namespace

std::string utf8_name(const std::string& name) {
  const auto is_ascii = [](unsigned char byte) { return byte < 0x80; };
  if (std::ranges::all_of(name, is_ascii)) return name;
  const auto cleaned =
      made<Handle<tn_string, tn_string_destroy>>(tn_extension_string, name.data(), name.size());
  const char* const kept = tn_string_data(cleaned.get());
  std::string spelled;
  for (size_t i = 0; i < name.size(); ++i) {
    if (kept[i] == name[i] || is_ascii(name[i])) {
      spelled += name[i];
    } else {
      spelled += fmt::format("%{:02X}", static_cast<unsigned char>(name[i]));
    }
  }
  return spelled;
}

std::string plain_name(std::string_view name) {
  std::string plain(name.substr(0, kMaxHintLength));
  std::ranges::replace_if(
      plain, [](char c) { return !is_plain(c) || is_special_in_list(c); }, '_');
  return plain.empty() ? "step" : plain;
}

std::string escaped_name(std::string_view name) {
  std::string escaped;
  for (const char letter : name) escaped.append(is_special_in_list(letter) ? "\\" : "") += letter;
  return escaped;
}

std::string scope_in(std::string_view name) {
  std::string path;
  std::string_view last;
  name = name.substr(0, kMaxPathLength);
  for (size_t end = name.find('/'); end != name.npos;
       name.remove_prefix(end + 1), end = name.find('/')) {
    const std::string_view part = name.substr(0, end);
    if (part.empty()) continue;
    // PyTorch repeats the name of a Sequential before each child's number: "/layer1/layer1.0/".
    const bool repeats =
        !last.empty() && part.starts_with(last) && part.substr(last.size()).starts_with('.');
    if (!repeats && !path.empty()) path += '.';
    path += part.substr(repeats ? last.size() : 0);
    last = part;
  }
  return path;
}

std::string scope_of(const Node& node) {
  return node.module_path ? *node.module_path : scope_in(node.name);
}

const std::string& name_of(const Constant& constant) {
  return constant.value_name.empty() ? constant.name : constant.value_name;
}

bool is_made_up(std::string_view name) {
  if (name.find("ReadVariableOp") != name.npos) return false;
  if (name.find_first_not_of(kDigits) == name.npos || name.starts_with("onnx::") ||
      name.starts_with("val_") || name.starts_with("_v_") || name.starts_with("ortshared_") ||
      name.find("_output_") != name.npos || name.find("constant.") != name.npos ||
      name.ends_with(".weight_bias")) {
    return true;
  }
  return has_word(name, {"const", "constant"}) ||
         (name.find('/') != name.npos && !names_parameter(name.substr(name.rfind('/') + 1)));
}

bool names_parameter(std::string_view name) {
  return is_paddle_parameter(name) || name.find("ReadVariableOp") != name.npos ||
         has_word(name, {"weight", "weights", "kernel", "bias", "gamma", "beta", "token", "tokens",
                         "embed", "embedding", "embeddings", "temperature", "lora", "layerscale",
                         "layer scale", "logit scale", "parameter"});
}

bool names_buffer(std::string_view name) {
  return has_word(name,
                  {"mask",     "masks",    "masked",     "causal",  "tril",     "triu",   "running",
                   "moving",   "mean",     "std",        "var",     "variance", "pe",     "sin",
                   "cos",      "sinusoid", "sinusoidal", "freq",    "freqs",    "grid",   "anchor",
                   "anchors",  "stride",   "strides",    "coords",  "index",    "ids",    "hann",
                   "mel",      "filt",     "filter",     "filters", "basis",    "sobel",  "blur",
                   "gaussian", "slopes",   "eps",        "epsilon", "cache",    "cached", "buffer",
                   "ones",     "zeros"}) &&
         !has_word(name, {"token", "embed", "embedding", "weight"});
}

bool Paths::is_free(const std::string& path) const {
  if (path.size() > kMaxPathLength || taken_.contains(path) || path.find('\0') != path.npos ||
      ("." + path + ".").find("..") != path.npos ||
      std::ranges::count(path, '.') >= kMaxPathDepth) {
    return false;
  }
  for (size_t dot = path.find('.'); dot != path.npos; dot = path.find('.', dot + 1)) {
    const auto holder = taken_.find(path.substr(0, dot));
    if (holder != taken_.end() && holder->second == Kind::kLeaf) return false;
  }
  return true;
}

std::string Paths::take(const std::string& name, Kind kind) {
  // A dot in the name that an exporter made from a node's is no part of a path.
  std::string path = name;
  if (path.find('/') != path.npos || !is_free(path)) std::ranges::replace(path, '.', '_');
  const std::string stem = plain_name(path);
  while (!is_free(path)) path = fmt::format("{}_{}", stem, ++renamed_);
  for (size_t dot = path.find('.'); dot != path.npos; dot = path.find('.', dot + 1))
    taken_.emplace(path.substr(0, dot), Kind::kModule);
  taken_.emplace(path, kind);
  return path;
}

}  // namespace tenon_onnx
