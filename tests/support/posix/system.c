#include "support/system.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

// ---- Files ----

FILE* open_file(const char* path, const char* mode) { return fopen(path, mode); }

bool path_exists(const char* path) { return access(path, F_OK) == 0; }

bool is_folder(const char* path) {
  struct stat status;
  return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool make_folder(const char* path) { return mkdir(path, 0777) == 0; }

bool make_temporary_folder(char* path, size_t room) {
  const char* base = getenv("TMPDIR");
  snprintf(path, room, "%s/tenon-XXXXXX", base ? base : "/tmp");
  return mkdtemp(path) != NULL;
}

bool list_folder(const char* path, void (*take)(const char* name, void* user), void* user) {
  DIR* folder = opendir(path);
  if (!folder) return false;
  for (const struct dirent* entry; (entry = readdir(folder));) {
    if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
      take(entry->d_name, user);
  }
  return closedir(folder) == 0;
}

bool remove_path(const char* path) { return remove(path) == 0; }

bool resize_file(const char* path, int64_t size) { return truncate(path, size) == 0; }

bool set_read_only(const char* path, bool read_only) {
  return chmod(path, read_only ? 0400 : 0600) == 0;
}

bool make_link(const char* target, const char* link) { return symlink(target, link) == 0; }

static int pipe_ends[2];

bool fill_pipe(const void* bytes, size_t size, char* path, size_t room) {
  if (pipe(pipe_ends) != 0) return false;
  snprintf(path, room, "/dev/fd/%d", pipe_ends[0]);
  const bool is_full = write(pipe_ends[1], bytes, size) == (ssize_t)size;
  return close(pipe_ends[1]) == 0 && is_full;
}

void close_pipe(void) { close(pipe_ends[0]); }

// ---- Programs ----

enum { kMostCommandBytes = 8192 };

int run_shell(const char* command, const char* log) {
  char line[kMostCommandBytes];
  // A suite that runs itself reads its own output, whichever form its caller asked for.
  const int length =
      snprintf(line, sizeof line, "unset CMOCKA_MESSAGE_OUTPUT; %s >'%s' 2>&1", command, log);
  if (length >= kMostCommandBytes) return -1;
  const int status = system(line);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

int run_logged(const char* program, const char* arguments, const char* log) {
  char command[kMostCommandBytes];
  const int length =
      snprintf(command, sizeof command, "$TENON_TEST_LAUNCHER '%s' %s", program, arguments);
  return length < kMostCommandBytes ? run_shell(command, log) : -1;
}

bool can_fork(void) {
  const char* launcher = getenv("TENON_TEST_LAUNCHER");
  return !launcher || !*launcher;
}

bool succeeds_after_fork(bool (*job)(void* user), void* user, unsigned seconds) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(seconds);
    _exit(!job(user));
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

void default_variable(const char* name, const char* value) { setenv(name, value, 0); }

// ---- Memory ----

#if defined(__linux__)
static struct rlimit usual_limit;

bool cap_growth(size_t bytes) {
  if (usual_limit.rlim_max == 0 && getrlimit(RLIMIT_AS, &usual_limit) != 0) return false;
  FILE* file = fopen("/proc/self/statm", "r");
  if (!file) return false;
  unsigned long pages = 0;
  const bool is_known = fscanf(file, "%lu", &pages) == 1;
  fclose(file);
  const struct rlimit cap = {pages * sysconf(_SC_PAGESIZE) + bytes, usual_limit.rlim_max};
  return is_known && setrlimit(RLIMIT_AS, &cap) == 0;
}

void lift_growth_cap(void) {
  if (usual_limit.rlim_max != 0) setrlimit(RLIMIT_AS, &usual_limit);
}

static void choose_pages(void* start, size_t bytes, bool large) {
  madvise(start, bytes, large ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}
#else
bool cap_growth(size_t bytes) { return bytes > 0; }
void lift_growth_cap(void) {}
static void choose_pages(void* start, size_t bytes, bool large) {
  (void)start, (void)bytes, (void)large;
}
#endif

void* map_zeros(size_t bytes, bool in_large_pages) {
  void* start =
      mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return NULL;
  choose_pages(start, bytes, in_large_pages);
  return start;
}

void unmap_zeros(void* start, size_t bytes) { munmap(start, bytes); }
