#include "ops/write_batch.h"

#include <algorithm>
#include <unordered_set>

#include "core/overlap.h"
#include "core/primitives/copy.h"
#include "ops/copy.h"
#include "ops/values.h"

namespace tenon::ops {
namespace {

template <class Step>
void in_context(const std::string& context, const Step& step) {
  try {
    step();
  } catch (Error& error) {
    if (!context.empty()) error.message = context + ": " + error.message;
    throw;
  }
}

}  // namespace

void WriteBatch::add_copy(const Tensor& target, const Tensor& source, std::string context) {
  require_data(source);
  add(prim::Copy{}, {to_device(source.detached(), target.device())}, {target});
  writes_.back().context = std::move(context);
}

void WriteBatch::run() {
  std::unordered_set<const Storage*> written;
  for (const Write& write : writes_) {
    const Device& device = write.targets[0].device();
    for (const Tensor& input : write.inputs) {
      require_one_memory(write.op->op().name(), device, input.device());
    }
    for (const Tensor& target : write.targets) {
      in_context(write.context, [&] {
        require_data(target);
        require_separate_elements(target);
      });
      written.insert(&target.storage());
    }
  }
  std::vector<UseLock::Hold> holds;
  for (Write& write : writes_) {
    for (Tensor& input : write.inputs) {
      if (std::ranges::any_of(write.targets,
                              [&](const Tensor& target) { return target.is(input); }))
        continue;
      if (written.contains(&input.storage())) input = clone(input);
      holds.push_back(input.storage().read());
    }
  }
  for (const Write& write : writes_) {
    for (const Tensor& target : write.targets) {
      if (written.erase(&target.storage()) == 0) continue;
      in_context(write.context, [&] { holds.push_back(target.storage().write()); });
    }
  }

  for (const Write& write : writes_) {
    Specs specs;
    for (const Tensor& target : write.targets) specs.push_back(target.spec());
    KernelCall call(write.targets[0].device(), write.inputs, specs);
    for (int i = 0; i < specs.size(); ++i) call.set_output(i, write.targets[i]);
    run_kernel(write.op->op(), call);
  }
}

}  // namespace tenon::ops
