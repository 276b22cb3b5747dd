#include "driver.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <tenon.h>
#include <unistd.h>

// Instrumented code is too slow to meet every failure. TENON_TEST_SEED picks which ones it meets.
enum { kSanitizedSamples = 16 };
// The blocks that libzip or protobuf may lose when an allocation of its own fails.
enum { kDependencyLeak = 1 };

typedef struct {
  uint64_t hash;
  int64_t allocations;
  int64_t refusals;
  int64_t errors;
} outcome;

static outcome current_run;
static const char* stage_path;
static tn_device* stage_device;

// ---- Results ----

// FNV-1a.
void note_bytes(const void* bytes, size_t size) {
  for (size_t i = 0; i < size; ++i)
    current_run.hash = (current_run.hash ^ ((const unsigned char*)bytes)[i]) * 0x100000001b3U;
}

void note_text(const tn_string* text) {
  note_bytes(tn_string_data(text), GET(size_t, tn_string_size(text, OUT)));
}

void note_tensor(const tn_tensor* tensor) {
  const size_t size = (size_t)GET(int64_t, tn_tensor_numel(tensor, OUT)) *
                      tn_dtype_size(GET(tn_dtype, tn_tensor_dtype(tensor, OUT)));
  void* bytes = scratch(size, 1);
  OK(tn_tensor_read(tensor, bytes, size));
  note_bytes(bytes, size);
}

void note_tensors(const tn_tensors* list) {
  const size_t count = GET(size_t, tn_tensors_size(list, OUT));
  for (size_t i = 0; i < count; ++i) {
    note_text(NEW(string, tn_tensors_name(list, i, OUT)));
    note_tensor(tn_tensors_data(list, i));
  }
}

void note_module(const tn_module* module) {
  note_text(NEW(string, tn_module_to_json(module, OUT)));
  note_tensors(NEW(tensors, tn_module_state_dict(module, OUT)));
}

uint64_t module_hash(const tn_module* module) {
  const uint64_t noted = current_run.hash;
  current_run.hash = 1;
  note_module(module);
  const uint64_t hash = current_run.hash;
  current_run.hash = noted;
  return hash;
}

// ---- Calls ----

static void fail_stage(const char* fault, const char* detail) {
  if (current_run.refusals > 0) {
    fputs("The allocation that failed:\n", stderr);
    print_refusal();
  }
  fail_test("%s%s", fault, detail);
}

void expect_unchanged(const tn_module* module, uint64_t hash) {
  if (module_hash(module) != hash) fail_stage("a call that failed has changed the module", "");
}

void begin_attempt(void) { expose_allocations(current_run.errors == 0); }

bool end_attempt(const char* file, int line, tn_error* error) {
  expose_allocations(false);
  note_location(file, line);
  current_run.allocations = allocations_counted();
  current_run.refusals = allocations_refused();
  if (!error) return true;
  const char* message = tn_error_message(OWN(error, error));
  if (current_run.refusals == 0 || ++current_run.errors > 1)
    fail_stage("a call failed with memory to spare: ", message);
  if (tn_error_code(error) != TN_ERROR_OUT_OF_MEMORY)
    fail_stage("a lack of memory gave another error: ", message);
  return false;
}

tn_error* unless_refusal(tn_error* error, tn_code code) {
  if (!error) return tn_error_create(TN_ERROR_INTERNAL, "bad input was accepted", 0, NULL);
  if (tn_error_code(error) != code) return error;
  tn_error_destroy(error);
  return NULL;
}

// ---- Runs ----

static const char* stage_folder(void) { return temp_path("stage"); }

const char* stage_file(void) {
  assert_int_equal(mkdir(stage_folder(), 0700), 0);
  return stage_path = format_text("%s/file", stage_folder());
}

static void report_abort(int number) {
  (void)number;
  print_refusal();  // NOLINT(bugprone-signal-handler): it only writes to a descriptor.
}

static outcome run_stage(stage_fn stage, const char* argument, int64_t number, bool lasting) {
  const size_t mark = scope_mark();
  current_run = (outcome){.hash = 1};
  stage_path = NULL;
  plan_fault(number, lasting);
  stage(argument);
  if (stage_path) {
    unlink(stage_path);
    if (rmdir(stage_folder()) != 0) fail_stage("a temporary file was left behind", "");
  }
  // Destroying a handle cannot fail, so it may not need memory.
  const int64_t before = allocations_counted();
  expose_allocations(true);
  drop_since(mark);
  expose_allocations(false);
  if (allocations_counted() != before) fail_stage("destroying a handle allocates", "");
  OK(tn_device_synchronize(stage_device));
  OK(tn_device_empty_cache(NULL));
  return current_run;
}

static int lowest_free_descriptor(void) {
  const int descriptor = dup(STDERR_FILENO);
  close(descriptor);
  return descriptor;
}

static outcome run_here(stage_fn stage, const char* argument, int64_t number, bool lasting) {
  const int64_t allocations = live_allocations();
  const int64_t buffers = tn_memory_live_count();
  const int descriptor = lowest_free_descriptor();
  const outcome result = run_stage(stage, argument, number, lasting);
  const int64_t lost = live_allocations() - allocations;
  // Where libzip and protobuf are linked in, their frames cannot be told from Tenon's.
  if (lost != 0 &&
      !(lost <= kDependencyLeak && (refused_to_dependency() || !is_possible(!SELF_CONTAINED))))
    fail_stage("blocks have leaked: ", format_text("%" PRId64, lost));
  if (tn_memory_live_count() != buffers) fail_stage("the count of live buffers has changed", "");
  if (lowest_free_descriptor() != descriptor) fail_stage("a file was left open", "");
  return result;
}

static outcome run_in_child(stage_fn stage, const char* argument, int64_t number, bool lasting) {
  int ends[2];
  assert_int_equal(pipe(ends), 0);
  outcome result = {0};
  const pid_t child = fork();
  assert_true(child >= 0);
  if (child == 0) {
    // A failed assertion must not go on to the next test.
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    signal(SIGSEGV, SIG_DFL);
    result = run_stage(stage, argument, number, lasting);
    _exit(write(ends[1], &result, sizeof result) != sizeof result);
  }
  close(ends[1]);
  const ssize_t got = read(ends[0], &result, sizeof result);
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  if (got != sizeof result) fail_test("the process died, with status %d", status);
  return result;
}

static void move_failure(outcome (*run)(stage_fn, const char*, int64_t, bool), stage_fn stage,
                         const char* argument) {
  signal(SIGABRT, report_abort);
  const outcome clean = run(stage, argument, 0, false);
  const int64_t step = SANITIZED ? clean.allocations / kSanitizedSamples + 1 : 1;
  int64_t errors = 0;
  for (int lasting = 0; lasting < 2; ++lasting) {
    for (int64_t number = random_int(1, step);; number += step) {
      set_context("%.300s: allocation %" PRId64 " of %" PRId64 " fails%s", argument, number,
                  clean.allocations, lasting ? ", and all after it" : "");
      const outcome result = run(stage, argument, number, lasting);
      if (result.hash != clean.hash) fail_stage("the results differ", "");
      errors += result.errors;
      if (result.refusals > 0) continue;
      if (number <= clean.allocations) fail_test("the failure never fired");
      break;
    }
  }
  if (errors == 0) fail_test("no call ever ran out of memory");
  printf("# %" PRId64 " allocations, %" PRId64 " errors\n", clean.allocations, errors);
  fflush(stdout);
}

void sweep(stage_fn stage, const char* argument) { sweep_on(NULL, stage, argument); }

void sweep_on(tn_device* device, stage_fn stage, const char* argument) {
  stage_device = device;
  // Thousands of saves would wait for a disk.
  if (access("/dev/shm", W_OK) == 0) setenv("TMPDIR", "/dev/shm", 1);
  // What is made on first use, in the library and in the test's own lists, is no leak.
  set_context("%.300s", argument);
  run_stage(stage, argument, 0, false);
  // Its AVX-512 kernels for small matrices use what malloc gives without a check.
  spare_library("libopenblas");
  move_failure(run_here, stage, argument);
}

void sweep_first_use(stage_fn stage, const char* argument) {
  stage_device = NULL;
  move_failure(run_in_child, stage, argument);
}
