#include "cuda/loader.h"

#include "build_id.h"
#include "os/library.h"

namespace tenon::cuda {
namespace {

struct Loaded {
  const plugin::Table* table = nullptr;
  std::string failure;
};

// The plug-in is built and installed beside this library.
std::string plugin_path() {
  const std::string chosen = os::trusted_variable("TENON_CUDA_PLUGIN");
  return chosen.empty() ? os::own_folder() + "libtenon_cuda.so" : chosen;
}

Loaded load() {
  const std::string path = plugin_path();
  std::string failure;
  void* library = os::load_library(path, failure);
  if (!library) return {nullptr, "cannot load the CUDA back end: " + failure};
  const auto entry = reinterpret_cast<plugin::Entry>(os::find_symbol(library, plugin::kEntryName));
  if (!entry) return {nullptr, fmt::format("{} is not Tenon's CUDA back end", path)};
  if (const plugin::Table* functions = entry(TENON_BUILD_ID)) return {functions, ""};
  return {nullptr, fmt::format("the CUDA back end {} is from another build of Tenon", path)};
}

// Never destroyed, since other threads may free tensors while the process ends.
const Loaded& loaded() {
  static const auto* const result = new Loaded(load());
  return *result;
}

}  // namespace

Availability availability() {
  if (!loaded().table) return {0, loaded().failure};
  int count = 0;
  const plugin::Status status = table().device_count(&count);
  return status.code == 0 ? Availability{count, ""} : Availability{0, status.message};
}

const plugin::Table& table() noexcept { return *loaded().table; }

}  // namespace tenon::cuda
