#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "misuse/extremes.h"
#include "misuse/isolate.h"
#include "misuse/jobs.h"
#include "misuse/use.h"
#include "support/calls.h"

// The valid calls of one function that get extreme values, unless TENON_TEST_THOROUGH asks for all.
// Under the sanitizers, a second valid call would add minutes.
#if defined(__SANITIZE_ADDRESS__)
enum { VALID_CALLS = 1 };
#else
enum { VALID_CALLS = 2 };
#endif

static void finish(call* c) {
  end_call(c);
  check_for_leaks();
}

// ---- Pointers ----

typedef enum { NULL_POINTER, NULL_ELEMENT, WRONG_KIND } bad_pointer;

static void try_pointer(const api_function* function, const choice* valid, int parameter,
                        bad_pointer how) {
  if (!begin_step()) return;
  const api_parameter* p = &function->parameters[parameter];
  call c;
  begin_call(&c, function, valid);
  const int last = p->array ? (int)c.values[p->count].integer - 1 : 0;
  if (p->kind == KIND_DLPACK && !p->out) hold(&c, p->type, c.values[parameter].pointer);
  if (how == NULL_POINTER) {
    c.values[parameter].pointer = NULL;
  } else {
    const char* other = named(p->type, "tn_string") ? "tn_scope" : "tn_string";
    set_value(&c, parameter, last,
              (value){.pointer = how == WRONG_KIND ? make_handle(&c, other, 0, &c.labels[parameter])
                                                   : NULL});
  }
  const bool of_elements = p->array && p->kind >= KIND_STRING;
  const bool allowed = last < 0 || (how != WRONG_KIND && p->optional && !p->out &&
                                    of_elements == (how == NULL_ELEMENT));
  const bool is_handle = (p->kind == KIND_HANDLE || p->kind == KIND_ANY_HANDLE) && !p->out &&
                         !(p->array && how == NULL_POINTER);
  const tn_code promised = is_handle ? TN_ERROR_INVALID_HANDLE : TN_ERROR_INVALID_ARGUMENT;
  const tn_code code = invoke(&c, 0);
  // Whether an input may be absent is for the module to say.
  const bool refused = code == TN_ERROR_INVALID_HANDLE && how != NULL_ELEMENT;
  if (function->result == RETURNS_ERROR && (allowed ? refused : code != promised))
    finding("%s gave %s", p->name, tn_code_name(code));
  const bool gives_text = named(function->name, "tn_error_message");
  if (function->result == RETURNS_POINTER && is_handle && !gives_text && c.returned.pointer)
    finding("the result is not NULL");
  finish(&c);
}

static void sweep_pointers(const api_function* function, const choice* valid, int parameter) {
  const api_parameter* p = &function->parameters[parameter];
  if (p->kind < KIND_STRING && !p->array && !p->out) return;
  try_pointer(function, valid, parameter, NULL_POINTER);
  if (p->array && p->kind >= KIND_STRING) try_pointer(function, valid, parameter, NULL_ELEMENT);
  if (p->kind == KIND_HANDLE && !p->out) try_pointer(function, valid, parameter, WRONG_KIND);
}

// ---- Values ----

// `item` is the element of an array that gets the value, or -1 for all of them.
static void try_value(const api_function* function, const choice* valid, int parameter, int item,
                      value extreme) {
  if (!begin_step()) return;
  const api_parameter* p = &function->parameters[parameter];
  call c;
  begin_call(&c, function, valid);
  const int count = p->array ? (int)c.values[p->count].integer : 1;
  for (int k = 0; k < count; ++k)
    if (item < 0 || k == item) set_value(&c, parameter, k, extreme);
  if (invoke(&c, 0) == TN_OK && function->result == RETURNS_ERROR) {
    const int runs = use_results(&c, valid);
    // Options may be checked when they are used.
    const bool accepted = runs || !strstr(function->name, "_options_");
    if (p->kind == KIND_ENUM && (extreme.integer < 0 || extreme.integer >= p->enum_values) &&
        accepted)
      finding("%s is no %s, and was accepted", p->name, p->type);
  }
  finish(&c);
}

// The array has that many copies of its first element.
static void try_length(const api_function* function, const choice* valid, int count, int length) {
  if (!begin_step()) return;
  call c;
  begin_call(&c, function, valid);
  for (int i = 0; i < count; ++i) {
    const api_parameter* p = &function->parameters[i];
    if (p->count != count) continue;
    const value first =
        p->kind == KIND_ENUM ? (value){.integer = c.items[i].narrow[0]} : c.items[i].wide[0];
    for (int k = 0; p->array && k < length; ++k) set_value(&c, i, k, first);
    if (length == 0) c.values[i].pointer = NULL;
  }
  c.values[count].integer = length;
  if (invoke(&c, 0) == TN_OK) use_results(&c, valid);
  finish(&c);
}

static void sweep_values(const api_function* function, const choice* valid) {
  call c;
  begin_call(&c, function, valid);
  // With ordinary values, what the call makes must run, or the extreme ones would prove nothing.
  if (invoke(&c, 0) != TN_OK)
    finding("it failed with arguments that it took before");
  else if (!use_results(&c, valid) && ends_with(function->name, "_options_create"))
    finding("nothing runs with these options");
  finish(&c);
  for (int i = 0; i < function->parameter_count; ++i) {
    const api_parameter* p = &function->parameters[i];
    const int count = p->array ? (int)c.values[p->count].integer : 1;
    value extreme;
    for (int index = 0; extreme_value(function, i, index, &extreme); ++index)
      for (int item = count > 1 ? -1 : 0; item < count; ++item)
        try_value(function, valid, i, item, extreme);
    if (p->kind != KIND_COUNT) continue;
    try_length(function, valid, i, 0);
    try_length(function, valid, i, 3);
    try_length(function, valid, i, MAX_ITEMS);
  }
}

static void try_pair(const api_function* function, const choice* valid, const int parameters[2],
                     const value extremes[2]) {
  if (!begin_step()) return;
  call c;
  begin_call(&c, function, valid);
  for (int i = 0; i < 2; ++i) set_value(&c, parameters[i], 0, extremes[i]);
  if (invoke(&c, 0) == TN_OK) use_results(&c, valid);
  finish(&c);
}

static void sweep_pairs(const api_function* function, const choice* valid) {
  value extremes[2];
  for (int first = 0; first < function->parameter_count; ++first)
    for (int second = 0; second < first; ++second)
      for (int i = 0; extreme_value(function, first, i, &extremes[0]); ++i)
        for (int k = 0; extreme_value(function, second, k, &extremes[1]); ++k)
          try_pair(function, valid, (int[]){first, second}, extremes);
}

// ---- Options from modules ----

// The function whose name is `type` less its last `dropped` characters, and then `end`.
static const api_function* relative_of(const char* type, size_t dropped, const char* end) {
  const char* name = format_text("%.*s%s", (int)(strlen(type) - dropped), type, end);
  for (const api_function* f = kFunctions; f < kFunctions + kFunctionCount; ++f)
    if (named(f->name, name)) return f;
  FAIL("no header has %s", name);
  return NULL;
}

static void require_equal(const char* type, void* options, void* other) {
  call c = {.function = relative_of(type, 0, "_equal")};
  c.values[0].pointer = options;
  c.values[1].pointer = other;
  c.values[2].pointer = &c.results[2];
  if (invoke(&c, 1) != TN_OK || !(uint8_t)c.results[2].integer)
    finding("the options are not those that made the module");
}

// `options` are those that made the module, or NULL if it is of another family.
static void try_module(const api_function* function, void* module, const char* label,
                       void* options) {
  call c = {.function = function, .labels = {label}};
  c.values[0].pointer = module;
  c.values[1].pointer = &c.results[1];
  const tn_code code = invoke(&c, 0);
  if (code != (options ? TN_OK : TN_ERROR_INVALID_ARGUMENT))
    finding("it gave %s", tn_code_name(code));
  else if (options)
    require_equal(function->parameters[1].type, options, c.results[1].pointer);
  end_call(&c);
}

// Whether that variant of the options makes a module: some are only for functions.
static bool try_layer(const api_function* function, const char* type, int variant) {
  const api_function* layer = relative_of(type, strlen("_options"), "_create");
  const choice* valid = find_valid(layer, 0, variant);
  if (!valid || !begin_step()) return valid;
  call c;
  begin_call(&c, layer, valid);
  assert_int_equal(invoke(&c, 1), TN_OK);
  try_module(function, c.results[first_out(layer)].pointer, c.labels[0],
             named(type, function->parameters[1].type) ? c.values[0].pointer : NULL);
  finish(&c);
  return true;
}

// It gets every layer of its own family, one of each other family, and the containers.
static void sweep_modules(const api_function* function) {
  int accepted = 0;
  for (const api_function* f = kFunctions; f < kFunctions + kFunctionCount; ++f) {
    if (!ends_with(f->name, "_options_from_module")) continue;
    const char* type = f->parameters[1].type;
    if (f != function) try_layer(function, type, 0);
    for (int variant = 0; f == function && variant < options_variants(type); ++variant)
      accepted += try_layer(function, type, variant);
  }
  if (!accepted) finding("no module of its family was made");
  for (int variant = 0; variant < handle_variants("tn_module"); ++variant) {
    if (!begin_step()) continue;
    call c;
    begin_call(&c, function, &(choice){{(uint8_t)variant}});
    try_module(function, c.values[0].pointer, c.labels[0], NULL);
    finish(&c);
  }
}

// ---- Functions ----

void sweep_function(int index) {
  const api_function* function = &kFunctions[index];
  const int first = first_handle(function);
  const bool thorough = getenv("TENON_TEST_THOROUGH");
  write_files();
  snprintf(begin_note(0), NOTE_SIZE, "%s", function->name);
  if (named(function->header, "group")) {
    // A group needs MPI's launcher, so only the handle is tried. tests/mpi/ has the rest.
    if (first == 0 && named(function->parameters[0].type, "tn_group"))
      sweep_pointers(function, &(choice){{0}}, 0);
    return;
  }
  if (ends_with(function->name, "_options_from_module")) {
    for (int i = 0; i < function->parameter_count; ++i) sweep_pointers(function, &(choice){{0}}, i);
    sweep_modules(function);
    return;
  }
  const choice* valid = find_valid(function, -1, 0);
  if (!valid) {
    finding("no fixtures make it succeed: add a variant or a hint to arguments.c");
    return;
  }
  for (int i = 0; i < function->parameter_count; ++i) sweep_pointers(function, valid, i);
  sweep_values(function, valid);
  if (thorough) sweep_pairs(function, valid);
  if (first < 0) return;

  // Again with other variants of the first handle, from one that the seed picks.
  const int variants = variant_count(function, first);
  const uint64_t start = *random_state() % 1000 + (uint64_t)index;
  int left = thorough ? variants : VALID_CALLS - 1;
  for (int k = 0; k < variants && left; ++k) {
    const int variant = (int)((start + (uint64_t)k) % (uint64_t)variants);
    const choice* other =
        variant == valid->variants[first] ? NULL : find_valid(function, first, variant);
    if (!other) continue;
    sweep_values(function, other);
    --left;
  }
}
