// Adds steps and tensors to the Graph that a model becomes.
#pragma once

#include <tenon/random.h>

#include <map>
#include <unordered_map>

#include "model.h"

namespace tenon_onnx {

// An attribute's value, as JSON. An empty one is left out.
struct Json {
  Json() = default;
  Json(bool flag) : text(flag ? "true" : "false") {}
  Json(int64_t number) : text(std::to_string(number)) {}
  Json(int number) : Json(int64_t{number}) {}
  Json(double number);
  Json(std::string_view word);
  Json(const char* word) : Json(std::string_view(word)) {}
  Json(const std::vector<int64_t>& numbers);
  Json(const std::vector<double>& numbers);
  static Json from_step(const std::string& reference);
  // One element is written as a number, which also serves as a list.
  static Json from_constant(const Constant& constant);

  std::string text;
};
using Attributes = std::vector<std::pair<const char*, Json>>;

// What an operator takes a constant for, which decides what it becomes.
enum class Use { kOperand, kWeight, kStatistic };

// A *reference* names a step's output, and needs no escaping in a list or in JSON.
class Builder {
 public:
  // The inputs' names stay free for them.
  explicit Builder(const std::vector<Port>& inputs);

  // Each of these gives a reference. A step's name is made from `hint`.
  std::string add_input(const Port& port);
  std::string add_step(std::string_view hint, const char* op,
                       const std::vector<std::string>& inputs, const Attributes& attributes = {});
  std::string add_dropout(std::string_view hint, const std::string& input, double ratio);
  // It is added on its first use.
  std::string reference_to(const ConstantRef& constant, Use use);

  void add_output(const Port& port, std::string reference);
  // Counts bytes against the limit on the graph's text. A sequence keeps some for later steps.
  void count_text(size_t bytes);
  ModuleHandle finish() &&;

 private:
  std::string free_step_name(std::string_view hint);
  // Whether it can be registered as it is.
  bool is_free_path(const std::string& path) const;
  std::string free_path(const std::string& name);
  std::string add_tensor(const std::string& name, tn_tensor* tensor, bool is_parameter);

  ModuleHandle graph_;
  // It seeds the dropouts, so that an import leaves the default generator alone.
  Handle<tn_generator, tn_generator_destroy> generator_;
  // With the last number that made each of them unique.
  std::unordered_map<std::string, int> step_names_;
  // Null for a tensor, or for a module that may not hold others.
  std::unordered_map<std::string, ModuleHandle> paths_;
  // By the constant, and whether it serves as a statistic.
  std::map<std::pair<ConstantRef, bool>, std::string> references_;
  int renamed_paths_ = 0;
  size_t written_bytes_ = 0;
};

}  // namespace tenon_onnx
