#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hosts/workload.h"

// Only a child that hangs meets it.
enum { kSecondsToGiveUp = 60 };

typedef tn_error* (*job_fn)(uint64_t* digest);

// The wait status of a child that runs the job, which is 0 if it got the expected digest.
static int status_of_child(job_fn job, uint64_t expected) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(kSecondsToGiveUp);
    uint64_t digest = 0;
    const tn_error* error = job(&digest);
    if (error) fprintf(stderr, "%s\n", tn_error_message(error));
    _exit(error || digest != expected);
  }
  int status = -1;
  if (child > 0) waitpid(child, &status, 0);
  return status;
}

static uint64_t first_digest;

static tn_error* exercise_and_fork_again(uint64_t* digest) {
  TRY(exercise_all(digest));
  *digest += (uint64_t)status_of_child(exercise_all, first_digest);
  return NULL;
}

static void children_work_after_the_pool_and_openblas_have_run(void) {
  OK(tn_device_set_threads(NULL, 3));
  OK(exercise_all(&first_digest));
  assert_int_equal(status_of_child(exercise_and_fork_again, first_digest), 0);
  uint64_t afterwards = 0;
  OK(exercise_all(&afterwards));
  assert_int_equal(afterwards, first_digest);
}

static struct {
  tn_module* module;
  tn_tensor* x;
  tn_tensor* matrix;
  tn_scope* scope;
  tn_scope* inner;
  bool stop;
} shared;

static tn_error* digest_and_destroy(tn_tensor* tensor, uint64_t* digest) {
  tn_error* error = digest ? digest_tensor(tensor, digest) : NULL;
  tn_tensor_destroy(tensor);
  return error;
}

// Each kind spends much of its time under one of the locks. `digest` may be NULL.
enum { kLockKinds = 7 };
static tn_error* take_a_lock(int kind, uint64_t* digest) {
  tn_tensor* y;
  size_t count;
  switch (kind) {
    case 0: TRY(tn_module_infer(shared.module, shared.x, &y)); return digest_and_destroy(y, digest);
    case 1: TRY(tn_matmul(shared.matrix, shared.matrix, &y)); return digest_and_destroy(y, digest);
    case 2:
      TRY(tn_empty(DIMS(1 << 16), TN_FLOAT32, NULL, &y));
      tn_tensor_destroy(y);
      return tn_device_empty_cache(NULL);
    case 3: return tn_generator_manual_seed(NULL, 1);
    case 4: return tn_module_plan_count(shared.module, &count);
    case 5: return tn_tensor_get_grad(shared.x, &y);
    default:
      TRY(tn_scope_attach(shared.scope, shared.inner));
      return tn_scope_detach(shared.scope, shared.inner);
  }
}

static tn_error* take_every_lock(uint64_t* digest) {
  for (int kind = 0; kind < kLockKinds; ++kind) TRY(take_a_lock(kind, digest));
  return NULL;
}

static void* keep_taking(void* kind) {
  tn_error* error = NULL;
  while (!error && !__atomic_load_n(&shared.stop, __ATOMIC_RELAXED)) {
    error = take_a_lock((int)(intptr_t)kind, NULL);
  }
  return error;
}

static void children_work_while_other_threads_hold_locks(void) {
#ifdef __SANITIZE_ADDRESS__
  // AddressSanitizer's own allocator can be copied while locked, so its threads run before the
  // fork.
  const bool overlap = false;
#else
  const bool overlap = true;
#endif
  OK(tn_device_set_threads(NULL, 2));
  shared.module = MODULE(tn_module_from_json(kLayers[0].json, NULL, OUT));
  shared.x = random_tensor(TN_FLOAT32, DIMS(1, 24));
  shared.matrix = random_tensor(TN_FLOAT32, DIMS(130, 130));
  shared.scope = NEW(scope, tn_scope_create(OUT));
  shared.inner = NEW(scope, tn_scope_create(OUT));
  uint64_t expected = 0;
  OK(take_every_lock(&expected));
  for (intptr_t kind = 0; kind < kLockKinds; ++kind) {
    set_context("lock %d", (int)kind);
    shared.stop = false;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, keep_taking, (void*)kind), 0);
    int status = 0;
    for (int i = 0; overlap && i < 20 && !status; ++i) {
      status = status_of_child(take_every_lock, expected);
    }
    __atomic_store_n(&shared.stop, true, __ATOMIC_RELAXED);
    void* error;
    assert_int_equal(pthread_join(thread, &error), 0);
    OK(error);
    assert_int_equal(status, 0);
    assert_int_equal(status_of_child(take_every_lock, expected), 0);
  }
}

TEST_MAIN(TEST(children_work_after_the_pool_and_openblas_have_run),
          TEST(children_work_while_other_threads_hold_locks))
