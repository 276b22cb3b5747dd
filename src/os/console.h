// The command's arguments, standard streams and interruptions. All text is UTF-8.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::os {

// Call it first. It gives the arguments, with the program's name.
std::vector<std::string> start_command(int count, const char* const* words);

// Runs `handler` on a thread of its own at Ctrl+C or a request to end, so that it works even inside
// a long kernel or a blocked read. The process then ends if it gives true. Call this before any
// other thread starts.
void on_interrupt(std::function<bool()> handler);

enum class Stream { kOutput = 1, kError = 2 };
bool is_terminal(Stream stream) noexcept;
// False, with errno set, on failure.
bool write_all(Stream stream, std::string_view text);

struct Character {
  size_t bytes = 1;
  char32_t code = 0;
  int columns = -1;  // negative if it is not printable, or not UTF-8
};
Character first_character(std::string_view text);

}  // namespace tenon::os
