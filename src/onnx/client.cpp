#include "client.h"

#include <tenon/monitor.h>

#include <algorithm>

namespace tenon_onnx {

void check(tn_error* error) {
  if (!error) return;
  const Handle<tn_error, tn_error_destroy> owned(error);
  std::string_view message = tn_error_message(error);
  if (message.starts_with("tn_")) message.remove_prefix(message.find(' ') + 1);
  const tn_code code = tn_error_code(error);
  const bool is_bad_value = code == TN_ERROR_INVALID_ARGUMENT || code == TN_ERROR_OUT_OF_RANGE;
  throw Failure{is_bad_value ? TN_ERROR_FORMAT : code, std::string(message)};
}

void Progress::report(Stage stage, uint64_t done, uint64_t total) {
  constexpr int64_t kStarts[] = {0, 20, 450, 950, 1000};
  const int64_t start = kStarts[static_cast<int>(stage)];
  const auto length = static_cast<double>(kStarts[static_cast<int>(stage) + 1] - start);
  const double share = done < total ? static_cast<double>(done) / static_cast<double>(total) : 1;
  const int64_t reached = start + static_cast<int64_t>(length * share);
  if (reached <= reported_) return;
  reported_ = reached;
  check(tn_monitor_report(monitor_, reached, kStarts[4]));
}

std::string in_quotes(std::string_view name) {
  constexpr size_t kLongest = 200;
  std::string text(name.substr(0, kLongest));
  std::ranges::replace_if(
      text, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, '?');
  return "'" + text + (name.size() > kLongest ? "...'" : "'");
}

}  // namespace tenon_onnx
