#include "data/loader.h"

#include <algorithm>

namespace tenon::data {

Loader::Loader(Ref<Dataset> dataset, LoaderOptions options)
    : Object(kKind),
      dataset_(std::move(dataset)),
      options_(std::move(options)),
      size_(batches_per_epoch(dataset_->size(), options_)) {}

void Loader::next(const Monitor* monitor, FunctionRef<void(NamedTensors)> take) {
  TN_REQUIRE(!workers_ || !workers_->include_this_thread(), kBusy,
             "a loader's worker cannot ask it for a batch, since it would wait for itself");
  if (monitor) monitor->report(batch_, size_);
  if (batch_ == size_) return move_to(size_add(epoch_, 1), 0);
  if (!current_) current_ = make<Epoch>(dataset_, options_, epoch_);
  if (has_workers()) {
    take_from_workers(monitor, take);
  } else {
    take(current_->read(batch_, [&] {
      if (monitor) monitor->check();
    }));
  }
  ++batch_;
}

void Loader::seek(int64_t epoch, int64_t batch) {
  TN_REQUIRE(epoch >= 0, kOutOfRange, "epoch may not be negative, got {}", epoch);
  TN_REQUIRE(batch >= 0 && batch <= size_, kOutOfRange, "batch is {}, but an epoch has {}", batch,
             size_);
  move_to(epoch, batch);
}

Loader::Bookmark Loader::bookmark() const noexcept {
  return {options_.seed, epoch_,
          batch_ == size_ ? dataset_->size() : batch_ * options_.batch_size * options_.world_size};
}

void Loader::resume(const Bookmark& mark) noexcept {
  options_.seed = mark.seed;
  current_ = nullptr;
  const int64_t whole = mark.samples / options_.world_size / options_.batch_size;
  move_to(mark.epoch, mark.samples == dataset_->size() ? size_ : whole);
}

void Loader::move_to(int64_t epoch, int64_t batch) noexcept {
  drop_read_ahead();
  if (epoch != epoch_) current_ = nullptr;
  epoch_ = epoch;
  batch_ = batch;
}

bool Loader::has_workers() {
  if (options_.num_workers == 0) return false;
  if (!workers_ || !workers_->exist()) {
    drop_read_ahead();
    workers_ = std::make_unique<Workers>(std::min(options_.num_workers, size_));
  }
  return workers_->exist();
}

void Loader::take_from_workers(const Monitor* monitor, FunctionRef<void(NamedTensors)> take) {
  const int64_t window = options_.num_workers * options_.prefetch_factor;
  read_ahead(window);
  ahead_.front()->wait(monitor);
  try {
    take(ahead_.front()->take());
    // The workers keep a full window while the caller trains on this batch.
    read_ahead(window + 1);
    ahead_.pop_front();
  } catch (...) {
    drop_read_ahead();
    throw;
  }
}

void Loader::read_ahead(int64_t count) {
  while (std::ssize(ahead_) < std::min(count, size_ - batch_)) {
    ahead_.push_back(make<PendingBatch>(current_, batch_ + std::ssize(ahead_)));
    try {
      workers_->submit(ahead_.back());
    } catch (...) {
      ahead_.pop_back();
      throw;
    }
  }
}

void Loader::drop_read_ahead() noexcept {
  for (const Ref<PendingBatch>& batch : ahead_) batch->abandon();
  ahead_.clear();
}

}  // namespace tenon::data
