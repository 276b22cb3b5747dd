// What only POSIX has: named pipes, permission bits, and a limit on the size of files.
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "file_helpers.h"

static tn_tensor* matrix(void) { return counting_tensor(TN_FLOAT32, DIMS(2, 3)); }

static void a_pipe_is_no_file(void) {
  assert_int_equal(mkfifo(temp_path("pipe"), 0600), 0);
  LOAD_FAILS(temp_path("pipe"), IO, "not a regular file");
}

static void a_save_follows_links_and_keeps_permissions(void) {
  const char *target = temp_path("target"), *link = temp_path("link");
  assert_int_equal(symlink("target", link), 0);
  const mode_t mask = umask(027);
  OK(tn_tensor_save(VECTOR(TN_FLOAT32, 1), link, TN_FILE_FORMAT_NPY));
  umask(mask);
  struct stat status;
  assert_true(stat(target, &status) == 0 && (status.st_mode & 0777) == 0640);
  assert_int_equal(chmod(target, 0604), 0);
  OK(tn_tensor_save(matrix(), link, TN_FILE_FORMAT_NPY));
  assert_true(stat(target, &status) == 0 && (status.st_mode & 0777) == 0604);
  assert_true(lstat(link, &status) == 0 && S_ISLNK(status.st_mode));
  ASSERT_SAME(TENSOR(tn_tensor_load(target, OUT)), matrix());
  assert_int_equal(files_in_folder(), 2);
}

static void a_full_disk_leaves_the_old_file(void) {
  const char* path = temp_path("a");
  OK(tn_tensor_save(matrix(), path, TN_FILE_FORMAT_SAFETENSORS));
  tn_tensor* large = counting_tensor(TN_FLOAT32, DIMS(10000));
  for (tn_file_format format = TN_FILE_FORMAT_SAFETENSORS; format <= TN_FILE_FORMAT_NPZ; ++format) {
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, usual.rlim_max}), 0);
    tn_error* error = tn_tensor_save(large, path, format);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    FAILS(error, TN_ERROR_IO, "cannot write the file");
  }
  ASSERT_SAME(TENSOR(tn_tensor_load(path, OUT)), matrix());
  assert_int_equal(files_in_folder(), 1);
}

TEST_MAIN(TEST(a_pipe_is_no_file), TEST(a_save_follows_links_and_keeps_permissions),
          TEST(a_full_disk_leaves_the_old_file))
