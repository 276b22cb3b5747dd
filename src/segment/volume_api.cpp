// The C functions on volumes, and those for training.
#include <tenon/segment.h>

#include <algorithm>

#include "client/barrier.h"
#include "segment/files/files.h"
#include "segment/training.h"

using namespace tenon::segment;

namespace {

const Volume& volume_arg(const tn_volume* handle, const char* name = "volume") {
  return object_arg<Volume>(handle, name);
}

Grid grid_from(const Sizes& sizes, const std::vector<double>& affine) {
  REQUIRE((sizes.size() == 3 || sizes.size() == 4) && std::ranges::min(sizes) > 0, SHAPE,
          "expected voxels of shape ([channels,] k, j, i), got {}", shape_text(sizes));
  const Triple<int64_t> own{sizes.end()[-1], sizes.end()[-2], sizes.end()[-3]};
  if (affine.empty()) return {own};
  REQUIRE(affine.size() == 12 || affine.size() == 16, INVALID_ARGUMENT,
          "an affine has 12 or 16 numbers, got {}", affine.size());
  const auto column = [&](int c) { return Vector{affine[c], affine[4 + c], affine[8 + c]}; };
  const Placement placement{{column(0), column(1), column(2)}, column(3)};
  REQUIRE(placement.spans_volume(), INVALID_ARGUMENT,
          "the affine must be finite, and its three axes must span a volume");
  return placed_grid(own, placement);
}

}  // namespace

TENON_DEFINE_HANDLE(volume)

tn_error* tn_volume_create(const tn_tensor* voxels, const double* affine, size_t count,
                           tn_volume** out) {
  return produce(__func__, out, [&] {
    const Tensor given = retained(voxels);
    const Volume blank{{}, grid_from(sizes_of(given), array_arg(affine, count, "affine"))};
    return std::make_unique<Volume>(blank.with_voxels(given));
  });
}

tn_error* tn_volume_load(const char* path, const tn_monitor* monitor, tn_volume** out) {
  return produce(__func__, out, [&] {
    check_monitor(monitor);
    return std::make_unique<Volume>(load_volume(text_arg(path, "path"), monitor));
  });
}

tn_error* tn_volume_save(const tn_volume* volume, const char* path, const tn_monitor* monitor) {
  return guard(__func__, [&] {
    check_monitor(monitor);
    save_volume(volume_arg(volume), text_arg(path, "path"), monitor);
  });
}

tn_error* tn_volume_voxels(const tn_volume* volume, tn_tensor** out) {
  return produce(__func__, out, [&] { return volume_arg(volume).voxels; });
}

tn_error* tn_volume_affine(const tn_volume* volume, tn_doubles** out) {
  return produce(__func__, out, [&] {
    std::vector<double> numbers;
    if (const std::optional<Placement>& placement = volume_arg(volume).grid.placement) {
      for (int row = 0; row < 3; ++row) {
        for (const Vector& step : placement->steps) numbers.push_back(step[row]);
        numbers.push_back(placement->origin[row]);
      }
    }
    return numbers;
  });
}

tn_error* tn_volume_spacing(const tn_volume* volume, tn_doubles** out) {
  return produce(__func__, out, [&] {
    const Vector& spacing = volume_arg(volume).grid.spacing;
    return std::vector<double>(spacing.begin(), spacing.end());
  });
}

tn_error* tn_volume_with_voxels(const tn_volume* volume, const tn_tensor* voxels, tn_volume** out) {
  return produce(__func__, out, [&] {
    return std::make_unique<Volume>(volume_arg(volume).with_voxels(retained(voxels)));
  });
}

tn_error* tn_volume_require_aligned(const tn_volume* volume, const tn_volume* other) {
  return guard(__func__, [&] { require_aligned(volume_arg(volume), volume_arg(other, "other")); });
}

tn_error* tn_volume_stack(tn_volume* const* volumes, size_t count, tn_volume** out) {
  return produce(__func__, out, [&] {
    std::vector<Volume> parts;
    for (const tn_volume* volume : array_arg(volumes, count, "volumes"))
      parts.push_back(volume_arg(volume, "an entry of volumes"));
    return std::make_unique<Volume>(stacked(parts));
  });
}

tn_error* tn_volume_milliliters(const tn_volume* mask, tn_doubles** out) {
  return produce(__func__, out, [&] { return milliliters(volume_arg(mask, "mask")); });
}

tn_error* tn_volume_save_picture(const tn_volume* scan, const tn_volume* mask, const char* path) {
  return guard(__func__, [&] {
    save_picture(volume_arg(scan, "scan"), volume_arg(mask, "mask"), text_arg(path, "path"));
  });
}

tn_error* tn_segment_sample_patches(const tn_tensor* input, const int64_t* size, size_t count,
                                    int64_t batch, bool augment, tn_generator* generator,
                                    tn_tensor** out) {
  return produce(__func__, out, [&] {
    return sample_patches(retained(input), array_arg(size, count, "size"), batch, augment,
                          generator);
  });
}

tn_error* tn_segment_dice(const tn_tensor* a, const tn_tensor* b, int64_t label, double* out) {
  return produce(__func__, out, [&] { return dice(a, b, label); });
}
