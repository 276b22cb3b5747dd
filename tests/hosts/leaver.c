// Ends with status 7 while the pool and a data loader's workers are alive. Its argument says from
// where: "main", or "thread", which calls exit. Threads that used Tenon have come and gone before.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon.h>

enum { kStatus = 7, kSide = 256 };

// Nothing is destroyed, and a leak checker still finds it here.
static struct {
  tn_tensor* matrix;
  tn_dataset* dataset;
  tn_data_loader_options* options;
  tn_data_loader* loader;
  tn_tensors* batch;
} kept;

static void require(const tn_error* error) {
  if (!error) return;
  puts(tn_error_message(error));
  exit(1);
}

static tn_error* read_sample(uintptr_t user, int64_t index, tn_generator* generator,
                             tn_tensors* sample) {
  (void)user, (void)index, (void)generator;
  return tn_tensors_append(sample, "x", kept.matrix);
}

// In float64, which is OpenBLAS's work, shared among the pool.
static void* multiply(void* then_exit) {
  tn_tensor* product = NULL;
  require(tn_matmul(kept.matrix, kept.matrix, &product));
  tn_tensor_destroy(product);
  if (then_exit) exit(kStatus);
  return NULL;
}

static void on_a_thread(void* then_exit) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, multiply, then_exit) != 0) exit(1);
  pthread_join(thread, NULL);
}

int main(int argc, char** argv) {
  require(tn_device_set_threads(NULL, 3));
  require(tn_full((int64_t[]){kSide, kSide}, 2, 1, TN_FLOAT64, NULL, &kept.matrix));
  for (int i = 0; i < 3; ++i) on_a_thread(NULL);
  require(tn_dataset_create(100, read_sample, 0, NULL, &kept.dataset));
  require(tn_data_loader_options_create(2, &kept.options));
  require(tn_data_loader_options_set_num_workers(kept.options, 2));
  require(tn_data_loader_create(kept.dataset, kept.options, &kept.loader));
  require(tn_data_loader_next(kept.loader, NULL, &kept.batch));
  puts("leaving");
  if (argc > 1 && strcmp(argv[1], "thread") == 0) on_a_thread(&kept);
  multiply(NULL);
  return kStatus;
}
