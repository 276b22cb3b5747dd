// The one exception that Tenon throws. It stops at the ABI, where it becomes a tn_error.
#pragma once

#include <fmt/core.h>
#include <tenon/base.h>

#include <exception>
#include <string>

#include "core/float_mode.h"
#include "core/object.h"

namespace tenon {

enum class Code : int32_t {
  kInvalidArgument = TN_ERROR_INVALID_ARGUMENT,
  kInvalidHandle = TN_ERROR_INVALID_HANDLE,
  kShape = TN_ERROR_SHAPE,
  kOutOfRange = TN_ERROR_OUT_OF_RANGE,
  kLimit = TN_ERROR_LIMIT,
  kOutOfMemory = TN_ERROR_OUT_OF_MEMORY,
  kNotFound = TN_ERROR_NOT_FOUND,
  kState = TN_ERROR_STATE,
  kBusy = TN_ERROR_BUSY,
  kIo = TN_ERROR_IO,
  kFormat = TN_ERROR_FORMAT,
  kUnimplemented = TN_ERROR_UNIMPLEMENTED,
  kDevice = TN_ERROR_DEVICE,
  kCancelled = TN_ERROR_CANCELLED,
  kCallback = TN_ERROR_CALLBACK,
  kInternal = TN_ERROR_INTERNAL,
};

// A host's value and the function that frees it.
class UserData {
 public:
  UserData() noexcept = default;
  UserData(uintptr_t value, tn_release_fn release) noexcept : value_(value), release_(release) {}
  UserData(UserData&& other) noexcept
      : value_(other.value_), release_(std::exchange(other.release_, nullptr)) {}
  UserData& operator=(UserData other) noexcept {
    std::swap(value_, other.value_);
    std::swap(release_, other.release_);
    return *this;
  }
  ~UserData() {
    if (release_) call_host(release_, value_);
  }
  uintptr_t value() const noexcept { return value_; }

 private:
  uintptr_t value_ = 0;
  tn_release_fn release_ = nullptr;
};

// UserData with several holders.
struct SharedUserData final : Object {
  explicit SharedUserData(UserData owned) noexcept : data(std::move(owned)) {}
  UserData data;
};

struct Error : std::exception {
  Error(Code error_code, std::string text) : code(error_code), message(std::move(text)) {}
  const char* what() const noexcept override { return message.c_str(); }

  Code code;
  std::string message;
  // Set once the message names its layer, so that the enclosing modules leave it alone.
  bool located = false;
  // What a user's callback attached, such as the host's own exception.
  Ref<SharedUserData> payload;
};

[[noreturn]] void fail_with(Code code, fmt::string_view format, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void fail(Code code, fmt::format_string<Args...> format, Args&&... arguments) {
  fail_with(code, format, fmt::make_format_args(arguments...));
}

}  // namespace tenon

// Fails with Code::code unless `condition` holds. The message's arguments are evaluated only then.
#define TN_REQUIRE(condition, code, ...)                                                    \
  do {                                                                                      \
    if (__builtin_expect(!(condition), 0)) ::tenon::fail(::tenon::Code::code, __VA_ARGS__); \
  } while (false)
