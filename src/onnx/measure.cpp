#include "measure.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include "client.h"

namespace tenon_onnx {
namespace {

// What the bytes of a field hold.
enum class Holds {
  kBytes,
  kIntegers,
  kModel,
  kTraining,
  kFunction,
  kGraph,
  kAnnotation,
  kNode,
  kAttribute,
  kTensor,
  kSparseTensor,
  kValueInfo,
  kType,
  kTensorType,
  kContainerType,
  kMapType,
  kShape,
  kFlatMessage,
};

// By the numbers in onnx.proto, of IR version 10. A tensor's elements count as bytes.
Holds field_of(Holds message, int number) {
  using enum Holds;
  const auto among = [number](std::initializer_list<std::pair<int, Holds>> fields) {
    for (const auto& [known, holds] : fields) {
      if (known == number) return holds;
    }
    return kBytes;
  };
  switch (message) {
    case kModel:
      return among(
          {{7, kGraph}, {8, kFlatMessage}, {14, kFlatMessage}, {20, kTraining}, {25, kFunction}});
    case kTraining: return among({{1, kGraph}, {2, kGraph}, {3, kFlatMessage}, {4, kFlatMessage}});
    case kFunction:
      return among({{7, kNode},
                    {9, kFlatMessage},
                    {kFunctionDefaults, kAttribute},
                    {12, kValueInfo},
                    {14, kFlatMessage}});
    case kGraph:
      return among({{1, kNode},
                    {5, kTensor},
                    {11, kValueInfo},
                    {12, kValueInfo},
                    {13, kValueInfo},
                    {14, kAnnotation},
                    {15, kSparseTensor},
                    {16, kFlatMessage}});
    case kAnnotation: return among({{2, kFlatMessage}});
    case kNode: return among({{5, kAttribute}, {9, kFlatMessage}});
    case kAttribute:
      return among({{5, kTensor},
                    {6, kGraph},
                    {8, kIntegers},
                    {10, kTensor},
                    {11, kGraph},
                    {14, kType},
                    {15, kType},
                    {22, kSparseTensor},
                    {23, kSparseTensor}});
    case kTensor:
      return among({{1, kIntegers}, {3, kFlatMessage}, {13, kFlatMessage}, {16, kFlatMessage}});
    case kSparseTensor: return among({{1, kTensor}, {2, kTensor}, {3, kIntegers}});
    case kValueInfo: return among({{2, kType}, {4, kFlatMessage}});
    case kType:
      return among({{1, kTensorType},
                    {4, kContainerType},
                    {5, kMapType},
                    {7, kFlatMessage},
                    {8, kTensorType},
                    {9, kContainerType}});
    case kTensorType: return among({{2, kShape}});
    case kContainerType: return among({{1, kType}});
    case kMapType: return among({{2, kType}});
    case kShape: return among({{1, kFlatMessage}});
    default: return kBytes;
  }
}

class Measurer {
 public:
  explicit Measurer(google::protobuf::io::ZeroCopyInputStream& stream) : input_(&stream) {}

  // Whether the bytes up to `end` are whole fields.
  bool walk(Holds message, int end, int depth) {
    ONNX_REQUIRE(depth <= kMaxDepth, LIMIT, "its messages may nest at most {} deep", kMaxDepth);
    ++messages_;
    ONNX_REQUIRE(messages_ <= kMaxMessages, LIMIT,
                 "it has more than {} nodes, attributes, tensors and other messages", kMaxMessages);
    while (input_.CurrentPosition() < end) {
      const uint32_t tag = input_.ReadTag();
      // A pipe ends here. The parser stops at the same place, and tells whether it may.
      if (tag == 0) return depth == 0;
      count_fields(1);
      if (!walk_field(message, tag, end, depth)) return false;
    }
    return input_.CurrentPosition() == end;
  }

 private:
  using Wire = google::protobuf::internal::WireFormatLite;

  // Protobuf's own limit.
  static constexpr int kMaxDepth = 100;
  static constexpr int64_t kMaxMessages = 2'000'000;
  static constexpr int64_t kMaxFields = 8'000'000;

  bool walk_field(Holds message, uint32_t tag, int end, int depth) {
    const Wire::WireType type = Wire::GetTagWireType(tag);
    // ONNX has no groups, whose fields would go uncounted.
    if (type == Wire::WIRETYPE_START_GROUP) return false;
    if (type != Wire::WIRETYPE_LENGTH_DELIMITED) return Wire::SkipField(&input_, tag);
    int length = 0;
    if (!input_.ReadVarintSizeAsInt(&length) || length > end - input_.CurrentPosition())
      return false;
    const Holds holds = field_of(message, Wire::GetTagFieldNumber(tag));
    // A packed integer may be as short as a byte.
    if (holds == Holds::kIntegers) count_fields(length);
    if (holds == Holds::kBytes || holds == Holds::kIntegers) return input_.Skip(length);
    return walk(holds, input_.CurrentPosition() + length, depth + 1);
  }

  void count_fields(int count) {
    fields_ += count;
    ONNX_REQUIRE(fields_ <= kMaxFields, LIMIT, "its messages have more than {} fields", kMaxFields);
  }

  google::protobuf::io::CodedInputStream input_;
  int64_t messages_ = 0;
  int64_t fields_ = 0;
};

}  // namespace

bool measure_model(google::protobuf::io::ZeroCopyInputStream& stream, int size) {
  return Measurer(stream).walk(Holds::kModel, size, 0);
}

}  // namespace tenon_onnx
