// What each command found, for printing as tables or as JSON.
#pragma once

#include <variant>

#include "values.h"

namespace tenon::cli {

struct InfoReport {
  std::string version;
  std::string vector_target;
  std::vector<std::string> vector_targets;
  int64_t threads = 0;
  std::optional<std::string> blas_kernel;
  std::vector<std::string> cuda_devices;
  std::string cuda_unavailable_reason;
  bool onnx = false;
};

struct ModelReport {
  struct Layer {
    std::string path;
    std::string type;
    std::vector<Shape> shapes;
    int64_t parameters = 0;
    std::optional<double> flops;
  };
  // A parameter or a buffer.
  struct Held {
    TensorReport tensor;
    bool trains = false;
  };
  std::string format;
  std::vector<TensorReport> inputs;
  std::vector<TensorReport> outputs;
  std::vector<Layer> layers;
  std::vector<Held> tensors;
  int64_t parameters = 0;
  int64_t trainable = 0;
  std::optional<double> flops;
  int64_t weight_bytes = 0;
  std::optional<int64_t> activation_bytes;
  std::optional<std::string> program;
};

struct WeightsReport {
  std::string format;
  std::vector<TensorReport> tensors;
  std::vector<std::string> skipped;
  std::vector<std::pair<std::string, std::string>> metadata;
  int64_t elements = 0;
  int64_t bytes = 0;
};

struct RunReport {
  std::string device;
  std::vector<TensorReport> inputs;
  std::vector<TensorReport> outputs;
  double inference_ms = 0;
};

struct BenchReport {
  struct Layer {
    std::string path;
    std::string type;
    double ms = 0;
    double flops = 0;
    int64_t bytes = 0;
  };
  std::string device;
  std::optional<int64_t> threads;
  std::vector<TensorReport> inputs;
  int64_t runs = 0;
  double first_ms = 0;
  double min_ms = 0;
  double p25_ms = 0;
  double median_ms = 0;
  double p75_ms = 0;
  double max_ms = 0;
  std::vector<Layer> layers;
};

struct ConvertReport {
  std::string format;
  std::string path;
  bool is_model = false;
  int64_t tensor_count = 0;
  int64_t bytes = 0;
  std::vector<std::string> skipped;
};

struct SegmentReport {
  struct Label {
    std::string name;
    Sizes values;
    double milliliters = 0;
  };
  struct Case {
    std::string name;  // in a batch
    std::string mask;
    std::vector<Label> labels{};
    bool is_skipped = false;
    std::string error{};
  };
  std::vector<Case> cases;
};

using Report = std::variant<InfoReport, ModelReport, WeightsReport, RunReport, BenchReport,
                            ConvertReport, SegmentReport>;

std::string to_tables(const Report& report);
std::string to_json(const Report& report);

}  // namespace tenon::cli
