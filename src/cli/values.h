// Plain values that arguments, commands and reports share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tenon::cli {

// A size may be TN_UNKNOWN.
using Sizes = std::vector<int64_t>;
// Nothing stands for an unknown rank.
using Shape = std::optional<Sizes>;

// How a tensor holds the axes (i, j, k) of a NIfTI file, where i changes fastest.
enum class AxisOrder { kKji, kIjk };

struct TensorReport {
  std::string name;
  std::string dtype;
  Shape shape;
  std::string path{};  // of the file that it came from or went to, if any
};

}  // namespace tenon::cli
