#include "cases.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "os/disk.h"
#include "text.h"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;

std::string ending_among(const std::string& path, std::initializer_list<std::string_view> endings) {
  for (const std::string_view ending : endings) {
    if (has_extension(path, ending)) return path.substr(path.size() - ending.size());
  }
  return "";
}

}  // namespace

std::string mask_extension(const std::string& path) {
  return ending_among(path, {".nii.gz", ".nii", ".nrrd", ".mha"});
}

std::vector<Case> batch_of(const Arguments& arguments) {
  if (arguments.inputs.size() != 1 || !os::disk::is_directory(arguments.inputs[0])) return {};
  constexpr size_t kDigits = 4;
  std::map<std::string, Case> found;
  for (const fs::path& path : os::disk::entries(arguments.inputs[0])) {
    const std::string file = path.filename().string();
    const std::string saved = mask_extension(file);
    const std::string ending =
        saved.empty() ? ending_among(file, {".hdr", ".mhd", ".nhdr"}) : saved;
    const std::string stem = file.substr(0, file.size() - ending.size());
    const size_t mark = stem.find_last_not_of("0123456789");
    if (file.starts_with('.') || ending.empty() || mark == stem.npos || mark == 0 ||
        stem[mark] != '_' || stem.size() - mark != kDigits + 1)
      continue;
    Case& scan = found[stem.substr(0, mark)];
    scan.name = stem.substr(0, mark);
    const size_t modality = std::stoul(stem.substr(mark + 1));
    scan.inputs.resize(std::max(scan.inputs.size(), modality + 1));
    if (!scan.inputs[modality].empty())
      fail("{} and {} are the same case and modality", scan.inputs[modality], path.string());
    scan.inputs[modality] = path.string();
    if (modality == 0 || scan.mask.empty())
      scan.mask =
          (fs::path(arguments.destination) / (scan.name + (saved.empty() ? ".nii.gz" : saved)))
              .string();
  }
  std::vector<Case> cases;
  cases.reserve(found.size());
  for (auto& [name, scan] : found) cases.push_back(std::move(scan));
  return cases;
}

}  // namespace tenon::cli
