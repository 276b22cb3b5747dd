#include <tenon/files.h>

#include <unordered_map>

#include "capi/buffer.h"
#include "io/sink.h"
#include "io/source.h"

using namespace tenon;
using namespace tenon::capi;
using io::Access;

namespace {

// Finds the entries of a list by name.
template <class T>
class Index {
 public:
  explicit Index(std::vector<Named<T>>& entries) : entries_(entries) {
    for (size_t i = 0; i < entries.size(); ++i) positions_.emplace(entries[i].name, i);
  }

  const T* find(std::string_view name) const {
    const auto found = positions_.find(std::string(name));
    return found == positions_.end() ? nullptr : &entries_[found->second].value;
  }

  // Gives the value that was there.
  T set(std::string_view name, T value) {
    if (const T* old = find(name)) return std::exchange(const_cast<T&>(*old), std::move(value));
    Named<T> entry{std::string(name), std::move(value)};
    if (entries_.size() == entries_.capacity()) entries_.reserve(2 * entries_.size() + 1);
    positions_.emplace(name, entries_.size());
    entries_.push_back(std::move(entry));
    return {};
  }

 private:
  std::vector<Named<T>>& entries_;
  std::unordered_map<std::string, size_t> positions_;
};

struct FileObject final : Object {
  static constexpr Kind kKind{"tn_tensor_file"};
  explicit FileObject(io::TensorFile read) : Object(kKind), content(std::move(read)) {}

  io::TensorFile content;
  Index<Tensor> tensors{content.tensors};
  Index<std::string> metadata{content.metadata};
  UseLock lock;
};

// The body of a function that asks a file for one thing.
template <class Out, class Body>
tn_error* query(const char* function, const tn_tensor_file* handle, Out* out,
                Body&& body) noexcept {
  return produce(function, out, [&] {
    const auto& file = object_arg<FileObject>(handle, "file");
    const UseLock::Hold hold = file.lock.read("the file");
    return body(file);
  });
}

std::vector<std::string> names_of(const io::Metadata& entries) {
  std::vector<std::string> names;
  for (const auto& entry : entries) names.push_back(entry.name);
  return names;
}

io::TensorFile read(const char* path, Access access, const tn_monitor* monitor) {
  return io::read_tensor_file(path_arg(path), access, monitor_arg(monitor));
}

void save(const char* path, tn_file_format format, const NamedTensors& tensors,
          const io::Metadata& metadata) {
  io::write_to_file(path_arg(path), [&](io::Sink& sink) {
    io::write_tensor_file(sink, static_cast<io::Format>(format), tensors, metadata);
  });
}

}  // namespace

TN_DEFINE_HANDLE(tensor_file, FileObject)

tn_error* tn_tensor_file_create(tn_tensor_file** out) {
  return produce(__func__, out, [] { return make<FileObject>(io::TensorFile()); });
}

tn_error* tn_tensor_file_load(const char* path, const tn_monitor* monitor, tn_tensor_file** out) {
  return produce(__func__, out,
                 [&] { return make<FileObject>(read(path, Access::kCopy, monitor)); });
}

tn_error* tn_tensor_file_map(const char* path, const tn_monitor* monitor, tn_tensor_file** out) {
  return produce(__func__, out,
                 [&] { return make<FileObject>(read(path, Access::kInPlace, monitor)); });
}

tn_error* tn_tensor_file_load_from_memory(const void* data, size_t size, const tn_monitor* monitor,
                                          tn_tensor_file** out) {
  return produce(__func__, out, [&] {
    return make<FileObject>(
        io::read_tensor_file(io::bytes_at(data, size), Access::kCopy, monitor_arg(monitor)));
  });
}

tn_error* tn_tensor_file_format(const tn_tensor_file* file, tn_file_format* out) {
  return query(__func__, file, out, [](const FileObject& object) { return object.content.format; });
}

tn_error* tn_tensor_file_tensors(const tn_tensor_file* file, const char* prefix, tn_tensors** out) {
  return query(__func__, file, out, [&](const FileObject& object) {
    const std::string_view start = string_arg(prefix, "prefix");
    NamedTensors found;
    for (const auto& [name, tensor] : object.content.tensors) {
      if (name.starts_with(start)) found.push_back({name.substr(start.size()), tensor});
    }
    return found;
  });
}

tn_error* tn_tensor_file_state_dict(const tn_tensor_file* file, tn_tensors** out) {
  return query(__func__, file, out,
               [](const FileObject& object) { return io::state_dict_of(object.content, {}); });
}

tn_error* tn_tensor_file_get(const tn_tensor_file* file, const char* name, tn_tensor** out) {
  return query(__func__, file, out, [&](const FileObject& object) {
    if (const Tensor* tensor = object.tensors.find(string_arg(name, "name"))) return *tensor;
    const std::string* reason = io::find_metadata(object.content.skipped, name);
    TN_REQUIRE(!reason, kUnimplemented, "tensor {}: {}", io::quoted_text(name), *reason);
    fail(Code::kNotFound, "the file has no tensor {}", io::quoted_text(name));
  });
}

tn_error* tn_tensor_file_skipped(const tn_tensor_file* file, tn_strings** out) {
  return query(__func__, file, out,
               [](const FileObject& object) { return names_of(object.content.skipped); });
}

tn_error* tn_tensor_file_metadata_keys(const tn_tensor_file* file, tn_strings** out) {
  return query(__func__, file, out,
               [](const FileObject& object) { return names_of(object.content.metadata); });
}

tn_error* tn_tensor_file_get_metadata(const tn_tensor_file* file, const char* key,
                                      tn_string** out) {
  return query(__func__, file, out, [&](const FileObject& object) {
    const std::string* value = object.metadata.find(string_arg(key, "key"));
    TN_REQUIRE(value, kNotFound, "the metadata has no key {}", io::quoted_text(key));
    return *value;
  });
}

tn_error* tn_tensor_file_set(tn_tensor_file* file, const char* name, const tn_tensor* tensor) {
  return guard(__func__, [&] {
    auto& object = object_arg<FileObject>(file, "file");
    // Its memory's deallocator must run outside the lock.
    Tensor replaced;
    const UseLock::Hold hold = object.lock.write("the file");
    replaced = object.tensors.set(string_arg(name, "name"), tensor_arg(tensor, "tensor"));
  });
}

tn_error* tn_tensor_file_set_metadata(tn_tensor_file* file, const char* key, const char* value) {
  return guard(__func__, [&] {
    auto& object = object_arg<FileObject>(file, "file");
    const UseLock::Hold hold = object.lock.write("the file");
    object.metadata.set(string_arg(key, "key"), std::string(string_arg(value, "value")));
  });
}

tn_error* tn_tensor_file_save(const tn_tensor_file* file, const char* path, tn_file_format format) {
  return guard(__func__, [&] {
    const auto& object = object_arg<FileObject>(file, "file");
    const UseLock::Hold hold = object.lock.read("the file");
    save(path, format, object.content.tensors, object.content.metadata);
  });
}

tn_error* tn_tensor_file_save_to_buffer(const tn_tensor_file* file, tn_file_format format,
                                        tn_buffer** out) {
  return query(__func__, file, out, [&](const FileObject& object) {
    return new_byte_buffer(io::write_to_memory([&](io::Sink& sink) {
      io::write_tensor_file(sink, static_cast<io::Format>(format), object.content.tensors,
                            object.content.metadata);
    }));
  });
}

tn_error* tn_tensor_load(const char* path, tn_tensor** out) {
  return produce(__func__, out, [&] {
    const io::TensorFile file = read(path, Access::kCopy, nullptr);
    const size_t count = file.tensors.size() + file.skipped.size();
    TN_REQUIRE(count == 1, kInvalidArgument,
               "{} holds {} tensors, not one; use tn_tensor_file_load", io::clean_text(path),
               count);
    TN_REQUIRE(file.skipped.empty(), kUnimplemented, "{}: {}", io::clean_text(path),
               file.skipped[0].value);
    return file.tensors[0].value;
  });
}

tn_error* tn_tensor_save(const tn_tensor* tensor, const char* path, tn_file_format format) {
  return guard(__func__, [&] {
    save(path, format, {{io::kLoneName, tensor_arg(tensor, "tensor")}}, {});
  });
}
