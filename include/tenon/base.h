/**
 * @file
 * What every other header shares: the handle types, error codes and data types.
 *
 * These rules hold for every function, and its own comment does not repeat them:
 * - Arguments are borrowed. What comes back through an out-parameter is the caller's to destroy.
 * - A function that can fail returns a ::tn_error, which the caller destroys, or NULL on success.
 *   After a failure its out-parameters are NULL or zero.
 * - A pointer may be NULL only where it is marked ::TN_OPTIONAL, or is an array whose count is 0.
 *   Otherwise a NULL or wrong-kind handle is ::TN_ERROR_INVALID_HANDLE, and any other NULL pointer
 *   is ::TN_ERROR_INVALID_ARGUMENT.
 * - A size past a limit is ::TN_ERROR_LIMIT, and a lack of memory is ::TN_ERROR_OUT_OF_MEMORY.
 * - `_retain` adds a reference and returns its argument. `_destroy` drops one, takes NULL, and is
 *   safe on any thread. Given a handle of another kind, both do nothing and `_retain` gives NULL.
 * - A write that meets another thread's use of the same object is ::TN_ERROR_BUSY, as is a use
 *   that meets a write. Neither changes anything.
 */
#ifndef TENON_BASE_H
#define TENON_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** @cond */
/* Windows needs no mark on a function, so one header serves the DLL and the static library. */
#if defined(__GNUC__) && !defined(_WIN32)
#define TN_API __attribute__((visibility("default")))
#else
#define TN_API
#endif
#if defined(__GNUC__)
#define TN_MUST_USE __attribute__((warn_unused_result))
#else
#define TN_MUST_USE
#endif

#ifdef __cplusplus
#define TN_BEGIN_DECLS extern "C" {
#define TN_END_DECLS }
#else
#define TN_BEGIN_DECLS
#define TN_END_DECLS
#endif
/** @endcond */

/**
 * Marks a pointer argument that may be NULL. On an array of handles or strings it speaks of the
 * elements. On an out-parameter it says that a call that succeeds may store NULL there.
 */
#define TN_OPTIONAL

/**
 * Gives the value that an argument takes when a binding's caller leaves it out, which is PyTorch's
 * default. NULL stands for an empty array. A caller in C passes every argument.
 */
#define TN_DEFAULT(value)

TN_BEGIN_DECLS

/** A failure: a code and a message. */
typedef struct tn_error tn_error;
/** Immutable UTF-8 text. */
typedef struct tn_string tn_string;
/** An immutable list of strings. */
typedef struct tn_strings tn_strings;
/** An immutable list of integers. */
typedef struct tn_ints tn_ints;
/** An immutable list of real numbers. */
typedef struct tn_doubles tn_doubles;
/** A list of tensors, each with a name that may be empty. */
typedef struct tn_tensors tn_tensors;
/** A list of modules, each with a name that may be empty. */
typedef struct tn_modules tn_modules;
/** A block of memory, with a position, a limit and a capacity. */
typedef struct tn_buffer tn_buffer;
/** A shape whose rank or sizes may be unknown. */
typedef struct tn_shape tn_shape;
/** Where tensors live and operators run. As an argument, NULL means the default CPU device. */
typedef struct tn_device tn_device;
/** A strided view of memory, with a data type and a device. */
typedef struct tn_tensor tn_tensor;
/** A stream of random numbers. As an argument, NULL means the default generator. */
typedef struct tn_generator tn_generator;
/** A layer, or a tree of layers. */
typedef struct tn_module tn_module;
/** Updates parameters from their gradients. */
typedef struct tn_optimizer tn_optimizer;
/** Reports a long call's progress, and cancels it from any thread. Optional wherever it appears. */
typedef struct tn_monitor tn_monitor;

/** The kind of a failure: one of ::tn_code_values. */
typedef int32_t tn_code;
/** The values of ::tn_code. */
enum tn_code_values {
  TN_OK = 0,                     /**< No failure. */
  TN_ERROR_INVALID_ARGUMENT = 1, /**< A value, option or data type that the call does not take. */
  TN_ERROR_INVALID_HANDLE = 2,   /**< A NULL handle, or one of another kind. */
  TN_ERROR_SHAPE = 3,            /**< Shapes that do not fit. */
  TN_ERROR_OUT_OF_RANGE = 4,     /**< An index, dimension or position out of bounds. */
  TN_ERROR_LIMIT = 5,            /**< A size that overflows, or passes a documented limit. */
  TN_ERROR_OUT_OF_MEMORY = 6,    /**< Memory ran out, or would pass a limit that was set. */
  TN_ERROR_NOT_FOUND = 7,        /**< No such name or key. */
  TN_ERROR_STATE = 8,            /**< The object's state does not allow the call. */
  TN_ERROR_BUSY = 9,             /**< A write met another use of the same object. */
  TN_ERROR_IO = 10,              /**< The system could not read or write a file. */
  TN_ERROR_FORMAT = 11,          /**< A file or text is damaged, or of another format. */
  TN_ERROR_UNIMPLEMENTED = 12,   /**< Valid, but not supported. */
  TN_ERROR_DEVICE = 13,          /**< A device is missing or failed, or devices are mixed. */
  TN_ERROR_CANCELLED = 14,       /**< The call's monitor was cancelled. */
  TN_ERROR_CALLBACK = 15,        /**< A user's callback failed. */
  TN_ERROR_INTERNAL = 16         /**< A fault in Tenon. */
};

/** The type of a tensor's or a buffer's elements: one of ::tn_dtype_values. */
typedef int32_t tn_dtype;
/** The values of ::tn_dtype. */
enum tn_dtype_values {
  TN_FLOAT32 = 0,  /**< `float`. */
  TN_FLOAT64 = 1,  /**< `double`. */
  TN_INT64 = 2,    /**< `int64_t`. */
  TN_INT32 = 3,    /**< `int32_t`. */
  TN_INT16 = 4,    /**< `int16_t`. */
  TN_INT8 = 5,     /**< `int8_t`. */
  TN_UINT8 = 6,    /**< `uint8_t`. */
  TN_BOOL = 7,     /**< One byte: zero is false. */
  TN_FLOAT16 = 8,  /**< IEEE half precision, for storage: cast it to compute. */
  TN_BFLOAT16 = 9, /**< The upper half of a `float`, for storage: cast it to compute. */
  TN_UINT16 = 10,  /**< `uint16_t`. */
  TN_UINT32 = 11,  /**< `uint32_t`. */
  TN_UINT64 = 12   /**< `uint64_t`. A call that takes or gives an `int64_t` wraps it around. */
};

/**
 * Frees what a callback's `user` value stands for. It may be NULL. It runs exactly once, outside
 * any lock: when the last holder lets go, or before the call that took it returns an error.
 */
typedef void (*tn_release_fn)(uintptr_t user);

TN_END_DECLS

#endif
