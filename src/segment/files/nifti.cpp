// nifticlib gives the headers' layouts, and zlib the bytes. nifticlib's own file functions print
// their errors, do not report a failed write, and may open a neighbour of the file that is named.
#include <nifti2_io.h>
#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "client/text.h"
#include "segment/files/files.h"

namespace tenon::segment {
namespace {

using Stream = std::unique_ptr<gzFile_s, int (*)(gzFile)>;

template <class Header>
constexpr int kVersion = std::is_same_v<Header, nifti_1_header> ? 1 : 2;
// Four bytes after the header tell whether it has extensions.
constexpr size_t kExtensionFlagBytes = 4;
constexpr int64_t kChunkValues = 1 << 18;

template <class Header>
Header header_from(const std::string& bytes) {
  Header header;
  std::memcpy(&header, bytes.data(), sizeof header);
  return header;
}

template <class Header>
std::string bytes_of(const Header& header) {
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

// ---- Reading ----

bool is_header_file(const std::string& path) {
  return has_extension(path, ".hdr") || has_extension(path, ".hdr.gz");
}

// The other file of a pair, whose extension is `lower` or `upper`. Either may be compressed.
std::string other_half(const std::string& path, const char* lower, const char* upper) {
  const size_t dot = path.rfind('.', has_extension(path, ".gz") ? path.size() - 4 : path.npos);
  const std::string other = path.substr(0, dot + 1) + (std::isupper(path[dot + 1]) ? upper : lower);
  return os::status_of(other) || !os::status_of(other + ".gz") ? other : other + ".gz";
}

// gzopen would take the path in Windows' code page.
Stream stream_on(const std::string& path, os::File::Mode mode, const char* zlib_mode) {
  os::File file(path, mode);
  Stream stream(file ? gzdopen(file.descriptor(), zlib_mode) : nullptr, gzclose);
  if (stream) file.release();
  return stream;
}

Stream opened(const std::string& path) {
  Stream stream = stream_on(path, os::File::Mode::kRead, "rb");
  if (!stream) fail_on(path, "open the file");
  return stream;
}

// What the two versions' headers have in common.
struct Layout {
  Grid grid;
  // The file that has the voxels.
  std::string path;
  bool is_pair = false;
  int64_t volumes = 1;
  int datatype = 0;
  bool swapped = false;
  double offset = 0;
  double slope = 1;
  double intercept = 0;
};

// As in nibabel, the sform goes before the qform. Nothing if the header has neither.
template <class Header>
std::optional<Placement> placement_in(const Header& h, double unit) {
  nifti_dmat44 matrix{};
  if (h.sform_code > 0) {
    std::ranges::copy(h.srow_x, matrix.m[0]);
    std::ranges::copy(h.srow_y, matrix.m[1]);
    std::ranges::copy(h.srow_z, matrix.m[2]);
  } else if (h.qform_code > 0) {
    matrix =
        nifti_quatern_to_dmat44(h.quatern_b, h.quatern_c, h.quatern_d, h.qoffset_x, h.qoffset_y,
                                h.qoffset_z, h.pixdim[1], h.pixdim[2], h.pixdim[3], h.pixdim[0]);
  }
  const auto column = [&](int c) {
    return scaled({matrix.m[0][c], matrix.m[1][c], matrix.m[2][c]}, unit);
  };
  const Placement placement{{column(0), column(1), column(2)}, column(3)};
  return placement.spans_volume() ? std::optional(placement) : std::nullopt;
}

template <class Header>
Grid grid_in(const Header& header, const Sizes& sizes) {
  Grid grid{{sizes[0], sizes[1], sizes[2]}};
  // Analyze, from which NIfTI grew, has other things in the fields that place a volume.
  if (NIFTI_VERSION(header) != 0) {
    const int units = XYZT_TO_SPACE(header.xyzt_units);
    grid.unit = units == NIFTI_UNITS_METER ? 1e3 : units == NIFTI_UNITS_MICRON ? 1e-3 : 1;
    grid.placement = placement_in(header, grid.unit);
    grid.nifti_header = bytes_of(header);
  }
  for (int axis = 0; axis < 3; ++axis) {
    const double size = std::abs(header.pixdim[axis + 1]);
    grid.spacing[axis] = (std::isnormal(size) ? size : 1) * grid.unit;
  }
  return grid;
}

template <class Header>
std::optional<Layout> layout_in(const std::string& start, const std::string& path) {
  if (start.size() < sizeof(Header)) return std::nullopt;
  auto header = header_from<Header>(start);
  Layout layout;
  layout.swapped = header.sizeof_hdr != sizeof header;
  if (layout.swapped) swap_nifti_header(&header, kVersion<Header>);
  layout.is_pair = !NIFTI_ONEFILE(header);
  const bool is_analyze = NIFTI_VERSION(header) == 0 && is_header_file(path);
  if (header.sizeof_hdr != sizeof header ||
      (NIFTI_VERSION(header) != kVersion<Header> && !is_analyze))
    return std::nullopt;

  const int64_t rank = header.dim[0];
  if (rank < 1 || rank > 7)
    fail(TN_ERROR_FORMAT, "{}: its header is damaged: it gives {} axes", path, rank);
  Sizes sizes(7, 1);
  for (int axis = 0; axis < rank; ++axis) {
    sizes[axis] = header.dim[axis + 1];
    if (sizes[axis] < 1)
      fail(TN_ERROR_FORMAT, "{}: its header is damaged: axis {} has size {}", path, axis + 1,
           sizes[axis]);
  }
  if (std::count(sizes.begin() + 3, sizes.end(), 1) < 3) {
    fail(TN_ERROR_FORMAT,
         "{}: its sizes are {}, but only one axis after the third can be the channels", path,
         shape_text(Sizes(sizes.begin(), sizes.begin() + rank)));
  }
  layout.volumes = *std::max_element(sizes.begin() + 3, sizes.end());
  layout.grid = grid_in(header, sizes);
  layout.path = path;
  layout.datatype = header.datatype;
  layout.offset =
      std::max<double>(header.vox_offset, layout.is_pair ? 0 : sizeof header + kExtensionFlagBytes);
  // A slope of zero or NaN means no scaling.
  if (header.scl_slope != 0 && std::isfinite(header.scl_slope)) {
    layout.slope = header.scl_slope;
    layout.intercept = std::isfinite(header.scl_inter) ? header.scl_inter : 0;
  }
  return layout;
}

struct StoredType {
  int datatype;
  tn_dtype dtype;
  int bytes;  // of one value
  double (*value_at)(const char* bytes);
  bool fits_float32;
  int colours = 1;
};

template <class T>
constexpr StoredType stored_as(int datatype, tn_dtype dtype, int colours = 1) {
  const auto value_at = [](const char* bytes) {
    T value;
    std::memcpy(&value, bytes, sizeof value);
    return static_cast<double>(value);
  };
  return {datatype, dtype, sizeof(T), value_at, std::numeric_limits<T>::digits <= 24, colours};
}

constexpr StoredType kStoredTypes[] = {
    stored_as<uint8_t>(DT_UINT8, TN_UINT8),    stored_as<int8_t>(DT_INT8, TN_INT8),
    stored_as<uint16_t>(DT_UINT16, TN_UINT16), stored_as<int16_t>(DT_INT16, TN_INT16),
    stored_as<uint32_t>(DT_UINT32, TN_UINT32), stored_as<int32_t>(DT_INT32, TN_INT32),
    stored_as<uint64_t>(DT_UINT64, TN_UINT64), stored_as<int64_t>(DT_INT64, TN_INT64),
    stored_as<float>(DT_FLOAT32, TN_FLOAT32),  stored_as<double>(DT_FLOAT64, TN_FLOAT64),
    stored_as<uint8_t>(DT_RGB24, TN_UINT8, 3), stored_as<uint8_t>(DT_RGBA32, TN_UINT8, 4)};

[[noreturn]] void fail_reading(const Stream& stream, const std::string& path) {
  int code = Z_OK;
  gzerror(stream.get(), &code);
  if (code == Z_ERRNO) fail_on(path, "read the file");
  fail(TN_ERROR_FORMAT, "{}: the file is {}", path, code == Z_DATA_ERROR ? "damaged" : "truncated");
}

// With bytes for `Real`, the values stay as they are stored.
template <class Real>
void read_values(const Stream& stream, const Layout& layout, const StoredType& type, Real* values,
                 int64_t count, const tn_monitor* monitor) {
  std::vector<char> chunk(kChunkValues * type.bytes);
  for (int64_t done = 0; done < count; done += kChunkValues) {
    const int64_t length = std::min(kChunkValues, count - done);
    if (gzread(stream.get(), chunk.data(), length * type.bytes) != length * type.bytes)
      fail_reading(stream, layout.path);
    if (layout.swapped && type.bytes > 1) nifti_swap_Nbytes(length, type.bytes, chunk.data());
    if constexpr (std::is_same_v<Real, char>) {
      std::copy_n(chunk.data(), length * type.bytes, values + done * type.bytes);
    } else {
      for (int64_t i = 0; i < length; ++i) {
        const double stored = type.value_at(&chunk[i * type.bytes]);
        values[done + i] = static_cast<Real>(stored * layout.slope + layout.intercept);
      }
    }
    check(tn_monitor_report(monitor, done + length, count));
  }
  // zlib checks the sum only on reaching the end.
  while (!gzdirect(stream.get()) && gzread(stream.get(), chunk.data(), chunk.size()) > 0) continue;
  int code = Z_OK;
  gzerror(stream.get(), &code);
  if (code != Z_OK) fail_reading(stream, layout.path);
}

Tensor read_voxels(Layout layout, const tn_monitor* monitor) {
  const std::string& path = layout.path;
  const Stream stream = opened(path);
  const auto file_bytes = static_cast<double>(os::status_of(path).value_or(os::FileStatus{}).size);
  const StoredType* const type =
      std::ranges::find(kStoredTypes, layout.datatype, &StoredType::datatype);
  if (type == std::end(kStoredTypes)) {
    fail(TN_ERROR_FORMAT, "{}: its voxels have the type {} ({}), which is not supported", path,
         layout.datatype, nifti_datatype_string(layout.datatype));
  }
  // The standard exempts colours from scaling.
  if (type->colours > 1) std::tie(layout.slope, layout.intercept) = std::pair(1, 0);

  const auto& [i, j, k] = layout.grid.sizes;
  const Sizes stored{layout.volumes, k, j, i, type->colours};
  double bytes = type->bytes;
  for (const int64_t size : stored) bytes *= size;
  constexpr double kBestCompression = 1032;
  if (!(layout.offset + bytes <= file_bytes * (gzdirect(stream.get()) ? 1 : kBestCompression))) {
    fail(TN_ERROR_FORMAT,
         "{}: the file is truncated: its header asks for {:.0f} bytes, but it has {}", path,
         layout.offset + bytes, file_bytes);
  }
  if (gzseek(stream.get(), static_cast<z_off_t>(layout.offset), SEEK_SET) < 0)
    fail_reading(stream, path);

  const bool is_scaled = layout.slope != 1 || layout.intercept != 0;
  const Tensor voxels = empty(stored, !is_scaled           ? type->dtype
                                      : type->fits_float32 ? TN_FLOAT32
                                                           : TN_FLOAT64);
  const int64_t count = get(tn_tensor_numel, voxels);
  if (!is_scaled) {
    read_values(stream, layout, *type, Mapped<char>(voxels).data(), count, monitor);
  } else if (type->fits_float32) {
    read_values(stream, layout, *type, Mapped<float>(voxels).data(), count, monitor);
  } else {
    read_values(stream, layout, *type, Mapped<double>(voxels).data(), count, monitor);
  }
  return get(tn_flatten, get(tn_movedim, voxels, -1, 1), 0, 1);
}

// ---- Writing ----

// For a grid that did not come from a NIfTI file.
nifti_1_header new_header(const Grid& grid) {
  nifti_1_header h{};
  h.sizeof_hdr = sizeof h;
  h.dim[0] = 3;
  std::ranges::fill(h.pixdim, 1);
  std::ranges::copy(grid.spacing, h.pixdim + 1);
  if (!grid.placement) return h;
  nifti_dmat44 matrix{};
  for (int row = 0; row < 3; ++row) {
    for (int c = 0; c < 3; ++c) matrix.m[row][c] = grid.placement->steps[c][row];
    matrix.m[row][3] = grid.placement->origin[row];
  }
  std::ranges::copy(matrix.m[0], h.srow_x);
  std::ranges::copy(matrix.m[1], h.srow_y);
  std::ranges::copy(matrix.m[2], h.srow_z);
  double q[7];
  nifti_dmat44_to_quatern(matrix, q, q + 1, q + 2, q + 3, q + 4, q + 5, nullptr, nullptr, nullptr,
                          q + 6);
  std::tie(h.quatern_b, h.quatern_c, h.quatern_d, h.qoffset_x, h.qoffset_y, h.qoffset_z,
           h.pixdim[0]) = std::tie(q[0], q[1], q[2], q[3], q[4], q[5], q[6]);
  h.sform_code = h.qform_code = NIFTI_XFORM_SCANNER_ANAT;
  h.xyzt_units = NIFTI_UNITS_MM;
  return h;
}

// Keeps all that places the voxels, and clears all that described the old values.
template <class Header>
std::string header_for(Header header, const Volume& volume) {
  const int64_t channels = volume.channels();
  const tn_dtype dtype = get(tn_tensor_dtype, volume.voxels);
  const auto& [i, j, k] = volume.grid.sizes;
  const Sizes sizes{i, j, k, channels, 1, 1, 1};
  std::memcpy(header.magic, kVersion<Header> == 1 ? "n+1" : "n+2", 4);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    header.dim[axis + 1] = sizes[axis];
    if (header.dim[axis + 1] != sizes[axis])
      fail("a NIfTI-1 axis holds at most 32767 values, got {}", sizes[axis]);
  }
  header.dim[0] = channels > 1 ? 4 : std::min<int64_t>(header.dim[0], 3);
  if (channels > 1 && !(header.pixdim[4] > 0)) header.pixdim[4] = 1;
  header.datatype = std::ranges::find(kStoredTypes, dtype, &StoredType::dtype)->datatype;
  header.bitpix = 8 * tn_dtype_size(dtype);
  header.vox_offset = sizeof header + kExtensionFlagBytes;
  header.scl_slope = 1;
  header.scl_inter = header.cal_min = header.cal_max = 0;
  header.intent_code = NIFTI_INTENT_NONE;
  header.intent_p1 = header.intent_p2 = header.intent_p3 = 0;
  std::ranges::fill(header.intent_name, 0);
  std::ranges::fill(header.descrip, 0);
  std::ranges::fill(header.aux_file, 0);
  if constexpr (kVersion<Header> == 1) header.glmin = header.glmax = 0;
  return bytes_of(header) + std::string(kExtensionFlagBytes, '\0');
}

}  // namespace

std::optional<Volume> read_nifti(const std::string& path, const tn_monitor* monitor) {
  const bool is_image_file = has_extension(path, ".img") || has_extension(path, ".img.gz");
  const std::string header_path = is_image_file ? other_half(path, "hdr", "HDR") : path;
  const Stream stream = opened(header_path);
  std::string start(sizeof(nifti_2_header), '\0');
  const int length = gzread(stream.get(), start.data(), start.size());
  if (length < 0) fail_reading(stream, header_path);
  start.resize(length);
  std::optional<Layout> layout = layout_in<nifti_1_header>(start, header_path);
  if (!layout) layout = layout_in<nifti_2_header>(start, header_path);
  if (!layout) return std::nullopt;
  if (layout->is_pair) {
    REQUIRE(is_header_file(header_path), FORMAT,
            "{}: it is the header of a .hdr and .img pair, but is not named so", path);
    layout->path = other_half(header_path, "img", "IMG");
  }
  return Volume{read_voxels(*layout, monitor), layout->grid};
}

void write_nifti(const Volume& volume, const std::string& path, bool compress,
                 const tn_monitor* monitor) {
  const std::string& kept = volume.grid.nifti_header;
  const std::string header =
      kept.size() == sizeof(nifti_2_header)
          ? header_for(header_from<nifti_2_header>(kept), volume)
          : header_for(kept.empty() ? new_header(volume.grid) : header_from<nifti_1_header>(kept),
                       volume);
  const auto require = [](bool written) {
    REQUIRE(written, IO, "cannot write the file: {}", os::failure_reason());
  };
  // The fastest level: on real numbers, the others gain next to nothing.
  Stream stream = stream_on(path, os::File::Mode::kOverwrite, compress ? "wb1" : "wbT");
  require(stream && gzwrite(stream.get(), header.data(), header.size()) > 0);
  // One channel at a time, since a result is often channels-last, and a whole copy would be large.
  const int64_t channels = volume.channels();
  for (int64_t channel = 0; channel < channels; ++channel) {
    const Mapped<const char> data(
        on_host(get(tn_select, volume.voxels, 0, channel), get(tn_tensor_dtype, volume.voxels)));
    const int64_t bytes = std::ssize(data);
    for (int64_t done = 0; done < bytes; done += kChunkValues) {
      require(gzwrite(stream.get(), &data[done], std::min(kChunkValues, bytes - done)) > 0);
      check(tn_monitor_report(monitor, channel * bytes + done, channels * bytes));
    }
  }
  require(gzclose(stream.release()) == Z_OK);
}

}  // namespace tenon::segment
