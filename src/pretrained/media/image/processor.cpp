#include "pretrained/media/image/processor.h"

#include <cmath>

#include "pretrained/media/image/files.h"

namespace tenon::pretrained {
using namespace client;
namespace {

constexpr int64_t kMostResizedSide = 4096;

// "ViT" for ViTImageProcessorFast, ViTFeatureExtractor and the like.
std::string processor_family(const Entry& name, const std::string& model_type) {
  if (!name) return model_type == "vit" ? "ViT" : model_type == "resnet" ? "ConvNext" : "";
  const std::string& text = name.text();
  return text.substr(0, std::min(text.find("ImageProcessor"), text.find("FeatureExtractor")));
}

// What transformers' classes do where the file is silent.
struct ProcessorDefaults {
  std::string_view family;
  const char* settings;
};
constexpr ProcessorDefaults kProcessorDefaults[] = {
    {"ViT", R"({"size": 224, "resample": 2})"},
    {"ConvNext", R"({"size": 384, "resample": 3})"},
    {"DeiT", R"({"size": 256, "resample": 3, "do_center_crop": true, "crop_size": 224})"},
    {"Beit", R"({"size": 224, "resample": 3, "crop_size": 224})"},
    {"MobileNetV1", R"({"size": 256, "resample": 2, "do_center_crop": true, "crop_size": 224})"},
    {"MobileNetV2", R"({"size": 256, "resample": 2, "do_center_crop": true, "crop_size": 224})"},
    {"Bit", R"({"size": 224, "resample": 3, "do_center_crop": true, "crop_size": 224,
                "image_mean": [0.48145466, 0.4578275, 0.40821073],
                "image_std": [0.26862954, 0.26130258, 0.27577711]})"},
};

std::vector<double> channel_values(const Entry& entry, int64_t channels) {
  std::vector<double> values = entry.is_list() ? entry.reals() : std::vector{entry.real(0.5)};
  if (values.size() == 1) values.resize(channels, values.front());
  if (std::ssize(values) != channels)
    entry.refuse(fmt::format("the model takes {} channels", channels));
  return values;
}

// Drops alpha, and turns colour to grey with ITU-R 601's weights if one channel is wanted.
std::vector<uint8_t> without_extra_channels(std::span<const uint8_t> pixels, int64_t given,
                                            int64_t kept) {
  std::vector<uint8_t> result;
  result.reserve(pixels.size() / given * kept);
  for (size_t i = 0; i < pixels.size(); i += given) {
    const uint8_t* const p = &pixels[i];
    if (given >= 3 && kept == 1)
      result.push_back((19595 * p[0] + 38470 * p[1] + 7471 * p[2] + 0x8000) >> 16);
    else
      result.insert(result.end(), p, p + kept);
  }
  return result;
}

}  // namespace

ImageProcessor::ImageProcessor(const Entry& settings, const std::string& model_type,
                               int64_t channels)
    : channels_(channels) {
  REQUIRE(channels == 1 || channels == 3, UNIMPLEMENTED,
          "the model takes {} channels, but Tenon prepares only grey and RGB images", channels);
  const Entry name = settings["image_processor_type"].otherwise(settings["feature_extractor_type"]);
  const std::string family = processor_family(name, model_type);
  const auto* known = std::ranges::find(kProcessorDefaults, family, &ProcessorDefaults::family);
  if (known == std::end(kProcessorDefaults)) {
    name.refuse(
        "Tenon has only the image processors of ViT, ConvNext, DeiT, Beit, Bit and MobileNet; "
        "prepare the pixels yourself, and run the model's module",
        TN_ERROR_UNIMPLEMENTED);
  }
  Json merged = Entry::parse(known->settings, "defaults").json();
  for (const auto& [key, value] : settings.members()) {
    if (value) merged[key] = value.json();
  }
  const Entry all(std::move(merged), "preprocessor_config.json");
  if (all["do_pad"].flag(false))
    all["do_pad"].refuse("Tenon does not pad images", TN_ERROR_UNIMPLEMENTED);
  if (all["do_resize"].flag(true))
    read_geometry(all, family == "ConvNext", family == "Bit" || family.starts_with("MobileNet"));
  if (all["do_center_crop"].flag(false)) {
    if (crop_.height > 0)
      all["do_center_crop"].refuse("crop_pct crops already", TN_ERROR_UNIMPLEMENTED);
    crop_ = extent_of(all["crop_size"]);
  }

  const Entry factor = all["rescale_factor"];
  const double unit = all["do_rescale"].flag(true) ? 1 / factor.real(1.0 / 255) : 1;
  if (!std::isnormal(static_cast<float>(unit))) factor.refuse("it must be a usable factor");
  means_.assign(channels, 0);
  deviations_.assign(channels, static_cast<float>(unit));
  if (!all["do_normalize"].flag(true)) return;
  const std::vector<double> means = channel_values(all["image_mean"], channels);
  const std::vector<double> deviations = channel_values(all["image_std"], channels);
  for (int64_t c = 0; c < channels; ++c) {
    means_[c] = static_cast<float>(means[c] * unit);
    deviations_[c] = static_cast<float>(deviations[c] * unit);
    if (!std::isnormal(deviations_[c])) all["image_std"].refuse("pixels are divided by it");
  }
}

ImageProcessor::Extent ImageProcessor::extent_of(const Entry& size) {
  if (size.is_object())
    return {size["height"].integer(1, kMostResizedSide),
            size["width"].integer(1, kMostResizedSide)};
  const Sizes sides = size.integers(1, kMostResizedSide);
  if (sides.empty() || sides.size() > 2) size.refuse("a height and a width are needed");
  return {sides.front(), sides.back()};
}

void ImageProcessor::read_geometry(const Entry& settings, bool is_convnext, bool sizes_short_side) {
  const int64_t filter = settings["resample"].integer(0, 5);
  if (filter != 0 && filter != 2 && filter != 3) {
    settings["resample"].refuse("Tenon has only 0 (nearest), 2 (bilinear) and 3 (bicubic)",
                                TN_ERROR_UNIMPLEMENTED);
  }
  filter_ = static_cast<ImageFilter>(filter);

  const Entry size = settings["size"];
  for (const char* const key : {"longest_edge", "max_height", "max_width"}) {
    if (size.is_object() && size[key])
      size[key].refuse("Tenon resizes only to a size or a shortest edge", TN_ERROR_UNIMPLEMENTED);
  }
  if (size.is_object() && size["shortest_edge"])
    short_side_ = size["shortest_edge"].integer(1, kMostResizedSide);
  else if (!size.is_object() && !size.is_list() && (is_convnext || sizes_short_side))
    short_side_ = size.integer(1, kMostResizedSide);
  else
    size_ = extent_of(size);
  if (!is_convnext) return;

  // Small sizes are cut from the middle of a larger image, and large ones squeeze the whole.
  if (short_side_ == 0) size.refuse("this processor needs a shortest_edge");
  const int64_t side = std::exchange(short_side_, 0);
  (side < 384 ? crop_ : size_) = {side, side};
  if (side >= 384) return;
  const double share = settings["crop_pct"].real(224.0 / 256);
  if (share < 0.1 || share > 1) settings["crop_pct"].refuse("it must be from 0.1 to 1");
  short_side_ = static_cast<int64_t>(static_cast<double>(side) / share);
}

ImageProcessor::Extent ImageProcessor::resized_extent(Extent extent) const {
  if (short_side_ == 0) return size_.height > 0 ? size_ : extent;
  const int64_t shortest = std::min(extent.height, extent.width);
  return {short_side_ * extent.height / shortest, short_side_ * extent.width / shortest};
}

Tensor ImageProcessor::pixel_values(const Tensor& image) const {
  const Sizes sizes = sizes_of(image);
  const int64_t given = sizes.size() == 3 ? sizes[2] : 1;
  REQUIRE((sizes.size() == 2 || sizes.size() == 3) && given <= 4 && byte_count(image) > 0, SHAPE,
          "an image is (height, width) or (height, width, 1 to 4 channels), got shape {}",
          shape_text(sizes));
  REQUIRE(get(tn_tensor_dtype, image) == TN_UINT8, INVALID_ARGUMENT,
          "an image's type is uint8, with values from 0 to 255");
  require_image_size(sizes[0], sizes[1]);
  const Extent resized = resized_extent({sizes[0], sizes[1]});
  const Extent out = crop_.height > 0 ? crop_ : resized;
  require_image_size(out.height, out.width);
  REQUIRE(std::max(resized.height, resized.width) <= 16 * kMostImageSide, LIMIT,
          "the image is {} by {} pixels, which is too thin to resize", sizes[1], sizes[0]);

  const Tensor host = on_host(image, TN_UINT8);
  const Mapped<const uint8_t> mapped(host);
  const int64_t kept = given >= 3 ? channels_ : 1;
  std::vector<uint8_t> fewer;
  if (kept != given) fewer = without_extra_channels(mapped, given, kept);
  const std::vector<uint8_t> bytes = resize_image(
      fewer.empty() ? std::span<const uint8_t>(mapped) : std::span<const uint8_t>(fewer), kept,
      {sizes[0], resized.height, (resized.height - out.height) / 2, out.height},
      {sizes[1], resized.width, (resized.width - out.width) / 2, out.width}, filter_);

  const int64_t area = out.height * out.width;
  std::vector<float> values(channels_ * area);
  for (int64_t c = 0; c < channels_; ++c) {
    for (int64_t i = 0; i < area; ++i)
      values[c * area + i] = (bytes[i * kept + c % kept] - means_[c]) / deviations_[c];
  }
  return tensor_of(values, {channels_, out.height, out.width});
}

}  // namespace tenon::pretrained
