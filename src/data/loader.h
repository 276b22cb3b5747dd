#pragma once

#include <deque>
#include <memory>

#include "data/workers.h"

namespace tenon::data {

// Hold `lock` around every use.
class Loader final : public Object {
 public:
  static constexpr Kind kKind{"tn_data_loader"};
  // A position in terms that hold for any batch size and number of ranks.
  struct Bookmark {
    int64_t seed = 0;
    int64_t epoch = 0;
    // How much of the epoch's order all ranks together have had.
    int64_t samples = 0;
  };

  // The options must be valid.
  Loader(Ref<Dataset> dataset, LoaderOptions options);
  ~Loader() override { drop_read_ahead(); }

  const Dataset& dataset() const noexcept { return *dataset_; }
  int64_t size() const noexcept { return size_; }
  int64_t epoch() const noexcept { return epoch_; }
  int64_t batch() const noexcept { return batch_; }

  // Hands the next batch to `take`, and moves on unless that fails. At the end of an epoch it only
  // moves on. `monitor` may be null.
  void next(const Monitor* monitor, FunctionRef<void(NamedTensors)> take);
  void seek(int64_t epoch, int64_t batch);
  Bookmark bookmark() const noexcept;
  // To the batch that holds the first sample after it. Its counts must be in range.
  void resume(const Bookmark& mark) noexcept;

  UseLock lock;

 private:
  void move_to(int64_t epoch, int64_t batch) noexcept;
  // Starts them, if they are wanted and do not exist.
  bool has_workers();
  void take_from_workers(const Monitor* monitor, FunctionRef<void(NamedTensors)> take);
  void read_ahead(int64_t count);
  void drop_read_ahead() noexcept;

  Ref<Dataset> dataset_;
  LoaderOptions options_;
  int64_t size_;
  int64_t epoch_ = 0;
  int64_t batch_ = 0;
  // Made when the epoch's first batch is asked for.
  Ref<Epoch> current_;
  // The batches from `batch_` on that the workers have been asked for.
  std::deque<Ref<PendingBatch>> ahead_;
  std::unique_ptr<Workers> workers_;
};

}  // namespace tenon::data
