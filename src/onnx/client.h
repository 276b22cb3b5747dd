// What the importer needs as a client of the public API: errors, handles and progress.
#pragma once

#include <fmt/core.h>
#include <tenon/error.h>
#include <tenon/module.h>
#include <tenon/tensor.h>

#include <memory>
#include <string>

namespace tenon_onnx {

struct Failure {
  tn_code code;
  std::string message;
};

template <class... Args>
[[noreturn]] void fail(tn_code code, fmt::format_string<Args...> format, Args&&... arguments) {
  throw Failure{code, fmt::vformat(format, fmt::make_format_args(arguments...))};
}

#define ONNX_REQUIRE(condition, code, ...)                              \
  do {                                                                  \
    if (!(condition)) ::tenon_onnx::fail(TN_ERROR_##code, __VA_ARGS__); \
  } while (false)

// Throws the error, if there is one. What Tenon calls a bad argument is a fault of the file.
void check(tn_error* error);

template <auto kDestroy>
struct Destroyer {
  template <class T>
  void operator()(T* handle) const noexcept {
    kDestroy(handle);
  }
};
template <class T, auto kDestroy>
using Handle = std::unique_ptr<T, Destroyer<kDestroy>>;
using TensorHandle = Handle<tn_tensor, tn_tensor_destroy>;
using ModuleHandle = Handle<tn_module, tn_module_destroy>;

// The handle that a call gives: made<ModuleHandle>(tn_graph_create).
template <class H, class Function, class... Args>
H made(Function function, Args... arguments) {
  typename H::pointer handle = nullptr;
  check(function(arguments..., &handle));
  return H(handle);
}

// Reports the stages of an import as one count, and throws if the monitor is cancelled.
class Progress {
 public:
  enum class Stage { kMeasuring, kParsing, kLoading, kTranslating };
  explicit Progress(const tn_monitor* monitor) : monitor_(monitor) {}
  void report(Stage stage, uint64_t done, uint64_t total);

 private:
  const tn_monitor* monitor_;
  int64_t reported_ = -1;
};

// A name from the file, quoted and made safe to print.
std::string in_quotes(std::string_view name);

}  // namespace tenon_onnx
