
#include <algorithm>

#include "commands.h"
#include "source.h"
#include "terminal.h"
#include "text.h"

namespace tenon::cli {
namespace {

// The checkpoint's top-level key under which its model lies, with the dot. It is empty if the
// model is the whole file.
std::string model_prefix(const TensorFile& file) {
  const NamedTensors model = get(tn_tensor_file_state_dict, file);
  if (model.empty()) return "";
  const tn_tensor* const first = model[0].second;
  for (const auto& [name, tensor] : get(tn_tensor_file_tensors, file, "")) {
    if (tensor != first || name == model[0].first) continue;
    // The name may have lost only a wrapper's level, further down.
    std::string prefix = name.substr(0, name.find('.') + 1);
    if (get(tn_tensor_file_tensors, file, prefix.c_str()).size() >= model.size()) return prefix;
  }
  return "";
}

// The entries that no tensor can hold. They may only be extras beside a checkpoint's model, such
// as a pickled loss.
std::vector<std::string> left_out(const Source& source, const std::string& path) {
  const TensorFile& file = source.tensors();
  if (!file) return {};
  std::vector<std::string> skipped = get(tn_tensor_file_skipped, file);
  if (skipped.empty()) return {};
  const std::string prefix = model_prefix(file);
  if (std::ranges::any_of(skipped, [&](const auto& name) { return name.starts_with(prefix); })) {
    fail("{}: these entries have types that Tenon lacks, and would be lost: {}", path,
         joined(skipped));
  }
  return skipped;
}

// Gives how many tensors it wrote.
int64_t save_as_safetensors(const Source& source, const Arguments& arguments,
                            const std::string& path) {
  const std::optional<AxisOrder> order = arguments.nifti_axes;
  if (order || arguments.weight_format || !source.tensors()) {
    const Module module = source.module();
    if (order)
      check(
          tn_module_set_metadata(module, kAxisOrderKey, order == AxisOrder::kIjk ? "ijk" : "kji"));
    if (arguments.weight_format) check(tn_module_quantize(module, *arguments.weight_format));
    check(tn_module_save(module, path.c_str()));
    return std::ssize(get(tn_module_state_dict, module));
  }
  // Hugging Face's loaders refuse a file that has metadata, but not this key.
  if (get(tn_tensor_file_format, source.tensors()) != TN_FILE_FORMAT_SAFETENSORS)
    check(tn_tensor_file_set_metadata(source.tensors(), "format", "pt"));
  check(tn_tensor_file_save(source.tensors(), path.c_str(), TN_FILE_FORMAT_SAFETENSORS));
  return std::ssize(get(tn_tensor_file_tensors, source.tensors(), ""));
}

}  // namespace

Report convert(const Arguments& arguments, Staging& staging) {
  const std::string& path = arguments.destination;
  for (const char* other : {".npy", ".npz", ".onnx", ".pt", ".pth", ".ckpt", ".nii", ".gz"}) {
    if (has_extension(path, other))
      throw WrongUsage(fmt::format("convert writes safetensors, but OUT ends in {}", other));
  }
  staging.protect_source(arguments.source);
  const std::string staged = staging.stage(path);
  const Source source(arguments.source);
  const std::vector<std::string> skipped = left_out(source, arguments.source);
  const Progress progress("writing");
  int64_t count = 0;
  write_staged(path, staged, [&] { count = save_as_safetensors(source, arguments, staged); });

  const std::optional<os::FileStatus> written = os::status_of(staged);
  if (!written) fail_on(path, "write the file");
  return ConvertReport{source.format(), path, source.is_model(), count, written->size, skipped};
}

}  // namespace tenon::cli
