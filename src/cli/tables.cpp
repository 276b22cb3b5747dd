// Reports as text. Every cell goes through `printable`, since most come from files.
#include <fmt/core.h>

#include <algorithm>

#include "reports.h"
#include "text.h"

namespace tenon::cli {
namespace {

class Table {
 public:
  // An `l` or an `r` for each column, which aligns it to that side.
  explicit Table(std::string_view sides) : sides_(sides), widths_(sides.size()) {}

  Table& row(std::vector<std::string> cells) {
    // A longer cell sticks out, so that it does not widen every row.
    constexpr size_t kWidestColumn = 100;
    for (size_t i = 0; i < cells.size(); ++i) {
      cells[i] = printable(cells[i]);
      if (const size_t width = display_width(cells[i]); width <= kWidestColumn)
        widths_[i] = std::max(widths_[i], width);
    }
    rows_.push_back(std::move(cells));
    return *this;
  }

  std::string text() const {
    std::string result;
    for (const std::vector<std::string>& cells : rows_) {
      std::string line;
      for (size_t i = 0; i < cells.size(); ++i) {
        const std::string gap(widths_[i] - std::min(widths_[i], display_width(cells[i])), ' ');
        line += (sides_[i] == 'l' ? cells[i] + gap : gap + cells[i]) + "  ";
      }
      line.erase(line.find_last_not_of(' ') + 1);
      result += line + '\n';
    }
    return result;
  }

 private:
  std::string_view sides_;
  std::vector<size_t> widths_;
  std::vector<std::vector<std::string>> rows_;
};

std::string grouped(int64_t count) {
  std::string digits = std::to_string(count);
  for (ptrdiff_t at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

std::string scaled(double value, double step, std::initializer_list<const char*> units) {
  const char* const* unit = units.begin();
  for (; value >= step && unit + 1 != units.end(); ++unit) value /= step;
  return fmt::format("{:.{}f}{}", value, unit == units.begin() ? 0 : 2, *unit);
}

std::string flops_text(std::optional<double> flops) {
  return flops ? scaled(*flops, 1000, {"", " k", " M", " G", " T", " P"}) : "?";
}

std::string bytes_text(std::optional<int64_t> bytes) {
  return bytes ? scaled(*bytes, 1024, {" B", " KiB", " MiB", " GiB", " TiB"}) : "?";
}

std::string ms_text(double ms) { return fmt::format("{:.3f}", ms); }

std::string layer_name(const std::string& path) { return path.empty() ? "(model)" : path; }

std::string ports_text(const std::vector<TensorReport>& inputs,
                       const std::vector<TensorReport>& outputs) {
  Table table("lllll");
  for (const auto* list : {&inputs, &outputs}) {
    for (const TensorReport& tensor : *list) {
      table.row({list == &inputs ? "input" : "output", tensor.name, tensor.dtype,
                 shape_text(tensor.shape), tensor.path});
    }
  }
  return table.text();
}

std::string tables_of(const InfoReport& info) {
  return Table("ll")
      .row({"version", info.version})
      .row({"vector target",
            fmt::format("{} (of {})", info.vector_target, joined(info.vector_targets))})
      .row({"threads", std::to_string(info.threads)})
      .row({"OpenBLAS kernel", info.blas_kernel.value_or("none: OpenBLAS cannot be loaded")})
      .row({"CUDA devices", info.cuda_devices.empty() ? "none: " + info.cuda_unavailable_reason
                                                      : joined(info.cuda_devices)})
      .row({"ONNX", info.onnx ? "yes" : "no"})
      .text();
}

std::string tables_of(const ModelReport& model) {
  Table layers("lllrr");
  layers.row({"layer", "type", "output", "parameters", "operations"});
  for (const ModelReport::Layer& layer : model.layers) {
    // It only groups the layers whose names start with its own.
    if (layer.shapes.empty() && layer.parameters == 0) continue;
    std::vector<std::string> shapes(layer.shapes.size());
    std::ranges::transform(layer.shapes, shapes.begin(), shape_text);
    layers.row({layer_name(layer.path), layer.type, joined(shapes, " "),
                layer.parameters > 0 ? grouped(layer.parameters) : "",
                layer.flops.value_or(0) > 0 ? flops_text(layer.flops) : ""});
  }
  Table tensors("llll");
  tensors.row({"tensor", "type", "shape", "trains"});
  for (const auto& [tensor, trains] : model.tensors)
    tensors.row({tensor.name, tensor.dtype, shape_text(tensor.shape), trains ? "yes" : "no"});
  Table totals("ll");
  totals.row({"parameters", grouped(model.parameters)})
      .row({"trainable", grouped(model.trainable)})
      .row({"operations", model.flops ? flops_text(model.flops) : "? (give every size in --shape)"})
      .row({"weight memory", bytes_text(model.weight_bytes)})
      .row({"activation memory", bytes_text(model.activation_bytes)});
  return joined({ports_text(model.inputs, model.outputs), layers.text(), tensors.text(),
                 totals.text()},
                "\n") +
         (model.program ? "\n" + *model.program : "");
}

std::string tables_of(const WeightsReport& file) {
  Table tensors("lll");
  tensors.row({"tensor", "type", "shape"});
  for (const TensorReport& tensor : file.tensors)
    tensors.row({tensor.name, tensor.dtype, shape_text(tensor.shape)});
  for (const std::string& name : file.skipped) tensors.row({name, "unsupported"});
  std::vector<std::string> parts{tensors.text()};
  if (!file.metadata.empty()) {
    Table metadata("ll");
    metadata.row({"metadata", "value"});
    for (const auto& [key, value] : file.metadata) {
      constexpr size_t kLongestValue = 200;
      metadata.row(
          {key, value.size() <= kLongestValue ? value : "(" + bytes_text(value.size()) + ")"});
    }
    parts.push_back(metadata.text());
  }
  parts.push_back(Table("ll")
                      .row({"format", file.format})
                      .row({"tensors", grouped(std::ssize(file.tensors))})
                      .row({"elements", grouped(file.elements)})
                      .row({"memory", bytes_text(file.bytes)})
                      .text());
  return joined(parts, "\n");
}

std::string tables_of(const RunReport& run) { return ports_text(run.inputs, run.outputs); }

std::string tables_of(const BenchReport& bench) {
  double total_ms = 0;
  for (const BenchReport::Layer& layer : bench.layers) total_ms += layer.ms;
  Table layers("llrrrr");
  layers.row({"layer", "type", "ms", "%", "GFLOP/s", "memory"});
  for (const BenchReport::Layer& layer : bench.layers) {
    const bool timed = layer.ms > 0;
    layers.row({layer_name(layer.path), layer.type, ms_text(layer.ms),
                fmt::format("{:.1f}", timed ? 100 * layer.ms / total_ms : 0),
                fmt::format("{:.1f}", timed ? 1e-6 * layer.flops / layer.ms : 0),
                bytes_text(layer.bytes)});
  }
  const auto range = [](double low, double high) {
    return fmt::format("{} to {} ms", ms_text(low), ms_text(high));
  };
  Table totals("ll");
  totals.row({"device", bench.device});
  if (bench.threads) totals.row({"threads", std::to_string(*bench.threads)});
  totals.row({"first run", ms_text(bench.first_ms) + " ms"})
      .row({"timed runs", grouped(bench.runs)})
      .row({"range", range(bench.min_ms, bench.max_ms)})
      .row({"middle half", range(bench.p25_ms, bench.p75_ms)})
      .row({"median", ms_text(bench.median_ms) + " ms"});
  return joined({ports_text(bench.inputs, {}), layers.text(), totals.text()}, "\n");
}

std::string tables_of(const ConvertReport& converted) {
  const std::string note =
      converted.skipped.empty() ? "" : "left out: " + printable(joined(converted.skipped)) + '\n';
  return note + fmt::format("wrote {}: {}{} tensor{}, {}\n", printable(converted.path),
                            converted.is_model ? "a model with " : "",
                            grouped(converted.tensor_count), converted.tensor_count == 1 ? "" : "s",
                            bytes_text(converted.bytes));
}

std::string tables_of(const SegmentReport& report) {
  if (report.cases[0].name.empty()) {
    Table labels("lr");
    labels.row({"label", "milliliters"});
    for (const SegmentReport::Label& label : report.cases[0].labels)
      labels.row({label.name, fmt::format("{:.1f}", label.milliliters)});
    return labels.text() + fmt::format("\nwrote {}\n", printable(report.cases[0].mask));
  }
  Table cases("ll");
  for (const SegmentReport::Case& scan : report.cases) {
    cases.row({scan.name, !scan.error.empty() ? "failed: " + scan.error
                          : scan.is_skipped   ? "skipped, since it is finished"
                                              : "wrote " + scan.mask});
  }
  return cases.text();
}

}  // namespace

std::string to_tables(const Report& report) {
  return std::visit([](const auto& content) { return tables_of(content); }, report);
}

}  // namespace tenon::cli
