// Files, by UTF-8 path. A call that fails sets errno, on Windows too.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tenon::os {

// What errno says.
std::string failure_reason();

struct FileStatus {
  bool is_regular;
  bool is_folder;
  int64_t size;
};
// These follow links.
std::optional<FileStatus> status_of(const std::string& path);
bool may_write(const std::string& path);
// Absolute, and without links. The file must exist.
std::optional<std::string> real_path(const std::string& path);
// The file that a write to `path` would change, which need not exist yet.
std::optional<std::string> follow_links(std::string path);

// Puts `from` in the place of any file at `to`, in one step. Whoever has the old file open or
// mapped keeps its content.
bool move_file(const std::string& from, const std::string& to);
bool link_file(const std::string& from, const std::string& to);
void remove_file(const std::string& path) noexcept;
// Gets the folder's names onto the disk, where the system has a way.
void flush_folder(const std::string& path) noexcept;
// Makes a folder whose path starts with `prefix`, and gives that path.
std::optional<std::string> create_temporary_folder(const std::string& prefix);
int64_t process_id() noexcept;

// An open file, or false after a failure to open one. No child process inherits it.
class File {
 public:
  enum class Mode {
    kRead,
    kReadStream,  // also waits for a pipe's writer
    kCreate,      // fails if it exists
    kCreatePrivate,
    kOverwrite,
    kSettle,  // for take_permissions_of and flush
  };
  File(const std::string& path, Mode mode);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { close(); }
  explicit operator bool() const noexcept { return descriptor_ >= 0; }

  std::optional<FileStatus> status() const noexcept;
  // These give fewer bytes only at the end, and -1 on failure. Threads may share the first.
  int64_t read_at(int64_t offset, int64_t count, void* into) const noexcept;
  int64_t read_next(int64_t count, void* into) const noexcept;
  bool write_at(int64_t offset, std::string_view bytes) const noexcept;
  // Gives it the owner and permissions of that file, as far as the system allows.
  void take_permissions_of(const std::string& path) const;
  // Gets it onto the disk.
  bool flush() const noexcept;
  bool close() noexcept;

  // The first `bytes`, as pages that are copied when written. They outlive the File.
  void* map(int64_t bytes) const noexcept;

  // The C library's descriptor. After `release`, the caller closes it.
  int descriptor() const noexcept { return descriptor_; }
  void release() noexcept { descriptor_ = -1; }

 private:
  int descriptor_ = -1;
};

void unmap_file(void* start, int64_t bytes) noexcept;
// Lets the unchanged pages in that part of a mapping stop being resident.
void forget_mapped_pages(const char* start, int64_t bytes) noexcept;

}  // namespace tenon::os
