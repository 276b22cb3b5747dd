#include "capi/abi.h"

#include <tenon/tensor.h>

#include <new>
#include <stdexcept>

#include "io/source.h"

namespace tenon::capi {
namespace {

// It holds a reference of its own, and is never destroyed.
tn_error* out_of_memory() noexcept {
  alignas(ErrorObject) static std::byte space[sizeof(ErrorObject)];
  static const ErrorObject* const error = [] {
    auto* object = new (space) ErrorObject;
    object->code = Code::kOutOfMemory;
    object->text = "out of memory";
    return object;
  }();
  error->retain();
  return handle_of<tn_error>(*error);
}

tn_error* new_error(const char* function, Code code, const char* message,
                    Ref<SharedUserData> payload = nullptr) {
  auto error = make<ErrorObject>();
  error->code = code;
  // It may quote a file's bytes, or cut a character in two.
  error->message = io::clean_text(fmt::format("{}: {}", function, message));
  error->text = error->message.c_str();
  error->payload = std::move(payload);
  return reinterpret_cast<tn_error*>(error.leak());
}

tn_error* translate(const char* function) {
  try {
    throw;
  } catch (const Error& error) {
    return new_error(function, error.code, error.what(), error.payload);
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  } catch (const UnknownRank&) {
    return new_error(function, Code::kState, "the tensor's rank is unknown");
  } catch (const std::length_error&) {
    return new_error(function, Code::kLimit, "a list would be longer than memory allows");
  } catch (const std::exception& error) {
    return new_error(function, Code::kInternal, error.what());
  } catch (...) {
    return new_error(function, Code::kCallback, "a callback threw an exception");
  }
}

}  // namespace

tn_error* current_error(const char* function) noexcept {
  try {
    return translate(function);
  } catch (...) {
    return out_of_memory();
  }
}

void throw_if_error(tn_error* error) {
  if (!error) return;
  const auto owned =
      Ref<ErrorObject>::adopt(&object_arg<ErrorObject>(error, "a callback's result"));
  Error thrown(owned->code, owned->text);
  thrown.payload = owned->payload;
  throw Error(std::move(thrown));
}

Object* object_or_null(const void* handle, const Kind& kind) noexcept {
  auto* object = static_cast<Object*>(const_cast<void*>(handle));
  return object && &object->kind() == &kind ? object : nullptr;
}

Object& checked_object(const void* handle, const Kind& kind, const char* name) {
  if (Object* object = object_or_null(handle, kind)) return *object;
  TN_REQUIRE(handle, kInvalidHandle, "{} is NULL, expected a {}", name, kind.name);
  fail(Code::kInvalidHandle, "{} is a {}, expected a {}", name,
       static_cast<const Object*>(handle)->kind().name, kind.name);
}

HeldTensors tensors_arg(tn_tensor* const* handles, size_t count, const char* name,
                        bool allow_null) {
  check_array(handles, count, name);
  HeldTensors held;
  held.tensors.resize(count);
  held.holds.resize(count);
  for (size_t i = 0; i < count; ++i) {
    if (!handles[i] && allow_null) continue;
    if (!object_or_null(handles[i], TensorBody::kKind)) {
      checked_object(handles[i], TensorBody::kKind, fmt::format("{}[{}]", name, i).c_str());
    }
    auto& body = object_arg<TensorBody>(handles[i], name);
    held.tensors[i] = Tensor(Ref<TensorBody>(&body));
    held.holds[i] = body.lock.read("the tensor");
  }
  return held;
}

void check_array(const void* items, size_t count, const char* name) {
  TN_REQUIRE(items || count == 0, kInvalidArgument, "{} is NULL, but its count is {}", name, count);
  TN_REQUIRE(count <= kMaxArrayLength, kLimit, "{} has {} entries; the limit is {}", name, count,
             kMaxArrayLength);
}

void check_data(const void* data, size_t bytes) {
  TN_REQUIRE(data || bytes == 0, kInvalidArgument, "data is NULL, but bytes is {}", bytes);
}

Dims dims_arg(const int64_t* values, size_t count, const char* name) {
  TN_REQUIRE(count <= kMaxRank, kLimit, "{} has {} values; the limit is {}", name, count, kMaxRank);
  Dims dims(array_arg(values, count, name));
  for (const int64_t value : dims) {
    TN_REQUIRE(known(value), kInvalidArgument, "{} holds {}, which is out of range", name, value);
  }
  return dims;
}

std::string_view string_arg(const char* text, const char* name) {
  TN_REQUIRE(text, kInvalidArgument, "{} is NULL, expected a string", name);
  return text;
}

std::string path_arg(const char* path) { return std::string(string_arg(path, "path")); }

DType dtype_arg(tn_dtype dtype, const char* name) {
  TN_REQUIRE(dtype >= 0 && dtype < kDTypeCount, kInvalidArgument, "{} is {}, which is no tn_dtype",
             name, dtype);
  return static_cast<DType>(dtype);
}

bool writable_arg(tn_access access) {
  TN_REQUIRE(access == TN_ACCESS_READ || access == TN_ACCESS_READ_WRITE, kInvalidArgument,
             "access is {}, which is no tn_access", access);
  return access == TN_ACCESS_READ_WRITE;
}

Device& device_arg(const tn_device* handle) {
  return handle ? object_arg<Device>(handle, "device") : default_device();
}

Generator& generator_arg(const tn_generator* handle) {
  return handle ? object_arg<Generator>(handle, "generator") : default_generator();
}

const Monitor* monitor_arg(const tn_monitor* handle) {
  return handle ? &object_arg<Monitor>(handle, "monitor") : nullptr;
}

Ref<Object> box(tn_string** /*out*/, std::string text) {
  return make<StringObject>(std::move(text));
}

Ref<Object> box(tn_strings** /*out*/, std::vector<std::string> texts) {
  return make<StringsObject>(std::move(texts));
}

Ref<Object> box(tn_ints** /*out*/, std::span<const int64_t> values) {
  return make<IntsObject>(std::vector<int64_t>(values.begin(), values.end()));
}

Ref<Object> box(tn_doubles** /*out*/, std::vector<double> values) {
  return make<DoublesObject>(std::move(values));
}

Ref<Object> box(tn_tensors** /*out*/, NamedTensors tensors) {
  return make<TensorsObject>(std::move(tensors));
}

Ref<Object> box(tn_tensors** out, const Tensors& tensors) {
  NamedTensors named;
  named.reserve(tensors.size());
  for (const Tensor& tensor : tensors) named.push_back({"", tensor});
  return box(out, std::move(named));
}

void fail_null_out() { fail(Code::kInvalidArgument, "an out-parameter is NULL"); }

void* retain_handle(void* handle, const Kind& kind) noexcept {
  Object* object = object_or_null(handle, kind);
  if (object) object->retain();
  return object;
}

void destroy_handle(void* handle, const Kind& kind) noexcept {
  if (const Object* object = object_or_null(handle, kind)) object->release();
}

}  // namespace tenon::capi
