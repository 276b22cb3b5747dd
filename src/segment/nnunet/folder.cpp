// Finds the folds and the stages, and reads their checkpoints.
#include <algorithm>

#include "client/text.h"
#include "os/disk.h"
#include "os/path.h"
#include "segment/nnunet/nnunet.h"

namespace tenon::segment {
namespace {

std::vector<Path> folders_in(const Path& folder) {
  std::vector<Path> folders;
  for (const Path& path : os::disk::entries(folder)) {
    if (os::disk::is_directory(path)) folders.push_back(path);
  }
  std::ranges::sort(folders);
  return folders;
}

// An archive of a model unpacks to DATASET/TRAINER__PLANS__CONFIGURATION, so look that far down.
Path results_in(const Path& folder) {
  REQUIRE(os::disk::is_directory(folder), IO, "{}: there is no such folder", folder.string());
  std::vector<Path> level{folder};
  for (int depth = 0; depth < 3; ++depth) {
    std::vector<std::string> found;
    std::vector<Path> below;
    for (const Path& path : level) {
      if (os::disk::exists(path / "plans.json")) found.push_back(path.string());
      if (depth < 2) std::ranges::copy(folders_in(path), std::back_inserter(below));
    }
    if (found.size() == 1) return found[0];
    REQUIRE(found.empty(), INVALID_ARGUMENT, "{}: it holds several models; give one of {}",
            folder.string(), joined(found));
    level = std::move(below);
  }
  fail(TN_ERROR_FORMAT, "{}: {}", folder.string(),
       os::disk::exists(folder / "plans.pkl")
           ? "it is from nnU-Net version 1, and only version 2's folders can be opened"
           : "it is not an nnU-Net results folder, since it has no plans.json");
}

std::vector<std::string> folds_in(const Path& folder, const std::vector<std::string>& wanted,
                                  const std::string& checkpoint) {
  std::vector<std::string> present;
  for (const Path& path : folders_in(folder)) {
    const std::string name = path.filename().string();
    if (name.starts_with("fold_") && os::disk::exists(path / checkpoint)) present.push_back(name);
  }
  REQUIRE(!present.empty(), IO, "{}: no fold there has a {}", folder.string(), checkpoint);
  if (wanted.empty()) {
    if (present.size() > 1) std::erase(present, "fold_all");
    return present;
  }
  std::vector<std::string> chosen;
  for (const std::string& fold : wanted) {
    const std::string name = "fold_" + fold;
    REQUIRE(std::ranges::count(present, name) > 0, IO, "{}: it has no {}/{}, only {}",
            folder.string(), name, checkpoint, joined(present));
    if (std::ranges::count(chosen, name) == 0) chosen.push_back(name);
  }
  return chosen;
}

// Gives the name of the configuration that comes before it in a cascade, or none.
std::string open_stage(Stage& stage, const Path& folder, const std::string& checkpoint,
                       const tn_monitor* monitor) {
  const Entry plans = Entry::read(folder / "plans.json");
  const Entry dataset = Entry::read(folder / "dataset.json");
  stage.networks = get(tn_module_dict_create, nullptr, nullptr, 0);
  std::optional<Entry> configuration;
  for (const std::string& fold : stage.folds) {
    const std::string path = (folder / fold / checkpoint).string();
    require_content(path);
    const TensorFile file = get(tn_tensor_file_load, path.c_str(), monitor);
    const std::vector<std::string> keys = get(tn_tensor_file_metadata_keys, file);
    const auto noted = [&](const char* key) {
      return std::ranges::count(keys, key) ? get(tn_tensor_file_get_metadata, file, key) : "";
    };
    if (!configuration) {
      const std::string name = noted("init_args.configuration");
      REQUIRE(!name.empty(), FORMAT, "{}: it is not a checkpoint of nnU-Net v2", path);
      configuration = configuration_of(plans, name);
      stage.recipe = recipe_of(plans, *configuration, dataset);
      if (const std::string axes = noted("inference_allowed_mirroring_axes"); !axes.empty()) {
        const Entry listed = Entry::parse(axes, path + ", its mirroring axes");
        stage.recipe.mirror_axes = listed.integers(0, std::ssize(stage.recipe.window) - 1);
        if (stage.recipe.mirror_axes.size() > 3) listed.refuse("there are only three axes");
      }
    }
    const Module network = about(folder.string(), [&] {
      return network_of(*configuration, stage.recipe, get(tn_tensor_file_state_dict, file));
    });
    check(tn_module_register_module(stage.networks, fold.c_str(), network));
  }
  return configuration ? (*configuration)["previous_stage"].text("") : "";
}

}  // namespace

std::vector<Stage> open_results(const Path& folder, const std::vector<std::string>& folds,
                                const std::string& checkpoint, const tn_monitor* monitor) {
  constexpr size_t kMostStages = 4;
  std::vector<Stage> stages;
  for (Path path = results_in(folder);;) {
    Stage& stage = *stages.emplace(stages.begin());
    stage.folds = folds_in(path, folds, checkpoint);
    const std::string previous = open_stage(stage, path, checkpoint, monitor);
    if (previous.empty()) return stages;
    REQUIRE(stages.size() < kMostStages && os::is_plain_name(previous), FORMAT,
            "{}: its chain of previous stages is damaged", path.string());
    const std::string name = os::disk::canonical(path).filename().string();
    path = os::disk::canonical(path).parent_path() /
           (name.substr(0, name.rfind("__")) + "__" + previous);
    REQUIRE(os::disk::exists(path / "plans.json"), IO,
            "{}: it is the second stage of a cascade, and needs the first in {}", folder.string(),
            path.string());
  }
}

}  // namespace tenon::segment
