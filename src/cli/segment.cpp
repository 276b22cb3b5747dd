#include <algorithm>
#include <numeric>

#include "cases.h"
#include "client/json.h"
#include "commands.h"
#include "named_files.h"
#include "os/disk.h"
#include "source.h"
#include "terminal.h"
#include "text.h"

namespace tenon::cli {
namespace {

using Segmenter = Handle<tn_segmenter>;

Segmenter open_folder(const Arguments& arguments) {
  const SegmentArguments& own = arguments.segment;
  if (!arguments.window.empty() || !own.orientation.empty() || arguments.nifti_axes)
    throw WrongUsage("a results folder has its own window and orientation");
  std::vector<const char*> folds(own.folds.size());
  std::ranges::transform(own.folds, folds.begin(), &std::string::c_str);
  const Progress progress("reading");
  return get(tn_segmenter_open, arguments.source.c_str(), folds.data(), folds.size(),
             own.checkpoint.empty() ? nullptr : own.checkpoint.c_str(), progress.monitor());
}

Segmenter open_network(const Arguments& arguments) {
  const SegmentArguments& own = arguments.segment;
  if (!own.folds.empty() || !own.checkpoint.empty())
    throw WrongUsage("--folds and --checkpoint are for an nnU-Net results folder");
  const Model model(Source(arguments.source).module(), 1);
  std::string orientation = own.orientation;
  if (const auto order = axis_order(model, arguments); order && orientation.empty())
    orientation = order == AxisOrder::kIjk ? "ijk" : "kji";
  if (orientation.empty()) {
    throw WrongUsage(
        "the model does not say how it takes a scan's axes; give --orientation, such as RAS for "
        "MONAI's Orientation, or ijk or kji for the file's own axes");
  }
  Sizes window = arguments.window;
  const Sizes declared = model.inputs.at(0).shape.value_or(Sizes());
  if (window.empty() && declared.size() > 2) window.assign(declared.begin() + 2, declared.end());
  if (window.empty() || std::ranges::min(window) < 1)
    throw WrongUsage("the model leaves its input's size open; give --window, such as 96,96,96");
  return get(tn_segmenter_create, model.module, orientation.c_str(), window.data(), window.size());
}

Segmenter open_segmenter(const Arguments& arguments) {
  const SegmentArguments& own = arguments.segment;
  const Device device = chosen_device(arguments);
  Segmenter segmenter =
      os::disk::is_directory(arguments.source) ? open_folder(arguments) : open_network(arguments);
  check(tn_module_to_device(get(tn_segmenter_module, segmenter), device));
  // The cache holds what else the checkpoints had, such as the optimizer's state.
  check(tn_device_empty_cache(nullptr));
  // Beside the work on so large a window, preparing the weights anew takes next to no time.
  const Sizes window = get(tn_segmenter_window, segmenter);
  if (std::reduce(window.begin(), window.end(), int64_t{1}, std::multiplies()) >= 1 << 20)
    check(tn_memory_set_prepared_allowance(INT64_MIN));
  if (own.step) check(tn_segmenter_set_step(segmenter, *own.step));
  if (own.mirrors) check(tn_segmenter_set_mirroring(segmenter, *own.mirrors));
  if (arguments.gaussian) check(tn_segmenter_set_gaussian(segmenter, *arguments.gaussian));
  if (own.threshold) check(tn_segmenter_set_threshold(segmenter, *own.threshold));
  if (own.normalization) check(tn_segmenter_use_normalization(segmenter, *own.normalization));
  if (const std::vector<double>& range = own.intensity_range; !range.empty())
    check(tn_segmenter_use_intensity_range(segmenter, range[0], range[1], range[2], range[3]));
  if (!own.spacing.empty())
    check(tn_segmenter_set_spacing(segmenter, own.spacing.data(), own.spacing.size()));
  return segmenter;
}

Volume read_scan(const Case& scan) {
  std::vector<Volume> modalities;
  for (const std::string& path : scan.inputs) {
    if (path.empty()) fail("it has no file for modality {:04}", modalities.size());
    const Progress progress("reading");
    Volume volume = get(tn_volume_load, path.c_str(), progress.monitor());
    if (const Tensor voxels = get(tn_volume_voxels, volume);
        get(tn_tensor_dtype, voxels) == TN_FLOAT64)
      volume = get(tn_volume_with_voxels, volume, cast(voxels, TN_FLOAT32));
    modalities.push_back(volume);
  }
  const std::vector<tn_volume*> handles(modalities.begin(), modalities.end());
  return get(tn_volume_stack, handles.data(), handles.size());
}

std::vector<SegmentReport::Label> measured(const Segmenter& segmenter, const Volume& mask) {
  const std::vector<double> amounts = get(tn_volume_milliliters, mask);
  std::vector<SegmentReport::Label> labels;
  for (const std::string& name : get(tn_segmenter_label_names, segmenter))
    labels.push_back({name, get(tn_segmenter_label_values, segmenter, name.c_str())});
  const bool has_names = !labels.empty();
  for (int64_t value = 1; !has_names && value < std::ssize(amounts); ++value)
    labels.push_back({std::to_string(value), {value}});
  for (SegmentReport::Label& label : labels) {
    for (const int64_t value : label.values)
      label.milliliters += value < std::ssize(amounts) ? amounts[value] : 0;
  }
  return labels;
}

std::string table_of(const std::vector<SegmentReport::Label>& labels) {
  std::string table = "label,milliliters\r\n";
  for (const SegmentReport::Label& label : labels) {
    // A spreadsheet would take these for the start of a formula.
    table += label.name.find_first_of("=+-@\t\r") == 0 ? "\"'" : "\"";
    for (const char c : label.name) table.append(c == '"' ? 2 : 1, c);
    table += fmt::format("\",{:.3f}\r\n", label.milliliters);
  }
  return table;
}

// The files of one case. The mask comes last, so a case that has one is finished.
struct Outputs {
  Outputs(const std::string& mask_path, const SegmentArguments& wanted) : mask(mask_path) {
    const std::string ending = mask_extension(mask);
    const std::string stem = mask.substr(0, mask.size() - ending.size());
    if (wanted.probabilities) probabilities = stem + "_probabilities" + ending;
    if (wanted.volumes) table = stem + "_volumes.csv";
    if (wanted.picture) picture = stem + ".png";
  }
  std::vector<std::string> all() const {
    std::vector<std::string> paths{probabilities, table, picture, mask};
    std::erase(paths, "");
    return paths;
  }

  std::string probabilities;
  std::string table;
  std::string picture;
  std::string mask;
};

std::vector<SegmentReport::Label> segment_case(const Segmenter& segmenter, const Case& scan,
                                               const Outputs& outputs, Staging& staging) {
  std::map<std::string, std::string> staged;
  for (const std::string& path : outputs.all()) staged[path] = staging.stage(path);
  const Volume volume = read_scan(scan);
  Volume mask;
  Volume probabilities;
  {
    const Progress progress(scan.name.empty() ? "segmenting" : printable(scan.name));
    tn_volume* made[2] = {};
    check(outputs.probabilities.empty()
              ? tn_segmenter_segment(segmenter, volume, progress.monitor(), made)
              : tn_segmenter_segment_with_probabilities(segmenter, volume, progress.monitor(), made,
                                                        made + 1));
    mask = adopt(made[0]);
    probabilities = adopt(made[1]);
  }
  std::vector<SegmentReport::Label> labels = measured(segmenter, mask);
  const Progress progress("writing");
  for (const auto& entry : staged) {
    const std::string& path = entry.first;
    const char* const file = entry.second.c_str();
    write_staged(path, file, [&] {
      if (path == outputs.table) return write_file(file, table_of(labels));
      check(path == outputs.picture ? tn_volume_save_picture(volume, mask, file)
                                    : tn_volume_save(path == outputs.mask ? mask : probabilities,
                                                     file, progress.monitor()));
    });
  }
  return labels;
}

}  // namespace

Report segment(const Arguments& arguments, Staging& staging) {
  std::vector<Case> cases = batch_of(arguments);
  const bool is_batch = !cases.empty();
  if (is_batch != mask_extension(arguments.destination).empty()) {
    throw WrongUsage(is_batch ? "for a folder of cases, --output is a folder"
                              : "--output ends in .nii.gz, .nii, .nrrd or .mha, unless --input is "
                                "a folder of files named like CASE_0000.nii.gz");
  }
  if (!is_batch) cases = {{"", arguments.inputs, arguments.destination}};
  staging.protect_source(arguments.source);
  for (const Case& scan : cases) {
    for (const std::string& path : scan.inputs) staging.protect(path);
  }
  const Segmenter segmenter = open_segmenter(arguments);
  if (is_batch) os::disk::create_directories(arguments.destination);

  SegmentReport report;
  for (const Case& scan : cases) {
    const Outputs outputs(scan.mask, arguments.segment);
    SegmentReport::Case& done =
        report.cases.emplace_back(SegmentReport::Case{scan.name, scan.mask});
    if (!is_batch) {
      done.labels = segment_case(segmenter, scan, outputs, staging);
      break;
    }
    done.is_skipped = std::ranges::all_of(
        outputs.all(), [](const std::string& path) { return os::disk::exists(path); });
    if (done.is_skipped) continue;
    try {
      done.labels = segment_case(segmenter, scan, outputs, staging);
      staging.commit();
    } catch (const std::exception& failure) {
      staging.discard();
      done.error = failure.what();
      print_notice(scan.name + ": " + done.error);
    }
  }
  return report;
}

}  // namespace tenon::cli
