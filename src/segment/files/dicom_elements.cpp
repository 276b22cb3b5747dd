#include <zlib.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <memory>
#include <sstream>

#include "segment/files/dicom.h"
#include "segment/files/files.h"

namespace tenon::segment {
namespace {

// The standard calls a kind a value representation.
constexpr std::string_view kDicomKinds =
    "AE AS AT CS DA DS DT FD FL IS LO LT OB OD OF OL OV OW PN SH SL SQ SS ST SV TM UC UI UL UN UR "
    "US UT UV";
// The elements that describe the image.
constexpr std::pair<uint32_t, std::string_view> kNeededKinds[] = {
    {0x00200032, "DS"}, {0x00200037, "DS"}, {0x00280002, "US"}, {0x00280004, "CS"},
    {0x00280006, "US"}, {0x00280008, "IS"}, {0x00280010, "US"}, {0x00280011, "US"},
    {0x00280030, "DS"}, {0x00280100, "US"}, {0x00280101, "US"}, {0x00280102, "US"},
    {0x00280103, "US"}, {0x00281052, "DS"}, {0x00281053, "DS"}, {0x00282110, "CS"}};

std::string_view needed_kind(uint32_t tag) {
  for (const auto& [needed, kind] : kNeededKinds)
    if (needed == tag) return kind;
  return {};
}

void require_kind(uint32_t tag, std::string_view kind) {
  const std::string_view needed = needed_kind(tag);
  REQUIRE((needed.empty() || kind == needed || kind == "UN") &&
              kDicomKinds.find(kind) != kDicomKinds.npos,
          FORMAT, "the file is damaged: element ({:04X},{:04X}) has the value representation {}",
          tag >> 16, tag & 0xFFFF, kind);
}

std::unique_ptr<std::istream> inflated_rest(std::istream& file) {
  std::string packed(std::istreambuf_iterator<char>(file), {});
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> closer(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_in = static_cast<uInt>(packed.size());
  auto rest = std::make_unique<std::stringstream>();
  std::string part(size_t{1} << 16, '\0');
  for (int status = Z_OK; status != Z_STREAM_END;) {
    stream.next_out = reinterpret_cast<Bytef*>(part.data());
    stream.avail_out = part.size();
    status = inflate(&stream, Z_NO_FLUSH);
    REQUIRE(status == Z_OK || status == Z_STREAM_END, FORMAT, "the file is truncated or damaged");
    if (!rest->write(part.data(), std::ssize(part) - stream.avail_out)) throw std::bad_alloc();
  }
  return rest;
}

}  // namespace

DicomElements read_dicom_elements(const std::string& path) {
  constexpr uint32_t kOpenEnded = UINT32_MAX;
  constexpr uint32_t kSyntax = 0x00020010;
  constexpr uint32_t kSamplesPerPixel = 0x00280002;
  constexpr uint32_t kPixelData = 0x7FE00010;
  constexpr uint32_t kLongestKept = 256;
  std::unique_ptr<std::istream> file = std::make_unique<std::ifstream>(path, std::ios::binary);
  const auto take = [&](size_t count) {
    std::string bytes(count, '\0');
    REQUIRE(file->read(bytes.data(), std::ssize(bytes)), FORMAT,
            "the file is truncated, or is DICOM without an image");
    return bytes;
  };
  const bool has_preamble = take(132).ends_with("DICM");
  if (!has_preamble) file->seekg(0);
  DicomElements elements;
  std::string syntax;
  int depth = 0;
  for (bool is_in_pixels = false; !is_in_pixels || depth != 0;) {
    const std::string head = take(8);
    const bool is_meta = head[0] == 2 && head[1] == 0;
    if (!is_meta && syntax == "1.2.840.10008.1.2.1.99") {
      file = inflated_rest(file->seekg(-8, std::ios::cur));
      syntax.clear();
      continue;
    }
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
    if (names_kind) require_kind(tag, kind);
    const bool is_long =
        std::string_view("OB OD OF OL OV OW SQ SV UC UN UR UT UV").find(kind) != kind.npos;
    const uint32_t length = number(!names_kind ? head.substr(4)
                                   : is_long   ? take(4)
                                               : head.substr(6));
    std::string value;
    const bool is_outermost = depth == 0;
    if (length == kOpenEnded) {
      ++depth;
    } else if (tag == 0xFFFEE00D || tag == 0xFFFEE0DD) {
      --depth;
    } else if (length > kLongestKept) {
      file->seekg(length - 1, std::ios::cur);
      take(1);
    } else if (needed_kind(tag) == "US" && length > 0) {
      const uint32_t whole = number(take(length).substr(0, 2));
      // At any depth, since GDCM also reads the icon that a sequence may hold.
      REQUIRE(tag != kSamplesPerPixel || whole == 1 || whole == 3 || whole == 4, FORMAT,
              "the file is damaged: it gives {} samples for each pixel", whole);
      value = std::to_string(whole);
    } else {
      value = take(length);
      value.erase(value.find_last_not_of(std::string_view(" \0", 2)) + 1);
    }
    if (!is_outermost) continue;
    if (tag == kSyntax) syntax = value;
    is_in_pixels = tag == kPixelData;
    if (is_in_pixels && length != kOpenEnded) elements.pixel_bytes = length;
    elements.values[tag] = std::move(value);
  }
  return elements;
}

}  // namespace tenon::segment
