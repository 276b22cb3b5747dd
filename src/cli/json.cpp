// Reports as JSON. What is not known is null.
#include "client/json.h"
#include "reports.h"

namespace tenon::cli {
namespace {

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json json_of(const Shape& shape) {
  if (!shape) return nullptr;
  Json sizes = Json::array();
  for (const int64_t size : *shape) sizes.push_back(size < 0 ? Json() : Json(size));
  return sizes;
}

Json json_of(const TensorReport& tensor) {
  Json object{{"name", tensor.name}, {"dtype", tensor.dtype}, {"shape", json_of(tensor.shape)}};
  if (!tensor.path.empty()) object["path"] = tensor.path;
  return object;
}

Json json_of(const ModelReport::Layer& layer);
Json json_of(const BenchReport::Layer& layer);

template <class T>
Json json_list(const std::vector<T>& items) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(json_of(item));
  return list;
}

Json json_of(const ModelReport::Layer& layer) {
  return {{"name", layer.path},
          {"type", layer.type},
          {"shapes", json_list(layer.shapes)},
          {"parameters", layer.parameters},
          {"flops", or_null(layer.flops)}};
}

Json json_of(const BenchReport::Layer& layer) {
  return {{"name", layer.path},
          {"type", layer.type},
          {"ms", layer.ms},
          {"flops", layer.flops},
          {"bytes", layer.bytes}};
}

Json json_of(const InfoReport& info) {
  return {{"version", info.version},
          {"vector_target", info.vector_target},
          {"vector_targets", info.vector_targets},
          {"threads", info.threads},
          {"blas_kernel", or_null(info.blas_kernel)},
          {"cuda_devices", info.cuda_devices},
          {"cuda_unavailable_reason",
           info.cuda_devices.empty() ? Json(info.cuda_unavailable_reason) : Json()},
          {"onnx", info.onnx}};
}

Json json_of(const ModelReport& model) {
  Json tensors = Json::array();
  for (const auto& [tensor, trains] : model.tensors)
    tensors.emplace_back(json_of(tensor))["trains"] = trains;
  return {{"kind", "model"},
          {"format", model.format},
          {"inputs", json_list(model.inputs)},
          {"outputs", json_list(model.outputs)},
          {"layers", json_list(model.layers)},
          {"tensors", tensors},
          {"parameters", model.parameters},
          {"trainable_parameters", model.trainable},
          {"flops", or_null(model.flops)},
          {"weight_bytes", model.weight_bytes},
          {"activation_bytes", or_null(model.activation_bytes)},
          {"program", or_null(model.program)}};
}

Json json_of(const WeightsReport& file) {
  Json metadata = Json::object();
  for (const auto& [key, value] : file.metadata) metadata[key] = value;
  return {{"kind", "weights"},       {"format", file.format}, {"tensors", json_list(file.tensors)},
          {"skipped", file.skipped}, {"metadata", metadata},  {"elements", file.elements},
          {"bytes", file.bytes}};
}

Json json_of(const RunReport& run) {
  return {{"device", run.device},
          {"inputs", json_list(run.inputs)},
          {"outputs", json_list(run.outputs)},
          {"inference_ms", run.inference_ms}};
}

Json json_of(const BenchReport& bench) {
  return {{"device", bench.device},
          {"threads", or_null(bench.threads)},
          {"inputs", json_list(bench.inputs)},
          {"runs", bench.runs},
          {"first_ms", bench.first_ms},
          {"min_ms", bench.min_ms},
          {"p25_ms", bench.p25_ms},
          {"median_ms", bench.median_ms},
          {"p75_ms", bench.p75_ms},
          {"max_ms", bench.max_ms},
          {"layers", json_list(bench.layers)}};
}

Json json_of(const ConvertReport& converted) {
  return {{"kind", converted.is_model ? "model" : "weights"},
          {"source_format", converted.format},
          {"path", converted.path},
          {"tensor_count", converted.tensor_count},
          {"bytes", converted.bytes},
          {"skipped", converted.skipped}};
}

Json json_of(const SegmentReport& report) {
  Json cases = Json::array();
  for (const SegmentReport::Case& scan : report.cases) {
    Json labels = Json::array();
    for (const auto& [name, values, milliliters] : scan.labels)
      labels.push_back({{"name", name}, {"values", values}, {"milliliters", milliliters}});
    cases.push_back({{"name", scan.name},
                     {"mask", scan.mask},
                     {"labels", labels},
                     {"skipped", scan.is_skipped},
                     {"error", scan.error.empty() ? Json() : Json(scan.error)}});
  }
  return {{"cases", cases}};
}

}  // namespace

std::string to_json(const Report& report) {
  const Json json = std::visit([](const auto& content) { return json_of(content); }, report);
  // ASCII alone, so that a terminal acts on none of it.
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace tenon::cli
