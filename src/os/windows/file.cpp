#include "os/file.h"

#include <fcntl.h>
#include <io.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>
#include <vector>

#include "os/path.h"
#include "os/windows/system.h"

namespace tenon::os {
namespace {

// As on POSIX, others may write, rename or delete what Tenon has open.
constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

struct Opened {
  // The default flag lets it open a folder.
  Opened(const std::wstring& path, DWORD access, DWORD creation = OPEN_EXISTING,
         DWORD flags = FILE_FLAG_BACKUP_SEMANTICS) noexcept
      : handle(CreateFileW(path.c_str(), access, kShareAll, nullptr, creation, flags, nullptr)) {
    checked(handle != INVALID_HANDLE_VALUE);
  }
  Opened(const Opened&) = delete;
  Opened& operator=(const Opened&) = delete;
  ~Opened() {
    if (*this) CloseHandle(handle);
  }
  explicit operator bool() const noexcept { return handle != INVALID_HANDLE_VALUE; }

  HANDLE handle;
};

HANDLE handle_of(const File& file) noexcept {
  return reinterpret_cast<HANDLE>(_get_osfhandle(file.descriptor()));
}

std::optional<FileStatus> summary_of(HANDLE file) noexcept {
  if (GetFileType(file) != FILE_TYPE_DISK) return FileStatus{false, false, 0};
  FILE_STANDARD_INFO info{};
  if (!checked(GetFileInformationByHandleEx(file, FileStandardInfo, &info, sizeof info)))
    return std::nullopt;
  return FileStatus{info.Directory == 0, info.Directory != 0, info.EndOfFile.QuadPart};
}

OVERLAPPED place_at(int64_t offset) noexcept {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return place;
}

template <class Step>
int64_t transfer(int64_t count, const Step& step) noexcept {
  // A network drive can fail a much larger request.
  constexpr int64_t kMost = 16 << 20;
  int64_t done = 0;
  while (done < count) {
    DWORD moved = 0;
    const bool succeeded = step(done, static_cast<DWORD>(std::min(count - done, kMost)), &moved);
    if (!checked(succeeded || GetLastError() == ERROR_HANDLE_EOF ||
                 GetLastError() == ERROR_BROKEN_PIPE))
      return -1;
    if (moved == 0) break;
    done += moved;
  }
  return done;
}

// Windows calls a read of a folder an invalid function.
template <class Step>
int64_t read_from(const File& file, int64_t count, const Step& step) noexcept {
  const int64_t done = transfer(count, step);
  if (done >= 0) return done;
  const int cause = errno;
  errno = file.status().value_or(FileStatus{}).is_folder ? EISDIR : cause;
  return done;
}

std::string unique_suffix() {
  static std::atomic<uint64_t> count{0};
  return std::to_string(GetCurrentProcessId()) + '-' + std::to_string(GetTickCount64() + count++);
}

// NTFS can do this since Windows 10.
bool rename_over_open_file(const std::wstring& from, const std::wstring& to) {
  constexpr DWORD kReplaceAsPosixDoes = 3;
  constexpr auto kRenameWithFlags = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
  const Opened file(from, DELETE);
  const size_t name_bytes = to.size() * sizeof(wchar_t);
  std::vector<char> request(sizeof(FILE_RENAME_INFO) + name_bytes);
  reinterpret_cast<FILE_RENAME_INFO*>(request.data())->FileNameLength = name_bytes;
  std::memcpy(request.data(), &kReplaceAsPosixDoes, sizeof kReplaceAsPosixDoes);
  std::memcpy(&request[offsetof(FILE_RENAME_INFO, FileName)], to.data(), name_bytes);
  return file &&
         SetFileInformationByHandle(file.handle, kRenameWithFlags, request.data(), request.size());
}

}  // namespace

std::string failure_reason() {
  switch (errno) {
    case EBUSY: return "Another program has it open";
    case EILSEQ: return "Windows does not allow that name";
    default: return std::generic_category().message(errno);
  }
}

std::optional<FileStatus> status_of(const std::string& path) {
  const Opened file(system_path(path), 0);
  return file ? summary_of(file.handle) : std::nullopt;
}

bool may_write(const std::string& path) {
  // A file that is only in use can still be replaced.
  return Opened(system_path(path), FILE_WRITE_DATA) || errno == EBUSY;
}

std::optional<std::string> real_path(const std::string& path) {
  const std::wstring given = system_path(path);
  const Opened file(given, 0);
  if (!file) return std::nullopt;
  const std::wstring found = text_from([&](wchar_t* into, DWORD room) {
    return GetFinalPathNameByHandleW(file.handle, into, room, FILE_NAME_NORMALIZED);
  });
  // Some drivers, as for disks in memory, cannot name their files.
  const std::string name = narrow(found.empty() ? given : found);
  if (name.starts_with(R"(\\?\UNC\)")) return '\\' + name.substr(7);
  return name.starts_with(R"(\\?\)") ? name.substr(4) : name;
}

std::optional<std::string> follow_links(std::string path) {
  if (std::optional<std::string> real = real_path(path)) return real;
  if (errno != ENOENT) return std::nullopt;
  return path;
}

bool move_file(const std::string& from, const std::string& to) {
  const std::wstring source = system_path(from);
  const std::wstring target = system_path(to);
  const auto move = [](const std::wstring& a, const std::wstring& b) {
    return checked(
        MoveFileExW(a.c_str(), b.c_str(), MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH));
  };
  if (move(source, target) || rename_over_open_file(source, target)) return true;
  // FAT and network drives cannot replace a file that is open, but they can rename it.
  const std::optional<FileStatus> old = status_of(to);
  if (!old || !old->is_regular) return move(source, target);
  const std::wstring aside = system_path(folder_of(to) + ".tenon-old-" + unique_suffix());
  if (!move(target, aside)) return false;
  if (move(source, target)) {
    const Opened doomed(aside, DELETE, OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE);
    return true;
  }
  const int cause = errno;
  move(aside, target);
  errno = cause;
  return false;
}

bool link_file(const std::string& from, const std::string& to) {
  return checked(CreateHardLinkW(system_path(to).c_str(), system_path(from).c_str(), nullptr));
}

void remove_file(const std::string& path) noexcept {
  try {
    DeleteFileW(system_path(path).c_str());
  } catch (const std::bad_alloc&) {
    errno = ENOMEM;
  }
}

// move_file writes through.
void flush_folder(const std::string& /*path*/) noexcept {}

std::optional<std::string> create_temporary_folder(const std::string& prefix) {
  do {
    std::string path = prefix + unique_suffix();
    if (checked(CreateDirectoryW(system_path(path).c_str(), nullptr))) return path;
  } while (errno == EEXIST);
  return std::nullopt;
}

int64_t process_id() noexcept { return GetCurrentProcessId(); }

File::File(const std::string& path, Mode mode) {
  const bool reads = mode == Mode::kRead || mode == Mode::kReadStream;
  const bool creates = mode == Mode::kCreate || mode == Mode::kCreatePrivate;
  const std::wstring name = system_path(path);
  Opened file(name, reads ? GENERIC_READ : GENERIC_WRITE,
              creates ? CREATE_NEW : (mode == Mode::kOverwrite ? CREATE_ALWAYS : OPEN_EXISTING),
              reads ? FILE_FLAG_BACKUP_SEMANTICS : FILE_ATTRIBUTE_NORMAL);
  if (!file) return;
  descriptor_ = _open_osfhandle(reinterpret_cast<intptr_t>(file.handle),
                                _O_BINARY | _O_NOINHERIT | (reads ? _O_RDONLY : _O_WRONLY));
  if (descriptor_ >= 0) file.handle = INVALID_HANDLE_VALUE;
}

std::optional<FileStatus> File::status() const noexcept { return summary_of(handle_of(*this)); }

int64_t File::read_at(int64_t offset, int64_t count, void* into) const noexcept {
  return read_from(*this, count, [&](int64_t done, DWORD bytes, DWORD* moved) {
    OVERLAPPED place = place_at(offset + done);
    return ReadFile(handle_of(*this), static_cast<char*>(into) + done, bytes, moved, &place);
  });
}

int64_t File::read_next(int64_t count, void* into) const noexcept {
  return read_from(*this, count, [&](int64_t done, DWORD bytes, DWORD* moved) {
    return ReadFile(handle_of(*this), static_cast<char*>(into) + done, bytes, moved, nullptr);
  });
}

bool File::write_at(int64_t offset, std::string_view bytes) const noexcept {
  return std::ssize(bytes) ==
         transfer(std::ssize(bytes), [&](int64_t done, DWORD count, DWORD* moved) {
           OVERLAPPED place = place_at(offset + done);
           return WriteFile(handle_of(*this), bytes.data() + done, count, moved, &place);
         });
}

void File::take_permissions_of(const std::string& path) const {
  const std::wstring old = system_path(path);
  DWORD size = 0;
  GetFileSecurityW(old.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &size);
  std::vector<char> security(size);
  if (!GetFileSecurityW(old.c_str(), DACL_SECURITY_INFORMATION, security.data(), size, &size))
    return;
  // A network drive may let a user write a file, and not change its permissions.
  const HANDLE own = ReOpenFile(handle_of(*this), WRITE_DAC, kShareAll, 0);
  if (own == INVALID_HANDLE_VALUE) return;
  SetKernelObjectSecurity(own, DACL_SECURITY_INFORMATION, security.data());
  CloseHandle(own);
}

bool File::flush() const noexcept { return checked(FlushFileBuffers(handle_of(*this))); }

bool File::close() noexcept {
  return descriptor_ < 0 || _close(std::exchange(descriptor_, -1)) == 0;
}

void* File::map(int64_t bytes) const noexcept {
  const HANDLE section =
      CreateFileMappingW(handle_of(*this), nullptr, PAGE_WRITECOPY, 0, 0, nullptr);
  if (!checked(section != nullptr)) return nullptr;
  void* const start = MapViewOfFile(section, FILE_MAP_COPY, 0, 0, bytes);
  checked(start != nullptr);
  CloseHandle(section);
  return start;
}

void unmap_file(void* start, int64_t /*bytes*/) noexcept { UnmapViewOfFile(start); }

// Unlocking pages that are not locked takes them out of the working set.
void forget_mapped_pages(const char* start, int64_t bytes) noexcept {
  VirtualUnlock(const_cast<char*>(start), bytes);
}

}  // namespace tenon::os
