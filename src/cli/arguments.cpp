#include "arguments.h"

#include <tenon/error.h>
#include <tenon/shape.h>

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <charconv>

#include "text.h"

namespace tenon::cli {
namespace {

using Command = Arguments::Command;

void require_usage(bool met, const char* flag, const char* expected, std::string_view given) {
  if (!met) throw WrongUsage(fmt::format("{} takes {}, got '{}'", flag, expected, given));
}

template <class T>
std::optional<T> number_in(std::string_view text, T least, T most) {
  T value{};
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error == std::errc() && stop == end && value >= least && value <= most) return value;
  return std::nullopt;
}

// It also reads shapes as they are printed, with brackets and spaces.
std::optional<Sizes> sizes_in(std::string text, int64_t least, int64_t most) {
  CLI::detail::trim(text, "()[] ");
  Sizes sizes;
  if (text.empty()) return sizes;
  for (std::string part : CLI::detail::split(text, ',')) {
    CLI::detail::trim(part);
    const auto size = number_in<int64_t>(part == "?" ? "-1" : part.c_str(), least, most);
    if (!size) return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
}

// None unless all are finite numbers.
std::vector<double> reals_in(const std::string& text) {
  std::vector<double> numbers;
  for (std::string part : CLI::detail::split(text, ',')) {
    const auto number = number_in(CLI::detail::trim(part), -1e300, 1e300);
    if (!number) return {};
    numbers.push_back(*number);
  }
  return numbers;
}

ShapeArgument shape_in(const std::string& text) {
  const size_t sign = text.rfind('=');
  const auto sizes = sizes_in(text.substr(sign + 1), TN_UNKNOWN, INT64_MAX);
  require_usage(sizes && !text.empty(), "--shape", "sizes such as 1,3,224,224 or NAME=1,?", text);
  ShapeArgument shape{std::nullopt, sizes.value_or(Sizes())};
  if (sign != text.npos) shape.name = text.substr(0, sign);
  return shape;
}

// Declares the commands and their flags, each of which checks its value and stores it.
class Grammar {
 public:
  explicit Grammar(Arguments& arguments) : arguments_(arguments) {
    app.set_version_flag("--version", std::string("tenon ") + tn_version(), "Print the version");
    app.require_subcommand(0, 1);
    app.footer("'tenon COMMAND --help' lists a command's options, and 'man tenon' says more.");
    app.get_formatter()->label("SUBCOMMAND", "COMMAND");
    app.get_formatter()->label("TEXT", "");
    app.get_formatter()->column_width(32);
    add_json(app);

    add_json(command(Command::kInfo, "info", "Show the version, the CPU's settings and the GPUs"));

    CLI::App& inspect = command(Command::kInspect, "inspect",
                                "List a model's layers and costs, or a weights file's tensors");
    add_path(inspect, "FILE", "A model, or a safetensors, PyTorch or NumPy file", arguments.source);
    add_shape(inspect, "An input's shape, such as 1,1,?,?,?");
    add_examples(inspect);
    inspect.add_flag_callback(
        "--program", [this] { arguments_.program = true; },
        "Run the model once, and print its optimised program");
    add_json(inspect);

    CLI::App& run = command(Command::kRun, "run", "Run a model on NumPy or NIfTI files");
    add_path(run, "MODEL", kModelHelp, arguments.source);
    add_files(run);
    add_device(run);
    add_windows(run);
    add_json(run);

    CLI::App& bench = command(Command::kBench, "bench", "Time a model, and each of its layers");
    add_path(bench, "MODEL", kModelHelp, arguments.source);
    add_shape(bench, "An input's shape, such as 1,3,224,224");
    add_examples(bench);
    add_device(bench);
    add_json(bench);

    CLI::App& convert =
        command(Command::kConvert, "convert", "Convert PyTorch, NumPy or ONNX to safetensors");
    add_path(convert, "IN", "The file to read", arguments.source);
    add_path(convert, "OUT", "The safetensors file to write", arguments.destination);
    add_nifti_axes(convert, "Store in the model which order it takes: kji or ijk");
    add_quantize(convert);
    add_json(convert);

    add_segment(command(Command::kSegment, "segment", "Turn a medical scan into a mask"));
    add_tasks(arguments.task);
  }

  CLI::App app{"Inspects, runs, times and converts neural networks.", "tenon"};

 private:
  static constexpr const char* kModelHelp = "A saved Tenon model, or an ONNX file";
  using Store = std::function<void(const std::string&)>;

  CLI::App& command(Command chosen, const char* name, const char* help) {
    CLI::App* const added = app.add_subcommand(name, help)->group("Commands")->footer("");
    return *added->callback([this, chosen] { arguments_.command = chosen; });
  }

  static CLI::Option* option(CLI::App& parent, const char* name, const char* value,
                             const char* help, const Store& store) {
    const auto store_all = [store](const CLI::results_t& texts) {
      for (const std::string& text : texts) store(text);
      return true;
    };
    return parent.add_option(name, store_all, help)->option_text(value);
  }

  // The names are in the order of their enum's values.
  static int32_t place_of(const std::string& text, const char* flag,
                          std::initializer_list<std::string_view> names) {
    const auto* const found = std::ranges::find(names, text);
    require_usage(found != names.end(), flag,
                  fmt::format("one of {}", fmt::join(names, ", ")).c_str(), text);
    return static_cast<int32_t>(found - names.begin());
  }

  void add_json(CLI::App& parent) {
    parent.add_flag_callback(
        "--json", [this] { arguments_.json = true; }, "Print the result as JSON");
  }

  static void add_path(CLI::App& parent, const char* name, const char* help, std::string& path) {
    option(parent, name, " ", help, [name, &path](const std::string& text) {
      require_usage(!text.empty(), name, "a path", text);
      path = text;
    })->required();
  }

  void add_shape(CLI::App& parent, const char* help) {
    option(parent, "--shape", "[NAME=]SIZES", help, [this](const std::string& text) {
      arguments_.shapes.push_back(shape_in(text));
    })->take_all();
  }

  CLI::Option* add_inputs(CLI::App& parent, const char* help) {
    return option(parent, "--input", "[NAME=]FILE", help,
                  [this](const std::string& text) { arguments_.inputs.push_back(text); })
        ->take_all()
        ->allow_extra_args();
  }

  void add_examples(CLI::App& parent) {
    add_inputs(parent, "A .npy or NIfTI file for each input, in place of --shape")
        ->excludes("--shape");
    add_nifti_axes(parent, "kji as in SimpleITK, or ijk as in MONAI; by default the model's");
  }

  void add_files(CLI::App& run) {
    add_inputs(run, "A .npy or NIfTI file, for each input")->required();
    option(run, "--output", "[NAME=]FILE", "A .npy, .nii or .nii.gz file, for each output to keep",
           [this](const std::string& text) {
             require_usage(has_extension(text, ".npy") || has_extension(text, ".nii") ||
                               has_extension(text, ".nii.gz"),
                           "--output", "a file that ends in .npy, .nii or .nii.gz", text);
             arguments_.outputs.push_back(text);
           })
        ->take_all()
        ->allow_extra_args()
        ->required();
    add_nifti_axes(run, "kji as in SimpleITK, or ijk as in MONAI; by default the model's");
  }

  void add_nifti_axes(CLI::App& parent, const char* help) {
    option(parent, "--nifti-axes", "ORDER", help, [this](const std::string& text) {
      arguments_.nifti_axes = axis_order_named(text);
      require_usage(arguments_.nifti_axes.has_value(), "--nifti-axes", "kji or ijk", text);
    });
  }

  void add_device(CLI::App& parent) {
    option(parent, "--device", "DEVICE", "cpu (the default), cuda or cuda:INDEX",
           [this](const std::string& text) {
             if (text == "cuda") arguments_.cuda_index = 0;
             if (text.starts_with("cuda:"))
               arguments_.cuda_index = number_in<int64_t>(text.substr(5), 0, INT32_MAX);
             require_usage(text == "cpu" || arguments_.cuda_index, "--device",
                           "cpu, cuda or cuda:INDEX", text);
           });
    option(parent, "--precision", "NAME",
           "float32 (the default), int16 on the CPU, tf32 or bfloat16",
           [this](const std::string& text) {
             arguments_.precision =
                 place_of(text, "--precision", {"float32", "tf32", "bfloat16", "int16"});
           });
    option(parent, "--threads", "COUNT", "CPU threads; by default, one for each usable CPU",
           [this](const std::string& text) {
             arguments_.threads = number_in<int64_t>(text, 1, 1024).value_or(0);
             require_usage(arguments_.threads > 0, "--threads", "a count from 1 to 1024", text);
           });
  }

  CLI::Option* add_window(CLI::App& parent, const char* help) {
    return option(parent, "--window", "SIZES", help, [this](const std::string& text) {
      arguments_.window = sizes_in(text, 1, INT32_MAX).value_or(Sizes());
      require_usage(!arguments_.window.empty(), "--window",
                    "a positive size for each spatial axis, such as 96,96,96", text);
    });
  }

  void add_windows(CLI::App& run) {
    CLI::Option* const window =
        add_window(run, "Run in sliding windows of this size, such as 96,96,96");
    option(run, "--overlap", "FRACTION", "How much of a window the next shares; by default 0.25",
           [this](const std::string& text) {
             arguments_.overlap = number_in(text, 0.0, 1.0).value_or(1);
             require_usage(arguments_.overlap < 1, "--overlap",
                           "a fraction that is at least 0 and below 1", text);
           })
        ->needs(window);
    add_blend(run, "How overlaps are weighted: constant (the default) or gaussian")->needs(window);
  }

  CLI::Option* add_blend(CLI::App& parent, const char* help) {
    return option(parent, "--blend", "MODE", help, [this](const std::string& text) {
      arguments_.gaussian = text == "gaussian";
      require_usage(text == "gaussian" || text == "constant", "--blend", "constant or gaussian",
                    text);
    });
  }

  void add_segment(CLI::App& parent) {
    SegmentArguments& own = arguments_.segment;
    add_path(parent, "MODEL", "An nnU-Net results folder, an ONNX file or a saved Tenon model",
             arguments_.source);
    add_inputs(parent, "A scan for each modality, or a folder of CASE_0000.nii.gz")
        ->option_text("PATH")
        ->required();
    add_path(parent, "--output", "The mask, or a folder for the masks of a batch",
             arguments_.destination);
    parent.add_flag("--probabilities", own.probabilities, "Also write each class's probabilities");
    parent.add_flag("--volumes", own.volumes, "Also write each label's milliliters as CSV");
    parent.add_flag("--picture", own.picture, "Also write a PNG of slices with outlines");
    option(parent, "--folds", "NAMES", "Such as 0,1 or all; by default every numbered fold",
           [&own](const std::string& text) {
             for (std::string& fold : CLI::detail::split(text, ','))
               own.folds.push_back(std::move(fold));
           })
        ->take_all()
        ->allow_extra_args();
    option(parent, "--checkpoint", "FILE", "In each fold; by default checkpoint_final.pth",
           [&own](const std::string& text) { own.checkpoint = text; });
    option(parent, "--step", "FRACTION",
           "How far a window moves; by default 0.5, or 0.75 for a file",
           [&own](const std::string& text) {
             own.step = number_in(text, 0.01, 1.0);
             require_usage(own.step.has_value(), "--step", "a fraction from 0.01 to 1", text);
           });
    parent.add_flag_callback(
        "--no-mirroring", [&own] { own.mirrors = false; },
        "Skip the mirror images: up to 8 times as fast");
    parent.add_flag_callback(
        "--mirroring", [&own] { own.mirrors = true; }, "Run them for a file too");
    add_blend(parent, "gaussian, or for a file by default constant");
    add_transforms(parent, own);
    add_device(parent);
    add_json(parent);
  }

  // For a model in a file.
  void add_transforms(CLI::App& parent, SegmentArguments& own) {
    add_window(parent, "The size that the network takes, such as 96,96,96");
    option(parent, "--overlap", "FRACTION", "1 minus the step", [&own](const std::string& text) {
      own.step = 1 - number_in(text, 0.0, 0.99).value_or(1);
      require_usage(own.step > 0, "--overlap", "a fraction from 0 to 0.99", text);
    })->excludes("--step");
    option(parent, "--orientation", "AXES", "Where its axes lead, such as RAS; or ijk or kji",
           [&own](const std::string& text) { own.orientation = text; });
    add_nifti_axes(parent, "The same as --orientation ijk or kji");
    option(parent, "--spacing", "MM", "Resample to this voxel size, such as 1.5,1.5,2",
           [&own](const std::string& text) {
             own.spacing = reals_in(text);
             require_usage(!own.spacing.empty(), "--spacing", "millimetres such as 1.5,1.5,2",
                           text);
           });
    option(parent, "--intensity", "SCALING",
           "zscore, nonzero, minmax, or LOW,HIGH[,NEW_LOW,NEW_HIGH]",
           [&own](const std::string& text) {
             std::vector<double>& range = own.intensity_range = reals_in(text);
             if (range.size() == 2) range.insert(range.end(), {0, 1});
             require_usage(range.empty() || range.size() == 4, "--intensity", "two or four numbers",
                           text);
             if (range.empty())
               own.normalization =
                   place_of(text, "--intensity", {"none", "zscore", "nonzero", "minmax"});
           });
    option(parent, "--threshold", "PROBABILITY", "Take a sigmoid of each channel, not the argmax",
           [&own](const std::string& text) {
             own.threshold = number_in(text, 1e-9, 1 - 1e-9);
             require_usage(own.threshold.has_value(), "--threshold", "a number between 0 and 1",
                           text);
           });
  }

  void add_quantize(CLI::App& parent) {
    option(parent, "--quantize", "FORMAT", "Make a model's weights float16, bfloat16, int8 or int4",
           [this](const std::string& text) {
             arguments_.weight_format =
                 place_of(text, "--quantize", {"float16", "bfloat16", "int8", "int4"});
           });
  }

  template <class T, class Place>
  static void add_number(CLI::App& parent, const char* name, const char* help, T least, T most,
                         Place& place) {
    option(parent, name, "NUMBER", help, [=, &place](const std::string& text) {
      const std::optional<T> number = number_in(text, least, most);
      require_usage(number.has_value(), name,
                    fmt::format("a number from {} to {}", least, most).c_str(), text);
      place = number.value_or(least);
    });
  }

  CLI::App& task(Command chosen, const char* name, const char* help, const char* files_help) {
    CLI::App& parent = command(chosen, name, help);
    TaskArguments& own = arguments_.task;
    const bool has_model = chosen != Command::kTokenize;
    add_path(parent, has_model ? "FOLDER" : "FILE",
             has_model ? "A Hugging Face model's folder" : "A tokenizer.json, or a model's folder",
             arguments_.source);
    const auto add_file = [this](const std::string& text) { arguments_.inputs.push_back(text); };
    option(parent, "FILES", " ", files_help, add_file)
        ->take_all()
        ->expected(0, -1)
        ->allow_extra_args();
    option(parent, "--input", "FILE", "The same as FILES", add_file)->take_all();
    if (chosen != Command::kTranscribe) {
      option(parent, "--text", "TEXT", "A text, in place of files or lines on standard input",
             [&own](const std::string& text) { own.texts.push_back(text); })
          ->take_all()
          ->excludes("FILES", "--input");
      parent.add_flag("--lines", own.splits_lines, "Take each line of the files as a text");
    }
    if (has_model) {
      option(parent, "--adapter", "FOLDER", "A LoRA adapter in PEFT's format, to merge in",
             [&own](const std::string& text) { own.adapter = text; });
      add_quantize(parent);
      add_device(parent);
    }
    add_json(parent);
    return parent;
  }

  void add_tasks(TaskArguments& own) {
    task(Command::kTokenize, "tokenize", "Turn texts into token ids", "Each is one text");
    task(Command::kEmbed, "embed", "Turn texts into vectors", "Each is one text");

    CLI::App& classify =
        task(Command::kClassify, "classify", "Label texts or images, or rank texts",
             "Each is one text, or a JPEG or PNG image");
    add_number<int64_t>(classify, "--top", "How many labels to show; by default 5", 1, INT32_MAX,
                        own.top);
    option(classify, "--query", "TEXT", "Score how well each text answers this, with a reranker",
           [&own](const std::string& text) { own.query = text; });

    CLI::App& generate =
        task(Command::kGenerate, "generate", "Continue a text, or answer it", "Each is one prompt");
    generate.add_flag("--chat", own.chat, "Answer the text as a user's message");
    option(generate, "--system", "TEXT", "The system message of the chat",
           [&own](const std::string& text) { own.system = text; })
        ->needs("--chat");
    add_number<int64_t>(generate, "--max-tokens",
                        "The most new tokens; by default the folder's, or 256", 0, INT32_MAX,
                        own.max_tokens);
    add_number(generate, "--temperature", "0 is greedy; by default the folder's", 0.0, 1000.0,
               own.temperature);
    add_number<int64_t>(generate, "--top-k", "Draw from so many tokens; 0 is all", 0, INT32_MAX,
                        own.top_k);
    add_number(generate, "--top-p", "Draw from this share of the probability", 0.0, 1.0, own.top_p);
    add_number<int64_t>(generate, "--seed", "Makes the draws repeat", 0, INT64_MAX, own.seed);
    option(generate, "--stop", "TEXT", "End before this text", [&own](const std::string& text) {
      require_usage(!text.empty(), "--stop", "a text", text);
      own.stops.push_back(text);
    })->take_all();

    CLI::App& transcribe =
        task(Command::kTranscribe, "transcribe", "Write down speech, with Whisper",
             "WAV, FLAC, MP3 or Ogg; or a path a line on standard input");
    option(transcribe, "--language", "CODE",
           "What is spoken, such as de; by default it is detected",
           [&own](const std::string& text) { own.language = text; });
    transcribe.add_flag("--timestamps", own.timestamps, "Give each segment's start and end");
    transcribe.add_flag("--translate", own.translates, "Write it down in English");
  }

  Arguments& arguments_;
};

}  // namespace

Arguments parse_arguments(const std::vector<std::string>& words) {
  Arguments arguments;
  Grammar grammar(arguments);
  try {
    // CLI11 takes them last first, without the program's name.
    grammar.app.parse(std::vector(words.rbegin(), words.rend() - !words.empty()));
  } catch (const CLI::CallForHelp&) {
    arguments.help = grammar.app.help();
  } catch (const CLI::CallForVersion& version) {
    arguments.help = std::string(version.what()) + '\n';
  } catch (const CLI::ParseError& error) {
    throw WrongUsage(error.what());
  }
  if (!arguments.help.empty()) {
    arguments.command = Command::kHelp;
  } else if (arguments.command == Command::kHelp) {
    throw WrongUsage(
        "expected a command: info, inspect, run, bench, convert, segment, tokenize, embed, "
        "classify, generate or transcribe");
  }
  return arguments;
}

}  // namespace tenon::cli
