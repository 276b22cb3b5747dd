#include "nn/dropout.h"

#include "ops/checks.h"
#include "ops/dropout.h"
#include "ops/random.h"

namespace tenon::nn {
namespace {

const RegisterTypes<Dropout> kDropoutTypes(
    "Dropout Dropout1d Dropout2d Dropout3d AlphaDropout FeatureAlphaDropout");

// How many of the leading dimensions get their own draws.
int independent_dims(std::string_view type, const Tensor& x) {
  if (type == "Dropout" || type == "AlphaDropout") return kMaxRank;
  if (type == "Dropout1d") return ops::is_batched(x, 1) ? 2 : 1;
  if (type == "Dropout3d") return x.rank() == 5 ? 2 : 1;
  TN_REQUIRE(x.rank() >= 2, kShape, "expected an input (N, C, ...), got shape {}", x.shape_text());
  return 2;
}

}  // namespace

void seed_stream(const Module& module, Generator& generator) {
  if (Generator* stream = module.stream()) stream->set_state({ops::draw_seed(generator), 0});
}

std::vector<Field> DropoutOptions::fields() { return {{"p", &p, true}}; }

void DropoutOptions::validate() const { ops::require_dropout_probability(p); }

Tensor drop(std::string_view type, const Tensor& x, double p, bool training, Generator& generator) {
  ops::require_dropout_probability(p);
  // As in PyTorch, Dropout1d checks its rank in eval mode too.
  if (!training && type != "Dropout1d") return x;
  const auto function = type.ends_with("AlphaDropout") ? ops::alpha_dropout : ops::dropout;
  return function(x, training ? p : 0, generator, independent_dims(type, x));
}

void Dropout::initialize(Generator& generator) { seed_stream(*this, generator); }

Tensors Dropout::forward(const Call& call, Inputs inputs) const {
  return {drop(type(), inputs[0], config().p, call.training(), *stream())};
}

}  // namespace tenon::nn
