// Windows' text and errors, to and from ours.
#pragma once

#include <windows.h>

#include <string>
#include <string_view>

namespace tenon::os {

// Empty if the text is not UTF-8.
std::wstring wide(std::string_view text);
std::string narrow(std::wstring_view text);
// An absolute path in the form that may pass 260 characters. Empty, which names no file, if the
// path is not UTF-8.
std::wstring system_path(const std::string& path);

// Sets errno from GetLastError unless `succeeded`, and gives that back.
bool checked(bool succeeded) noexcept;

// The text from a call that fills a buffer and gives a length, as GetFullPathNameW does.
template <class Call>
std::wstring text_from(const Call& call) {
  for (std::wstring text(MAX_PATH, L'\0');; text.resize(2 * text.size())) {
    const DWORD length = call(text.data(), static_cast<DWORD>(text.size()));
    if (length < text.size()) return text.substr(0, length);
  }
}

}  // namespace tenon::os
