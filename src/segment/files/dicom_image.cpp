#include <algorithm>
#include <charconv>
#include <cmath>

#include "segment/files/dicom.h"
#include "segment/files/files.h"

namespace tenon::segment {
namespace {

struct Attribute {
  uint32_t tag;
  std::string_view name;
};

std::string_view text_of(const DicomElements& elements, uint32_t tag) {
  const auto found = elements.values.find(tag);
  if (found == elements.values.end()) return {};
  const std::string_view text = found->second;
  return text.substr(std::min(text.find_first_not_of(' '), text.size()));
}

// Either none, or `count` of them.
std::vector<double> numbers_of(const DicomElements& elements, Attribute attribute, size_t count) {
  const std::string_view text = text_of(elements, attribute.tag);
  std::vector<double> numbers;
  bool are_valid = true;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    std::string_view word = text.substr(start, text.find('\\', start) - start);
    start += word.size() + 1;
    word = word.substr(0, word.find_last_not_of(' ') + 1);
    word.remove_prefix(std::min(word.find_first_not_of(" +"), word.size()));
    double& number = numbers.emplace_back();
    const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
    are_valid &= error == std::errc() && end == word.end() && std::isfinite(number);
  }
  REQUIRE(text.empty() || (are_valid && numbers.size() == count), FORMAT,
          "the file is damaged: its {} is \"{}\", and not {} number{}", attribute.name, text, count,
          count == 1 ? "" : "s");
  return numbers;
}

double number_of(const DicomElements& elements, Attribute attribute, double absent) {
  const std::vector<double> numbers = numbers_of(elements, attribute, 1);
  return numbers.empty() ? absent : numbers[0];
}

void require_geometry(const DicomElements& elements) {
  numbers_of(elements, {0x00200032, "Image Position"}, 3);
  const std::vector<double> axes = numbers_of(elements, {0x00200037, "Image Orientation"}, 6);
  REQUIRE(
      axes.empty() || length(cross({axes[0], axes[1], axes[2]}, {axes[3], axes[4], axes[5]})) > 0.5,
      FORMAT, "the file is damaged: its Image Orientation does not span a plane");
  for (const double spacing : numbers_of(elements, {0x00280030, "Pixel Spacing"}, 2))
    REQUIRE(spacing != 0, FORMAT, "the file is damaged: its Pixel Spacing is 0");
}

struct Pixels {
  std::string_view colours;
  double samples, allocated, stored;
  bool is_rescaled;
};

Pixels pixels_of(const DicomElements& elements) {
  const double allocated = number_of(elements, {0x00280100, "Bits Allocated"}, 0);
  const double stored = number_of(elements, {0x00280101, "Bits Stored"}, allocated);
  const double intercept = number_of(elements, {0x00281052, "Rescale Intercept"}, 0);
  const double slope = number_of(elements, {0x00281053, "Rescale Slope"}, 1);
  REQUIRE(slope != 0, FORMAT, "the file is damaged: its Rescale Slope is 0");
  REQUIRE(stored >= 1 && stored <= allocated, FORMAT,
          "the file is damaged: it stores {} bits in a sample of {}", stored, allocated);
  for (const Attribute flag : {Attribute{0x00280006, "Planar Configuration"},
                               Attribute{0x00280103, "Pixel Representation"}})
    REQUIRE(number_of(elements, flag, 0) <= 1, FORMAT, "the file is damaged: its {} is not 0 or 1",
            flag.name);
  return {text_of(elements, 0x00280004), number_of(elements, {0x00280002, "Samples per Pixel"}, 1),
          allocated, stored, intercept != 0 || slope != 1};
}

void require_known_colours(const DicomElements& elements, const Pixels& pixels) {
  const auto& [colours, samples, allocated, stored, is_rescaled] = pixels;
  const bool is_grey = colours.empty() || colours == "MONOCHROME1" || colours == "MONOCHROME2";
  const bool has_palette = colours == "PALETTE COLOR";
  REQUIRE((is_grey && (colours != "MONOCHROME1" || allocated <= 16)) || has_palette ||
              colours == "RGB" ||
              ((colours == "YBR_FULL" || colours == "YBR_FULL_422") && allocated == 8) ||
              ((colours == "YBR_ICT" || colours == "YBR_RCT") && !elements.pixel_bytes),
          UNIMPLEMENTED, "its colours are {} in {} bits, which cannot be read", colours, allocated);
  REQUIRE(samples == (is_grey || has_palette ? 1 : 3), FORMAT,
          "the file is damaged: it gives {} samples for each pixel of {}", samples,
          colours.empty() ? "grey" : colours);
  REQUIRE(is_grey || !is_rescaled, UNIMPLEMENTED, "its colours are rescaled, which cannot be read");
  if (!has_palette) return;
  // Red, green and blue each have a descriptor, and a table that is whole or in segments.
  for (const uint32_t colour : {1, 2, 3}) {
    const auto has = [&](uint32_t tag) { return elements.values.contains(tag + colour); };
    REQUIRE(allocated <= 16 && has(0x00281100) && (has(0x00281200) || has(0x00281220)), FORMAT,
            "the file is damaged: it has no palette for its colours");
  }
}

void require_known_depth(const DicomElements& elements, const Pixels& pixels) {
  // An enhanced file keeps its rescaling in these sequences.
  const bool may_be_rescaled = pixels.is_rescaled || elements.values.contains(0x52009229) ||
                               elements.values.contains(0x52009230);
  // GDCM masks only 16-bit samples, and ITK cannot rescale one into a narrower type.
  const bool is_known =
      pixels.allocated == 16
          ? pixels.stored > 8 || !may_be_rescaled
          : (pixels.allocated == 8 || pixels.allocated == 32) && pixels.stored == pixels.allocated;
  REQUIRE(is_known, UNIMPLEMENTED, "it stores {} bits in a{} sample of {}, which cannot be read",
          pixels.stored, may_be_rescaled ? " rescaled" : "", pixels.allocated);
}

void require_all_pixels(const DicomElements& elements, const Pixels& pixels) {
  const double frames = number_of(elements, {0x00280008, "Number of Frames"}, 1);
  REQUIRE(frames >= 0 && frames <= INT32_MAX, FORMAT, "the file is damaged: it has {} frames",
          frames);
  if (!elements.pixel_bytes) return;
  // In YBR_FULL_422, two pixels share one colour.
  const double needed = number_of(elements, {0x00280010, "Rows"}, 0) *
                        number_of(elements, {0x00280011, "Columns"}, 0) * std::max(frames, 1.0) *
                        (pixels.colours == "YBR_FULL_422" ? 2 : pixels.samples) * pixels.allocated /
                        8;
  REQUIRE(static_cast<double>(*elements.pixel_bytes) >= needed, FORMAT,
          "the file is damaged: it has {} bytes of pixels, and its sizes need {}",
          *elements.pixel_bytes, needed);
}

}  // namespace

void require_readable_image(const DicomElements& elements) {
  const Pixels pixels = pixels_of(elements);
  require_geometry(elements);
  require_known_colours(elements, pixels);
  require_known_depth(elements, pixels);
  require_all_pixels(elements, pixels);
}

}  // namespace tenon::segment
