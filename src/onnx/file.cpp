#include "file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <system_error>

namespace tenon_onnx {
namespace {

[[noreturn]] void fail_system(std::string_view action) {
  const int cause = errno;
  fail(cause == ENOMEM ? TN_ERROR_OUT_OF_MEMORY : TN_ERROR_IO, "cannot {}: {}", action,
       std::generic_category().message(cause));
}

std::string real_path(const std::string& path) {
  const Handle<char, std::free> resolved(realpath(path.c_str(), nullptr));
  if (!resolved) fail_system("open it");
  return resolved.get();
}

// With its last slash.
std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == path.npos ? "./" : path.substr(0, slash + 1);
}

}  // namespace

File::File(const std::string& path) : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) fail_system("open it");
  struct stat status {};
  if (fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode)) size_ = status.st_size;
}

File::~File() { close(descriptor_); }

size_t File::read_next(void* block, size_t count) const {
  size_t done = 0;
  while (done < count) {
    const ssize_t got = ::read(descriptor_, static_cast<char*>(block) + done, count - done);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) fail_system("read it");
    if (got > 0) done += got;
  }
  return done;
}

size_t File::read(uint64_t offset, void* block, size_t count) {
  if (size_ > 0) {
    if (lseek(descriptor_, static_cast<off_t>(offset), SEEK_SET) < 0) fail_system("read it");
    return read_next(block, count);
  }
  if (const size_t had = kept_.size(); had < offset + count) {
    kept_.resize(offset + count);
    kept_.resize(had + read_next(&kept_[had], kept_.size() - had));
  }
  if (offset >= kept_.size()) return 0;
  count = std::min<size_t>(count, kept_.size() - offset);
  std::copy_n(&kept_[offset], count, static_cast<char*>(block));
  return count;
}

std::string external_path(const std::string& model_path, const std::string& location) {
  ONNX_REQUIRE(!location.empty() && location.find('\0') == location.npos, FORMAT,
               "that is no file's name");
  ONNX_REQUIRE(!location.starts_with('/') && ("/" + location + "/").find("/../") == location.npos,
               FORMAT, "it must be a relative path inside the model's folder");
  std::string path = real_path(folder_of(model_path) + location);
  // A model that is itself a link, as in a download cache, also has the folder that it leads to.
  const std::string folder = real_path(folder_of(model_path));
  ONNX_REQUIRE(path.starts_with(folder.ends_with('/') ? folder : folder + "/") ||
                   folder_of(path) == folder_of(real_path(model_path)),
               FORMAT, "it is a link that leads out of the model's folder");
  struct stat status {};
  ONNX_REQUIRE(stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode), FORMAT,
               "it is not a regular file");
  return path;
}

}  // namespace tenon_onnx
