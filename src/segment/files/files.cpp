// Chooses a file's format: by its content to read it, and by its name to write it.
#include "segment/files/files.h"

#include "client/staging.h"
#include "client/text.h"

namespace tenon::segment {
namespace {

Tensor storable(const Tensor& voxels) {
  switch (get(tn_tensor_dtype, voxels)) {
    case TN_BOOL: return cast(voxels, TN_UINT8);
    case TN_FLOAT16:
    case TN_BFLOAT16: return cast(voxels, TN_FLOAT32);
    case TN_INT64:
      if (Tensor narrow = cast_if_exact(voxels, TN_INT32)) return narrow;
      return voxels;
    default: return voxels;
  }
}

}  // namespace

Volume load_volume(const std::string& path, const tn_monitor* monitor) {
  const std::optional<os::FileStatus> status = os::status_of(path);
  if (!status) fail_on(path, "read the file");
  std::optional<Volume> volume;
  if (status->is_regular) volume = read_nifti(path, monitor);
  REQUIRE(volume || !(has_extension(path, ".nii") || has_extension(path, ".nii.gz")), FORMAT,
          "{}: it does not start with a whole NIfTI-1 or NIfTI-2 header", path);
  if constexpr (TENON_HAS_ITK) {
    if (status->is_folder) volume = read_dicom_series(path, monitor);
    if (!volume && status->is_regular) volume = read_with_itk(path);
  }
  if (!volume) {
    fail(TN_ERROR_UNIMPLEMENTED, "{}: it is not a scan in {}", path,
         TENON_HAS_ITK ? "NIfTI, NRRD, MetaImage or DICOM"
                       : "NIfTI, and this build lacks ITK, which reads NRRD, MetaImage and DICOM");
  }
  volume->name = path;
  return *volume;
}

void save_volume(const Volume& volume, const std::string& path, const tn_monitor* monitor) {
  const bool is_nifti = has_extension(path, ".nii") || has_extension(path, ".nii.gz");
  const bool is_nrrd = has_extension(path, ".nrrd");
  REQUIRE(
      is_nifti || (TENON_HAS_ITK && (is_nrrd || has_extension(path, ".mha"))), UNIMPLEMENTED,
      "{}: a volume's file ends in {}", path,
      TENON_HAS_ITK ? ".nii, .nii.gz, .nrrd or .mha" : ".nii or .nii.gz in a build without ITK");
  const Volume stored = volume.with_voxels(storable(volume.voxels));
  replace_file(path, [&](const std::string& staged) {
    if (is_nifti) return write_nifti(stored, staged, has_extension(path, ".gz"), monitor);
    if constexpr (TENON_HAS_ITK) write_with_itk(stored, staged, is_nrrd);
  });
}

}  // namespace tenon::segment
