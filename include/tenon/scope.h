/**
 * @file
 * Scopes, which own handles of any kind and drop them together.
 *
 * Several threads may use one scope at once. A callback's ::tn_call or ::tn_function_context is
 * only lent, so a scope refuses it with ::TN_ERROR_INVALID_HANDLE.
 */
#ifndef TENON_SCOPE_H
#define TENON_SCOPE_H

#include <tenon/base.h>

TN_BEGIN_DECLS

/** Holds references, and drops them newest first when it is cleared or its last reference goes. */
typedef struct tn_scope tn_scope;

/** Creates an empty scope. */
TN_API TN_MUST_USE tn_error* tn_scope_create(tn_scope** out);
/** Adds a reference to a ::tn_scope and returns it, or NULL if it is not one. */
TN_API tn_scope* tn_scope_retain(TN_OPTIONAL tn_scope* handle);
/** Drops a reference to a ::tn_scope. The last one frees it. */
TN_API void tn_scope_destroy(TN_OPTIONAL tn_scope* handle);

/**
 * Adds a reference to `handle`, of any kind, which the scope holds; the caller keeps its own. Fails
 * with ::TN_ERROR_INVALID_ARGUMENT if `handle` is a scope that is, or holds, this one.
 */
TN_API TN_MUST_USE tn_error* tn_scope_attach(tn_scope* scope, void* handle);
/**
 * Takes over the caller's reference to `handle`, of any kind, and drops it if the call fails.
 * `handle` stays usable until the scope lets go. A NULL `handle` is ignored. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT if `handle` is a scope that is, or holds, this one.
 */
TN_API TN_MUST_USE tn_error* tn_scope_adopt(tn_scope* scope, TN_OPTIONAL void* handle);
/**
 * Drops the scope's newest reference to `handle`; retain it first to keep it. Fails with
 * ::TN_ERROR_NOT_FOUND if the scope has none.
 */
TN_API TN_MUST_USE tn_error* tn_scope_detach(tn_scope* scope, void* handle);
/** Drops every reference, newest first, and leaves the scope ready for more. */
TN_API TN_MUST_USE tn_error* tn_scope_clear(tn_scope* scope);
/** Makes the next tn_scope_clear() keep everything. */
TN_API TN_MUST_USE tn_error* tn_scope_extend(tn_scope* scope);
/** Gives the number of references that the scope holds. */
TN_API TN_MUST_USE tn_error* tn_scope_size(const tn_scope* scope, size_t* out);

TN_END_DECLS

#endif
