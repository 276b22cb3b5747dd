// The deepest work, on a thread with the least stack that Tenon asks for.
#include <glob.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "hosts/workload.h"

#ifdef __SANITIZE_ADDRESS__
enum { kSlack = 32 };  // Its frames are many times larger.
#elif defined(LIBRARY_IS_UNOPTIMISED)
enum { kSlack = 2 };
#else
enum { kSlack = 1 };
#endif
// The promises: kUsualKib for a tree of half the greatest depth, and kMostKib for any.
enum { kUsualKib = 128, kMostKib = 192, kMaxDepth = 64 };
// Far more is mapped and painted, so that a failure says how much was used.
enum { kMappedBytes = kSlack << 19, kPaint = 0xa5 };

typedef struct {
  void* (*job)(void*);
  const void* argument;
  const uint64_t* stack;
  size_t used;
} measured_job;

// The thread measures its own stack, since glibc 2.28 clears that as the thread ends.
static void* run_and_measure(void* argument) {
  measured_job* self = argument;
  void* error = self->job((void*)self->argument);
  const uint64_t paint = kPaint * (UINT64_MAX / 255);
  for (const uint64_t* word = self->stack; *word == paint; ++word) self->used -= sizeof *word;
  return error;
}

static void on_a_small_stack(size_t kib, void* (*job)(void*), const void* argument) {
  const int64_t threads = GET(int64_t, tn_device_get_threads(NULL, OUT));
  OK(tn_device_set_threads(NULL, 1));
  uint8_t* stack =
      mmap(NULL, kMappedBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_ptr_not_equal(stack, MAP_FAILED);
  memset(stack, kPaint, kMappedBytes);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  assert_int_equal(pthread_attr_setstack(&attributes, stack, kMappedBytes), 0);
  pthread_t thread;
  void* error;
  measured_job measured = {job, argument, (uint64_t*)stack, kMappedBytes};
  assert_int_equal(pthread_create(&thread, &attributes, run_and_measure, &measured), 0);
  assert_int_equal(pthread_join(thread, &error), 0);
  pthread_attr_destroy(&attributes);
  munmap(stack, kMappedBytes);
  OK(tn_device_set_threads(NULL, threads));
  OK(error);
  print_message("# %zu KiB of stack\n", measured.used >> 10);
  assert_in_range(measured.used, 1, kSlack * kib << 10);
}

static void* exercise_each(void* digest) { return exercise_all(digest); }

static void every_kernel_fits(void) {
  FOR_EACH_VECTOR_TARGET {
    uint64_t small = 0;
    uint64_t usual = 0;
    on_a_small_stack(kUsualKib, exercise_each, &small);
    OK(exercise_all(&usual));
    assert_int_equal(small, usual);
  }
}

static void* exercise_layers(void* layers) {
  uint64_t digest = 0;
  for (size_t i = 0; i < kLayerCount; ++i) {
    TRY(exercise((const sample_layer*)layers + i, TN_FLOAT32, &digest));
    TRY(exercise((const sample_layer*)layers + i, TN_FLOAT64, &digest));
  }
  return NULL;
}

// `before` and `after` wrap a module's description in one more level.
static void check_deepest_trees(const char* before, const char* after) {
  sample_layer* layers = scratch(kLayerCount, sizeof *layers);
  memcpy(layers, kLayers, kLayerCount * sizeof *layers);
  // A Transformer's layer is three deep by itself.
  for (int depth = 4; depth <= kMaxDepth; ++depth) {
    for (size_t i = 0; i < kLayerCount; ++i) {
      layers[i].json = format_text("%s%s%s", before, layers[i].json, after);
    }
    if (depth == kMaxDepth / 2) on_a_small_stack(kUsualKib, exercise_layers, layers);
  }
  on_a_small_stack(kMostKib, exercise_layers, layers);
}

static void the_deepest_sequences_fit(void) {
  check_deepest_trees("{\"type\": \"Sequential\", \"children\": [", "]}");
}

static void the_deepest_checkpoints_fit(void) {
  check_deepest_trees("{\"type\": \"Checkpoint\", \"children\": [", "]}");
}

static void the_deepest_graphs_fit(void) {
  check_deepest_trees(
      "{\"type\": \"Graph\", \"outputs\": [{\"name\": \"y\", \"from\": \"y\"}], "
      "\"steps\": [{\"name\": \"x\", \"op\": \"input\"}, "
      "{\"name\": \"y\", \"op\": \"call\", \"path\": \"0\", \"inputs\": [\"x\"]}], \"children\": [",
      "]}");
}

static int files_read;

// Some of the files are there to be refused.
static void* read_files(void* paths) {
  for (char** path = paths; *path; ++path) {
    tn_tensor_file* file;
    tn_error_destroy(tn_tensor_file_load(*path, NULL, &file));
    files_read += file != NULL;
    for (tn_file_format format = 0; file && format <= TN_FILE_FORMAT_NPZ; ++format) {
      tn_buffer* saved;
      tn_error_destroy(tn_tensor_file_save_to_buffer(file, format, &saved));
      tn_buffer_destroy(saved);
    }
    tn_tensor_file_destroy(file);
  }
  return NULL;
}

static void the_file_readers_fit(void) {
  glob_t found;
  assert_int_equal(glob(TEST_DATA "/files/*", 0, NULL, &found), 0);
  on_a_small_stack(kUsualKib, read_files, found.gl_pathv);
  assert_in_range(files_read, found.gl_pathc / 2, found.gl_pathc);
  globfree(&found);
}

#ifdef __SANITIZE_ADDRESS__
enum { kOperations = 20000 };
#else
enum { kOperations = 1000000 };
#endif

// Each thousand operations add `x` once.
static tn_error* grow_chain(tn_tensor* x, tn_tensor** end) {
  *end = tn_tensor_retain(x);
  for (int i = 0; i < kOperations; ++i) {
    tn_tensor* last = *end;
    tn_error* error = i % 1000 == 0   ? tn_add(last, x, end)
                      : i % 1000 == 1 ? tn_relu(last, end)
                                      : tn_neg(last, end);
    tn_tensor_destroy(last);
    TRY(error);
  }
  return NULL;
}

static void* run_deep_graph(void* x) {
  tn_tensor* end;
  TRY(grow_chain(x, &end));
  tn_error* error = tn_tensor_backward(end, NULL, true);
  tn_tensor_destroy(end);
  return error;
}

static void a_graph_a_million_deep_runs_backward_and_is_freed(void) {
  tn_tensor* x = VECTOR(TN_FLOAT64, 1);
  OK(tn_tensor_set_requires_grad(x, true));
  const int64_t before = tn_memory_live_count();
  on_a_small_stack(kUsualKib, run_deep_graph, x);
  ASSERT_VALUES(TENSOR(tn_tensor_get_grad(x, OUT)), 0.001 * kOperations + 1);
  assert_int_equal(tn_memory_live_count(), before + 1);
}

static void* give_each_gradient_a_gradient(void* x) {
  tn_tensor* first;
  TRY(tn_tensor_detach(x, &first));
  tn_tensor* last = tn_tensor_retain(first);
  tn_error* error = NULL;
  for (int i = 0; i < 10000 && !error; ++i) {
    tn_tensor* holder = last;
    last = NULL;
    error = tn_tensor_set_grad(holder, x);
    if (!error) error = tn_tensor_get_grad(holder, &last);
    tn_tensor_destroy(holder);
  }
  tn_tensor_destroy(last);
  tn_tensor_destroy(first);
  return error;
}

static void a_chain_of_gradients_is_freed(void) {
  on_a_small_stack(kUsualKib, give_each_gradient_a_gradient, VECTOR(TN_FLOAT32, 1));
}

TEST_MAIN(TEST(every_kernel_fits), TEST(the_deepest_sequences_fit),
          TEST(the_deepest_checkpoints_fit), TEST(the_deepest_graphs_fit),
          TEST(the_file_readers_fit), TEST(a_graph_a_million_deep_runs_backward_and_is_freed),
          TEST(a_chain_of_gradients_is_freed))
