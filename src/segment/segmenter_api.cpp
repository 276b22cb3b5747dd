// The C functions on segmenters.
#include <tenon/segment.h>

#include <algorithm>
#include <mutex>

#include "client/barrier.h"
#include "segment/nnunet/nnunet.h"
#include "segment/predict.h"
#include "segment/preprocess.h"

using namespace tenon::segment;

namespace {

class Segmenter {
 public:
  static constexpr const char* kKind = "tn_segmenter";

  explicit Segmenter(std::vector<Stage> stages) : stages_(std::move(stages)) {
    for (size_t i = 1; i < stages_.size(); ++i)
      check(tn_module_register_module(stages_[i].networks, "previous_stage",
                                      stages_[i - 1].networks));
  }

  std::vector<Stage> stages() const {
    const std::lock_guard lock(mutex_);
    return stages_;
  }

  Recipe recipe() const { return stages().back().recipe; }

  template <class Change>
  void change_all(const Change& change) {
    const std::lock_guard lock(mutex_);
    for (Stage& stage : stages_) change(stage.recipe);
  }

  template <class Change>
  void change_last(const Change& change) {
    const std::lock_guard lock(mutex_);
    change(stages_.back().recipe);
  }

 private:
  mutable std::mutex mutex_;
  std::vector<Stage> stages_;
};

Segmenter& segmenter_arg(const tn_segmenter* handle) {
  return object_arg<Segmenter>(handle, "segmenter");
}

Prediction run_stages(std::span<const Stage> stages, const Volume& scan, bool wants_probabilities,
                      const tn_monitor* monitor) {
  constexpr int64_t kWhole = 10000;
  check(tn_monitor_report(monitor, 0, kWhole));
  Prediction prediction;
  for (size_t i = 0; i < stages.size(); ++i) {
    const auto report = [&](double share) {
      const double done = (static_cast<double>(i) + share) / static_cast<double>(stages.size());
      check(tn_monitor_report(monitor, static_cast<int64_t>(done * kWhole), kWhole));
    };
    prediction = predict(stages[i], scan, prediction.mask,
                         wants_probabilities && i + 1 == stages.size(), report);
  }
  return prediction;
}

}  // namespace

TENON_DEFINE_HANDLE(segmenter)

tn_error* tn_segmenter_open(const char* path, const char* const* folds, size_t count,
                            const char* checkpoint, const tn_monitor* monitor, tn_segmenter** out) {
  return produce(__func__, out, [&] {
    check_monitor(monitor);
    return std::make_unique<Segmenter>(
        open_results(text_arg(path, "path"), texts_arg(folds, count, "folds"),
                     checkpoint ? checkpoint : "checkpoint_final.pth", monitor));
  });
}

tn_error* tn_segmenter_create(const tn_module* network, const char* orientation,
                              const int64_t* window, size_t count, tn_segmenter** out) {
  return produce(__func__, out, [&] {
    Stage stage{{}, get(tn_module_dict_create, nullptr, nullptr, 0), {"fold_0"}};
    check(tn_module_register_module(stage.networks, "fold_0", retained(network)));
    Recipe& recipe = stage.recipe;
    recipe.orientation = text_arg(orientation, "orientation");
    Axes::check(recipe.orientation);
    recipe.window = array_arg(window, count, "window");
    REQUIRE((count == 2 || count == 3) && std::ranges::min(recipe.window) >= 1 &&
                std::ranges::max(recipe.window) <= 4096,
            INVALID_ARGUMENT, "a window has two or three sizes from 1 to 4096, got {}",
            shape_text(recipe.window));
    if (count == 2 && recipe.orientation != "kji") recipe.transpose = {2, 0, 1};
    recipe.mirror_axes = count == 2 ? Sizes{0, 1} : Sizes{0, 1, 2};
    return std::make_unique<Segmenter>(std::vector{std::move(stage)});
  });
}

tn_error* tn_segmenter_segment(const tn_segmenter* segmenter, const tn_volume* scan,
                               const tn_monitor* monitor, tn_volume** out) {
  return produce(__func__, out, [&] {
    const std::vector<Stage> stages = segmenter_arg(segmenter).stages();
    const auto& volume = object_arg<Volume>(scan, "scan");
    return std::make_unique<Volume>(
        volume.with_voxels(run_stages(stages, volume, false, monitor).mask));
  });
}

tn_error* tn_segmenter_segment_with_probabilities(const tn_segmenter* segmenter,
                                                  const tn_volume* scan, const tn_monitor* monitor,
                                                  tn_volume** mask, tn_volume** probabilities) {
  tn_volume* second = nullptr;
  tn_error* const error = produce(__func__, mask, [&] {
    REQUIRE(probabilities, INVALID_ARGUMENT, "an out-parameter is NULL");
    const std::vector<Stage> stages = segmenter_arg(segmenter).stages();
    const auto& volume = object_arg<Volume>(scan, "scan");
    const Prediction prediction = run_stages(stages, volume, true, monitor);
    deliver(&second, std::make_unique<Volume>(volume.with_voxels(prediction.probabilities)));
    return std::make_unique<Volume>(volume.with_voxels(prediction.mask));
  });
  if (error) tn_volume_destroy(second);
  if (probabilities) *probabilities = error ? nullptr : second;
  return error;
}

tn_error* tn_segmenter_module(const tn_segmenter* segmenter, tn_module** out) {
  return produce(__func__, out, [&] { return segmenter_arg(segmenter).stages().back().networks; });
}

tn_error* tn_segmenter_preprocess(const tn_segmenter* segmenter, const tn_volume* scan,
                                  const tn_volume* mask, tn_tensor** out) {
  return produce(__func__, out, [&] {
    const std::vector<Stage> stages = segmenter_arg(segmenter).stages();
    const auto& volume = object_arg<Volume>(scan, "scan");
    const Volume* const labels = mask ? &object_arg<Volume>(mask, "mask") : nullptr;
    if (labels) require_same_grid(volume, *labels);
    REQUIRE(!labels || labels->channels() == 1, SHAPE, "a mask has one channel");
    const Recipe& recipe = stages.back().recipe;
    const Tensor previous =
        run_stages(std::span(stages).first(stages.size() - 1), volume, false, nullptr).mask;
    const Preprocessor preprocessor(recipe, volume);
    Tensor image = preprocessor.image(previous);
    if (previous) image = with_previous_labels(recipe, image, preprocessor.labels(previous));
    if (!labels) return image;
    return concatenated(
        {image, get(tn_unsqueeze, cast(preprocessor.labels(labels->voxels), TN_FLOAT32), 0)}, 0);
  });
}

tn_error* tn_segmenter_window(const tn_segmenter* segmenter, tn_ints** out) {
  return produce(__func__, out, [&] { return segmenter_arg(segmenter).recipe().window; });
}

tn_error* tn_segmenter_label_names(const tn_segmenter* segmenter, tn_strings** out) {
  return produce(__func__, out, [&] {
    const Recipe recipe = segmenter_arg(segmenter).recipe();
    std::vector<std::string> names(recipe.labels.size());
    std::ranges::transform(recipe.labels, names.begin(), &Label::name);
    return names;
  });
}

tn_error* tn_segmenter_label_values(const tn_segmenter* segmenter, const char* name,
                                    tn_ints** out) {
  return produce(__func__, out, [&] {
    const Recipe recipe = segmenter_arg(segmenter).recipe();
    const auto found = std::ranges::find(recipe.labels, text_arg(name, "name"), &Label::name);
    REQUIRE(found != recipe.labels.end(), NOT_FOUND, "there is no label named '{}'", name);
    return found->values;
  });
}

tn_error* tn_segmenter_set_step(tn_segmenter* segmenter, double step) {
  return guard(__func__, [&] {
    segmenter_arg(segmenter).change_all([&](Recipe& recipe) {
      REQUIRE(step >= 0.01 && step <= 1, INVALID_ARGUMENT, "a step is from 0.01 to 1, got {}",
              step);
      recipe.step = step;
    });
  });
}

tn_error* tn_segmenter_set_mirroring(tn_segmenter* segmenter, bool mirroring) {
  return guard(__func__, [&] {
    segmenter_arg(segmenter).change_all([&](Recipe& recipe) { recipe.mirrors = mirroring; });
  });
}

tn_error* tn_segmenter_set_gaussian(tn_segmenter* segmenter, bool gaussian) {
  return guard(__func__, [&] {
    segmenter_arg(segmenter).change_all([&](Recipe& recipe) { recipe.gaussian = gaussian; });
  });
}

tn_error* tn_segmenter_set_spacing(tn_segmenter* segmenter, const double* spacing, size_t count) {
  return guard(__func__, [&] {
    segmenter_arg(segmenter).change_last([&](Recipe& recipe) {
      std::vector<double> sizes = array_arg(spacing, count, "spacing");
      if (count == 1) sizes.resize(recipe.window.size(), spacing[0]);
      REQUIRE(
          (count == 0 || sizes.size() == recipe.window.size()) &&
              std::ranges::all_of(sizes, [](double size) { return size > 0 && size < HUGE_VAL; }),
          INVALID_ARGUMENT, "a spacing has one positive number, or one for each of {} axes",
          recipe.window.size());
      recipe.spacing = std::move(sizes);
    });
  });
}

tn_error* tn_segmenter_use_intensity_range(tn_segmenter* segmenter, double low, double high,
                                           double new_low, double new_high) {
  return guard(__func__, [&] {
    segmenter_arg(segmenter).change_last([&](Recipe& recipe) {
      const double scale = (high - low) / (new_high - new_low);
      REQUIRE(low < high && new_low < new_high && std::isnormal(scale), INVALID_ARGUMENT,
              "each range must be finite and rise, got {} to {} and {} to {}", low, high, new_low,
              new_high);
      recipe.intensities = {{Intensity::Kind::kFixed, low, high, low - new_low * scale, scale}};
    });
  });
}

tn_error* tn_segmenter_use_normalization(tn_segmenter* segmenter, tn_normalization normalization) {
  return guard(__func__, [&] {
    segmenter_arg(segmenter).change_last([&](Recipe& recipe) {
      REQUIRE(normalization >= 0 && normalization <= TN_NORMALIZATION_MIN_MAX, INVALID_ARGUMENT,
              "{} is not a tn_normalization", normalization);
      recipe.intensities = {{static_cast<Intensity::Kind>(normalization)}};
    });
  });
}

tn_error* tn_segmenter_set_threshold(tn_segmenter* segmenter, double threshold) {
  return guard(__func__, [&] {
    segmenter_arg(segmenter).change_last([&](Recipe& recipe) {
      REQUIRE(threshold > 0 && threshold < 1, INVALID_ARGUMENT,
              "a threshold lies between 0 and 1, got {}", threshold);
      REQUIRE(recipe.labels.empty() || recipe.threshold, STATE,
              "the model has labels and no regions, so it takes no threshold");
      recipe.threshold = threshold;
    });
  });
}

tn_error* tn_segmenter_get_step(const tn_segmenter* segmenter, double* out) {
  return produce(__func__, out, [&] { return segmenter_arg(segmenter).recipe().step; });
}

tn_error* tn_segmenter_get_mirroring(const tn_segmenter* segmenter, bool* out) {
  return produce(__func__, out, [&] { return segmenter_arg(segmenter).recipe().mirrors; });
}

tn_error* tn_segmenter_get_gaussian(const tn_segmenter* segmenter, bool* out) {
  return produce(__func__, out, [&] { return segmenter_arg(segmenter).recipe().gaussian; });
}

tn_error* tn_segmenter_get_spacing(const tn_segmenter* segmenter, tn_doubles** out) {
  return produce(__func__, out, [&] { return segmenter_arg(segmenter).recipe().spacing; });
}

tn_error* tn_segmenter_get_threshold(const tn_segmenter* segmenter, bool* is_set, double* out) {
  if (is_set) *is_set = false;
  return produce(__func__, out, [&] {
    REQUIRE(is_set, INVALID_ARGUMENT, "an out-parameter is NULL");
    const std::optional<double> threshold = segmenter_arg(segmenter).recipe().threshold;
    *is_set = threshold.has_value();
    return threshold.value_or(0);
  });
}
