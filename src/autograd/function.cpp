#include "autograd/function.h"

#include <algorithm>

#include "ops/copy.h"

namespace tenon::autograd {
namespace {

constexpr size_t kMaxFunctionOutputs = 1024;

void require_index(size_t index, size_t count, const char* what) {
  TN_REQUIRE(index < count, kOutOfRange, "index {} is out of range for {} {}", index, count, what);
}

Tensors run_named(const Function& function, FunctionContext& context) {
  try {
    function.run(context);
  } catch (Error& error) {
    error.message = fmt::format("{}{}: {}", context.is_backward() ? "the gradient of " : "",
                                function.name, error.message);
    throw;
  }
  return context.take_results();
}

class FunctionNode final : public Node {
 public:
  FunctionNode(Function& function, Inputs inputs) : Node(inputs), function_(&function) {}

  void record(Inputs outputs, Inputs saved) {
    for (const Tensor& output : outputs) {
      outputs_.push_back(Tensor::meta(output.spec(), output.device()));
    }
    for (const Tensor& tensor : saved) {
      TN_REQUIRE(!tensor.is_meta(), kState, "{} saved a tensor that has no data", function_->name);
      kept_.emplace_back(tensor);
    }
    adopt(outputs);
  }

  Tensors backward(Inputs grads) override {
    if (released_) fail_released(function_->name);
    Tensors given;
    for (int i = 0; i < output_count(); ++i) {
      const Tensor& model = outputs_[i];
      given.push_back(grads[i] ? grads[i].detached()
                               : ops::full(model.sizes(), 0, model.dtype(), model.device()));
    }
    Tensors saved;
    for (const Kept& kept : kept_) saved.push_back(kept.get(function_->name));
    FunctionContext context(true, edges(), std::move(given), std::move(saved));
    Tensors results = run_named(*function_, context);
    results.resize(edges().size());
    return results;
  }

  void release_kept() noexcept override {
    released_ = released_ || !kept_.empty();
    kept_.clear();
  }

 private:
  Ref<Function> function_;
  Tensors outputs_;  // without data
  std::vector<Kept> kept_;
  bool released_ = false;
};

}  // namespace

void FunctionContext::require_direction(bool backward) const {
  TN_REQUIRE(backward_ == backward, kState, "only the {} callback may call this",
             backward ? "backward" : "forward");
}

bool FunctionContext::needs_grad(size_t index) const {
  require_index(index, edges_.size(), "inputs");
  return edges_[index].needed();
}

bool FunctionContext::has_input(size_t index) const {
  require_direction(false);
  return index < input_count() && given_[index];
}

const Tensor& FunctionContext::input(size_t index) const {
  TN_REQUIRE(has_input(index), kOutOfRange, "input {} is absent; the call has {} inputs", index,
             input_count());
  return given_[index];
}

void FunctionContext::set_output(size_t index, const Tensor& tensor) {
  require_direction(false);
  TN_REQUIRE(index < kMaxFunctionOutputs, kLimit, "index is {}; the limit is {} outputs", index,
             kMaxFunctionOutputs);
  const UseLock::Hold hold = lock.write("the context");
  if (results_.size() <= index) results_.resize(index + 1);
  results_[index] = tensor.detached();
}

void FunctionContext::save(const Tensor& tensor) {
  require_direction(false);
  const UseLock::Hold hold = lock.write("the context");
  saved_.push_back(tensor.with_mode(Mode::kRecord));
}

const Tensor& FunctionContext::saved(size_t index) const {
  require_direction(true);
  require_index(index, saved_.size(), "saved tensors");
  return saved_[index];
}

const Tensor& FunctionContext::grad_output(size_t index) const {
  require_direction(true);
  require_index(index, given_.size(), "outputs");
  return given_[index];
}

void FunctionContext::set_grad_input(size_t index, const Tensor& gradient) {
  require_direction(true);
  if (!needs_grad(index)) return;
  const Dims& sizes = edges_[index].spec.sizes;
  TN_REQUIRE(!gradient.is_meta(), kState, "the gradient has no data");
  TN_REQUIRE(broadcasts_to(sizes, gradient.sizes()), kShape,
             "a gradient of shape {} does not fit input {}, of shape {}", gradient.shape_text(),
             index, shape_text(sizes));
  const UseLock::Hold hold = lock.write("the context");
  results_.resize(edges_.size());
  results_[index] = gradient.with_mode(Mode::kRecord);
}

Tensors Function::call(Inputs inputs) {
  Mode mode = Mode::kRecord;
  for (const Tensor& input : inputs) {
    if (input) mode = std::max(mode, input.mode());
  }
  Tensors given;
  for (const Tensor& input : inputs) {
    given.push_back(input ? input.with_mode(std::max(mode, Mode::kNoGrad)) : input);
  }
  const bool recorded = Node::wanted(inputs);
  const auto node = make<FunctionNode>(*this, recorded ? inputs : Inputs(given));
  FunctionContext context(false, node->edges(), std::move(given), {});
  Tensors outputs = run_named(*this, context);
  for (size_t i = 0; i < std::max<size_t>(outputs.size(), 1); ++i) {
    TN_REQUIRE(i < outputs.size() && outputs[i], kCallback,
               "{}: the callback did not set output {}", name, i);
    outputs[i].body().mode = mode;
  }
  if (recorded) node->record(outputs, context.all_saved());
  return outputs;
}

}  // namespace tenon::autograd
