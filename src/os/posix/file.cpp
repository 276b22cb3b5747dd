#include "os/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>
#include <tuple>
#include <utility>

#include "os/path.h"

namespace tenon::os {
namespace {

FileStatus summary_of(const struct stat& status) noexcept {
  return {S_ISREG(status.st_mode), S_ISDIR(status.st_mode), status.st_size};
}

int flags_of(File::Mode mode) noexcept {
  switch (mode) {
    case File::Mode::kRead: return O_RDONLY | O_NONBLOCK;
    case File::Mode::kCreate:
    case File::Mode::kCreatePrivate: return O_WRONLY | O_CREAT | O_EXCL;
    case File::Mode::kOverwrite: return O_WRONLY | O_CREAT | O_TRUNC;
    default: return O_RDONLY;
  }
}

template <class Step>
int64_t transfer(int64_t count, const Step& step) noexcept {
  // macOS refuses more than INT_MAX bytes in one call.
  constexpr int64_t kMost = 1 << 30;
  int64_t done = 0;
  while (done < count) {
    const ssize_t moved = step(done, std::min(count - done, kMost));
    if (moved == 0) break;
    if (moved < 0 && errno != EINTR) return -1;
    if (moved > 0) done += moved;
  }
  return done;
}

}  // namespace

std::string failure_reason() { return std::generic_category().message(errno); }

std::optional<FileStatus> status_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return summary_of(status);
}

bool may_write(const std::string& path) {
  return faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0;
}

std::optional<std::string> real_path(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> resolved(realpath(path.c_str(), nullptr), std::free);
  if (!resolved) return std::nullopt;
  return resolved.get();
}

std::optional<std::string> follow_links(std::string path) {
  for (int hops = 0; hops < 40; ++hops) {
    char target[PATH_MAX];
    const ssize_t length = readlink(path.c_str(), target, sizeof target);
    if (length <= 0) return path;
    path = (target[0] == '/' ? "" : folder_of(path)).append(target, length);
  }
  errno = ELOOP;
  return std::nullopt;
}

bool move_file(const std::string& from, const std::string& to) {
  return std::rename(from.c_str(), to.c_str()) == 0;
}

bool link_file(const std::string& from, const std::string& to) {
  return link(from.c_str(), to.c_str()) == 0;
}

void remove_file(const std::string& path) noexcept { unlink(path.c_str()); }

void flush_folder(const std::string& path) noexcept {
  if (const File folder(path, File::Mode::kRead); folder) folder.flush();
}

std::optional<std::string> create_temporary_folder(const std::string& prefix) {
  std::string path = prefix + "XXXXXX";
  if (!mkdtemp(path.data())) return std::nullopt;
  return path;
}

int64_t process_id() noexcept { return getpid(); }

File::File(const std::string& path, Mode mode)
    : descriptor_(open(path.c_str(), flags_of(mode) | O_CLOEXEC,
                       mode == Mode::kCreatePrivate ? 0600 : 0666)) {}

std::optional<FileStatus> File::status() const noexcept {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) return std::nullopt;
  return summary_of(status);
}

int64_t File::read_at(int64_t offset, int64_t count, void* into) const noexcept {
  return transfer(count, [&](int64_t done, int64_t bytes) {
    return pread(descriptor_, static_cast<char*>(into) + done, bytes, offset + done);
  });
}

int64_t File::read_next(int64_t count, void* into) const noexcept {
  return transfer(count, [&](int64_t done, int64_t bytes) {
    return read(descriptor_, static_cast<char*>(into) + done, bytes);
  });
}

bool File::write_at(int64_t offset, std::string_view bytes) const noexcept {
  return std::ssize(bytes) == transfer(std::ssize(bytes), [&](int64_t done, int64_t count) {
           return pwrite(descriptor_, bytes.data() + done, count, offset + done);
         });
}

void File::take_permissions_of(const std::string& path) const {
  struct stat old {};
  if (stat(path.c_str(), &old) != 0) return;
  // Only root may give a file away, and some file systems have no owners or modes at all.
  if (fchown(descriptor_, old.st_uid, old.st_gid) != 0)
    std::ignore = fchown(descriptor_, -1, old.st_gid);
  fchmod(descriptor_, old.st_mode & 0777);
}

bool File::flush() const noexcept {
#if defined(F_FULLFSYNC)
  // macOS's fsync leaves the data in the drive's cache.
  if (fcntl(descriptor_, F_FULLFSYNC) == 0) return true;
#endif
  return fsync(descriptor_) == 0;
}

bool File::close() noexcept {
  return descriptor_ < 0 || ::close(std::exchange(descriptor_, -1)) == 0;
}

void* File::map(int64_t bytes) const noexcept {
  void* const start =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor_, 0);
  return start == MAP_FAILED ? nullptr : start;
}

void unmap_file(void* start, int64_t bytes) noexcept { munmap(start, bytes); }

void forget_mapped_pages(const char* start, int64_t bytes) noexcept {
  const auto page = static_cast<int64_t>(sysconf(_SC_PAGESIZE));
  const auto lead = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(start) % page);
  if (bytes - lead < page) return;
  madvise(const_cast<char*>(start + lead), (bytes - lead) / page * page, MADV_DONTNEED);
}

}  // namespace tenon::os
