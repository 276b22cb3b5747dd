// NRRD, MetaImage and DICOM, through ITK's readers and writers alone.

// Debian's copy of this header refuses every compiler but the one that built it.
#ifdef __clang__
#define ITK_COMPILER_DETECTION_H
#define ITK_NOEXCEPT noexcept
#endif

#include <itkGDCMImageIO.h>
#include <itkMetaDataObject.h>
#include <itkMetaImageIO.h>
#include <itkNrrdImageIO.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>

#include "client/text.h"
#include "segment/files/dicom.h"
#include "segment/files/files.h"

namespace tenon::segment {
namespace {

using ImageIo = itk::ImageIOBase;
using Component = itk::IOComponentEnum;

constexpr std::pair<Component, tn_dtype> kComponents[] = {
    {Component::UCHAR, TN_UINT8},      {Component::CHAR, TN_INT8},
    {Component::USHORT, TN_UINT16},    {Component::SHORT, TN_INT16},
    {Component::UINT, TN_UINT32},      {Component::INT, TN_INT32},
    {Component::ULONGLONG, TN_UINT64}, {Component::LONGLONG, TN_INT64},
    {Component::ULONG, TN_UINT64},     {Component::LONG, TN_INT64},
    {Component::FLOAT, TN_FLOAT32},    {Component::DOUBLE, TN_FLOAT64}};

// ITK's x and y lead the other way.
Vector from_itk(const Vector& vector) { return {-vector[0], -vector[1], vector[2]}; }

// The NRRD library keeps its errors in a global, so calls take turns.
template <class Body>
auto in_itk(const std::string& path, tn_code code, const Body& body) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  try {
    return body();
  } catch (const itk::ExceptionObject& error) {
    std::string reason = error.GetDescription();
    // It starts with the object's class and address.
    if (const size_t end = reason.find("): "); end != reason.npos) reason.erase(0, end + 3);
    std::ranges::replace(reason, '\n', ' ');
    fail(code, "{}: {}", path, reason);
  }
}

Grid grid_of(const ImageIo& io) {
  const unsigned rank = io.GetNumberOfDimensions();
  REQUIRE(rank >= 2 && rank <= 4, FORMAT, "it has {} axes, and a scan has 2 to 4", rank);
  Triple<int64_t> sizes{1, 1, 1};
  Placement placement{{Vector{}, Vector{}, Vector{0, 0, 1}}, {}};
  for (unsigned axis = 0; axis < std::min(rank, 3U); ++axis) {
    sizes[axis] = static_cast<int64_t>(io.GetDimensions(axis));
    std::vector<double> direction = io.GetDirection(axis);
    direction.resize(3);
    placement.steps[axis] =
        from_itk(scaled({direction[0], direction[1], direction[2]}, io.GetSpacing(axis)));
    placement.origin[axis] = io.GetOrigin(axis);
  }
  placement.origin = from_itk(placement.origin);
  REQUIRE(placement.spans_volume() && std::ranges::min(sizes) > 0, FORMAT,
          "its sizes, spacing or directions are damaged");
  Grid grid = placed_grid(sizes, placement);
  // Without the rounding of a length, which could change a resampled size.
  for (unsigned axis = 0; axis < std::min(rank, 3U); ++axis)
    grid.spacing[axis] = std::abs(io.GetSpacing(axis));
  return grid;
}

void select_all(ImageIo& io) {
  itk::ImageIORegion region(io.GetNumberOfDimensions());
  for (unsigned axis = 0; axis < io.GetNumberOfDimensions(); ++axis)
    region.SetSize(axis, io.GetDimensions(axis));
  io.SetIORegion(region);
}

Volume read_image(ImageIo& io, const std::string& path) {
  io.SetFileName(path);
  io.ReadImageInformation();
  const Grid grid = grid_of(io);
  const auto* const type =
      std::ranges::find(kComponents, io.GetComponentType(), &std::pair<Component, tn_dtype>::first);
  REQUIRE(type != std::end(kComponents), FORMAT, "its voxels are of an unknown type");
  const auto volumes =
      static_cast<int64_t>(io.GetNumberOfDimensions() > 3 ? io.GetDimensions(3) : 1);
  REQUIRE(volumes > 0 && io.GetNumberOfComponents() > 0, FORMAT, "it has no channels");
  const Tensor stored =
      empty({volumes, grid.sizes[2], grid.sizes[1], grid.sizes[0], io.GetNumberOfComponents()},
            type->second);
  select_all(io);
  // MetaImage's reader takes compressed data that ends early for whole, so watch the last byte.
  const auto leaves = [&](char mark) {
    const Mapped<char> bytes(stored);
    bytes.back() = mark;
    io.Read(bytes.data());
    return bytes.back() == mark;
  };
  REQUIRE(!leaves('\xA5') || !leaves(0), FORMAT, "the file is truncated or damaged");
  return {get(tn_flatten, get(tn_movedim, stored, -1, 1), 0, 1), grid};
}

// MetaImage's reader runs on for minutes if the count of axes is negative or huge.
void require_few_axes(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  for (std::string line; std::getline(file, line) && !line.starts_with("ElementDataFile");) {
    const size_t key = line.find_first_not_of(" \t");
    if (key == line.npos || line.compare(key, 5, "NDims") != 0) continue;
    const size_t value = std::min(line.find_first_not_of(" \t=:", key + 5), line.size());
    const double rank = std::strtod(&line[value], nullptr);
    REQUIRE(rank >= 2 && rank <= 4, FORMAT, "it has {} axes, and a scan has 2 to 4", rank);
  }
}

// ---- DICOM ----

// The standard's mark, after a preamble of 128 bytes. Old files lack it, and go by their name.
bool is_dicom(const std::string& path) {
  std::string start(132, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start.ends_with("DICM") || has_extension(path, ".dcm");
}

struct Slice {
  Volume image;
  std::string series;
  double height = 0;
};

Slice read_slice(const std::string& path) {
  return about(path, [&] {
    require_readable_image(read_dicom_elements(path));
    return in_itk(path, TN_ERROR_FORMAT, [&] {
      const itk::GDCMImageIO::Pointer io = itk::GDCMImageIO::New();
      Slice slice{read_image(*io, path), ""};
      itk::ExposeMetaData(io->GetMetaDataDictionary(), "0020|000e", slice.series);
      slice.image.name = std::filesystem::path(path).filename();
      return slice;
    });
  });
}

// In the order of their heights, which it sets.
void sort_slices(std::vector<Slice>& slices) {
  const Grid first = slices[0].image.grid;
  const Triple<Vector> steps = first.placement.value_or(Placement()).steps;
  const Vector normal = cross(steps[0], steps[1]);
  for (Slice& slice : slices) {
    const Grid& grid = slice.image.grid;
    const Placement own = grid.placement.value_or(Placement());
    const double turn = std::max(length(difference(own.steps[0], steps[0])) / first.spacing[0],
                                 length(difference(own.steps[1], steps[1])) / first.spacing[1]);
    REQUIRE(grid.sizes == first.sizes && grid.sizes[2] == 1 && turn < 1e-3 &&
                slice.image.channels() == slices[0].image.channels(),
            FORMAT, "{} and {} are not slices of one size, spacing and direction",
            slices[0].image.name, slice.image.name);
    slice.height = dot(own.origin, normal) / length(normal);
  }
  std::ranges::stable_sort(slices, {}, &Slice::height);
}

void require_even(const std::vector<Slice>& slices) {
  std::vector<double> gaps;
  for (size_t i = 1; i < slices.size(); ++i)
    gaps.push_back(slices[i].height - slices[i - 1].height);
  const auto [least, most] = std::ranges::minmax_element(gaps);
  const auto pair_at = [&](auto gap) {
    const size_t i = gap - gaps.begin();
    return slices[i].image.name + " and " + slices[i + 1].image.name;
  };
  REQUIRE(*least > 1e-3, FORMAT,
          "{} lie in the same place, so the series has several echoes or times; keep one of them",
          pair_at(least));
  // Scanners round the positions, often to a tenth of a millimetre.
  REQUIRE(*most < 1.25 * *least, FORMAT,
          "slices are missing or unevenly spaced: {} lie {:.3g} mm apart, and others {:.3g} mm",
          pair_at(most), *most, *least);
}

Volume joined_slices(std::vector<Slice> slices) {
  std::map<std::string, int> series;
  for (const Slice& slice : slices) ++series[slice.series];
  REQUIRE(!series.empty(), UNIMPLEMENTED, "it is a folder, and has no DICOM files");
  REQUIRE(series.size() == 1, FORMAT,
          "it mixes {} series, such as {} and {}; put each in a folder of its own", series.size(),
          series.begin()->first.c_str(), series.rbegin()->first.c_str());
  if (slices.size() == 1) return slices[0].image;
  sort_slices(slices);
  require_even(slices);
  Grid grid = slices[0].image.grid;
  Placement placement = grid.placement.value_or(Placement());
  grid.sizes[2] = std::ssize(slices);
  placement.steps[2] = scaled(
      difference(slices.back().image.grid.placement.value_or(Placement()).origin, placement.origin),
      1 / static_cast<double>(slices.size() - 1));
  grid.spacing[2] = length(placement.steps[2]);
  grid.placement = placement;
  std::vector<Tensor> planes(slices.size());
  for (size_t i = 0; i < slices.size(); ++i) planes[i] = slices[i].image.voxels;
  return {concatenated(planes, 1), grid};
}

}  // namespace

std::optional<Volume> read_with_itk(const std::string& path) {
  if (is_dicom(path)) return read_slice(path).image;
  return about(path, [&] {
    return in_itk(path, TN_ERROR_FORMAT, [&]() -> std::optional<Volume> {
      const itk::NrrdImageIO::Pointer nrrd = itk::NrrdImageIO::New();
      if (nrrd->CanReadFile(path.c_str())) return read_image(*nrrd, path);
      const itk::MetaImageIO::Pointer meta = itk::MetaImageIO::New();
      if (!meta->CanReadFile(path.c_str())) return std::nullopt;
      require_few_axes(path);
      return read_image(*meta, path);
    });
  });
}

Volume read_dicom_series(const std::string& folder, const tn_monitor* monitor) {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    // A disc's index is DICOM too, and macOS leaves a hidden twin beside each file.
    if (entry.is_regular_file() && !name.starts_with('.') && name != "DICOMDIR" &&
        is_dicom(entry.path()))
      paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  std::vector<Slice> slices;
  for (const std::string& path : paths) {
    slices.push_back(read_slice(path));
    // Rescaled slices come as int32 or float64, though they store at most 16 bits.
    Tensor& voxels = slices.back().image.voxels;
    const Tensor whole = cast_if_exact(voxels, TN_INT16);
    voxels = whole ? whole : cast(voxels, TN_FLOAT32);
    check(tn_monitor_report(monitor, std::ssize(slices), std::ssize(paths)));
  }
  return about(folder, [&] { return joined_slices(std::move(slices)); });
}

void write_with_itk(const Volume& volume, const std::string& path, bool as_nrrd) {
  const tn_dtype dtype = get(tn_tensor_dtype, volume.voxels);
  const Tensor stored = on_host(get(tn_movedim, volume.voxels, 0, -1), dtype);
  const Grid& grid = volume.grid;
  const auto& [x, y, z] = grid.spacing;
  const Placement placement =
      grid.placement.value_or(Placement{{Vector{-x, 0, 0}, Vector{0, -y, 0}, Vector{0, 0, z}}, {}});
  in_itk(path, TN_ERROR_IO, [&] {
    const ImageIo::Pointer io = as_nrrd ? ImageIo::Pointer(itk::NrrdImageIO::New())
                                        : ImageIo::Pointer(itk::MetaImageIO::New());
    io->SetNumberOfDimensions(3);
    for (unsigned axis = 0; axis < 3; ++axis) {
      const Vector step = from_itk(placement.steps[axis]);
      const Vector direction = scaled(step, 1 / length(step));
      io->SetDimensions(axis, grid.sizes[axis]);
      io->SetSpacing(axis, grid.spacing[axis]);
      io->SetOrigin(axis, from_itk(placement.origin)[axis]);
      io->SetDirection(axis, std::vector<double>(direction.begin(), direction.end()));
    }
    io->SetComponentType(
        std::ranges::find(kComponents, dtype, &std::pair<Component, tn_dtype>::second)->first);
    io->SetNumberOfComponents(volume.channels());
    io->SetPixelType(volume.channels() > 1 ? itk::IOPixelEnum::VECTOR : itk::IOPixelEnum::SCALAR);
    io->SetUseCompression(true);
    io->SetFileName(path);
    select_all(*io);
    io->Write(Mapped<const char>(stored).data());
  });
}

}  // namespace tenon::segment
