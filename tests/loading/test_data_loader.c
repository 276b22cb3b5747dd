// Data sets and loaders. The callbacks run on workers, so they use none of the test's macros.
#include <pthread.h>
#include <string.h>
#include <tenon.h>
#include <time.h>

#include "support/life_cycle.h"
#include "support/test.h"

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_SEQ_CST)
#define INCREMENT(variable) __atomic_add_fetch(&(variable), 1, __ATOMIC_SEQ_CST)

// Only a test that hangs meets it.
enum { kSecondsToGiveUp = 60, NO_SAMPLE = -1 };

// What the sample at `odd_index` does.
typedef enum { FAIL_TO_READ, BLOCK, BE_EMPTY, BE_WIDER, BE_FLOAT, ADD_A_FIELD, RENAME, ASK } oddity;

static struct {
  int64_t odd_index;
  oddity odd;
  int reads;
  int reads_by_caller;
  int blocked;
  int releases;
  pthread_t caller;
  tn_data_loader* loader;
} source;

// Whether the count got there.
static bool await(const int* count, int least) {
  for (int i = 0; LOAD(*count) < least && i < kSecondsToGiveUp * 1000; ++i)
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
  return LOAD(*count) >= least;
}

static void be_odd(int64_t index, oddity odd) {
  STORE(source.odd, odd);
  STORE(source.odd_index, index);
}

static void be_plain(void) { STORE(source.odd_index, NO_SAMPLE); }

static void block_until_plain(void) {
  INCREMENT(source.blocked);
  for (int i = 0; LOAD(source.odd_index) != NO_SAMPLE && i < kSecondsToGiveUp * 1000; ++i)
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

// A sample is its index and a random number.
static tn_error* read_sample(uintptr_t user, int64_t index, tn_generator* generator,
                             tn_tensors* sample) {
  (void)user;
  const int odd = index == LOAD(source.odd_index) ? (int)LOAD(source.odd) : -1;
  INCREMENT(source.reads);
  if (pthread_equal(pthread_self(), source.caller)) INCREMENT(source.reads_by_caller);
  if (odd == FAIL_TO_READ) return tn_error_create(TN_ERROR_IO, "a bad sector", 7, NULL);
  if (odd == BE_EMPTY) return NULL;
  if (odd == ASK) return tn_data_loader_next(source.loader, NULL, &sample);
  if (odd == BLOCK) block_until_plain();
  tn_tensor *own = NULL, *noise = NULL;
  tn_error* error = tn_full(DIMS(odd == BE_WIDER ? 2 : 1), (double)index,
                            odd == BE_FLOAT ? TN_FLOAT32 : TN_INT64, NULL, &own);
  if (!error) error = tn_rand(EMPTY, TN_FLOAT64, NULL, generator, &noise);
  if (!error) error = tn_tensors_append(sample, odd == RENAME ? "place" : "index", own);
  if (!error) error = tn_tensors_append(sample, "noise", noise);
  if (!error && odd == ADD_A_FIELD) error = tn_tensors_append(sample, "more", noise);
  tn_tensor_destroy(own);
  tn_tensor_destroy(noise);
  return error;
}

static void count_release(uintptr_t user) {
  (void)user;
  INCREMENT(source.releases);
}

// Call it before the test has any workers.
static tn_dataset* indices(int64_t size) {
  memset(&source, 0, sizeof source);
  source.odd_index = NO_SAMPLE;
  source.caller = pthread_self();
  return NEW(dataset, tn_dataset_create(size, read_sample, 0, count_release, OUT));
}

typedef struct {
  int64_t batch_size, workers, rank, ranks;
  bool shuffle, drop_last;
  uint64_t seed;
} settings;

#define LOADER(dataset, ...) loader_of(dataset, (settings){__VA_ARGS__})

static tn_data_loader* loader_of(tn_dataset* dataset, settings s) {
  tn_data_loader_options* o =
      NEW(data_loader_options, tn_data_loader_options_create(s.batch_size, OUT));
  OK(tn_data_loader_options_set_num_workers(o, s.workers));
  OK(tn_data_loader_options_set_rank(o, s.rank));
  OK(tn_data_loader_options_set_world_size(o, s.ranks ? s.ranks : 1));
  OK(tn_data_loader_options_set_shuffle(o, s.shuffle));
  OK(tn_data_loader_options_set_drop_last(o, s.drop_last));
  OK(tn_data_loader_options_set_seed(o, s.seed));
  return NEW(data_loader, tn_data_loader_create(dataset, o, OUT));
}

static tn_tensors* next(tn_data_loader* loader) {
  return NEW(tensors, tn_data_loader_next(loader, NULL, OUT));
}

#define ASSERT_NEXT(loader, ...) ASSERT_VALUES(tn_tensors_data(next(loader), 0), __VA_ARGS__)

#define ASSERT_POSITION(loader, epoch, batch)                                             \
  do {                                                                                    \
    int64_t epoch_ = -1;                                                                  \
    assert_int_equal(GET(int64_t, tn_data_loader_position(loader, &epoch_, OUT)), batch); \
    assert_int_equal(epoch_, epoch);                                                      \
  } while (0)

// One field of all the batches that the epoch has left, end to end.
static tn_tensor* rest_of_epoch(tn_data_loader* loader, size_t field) {
  tn_tensor* parts[64];
  size_t count = 0;
  for (const tn_tensors* batch; (batch = next(loader)); ++count) {
    assert_true(count < COUNT_OF(parts));
    parts[count] = tn_tensors_data(batch, field);
  }
  return TENSOR(tn_cat(parts, count, 0, OUT));
}

static bool differ(const tn_tensor* a, const tn_tensor* b) {
  return memcmp(values_of(a), values_of(b), count_of(a) * sizeof(double)) != 0;
}

// ---- Data sets ----

static void tensors_give_their_rows(void) {
  tn_tensor* images = with_grad(scattered(counting_tensor(TN_FLOAT32, DIMS(3, 2))));
  tn_tensor* labels = VECTOR(TN_UINT8, 7, 8, 9);
  tn_dataset* dataset = NEW(dataset, tn_dataset_from_tensors(TENSORS(images, labels), OUT));
  CHECK_LIFE_CYCLE(dataset, dataset);
  assert_int_equal(GET(int64_t, tn_dataset_size(dataset, OUT)), 3);
  const tn_tensors* sample = NEW(tensors, tn_dataset_get(dataset, 1, NULL, OUT));
  ASSERT_SAME(tn_tensors_data(sample, 0), VECTOR(TN_FLOAT32, 2, 3));
  ASSERT_SAME(tn_tensors_data(sample, 1), tensor_of(TN_UINT8, EMPTY, DOUBLES(8)));

  tn_data_loader* loader = LOADER(dataset, .batch_size = 2);
  CHECK_LIFE_CYCLE(data_loader, loader);
  assert_int_equal(GET(int64_t, tn_data_loader_size(loader, OUT)), 2);
  const tn_tensors* batch = next(loader);
  ASSERT_SAME(tn_tensors_data(batch, 0), counting_tensor(TN_FLOAT32, DIMS(2, 2)));
  assert_false(GET(bool, tn_tensor_requires_grad(tn_tensors_data(batch, 0), OUT)));
  // A batch is a copy, and the data set is not.
  assign(tn_tensors_data(batch, 1), VECTOR(TN_UINT8, 0, 0));
  ASSERT_VALUES(labels, 7, 8, 9);
  assign(labels, VECTOR(TN_UINT8, 4, 5, 6));
  ASSERT_SAME(tn_tensors_data(next(loader), 1), VECTOR(TN_UINT8, 6));
  ASSERT_POSITION(loader, 0, 2);
  assert_null(next(loader));
  ASSERT_POSITION(loader, 1, 0);
  ASSERT_NEXT(loader, 0, 1, 2, 3);

  FAILS(tn_dataset_get(dataset, 3, NULL, OUT), TN_ERROR_OUT_OF_RANGE, "has 3 samples");
  FAILS(tn_dataset_from_tensors(EMPTY, OUT), TN_ERROR_INVALID_ARGUMENT, "at least one");
  FAILS(tn_dataset_from_tensors(TENSORS(images, VECTOR(TN_UINT8, 1)), OUT), TN_ERROR_SHAPE,
        "tensor 1 has 1 rows");
  FAILS(tn_dataset_from_tensors(TENSORS(f32(EMPTY, DOUBLES(1))), OUT), TN_ERROR_SHAPE, "scalar");
}

static void a_callback_gives_named_fields(void) {
  tn_dataset* dataset = indices(5);
  const tn_tensors* sample =
      NEW(tensors, tn_dataset_get(dataset, 4, NEW(generator, tn_generator_create(3, OUT)), OUT));
  ASSERT_SAME(
      tn_tensors_data(sample, 1),
      TENSOR(tn_rand(EMPTY, TN_FLOAT64, NULL, NEW(generator, tn_generator_create(3, OUT)), OUT)));
  tn_data_loader* loader = LOADER(dataset, .batch_size = 3, .workers = 1);
  drop(dataset);
  const tn_tensors* batch = next(loader);
  ASSERT_SAME(TENSOR(tn_tensors_find(batch, "index", OUT)), counting_tensor(TN_INT64, DIMS(3, 1)));
  ASSERT_SHAPE(TENSOR(tn_tensors_find(batch, "noise", OUT)), 3);
  assert_int_equal(LOAD(source.releases), 0);
  drop(loader);
  assert_int_equal(source.releases, 1);
  FAILS(tn_dataset_create(-1, read_sample, 0, count_release, OUT), TN_ERROR_INVALID_ARGUMENT,
        "negative");
  assert_int_equal(source.releases, 2);
}

static tn_error* refill(uintptr_t tensor, int64_t index, tn_generator* generator,
                        tn_tensors* sample) {
  (void)generator;
  tn_error* error = tn_tensor_fill_int64_inplace((tn_tensor*)tensor, index);
  return error ? error : tn_tensors_append(sample, NULL, (tn_tensor*)tensor);
}

static void a_callback_may_reuse_its_tensor(void) {
  const uintptr_t tensor = (uintptr_t)VECTOR(TN_INT32, 9);
  ASSERT_NEXT(
      LOADER(NEW(dataset, tn_dataset_create(3, refill, tensor, NULL, OUT)), .batch_size = 3), 0, 1,
      2);
}

// ---- Orders ----

static void options_are_checked(void) {
  tn_dataset* dataset = indices(1);
  tn_data_loader_options* o = NEW(data_loader_options, tn_data_loader_options_create(4, OUT));
  CHECK_OPTIONS(data_loader, o, NEW(data_loader_options, tn_data_loader_options_create(5, OUT)),
                "DataLoader(batch_size=4)");
  CHECK_FIELD(data_loader, o, shuffle, bool, false, true);
  CHECK_FIELD(data_loader, o, drop_last, bool, false, true);
  CHECK_FIELD(data_loader, o, seed, uint64_t, 0, UINT64_MAX);
  CHECK_FIELD(data_loader, o, rank, int64_t, 0, 1);
  FAILS(tn_data_loader_create(dataset, o, OUT), TN_ERROR_INVALID_ARGUMENT, "rank must be");
  CHECK_FIELD(data_loader, o, world_size, int64_t, 1, 0);
  FAILS(tn_data_loader_create(dataset, o, OUT), TN_ERROR_INVALID_ARGUMENT, "world_size must be");
  CHECK_FIELD(data_loader, o, prefetch_factor, int64_t, 2, 0);
  FAILS(tn_data_loader_create(dataset, o, OUT), TN_ERROR_INVALID_ARGUMENT,
        "prefetch_factor must be");
  CHECK_FIELD(data_loader, o, num_workers, int64_t, 0, 1025);
  FAILS(tn_data_loader_create(dataset, o, OUT), TN_ERROR_INVALID_ARGUMENT, "num_workers must be");
  CHECK_FIELD(data_loader, o, batch_size, int64_t, 4, 0);
  FAILS(tn_data_loader_create(dataset, o, OUT), TN_ERROR_INVALID_ARGUMENT, "batch_size must be");
}

static void the_seed_and_the_epoch_decide_the_order(void) {
  tn_dataset* dataset = indices(20);
  tn_data_loader* loader = LOADER(dataset, .batch_size = 6, .shuffle = true, .seed = 1);
  const tn_tensor* first = rest_of_epoch(loader, 0);
  const tn_tensor* second = rest_of_epoch(loader, 0);
  const tn_tensor* in_order = counting_tensor(TN_INT64, DIMS(20, 1));
  ASSERT_SAME(TENSOR(tn_gather(first, 0, TENSOR(tn_argsort(first, 0, false, OUT)), OUT)), in_order);
  assert_true(differ(first, in_order) && differ(first, second));
  ASSERT_SAME(rest_of_epoch(LOADER(dataset, .batch_size = 7, .shuffle = true, .seed = 1), 0),
              first);
  const tn_tensor* other =
      rest_of_epoch(LOADER(dataset, .batch_size = 6, .shuffle = true, .seed = 2), 0);
  assert_true(differ(other, first) && differ(other, second));

  tn_dataset* rows =
      NEW(dataset, tn_dataset_from_tensors((tn_tensor*[]){row_major(in_order)}, 1, OUT));
  ASSERT_SAME(rest_of_epoch(LOADER(rows, .batch_size = 6, .shuffle = true, .seed = 1), 0), first);

  const int reads = source.reads;
  OK(tn_data_loader_seek(loader, 1, 3));
  ASSERT_SAME(rest_of_epoch(loader, 0), TENSOR(tn_narrow(second, 0, 18, 2, OUT)));
  assert_int_equal(source.reads - reads, 2);
  FAILS(tn_data_loader_seek(loader, 0, 5), TN_ERROR_OUT_OF_RANGE, "an epoch has 4");
  FAILS(tn_data_loader_seek(loader, -1, 0), TN_ERROR_OUT_OF_RANGE, "negative");
  ASSERT_POSITION(loader, 2, 0);
}

static void each_sample_has_its_own_random_numbers_in_each_epoch(void) {
  tn_dataset* dataset = indices(6);
  tn_data_loader* loader = LOADER(dataset, .batch_size = 4);
  const tn_tensor* noise = rest_of_epoch(loader, 1);
  const double *first = values_of(noise), *second = values_of(rest_of_epoch(loader, 1));
  for (int i = 0; i < 6; ++i) {
    for (int k = 0; k < 6; ++k)
      assert_true(first[i] != second[k] && (i == k || first[i] != first[k]));
  }
  assert_true(differ(rest_of_epoch(LOADER(dataset, .batch_size = 4, .seed = 1), 1), noise));
  const tn_tensors* share =
      next(LOADER(dataset, .batch_size = 3, .rank = 1, .ranks = 2, .shuffle = true));
  const double* places = values_of(tn_tensors_data(share, 0));
  for (int i = 0; i < 3; ++i)
    assert_true(values_of(tn_tensors_data(share, 1))[i] == first[(int)places[i]]);
}

static void ranks_take_turns_along_one_order(void) {
  tn_dataset* dataset = indices(7);
  tn_data_loader* last = LOADER(dataset, .batch_size = 2, .rank = 2, .ranks = 3);
  ASSERT_NEXT(last, 2, 5);
  ASSERT_NEXT(last, 1);
  assert_null(next(last));
  ASSERT_VALUES(rest_of_epoch(LOADER(dataset, .batch_size = 2, .ranks = 3), 0), 0, 3, 6);
  ASSERT_VALUES(rest_of_epoch(LOADER(dataset, .batch_size = 2, .ranks = 2, .drop_last = true), 0),
                0, 2);
  ASSERT_VALUES(rest_of_epoch(LOADER(dataset, .batch_size = 2, .rank = 15, .ranks = 16), 0), 1);

  const double* order =
      values_of(rest_of_epoch(LOADER(dataset, .batch_size = 7, .shuffle = true), 0));
  for (int rank = 0; rank < 3; ++rank) {
    tn_data_loader* loader =
        LOADER(dataset, .batch_size = 2, .rank = rank, .ranks = 3, .shuffle = true);
    assert_int_equal(GET(int64_t, tn_data_loader_size(loader, OUT)), 2);
    ASSERT_VALUES(rest_of_epoch(loader, 0), order[rank], order[rank + 3], order[(rank + 6) % 7]);
  }
}

static void an_epoch_may_have_no_batches(void) {
  for (int64_t size = 0; size < 2; ++size) {
    tn_data_loader* loader =
        LOADER(indices(size), .batch_size = 2, .workers = 2, .shuffle = true, .drop_last = true);
    assert_int_equal(GET(int64_t, tn_data_loader_size(loader, OUT)), 0);
    assert_null(next(loader));
    ASSERT_POSITION(loader, 1, 0);
  }
}

// ---- Workers ----

static void workers_change_no_batch(void) {
  tn_dataset* dataset = indices(41);
  for (int64_t workers = 1; workers <= 5; workers += 2) {
    tn_data_loader* alone = LOADER(dataset, .batch_size = 2, .shuffle = true);
    tn_data_loader* helped = LOADER(dataset, .batch_size = 2, .shuffle = true, .workers = workers);
    for (size_t field = 0; field < 2; ++field)
      ASSERT_SAME(rest_of_epoch(helped, field), rest_of_epoch(alone, field));
    // What was read ahead is of no use after a seek.
    (void)next(helped);
    OK(tn_data_loader_seek(helped, 5, 3));
    OK(tn_data_loader_seek(alone, 5, 3));
    ASSERT_SAME(rest_of_epoch(helped, 1), rest_of_epoch(alone, 1));
  }
}

static void workers_read_a_bounded_way_ahead(void) {
  tn_data_loader* loader = LOADER(indices(100), .batch_size = 3, .workers = 2);
  assert_int_equal(LOAD(source.reads), 0);
  ASSERT_NEXT(loader, 0, 1, 2);
  // The batch that was given, and two for each worker.
  assert_true(await(&source.reads, 3 * (1 + 2 * 2)));
  drop(loader);
  assert_int_equal(source.reads, 15);
  assert_int_equal(source.reads_by_caller, 0);
}

static void a_slow_sample_holds_up_only_its_own_worker(void) {
  tn_data_loader* loader = LOADER(indices(5), .batch_size = 1, .workers = 2);
  be_odd(1, BLOCK);
  ASSERT_NEXT(loader, 0);
  const bool others_were_read = await(&source.reads, 5);
  be_plain();
  assert_true(others_were_read);
  ASSERT_VALUES(rest_of_epoch(loader, 0), 1, 2, 3, 4);
}

// ---- Errors and cancellation ----

static void an_error_comes_with_its_batch_which_can_be_tried_again(void) {
  for (int64_t workers = 0; workers <= 2; workers += 2) {
    tn_data_loader* loader = LOADER(indices(8), .batch_size = 2, .workers = workers);
    be_odd(5, FAIL_TO_READ);
    ASSERT_NEXT(loader, 0, 1);
    ASSERT_NEXT(loader, 2, 3);
    for (int attempt = 0; attempt < 2; ++attempt) {
      tn_tensors* batch = NULL;
      tn_error* error = tn_data_loader_next(loader, NULL, &batch);
      assert_int_equal(tn_error_user(error), 7);
      FAILS(error, TN_ERROR_IO, "sample 5: a bad sector");
      ASSERT_POSITION(loader, 0, 2);
    }
    be_plain();
    ASSERT_VALUES(rest_of_epoch(loader, 0), 4, 5, 6, 7);
    drop(loader);
  }
}

static void samples_that_do_not_fit_are_refused(void) {
  const struct {
    oddity odd;
    tn_code code;
    const char* text;
  } cases[] = {
      {BE_EMPTY, TN_ERROR_CALLBACK, "sample 1: the callback appended no tensors"},
      {BE_WIDER, TN_ERROR_SHAPE, "field 0 of sample 1 has the shape (2"},
      {BE_FLOAT, TN_ERROR_INVALID_ARGUMENT, "has the type float32"},
      {ADD_A_FIELD, TN_ERROR_INVALID_ARGUMENT, "sample 1 has 3 fields"},
      {RENAME, TN_ERROR_INVALID_ARGUMENT, "has the name \"place\""},
      {ASK, TN_ERROR_BUSY, "sample 1: tn_data_loader_next"},
  };
  tn_dataset* dataset = indices(2);
  for (int64_t workers = 0; workers < 2; ++workers) {
    source.loader = LOADER(dataset, .batch_size = 2, .workers = workers);
    for (size_t i = 0; i < COUNT_OF(cases); ++i) {
      be_odd(1, cases[i].odd);
      FAILS(tn_data_loader_next(source.loader, NULL, OUT), cases[i].code, cases[i].text);
    }
  }
}

static void* cancel_once_blocked(void* monitor) {
  await(&source.blocked, 1);
  return tn_monitor_cancel(monitor);
}

static void a_caller_that_waits_for_a_worker_can_be_cancelled(void) {
  tn_data_loader* loader = LOADER(indices(2), .batch_size = 2, .workers = 1);
  tn_monitor* monitor = NEW(monitor, tn_monitor_create(NULL, 0, NULL, OUT));
  be_odd(0, BLOCK);
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, cancel_once_blocked, monitor), 0);
  tn_tensors* batch = NULL;
  tn_error* error = tn_data_loader_next(loader, monitor, &batch);
  const int reads = LOAD(source.reads);
  be_plain();
  void* cancelling = NULL;
  assert_int_equal(pthread_join(thread, &cancelling), 0);
  OK(cancelling);
  FAILS(error, TN_ERROR_CANCELLED, "cancelled");
  assert_int_equal(reads, 1);
  ASSERT_NEXT(loader, 0, 1);
  assert_int_equal(LOAD(source.reads), 2);
}

static tn_error* cancel_and_read(uintptr_t monitor, int64_t index, tn_generator* generator,
                                 tn_tensors* sample) {
  tn_error* error = index == 3 ? tn_monitor_cancel((tn_monitor*)monitor) : NULL;
  return error ? error : read_sample(0, index, generator, sample);
}

static void note_progress(uintptr_t heard, int64_t done, int64_t total) {
  *(int64_t*)heard = 10 * done + total;
}

static void without_workers_a_cancellation_is_seen_between_samples(void) {
  (void)indices(0);
  int64_t heard = 0;
  tn_monitor* monitor =
      NEW(monitor, tn_monitor_create(note_progress, (uintptr_t)&heard, NULL, OUT));
  tn_data_loader* loader =
      LOADER(NEW(dataset, tn_dataset_create(9, cancel_and_read, (uintptr_t)monitor, NULL, OUT)),
             .batch_size = 3);
  (void)NEW(tensors, tn_data_loader_next(loader, monitor, OUT));
  assert_int_equal(heard, 3);
  FAILS(tn_data_loader_next(loader, monitor, OUT), TN_ERROR_CANCELLED, "cancelled");
  assert_int_equal(heard, 13);
  assert_int_equal(source.reads_by_caller, 4);
  ASSERT_NEXT(loader, 3, 4, 5);
}

static tn_error* destroy_and_read(uintptr_t user, int64_t index, tn_generator* generator,
                                  tn_tensors* sample) {
  if (index == 1) {
    block_until_plain();
    tn_data_loader_destroy(source.loader);
    return NULL;
  }
  return read_sample(user, index, generator, sample);
}

// A garbage collector may finalise the loader on any thread.
static void a_worker_may_drop_the_last_reference(void) {
  (void)indices(0);
  tn_dataset* dataset = NEW(dataset, tn_dataset_create(2, destroy_and_read, 0, count_release, OUT));
  tn_data_loader* loader = LOADER(dataset, .batch_size = 1, .workers = 2);
  source.loader = tn_data_loader_retain(loader);
  be_odd(1, BLOCK);
  ASSERT_NEXT(loader, 0);
  const bool started = await(&source.blocked, 1);
  drop(loader);
  drop(dataset);
  be_plain();
  assert_true(started && await(&source.releases, 1));
}

// ---- Forking ----

// Whether the rest of the epoch is the samples 1 to 5.
static bool goes_on_from_one(tn_data_loader* loader) {
  for (int64_t expected = 1; expected <= 5; ++expected) {
    tn_tensors* batch = NULL;
    int64_t index = 0;
    if (tn_data_loader_next(loader, NULL, &batch) ||
        tn_tensor_read(tn_tensors_data(batch, 0), &index, sizeof index) || index != expected)
      return false;
    tn_tensors_destroy(batch);
  }
  return true;
}

static bool goes_on_in_the_child(void* loader) {
  be_plain();
  const bool is_right = goes_on_from_one(loader);
  tn_data_loader_destroy(loader);
  return is_right;
}

static void a_forked_child_starts_workers_of_its_own(void) {
  if (!can_fork()) skip();
#ifdef __SANITIZE_THREAD__
  skip();  // ThreadSanitizer allows such a child no threads.
#endif
  tn_data_loader* loader = LOADER(indices(6), .batch_size = 1, .workers = 1);
  be_odd(1, BLOCK);
  ASSERT_NEXT(loader, 0);
  // The next batch is half read, by a thread that the child lacks.
  const bool started = await(&source.blocked, 1);
  const bool went_on = succeeds_after_fork(goes_on_in_the_child, loader, kSecondsToGiveUp);
  be_plain();
  assert_true(started && went_on);
  assert_true(goes_on_from_one(loader));
}

// ---- Resuming ----

static tn_training_state* state_with(tn_data_loader* loader) {
  tn_training_state* state = NEW(training_state, tn_training_state_create(OUT));
  OK(tn_training_state_add_data_loader(state, "loader", loader));
  return state;
}

static tn_data_loader* resumed(tn_data_loader* from, tn_data_loader* into) {
  const char* path = temp_path("run.safetensors");
  OK(tn_training_state_save(state_with(from), path));
  OK(tn_training_state_load(state_with(into), path, NULL));
  return into;
}

static void a_position_is_saved_and_not_what_was_read_ahead(void) {
  tn_dataset* dataset = indices(7);
  for (int calls = 0; calls <= 5; ++calls) {
    tn_data_loader* whole =
        LOADER(dataset, .batch_size = 3, .shuffle = true, .seed = UINT64_MAX, .workers = 2);
    tn_data_loader* other = LOADER(dataset, .batch_size = 3, .shuffle = true, .workers = 1);
    (void)next(other);
    for (int i = 0; i < calls; ++i) (void)next(whole);
    resumed(whole, other);
    ASSERT_POSITION(other, calls / 4, calls % 4);
    for (int i = 0; i < 5; ++i) {
      const tn_tensors *expected = next(whole), *actual = next(other);
      assert_true(!expected == !actual);
      for (size_t field = 0; expected && field < 2; ++field)
        ASSERT_SAME(tn_tensors_data(actual, field), tn_tensors_data(expected, field));
    }
  }
}

static void a_run_may_resume_with_other_batches_and_ranks(void) {
  tn_dataset* dataset = indices(12);
  tn_data_loader* before = LOADER(dataset, .batch_size = 2, .rank = 1, .ranks = 3);
  ASSERT_NEXT(before, 1, 4);
  ASSERT_NEXT(resumed(before, LOADER(dataset, .batch_size = 3)), 6, 7, 8);
  // A batch that was partly given comes again, so no sample is lost.
  ASSERT_NEXT(resumed(before, LOADER(dataset, .batch_size = 2, .ranks = 2)), 4, 6);
  ASSERT_NEXT(before, 7, 10);
  assert_null(next(resumed(before, LOADER(dataset, .batch_size = 5))));

  tn_data_loader* smaller = LOADER(indices(11), .batch_size = 2);
  FAILS(tn_training_state_load(state_with(smaller), temp_path("run.safetensors"), NULL),
        TN_ERROR_SHAPE, "12 samples, but this one has 11");
  ASSERT_POSITION(smaller, 0, 0);
}

TEST_MAIN(TEST(tensors_give_their_rows), TEST(a_callback_gives_named_fields),
          TEST(a_callback_may_reuse_its_tensor), TEST(options_are_checked),
          TEST(the_seed_and_the_epoch_decide_the_order),
          TEST(each_sample_has_its_own_random_numbers_in_each_epoch),
          TEST(ranks_take_turns_along_one_order), TEST(an_epoch_may_have_no_batches),
          TEST(workers_change_no_batch), TEST(workers_read_a_bounded_way_ahead),
          TEST(a_slow_sample_holds_up_only_its_own_worker),
          TEST(an_error_comes_with_its_batch_which_can_be_tried_again),
          TEST(samples_that_do_not_fit_are_refused),
          TEST(a_caller_that_waits_for_a_worker_can_be_cancelled),
          TEST(without_workers_a_cancellation_is_seen_between_samples),
          TEST(a_forked_child_starts_workers_of_its_own),
          TEST(a_worker_may_drop_the_last_reference),
          TEST(a_position_is_saved_and_not_what_was_read_ahead),
          TEST(a_run_may_resume_with_other_batches_and_ranks))
