#include <tenon/error.h>

#include "capi/abi.h"
#include "io/source.h"

using namespace tenon;
using namespace tenon::capi;

TN_DEFINE_HANDLE(error, ErrorObject)

const char* tn_version() { return TENON_VERSION; }

const char* tn_code_name(tn_code code) {
  static constexpr const char* kNames[TN_ERROR_INTERNAL + 1] = {"TN_OK",
                                                                "TN_ERROR_INVALID_ARGUMENT",
                                                                "TN_ERROR_INVALID_HANDLE",
                                                                "TN_ERROR_SHAPE",
                                                                "TN_ERROR_OUT_OF_RANGE",
                                                                "TN_ERROR_LIMIT",
                                                                "TN_ERROR_OUT_OF_MEMORY",
                                                                "TN_ERROR_NOT_FOUND",
                                                                "TN_ERROR_STATE",
                                                                "TN_ERROR_BUSY",
                                                                "TN_ERROR_IO",
                                                                "TN_ERROR_FORMAT",
                                                                "TN_ERROR_UNIMPLEMENTED",
                                                                "TN_ERROR_DEVICE",
                                                                "TN_ERROR_CANCELLED",
                                                                "TN_ERROR_CALLBACK",
                                                                "TN_ERROR_INTERNAL"};
  return code >= TN_OK && code <= TN_ERROR_INTERNAL ? kNames[code] : "unknown";
}

tn_error* tn_error_create(tn_code code, const char* message, uintptr_t user,
                          tn_release_fn release) {
  UserData payload(user, release);
  try {
    auto error = make<ErrorObject>();
    error->code = code > TN_OK && code <= TN_ERROR_INTERNAL ? Code{code} : Code::kCallback;
    if (message) error->message = io::clean_text(message);
    error->text = error->message.c_str();
    error->payload = make<SharedUserData>(std::move(payload));
    return reinterpret_cast<tn_error*>(error.leak());
  } catch (...) {
    return current_error(__func__);
  }
}

tn_code tn_error_code(const tn_error* error) {
  if (const auto* object = object_or_null<ErrorObject>(error))
    return static_cast<tn_code>(object->code);
  return error ? TN_ERROR_INVALID_HANDLE : TN_OK;
}

const char* tn_error_message(const tn_error* error) {
  if (const auto* object = object_or_null<ErrorObject>(error)) return object->text;
  return error ? "tn_error_message: error is a handle of another kind, expected a tn_error" : "";
}

uintptr_t tn_error_user(const tn_error* error) {
  const auto* object = object_or_null<ErrorObject>(error);
  return object && object->payload ? object->payload->data.value() : 0;
}
