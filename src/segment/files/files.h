// Volumes in files.
#pragma once

#include "segment/volume.h"

namespace tenon::segment {

Volume load_volume(const std::string& path, const tn_monitor* monitor);
void save_volume(const Volume& volume, const std::string& path, const tn_monitor* monitor);
void save_picture(const Volume& scan, const Volume& mask, const std::string& path);

// The readers give nothing for a file of another format. The writers take voxels of a type that
// viewers read, and their errors do not name the file.
std::optional<Volume> read_nifti(const std::string& path, const tn_monitor* monitor);
void write_nifti(const Volume& volume, const std::string& path, bool compress,
                 const tn_monitor* monitor);
// NRRD, MetaImage and DICOM, in a build with ITK.
std::optional<Volume> read_with_itk(const std::string& path);
Volume read_dicom_series(const std::string& folder, const tn_monitor* monitor);
void write_with_itk(const Volume& volume, const std::string& path, bool as_nrrd);

}  // namespace tenon::segment
