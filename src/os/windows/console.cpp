#include "os/console.h"

#include <fcntl.h>
#include <io.h>

#include <algorithm>
#include <bit>
#include <cstdio>

#include "os/windows/system.h"

// It needs windows.h first.
#include <shellapi.h>

namespace tenon::os {
namespace {

HANDLE handle_of(Stream stream) noexcept {
  return GetStdHandle(stream == Stream::kOutput ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE);
}

template <class Text, class Write>
bool write_pieces(Stream stream, Text text, Write write) noexcept {
  constexpr size_t kMost = 1 << 20;
  for (DWORD written = 0; !text.empty(); text.remove_prefix(written)) {
    const auto count = static_cast<DWORD>(std::min(text.size(), kMost));
    if (!checked(write(handle_of(stream), text.data(), count, &written, nullptr))) return false;
  }
  return true;
}

}  // namespace

// `main` is given them in the user's code page, which may lack their letters.
std::vector<std::string> start_command(int count, const char* const* /*words*/) {
  _setmode(_fileno(stdin), _O_BINARY);
  wchar_t** const words = CommandLineToArgvW(GetCommandLineW(), &count);
  if (!words) throw std::bad_alloc();
  std::vector<std::string> arguments(count);
  std::transform(words, words + count, arguments.begin(), narrow);
  LocalFree(static_cast<void*>(words));
  return arguments;
}

void on_interrupt(std::function<bool()> handler) {
  static const auto* const ends = new std::function<bool()>(std::move(handler));
  // An event that no handler takes ends the process.
  SetConsoleCtrlHandler([](DWORD) -> BOOL { return !(*ends)(); }, TRUE);
}

bool is_terminal(Stream stream) noexcept {
  DWORD mode = 0;
  return GetConsoleMode(handle_of(stream), &mode) != 0;
}

bool write_all(Stream stream, std::string_view text) {
  if (is_terminal(stream))
    return write_pieces(stream, std::wstring_view(wide(text)), WriteConsoleW);
  return write_pieces(stream, text, WriteFile);
}

Character first_character(std::string_view text) {
  const size_t bytes = std::max(std::countl_one(static_cast<unsigned char>(text[0])), 1);
  const std::wstring units = wide(text.substr(0, bytes));
  if (units.empty()) return {};
  if (units.size() == 2) {
    const char32_t code = 0x10000 + ((units[0] & 0x3FF) << 10 | (units[1] & 0x3FF));
    // Emoji and the rarer ideographs are wide.
    return {bytes, code, code >= 0x1F300 && code < 0x40000 ? 2 : 1};
  }
  const char32_t code = units[0];
  if (code < 0x20 || (code >= 0x7F && code < 0xA0) || code == 0x2028 || code == 0x2029) return {};
  WORD traits = 0;
  GetStringTypeW(CT_CTYPE3, units.data(), 1, &traits);
  if (code >= 0x300 && (traits & C3_NONSPACING)) return {bytes, code, 0};
  const bool is_hangul = code >= 0xAC00 && code <= 0xD7A3;
  const bool is_wide = (traits & (C3_FULLWIDTH | C3_IDEOGRAPH | C3_HIRAGANA | C3_KATAKANA)) &&
                       !(traits & C3_HALFWIDTH);
  return {bytes, code, is_hangul || is_wide ? 2 : 1};
}

}  // namespace tenon::os
