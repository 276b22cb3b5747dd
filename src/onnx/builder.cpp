#include "builder.h"

#include <fmt/format.h>
#include <tenon/autograd.h>
#include <tenon/containers.h>
#include <tenon/dropout.h>
#include <tenon/shape.h>

#include <algorithm>
#include <cmath>

#include "constants.h"

namespace tenon_onnx {
namespace {

// Larger constants become buffers.
constexpr int64_t kMaxWrittenElements = 64;
// Half of what a description may have, which leaves room for its keys and its tensors.
constexpr size_t kMaxWrittenBytes = size_t{32} << 20;
constexpr int kMaxPathDepth = 32;
constexpr size_t kMaxPathLength = 1024;
constexpr size_t kMaxHintLength = 200;

bool is_plain(char letter) {
  return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
}

bool is_special_in_list(char letter) {
  return letter == ',' || letter == ':' || letter == ' ' || letter == '\\';
}

std::string plain_name(std::string_view name) {
  std::string plain(name.substr(0, kMaxHintLength));
  std::ranges::replace_if(
      plain, [](char c) { return !is_plain(c) || is_special_in_list(c); }, '_');
  return plain.empty() ? "step" : plain;
}

template <class T>
std::string list_json(const std::vector<T>& numbers) {
  std::string text = "[";
  for (const T& number : numbers) text.append(text.size() > 1 ? "," : "").append(Json(number).text);
  return text + "]";
}

const char* port_name(const Port& port) {
  ONNX_REQUIRE(!port.name.empty() && port.name.find('\0') == port.name.npos, FORMAT,
               "an input or output may not be named {}", in_quotes(port.name));
  ONNX_REQUIRE(port.is_tensor, UNIMPLEMENTED, "{} is a sequence, map or optional, not a tensor",
               in_quotes(port.name));
  return port.name.c_str();
}

// Whether a framework gave it to a variable. Exporters make up other names for their constants.
bool is_variable_name(std::string_view name) {
  return name == "weight" || name == "bias" || name.find("ReadVariableOp") != name.npos ||
         (name.find('.') != name.npos && name.find_first_of("/:") == name.npos);
}

bool is_parameter(const Constant& constant, Use use) {
  return constant.is_initializer && is_floating(loaded_dtype(constant)) && constant.count > 0 &&
         (use == Use::kWeight || !constant.is_uniform || is_variable_name(constant.name));
}

}  // namespace

Json::Json(double number) : text(fmt::format("{}", std::isnan(number) ? NAN : number)) {
  if (!std::isfinite(number)) {
    text = '"' + text + '"';
  } else if (text.find_first_of(".e") == text.npos) {
    text += ".0";
  }
}

Json::Json(std::string_view word) : text(fmt::format("\"{}\"", word)) {
  ONNX_REQUIRE(std::ranges::all_of(word, is_plain), FORMAT, "an attribute has the value {}",
               in_quotes(word));
}

Json::Json(const std::vector<int64_t>& numbers) : text(list_json(numbers)) {}

Json::Json(const std::vector<double>& numbers) : text(list_json(numbers)) {}

Json Json::from_step(const std::string& reference) {
  Json value;
  value.text = fmt::format(R"({{"from":"{}"}})", reference);
  return value;
}

Json Json::from_constant(const Constant& constant) {
  const auto written = [](const auto& numbers) {
    return numbers.size() == 1 ? Json(numbers[0]) : Json(numbers);
  };
  return is_floating(loaded_dtype(constant)) ? written(reals_of(constant))
                                             : written(integers_of(constant));
}

Builder::Builder(const std::vector<Port>& inputs)
    : graph_(made<ModuleHandle>(tn_graph_create)),
      generator_(made<decltype(generator_)>(tn_generator_create, 0)) {
  for (const Port& port : inputs) step_names_[port.name];
}

void Builder::count_text(size_t bytes) {
  written_bytes_ += bytes;
  ONNX_REQUIRE(written_bytes_ <= kMaxWrittenBytes, LIMIT,
               "the graph's names and attributes pass the limit of {} bytes", kMaxWrittenBytes);
}

std::string Builder::free_step_name(std::string_view hint) {
  const std::string plain = plain_name(hint);
  std::string name = plain;
  while (!step_names_.emplace(name, 0).second)
    name = fmt::format("{}_{}", plain, ++step_names_[plain]);
  count_text(name.size());
  return name;
}

std::string Builder::add_input(const Port& port) {
  using ShapeHandle = Handle<tn_shape, tn_shape_destroy>;
  const char* const name = port_name(port);
  count_text(port.name.size());
  const tn_dtype dtype = required_dtype(port.type, "the input " + in_quotes(name));
  const auto shape =
      port.sizes ? made<ShapeHandle>(tn_shape_create, port.sizes->data(), port.sizes->size())
                 : made<ShapeHandle>(tn_shape_create_unknown);
  check(tn_graph_typed_input(graph_.get(), name, shape.get(), dtype));
  std::string escaped;
  for (const char letter : port.name)
    escaped.append(is_special_in_list(letter) ? "\\" : "") += letter;
  if (is_half(dtype)) return add_step(name, "cast", {escaped}, {{"dtype", "float32"}});
  return plain_name(name) == name ? name : add_step(name, "identity", {escaped});
}

std::string Builder::add_step(std::string_view hint, const char* op,
                              const std::vector<std::string>& inputs,
                              const Attributes& attributes) {
  std::string name = free_step_name(hint);
  const std::string list = fmt::format("{}", fmt::join(inputs, ","));
  std::string object = "{";
  for (const auto& [key, value] : attributes) {
    if (!value.text.empty())
      object += fmt::format(R"({}"{}":{})", object.size() > 1 ? "," : "", key, value.text);
  }
  object += "}";
  count_text(list.size() + object.size());
  check(tn_graph_operator(graph_.get(), name.c_str(), op, list.c_str(), object.c_str()));
  return name;
}

std::string Builder::add_dropout(std::string_view hint, const std::string& input, double ratio) {
  const auto options =
      made<Handle<tn_dropout_options, tn_dropout_options_destroy>>(tn_dropout_options_create);
  check(tn_dropout_options_set_p(options.get(), ratio));
  const auto dropout = made<ModuleHandle>(tn_dropout_create, options.get(), generator_.get());
  std::string name = free_step_name(hint);
  std::string path = name;
  std::ranges::replace(path, '.', '_');
  path = free_path(path);
  check(tn_module_register_module(graph_.get(), path.c_str(), dropout.get()));
  paths_[path];
  check(tn_graph_call(graph_.get(), name.c_str(), path.c_str(), input.c_str()));
  return name;
}

bool Builder::is_free_path(const std::string& path) const {
  if (path.size() > kMaxPathLength || paths_.contains(path) || path.find('\0') != path.npos ||
      ("." + path + ".").find("..") != path.npos ||
      std::ranges::count(path, '.') >= kMaxPathDepth) {
    return false;
  }
  for (size_t dot = path.find('.'); dot != path.npos; dot = path.find('.', dot + 1)) {
    const auto holder = paths_.find(path.substr(0, dot));
    if (holder != paths_.end() && !holder->second) return false;
  }
  return true;
}

std::string Builder::free_path(const std::string& name) {
  // A dot in the name that an exporter made from a node's is no part of a path.
  std::string path = name;
  if (path.find('/') != path.npos || !is_free_path(path)) std::ranges::replace(path, '.', '_');
  const std::string stem = plain_name(path);
  while (!is_free_path(path)) path = fmt::format("{}_{}", stem, ++renamed_paths_);
  count_text(path.size());
  return path;
}

std::string Builder::add_tensor(const std::string& name, tn_tensor* tensor, bool is_parameter) {
  const std::string path = free_path(name);
  tn_module* holder = graph_.get();
  size_t start = 0;
  for (size_t dot = path.find('.'); dot != path.npos;
       start = dot + 1, dot = path.find('.', start)) {
    ModuleHandle& child = paths_[path.substr(0, dot)];
    if (!child) {
      child = made<ModuleHandle>(tn_module_create, "Module");
      check(
          tn_module_register_module(holder, path.substr(start, dot - start).c_str(), child.get()));
    }
    holder = child.get();
  }
  const char* const own_name = path.c_str() + start;
  check(is_parameter ? tn_module_register_parameter(holder, own_name, tensor, true)
                     : tn_module_register_buffer(holder, own_name, tensor));
  paths_[path];
  std::string step = free_step_name(path);
  check(tn_graph_tensor(graph_.get(), step.c_str(), path.c_str()));
  return step;
}

std::string Builder::reference_to(const ConstantRef& constant, Use use) {
  std::string& reference = references_[{constant, use == Use::kStatistic}];
  if (!reference.empty()) return reference;
  const char* const dtype = tn_dtype_name(loaded_dtype(*constant));
  if (use == Use::kStatistic) {
    // Training updates it in place, and an exporter may have merged it with an equal weight.
    const auto values = made<TensorHandle>(tn_tensor_detach, constant->tensor.get());
    return reference = add_tensor(constant->name,
                                  made<TensorHandle>(tn_tensor_clone, values.get()).get(), false);
  }
  const bool trains = is_parameter(*constant, use);
  if (trains || constant->count > kMaxWrittenElements) {
    return reference = add_tensor(constant->name, constant->tensor.get(), trains);
  }
  return reference = add_step(constant->name, "constant", {},
                              {{"values", Json::from_constant(*constant)},
                               {"shape", constant->sizes},
                               {"dtype", dtype}});
}

void Builder::add_output(const Port& port, std::string reference) {
  const char* const name = port_name(port);
  count_text(port.name.size() + reference.size());
  const tn_dtype dtype =
      port.type == 0 ? TN_FLOAT32 : required_dtype(port.type, "the output " + in_quotes(name));
  if (is_half(dtype))
    reference = add_step(name, "cast", {reference}, {{"dtype", tn_dtype_name(dtype)}});
  check(tn_graph_named_output(graph_.get(), name, reference.c_str()));
}

ModuleHandle Builder::finish() && {
  check(tn_module_eval(graph_.get()));
  return std::move(graph_);
}

}  // namespace tenon_onnx
