// All that the suites need of the system, beyond C and POSIX threads. posix/ and windows/ each
// define it. Paths are UTF-8, and a function that gives a bool gives false when it fails.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#if defined(_WIN32)
enum { kOnWindows = true };
#define TAKES_FORMAT __attribute__((format(gnu_printf, 1, 2)))
#else
enum { kOnWindows = false };
#define TAKES_FORMAT __attribute__((format(printf, 1, 2)))
#endif

// ---- Files ----

FILE* open_file(const char* path, const char* mode);
bool path_exists(const char* path);
// A link to a folder is no folder.
bool is_folder(const char* path);
bool make_folder(const char* path);
// Makes a new folder among the system's temporary files, and writes its absolute path.
bool make_temporary_folder(char* path, size_t room);
// Calls `take` with each name in the folder, but for "." and "..".
bool list_folder(const char* path, void (*take)(const char* name, void* user), void* user);
// A file, a link or an empty folder.
bool remove_path(const char* path);
// What the file gains reads as zeros, and takes no room on the disk.
bool resize_file(const char* path, int64_t size);
bool set_read_only(const char* path, bool read_only);
// A symbolic link to a file, which need not exist. Windows lets only some users make one, and Wine
// none.
bool make_link(const char* target, const char* link);
// Writes the path of a pipe that gives these few bytes, until `close_pipe`. Not on Windows.
bool fill_pipe(const void* bytes, size_t size, char* path, size_t room);
void close_pipe(void);

// ---- Programs ----

// Runs a program of the build, and gives its exit status, or -1. Single quotes group `arguments`.
// What it prints goes to the file `log`. Under an emulator, TENON_TEST_LAUNCHER names that.
int run_logged(const char* program, const char* arguments, const char* log);
// The same for a command of the POSIX shell. Windows has none.
int run_shell(const char* command, const char* log);
// Windows makes no copies of a process, and qemu 7 fails when a copy starts a thread.
bool can_fork(void);
// Whether the job gives true in a copy of this process, within that time.
bool succeeds_after_fork(bool (*job)(void* user), void* user, unsigned seconds);
// Sets an environment variable that is not set yet.
void default_variable(const char* name, const char* value);

// ---- Memory ----

// From now on the process may grow by that much. Only Linux has such a limit; elsewhere this does
// nothing.
bool cap_growth(size_t bytes);
void lift_growth_cap(void);

// Zeros that cost nothing until they are written, or NULL. Large pages make them quick to read.
void* map_zeros(size_t bytes, bool in_large_pages);
void unmap_zeros(void* start, size_t bytes);
