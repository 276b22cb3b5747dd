// Moves a failure along the allocations of a stage, from the first to the last.
//
// A stage is a short program. It prepares with the usual macros, makes the calls under test with
// those below, and notes its results. It is run whole for each failure, which must change none of
// its results and leak nothing. So the cost is quadratic in a stage: keep each small.
#pragma once

#include "allocator.h"
#include "support/calls.h"

typedef void (*stage_fn)(const char* argument);

// Each allocation fails once alone, and once with all that follow it until a call gives up.
void sweep(stage_fn stage, const char* argument);
// The same for a stage that uses `device`, whose work is waited for after each run.
void sweep_on(tn_device* device, stage_fn stage, const char* argument);
// The same, with a new process for each failure, for what a process does only once. It does not
// look for leaks, since what is made once stays.
void sweep_first_use(stage_fn stage, const char* argument);

// Whether the call succeeded. If not, it must have met a failure and said so; memory is then back.
// Its arguments may not allocate.
#define ATTEMPT(call) (begin_attempt(), end_attempt(__FILE__, __LINE__, call))

// A call that changes nothing when it fails, and so can be made again.
#define RETRY(call) \
  do {              \
  } while (!ATTEMPT(call))

// The same, for a call that fails with `code` when it has the memory.
#define REFUSED(call, code) RETRY(unless_refusal(call, code))

// The same, where a second call would hide what the first had done to the module.
#define ALL_OR_NOTHING(module, call)                                  \
  for (const uint64_t before_ = module_hash(module); !ATTEMPT(call);) \
  expect_unchanged(module, before_)

// The new handle of such a call: MAKE(tensor, tn_relu(x, OUT)).
#define MAKE(kind, call)                       \
  __extension__({                              \
    tn_##kind* made_ = NULL;                   \
    tn_##kind** out_ = &made_;                 \
    bool out_given_ = false;                   \
    while (!ATTEMPT(call)) assert_null(made_); \
    OWN(kind, made_);                          \
  })

// Results.
void note_bytes(const void* bytes, size_t size);
void note_text(const tn_string* text);
void note_tensor(const tn_tensor* tensor);
void note_tensors(const tn_tensors* list);
// Its description and its state.
void note_module(const tn_module* module);

// A path in a folder that is emptied after each run, and must then hold nothing else.
const char* stage_file(void);

// ---- What the macros expand to ----

void begin_attempt(void);
bool end_attempt(const char* file, int line, tn_error* error);
tn_error* unless_refusal(tn_error* error, tn_code code);
uint64_t module_hash(const tn_module* module);
void expect_unchanged(const tn_module* module, uint64_t hash);
