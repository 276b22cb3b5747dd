#include "support/files.h"

#include <stdlib.h>
#include <string.h>

#include "support/calls.h"

static char own_folder[1024];

const char* temp_path(const char* name) {
  if (!own_folder[0]) assert_true(make_temporary_folder(own_folder, sizeof own_folder));
  return format_text("%s/%s", own_folder, name);
}

void write_file(const char* path, const void* bytes, size_t size) {
  FILE* file = open_file(path, "wb");
  if (!file) fail_test("cannot create %s", path);
  const size_t written = size ? fwrite(bytes, 1, size, file) : 0;
  if (fclose(file) != 0 || written != size) fail_test("cannot write %s", path);
}

char* read_file(const char* path, size_t* size) {
  FILE* file = open_file(path, "rb");
  if (!file) fail_test("cannot open %s", path);
  fseek(file, 0, SEEK_END);
  const size_t length = (size_t)ftell(file);
  rewind(file);
  char* bytes = scratch(length + 1, 1);
  const size_t got = fread(bytes, 1, length, file);
  fclose(file);
  if (got != length) fail_test("cannot read %s", path);
  if (size) *size = length;
  return bytes;
}

// ---- Folders ----

enum { kMostNames = 256 };

typedef struct {
  const char* names[kMostNames];
  size_t count;
} listing;

static void add_name(const char* name, void* user) {
  listing* list = user;
  assert_true(list->count < kMostNames);
  list->names[list->count++] = format_text("%s", name);
}

static int compare_names(const void* a, const void* b) {
  return strcmp(*(const char* const*)a, *(const char* const*)b);
}

static const listing* listing_of(const char* folder) {
  listing* list = scratch(1, sizeof *list);
  if (!list_folder(folder, add_name, list)) fail_test("cannot list %s", folder);
  qsort((void*)list->names, list->count, sizeof list->names[0], compare_names);
  return list;
}

const char* names_in(const char* folder) {
  const listing* list = listing_of(folder);
  const char* text = "";
  for (size_t i = 0; i < list->count; ++i)
    text = format_text("%s%s%s", text, i ? " " : "", list->names[i]);
  return text;
}

const char* temp_folder(const char* name) {
  const char* last = strrchr(name, '/');
  if (last) temp_folder(format_text("%.*s", (int)(last - name), name));
  const char* path = temp_path(name);
  if (!is_folder(path) && !make_folder(path)) fail_test("cannot create %s", path);
  return path;
}

const char* awkward_folder(void) {
  const char* name = "mod\u00e8le \u6a21 \U0001F9E0";
  while (strlen(name) < 300) name = format_text("%s/one more folder with a long name", name);
  return temp_folder(name);
}

static bool remove_tree(const char* path);

static void remove_entry(const char* name, void* folder) {
  remove_tree(format_text("%s/%s", (const char*)folder, name));
}

static bool remove_tree(const char* path) {
  if (is_folder(path)) list_folder(path, remove_entry, (void*)path);
  return remove_path(path);
}

const char* copy_path(const char* from, const char* to) {
  if (path_exists(to) && !remove_tree(to)) fail_test("cannot remove %s", to);
  if (!is_folder(from)) {
    size_t size = 0;
    const char* bytes = read_file(from, &size);
    write_file(to, bytes, size);
    drop(bytes);
    return to;
  }
  if (!make_folder(to)) fail_test("cannot create %s", to);
  const listing* list = listing_of(from);
  for (size_t i = 0; i < list->count; ++i)
    copy_path(format_text("%s/%s", from, list->names[i]), format_text("%s/%s", to, list->names[i]));
  return to;
}

bool remove_temp_folder(void) {
  const bool is_clean =
      !own_folder[0] || getenv("TENON_TEST_KEEP_FILES") || remove_tree(own_folder);
  own_folder[0] = 0;
  return is_clean;
}

// ---- Programs ----

static const char* checked_output(const char* command, int status, int expected_status) {
  char* output = read_file(temp_path("program.log"), NULL);
  // The C library of Windows ends each line with a carriage return too.
  char* end = output;
  for (const char* at = output; *at; ++at) {
    if (!kOnWindows || at[0] != '\r' || at[1] != '\n') *end++ = *at;
  }
  *end = 0;
  if (status == expected_status) return output;
  fail_test("%s should exit with %d, not %d:\n%s", command, expected_status, status, output);
}

const char* run_built(int expected_status, const char* program, const char* arguments) {
  const char* path = format_text("%s/%s", BUILD_FOLDER, program);
  return checked_output(format_text("%s %s", path, arguments),
                        run_logged(path, arguments, temp_path("program.log")), expected_status);
}

const char* run_program(int expected_status, const char* command) {
  return checked_output(command, run_shell(command, temp_path("program.log")), expected_status);
}
