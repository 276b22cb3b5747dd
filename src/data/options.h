#pragma once

#include "nn/options.h"

namespace tenon::data {

struct LoaderOptions final : nn::Options {
  static constexpr Kind kKind{"tn_data_loader_options"};
  explicit LoaderOptions(std::string type_name = "DataLoader") : Options(std::move(type_name)) {}
  std::vector<nn::Field> fields() override;
  void validate() const override;

  int64_t batch_size = 1;
  bool shuffle = false;
  // The bits of a uint64.
  int64_t seed = 0;
  bool drop_last = false;
  int64_t num_workers = 0;
  int64_t prefetch_factor = 2;
  int64_t rank = 0;
  int64_t world_size = 1;
};

}  // namespace tenon::data
