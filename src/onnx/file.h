// Reading a model's file, and those beside it.
#pragma once

#include <vector>

#include "client.h"
#include "os/file.h"

namespace tenon_onnx {

namespace os = tenon::os;

class File {
 public:
  explicit File(const std::string& path);

  // 0 for a pipe.
  uint64_t size() const noexcept { return size_; }
  // Gives fewer bytes only at the end.
  size_t read(uint64_t offset, void* block, size_t count);

 private:
  os::File file_;
  uint64_t size_ = 0;
  // All that a pipe has given, since it cannot go back.
  std::vector<char> kept_;
};

// The real path of the regular file at `location`, which must be in the model's folder or below it.
std::string external_path(const std::string& model_path, const std::string& location);

}  // namespace tenon_onnx
