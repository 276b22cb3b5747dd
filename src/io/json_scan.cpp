#include "io/json_scan.h"

#include <nlohmann/json.hpp>

#include "io/source.h"
#include "os/json_locale.h"

namespace tenon::io {
namespace {

using JsonType = JsonValue::Type;

// nlohmann's SAX interface.
struct Scanner {
  bool null() { return value({JsonType::kNull}); }
  bool boolean(bool /*flag*/) { return value({JsonType::kOther}); }
  bool number_integer(int64_t number) { return value({JsonType::kInteger, {}, number}); }
  bool number_unsigned(uint64_t number) {
    return number > INT64_MAX ? value({JsonType::kOther})
                              : number_integer(static_cast<int64_t>(number));
  }
  bool number_float(double /*number*/, const std::string& /*text*/) {
    return value({JsonType::kOther});
  }
  bool string(const std::string& text) { return value({JsonType::kString, text}); }
  bool binary(const nlohmann::json::binary_t& /*bytes*/) { return value({JsonType::kOther}); }
  bool start_object(size_t /*count*/) { return open(JsonType::kObject); }
  bool start_array(size_t /*count*/) { return open(JsonType::kArray); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  bool key(const std::string& text) {
    path.back() = text;
    return true;
  }
  bool parse_error(size_t position, const std::string& token,
                   const std::exception& /*error*/) const {
    constexpr size_t kShown = 24;
    fail(Code::kFormat, "{} is not valid JSON at byte {}, near {}", what, position,
         quoted_text(token.substr(token.size() - std::min(token.size(), kShown))));
  }

  bool value(const JsonValue& found) const {
    visit(path, found);
    return true;
  }
  bool open(JsonType type) {
    TN_REQUIRE(path.size() < max_nesting, kLimit, "{} nests more than {} deep", what, max_nesting);
    value({type});
    path.emplace_back();
    return true;
  }
  bool close() {
    path.pop_back();
    return true;
  }

  const char* what;
  size_t max_nesting;
  FunctionRef<void(JsonPath, const JsonValue&)> visit;
  std::vector<std::string> path{};
};

}  // namespace

void scan_json(std::string_view text, const char* what, size_t max_nesting,
               FunctionRef<void(JsonPath, const JsonValue&)> visit) {
  Scanner scanner{what, max_nesting, visit};
  const os::JsonLocale locale;
  nlohmann::json::sax_parse(text, &scanner);
}

std::string json_string(std::string_view text) {
  require_utf8(text);
  return nlohmann::json(text).dump();
}

std::string json_number(double number) { return nlohmann::json(number).dump(); }

}  // namespace tenon::io
