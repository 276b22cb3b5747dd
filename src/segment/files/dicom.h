// GDCM, which reads DICOM for ITK, ends the process on some files, and fills others with zeros or
// guesses. So each file is looked through first.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace tenon::segment {

struct DicomElements {
  // By tag, outside any sequence. Only short values are kept, and a US is given in decimal.
  std::map<uint32_t, std::string> values;
  // Absent if the pixels are compressed.
  std::optional<int64_t> pixel_bytes;
};

// Follows the chain of elements to the end of the pixels, and fails if it is broken.
DicomElements read_dicom_elements(const std::string& path);
// Fails unless they describe an image that GDCM reads as it is.
void require_readable_image(const DicomElements& elements);

}  // namespace tenon::segment
