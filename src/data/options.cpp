#include "data/options.h"

namespace tenon::data {

std::vector<nn::Field> LoaderOptions::fields() {
  return {{"batch_size", &batch_size, true},
          {"shuffle", &shuffle},
          {"seed", &seed},
          {"drop_last", &drop_last},
          {"num_workers", &num_workers},
          {"prefetch_factor", &prefetch_factor},
          {"rank", &rank},
          {"world_size", &world_size}};
}

void LoaderOptions::validate() const {
  constexpr int64_t kMost = 1024;
  TN_REQUIRE(batch_size > 0, kInvalidArgument, "batch_size must be positive, got {}", batch_size);
  TN_REQUIRE(num_workers >= 0 && num_workers <= kMost, kInvalidArgument,
             "num_workers must be from 0 to {}, got {}", kMost, num_workers);
  TN_REQUIRE(prefetch_factor > 0 && prefetch_factor <= kMost, kInvalidArgument,
             "prefetch_factor must be from 1 to {}, got {}", kMost, prefetch_factor);
  TN_REQUIRE(world_size > 0, kInvalidArgument, "world_size must be positive, got {}", world_size);
  TN_REQUIRE(rank >= 0 && rank < world_size, kInvalidArgument,
             "rank must be from 0 to {}, as world_size is {}, got {}", world_size - 1, world_size,
             rank);
}

}  // namespace tenon::data
