#include "file.h"

#include <algorithm>
#include <cerrno>

#include "os/path.h"

namespace tenon_onnx {
namespace {

[[noreturn]] void fail_system(std::string_view action) {
  const tn_code code = errno == ENOMEM ? TN_ERROR_OUT_OF_MEMORY : TN_ERROR_IO;
  fail(code, "cannot {}: {}", action, os::failure_reason());
}

std::string real_path(const std::string& path) {
  const std::optional<std::string> resolved = os::real_path(path);
  if (!resolved) fail_system("open it");
  return *resolved;
}

size_t count_read(int64_t result) {
  if (result < 0) fail_system("read it");
  return result;
}

}  // namespace

File::File(const std::string& path) : file_(path, os::File::Mode::kReadStream) {
  const std::optional<os::FileStatus> status = file_ ? file_.status() : std::nullopt;
  if (status && status->is_folder) errno = EISDIR;
  if (!status || status->is_folder) fail_system(status ? "read it" : "open it");
  if (status->is_regular) size_ = status->size;
}

size_t File::read(uint64_t offset, void* block, size_t count) {
  if (size_ > 0) return count_read(file_.read_at(offset, count, block));
  if (const size_t had = kept_.size(); had < offset + count) {
    kept_.resize(offset + count);
    kept_.resize(had + count_read(file_.read_next(kept_.size() - had, &kept_[had])));
  }
  if (offset >= kept_.size()) return 0;
  count = std::min<size_t>(count, kept_.size() - offset);
  std::copy_n(&kept_[offset], count, static_cast<char*>(block));
  return count;
}

std::string external_path(const std::string& model_path, const std::string& location) {
  ONNX_REQUIRE(!location.empty() && location.find('\0') == location.npos, FORMAT,
               "that is no file's name");
  ONNX_REQUIRE(os::stays_inside(location), FORMAT,
               "it must be a relative path inside the model's folder");
  std::string path = real_path(os::folder_of(model_path) + location);
  const std::string folder = real_path(os::folder_of(model_path) + ".");
  const bool is_below = path.size() > folder.size() && path.starts_with(folder) &&
                        path.find_first_of(os::kSeparators, folder.size() - 1) <= folder.size();
  // A model that is itself a link, as in a download cache, also has the folder that it leads to.
  ONNX_REQUIRE(is_below || os::folder_of(path) == os::folder_of(real_path(model_path)), FORMAT,
               "it is a link that leads out of the model's folder");
  const std::optional<os::FileStatus> status = os::status_of(path);
  ONNX_REQUIRE(status && status->is_regular, FORMAT, "it is not a regular file");
  return path;
}

}  // namespace tenon_onnx
