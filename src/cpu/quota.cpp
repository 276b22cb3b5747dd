#include "cpu/quota.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstring>
#include <string_view>
#include <utility>

#include "core/function_ref.h"

// Nothing here allocates or throws, since the default device is made by calls that cannot fail.
namespace tenon::cpu {
namespace {

// The kernel ends every line of these files. One that outgrows the buffer, as an overlay's mount
// can, is about no control group and is skipped.
void for_each_line(const char* path, FunctionRef<void(char*)> visit) noexcept {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  char buffer[PATH_MAX];
  size_t held = 0;
  bool skips = false;
  for (ssize_t count = 0; (count = read(file, buffer + held, sizeof buffer - held)) > 0;) {
    char* line = buffer;
    char* const end = buffer + held + count;
    for (char* stop = nullptr; (stop = std::find(line, end, '\n')) != end; line = stop + 1) {
      *stop = '\0';
      if (!std::exchange(skips, false)) visit(line);
    }
    held = end - line;
    if (held == sizeof buffer) {
      skips = true;
      held = 0;
    }
    std::memmove(buffer, line, held);
  }
  close(file);
}

// Cuts the text up to the next separator off `rest`.
char* take_field(char*& rest, const char* separator) noexcept {
  char* const field = rest;
  rest += std::strcspn(rest, separator);
  if (*rest) *rest++ = '\0';
  return field;
}

bool lists_cpu(char* controllers) noexcept {
  while (*controllers) {
    if (std::string_view(take_field(controllers, ",")) == "cpu") return true;
  }
  return false;
}

// The list of mounts writes a space or a backslash as \ooo.
std::string_view unescaped_path(char* path) noexcept {
  char* to = path;
  for (const char* from = path; *from; ++to) {
    unsigned char code = 0;
    int length = 1;
    *to = std::sscanf(from, "\\%3hho%n", &code, &length) == 1 ? static_cast<char>(code) : *from;
    from += length;
  }
  return {path, to};
}

// The quota of the one group at `mount` + `group`.
int64_t own_quota(std::string_view mount, std::string_view group, bool is_version_2) noexcept {
  long long quota = 0;
  long long period = 0;
  const auto read = [&](const char* name, long long* first) {
    char path[PATH_MAX];
    std::snprintf(path, sizeof path, "%.*s%.*s/%s", static_cast<int>(mount.size()), mount.data(),
                  static_cast<int>(group.size()), group.data(), name);
    for_each_line(path, [&](char* line) { std::sscanf(line, "%lld %lld", first, &period); });
  };
  read(is_version_2 ? "cpu.max" : "cpu.cfs_quota_us", &quota);
  if (!is_version_2) read("cpu.cfs_period_us", &period);
  return quota > 0 && period > 0 ? (quota - 1) / period + 1 : INT64_MAX;
}

// The tightest quota from `group` up, in every mount of its hierarchy.
int64_t inherited_quota(std::string_view group, bool is_version_2) noexcept {
  int64_t tightest = INT64_MAX;
  // ID PARENT DEVICE ROOT MOUNT OPTIONS... - TYPE SOURCE CONTROLLERS
  for_each_line("/proc/self/mountinfo", [&](char* line) {
    char* type = std::strstr(line, is_version_2 ? " - cgroup2 " : " - cgroup ");
    if (!type || !(is_version_2 || lists_cpu(std::strrchr(type, ' ') + 1))) return;
    for (int skipped = 0; skipped < 3; ++skipped) take_field(line, " ");
    std::string_view root = unescaped_path(take_field(line, " "));
    const std::string_view mount = unescaped_path(take_field(line, " "));
    // A container often has only its own part of the hierarchy mounted.
    if (root == "/") root = "";
    if (!group.starts_with(root)) return;
    std::string_view below = group.substr(root.size());
    if (!below.empty() && !below.starts_with('/')) return;
    for (;; below = below.substr(0, below.rfind('/'))) {
      tightest = std::min(tightest, own_quota(mount, below, is_version_2));
      if (below.empty()) break;
    }
  });
  return tightest;
}

}  // namespace

int64_t cpu_quota() noexcept {
  int64_t tightest = INT64_MAX;
  // ID:CONTROLLERS:GROUP, where version 2 has no controllers.
  for_each_line("/proc/self/cgroup", [&](char* line) {
    take_field(line, ":");
    char* controllers = take_field(line, ":");
    const bool is_version_2 = *controllers == '\0';
    if (is_version_2 || lists_cpu(controllers))
      tightest = std::min(tightest, inherited_quota(line, is_version_2));
  });
  return tightest;
}

}  // namespace tenon::cpu
