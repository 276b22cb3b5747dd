#include "io/tensor_file.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "io/json_scan.h"
#include "io/numpy.h"
#include "io/safetensors.h"
#include "io/torch.h"
#include "os/path.h"

namespace tenon::io {
namespace {

using namespace std::string_view_literals;

// ---- Telling formats apart ----

// Enough to tell a format by.
std::string_view head_of(const Source& source, std::string& spare) {
  return source.view(0, 4096, spare);
}

// It has no magic number, but no other format starts with a 32-bit length in 64 bits and then JSON.
bool is_safetensors(std::string_view bytes) {
  return bytes.size() > 8 && number_from<uint64_t>(bytes) <= UINT32_MAX &&
         "{ \t\r\n"sv.find(bytes[8]) != std::string_view::npos;
}

std::string_view leading_text(std::string_view bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  return bytes.substr(std::min(bytes.find_first_not_of(" \t\r\n"), bytes.size()));
}

bool is_index(std::string_view bytes) {
  return !is_safetensors(bytes) && leading_text(bytes).starts_with('{');
}

[[noreturn]] void fail_unknown(std::string_view bytes) {
  const auto refuse_if = [](bool found, const char* cause) {
    TN_REQUIRE(!found, kFormat, "{}", cause);
  };
  const std::string_view text = leading_text(bytes);
  refuse_if(bytes.empty(), "the file is empty");
  refuse_if(text.starts_with("version https://git-lfs"),
            "it is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`");
  refuse_if(is_index(bytes),
            "it is JSON; an index of shards can only be read from its path, and cannot be a shard");
  refuse_if(text.starts_with("<!") || text.starts_with("<html") || text.starts_with("<?xml"),
            "it is a web page, probably from a failed download");
  refuse_if(bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"),
            "it is UTF-16 text; an index of shards must be UTF-8");
  refuse_if(bytes.starts_with("\x1F\x8B"), "it is compressed with gzip; unpack it first");
  refuse_if(bytes.starts_with("GGUF"), "it is a GGUF file, which is not supported");
  refuse_if(bytes.starts_with("\x89HDF"), "it is an HDF5 file, which is not supported");
  // ONNX has no magic number. Its writers begin with field 1, the version, which is a small number.
  refuse_if(bytes.size() > 8 && bytes[0] == '\x08' && bytes[1] > 0 && bytes[1] < 32,
            "it looks like an ONNX model; open it with tn_onnx_open, from libtenon_onnx");
  refuse_if(bytes.size() > 128 && bytes.substr(128).starts_with("DICM"),
            "it is a DICOM image; read its folder with tn_volume_load, from libtenon_segment");
  refuse_if(bytes.size() > 257 && bytes.substr(257).starts_with("ustar"),
            "it is a tar archive; unpack it, or if PyTorch 0.1 wrote it, load and save it with a "
            "newer PyTorch");
  TN_REQUIRE(bytes.size() > 8, kFormat, "the file is truncated: it has only {} bytes",
             bytes.size());
  const std::string_view start = bytes.substr(0, 32);
  const bool is_text = std::ranges::all_of(
      start, [](char c) { return (c >= ' ' && c <= '~') || c == '\n' || c == '\r'; });
  TN_REQUIRE(!is_text, kFormat,
             "it is text that starts with {}, not a file of tensors or a JSON index of shards",
             quoted_text(start.substr(0, start.find_first_of("\r\n"))));
  fail(Code::kFormat,
       "it is not a safetensors, NumPy or torch.save file: its first bytes are {:016x}",
       __builtin_bswap64(number_from<uint64_t>(bytes)));
}

TensorFile read_by_content(const Source& source) {
  std::string spare;
  const std::string_view bytes = head_of(source, spare);
  if (is_safetensors(bytes)) return read_safetensors(source);
  if (bytes.starts_with(kNpyMagic)) return read_npy(source);
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6")) {
    ZipReader archive(source);
    return is_torch_archive(archive) ? read_torch_archive(archive) : read_npz(archive);
  }
  const bool is_pickle = bytes.size() > 8 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5;
  if (is_pickle) return read_torch_legacy(source);
  fail_unknown(bytes);
}

void drop_repeated_keys(Metadata& metadata) {
  std::unordered_set<std::string> keys;
  std::erase_if(metadata,
                [&](const Named<std::string>& entry) { return !keys.insert(entry.name).second; });
}

TensorFile read_single(const Source& source) {
  TensorFile file = read_by_content(source);
  std::unordered_set<std::string_view> names;
  for (const auto& [name, tensor] : file.tensors) {
    TN_REQUIRE(names.insert(name).second, kFormat, "two tensors are named {}", quoted_text(name));
  }
  drop_repeated_keys(file.metadata);
  for (const auto& [key, value] : file.metadata) {
    if (key.starts_with(kPartKey) && value == kModulePart)
      file.sections.push_back(key.substr(kPartKey.size()) + ".");
  }
  return file;
}

// ---- Shards ----

// Only the name is checked. A shard may be a link to somewhere else, as in Hugging Face's cache.
std::string shard_path(std::string_view name) {
  const auto refuse = [&] {
    fail(Code::kFormat, "the shard {} is not a path inside the index's folder", quoted_text(name));
  };
  if (!os::stays_inside(name)) refuse();
  std::string path;
  for (size_t at = 0, end = 0; at < name.size(); at = end + 1) {
    end = std::min(name.find('/', at), name.size());
    const std::string_view part = name.substr(at, end - at);
    if (!part.empty() && part != ".") path.append(path.empty() ? "" : "/").append(part);
  }
  if (path.empty()) refuse();
  return path;
}

struct Shard {
  std::string path;
  std::vector<std::string> names{};
};

std::vector<Shard> read_index(const Source& index) {
  constexpr const char* kWhat = "the index of shards";
  require_header_size(index.size(), kWhat);
  std::string spare;
  const std::string_view text = index.view(0, index.size(), spare);
  std::vector<Shard> shards;
  std::unordered_map<std::string, size_t> positions;
  std::unordered_set<std::string> names;
  scan_json(text, kWhat, kMaxNesting, [&](JsonPath path, const JsonValue& value) {
    if (path.empty() || path[0] != "weight_map") return;
    TN_REQUIRE(
        value.type == (path.size() == 1 ? JsonValue::Type::kObject : JsonValue::Type::kString),
        kFormat, "the weight_map must map the names of tensors to the names of files");
    if (path.size() == 1) return;
    TN_REQUIRE(names.insert(path[1]).second, kFormat, "the weight_map lists {} twice",
               quoted_text(path[1]));
    TN_REQUIRE(names.size() <= kMaxEntries, kLimit, "the index has more than {} tensors",
               kMaxEntries);
    const auto [position, is_new] = positions.emplace(shard_path(value.text), shards.size());
    if (is_new) shards.push_back({position->first});
    shards[position->second].names.push_back(path[1]);
  });
  TN_REQUIRE(!shards.empty(), kFormat,
             "it is JSON, but not an index of shards: it has no weight_map that names any");
  return shards;
}

void add_shard(TensorFile& whole, TensorFile part, const std::vector<std::string>& names) {
  std::unordered_map<std::string_view, const Tensor*> tensors;
  std::unordered_map<std::string_view, const std::string*> reasons;
  for (const auto& [name, tensor] : part.tensors) tensors.emplace(name, &tensor);
  for (const auto& [name, reason] : part.skipped) reasons.emplace(name, &reason);
  for (const std::string& name : names) {
    if (const auto tensor = tensors.find(name); tensor != tensors.end()) {
      whole.tensors.push_back({name, *tensor->second});
    } else {
      TN_REQUIRE(reasons.contains(name), kFormat, "it lacks {}, which the index places there",
                 quoted_text(name));
      whole.skipped.push_back({name, *reasons[name]});
    }
  }
  whole.format = part.format;
  std::ranges::move(part.metadata, std::back_inserter(whole.metadata));
}

TensorFile read_shards(const std::string& index_path, const Source& index, Access access) {
  const std::vector<Shard> shards = read_index(index);
  const std::string folder = os::folder_of(index_path);
  const auto for_each_shard = [&](FunctionRef<void(const Shard&, const Source&)> action) {
    for (const Shard& shard : shards) {
      in_context("shard " + quoted_text(shard.path), [&] {
        action(shard, Source::open(folder + shard.path, access, index.progress()));
      });
    }
  };
  // This finds a missing shard at once. None stays open, since there may be very many.
  for_each_shard([&](const Shard&, const Source& part) { index.progress().total += part.size(); });
  TensorFile whole;
  for_each_shard([&](const Shard& shard, const Source& part) {
    add_shard(whole, read_single(part), shard.names);
  });
  drop_repeated_keys(whole.metadata);
  return whole;
}

}  // namespace

const std::string* find_metadata(const Metadata& metadata, std::string_view key) noexcept {
  const auto found = std::ranges::find(metadata, key, &Named<std::string>::name);
  return found == metadata.end() ? nullptr : &found->value;
}

TensorFile read_tensor_file(const std::string& path, Access access, const Monitor* monitor) {
  TensorFile file;
  in_context(path, [&] {
    if (monitor) monitor->check();
    Progress progress{monitor};
    const Source source = Source::open(path, access, progress);
    progress.total = source.size();
    std::string spare;
    file =
        is_index(head_of(source, spare)) ? read_shards(path, source, access) : read_single(source);
    progress.advance(progress.total);
  });
  return file;
}

TensorFile read_tensor_file(std::span<const std::byte> bytes, Access access,
                            const Monitor* monitor) {
  if (monitor) monitor->check();
  Progress progress{monitor, static_cast<int64_t>(bytes.size())};
  TensorFile file = read_single(Source::borrow(bytes, access, progress));
  progress.advance(progress.total);
  return file;
}

std::span<const std::byte> bytes_at(const void* data, size_t size) {
  TN_REQUIRE(data || size == 0, kInvalidArgument, "data is NULL, but size is {}", size);
  TN_REQUIRE(size <= PTRDIFF_MAX, kLimit, "size is {}, more than memory can hold", size);
  return {static_cast<const std::byte*>(data), size};
}

void write_tensor_file(Sink& sink, Format format, const NamedTensors& tensors,
                       const Metadata& metadata) {
  switch (format) {
    case Format::kSafetensors: return write_safetensors(sink, tensors, metadata);
    case Format::kNpy: return write_npy(sink, tensors);
    case Format::kNpz: return write_npz(sink, tensors);
    case Format::kTorch:
      fail(Code::kUnimplemented, "torch.save's format is only read; PyTorch can read safetensors");
  }
  fail(Code::kInvalidArgument, "format is {}, which is no tn_file_format",
       static_cast<int32_t>(format));
}

}  // namespace tenon::io
