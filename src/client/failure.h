// What ends a call of an optional library, or a command, early.
#pragma once

#include <fmt/core.h>
#include <tenon/base.h>

#include <cerrno>
#include <cstring>
#include <memory>
#include <stdexcept>

#include "os/file.h"

namespace tenon::client {

struct Failure : std::runtime_error {
  explicit Failure(const std::string& message, tn_code kind = TN_ERROR_INVALID_ARGUMENT)
      : std::runtime_error(message), code(kind) {}
  tn_code code;
  // The error behind it, which may carry a host's exception.
  std::shared_ptr<tn_error> cause;
};

// The request is wrong whatever its files hold.
struct WrongUsage : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class... Arguments>
[[noreturn]] void fail(tn_code code, fmt::format_string<const Arguments&...> format,
                       const Arguments&... arguments) {
  throw Failure(fmt::vformat(format, fmt::make_format_args(arguments...)), code);
}

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<const Arguments&...> format,
                       const Arguments&... arguments) {
  fail(TN_ERROR_INVALID_ARGUMENT, format, arguments...);
}

#define REQUIRE(condition, code, ...)                                      \
  do {                                                                     \
    if (!(condition)) ::tenon::client::fail(TN_ERROR_##code, __VA_ARGS__); \
  } while (false)

// For a system call that has just failed.
[[noreturn]] inline void fail_on(const std::string& path, const char* action) {
  const std::string cause = os::failure_reason();
  fail(TN_ERROR_IO, "{}: cannot {}: {}", path, action, cause);
}

// Runs `body`, and starts its failure's message with the name of the file that it works on.
template <class Body>
auto about(const std::string& path, const Body& body) {
  try {
    return body();
  } catch (const Failure& failure) {
    if (std::string_view(failure.what()).starts_with(path)) throw;
    fail(failure.code, "{}: {}", path, failure.what());
  }
}

}  // namespace tenon::client
