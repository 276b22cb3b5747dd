#include "scratch.h"

#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness.h"

static char folder[] = "/tmp/tenon-fuzz-XXXXXX";
static bool is_made;
// A folder's path ends in a slash, and comes before the files in it.
static glob_t fixtures;

static int remove_below(const char* path, const struct stat* status, int kind, struct FTW* place) {
  (void)status, (void)kind;
  return place->level > 0 ? remove(path) : 0;
}

static void empty_scratch(void) { nftw(folder, remove_below, 4, FTW_DEPTH | FTW_PHYS); }

static void remove_scratch(void) {
  empty_scratch();
  rmdir(folder);
}

const char* scratch_path(const char* name) {
  static char path[512];
  if (!is_made && (!mkdtemp(folder) || atexit(remove_scratch))) finding("cannot create", folder);
  is_made = true;
  snprintf(path, sizeof path, "%s/%s", folder, name);
  return path;
}

void write_scratch(const char* name, const uint8_t* data, size_t size) {
  // It may be a link to a fixture.
  unlink(scratch_path(name));
  FILE* file = fopen(scratch_path(name), "wbx");
  if (!file || fwrite(data, 1, size, file) != size || fclose(file)) finding("cannot write", name);
}

static void list_fixtures(const char* folders) {
  char pattern[256];
  snprintf(pattern, sizeof pattern, "%s/*", folders);
  if (glob(pattern, GLOB_MARK, NULL, &fixtures)) finding("there are no fixtures", pattern);
  snprintf(pattern, sizeof pattern, "%s/*/*", folders);
  glob(pattern, GLOB_MARK | GLOB_APPEND, NULL, &fixtures);
}

static bool is_folder(const char* fixture) { return fixture[strlen(fixture) - 1] == '/'; }

static const char* find_fixture(const uint8_t* line, size_t length) {
  for (size_t i = 0; i < fixtures.gl_pathc; ++i) {
    const char* path = fixtures.gl_pathv[i];
    if (strlen(path) == length && memcmp(path, line, length) == 0 && !is_folder(path)) return path;
  }
  return NULL;
}

static void link_fixture(const char* fixture, const char* copy) {
  char* target = realpath(fixture, NULL);
  if (!target || (is_folder(fixture) ? mkdir(copy, 0700) : symlink(target, copy)))
    finding("cannot copy", fixture);
  free(target);
}

bool copy_with_change(const char* folders, const uint8_t* data, size_t size) {
  if (!fixtures.gl_pathc) list_fixtures(folders);
  const uint8_t* end = memchr(data, '\n', size);
  const char* changed = end ? find_fixture(data, end - data) : NULL;
  if (!changed) return false;

  const char* name = changed;
  for (const char* part = folders; part; part = strchr(part + 1, '/')) name = strchr(name, '/') + 1;
  const size_t prefix = name - changed;
  scratch_path("");
  empty_scratch();
  for (size_t i = 0; i < fixtures.gl_pathc; ++i) {
    const char* path = fixtures.gl_pathv[i];
    if (strncmp(path, changed, prefix) == 0) link_fixture(path, scratch_path(path + prefix));
  }
  write_scratch(name, end + 1, size - (end + 1 - data));
  return true;
}
