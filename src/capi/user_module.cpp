#include <tenon/user_module.h>

#include "capi/module.h"
#include "capi/shape.h"
#include "nn/tree.h"
#include "nn/user_module.h"

using namespace tenon;
using namespace tenon::capi;

namespace {

constexpr size_t kMaxUserOutputs = 1024;

// It lives on the stack of the call that it stands for.
class CallObject final : public Object {
 public:
  static constexpr Kind kKind{.name = "tn_call", .lent = true};
  CallObject(const nn::Call& running, Inputs given, bool is_shape_rule) noexcept
      : Object(kKind), call(running), inputs(given), in_shape_rule(is_shape_rule) {}

  bool has_input(size_t index) const noexcept {
    return index < static_cast<size_t>(inputs.size()) && inputs[static_cast<int>(index)];
  }

  const Tensor& input(size_t index) const {
    TN_REQUIRE(has_input(index), kOutOfRange, "input {} is absent; the call has {}", index,
               inputs.size());
    return inputs[static_cast<int>(index)];
  }

  void set_output(size_t index, Tensor tensor) {
    TN_REQUIRE(index < kMaxUserOutputs, kLimit, "index is {}; the limit is {} outputs", index,
               kMaxUserOutputs);
    const Locked locked(mutex_);
    if (outputs_.size() <= index) outputs_.resize(index + 1);
    std::swap(outputs_[index], tensor);
  }

  Tensors forward(const char* path, Inputs arguments) {
    const std::string_view name = string_arg(path, "path");
    TN_REQUIRE(!name.empty(), kInvalidArgument, "path may not be empty");
    try {
      return call.child(name, *nn::module_at(call.module(), name), arguments);
    } catch (const Error& error) {
      std::optional<Error> copy = error;
      const Locked locked(mutex_);
      child_error_.swap(copy);
      throw;
    }
  }

  // `result` is what the callback returned.
  Tensors finish(tn_error* result) {
    try {
      throw_if_error(result);
    } catch (const Error& error) {
      // A child's error that is passed on already names its layer. A binding passes on a copy, with
      // a payload of its own.
      if (child_error_ && child_error_->located && error.code == child_error_->code &&
          error.message.starts_with("tn_call_forward") &&
          error.message.ends_with(child_error_->message)) {
        child_error_->payload = error.payload;
        throw Error(*child_error_);
      }
      throw;
    }
    for (size_t i = 0; i < std::max<size_t>(outputs_.size(), 1); ++i) {
      TN_REQUIRE(i < outputs_.size() && outputs_[i], kCallback,
                 "the callback did not set output {}", i);
    }
    return std::move(outputs_);
  }

  const nn::Call& call;
  const Inputs inputs;
  const bool in_shape_rule;

 private:
  Mutex mutex_;
  Tensors outputs_;
  std::optional<Error> child_error_;
};

struct ForwardCallback final : nn::UserModule::Forward {
  ForwardCallback(tn_forward_fn given, UserData&& data, bool as_shape_rule) noexcept
      : function(given), user(std::move(data)), is_shape_rule(as_shape_rule) {}

  Tensors run(const nn::Call& call, Inputs inputs) const override {
    CallObject object(call, inputs, is_shape_rule);
    return object.finish(call_host(function, user.value(), handle_of<tn_call>(object)));
  }

  tn_forward_fn function;
  UserData user;
  bool is_shape_rule;
};

struct ResetCallback final : nn::UserModule::Reset {
  ResetCallback(tn_reset_fn given, UserData&& data) noexcept
      : function(given), user(std::move(data)) {}

  void run(nn::Module& module, Generator& generator) const override {
    throw_if_error(call_host(function, user.value(), handle_of<tn_module>(module),
                             handle_of<tn_generator>(generator)));
  }

  tn_reset_fn function;
  UserData user;
};

using Settings = nn::UserModule::Settings;

nn::UserModule& user_module_arg(const tn_module* handle) {
  return module_arg_as<nn::UserModule>(handle, "module", "user's module");
}

CallObject& call_arg(const tn_call* handle) { return object_arg<CallObject>(handle, "call"); }

}  // namespace

tn_error* tn_user_module_create(const char* type, tn_forward_fn forward, uintptr_t user,
                                tn_release_fn release, tn_module** out) {
  UserData data(user, release);
  return produce(__func__, out, [&] {
    TN_REQUIRE(forward, kInvalidArgument, "forward is NULL, expected a function");
    return make<nn::UserModule>(type_arg(type),
                                make<ForwardCallback>(forward, std::move(data), false));
  });
}

tn_error* tn_user_module_user(const tn_module* module, tn_forward_fn forward, uintptr_t* out) {
  return produce(__func__, out, [&] {
    const nn::UserModule& source = user_module_arg(module);
    const auto& callback = static_cast<const ForwardCallback&>(source.callback());
    TN_REQUIRE(callback.function == forward, kInvalidArgument,
               "module is a {} with another forward callback", source.type());
    return callback.user.value();
  });
}

tn_error* tn_user_module_set_traceable(tn_module* module, bool traceable) {
  return guard(__func__, [&] {
    user_module_arg(module).configure([&](Settings& settings) { settings.traceable = traceable; });
  });
}

tn_error* tn_user_module_set_shape_rule(tn_module* module, tn_forward_fn rule, uintptr_t user,
                                        tn_release_fn release) {
  UserData data(user, release);
  return guard(__func__, [&] {
    const auto callback = rule ? make<ForwardCallback>(rule, std::move(data), true) : nullptr;
    user_module_arg(module).configure([&](Settings& settings) { settings.shape_rule = callback; });
  });
}

tn_error* tn_user_module_set_reset(tn_module* module, tn_reset_fn reset, uintptr_t user,
                                   tn_release_fn release) {
  UserData data(user, release);
  return guard(__func__, [&] {
    const auto callback = reset ? make<ResetCallback>(reset, std::move(data)) : nullptr;
    user_module_arg(module).configure([&](Settings& settings) { settings.reset = callback; });
  });
}

tn_error* tn_user_module_set_options_text(tn_module* module, const char* text) {
  return guard(__func__, [&] {
    user_module_arg(module).configure(
        [&](Settings& settings) { settings.options_text = string_arg(text, "text"); });
  });
}

tn_error* tn_call_module(const tn_call* call, tn_module** out) {
  return produce(__func__, out, [&] {
    return Ref<nn::Module>(const_cast<nn::Module*>(&call_arg(call).call.module()));
  });
}

tn_error* tn_call_is_training(const tn_call* call, bool* out) {
  return produce(__func__, out, [&] { return call_arg(call).call.training(); });
}

tn_error* tn_call_is_inference(const tn_call* call, bool* out) {
  return produce(__func__, out,
                 [&] { return call_arg(call).call.pass().mode == Mode::kInference; });
}

tn_error* tn_call_is_replay(const tn_call* call, bool* out) {
  return produce(__func__, out, [&] { return call_arg(call).call.pass().replaying; });
}

tn_error* tn_call_input_count(const tn_call* call, size_t* out) {
  return produce(__func__, out, [&] { return call_arg(call).inputs.size(); });
}

tn_error* tn_call_has_input(const tn_call* call, size_t index, bool* out) {
  return produce(__func__, out, [&] { return call_arg(call).has_input(index); });
}

tn_error* tn_call_input(const tn_call* call, size_t index, tn_tensor** out) {
  return produce(__func__, out, [&] { return call_arg(call).input(index); });
}

tn_error* tn_call_input_shape(const tn_call* call, size_t index, tn_shape** out) {
  return produce(__func__, out, [&] { return new_shape(call_arg(call).input(index).spec()); });
}

tn_error* tn_call_set_output(tn_call* call, size_t index, const tn_tensor* tensor) {
  return guard(__func__, [&] {
    CallObject& object = call_arg(call);
    const auto held = tensor_arg(tensor, "tensor");
    const Mode mode = object.call.pass().mode;
    object.set_output(index, held.mode() < mode ? held.with_mode(mode) : Tensor(held));
  });
}

tn_error* tn_call_set_output_shape(tn_call* call, size_t index, const tn_shape* shape,
                                   tn_dtype dtype) {
  return guard(__func__, [&] {
    CallObject& object = call_arg(call);
    TN_REQUIRE(object.in_shape_rule, kState, "only a shape rule may give a shape without data");
    const Tensor* model = object.inputs.begin();
    while (!*model) ++model;
    const Tensor output =
        Tensor::meta(shape_arg(shape, "shape", dtype_arg(dtype)), model->device());
    object.set_output(index, output.with_mode(object.call.pass().mode));
  });
}

tn_error* tn_call_forward(tn_call* call, const char* path, const tn_tensor* input,
                          tn_tensor** out) {
  return produce(__func__, out, [&] {
    return first_output(call_arg(call).forward(path, tensor_arg(input, "input")));
  });
}

tn_error* tn_call_forward_many(tn_call* call, const char* path, tn_tensor* const* inputs,
                               size_t count, tn_tensors** out) {
  return produce(__func__, out, [&] {
    return call_arg(call).forward(path, tensors_arg(inputs, count, "inputs", true));
  });
}
