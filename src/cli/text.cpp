#include "text.h"

#include <fmt/core.h>

#include <algorithm>

#include "os/console.h"

namespace tenon::cli {
namespace {

using os::Character;

// The C library takes these for printable, but they reorder the rest of the line.
bool sets_direction(char32_t c) {
  return (c >= 0x202A && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

Character first_character(std::string_view text) {
  const Character first = os::first_character(text);
  return sets_direction(first.code) ? Character{} : first;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const Character next = first_character(text);
    if (next.columns >= 0) {
      result += text.substr(0, next.bytes);
    } else {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(next.bytes);
  }
  return result;
}

size_t display_width(std::string_view text) {
  size_t columns = 0;
  while (!text.empty()) {
    const Character next = first_character(text);
    columns += std::max(next.columns, 0);
    text.remove_prefix(next.bytes);
  }
  return columns;
}

}  // namespace tenon::cli
