// How each of ONNX's operators becomes steps. docs/onnx.md lists them.
#pragma once

#include <span>

#include "translation.h"

namespace tenon_onnx {

// The name of a graph's operator, as docs/model-format.md lists them.
using Step = const char*;

struct Operator {
  std::string_view name;
  // What `translate` adds, where several operators share one.
  Step step;
  void (*translate)(Translation& node, Step step);
};

// One step on all of the node's inputs.
inline void plain(Translation& n, Step step) { n.give(step, n.all_inputs()); }
// The same, where Tenon would otherwise promote integers.
inline void typed(Translation& n, Step step) {
  n.give(step, n.all_inputs(), {{"keep_dtype", true}});
}

std::span<const Operator> elementwise_operators();
std::span<const Operator> shape_operators();
std::span<const Operator> index_operators();
std::span<const Operator> layer_operators();

}  // namespace tenon_onnx
