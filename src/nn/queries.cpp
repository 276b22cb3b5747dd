#include "nn/queries.h"

#include <algorithm>
#include <map>

#include "nn/tree.h"

namespace tenon::nn {
namespace {

class Collector final : public Tap {
 public:
  explicit Collector(std::span<const std::string> paths) {
    for (const std::string& path : paths) taken_[path];
  }

  bool wants(std::string_view path) const override { return taken_.contains(path); }

  bool wants_below(std::string_view path) const override {
    const std::string prefix = path.empty() ? "" : std::string(path) + '.';
    const auto next = taken_.upper_bound(prefix);
    return next != taken_.end() && next->first.starts_with(prefix);
  }

  void take(std::string_view path, Inputs outputs) override {
    // A user's module may run its children on several threads.
    const Locked locked(mutex_);
    Tensors& list = taken_.find(path)->second;
    for (const Tensor& output : outputs) {
      if (output) list.push_back(output);
    }
  }

  const Tensors& taken(const std::string& path) const { return taken_.at(path); }

 private:
  Mutex mutex_;
  std::map<std::string, Tensors, std::less<>> taken_;
};

}  // namespace

Tensors stand_ins_for(const Module& module, std::span<const std::optional<Spec>> inputs) {
  const Tensors weights = Tree(module).tensors();
  const Ref<Device> device(weights.empty() ? &default_device() : &snapshot(weights[0]).device());
  Tensors stand_ins;
  for (const std::optional<Spec>& input : inputs) {
    stand_ins.push_back(input ? Tensor::meta(*input, *device) : Tensor());
  }
  return stand_ins;
}

std::vector<Spec> output_specs(const Module& module, std::span<const std::optional<Spec>> inputs) {
  const Tensors stand_ins = stand_ins_for(module, inputs);
  std::vector<Spec> specs;
  for (const Tensor& output : Call::run({.mode = Mode::kInference}, module, stand_ins)) {
    if (output) specs.push_back(output.spec());
  }
  return specs;
}

NamedTensors inner_outputs(Pass pass, const Module& module, Inputs inputs,
                           std::span<const std::string> paths) {
  for (const std::string& path : paths) module_at(module, path);
  Collector collector(paths);
  pass.tap = &collector;
  Call::run(pass, module, inputs);
  const Mode given = highest_mode(inputs);
  NamedTensors results;
  for (const std::string& path : paths) {
    const Tensors& outputs = collector.taken(path);
    TN_REQUIRE(!outputs.empty(), kNotFound, "the module at '{}' did not run", path);
    for (const Tensor& output : outputs) {
      results.push_back({path, given < pass.mode ? output.with_mode(given) : output});
    }
  }
  return results;
}

}  // namespace tenon::nn
