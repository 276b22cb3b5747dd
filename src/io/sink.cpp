#include "io/sink.h"

#include <memory>
#include <unordered_set>

#include "core/memory/host_memory.h"
#include "io/source.h"
#include "io/system_error.h"
#include "ops/copy.h"
#include "os/path.h"

namespace tenon::io {
namespace {

struct MemorySink final : Sink {
  void reserve(int64_t bytes) override { content->reserve(bytes); }
  void write_at(int64_t offset, std::string_view bytes) override {
    content->replace(offset, bytes.size(), bytes);
  }

  std::unique_ptr<std::string> content = std::make_unique<std::string>();
};

// A file that is removed unless it has been renamed.
class Temporary final : public Sink {
 public:
  // mkstemp would ignore the umask, which a library cannot read without changing it.
  Temporary(const std::string& folder, os::File::Mode mode) {
    do {
      path_ = fmt::format("{}.tenon-{}-{}.tmp", folder, os::process_id(), next_stamp());
      if (file_.emplace(path_, mode)) return;
    } while (errno == EEXIST);
    fail_system("cannot create a file in its folder");
  }
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;
  ~Temporary() {
    file_.reset();
    if (!path_.empty()) os::remove_file(path_);
  }

  void take_permissions_of(const std::string& path) const { file_->take_permissions_of(path); }
  void become(const std::string& target) {
    if (!file_->flush() || !file_->close()) fail_system("cannot flush the file");
    if (!os::move_file(path_, target)) fail_system("cannot replace the file");
    path_.clear();
  }

 private:
  void write_at(int64_t offset, std::string_view bytes) override {
    if (!file_->write_at(offset, bytes)) fail_system("cannot write the file");
  }

  std::string path_;
  std::optional<os::File> file_;
};

void replace_file(const std::string& path, FunctionRef<void(Sink&)> write) {
  TN_REQUIRE(!path.empty(), kIo, "the path is empty");
  const std::optional<os::FileStatus> old = os::status_of(path);
  if (old) {
    TN_REQUIRE(!old->is_folder, kIo, "it is a directory");
    TN_REQUIRE(old->is_regular, kIo, "it is a pipe or a device, not a regular file");
    if (!os::may_write(path)) fail_system("cannot write the file");
  }
  const std::optional<std::string> target = os::follow_links(path);
  TN_REQUIRE(target || errno != ELOOP, kIo, "its symbolic links form a loop");
  if (!target) fail_system("cannot write the file");
  const std::string folder = os::folder_of(*target) + "./";
  Temporary temporary(folder, old ? os::File::Mode::kCreatePrivate : os::File::Mode::kCreate);
  if (old) temporary.take_permissions_of(*target);
  write(temporary);
  temporary.become(*target);
  // The new file is in place, so a failure to flush its name is no failure of the save.
  os::flush_folder(folder);
}

}  // namespace

void write_to_file(const std::string& path, FunctionRef<void(Sink&)> write) {
  in_context(path, [&] { replace_file(path, write); });
}

Ref<Storage> write_to_memory(FunctionRef<void(Sink&)> write) {
  MemorySink sink;
  write(sink);
  std::string& content = *sink.content;
  UserData owner(reinterpret_cast<uintptr_t>(sink.content.release()),
                 [](uintptr_t text) { delete reinterpret_cast<std::string*>(text); });
  return host_memory::wrap(content.data(), static_cast<int64_t>(content.size()), std::move(owner),
                           true);
}

Snapshot::Snapshot(const NamedTensors& tensors) {
  TN_REQUIRE(tensors.size() <= kMaxEntries, kLimit, "a file holds at most {} tensors, got {}",
             kMaxEntries, tensors.size());
  std::unordered_set<std::string_view> names;
  for (const auto& [name, tensor] : tensors) {
    require_utf8(name);
    TN_REQUIRE(names.insert(name).second, kInvalidArgument, "two tensors are named {}",
               quoted_text(name));
    const UseLock::Hold steady = tensor.body().lock.read("the tensor");
    TN_REQUIRE(!tensor.is_meta(), kState, "tensor {} has no data", quoted_text(name));
    tensors_.push_back({name, tensor.detached()});
    holds_.push_back(tensor.storage().read());
  }
}

Tensor packed(const Tensor& tensor) {
  return ops::contiguous(ops::to_device(tensor, default_device()));
}

std::string_view bytes_of(const Tensor& packed_tensor) {
  return {packed_tensor.data<char>(),
          static_cast<size_t>(packed_tensor.numel() * element_size(packed_tensor.dtype()))};
}

}  // namespace tenon::io
