// What std::filesystem asks of the disk. MinGW's own functions go wrong past 260 characters, where
// a file seems absent and a folder lists another's names, so Windows has these in their place.
#pragma once

#include <filesystem>
#include <vector>

namespace tenon::os::disk {

using Path = std::filesystem::path;

#if defined(_WIN32)
bool exists(const Path& path);
bool exists(const Path& path, std::error_code& error);
bool is_directory(const Path& path);
bool is_regular_file(const Path& path);
bool is_regular_file(const Path& path, std::error_code& error);
uintmax_t file_size(const Path& path, std::error_code& error);
bool equivalent(const Path& a, const Path& b, std::error_code& error);
Path canonical(const Path& path);
// Both must exist.
Path relative(const Path& path, const Path& base, std::error_code& error);
bool create_directory(const Path& path, std::error_code& error);
void create_directories(const Path& path);
bool remove(const Path& path, std::error_code& error);
void remove_all(const Path& path, std::error_code& error);

bool has_entry(const Path& path);
std::vector<Path> entries(const Path& folder, std::error_code& error);
Path openable(const Path& path);
#else
using std::filesystem::canonical;
using std::filesystem::create_directories;
using std::filesystem::create_directory;
using std::filesystem::equivalent;
using std::filesystem::exists;
using std::filesystem::file_size;
using std::filesystem::is_directory;
using std::filesystem::is_regular_file;
using std::filesystem::relative;
using std::filesystem::remove;
using std::filesystem::remove_all;

// As `exists`, but a link counts even if its file is gone.
inline bool has_entry(const Path& path) { return exists(std::filesystem::symlink_status(path)); }

// The paths of what a folder holds, in no order.
inline std::vector<Path> entries(const Path& folder, std::error_code& error) {
  std::vector<Path> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error))
    paths.push_back(entry.path());
  return paths;
}

// The form of a path to give to a stream, or to another library.
inline Path openable(const Path& path) { return path; }
#endif

inline std::vector<Path> entries(const Path& folder) {
  std::error_code error;
  std::vector<Path> paths = entries(folder, error);
  if (error) throw std::filesystem::filesystem_error("cannot list the folder", folder, error);
  return paths;
}

}  // namespace tenon::os::disk
