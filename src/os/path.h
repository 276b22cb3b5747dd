// The spelling of paths, which are UTF-8 on every system.
#pragma once

#include <string>
#include <string_view>

namespace tenon::os {

#if defined(_WIN32)
// A colon ends a drive's name, or starts the name of a file's hidden stream.
inline constexpr std::string_view kSeparators = "/\\:";
#else
inline constexpr std::string_view kSeparators = "/";
#endif

// With its final separator, or empty for the working folder.
inline std::string folder_of(const std::string& path) {
  return path.substr(0, path.find_last_of(kSeparators) + 1);
}

// Whether a path that a file gives stays in the folder that it is relative to, but for links. The
// answer is the same on every system, so a model that opens on one opens on all.
inline bool stays_inside(std::string_view path) {
  const bool has_drive = path.size() > 1 && path[1] == ':';
  if (has_drive || path.find_first_of("/\\") == 0 || path.find('\0') != path.npos) return false;
  for (;; path.remove_prefix(path.find_first_of("/\\") + 1)) {
    const std::string_view part = path.substr(0, path.find_first_of("/\\"));
    // Windows drops the spaces at the end of a name.
    if (part.starts_with("..") && part.find_first_not_of(". ") == part.npos) return false;
    if (part.size() == path.size()) return true;
  }
}

// The same, for a name with no folder before it.
inline bool is_plain_name(std::string_view name) {
  return name.find_first_of("/\\") == name.npos && stays_inside(name);
}

}  // namespace tenon::os
