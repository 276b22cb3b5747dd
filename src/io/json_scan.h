// Reads JSON without building a tree, so that a hostile header costs no more than its length.
#pragma once

#include <span>
#include <string>

#include "core/function_ref.h"

namespace tenon::io {

struct JsonValue {
  enum class Type { kObject, kArray, kString, kInteger, kNull, kOther };
  Type type;
  std::string_view text{};
  int64_t integer = 0;
};

// The keys that lead to a value. That of an array's item is empty.
using JsonPath = std::span<const std::string>;

// Visits each value in order, a container before its contents. `what` names the text in errors.
void scan_json(std::string_view text, const char* what, size_t max_nesting,
               FunctionRef<void(JsonPath, const JsonValue&)> visit);

// `text`, which must be UTF-8, as a JSON string.
std::string json_string(std::string_view text);
// A finite number, which reads back exactly and never as an integer.
std::string json_number(double number);

}  // namespace tenon::io
