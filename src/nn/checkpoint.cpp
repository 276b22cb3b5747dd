#include "nn/checkpoint.h"

#include "autograd/backward.h"
#include "core/node.h"
#include "nn/tree.h"

namespace tenon::nn {
namespace {

// Where the dropouts' streams stand.
class StreamStates {
 public:
  explicit StreamStates(const Tree& tree) {
    for (const Ref<Module>& module : tree.modules()) {
      if (Generator* stream = module->stream()) {
        states_.emplace_back(Ref<Generator>(stream), stream->state());
      }
    }
  }
  void restore() const noexcept {
    for (const auto& [stream, state] : states_) stream->set_state(state);
  }

 private:
  std::vector<std::pair<Ref<Generator>, Generator::State>> states_;
};

// What decides which operators a second run applies.
struct Structure {
  explicit Structure(const Tree& tree) : modules(tree.modules()) {
    for (const Ref<Module>& module : modules) training.push_back(module->is_training());
    for (const auto& entry : tree.parameters()) parameters.emplace_back(&entry.value.body());
  }
  bool operator==(const Structure& other) const = default;

  std::vector<Ref<Module>> modules;
  std::vector<bool> training;
  std::vector<Ref<TensorBody>> parameters;
};

// Its edges are the module's inputs, and then its parameters.
class ReplayNode final : public Node {
 public:
  ReplayNode(const Call& call, const Tree& tree, Inputs sources, int input_count)
      : Node(sources),
        structure_(tree),
        streams_(tree),
        path_(call.path()),
        meter_(call.meter()),
        input_count_(input_count) {
    kept_.reserve(sources.size());
    for (int i = 0; i < input_count; ++i) kept_.emplace_back(sources[i]);
  }

  // After the forward pass, since an Embedding with a max_norm writes to its weight in it.
  void keep_parameters() {
    for (const Ref<TensorBody>& parameter : structure_.parameters)
      kept_.emplace_back(Tensor(parameter));
  }

  Tensors backward(Inputs grads) override {
    if (kept_.empty()) fail_released("a Checkpoint");
    const Tree tree(*structure_.modules.back());
    TN_REQUIRE(Structure(tree) == structure_, kState,
               "the modules in the Checkpoint at '{}', or their training modes, have changed since "
               "the forward pass",
               path_);
    const Tensors sources = fresh_sources();
    const Tensors outputs = replay(tree, std::span(sources).first(input_count_));
    TN_REQUIRE(std::ssize(outputs) == output_count(), kState,
               "the Checkpoint at '{}' gave {} outputs, and then {}", path_, output_count(),
               outputs.size());

    Tensors roots;
    Tensors root_grads;
    for (int i = 0; i < output_count(); ++i) {
      if (!grads[i] || !outputs[i] || !outputs[i].requires_grad()) continue;
      roots.push_back(outputs[i]);
      root_grads.push_back(grads[i]);
    }
    Tensors results(sources.size());
    const auto is_target = [&](size_t i) {
      return edges()[i].needed() && sources[i].requires_grad();
    };
    Tensors targets;
    for (size_t i = 0; i < sources.size(); ++i) {
      if (is_target(i)) targets.push_back(sources[i]);
    }
    if (roots.empty() || targets.empty()) return results;
    Tensors found = autograd::gradients(roots, root_grads, targets, false);
    for (size_t i = 0, next = 0; i < sources.size(); ++i) {
      if (is_target(i)) results[i] = std::move(found[next++]);
    }
    return results;
  }

  void release_kept() noexcept override { kept_.clear(); }

 private:
  // New leaves for the inputs, so that the inner backward pass stops at them.
  Tensors fresh_sources() const {
    Tensors sources;
    for (int i = 0; i < std::ssize(kept_); ++i) {
      const Tensor value = kept_[i].get(Checkpoint::kType);
      if (i >= input_count_) {
        sources.emplace_back(structure_.parameters[i - input_count_]);
      } else {
        sources.push_back(value ? value.with_mode(Mode::kRecord) : value);
        if (edges()[i].needed()) sources.back().set_requires_grad(true);
      }
    }
    return sources;
  }

  Tensors replay(const Tree& tree, Inputs inputs) const {
    struct Rewind {
      ~Rewind() { later.restore(); }
      StreamStates later;
    };
    const Rewind rewind{StreamStates(tree)};
    streams_.restore();
    return Call::resume({.replaying = true}, tree.root(), path_, meter_.get(), inputs);
  }

  Structure structure_;
  StreamStates streams_;
  std::string path_;
  Ref<Meter> meter_;
  int input_count_;
  std::vector<Kept> kept_;
};

}  // namespace

Checkpoint::Checkpoint(Ref<Module> child) : Container(kType) {
  if (!child) return;
  require_adoptable(*child);
  set_children({{"", std::move(child)}});
}

Tensors Checkpoint::forward(const Call& call, Inputs inputs) const {
  const Module& inner = *children()[0].value;
  const Pass& pass = call.pass();
  // Inner outputs that a caller asks for must be in the graph.
  if (pass.mode != Mode::kRecord || inputs.size() == 0 ||
      (pass.tap && pass.tap->wants_below(call.path()))) {
    return call.child("", inner, inputs);
  }
  const Tree tree(inner);
  Tensors sources(inputs.begin(), inputs.end());
  std::vector<UseLock::Hold> holds;
  for (const auto& entry : tree.parameters()) {
    sources.push_back(entry.value);
    holds.push_back(entry.value.body().lock.read("the tensor"));
  }
  if (!Node::wanted(sources)) return call.child("", inner, inputs);

  const auto node = make<ReplayNode>(call, tree, sources, inputs.size());
  Tensors unrecorded;
  for (const Tensor& input : inputs) {
    unrecorded.push_back(input ? input.with_mode(Mode::kNoGrad) : input);
  }
  Tensors outputs = call.child("", inner, unrecorded);
  for (Tensor& output : outputs) {
    if (output) output = output.with_mode(Mode::kRecord);
  }
  node->keep_parameters();
  node->adopt(outputs);
  return outputs;
}

}  // namespace tenon::nn
