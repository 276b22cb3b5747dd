#include <tenon/scope.h>

#include "capi/abi.h"
#include "core/scope.h"

using namespace tenon;
using namespace tenon::capi;

namespace {

HandleScope& scope_arg(const tn_scope* scope) { return object_arg<HandleScope>(scope, "scope"); }

Object& any_handle_arg(void* handle) {
  TN_REQUIRE(handle, kInvalidHandle, "handle is NULL, expected a handle of any kind");
  auto& object = *static_cast<Object*>(handle);
  TN_REQUIRE(!object.kind().lent, kInvalidHandle,
             "handle is a {}, which lasts only as long as its callback", object.kind().name);
  return object;
}

}  // namespace

TN_DEFINE_HANDLE(scope, HandleScope)

tn_error* tn_scope_create(tn_scope** out) {
  return produce(__func__, out, [] { return make<HandleScope>(); });
}

tn_error* tn_scope_attach(tn_scope* scope, void* handle) {
  return guard(__func__, [&] { scope_arg(scope).add(Ref<Object>(&any_handle_arg(handle))); });
}

tn_error* tn_scope_adopt(tn_scope* scope, void* handle) {
  return guard(__func__, [&] {
    auto member = Ref<Object>::adopt(handle ? &any_handle_arg(handle) : nullptr);
    HandleScope& owner = scope_arg(scope);
    if (member) owner.add(std::move(member));
  });
}

tn_error* tn_scope_detach(tn_scope* scope, void* handle) {
  return guard(__func__, [&] { scope_arg(scope).remove(any_handle_arg(handle)); });
}

tn_error* tn_scope_clear(tn_scope* scope) {
  return guard(__func__, [&] { scope_arg(scope).clear(); });
}

tn_error* tn_scope_extend(tn_scope* scope) {
  return guard(__func__, [&] { scope_arg(scope).extend(); });
}

tn_error* tn_scope_size(const tn_scope* scope, size_t* out) {
  return produce(__func__, out, [&] { return scope_arg(scope).size(); });
}
