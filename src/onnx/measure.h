// The limits that a model must meet before protobuf parses it, since an empty message takes two
// bytes in a file and hundreds in memory.
#pragma once

#include <google/protobuf/io/zero_copy_stream.h>

namespace tenon_onnx {

// Fields that are newer than Debian 12's schema.
inline constexpr int kNodeOverload = 8;
inline constexpr int kFunctionDefaults = 11;
inline constexpr int kFunctionOverload = 13;

// Counts the messages and fields in at most `size` bytes, keeping nothing, and fails past a limit.
// It gives false if the bytes are no model.
bool measure_model(google::protobuf::io::ZeroCopyInputStream& stream, int size);

}  // namespace tenon_onnx
