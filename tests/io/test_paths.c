// Paths and saves, where systems differ most.
#include <pthread.h>
#include <tenon.h>

#include "file_helpers.h"

#define ACCENTED "donn\u00e9es \u6a21\u578b \U0001F9E0"

static const tn_file_format kFormats[] = {TN_FILE_FORMAT_SAFETENSORS, TN_FILE_FORMAT_NPY,
                                          TN_FILE_FORMAT_NPZ};

static tn_tensor* loaded(const char* path) { return TENSOR(tn_tensor_load(path, OUT)); }

static void save(double value, const char* path) {
  OK(tn_tensor_save(VECTOR(TN_FLOAT32, value), path, TN_FILE_FORMAT_SAFETENSORS));
}

static tn_tensor* mapped(const char* path) {
  tn_tensor_file* file = NEW(tensor_file, tn_tensor_file_map(path, NULL, OUT));
  tn_tensor* tensor = TENSOR(tn_tensor_file_get(file, "arr_0", OUT));
  drop(file);
  return tensor;
}

// The folder is listed by the system's own calls, so a name that is wrong both ways still shows.
static void check_files_in(const char* folder) {
  const char* path = format_text("%s/" ACCENTED, folder);
  for (size_t i = 0; i < COUNT_OF(kFormats); ++i) {
    OK(tn_tensor_save(VECTOR(TN_FLOAT32, i), path, kFormats[i]));
    ASSERT_VALUES(loaded(path), i);
    assert_string_equal(names_in(folder), ACCENTED);
  }
  save(7, path);
  ASSERT_VALUES(mapped(path), 7);
  const char* index = "{\"weight_map\": {\"arr_0\": \"" ACCENTED "\"}}";
  write_file(format_text("%s/index", folder), index, strlen(index));
  ASSERT_VALUES(loaded(format_text("%s/index", folder)), 7);
  LOAD_FAILS(format_text("%s.absent", path), IO, ACCENTED ".absent: cannot open the file: No such");
}

static void names_are_utf8(void) { check_files_in(temp_folder("\u00c5se \U00020BB7")); }

static void paths_may_pass_260_characters(void) {
  const char* folder = awkward_folder();
  check_files_in(folder);
  // Windows takes a long path only in a form that has no "..".
  save(3, format_text("%s/../up", folder));
  ASSERT_VALUES(loaded(format_text("%.*s/up", (int)(strrchr(folder, '/') - folder), folder)), 3);
}

static void a_backslash_separates_only_on_windows(void) {
  const char* folder = temp_folder("sub");
  save(1, temp_path("sub\\a"));
  save(2, temp_path("sub\\a"));
  ASSERT_VALUES(loaded(temp_path("sub\\a")), 2);
  assert_string_equal(names_in(folder), kOnWindows ? "a" : "");
  assert_string_equal(names_in(temp_path("")), kOnWindows ? "sub" : "sub sub\\a");
}

static void a_name_that_the_system_forbids_leaves_nothing(void) {
  if (kOnWindows) {
    FAILS(tn_tensor_save(VECTOR(TN_FLOAT32, 1), temp_path("a?"), kFormats[0]), TN_ERROR_IO, "a?: ");
    FAILS(tn_tensor_save(VECTOR(TN_FLOAT32, 1), temp_path("\xe9"), kFormats[0]), TN_ERROR_IO, "");
  }
  const char* name = memset(scratch(301, 1), 'a', 300);
  FAILS(tn_tensor_save(VECTOR(TN_FLOAT32, 1), temp_path(name), kFormats[0]), TN_ERROR_IO, "aaa: ");
  assert_int_equal(files_in_folder(), 0);
}

static void a_save_over_a_mapped_file_leaves_the_mapping(void) {
  const char* path = temp_path("a");
  const tn_tensor* versions[3];
  for (int i = 0; i < 3; ++i) {
    save(i, path);
    versions[i] = mapped(path);
  }
  save(3, path);
  ASSERT_VALUES(loaded(path), 3);
  for (int i = 0; i < 3; ++i) {
    ASSERT_VALUES(versions[i], i);
    drop(versions[i]);
  }
  assert_string_equal(names_in(temp_path("")), "a");
}

static void a_file_that_another_has_open_is_replaced_whole_or_not_at_all(void) {
  const char* path = temp_path("a");
  save(1, path);
  // On Windows, fopen forbids others to replace the file.
  FILE* holder = open_file(path, "rb");
  assert_non_null(holder);
  tn_error* error = tn_tensor_save(VECTOR(TN_FLOAT32, 2), path, kFormats[0]);
  fclose(holder);
  if (kOnWindows) {
    FAILS(error, TN_ERROR_IO, "cannot replace the file: Another program has it open");
  } else {
    OK(error);
  }
  ASSERT_VALUES(loaded(path), kOnWindows ? 1 : 2);
  assert_string_equal(names_in(temp_path("")), "a");
}

static void a_read_only_file_stays(void) {
  const char* path = temp_path("a");
  save(1, path);
  assert_true(set_read_only(path, true));
  const tn_tensor* readable = mapped(path);
  ASSERT_VALUES(readable, 1);
  drop(readable);
  // The superuser may write any file, and Tenon lets it.
  FILE* forced = open_file(path, "r+b");
  if (forced) fclose(forced);
  tn_error* error = tn_tensor_save(VECTOR(TN_FLOAT32, 2), path, kFormats[0]);
  if (forced) {
    OK(error);
  } else {
    FAILS(error, TN_ERROR_IO, "cannot write the file: Permission denied");
  }
  ASSERT_VALUES(loaded(path), forced ? 2 : 1);
  assert_int_equal(files_in_folder(), 1);
}

enum { kSaves = 20, kElements = 1 << 16 };

typedef struct {
  const char* path;
  bool stops;
  int loads;
  int torn;
} reader;

static bool is_uniform(const tn_tensor* tensor) {
  tn_mapping* mapping = NULL;
  tn_error_destroy(tn_tensor_map(tensor, TN_ACCESS_READ, &mapping));
  const float* values = mapping ? tn_mapping_data(mapping) : NULL;
  const bool uniform = values && values[0] == values[kElements - 1];
  tn_mapping_destroy(mapping);
  return uniform;
}

static void* keep_loading(void* argument) {
  reader* self = argument;
  do {
    tn_tensor* tensor = NULL;
    tn_error* error = tn_tensor_load(self->path, &tensor);
    // Where Windows cannot replace an open file, the old one moves aside for a moment.
    const bool is_between = kOnWindows && error && strstr(tn_error_message(error), "cannot open");
    self->torn += error ? !is_between : !is_uniform(tensor);
    self->loads += !error;
    tn_tensor_destroy(tensor);
    tn_error_destroy(error);
  } while (!__atomic_load_n(&self->stops, __ATOMIC_SEQ_CST) || self->loads + self->torn == 0);
  return NULL;
}

static void a_reader_never_sees_half_a_save(void) {
  reader own = {.path = temp_path("a")};
  const tn_tensor* versions[] = {TENSOR(tn_full(DIMS(kElements), 1, TN_FLOAT32, NULL, OUT)),
                                 TENSOR(tn_full(DIMS(kElements), 2, TN_FLOAT32, NULL, OUT))};
  OK(tn_tensor_save(versions[0], own.path, kFormats[0]));
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, keep_loading, &own), 0);
  tn_error* error = NULL;
  for (int i = 1; i <= kSaves && !error; ++i)
    error = tn_tensor_save(versions[i % 2], own.path, kFormats[0]);
  __atomic_store_n(&own.stops, true, __ATOMIC_SEQ_CST);
  pthread_join(thread, NULL);
  OK(error);
  assert_int_equal(own.torn, 0);
  assert_string_equal(names_in(temp_path("")), "a");
}

TEST_MAIN(TEST(names_are_utf8), TEST(paths_may_pass_260_characters),
          TEST(a_backslash_separates_only_on_windows),
          TEST(a_name_that_the_system_forbids_leaves_nothing),
          TEST(a_save_over_a_mapped_file_leaves_the_mapping),
          TEST(a_file_that_another_has_open_is_replaced_whole_or_not_at_all),
          TEST(a_read_only_file_stays), TEST(a_reader_never_sees_half_a_save))
