// Handles, tensors, modules' states and shards, on two ranks.
#include <pthread.h>

#include "mpi/ranks.h"
#include "support/life_cycle.h"

static void ranks_share_the_machine(void) {
  const int64_t allowed =
      GET(int64_t, tn_device_get_threads(NEW(device, tn_device_create_cpu(OUT)), OUT));
  tn_group* group = new_group();
  assert_int_equal(ranks_in(group), 2);
  assert_int_equal(GET(int64_t, tn_group_local_size(group, OUT)), 2);
  assert_int_equal(GET(int64_t, tn_group_local_rank(group, OUT)), rank_in(group));
  assert_int_equal(GET(int64_t, tn_device_get_threads(NULL, OUT)), allowed > 1 ? allowed / 2 : 1);
  OK(tn_device_set_threads(NULL, allowed + 1));
  new_group();
  assert_int_equal(GET(int64_t, tn_device_get_threads(NULL, OUT)), allowed + 1);
  OK(tn_device_set_threads(NULL, 1));
}

static void a_group_is_a_handle_like_any_other(void) {
  tn_group* group = new_group();
  CHECK_LIFE_CYCLE(group, group);
  REFUSES_BAD_HANDLES(tn_group_rank(BAD_HANDLE, OUT));
  REFUSES_BAD_HANDLES(tn_group_barrier(BAD_HANDLE));
  FAILS(tn_group_size(wrong_handle(), OUT), TN_ERROR_INVALID_HANDLE,
        "tn_group_size: group is a tn_string, expected a tn_group");
  FAILS(tn_tensor_rank((tn_tensor*)group, OUT), TN_ERROR_INVALID_HANDLE,
        "is a tn_group, expected a tn_tensor");
  FAILS(tn_group_rank(group, NULL), TN_ERROR_INVALID_ARGUMENT, "out-parameter");
  FAILS(tn_group_from_communicator(12345, OUT), TN_ERROR_INVALID_ARGUMENT, "12345");
  OK(tn_scope_attach(NEW(scope, tn_scope_create(OUT)), group));
  drop(group);
  OK(tn_group_barrier(group));
}

static void* call_barrier(void* group) { return tn_group_barrier(group); }
static void* destroy_group(void* group) {
  tn_group_destroy(group);
  return NULL;
}

static void* on_a_thread(void* (*function)(void*), void* argument) {
  pthread_t thread;
  void* result = NULL;
  assert_int_equal(pthread_create(&thread, NULL, function, argument), 0);
  pthread_join(thread, &result);
  return result;
}

static void any_thread_may_call(void) {
  tn_group* group = GET(tn_group*, tn_group_create(OUT));
  OK(on_a_thread(call_barrier, group));
  OK(tn_group_barrier(group));
  on_a_thread(destroy_group, group);
}

static void reductions_combine_every_type(void) {
  static const tn_dtype types[] = {TN_FLOAT32, TN_FLOAT64, TN_INT64, TN_INT32, TN_INT8, TN_UINT8};
  static const double expected[][2] = {{5, 9}, {2.5, 4.5}, {6, 14}, {2, 2}, {3, 7}};
  tn_group* group = new_group();
  for (size_t t = 0; t < COUNT_OF(types); ++t) {
    for (tn_reduce_op op = TN_REDUCE_OP_SUM; op <= TN_REDUCE_OP_MAX; ++op) {
      tn_tensor* x = scattered(rank_in(group) ? VECTOR(types[t], 3, 2) : VECTOR(types[t], 2, 7));
      if (op == TN_REDUCE_OP_MEAN && !is_floating(types[t])) {
        FAILS(tn_group_all_reduce(group, x, op), TN_ERROR_INVALID_ARGUMENT, "the mean of");
        continue;
      }
      OK(tn_group_all_reduce(group, x, op));
      ASSERT_VALUES_CLOSE(x, expected[op], 2, 0);
    }
  }
  tn_tensor* scalar = f32(EMPTY, DOUBLES(4));
  OK(tn_group_all_reduce(group, scalar, TN_REDUCE_OP_SUM));
  ASSERT_VALUES(scalar, 8);
  OK(tn_group_all_reduce(group, counting_tensor(TN_FLOAT32, DIMS(0, 3)), TN_REDUCE_OP_SUM));
  FAILS(tn_group_all_reduce(group, VECTOR(TN_BOOL, 1), TN_REDUCE_OP_MAX), TN_ERROR_INVALID_ARGUMENT,
        "bool");
  FAILS(tn_group_all_reduce(group, scalar, 5), TN_ERROR_INVALID_ARGUMENT, "no tn_reduce_op");
}

static void broadcast_takes_any_type_and_layout(void) {
  tn_group* group = new_group();
  for (tn_dtype dtype = TN_FLOAT32; dtype <= TN_BFLOAT16; ++dtype) {
    tn_tensor* sent = tensor_of(dtype, DIMS(2, 2), DOUBLES(1, 0, 1, 1));
    tn_tensor* x = rank_in(group) ? sent : TENSOR(tn_zeros_like(sent, OUT));
    x = rank_in(group) ? x : TENSOR(tn_transpose(x, 0, 1, OUT));
    OK(tn_group_broadcast(group, x, 1));
    ASSERT_VALUES(x, 1, 0, 1, 1);
  }
}

// MPI gets at most 16 MiB a call.
static void large_tensors_go_in_pieces(void) {
  tn_group* group = new_group();
  tn_tensor* ramp = TENSOR(tn_arange_int64(0, (2 << 20) + 3, 1, TN_INT64, NULL, OUT));
  tn_tensor* x = TENSOR(rank_in(group) ? tn_zeros_like(ramp, OUT) : tn_tensor_clone(ramp, OUT));
  OK(tn_group_broadcast(group, x, 0));
  OK(tn_group_all_reduce(group, x, TN_REDUCE_OP_SUM));
  OK(tn_tensor_sub_inplace(x, ramp));
  ASSERT_SAME(x, ramp);
}

static void mismatches_fail_on_every_rank(void) {
  tn_group* group = new_group();
  const int64_t rank = rank_in(group);
  tn_tensor* x = VECTOR(TN_FLOAT32, 1, 2);
  FAILS(tn_group_all_reduce(group, rank ? VECTOR(TN_FLOAT32, 1) : x, TN_REDUCE_OP_SUM),
        TN_ERROR_SHAPE,
        "where rank 0 has a tensor of float32 (2) on cpu, rank 1 has a tensor of float32 (1)");
  FAILS(tn_group_broadcast(group, rank ? VECTOR(TN_INT32, 1, 2) : x, 0), TN_ERROR_SHAPE, "int32");
  FAILS(tn_group_broadcast(group, x, rank), TN_ERROR_STATE,
        "called tn_group_broadcast from rank 1");
  FAILS(tn_group_broadcast(group, x, 2), TN_ERROR_OUT_OF_RANGE, "root is 2");
  FAILS(tn_group_all_reduce(group, x, rank ? TN_REDUCE_OP_MAX : TN_REDUCE_OP_SUM), TN_ERROR_STATE,
        "for the max");
  FAILS(rank ? tn_group_barrier(group) : tn_group_broadcast(group, x, 0), TN_ERROR_STATE,
        "but rank 1 called tn_group_barrier");
  FAILS(tn_group_broadcast(group, rank ? NULL : x, 0), TN_ERROR_INVALID_HANDLE,
        "rank 1: tensor is NULL");
  FAILS(tn_group_broadcast(group, rank ? x : with_grad(VECTOR(TN_FLOAT32, 1, 2)), 0),
        TN_ERROR_STATE, "rank 0: cannot overwrite a tensor that requires gradients");
  ASSERT_VALUES(x, 1, 2);
  OK(tn_group_all_reduce(group, x, TN_REDUCE_OP_SUM));
  ASSERT_VALUES(x, 2, 4);
}

static tn_module* with_statistics(int64_t width, uint64_t seed) {
  tn_module* model = SEQUENCE(new_linear(3, 4, seed), new_linear(4, width, seed));
  OK(tn_module_register_buffer(model, "steps", VECTOR(TN_INT64, (double)seed)));
  return model;
}

static void a_module_takes_the_roots_state(void) {
  tn_group* group = new_group();
  tn_module* model = with_statistics(2, rank_in(group));
  OK(tn_group_broadcast_module(group, model, 1));
  assert_states_close(model, with_statistics(2, 1), 0);
}

static void models_that_differ_name_the_parameter(void) {
  tn_group* group = new_group();
  const int64_t rank = rank_in(group);
  tn_module* model = with_statistics(2 + rank, rank);
  const char* const difference =
      "where rank 0 has parameter '1.weight' of float32 (2, 4) on cpu, rank 1 has parameter "
      "'1.weight' of float32 (3, 4) on cpu";
  FAILS(tn_group_broadcast_module(group, model, 0), TN_ERROR_SHAPE, difference);
  assert_states_close(model, with_statistics(2 + rank, rank), 0);
  tn_tensor* loss = mean_square(FORWARD(model, random_tensor(TN_FLOAT32, DIMS(1, 3))));
  FAILS(tn_group_backward(group, model, loss, false), TN_ERROR_SHAPE, difference);

  model = new_linear(3, 1, 0);
  if (rank) OK(tn_tensor_set_requires_grad(parameter_of(model, "bias"), false));
  FAILS(tn_group_backward(group, model, loss, false), TN_ERROR_SHAPE,
        "rank 1 has frozen parameter 'bias'");
  for (int64_t longer = 0; longer < 2; ++longer) {
    model = SEQUENCE(new_linear(3, 1, 0));
    if (rank == longer) OK(tn_sequential_append(model, new_linear(1, 1, 0)));
    FAILS(tn_group_broadcast_module(group, model, 0), TN_ERROR_SHAPE,
          longer ? "has nothing, rank 1 has parameter '1.weight'" : "rank 1 has nothing");
  }
}

static void shards_cover_the_data_set(void) {
  tn_group* group = new_group();
  const double rank = (double)rank_in(group);
  ASSERT_VALUES(TENSOR(tn_group_shard(group, 5, false, 0, 0, false, OUT)), rank, rank + 2,
                rank ? 0 : 4);
  ASSERT_VALUES(TENSOR(tn_group_shard(group, 5, false, 0, 0, true, OUT)), rank, rank + 2);
  ASSERT_VALUES(TENSOR(tn_group_shard(group, 1, true, 0, 0, false, OUT)), 0);
  ASSERT_SHAPE(TENSOR(tn_group_shard(group, 1, true, 0, 0, true, OUT)), 0);
  ASSERT_SHAPE(TENSOR(tn_group_shard(group, 0, true, 0, 0, false, OUT)), 0);
  FAILS(tn_group_shard(group, -1, false, 0, 0, false, OUT), TN_ERROR_INVALID_ARGUMENT, "-1");

  tn_tensor* shard = TENSOR(tn_group_shard(group, 40, true, 7, 3, false, OUT));
  ASSERT_SAME(TENSOR(tn_group_shard(group, 40, true, 7, 3, false, OUT)), shard);
  tn_tensor* next = TENSOR(tn_group_shard(group, 40, true, 7, 4, false, OUT));
  assert_memory_not_equal(values_of(next), values_of(shard), 20 * sizeof(double));
  double seen[40] = {0};
  for (int i = 0; i < 20; ++i) ++seen[(int)values_of(shard)[i]];
  tn_tensor* counts = vector_of(TN_INT32, seen, 40);
  OK(tn_group_all_reduce(group, counts, TN_REDUCE_OP_SUM));
  ASSERT_SAME(counts, TENSOR(tn_ones_like(counts, OUT)));
}

static void extreme_numbers_give_results_or_errors(void) {
  static const int64_t extremes[] = {INT64_MIN, INT32_MIN, -1,       1LL << 31,
                                     1LL << 32, 1LL << 62, INT64_MAX};
  tn_group* group = new_group();
  tn_module* model = new_linear(1, 1, 0);
  tn_tensor* x = f32(DIMS(1, 1), DOUBLES((double)rank_in(group)));
  OK(tn_memory_set_max_bytes(1 << 20));
  for (size_t i = 0; i < COUNT_OF(extremes); ++i) {
    const int64_t number = extremes[i];
    const char* digits = format_text("%lld", (long long)number);
    set_context("%s", digits);
    FAILS(tn_group_broadcast(group, x, number), TN_ERROR_OUT_OF_RANGE, digits);
    FAILS(tn_group_broadcast_module(group, model, number), TN_ERROR_OUT_OF_RANGE, digits);
    const int32_t narrow = number > 0 ? INT32_MAX : number < -1 ? INT32_MIN : -1;
    FAILS(tn_group_all_reduce(group, x, narrow), TN_ERROR_INVALID_ARGUMENT, "no tn_reduce_op");
    FAILS(tn_group_from_communicator(narrow, OUT), TN_ERROR_INVALID_ARGUMENT, "for none");
    if (number < 0) {
      FAILS(tn_group_set_bucket_bytes(group, number), TN_ERROR_INVALID_ARGUMENT, digits);
      FAILS(tn_group_shard(group, number, true, 0, 0, false, OUT), TN_ERROR_INVALID_ARGUMENT,
            digits);
      FAILS(tn_group_shard(group, 4, true, 0, number, false, OUT), TN_ERROR_INVALID_ARGUMENT,
            digits);
      continue;
    }
    OK(tn_group_set_bucket_bytes(group, number));
    OK(tn_module_zero_grad(model, true));
    OK(tn_group_backward(group, model, FORWARD(model, x), false));
    ASSERT_VALUES(grad_of(parameter_of(model, "weight")), 0.5);
    ASSERT_SHAPE(TENSOR(tn_group_shard(group, 5, true, UINT64_MAX, number, false, OUT)), 3);
    for (int shuffle = 0; shuffle < 2; ++shuffle) {
      FAILS(tn_group_shard(group, number, shuffle, 0, 0, false, OUT),
            number < 1LL << 62 ? TN_ERROR_OUT_OF_MEMORY : TN_ERROR_LIMIT, "tn_group_shard: ");
    }
  }
  OK(tn_memory_set_max_bytes(0));
}

TEST_MAIN(TEST(ranks_share_the_machine), TEST(a_group_is_a_handle_like_any_other),
          TEST(any_thread_may_call), TEST(reductions_combine_every_type),
          TEST(broadcast_takes_any_type_and_layout), TEST(large_tensors_go_in_pieces),
          TEST(mismatches_fail_on_every_rank), TEST(a_module_takes_the_roots_state),
          TEST(models_that_differ_name_the_parameter), TEST(shards_cover_the_data_set),
          TEST(extreme_numbers_give_results_or_errors))
