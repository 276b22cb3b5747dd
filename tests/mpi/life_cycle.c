// How MPI starts and ends. That happens once in a process, so each test is a job of its own.
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "mpi/ranks.h"

static bool is_finalized(void) {
  int answer = 0;
  MPI_Finalized(&answer);
  return answer;
}

static void* call_barrier(void* group) { return tn_group_barrier(group); }
static void* destroy_group(void* group) {
  tn_group_destroy(group);
  return NULL;
}

static void the_host_initialises_mpi_without_threads(void) {
  FAILS(tn_group_from_communicator(0, OUT), TN_ERROR_STATE, "not been initialised");
  MPI_Init(NULL, NULL);
  tn_group* group = GET(tn_group*, tn_group_create(OUT));
  const int rank = (int)rank_in(group);

  // The host's own collective stays open across the group's.
  int sum = 1;
  MPI_Request request;
  if (rank) MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
  tn_module* model = SEQUENCE(new_linear(4, 5, rank), new_linear(5, 2, rank));
  OK(tn_group_set_bucket_bytes(group, 1));
  assert_states_close(model, train_both(group, model, TN_FLOAT32, NULL), 1e-5);
  if (!rank) MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  assert_int_equal(sum, 2);

  MPI_Comm reversed;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
  tn_group* other = NEW(group, tn_group_from_communicator(MPI_Comm_c2f(reversed), OUT));
  MPI_Comm_free(&reversed);
  assert_int_equal(rank_in(other), 1 - rank);
  OK(tn_group_barrier(other));
  FAILS(tn_group_from_communicator(MPI_Comm_c2f(MPI_COMM_NULL), OUT), TN_ERROR_INVALID_ARGUMENT,
        "stands for none");

  pthread_t thread;
  void* error = NULL;
  pthread_create(&thread, NULL, call_barrier, group);
  pthread_join(thread, &error);
  FAILS(error, TN_ERROR_STATE, "MPI_THREAD_SERIALIZED");

  OK(tn_group_finalize());
  assert_false(is_finalized());
  MPI_Finalize();
  FAILS(tn_group_barrier(group), TN_ERROR_STATE, "finalised");
  assert_int_equal(rank_in(group), rank);
  pthread_create(&thread, NULL, destroy_group, group);
  pthread_join(thread, NULL);
}

static void a_rank_that_leaves_early_is_reported(void) {
  tn_group* group = new_group();
  for (int i = 0; i < 2 && rank_in(group) == 0; ++i) {
    FAILS(tn_group_barrier(group), TN_ERROR_STATE, "rank 1 has left the group");
  }
  OK(tn_group_finalize());
  assert_true(is_finalized());
  OK(tn_group_finalize());
  FAILS(tn_group_create(OUT), TN_ERROR_STATE, "finalised");
}

// ---- Jobs that fail, after they have saved step 1 in the file $CHECKPOINT ----

static tn_training_state* save_step_1(tn_group* group) {
  tn_training_state* state = NEW(training_state, tn_training_state_create(OUT));
  OK(tn_training_state_add_module(state, "model", new_linear(100, 100, 0)));
  OK(tn_training_state_set_int64(state, "step", 1));
  OK(tn_group_save_training_state(group, state, getenv("CHECKPOINT")));
  OK(tn_training_state_set_int64(state, "step", 2));
  return state;
}

static void rank_1_is_killed(void) {
  tn_group* group = new_group();
  tn_training_state* state = save_step_1(group);
  if (rank_in(group) == 1) raise(SIGKILL);
  OK(tn_group_save_training_state(group, state, getenv("CHECKPOINT")));
}

static void rank_1_drops_its_group_and_exits_with_3(void) {
  tn_group* group = new_group();
  tn_training_state* state = save_step_1(group);
  if (rank_in(group) == 1) {
    drop(group);
    exit(3);
  }
  OK(tn_group_save_training_state(group, state, getenv("CHECKPOINT")));
}

// The system ends a process that writes past its limit on a file's size.
static void rank_0_dies_while_it_writes(void) {
  tn_group* group = new_group();
  tn_training_state* state = save_step_1(group);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){20000, 20000});
  signal(SIGXFSZ, SIG_DFL);
  OK(tn_group_save_training_state(group, state, getenv("CHECKPOINT")));
}

static void cuda_tensors_need_nccl(void) {
  tn_group* group = new_group();
  tn_device* gpu = NEW(device, tn_device_create_cuda(0, OUT));
  FAILS(tn_group_broadcast(group, TENSOR(tn_ones(DIMS(2), TN_FLOAT32, gpu, OUT)), 0),
        TN_ERROR_DEVICE, "CUDA tensors need libnccl.so.2");
}

TEST_MAIN(TEST(the_host_initialises_mpi_without_threads),
          TEST(a_rank_that_leaves_early_is_reported), TEST(rank_1_is_killed),
          TEST(rank_1_drops_its_group_and_exits_with_3), TEST(rank_0_dies_while_it_writes),
          TEST(cuda_tensors_need_nccl))
