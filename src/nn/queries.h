// Passes that ask something other than a module's outputs.
#pragma once

#include "nn/module.h"

namespace tenon::nn {

// Meta tensors on the device of the module's weights. An input may be absent.
Tensors stand_ins_for(const Module& module, std::span<const std::optional<Spec>> inputs);

// The outputs' shapes and types, from a pass without data. An input may be absent.
std::vector<Spec> output_specs(const Module& module, std::span<const std::optional<Spec>> inputs);

// Runs `module`, and gives the outputs of the modules at `paths`, in that order and named by path.
NamedTensors inner_outputs(Pass pass, const Module& module, Inputs inputs,
                           std::span<const std::string> paths);

}  // namespace tenon::nn
