#include "source.h"

#include <tenon/onnx.h>

#include <algorithm>

#include "terminal.h"
#include "text.h"

namespace tenon::cli {
namespace {

// ONNX has no magic number, but its writers begin with field 1, the format's version. A
// safetensors file may begin with the same byte, as part of a 32-bit length in 64 bits.
bool starts_as_onnx(const std::string& path) {
  const std::optional<os::FileStatus> status = os::status_of(path);
  if (!status || !status->is_regular) return false;
  const os::File file(path, os::File::Mode::kRead);
  uint32_t words[2] = {};
  const bool whole = file && file.read_at(0, sizeof words, words) == sizeof words;
  return whole && reinterpret_cast<const char*>(words)[0] == '\x08' && words[1] != 0;
}

Module import_onnx(const std::string& path, [[maybe_unused]] const tn_monitor* monitor) {
#if TENON_HAS_ONNX
  return get(tn_onnx_open, path.c_str(), monitor);
#else
  fail("{}: it is an ONNX file, but this tenon was built without the ONNX library", path);
#endif
}

}  // namespace

bool reads_onnx() { return TENON_HAS_ONNX; }

Source::Source(std::string path) : path_(std::move(path)) {
  const Progress progress("reading");
  try {
    if (!starts_as_onnx(path_))
      tensors_ = get(tn_tensor_file_map, path_.c_str(), progress.monitor());
  } catch (const Failure& failure) {
    if (failure.code != TN_ERROR_FORMAT || !has_extension(path_, ".onnx")) throw;
  }
  if (!tensors_) imported_ = import_onnx(path_, progress.monitor());
}

const char* Source::format() const {
  if (!tensors_) return "onnx";
  switch (get(tn_tensor_file_format, tensors_)) {
    case TN_FILE_FORMAT_NPY: return "npy";
    case TN_FILE_FORMAT_NPZ: return "npz";
    case TN_FILE_FORMAT_TORCH: return "torch";
    default: return "safetensors";
  }
}

std::vector<std::pair<std::string, std::string>> Source::metadata() const {
  std::vector<std::pair<std::string, std::string>> entries;
  for (const std::string& key : get(tn_tensor_file_metadata_keys, tensors_))
    entries.emplace_back(key, get(tn_tensor_file_get_metadata, tensors_, key.c_str()));
  return entries;
}

bool Source::is_model() const {
  return imported_ ||
         std::ranges::count(get(tn_tensor_file_metadata_keys, tensors_), "tenon.module") > 0;
}

Module Source::module() const {
  if (imported_) return imported_;
  if (!is_model()) {
    fail("{}: it holds tensors, but no layers; export the model to ONNX, or save it from Tenon",
         path_);
  }
  const Progress progress("reading");
  try {
    return get(tn_module_open, path_.c_str(), progress.monitor());
  } catch (const Failure& failure) {
    if (std::string_view(failure.what()).starts_with(path_ + ": ")) throw;
    throw Failure(path_ + ": " + failure.what(), failure.code);
  }
}

}  // namespace tenon::cli
