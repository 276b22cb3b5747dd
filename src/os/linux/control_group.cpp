#include "os/linux/control_group.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstring>
#include <string_view>
#include <utility>

#include "core/function_ref.h"
#include "os/machine.h"

// Nothing here allocates or throws, since the default device is made by calls that cannot fail.
namespace tenon::os {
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

bool lists(char* controllers, std::string_view wanted) noexcept {
  while (*controllers) {
    if (std::string_view(take_field(controllers, ",")) == wanted) return true;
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

// One group's folder.
struct Group {
  void read(const char* name, FunctionRef<void(char*)> visit) const noexcept {
    char path[PATH_MAX];
    std::snprintf(path, sizeof path, "%.*s%.*s/%s", static_cast<int>(mount.size()), mount.data(),
                  static_cast<int>(below.size()), below.data(), name);
    for_each_line(path, visit);
  }
  int64_t number(const char* name, long long fallback) const noexcept {
    read(name, [&](char* line) { std::sscanf(line, "%lld", &fallback); });
    return fallback;
  }

  std::string_view mount;
  std::string_view below;
  bool is_version_2;
};
using VisitGroup = FunctionRef<void(const Group&)>;

// From `group` up, in every mount of its hierarchy.
void visit_upward(std::string_view controller, std::string_view group, bool is_version_2,
                  VisitGroup visit) noexcept {
  // ID PARENT DEVICE ROOT MOUNT OPTIONS... - TYPE SOURCE CONTROLLERS
  for_each_line("/proc/self/mountinfo", [&](char* line) {
    char* type = std::strstr(line, is_version_2 ? " - cgroup2 " : " - cgroup ");
    if (!type || !(is_version_2 || lists(std::strrchr(type, ' ') + 1, controller))) return;
    for (int skipped = 0; skipped < 3; ++skipped) take_field(line, " ");
    std::string_view root = unescaped_path(take_field(line, " "));
    const std::string_view mount = unescaped_path(take_field(line, " "));
    // A container often has only its own part of the hierarchy mounted.
    if (root == "/") root = "";
    if (!group.starts_with(root)) return;
    std::string_view below = group.substr(root.size());
    if (!below.empty() && !below.starts_with('/')) return;
    for (;; below = below.substr(0, below.rfind('/'))) {
      visit({mount, below, is_version_2});
      if (below.empty()) break;
    }
  });
}

void for_each_group(std::string_view controller, VisitGroup visit) noexcept {
  // ID:CONTROLLERS:GROUP, where version 2 has no controllers.
  for_each_line("/proc/self/cgroup", [&](char* line) {
    take_field(line, ":");
    char* controllers = take_field(line, ":");
    const bool is_version_2 = *controllers == '\0';
    if (is_version_2 || lists(controllers, controller))
      visit_upward(controller, line, is_version_2, visit);
  });
}

int64_t used_memory(const Group& group) noexcept {
  int64_t used = group.number(group.is_version_2 ? "memory.current" : "memory.usage_in_bytes", 0);
  group.read("memory.stat", [&](char* line) {
    std::string_view key = take_field(line, " ");
    // Version 1 counts the groups below only in its totals.
    if (!group.is_version_2) key = key.starts_with("total_") ? key.substr(6) : "";
    long long bytes = 0;
    if (key == "active_file" || key == "inactive_file") std::sscanf(line, "%lld", &bytes);
    used -= std::min<int64_t>(bytes, used);
  });
  return used;
}

}  // namespace

int64_t cpu_quota() noexcept {
  int64_t tightest = INT64_MAX;
  for_each_group("cpu", [&](const Group& group) {
    long long quota = 0;
    long long period = group.is_version_2 ? 0 : group.number("cpu.cfs_period_us", 0);
    group.read(group.is_version_2 ? "cpu.max" : "cpu.cfs_quota_us",
               [&](char* line) { std::sscanf(line, "%lld %lld", &quota, &period); });
    if (quota > 0 && period > 0) tightest = std::min<int64_t>(tightest, (quota - 1) / period + 1);
  });
  return tightest;
}

MemoryQuota memory_quota() noexcept {
  // Version 1 writes "no limit" as a number just below 2^63.
  constexpr int64_t kUnlimited = int64_t{1} << 62;
  MemoryQuota tightest;
  for_each_group("memory", [&](const Group& group) {
    const int64_t limit = group.is_version_2 ? std::min(group.number("memory.max", kUnlimited),
                                                        group.number("memory.high", kUnlimited))
                                             : group.number("memory.limit_in_bytes", kUnlimited);
    if (limit < 0 || limit >= kUnlimited) return;
    tightest.limit = std::min(tightest.limit, limit);
    tightest.left = std::min(tightest.left, limit - used_memory(group));
  });
  return tightest;
}

}  // namespace tenon::os
