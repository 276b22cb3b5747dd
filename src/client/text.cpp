#include "client/text.h"

#include <algorithm>

namespace tenon::client {

std::string joined(const std::vector<std::string>& texts, std::string_view separator) {
  std::string result;
  for (size_t i = 0; i < texts.size(); ++i) result.append(i > 0 ? separator : "").append(texts[i]);
  return result;
}

bool has_extension(std::string_view path, std::string_view extension) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  path.remove_prefix(path.size() - std::min(path.size(), extension.size()));
  return std::ranges::equal(path, extension, {}, lower, lower);
}

}  // namespace tenon::client
