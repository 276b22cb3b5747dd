// What an operator must know about its tensors' memory before it writes in place.
#pragma once

#include "core/tensor.h"

namespace tenon {

// Whether the two may have bytes in common, other than by being the same view.
bool overlaps_partly(const Tensor& a, const Tensor& b);
// A kInvalidArgument error if two elements share an address, and for the rare interleaved strides
// where they only might.
void require_separate_elements(const Tensor& target);
// A kDevice error unless the devices share their memory. `user` names the operator there.
void require_one_memory(std::string_view user, const Device& a, const Device& b);

}  // namespace tenon
