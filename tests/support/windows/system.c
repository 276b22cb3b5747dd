#include "support/system.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <windows.h>

enum { kRoom = 4096 };

typedef struct {
  wchar_t text[kRoom];
} wide_text;

static wide_text widened(const char* text) {
  wide_text wide = {{0}};
  MultiByteToWideChar(CP_UTF8, 0, text, -1, wide.text, kRoom - 1);
  return wide;
}

static void replace_all(wchar_t* text, wchar_t from, wchar_t to) {
  for (; (text = wcschr(text, from)); ++text) *text = to;
}

// In the form that may pass 260 characters. The tests use no network paths.
static wide_text long_path(const char* path) {
  const wide_text given = widened(path);
  wide_text full = {L"\\\\?\\"};
  GetFullPathNameW(given.text, kRoom - 8, full.text + 4, NULL);
  return full;
}

static DWORD attributes_of(const char* path) {
  const wide_text name = long_path(path);
  return GetFileAttributesW(name.text);
}

// ---- Files ----

FILE* open_file(const char* path, const char* mode) {
  const wide_text name = long_path(path), wide_mode = widened(mode);
  return _wfopen(name.text, wide_mode.text);
}

bool path_exists(const char* path) { return attributes_of(path) != INVALID_FILE_ATTRIBUTES; }

bool is_folder(const char* path) {
  return (attributes_of(path) & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT)) ==
         FILE_ATTRIBUTE_DIRECTORY;
}

bool make_folder(const char* path) {
  const wide_text name = long_path(path);
  return CreateDirectoryW(name.text, NULL);
}

bool make_temporary_folder(char* path, size_t room) {
  wchar_t base[MAX_PATH + 1];
  char narrow[3 * MAX_PATH];
  if (!GetTempPathW(MAX_PATH + 1, base) ||
      !WideCharToMultiByte(CP_UTF8, 0, base, -1, narrow, sizeof narrow, NULL, NULL))
    return false;
  // Tests write paths into JSON, where a backslash would need another.
  for (char* at = narrow; (at = strchr(at, '\\'));) *at = '/';
  for (int attempt = 0;; ++attempt) {
    snprintf(path, room, "%stenon-%lu-%d", narrow, GetCurrentProcessId(), attempt);
    if (make_folder(path)) return true;
    if (GetLastError() != ERROR_ALREADY_EXISTS) return false;
  }
}

bool list_folder(const char* path, void (*take)(const char* name, void* user), void* user) {
  wide_text pattern = long_path(path);
  wcscat(pattern.text, pattern.text[wcslen(pattern.text) - 1] == L'\\' ? L"*" : L"\\*");
  WIN32_FIND_DATAW entry;
  const HANDLE search = FindFirstFileW(pattern.text, &entry);
  if (search == INVALID_HANDLE_VALUE) return false;
  do {
    char name[3 * MAX_PATH];
    WideCharToMultiByte(CP_UTF8, 0, entry.cFileName, -1, name, sizeof name, NULL, NULL);
    if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0) take(name, user);
  } while (FindNextFileW(search, &entry));
  return FindClose(search);
}

bool remove_path(const char* path) {
  const wide_text name = long_path(path);
  if (is_folder(path)) return RemoveDirectoryW(name.text);
  return DeleteFileW(name.text) || (set_read_only(path, false) && DeleteFileW(name.text));
}

bool resize_file(const char* path, int64_t size) {
  const wide_text name = long_path(path);
  const HANDLE file = CreateFileW(name.text, GENERIC_WRITE, 0, NULL, OPEN_EXISTING, 0, NULL);
  if (file == INVALID_HANDLE_VALUE) return false;
  DWORD unused = 0;
  DeviceIoControl(file, FSCTL_SET_SPARSE, NULL, 0, NULL, 0, &unused, NULL);
  const bool resized =
      SetFilePointerEx(file, (LARGE_INTEGER){.QuadPart = size}, NULL, FILE_BEGIN) &&
      SetEndOfFile(file);
  return CloseHandle(file) && resized;
}

bool set_read_only(const char* path, bool read_only) {
  const wide_text name = long_path(path);
  return SetFileAttributesW(name.text, read_only ? FILE_ATTRIBUTE_READONLY : FILE_ATTRIBUTE_NORMAL);
}

bool make_link(const char* target, const char* link) {
  const wide_text name = long_path(link);
  wide_text content = widened(target);
  replace_all(content.text, L'/', L'\\');
  // Wine reports success, and makes nothing.
  return CreateSymbolicLinkW(name.text, content.text,
                             SYMBOLIC_LINK_FLAG_ALLOW_UNPRIVILEGED_CREATE) &&
         path_exists(link);
}

bool fill_pipe(const void* bytes, size_t size, char* path, size_t room) {
  (void)bytes, (void)size, (void)path, (void)room;
  return false;
}

void close_pipe(void) {}

// ---- Programs ----

int run_logged(const char* program, const char* arguments, const char* log) {
  char line[kRoom];
  if (snprintf(line, sizeof line, "'%s.exe' %s", program, arguments) >= kRoom) return -1;
  wide_text command = widened(line);
  replace_all(command.text, L'\'', L'"');
  for (size_t i = 0; i < strlen(program) + 1; ++i) {
    if (command.text[i] == L'/') command.text[i] = L'\\';
  }
  const wide_text log_name = long_path(log);
  SECURITY_ATTRIBUTES inherited = {sizeof inherited, NULL, TRUE};
  const HANDLE output = CreateFileW(log_name.text, GENERIC_WRITE, FILE_SHARE_READ, &inherited,
                                    CREATE_ALWAYS, 0, NULL);
  if (output == INVALID_HANDLE_VALUE) return -1;
  STARTUPINFOW start = {.cb = sizeof start,
                        .dwFlags = STARTF_USESTDHANDLES,
                        .hStdOutput = output,
                        .hStdError = output};
  PROCESS_INFORMATION child;
  DWORD status = (DWORD)-1;
  if (CreateProcessW(NULL, command.text, NULL, NULL, TRUE, 0, NULL, NULL, &start, &child)) {
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &status);
    CloseHandle(child.hThread);
    CloseHandle(child.hProcess);
  }
  CloseHandle(output);
  return (int)status;
}

int run_shell(const char* command, const char* log) {
  (void)command, (void)log;
  return -1;
}

bool can_fork(void) { return false; }

bool succeeds_after_fork(bool (*job)(void* user), void* user, unsigned seconds) {
  (void)job, (void)user, (void)seconds;
  return false;
}

void default_variable(const char* name, const char* value) {
  if (!getenv(name)) _putenv_s(name, value);
}

// ---- Memory ----

bool cap_growth(size_t bytes) { return bytes > 0; }
void lift_growth_cap(void) {}

void* map_zeros(size_t bytes, bool in_large_pages) {
  (void)in_large_pages;
  return VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void unmap_zeros(void* start, size_t bytes) {
  (void)bytes;
  VirtualFree(start, 0, MEM_RELEASE);
}
