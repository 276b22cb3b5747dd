#include "constants.h"

#include <fmt/format.h>
#include <tenon/autograd.h>
#include <tenon/indexing.h>
#include <tenon/reduce.h>
#include <tenon/view.h>

#include <charconv>
#include <cmath>
#include <cstring>
#include <numeric>

#include "file.h"

namespace tenon_onnx {
namespace {

struct ElementType {
  const char* name;
  std::optional<tn_dtype> dtype = {};
  // For a type of less than a byte.
  int bits = 0;
};

constexpr int32_t kFloatType = 1;
constexpr int32_t kInt64Type = 7;
// By ONNX's numbers.
constexpr ElementType kElementTypes[] = {{"undefined"},
                                         {"float32", TN_FLOAT32},
                                         {"uint8", TN_UINT8},
                                         {"int8", TN_INT8},
                                         {"uint16", TN_UINT16},
                                         {"int16", TN_INT16},
                                         {"int32", TN_INT32},
                                         {"int64", TN_INT64},
                                         {"string"},
                                         {"bool", TN_BOOL},
                                         {"float16", TN_FLOAT16},
                                         {"float64", TN_FLOAT64},
                                         {"uint32", TN_UINT32},
                                         {"uint64", TN_UINT64},
                                         {"complex64"},
                                         {"complex128"},
                                         {"bfloat16", TN_BFLOAT16},
                                         {"float8"},
                                         {"float8"},
                                         {"float8"},
                                         {"float8"},
                                         {"uint4", TN_UINT8, 4},
                                         {"int4", TN_INT8, 4},
                                         {"float4"},
                                         {"float8"},
                                         {"uint2", TN_UINT8, 2},
                                         {"int2", TN_INT8, 2}};

ElementType element_type(int32_t type) {
  return type >= 0 && type < std::ssize(kElementTypes) ? kElementTypes[type]
                                                       : ElementType{"unknown"};
}

uint64_t byte_count(const Constant& constant) {
  constexpr size_t kMaxRank = 16;
  const auto [name, dtype, bits] = element_type(constant.type);
  if (!dtype) return 0;
  ONNX_REQUIRE(constant.sizes.size() <= kMaxRank, LIMIT,
               "the tensor {} has rank {}; the limit is {}", in_quotes(constant.name),
               constant.sizes.size(), kMaxRank);
  auto bytes = static_cast<int64_t>(tn_dtype_size(*dtype));
  for (const int64_t size : constant.sizes) {
    ONNX_REQUIRE(size >= 0 && !__builtin_mul_overflow(bytes, size, &bytes), FORMAT,
                 "the tensor {} has the impossible shape ({})", in_quotes(constant.name),
                 fmt::join(constant.sizes, ", "));
  }
  return bits == 0 ? bytes : bytes / (8 / bits) + (bytes % (8 / bits) != 0);
}

// Each element in a byte of its own. The first is in the lowest bits.
std::string widened(const std::string& packed, const Constant& constant) {
  const auto [name, dtype, bits] = element_type(constant.type);
  std::string bytes(
      std::accumulate(constant.sizes.begin(), constant.sizes.end(), size_t{1}, std::multiplies()),
      '\0');
  for (size_t i = 0; i < bytes.size(); ++i) {
    const int code =
        static_cast<unsigned char>(packed[i * bits / 8]) >> (i * bits % 8) & ((1 << bits) - 1);
    bytes[i] =
        static_cast<char>(dtype == TN_INT8 && code >> (bits - 1) ? code - (1 << bits) : code);
  }
  return bytes;
}

uint64_t written_number(const std::string& text, const char* what, uint64_t fallback) {
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, fallback);
  ONNX_REQUIRE(text.empty() || (error == std::errc() && stop == end), FORMAT,
               "its {} is {}, which is no count of bytes", what, in_quotes(text));
  return fallback;
}

std::string read_external(const Constant::External& external, uint64_t bytes,
                          const std::optional<std::string>& model_path) {
  ONNX_REQUIRE(model_path, UNIMPLEMENTED,
               "a model in memory has no folder for external data; open it by its path");
  const uint64_t offset = written_number(external.offset, "offset", 0);
  const uint64_t length = written_number(external.length, "length", bytes);
  ONNX_REQUIRE(length == bytes, FORMAT, "its length is {}, but the shape needs {} bytes", length,
               bytes);
  File file(external_path(*model_path, external.location));
  constexpr std::string_view kPointer = "version https://git-lfs";
  std::string data(kPointer.size(), '\0');
  file.read(0, data.data(), data.size());
  ONNX_REQUIRE(data != kPointer, FORMAT, "it is a Git LFS pointer; fetch it with `git lfs pull`");
  ONNX_REQUIRE(offset <= file.size() && bytes <= file.size() - offset, FORMAT,
               "{} bytes from offset {} pass its end at {}", bytes, offset, file.size());
  data.resize(bytes);
  ONNX_REQUIRE(file.read(offset, data.data(), bytes) == bytes, IO, "it shrank while it was read");
  return data;
}

void load_constant(Constant& constant, const std::optional<std::string>& model_path) {
  std::string data = std::move(constant.bytes);
  const std::optional<tn_dtype> dtype = element_type(constant.type).dtype;
  if (!dtype) return;
  uint64_t bytes = byte_count(constant);
  try {
    if (constant.external) data = read_external(*constant.external, bytes, model_path);
  } catch (Failure& failure) {
    failure.message = fmt::format("the external data {} of the tensor {}: {}",
                                  in_quotes(constant.external->location), in_quotes(constant.name),
                                  failure.message);
    throw;
  }
  ONNX_REQUIRE(data.size() == bytes, FORMAT,
               "the tensor {} has {} bytes, but its shape ({}) needs {}", in_quotes(constant.name),
               data.size(), fmt::join(constant.sizes, ", "), bytes);
  if (element_type(constant.type).bits > 0) data = widened(data, constant);
  bytes = data.size();
  const size_t width = tn_dtype_size(*dtype);
  constant.count = static_cast<int64_t>(bytes / width);
  constant.is_uniform =
      bytes == 0 || std::memcmp(data.data(), data.data() + width, bytes - width) == 0;
  constant.tensor = made<TensorHandle>(tn_tensor_create, data.data(), bytes, constant.sizes.data(),
                                       constant.sizes.size(), *dtype, nullptr);
  if (is_half(*dtype)) {
    constant.tensor = made<TensorHandle>(tn_tensor_to_dtype, constant.tensor.get(), TN_FLOAT32);
  }
  if (is_floating(*dtype) && bytes > 0) {
    for (const auto extreme : {tn_amax, tn_amin}) {
      double value = 0;
      check(tn_tensor_item(
          made<TensorHandle>(extreme, constant.tensor.get(), nullptr, 0, false).get(), &value));
      if (!(std::abs(value) <= constant.peak)) constant.peak = std::abs(value);
    }
  }
}

template <class T>
std::vector<T> elements_of(const Constant& constant, tn_dtype dtype) {
  loaded_dtype(constant);
  std::vector<T> elements(constant.count);
  const auto converted = made<TensorHandle>(tn_tensor_to_dtype, constant.tensor.get(), dtype);
  if (!elements.empty())
    check(tn_tensor_read(converted.get(), elements.data(), elements.size() * sizeof(T)));
  return elements;
}

template <class T>
ConstantRef new_constant(const std::vector<T>& values, bool is_scalar, int32_t type) {
  auto constant = std::make_shared<Constant>();
  constant->type = type;
  if (!is_scalar) constant->sizes = {std::ssize(values)};
  constant->bytes.assign(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
  load_constant(*constant, std::nullopt);
  return constant;
}

}  // namespace

std::optional<tn_dtype> dtype_for(int32_t type) {
  return element_type(type).bits == 0 ? element_type(type).dtype : std::nullopt;
}

std::optional<Storable> storable_for(int32_t type) {
  const auto [name, dtype, bits] = element_type(type);
  if (!dtype) return std::nullopt;
  return Storable{*dtype, bits > 0 ? bits : 8 * static_cast<int>(tn_dtype_size(*dtype))};
}

tn_dtype required_dtype(int32_t type, std::string_view what) {
  const std::optional<tn_dtype> dtype = dtype_for(type);
  ONNX_REQUIRE(dtype, UNIMPLEMENTED, "{} has the type {}, which Tenon lacks", what,
               element_type(type).name);
  return *dtype;
}

void load_constants(const Model& model, const std::optional<std::string>& path,
                    Progress& progress) {
  uint64_t total = 0;
  for (const ConstantRef& constant : model.constants) total += byte_count(*constant);
  uint64_t done = 0;
  for (const ConstantRef& constant : model.constants) {
    load_constant(*constant, path);
    done += byte_count(*constant);
    progress.report(Progress::Stage::kLoading, done, total);
  }
}

tn_dtype loaded_dtype(const Constant& constant) {
  const std::optional<Storable> stored = storable_for(constant.type);
  const tn_dtype dtype =
      stored ? stored->dtype
             : required_dtype(constant.type, "the tensor " + in_quotes(constant.name));
  return is_half(dtype) ? TN_FLOAT32 : dtype;
}

ConstantRef copy_of(const Constant& source, std::string name) {
  auto copy = std::make_shared<Constant>();
  copy->name = std::move(name);
  copy->type = source.type;
  copy->sizes = source.sizes;
  copy->is_initializer = source.is_initializer;
  copy->tensor = made<TensorHandle>(
      tn_tensor_clone, made<TensorHandle>(tn_tensor_detach, source.tensor.get()).get());
  copy->count = source.count;
  copy->is_uniform = source.is_uniform;
  copy->peak = source.peak;
  return copy;
}

ConstantRef rows_of(const Constant& source, int64_t entry, const std::vector<int64_t>& rows,
                    std::string name) {
  const auto index =
      made<TensorHandle>(tn_tensor_create, rows.data(), rows.size() * sizeof(int64_t),
                         std::vector<int64_t>{std::ssize(rows)}.data(), 1, TN_INT64, nullptr);
  const auto whole = made<TensorHandle>(
      tn_select, made<TensorHandle>(tn_tensor_detach, source.tensor.get()).get(), 0, entry);
  auto part = std::make_shared<Constant>();
  part->name = std::move(name);
  part->type = source.type;
  part->tensor = made<TensorHandle>(tn_index_select, whole.get(), 0, index.get());
  part->sizes.assign(source.sizes.begin() + 1, source.sizes.end());
  part->sizes[0] = std::ssize(rows);
  part->count =
      std::accumulate(part->sizes.begin(), part->sizes.end(), int64_t{1}, std::multiplies());
  part->is_initializer = source.is_initializer;
  part->is_uniform = source.is_uniform;
  part->peak = source.peak;
  part->mark = source.mark;
  return part;
}

std::vector<int64_t> integers_of(const Constant& constant) {
  return elements_of<int64_t>(constant, TN_INT64);
}

std::vector<double> reals_of(const Constant& constant) {
  return elements_of<double>(constant, TN_FLOAT64);
}

ConstantRef constant_of(const std::vector<int64_t>& values, bool is_scalar) {
  return new_constant(values, is_scalar, kInt64Type);
}

ConstantRef constant_of(const std::vector<double>& values, bool is_scalar) {
  return new_constant(std::vector<float>(values.begin(), values.end()), is_scalar, kFloatType);
}

}  // namespace tenon_onnx
