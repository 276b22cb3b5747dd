// What exporters' names tell, and the names and paths that Tenon takes.
#pragma once

#include <unordered_map>

#include "model.h"

namespace tenon_onnx {

// The name in UTF-8. A stray byte becomes "%FF" or the like, so that different names stay so.
std::string utf8_name(const std::string& name);
// A name that needs no escaping in a list of references or in JSON.
std::string plain_name(std::string_view name);
// A reference to the step with that name.
std::string escaped_name(std::string_view name);

// The path of the module that a name such as "/encoder/layer.0/fc/MatMul" lies in, or nothing.
std::string scope_in(std::string_view name);
std::string scope_of(const Node& node);

// The name of its initializer, or of its Constant node's output.
const std::string& name_of(const Constant& constant);
// Whether an exporter invented it for a constant or a folded result, as "onnx::MatMul_7" or
// "val_3".
bool is_made_up(std::string_view name);
// Whether its words are those of a parameter, or else those of a table that is fixed.
bool names_parameter(std::string_view name);
bool names_buffer(std::string_view name);

// Hands out paths in a tree of modules, of which none clashes with another.
class Paths {
 public:
  enum class Kind { kLeaf, kModule };
  bool is_free(const std::string& path) const;
  // Takes the name as it is, or else one like it.
  std::string take(const std::string& name, Kind kind = Kind::kLeaf);

 private:
  std::unordered_map<std::string, Kind> taken_;
  int renamed_ = 0;
};

}  // namespace tenon_onnx
