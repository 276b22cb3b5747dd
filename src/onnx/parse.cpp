// From protobuf's messages to the structs of model.h.
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx/onnx_pb.h>

#include <bit>
#include <unordered_map>

#include "measure.h"
#include "model.h"
#include "names.h"

namespace tenon_onnx {
namespace {

namespace protobuf = google::protobuf;

static_assert(std::endian::native == std::endian::little, "ONNX's tensors are little-endian");

constexpr uint64_t kMaxModelBytes = INT32_MAX;

// Keeps the file's first bytes, and what went wrong, since protobuf cannot pass on an exception.
class ModelStream final : public protobuf::io::CopyingInputStream {
 public:
  ModelStream(const ReadBytes& read, uint64_t size, Progress& progress, Progress::Stage stage)
      : read_(read), size_(size), progress_(progress), stage_(stage) {}

  int Read(void* block, int size) override {
    try {
      progress_.report(stage_, done_, size_ > 0 ? size_ : kMaxModelBytes);
      const size_t count = read_(done_, block, size);
      if (head.empty()) head.assign(static_cast<const char*>(block), std::min<size_t>(count, 64));
      done_ += count;
      require_within_limit(std::max(done_, size_));
      return static_cast<int>(count);
    } catch (...) {
      failure = std::current_exception();
      return -1;
    }
  }

  int Skip(int count) override {
    if (size_ == 0) return CopyingInputStream::Skip(count);
    done_ += count;
    return count;
  }

  std::string head;
  std::exception_ptr failure;

 private:
  static void require_within_limit(uint64_t size) {
    ONNX_REQUIRE(size <= kMaxModelBytes, LIMIT,
                 "it has {} bytes, and ONNX allows {}; larger weights need external data", size,
                 kMaxModelBytes);
  }

  const ReadBytes& read_;
  uint64_t size_;
  Progress& progress_;
  Progress::Stage stage_;
  uint64_t done_ = 0;
};

const char* why_not_onnx(std::string_view head) {
  struct Signature {
    size_t offset;
    std::string_view bytes;
    const char* cause;
  };
  constexpr Signature kSignatures[] = {
      {0, "version https://git-lfs",
       "it is a Git LFS pointer; fetch the model with `git lfs pull`"},
      {0, "PK\3\4", "it is a zip archive, such as a PyTorch checkpoint"},
      {0, "\x1f\x8b", "it is compressed with gzip; unpack it first"},
      {0, "\x89HDF", "it is an HDF5 file, such as a Keras model"},
      {0, "\x93NUMPY", "it is a NumPy array"},
      {4, "ORTM", "it is in ONNX Runtime's own format"},
      {4, "TFL3", "it is a TensorFlow Lite model"},
      {5, {"\0\0\0{", 4}, "it is a safetensors file"},
      {0, "<", "it is HTML or XML, such as the page that links to a model"},
      {0, "{", "it is JSON"},
      {0, "ir_version:", "it is in protobuf's text form"},
      {0, "\x08", "it is damaged or cut short, or has no graph"},
  };
  if (head.empty()) return "it is empty";
  for (const auto& [offset, bytes, cause] : kSignatures) {
    if (head.size() > offset && head.substr(offset).starts_with(bytes)) return cause;
  }
  return "it is of another format";
}

// Fields that are newer than the schema that Tenon is built with keep their bytes.
// Reflection is avoided: its first use fills protobuf's tables, and cannot recover if that fails.
[[maybe_unused]] std::vector<std::string> fields_numbered(const std::string& fields, int number) {
  using Format = protobuf::internal::WireFormatLite;
  protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(fields.data()),
                                       static_cast<int>(fields.size()));
  std::vector<std::string> found;
  while (const uint32_t tag = input.ReadTag()) {
    const bool is_read = tag == Format::MakeTag(number, Format::WIRETYPE_LENGTH_DELIMITED)
                             ? Format::ReadBytes(&input, &found.emplace_back())
                             : Format::SkipField(&input, tag);
    ONNX_REQUIRE(is_read, FORMAT, "the model is damaged");
  }
  return found;
}

// The full runtime, unlike the lite one, holds those fields parsed.
template <class UnknownFieldSet>
std::vector<std::string> fields_numbered(const UnknownFieldSet& fields, int number) {
  std::vector<std::string> found;
  for (int i = 0; i < fields.field_count(); ++i) {
    const auto& field = fields.field(i);
    using Field = std::remove_cvref_t<decltype(field)>;
    if (field.number() == number && field.type() == Field::TYPE_LENGTH_DELIMITED) {
      found.push_back(field.length_delimited());
    }
  }
  return found;
}

// The value under a key of a node's or a value's metadata.
template <class Proto>
std::optional<std::string> metadata_of(const Proto& proto, int field, std::string_view key) {
  if constexpr (requires { proto.metadata_props(); }) {
    for (const auto& entry : proto.metadata_props()) {
      if (entry.key() == key) return entry.value();
    }
  }
  for (const std::string& bytes : fields_numbered(proto.unknown_fields(), field)) {
    onnx::StringStringEntryProto entry;
    if (entry.ParseFromString(bytes) && entry.key() == key) return entry.value();
  }
  return std::nullopt;
}

void read_torch_metadata(const onnx::NodeProto& proto, Node& node) {
  constexpr int kMetadata = 9;
  // "['', 'encoder', 'encoder.fc', 'linear']": the modules from the top, and then the operator.
  if (const auto scopes = metadata_of(proto, kMetadata, "pkg.torch.onnx.name_scopes")) {
    const size_t end = scopes->rfind("', '");
    const size_t start = end == 0 || end == scopes->npos ? end : scopes->rfind('\'', end - 1);
    node.module_path = start < end ? utf8_name(scopes->substr(start + 1, end - start - 1)) : "";
  }
  // "%linear : ... (args = (%x, %p_fc_weight, %p_fc_bias), kwargs = {})"
  const std::string call = metadata_of(proto, kMetadata, "pkg.torch.onnx.fx_node").value_or("");
  constexpr size_t kMostPlaceholders = 64;
  for (size_t at = call.find('%', 1);
       at != call.npos && node.placeholders.size() < kMostPlaceholders;
       at = call.find('%', at + 1)) {
    if (call.compare(at, 3, "%p_") == 0 || call.compare(at, 3, "%b_") == 0 ||
        call.compare(at, 3, "%c_") == 0)
      node.placeholders.push_back(utf8_name(
          call.substr(at + 1, std::min<size_t>(call.find_first_of(",)]} ", at) - at - 1, 1024))));
  }
}

void read_torch_marks(const onnx::GraphProto& proto, const std::vector<ConstantRef>& initializers) {
  constexpr int kMetadata = 4;
  std::unordered_map<std::string_view, Constant*> by_name;
  for (const ConstantRef& constant : initializers) by_name.emplace(constant->name, constant.get());
  for (const auto* values : {&proto.value_info(), &proto.input()}) {
    for (const onnx::ValueInfoProto& value : *values) {
      const auto found = by_name.find(utf8_name(value.name()));
      if (found == by_name.end()) continue;
      const auto kind =
          metadata_of(value, kMetadata, "pkg.torch.export.graph_signature.InputSpec.kind");
      if (!kind) continue;
      found->second->mark =
          kind == "PARAMETER" ? Constant::Mark::kParameter : Constant::Mark::kBuffer;
      found->second->placeholder = utf8_name(
          metadata_of(value, kMetadata, "pkg.torch.onnx.original_node_name").value_or(""));
    }
  }
}

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

// Of a node or a function.
template <class Proto>
std::string full_op(const Proto& proto, const std::string& name, int overload_field) {
  std::string overload;
  if constexpr (requires { proto.overload(); }) overload = proto.overload();
  for (const std::string& text : fields_numbered(proto.unknown_fields(), overload_field))
    overload = text;
  return (is_standard(proto.domain()) ? "" : proto.domain() + ".") + name +
         (overload.empty() ? "" : ":" + overload);
}

int64_t standard_opset(const protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
  for (const onnx::OperatorSetIdProto& entry : imports) {
    if (is_standard(entry.domain())) return entry.version();
  }
  return 0;
}

// The low `width` bytes of each number. It frees the numbers.
template <class T>
std::string packed_bytes(protobuf::RepeatedField<T>& numbers, size_t width) {
  const protobuf::RepeatedField<T> taken = std::move(numbers);
  width = std::min(width, sizeof(T));
  std::string bytes;
  bytes.reserve(taken.size() * width);
  for (const T& number : taken) bytes.append(reinterpret_cast<const char*>(&number), width);
  return bytes;
}

Port converted_port(const onnx::ValueInfoProto& proto) {
  const bool is_optional = proto.type().has_optional_type();
  const onnx::TypeProto& type =
      is_optional ? proto.type().optional_type().elem_type() : proto.type();
  const onnx::TypeProto::Tensor& tensor = type.tensor_type();
  Port port{utf8_name(proto.name()),
            !proto.has_type() || type.has_tensor_type(),
            tensor.elem_type(),
            {},
            is_optional};
  if (!tensor.has_shape()) return port;
  std::vector<int64_t>& sizes = port.sizes.emplace();
  for (const auto& dim : tensor.shape().dim()) {
    sizes.push_back(dim.has_dim_value() && dim.dim_value() >= 0 ? dim.dim_value() : -1);
  }
  return port;
}

// ONNX asks for nodes in order, but ONNX Runtime's float16 converter appends its casts. This moves
// each node before the first that has it as an input. A circle stays, for the import to report.
std::vector<Node> in_order(std::vector<Node> nodes) {
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].outputs) producers.emplace(name, i);
  }
  producers.erase("");
  struct Visit {
    size_t node;
    size_t inputs_done = 0;
  };
  std::vector<Visit> open;
  std::vector<bool> seen(nodes.size());
  const auto enter = [&](size_t node) {
    if (!seen[node]) open.push_back({node});
    seen[node] = true;
  };
  std::vector<Node> ordered;
  ordered.reserve(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (enter(i); !open.empty();) {
      Node& node = nodes[open.back().node];
      if (open.back().inputs_done == node.inputs.size()) {
        // The names in `producers` stay where they are, since their vector moves whole.
        ordered.push_back(std::move(node));
        open.pop_back();
        continue;
      }
      const auto producer = producers.find(node.inputs[open.back().inputs_done++]);
      if (producer != producers.end()) enter(producer->second);
    }
  }
  return ordered;
}

// It takes the tensors' bytes out of the messages. Protobuf bounds how deep they nest.
class Converter {
 public:
  Model model(onnx::ModelProto& proto) && {
    model_.producer = proto.producer_name();
    model_.ir_version = proto.ir_version();
    for (const auto& entry : proto.metadata_props())
      model_.metadata.emplace_back(entry.key(), entry.value());
    model_.opset = standard_opset(proto.opset_import());
    model_.graph = graph(*proto.mutable_graph());
    for (auto& entry : *proto.mutable_functions()) model_.functions.push_back(function(entry));
    return std::move(model_);
  }

 private:
  ConstantRef constant(onnx::TensorProto& proto) {
    ConstantRef result = model_.constants.emplace_back(std::make_shared<Constant>());
    result->name = utf8_name(proto.name());
    result->type = proto.data_type();
    result->sizes.assign(proto.dims().begin(), proto.dims().end());
    if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
      Constant::External& external = result->external.emplace();
      for (const auto& entry : proto.external_data()) {
        if (entry.key() == "location") external.location = entry.value();
        if (entry.key() == "offset") external.offset = entry.value();
        if (entry.key() == "length") external.length = entry.value();
      }
    } else if (!proto.raw_data().empty()) {
      result->bytes = std::move(*proto.mutable_raw_data());
    } else if (const std::optional<Storable> stored = storable_for(result->type)) {
      const tn_dtype dtype = stored->dtype;
      const size_t width = tn_dtype_size(dtype);
      result->bytes = dtype == TN_FLOAT32   ? packed_bytes(*proto.mutable_float_data(), width)
                      : dtype == TN_FLOAT64 ? packed_bytes(*proto.mutable_double_data(), width)
                      : dtype == TN_INT64   ? packed_bytes(*proto.mutable_int64_data(), width)
                      : dtype >= TN_UINT32  ? packed_bytes(*proto.mutable_uint64_data(), width)
                                            : packed_bytes(*proto.mutable_int32_data(), width);
    }
    return result;
  }

  Attribute attribute(onnx::AttributeProto& proto) {
    Attribute result;
    result.name = proto.name();
    result.reference = proto.ref_attr_name();
    result.integers.assign(proto.ints().begin(), proto.ints().end());
    result.reals.assign(proto.floats().begin(), proto.floats().end());
    // A writer of protobuf 3 leaves out a zero.
    if (proto.has_i() || proto.type() == onnx::AttributeProto::INT) result.integers = {proto.i()};
    if (proto.has_f() || proto.type() == onnx::AttributeProto::FLOAT) result.reals = {proto.f()};
    result.text = proto.s();
    result.texts.assign(proto.strings().begin(), proto.strings().end());
    if (proto.has_t()) result.tensor = constant(*proto.mutable_t());
    if (proto.has_g()) result.graph = std::make_shared<Graph>(graph(*proto.mutable_g()));
    return result;
  }

  std::vector<Node> nodes(protobuf::RepeatedPtrField<onnx::NodeProto>& protos) {
    std::vector<Node> list;
    for (onnx::NodeProto& proto : protos) {
      Node& node = list.emplace_back();
      node.name = utf8_name(proto.name());
      node.op = full_op(proto, proto.op_type(), kNodeOverload);
      for (const std::string& name : proto.input()) node.inputs.push_back(utf8_name(name));
      for (const std::string& name : proto.output()) node.outputs.push_back(utf8_name(name));
      for (auto& entry : *proto.mutable_attribute()) node.attributes.push_back(attribute(entry));
      read_torch_metadata(proto, node);
      if (node.op == "Constant" && !node.outputs.empty() && !node.attributes.empty() &&
          node.attributes[0].tensor)
        node.attributes[0].tensor->value_name = node.outputs[0];
    }
    return in_order(std::move(list));
  }

  Graph graph(onnx::GraphProto& proto) {
    ONNX_REQUIRE(proto.sparse_initializer().empty(), UNIMPLEMENTED,
                 "Tenon has no sparse initializers");
    Graph result;
    result.nodes = nodes(*proto.mutable_node());
    for (onnx::TensorProto& entry : *proto.mutable_initializer()) {
      result.initializers.emplace_back(constant(entry))->is_initializer = true;
    }
    read_torch_marks(proto, result.initializers);
    for (const auto& entry : proto.input()) result.inputs.push_back(converted_port(entry));
    for (const auto& entry : proto.output()) result.outputs.push_back(converted_port(entry));
    return result;
  }

  // A template, since only a newer schema has `attribute_proto`.
  template <class FunctionProto>
  Function function(FunctionProto& proto) {
    Function result;
    result.op = full_op(proto, proto.name(), kFunctionOverload);
    result.opset = standard_opset(proto.opset_import());
    result.body.nodes = nodes(*proto.mutable_node());
    for (const std::string& name : proto.input()) result.body.inputs.push_back({utf8_name(name)});
    for (const std::string& name : proto.output()) result.body.outputs.push_back({utf8_name(name)});
    if constexpr (requires { proto.attribute_proto(); }) {
      for (auto& entry : *proto.mutable_attribute_proto())
        result.defaults.push_back(attribute(entry));
    }
    for (const std::string& bytes : fields_numbered(proto.unknown_fields(), kFunctionDefaults)) {
      onnx::AttributeProto entry;
      ONNX_REQUIRE(entry.ParseFromString(bytes), FORMAT, "the function {} is damaged",
                   in_quotes(result.op));
      result.defaults.push_back(attribute(entry));
    }
    return result;
  }

  Model model_;
};

}  // namespace

Model parse_model(const ReadBytes& read, uint64_t size, Progress& progress) {
  const auto pass = [&](Progress::Stage stage, int block_bytes, const auto& accepts) {
    ModelStream source(read, size, progress, stage);
    protobuf::io::CopyingInputStreamAdaptor stream(&source, block_bytes);
    const bool accepted = accepts(stream);
    if (source.failure) std::rethrow_exception(source.failure);
    ONNX_REQUIRE(accepted, FORMAT, "not an ONNX model: {}", why_not_onnx(source.head));
  };
  // Small blocks let the first pass skip the weights.
  pass(Progress::Stage::kMeasuring, 1 << 14, [&](auto& stream) {
    return measure_model(
        stream, static_cast<int>(size > 0 ? std::min(size, kMaxModelBytes) : kMaxModelBytes));
  });
  onnx::ModelProto proto;
  pass(Progress::Stage::kParsing, 1 << 18,
       [&](auto& stream) { return proto.ParseFromZeroCopyStream(&stream) && proto.has_graph(); });
  return Converter().model(proto);
}

}  // namespace tenon_onnx
