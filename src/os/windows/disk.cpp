#include "os/disk.h"

#include <cerrno>
#include <memory>
#include <tuple>

#include "os/file.h"
#include "os/windows/system.h"

namespace tenon::os::disk {
namespace {

std::string text_of(const Path& path) { return narrow(path.native()); }

// Gives `succeeded` back, and without it reports errno.
bool reported(bool succeeded, std::error_code& error) noexcept {
  error.assign(succeeded ? 0 : errno, std::generic_category());
  return succeeded;
}

DWORD attributes_of(const Path& path) { return GetFileAttributesW(openable(path).c_str()); }

// The volume, and the file's number there.
std::optional<std::tuple<DWORD, DWORD, DWORD>> identity_of(const Path& path) {
  const HANDLE file = CreateFileW(openable(path).c_str(), 0, 0, nullptr, OPEN_EXISTING,
                                  FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  if (!checked(file != INVALID_HANDLE_VALUE)) return std::nullopt;
  BY_HANDLE_FILE_INFORMATION info{};
  const bool is_known = checked(GetFileInformationByHandle(file, &info));
  CloseHandle(file);
  if (!is_known) return std::nullopt;
  return std::tuple(info.dwVolumeSerialNumber, info.nFileIndexHigh, info.nFileIndexLow);
}

}  // namespace

Path openable(const Path& path) { return system_path(text_of(path)); }

bool has_entry(const Path& path) { return attributes_of(path) != INVALID_FILE_ATTRIBUTES; }

bool exists(const Path& path) { return status_of(text_of(path)).has_value(); }

bool exists(const Path& path, std::error_code& error) {
  error.clear();
  return disk::exists(path);
}

bool is_directory(const Path& path) {
  return status_of(text_of(path)).value_or(FileStatus{}).is_folder;
}

bool is_regular_file(const Path& path) {
  return status_of(text_of(path)).value_or(FileStatus{}).is_regular;
}

bool is_regular_file(const Path& path, std::error_code& error) {
  error.clear();
  return disk::is_regular_file(path);
}

uintmax_t file_size(const Path& path, std::error_code& error) {
  const std::optional<FileStatus> status = status_of(text_of(path));
  if (status) errno = status->is_folder ? EISDIR : EINVAL;
  return reported(status && status->is_regular, error) && status ? status->size : 0;
}

bool equivalent(const Path& a, const Path& b, std::error_code& error) {
  const auto first = identity_of(a);
  const auto second = first ? identity_of(b) : std::nullopt;
  return reported(second.has_value(), error) && first == second;
}

Path canonical(const Path& path) {
  if (const std::optional<std::string> real = real_path(text_of(path))) return wide(*real);
  const std::error_code error(errno, std::generic_category());
  throw std::filesystem::filesystem_error("cannot find the path", path, error);
}

Path relative(const Path& path, const Path& base, std::error_code& error) {
  const std::optional<std::string> inner = real_path(text_of(path));
  const std::optional<std::string> outer = inner ? real_path(text_of(base)) : std::nullopt;
  reported(outer.has_value(), error);
  return inner && outer ? Path(wide(*inner)).lexically_relative(wide(*outer)) : Path();
}

bool create_directory(const Path& path, std::error_code& error) {
  if (reported(checked(CreateDirectoryW(openable(path).c_str(), nullptr)), error)) return true;
  if (disk::is_directory(path)) error.clear();
  return false;
}

void create_directories(const Path& path) {
  if (path.empty() || disk::is_directory(path)) return;
  // A drive that does not exist is its own parent.
  if (path.has_relative_path()) disk::create_directories(path.parent_path());
  std::error_code error;
  disk::create_directory(path, error);
  if (error) throw std::filesystem::filesystem_error("cannot create directories", path, error);
}

bool remove(const Path& path, std::error_code& error) {
  const Path name = openable(path);
  return reported(checked(DeleteFileW(name.c_str()) || RemoveDirectoryW(name.c_str())), error);
}

void remove_all(const Path& path, std::error_code& error) {
  // A link to a folder goes, and what that folder holds stays.
  const DWORD kind =
      attributes_of(path) & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT);
  if (kind == FILE_ATTRIBUTE_DIRECTORY) {
    for (const Path& entry : entries(path, error)) disk::remove_all(entry, error);
  }
  disk::remove(path, error);
}

std::vector<Path> entries(const Path& folder, std::error_code& error) {
  std::vector<Path> paths;
  std::wstring pattern = system_path(text_of(folder));
  // Without a folder, the pattern would list the root of the drive.
  errno = ENOENT;
  if (!reported(!pattern.empty(), error)) return paths;
  pattern += pattern.ends_with(L'\\') ? L"*" : L"\\*";
  WIN32_FIND_DATAW entry;
  const HANDLE search = FindFirstFileW(pattern.c_str(), &entry);
  if (!reported(checked(search != INVALID_HANDLE_VALUE), error)) return paths;
  const std::unique_ptr<void, decltype(&FindClose)> closer(search, FindClose);
  do {
    const std::wstring_view name = entry.cFileName;
    if (name != L"." && name != L"..") paths.push_back(folder / name);
  } while (FindNextFileW(search, &entry));
  return paths;
}

}  // namespace tenon::os::disk
