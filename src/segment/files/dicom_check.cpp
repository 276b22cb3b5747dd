// GDCM ends the process on some files that are cut short or have an element of the wrong kind, and
// fills others with zeros. So each file's chain of elements is followed first.
#include <algorithm>
#include <filesystem>
#include <fstream>

#include "segment/files/files.h"

namespace tenon::segment {
namespace {

// The standard calls a kind a value representation.
constexpr std::string_view kDicomKinds =
    "AE AS AT CS DA DS DT FD FL IS LO LT OB OD OF OL OV OW PN SH SL SQ SS ST SV TM UC UI UL UN UR "
    "US UT UV";
constexpr uint32_t kSamplesPerPixel = 0x00280002;
// The elements that describe the image.
constexpr std::pair<uint32_t, std::string_view> kNeededKinds[] = {
    {0x00200032, "DS"}, {0x00200037, "DS"}, {kSamplesPerPixel, "US"}, {0x00280006, "US"},
    {0x00280008, "IS"}, {0x00280010, "US"}, {0x00280011, "US"},       {0x00280030, "DS"},
    {0x00280100, "US"}, {0x00280101, "US"}, {0x00280102, "US"},       {0x00280103, "US"},
    {0x00281052, "DS"}, {0x00281053, "DS"}, {0x00282110, "CS"}};

void require_kind(const std::string& path, uint32_t tag, std::string_view kind) {
  const bool is_wrong = std::ranges::any_of(kNeededKinds, [&](const auto& needed) {
    return needed.first == tag && needed.second != kind && kind != "UN";
  });
  REQUIRE(!is_wrong && kDicomKinds.find(kind) != kDicomKinds.npos, FORMAT,
          "{}: the file is damaged: element ({:04X},{:04X}) has the value representation {}", path,
          tag >> 16, tag & 0xFFFF, kind);
}

}  // namespace

void require_whole_dicom(const std::string& path) {
  constexpr uint32_t kOpenEnded = UINT32_MAX;
  constexpr uint32_t kPixelData = 0x7FE00010;
  std::ifstream file(path, std::ios::binary);
  const auto size = static_cast<int64_t>(std::filesystem::file_size(path));
  const auto take = [&](size_t count) {
    std::string bytes(count, '\0');
    REQUIRE(file.read(bytes.data(), std::ssize(bytes)), FORMAT,
            "{}: the file is truncated, or is DICOM without an image", path);
    return bytes;
  };
  const bool has_preamble = take(132).ends_with("DICM");
  if (!has_preamble) file.seekg(0);
  std::string syntax;
  int depth = 0;
  for (bool is_in_pixels = false;;) {
    const std::string head = take(8);
    const bool is_meta = head[0] == 2 && head[1] == 0;
    // Only GDCM can see into a deflated file.
    if (!is_meta && syntax == "1.2.840.10008.1.2.1.99") return;
    const bool is_big = !is_meta && syntax == "1.2.840.10008.1.2.2";
    const auto number = [&](std::string_view bytes) {
      uint32_t value = 0;
      for (size_t i = 0; i < bytes.size(); ++i)
        value = value << 8 | static_cast<uint8_t>(bytes[is_big ? i : bytes.size() - 1 - i]);
      return value;
    };
    const uint32_t tag = number(head.substr(0, 2)) << 16 | number(head.substr(2, 2));
    const std::string kind = head.substr(4, 2);
    const bool names_kind = tag >> 16 != 0xFFFE && (is_meta || syntax != "1.2.840.10008.1.2") &&
                            kind.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ") == kind.npos;
    if (names_kind) require_kind(path, tag, kind);
    const bool is_long =
        std::string_view("OB OD OF OL OV OW SQ SV UC UN UR UT UV").find(kind) != kind.npos;
    const uint32_t length = number(!names_kind ? head.substr(4)
                                   : is_long   ? take(4)
                                               : head.substr(6));
    is_in_pixels |= depth == 0 && tag == kPixelData;
    if (length == kOpenEnded) {
      ++depth;
    } else if (tag == 0xFFFEE00D || tag == 0xFFFEE0DD) {
      --depth;
    } else if (tag == 0x00020010 && length < 100) {
      syntax = take(length);
      syntax.erase(syntax.find_last_of("0123456789") + 1);
    } else if (tag == kSamplesPerPixel && length == 2) {
      const uint32_t samples = number(take(2));
      REQUIRE(samples == 1 || samples == 3 || samples == 4, FORMAT,
              "{}: the file is damaged: it gives {} samples for each pixel", path, samples);
    } else {
      REQUIRE(length <= size - file.tellg(), FORMAT, "{}: the file is truncated", path);
      file.seekg(length, std::ios::cur);
    }
    if (is_in_pixels && depth == 0) return;
  }
}

}  // namespace tenon::segment
