// Files of named tensors, in any supported format. The content tells the format, never the name.
#pragma once

#include "core/monitor.h"
#include "core/tensor.h"

namespace tenon::io {

class Sink;

enum class Format : int32_t { kSafetensors, kNpy, kNpz, kTorch };

using Metadata = std::vector<Named<std::string>>;
// Null if there is no such key.
const std::string* find_metadata(const Metadata& metadata, std::string_view key) noexcept;

struct TensorFile {
  Format format = Format::kSafetensors;
  // On the default device, in the file's types. Nested names are joined with dots.
  NamedTensors tensors;
  Metadata metadata;
  // Entries that no tensor can hold, such as complex arrays, each with the reason.
  Metadata skipped;
  // The prefixes, such as "state_dict.", of the nested dictionaries that hold tensors.
  std::vector<std::string> sections;
};

// A training state lists each of its parts in the metadata, as kPartKey + name and its kind. The
// modules among them are sections.
inline constexpr std::string_view kPartKey = "tenon.training_state.part.";
inline constexpr std::string_view kModulePart = "module";

enum class Access {
  // The tensors own their memory.
  kCopy,
  // Where they can, the tensors point into the caller's bytes, which must then outlive them, or
  // into a private mapping of the file. Only tn_tensor_file_map takes the risk that the file
  // shrinks.
  kInPlace,
};

// Errors name the path. A path may also be the index of a sharded checkpoint.
TensorFile read_tensor_file(const std::string& path, Access access, const Monitor* monitor);
TensorFile read_tensor_file(std::span<const std::byte> bytes, Access access,
                            const Monitor* monitor);

// A caller's bytes. Fails if `data` is null but `size` is not zero.
std::span<const std::byte> bytes_at(const void* data, size_t size);

void write_tensor_file(Sink& sink, Format format, const NamedTensors& tensors,
                       const Metadata& metadata);

// The part of `file` that is a model's state, under the names that the model would use. It looks
// inside nested dictionaries, drops the prefixes of wrappers ("module.", "_orig_mod."), and adds
// the tied weights that the metadata names. `keys` are the model's, and may be empty if unknown.
// It fails if two parts fit equally well, or if one of `keys` was skipped.
NamedTensors state_dict_of(const TensorFile& file, std::span<const std::string> keys);

}  // namespace tenon::io
