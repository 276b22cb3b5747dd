// The command line.
#pragma once

#include <tenon/device.h>
#include <tenon/quantize.h>
#include <tenon/segment.h>

#include "values.h"

namespace tenon::cli {

struct ShapeArgument {
  std::optional<std::string> name;
  Sizes sizes;
};

// What is not given stays as the model has it.
struct SegmentArguments {
  std::vector<std::string> folds;
  std::string checkpoint;
  std::optional<double> step;
  std::optional<bool> mirrors;
  std::string orientation;
  std::vector<double> spacing;
  std::optional<tn_normalization> normalization;
  std::vector<double> intensity_range;  // none, or four numbers
  std::optional<double> threshold;
  bool probabilities = false;
  bool volumes = false;
  bool picture = false;
};

struct TaskArguments {
  std::vector<std::string> texts;
  bool splits_lines = false;
  std::optional<std::string> query;
  int64_t top = 5;
  std::string adapter;
  bool chat = false;
  std::optional<std::string> system;
  std::optional<int64_t> max_tokens;
  std::optional<double> temperature;
  std::optional<int64_t> top_k;
  std::optional<double> top_p;
  std::optional<int64_t> seed;
  std::vector<std::string> stops;
  std::string language;
  bool timestamps = false;
  bool translates = false;
};

struct Arguments {
  enum class Command {
    kHelp,
    kInfo,
    kInspect,
    kRun,
    kBench,
    kConvert,
    kSegment,
    kTokenize,
    kEmbed,
    kClassify,
    kGenerate,
    kTranscribe
  };
  Command command = Command::kHelp;
  std::string help;  // what --help or --version asks for
  bool json = false;

  std::string source;       // FILE, MODEL or IN
  std::string destination;  // OUT, or segment's --output
  std::vector<ShapeArgument> shapes;
  // As typed: only the model can tell NAME=PATH from a path with an equals sign.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::optional<AxisOrder> nifti_axes;
  bool program = false;

  std::optional<int64_t> cuda_index;
  int64_t threads = 0;
  tn_precision precision = TN_PRECISION_FLOAT32;
  std::optional<tn_weight_format> weight_format;
  Sizes window;
  double overlap = 0.25;
  std::optional<bool> gaussian;
  SegmentArguments segment;
  TaskArguments task;
};

// Throws WrongUsage.
Arguments parse_arguments(const std::vector<std::string>& words);

}  // namespace tenon::cli
