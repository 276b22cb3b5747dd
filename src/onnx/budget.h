#pragma once

#include "model.h"

namespace tenon_onnx {

// Bounds the work on a model whose functions and loops multiply as they are written out.
class Budget {
 public:
  void spend(const Graph& graph) {
    spend_part(0);
    for (const ConstantRef& constant : graph.initializers) spend_part(constant->name.size());
    for (const Port& port : graph.inputs) spend_part(port.name.size());
    for (const Port& port : graph.outputs) spend_part(port.name.size());
  }

  void spend(const Node& node) {
    spend_part(node.name.size() + node.op.size());
    for (const std::string& name : node.inputs) spend_part(name.size());
    for (const std::string& name : node.outputs) spend_part(name.size());
    spend(node.attributes);
  }

  void spend(const std::vector<Attribute>& attributes) {
    for (const Attribute& entry : attributes)
      spend_part(entry.name.size() + entry.reference.size());
  }

  // Only an operator reads the values, which a call merely passes on.
  void spend_values(const AttributeMap& attributes) {
    for (const auto& [name, given] : attributes) {
      spend_bytes(given->text.size() +
                  sizeof(double) * (given->integers.size() + given->reals.size()));
    }
  }

 private:
  static constexpr size_t kMaxParts = size_t{1} << 22;
  static constexpr size_t kMaxBytes = size_t{128} << 20;

  void spend_part(size_t bytes) {
    ++parts_;
    ONNX_REQUIRE(parts_ <= kMaxParts, LIMIT,
                 "with its functions written out, the model has more than {} nodes, inputs, "
                 "outputs and attributes",
                 kMaxParts);
    spend_bytes(bytes);
  }

  void spend_bytes(size_t bytes) {
    bytes_ += bytes;
    ONNX_REQUIRE(bytes_ <= kMaxBytes, LIMIT,
                 "with its functions written out, the model has more than {} bytes of names and "
                 "attributes",
                 kMaxBytes);
  }

  size_t parts_ = 0;
  size_t bytes_ = 0;
};

}  // namespace tenon_onnx
