// The C functions, and their exception barrier.
#include <tenon/onnx.h>

#include "file.h"
#include "import.h"

using namespace tenon_onnx;

namespace {

template <class Open>
tn_error* open_guarded(const char* function, const char* path, tn_module** out,
                       const Open& open) noexcept {
  try {
    try {
      ONNX_REQUIRE(out, INVALID_ARGUMENT, "an out-parameter is NULL");
      *out = nullptr;
      *out = open().release();
      return nullptr;
    } catch (const Failure& failure) {
      const std::string message =
          fmt::format("{}: {}{}", function, path ? in_quotes(path) + ": " : "", failure.message);
      return tn_error_create(failure.code, message.c_str(), 0, nullptr);
    }
  } catch (const std::bad_alloc&) {
    return tn_error_create(TN_ERROR_OUT_OF_MEMORY, "out of memory", 0, nullptr);
  } catch (const std::exception& error) {
    return tn_error_create(TN_ERROR_INTERNAL, error.what(), 0, nullptr);
  }
}

Model parse_file(const char* path, Progress& progress) {
  File file(path);
  return parse_model(std::bind_front(&File::read, &file), file.size(), progress);
}

}  // namespace

tn_error* tn_onnx_open(const char* path, const tn_monitor* monitor, tn_module** out) {
  return open_guarded(__func__, path, out, [&] {
    ONNX_REQUIRE(path, INVALID_ARGUMENT, "path is NULL");
    Progress progress(monitor);
    return import_model(parse_file(path, progress), path, progress);
  });
}

tn_error* tn_onnx_open_from_memory(const void* data, size_t size, const tn_monitor* monitor,
                                   tn_module** out) {
  return open_guarded(__func__, nullptr, out, [&] {
    ONNX_REQUIRE(data || size == 0, INVALID_ARGUMENT, "data is NULL");
    Progress progress(monitor);
    const std::string_view bytes(static_cast<const char*>(data), size);
    const auto read = [&](uint64_t offset, void* block, size_t count) {
      return offset < size ? bytes.copy(static_cast<char*>(block), count, offset) : 0;
    };
    return import_model(parse_model(read, size, progress), std::nullopt, progress);
  });
}
